"""Which of a policy's rows each claim belongs to."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fairaudit.portfolio.terms import YEAR
from fairaudit.stats.arrays import Codes, Flags, Floats, totals

SLACK = 3  # days by which a row's end is in doubt: an exposure to two decimals is out by up to 1.8


class Placed(NamedTuple):
    """Pairs of a claim and a row, in the order of the claims. One claim's shares sum to 1."""

    claim: Codes
    row: Codes
    share: Floats


def pairs(first_row: Codes, rows: Codes) -> tuple[Codes, Codes]:
    """Each claim beside every row of its policy, given where that starts and how many rows it has."""
    claim = np.repeat(np.arange(len(rows)), rows)
    return claim, np.arange(len(claim)) + (first_row - (np.cumsum(rows) - rows))[claim]


def by_weight(claim: Codes, row: Codes, weight: Floats | Flags) -> Placed:
    """Shares each claim between its pairs. A claim with no weight on any is left out."""
    kept = np.flatnonzero(weight > 0)
    claim, positive = claim[kept], weight[kept].astype(float)
    return Placed(claim, row[kept], positive / totals(claim, positive)[claim])


def by_date(claim: Codes, row: Codes, happened: Floats, start: Floats, exposure: Floats) -> Placed:
    """Puts each claim on the row in force that day. Rows in force together take equal shares.

    Near its end, a row gives way to one that has started since. Where either date is missing, a claim is
    placed only if its policy has one row with any exposure.
    """
    since, length = happened[claim] - start[row], exposure[row] * YEAR
    covers = (since >= 0) & (since < length + SLACK) & (length > 0)
    newest = np.full(len(happened), np.inf)
    np.minimum.at(newest, claim[covers], since[covers])
    covers &= (since < length - SLACK) | (since == newest[claim])
    alone = (length > 0) & (totals(claim, (length > 0).astype(float))[claim] == 1)
    return by_weight(claim, row, covers | (np.isnan(since) & alone))


def after_cover(
    claim: Codes, row: Codes, happened: Floats, start: Floats, exposure: Floats
) -> tuple[int, int]:
    """Of the pairs of claims that no row covers: how many claims come after a row's start, and how many of
    those would be covered if the rows that share a start ran one after another.
    """
    since = happened[claim] - start[row]
    later = pl.DataFrame({"claim": claim, "since": since, "days": exposure[row] * YEAR}).filter(since >= 0)
    run = later.group_by("claim", "since").agg(pl.len(), pl.col("days").sum())
    reached = run.filter(pl.col("len") > 1, pl.col("since") < pl.col("days"))
    return later["claim"].n_unique(), reached["claim"].n_unique()
