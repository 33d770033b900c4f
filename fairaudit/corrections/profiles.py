"""Each flagged factor as a rating table: its levels, their relativities, and who is in them."""

from functools import cache

import numpy as np
import polars as pl

from fairaudit.checks.book import AuditedBook
from fairaudit.corrections.rating_basis import RatingBasis, book_basis
from fairaudit.corrections.relativities import level_mix
from fairaudit.results.codes import FLAGGED
from fairaudit.results.records import Evidence, gather, table


def factor_profiles(book: AuditedBook, audited: RatingBasis | None, findings: pl.DataFrame) -> Evidence:
    """A factor that the audited price does not rate is shown as it stands in the price paid."""
    paid = cache(lambda: book_basis(book.portfolio, book.design, book.paid.values))
    flags = findings.filter(pl.col("status").is_in(FLAGGED), check="factor")
    attributes, parts = {groups.name: groups for groups in book.attributes}, []
    for attribute, factor, group in flags.select("attribute", "subject", "group").rows():
        basis = audited if audited and factor in audited.factors else paid()
        if factor not in basis.factors:
            continue
        groups, levels = attributes[attribute], basis.levels(factor)
        shown = np.flatnonzero(~levels.rare & basis.rates(factor))
        rows = table(
            attribute=attribute,
            factor=factor,
            level=[levels.labels[slot] for slot in shown],
            price=(book.audited if basis is audited else book.paid).name,
            group=group,
            # Rounded, so that the rare levels' cannot be had by subtraction.
            policies=levels.policies[shown].round(-1),
            relativity=basis.relativities[factor][shown],
            mix=level_mix(book.portfolio, levels, groups, groups.attribute.labels.index(group))[shown],
        )
        parts.append(Evidence({"factor_profiles": rows} if len(shown) else {}))
    return gather(parts)
