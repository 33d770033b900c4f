"""Rows that a join has repeated, as one to a table of named drivers does. Their claims would count twice."""

import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Codes, Flags

# Of the rows with a claim. Two cars of a fleet can be alike, but seldom claim the same amount too.
FEWEST_COPIES, LEAST_SHARE = 10, 0.01
SAMPLE_CLAIMS = 20_000  # the first are a random sample, and a policy's rows are together


def refuse_copies(frame: pl.DataFrame, audited: Flags, source_row: Codes, spec: Spec) -> None:
    """`frame` has every column that is read, the id among them."""
    book = spec.portfolio
    if not (book.id and book.claim_amount):
        return
    claimed = np.flatnonzero(audited & (frame[book.claim_amount] > 0).fill_null(False).to_numpy())
    rows = frame[claimed := claimed[:SAMPLE_CLAIMS]]
    copies = claimed[(rows.is_duplicated() & rows[book.id].is_not_null()).to_numpy()]
    if len(copies) >= max(2 * FEWEST_COPIES, LEAST_SHARE * len(claimed)):
        cause = (
            f"{len(copies) / len(claimed):.0%} of the rows with a claim, such as data row "
            f"{int(source_row[copies].min()) + 1:,}, have a copy with the same id, factors and claim amount."
        )
        remedy = "Remove the copies, which a join may have made, or leave them out with portfolio.filter."
        raise InputError(Problem(spec.where("portfolio", "id"), cause, remedy))
