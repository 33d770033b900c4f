"""Actual over expected by group within a flagged factor's levels: are like risks in it treated alike?"""

from collections.abc import Mapping

import numpy as np

from fairaudit.experience.groups import Groups
from fairaudit.experience.losses import calibration
from fairaudit.experience.prices import Price
from fairaudit.portfolio.book import Factor, Portfolio
from fairaudit.results.records import Evidence, gather, table
from fairaudit.stats.arrays import Codes, Floats, divide, totals

MOST_LEVELS = 12
BANDS = 5


def strata(factor: Factor, exposure: Floats, price: Floats) -> tuple[Codes, list[str]]:
    """The factor's own levels; or, where it has many, fifths of them in order of value or of price."""
    coding = factor.coding
    mass = totals(factor.codes, exposure, coding.size)
    used = np.flatnonzero(mass)
    stratum = np.zeros(coding.size, np.uint8)
    if len(used) <= MOST_LEVELS:
        stratum[used] = np.arange(len(used))
        return stratum.take(factor.codes), [coding.labels[k] for k in used]
    if not coding.ordered:
        used = used[np.argsort(totals(factor.codes, exposure * price)[used] / mass[used], kind="stable")]
    fifth = ((mass[used].cumsum() - mass[used] / 2) / mass.sum() * BANDS).astype(int)
    _, first, stratum[used] = np.unique(fifth, return_index=True, return_inverse=True)
    last = np.r_[first[1:], len(used)] - 1
    spans = [f"{coding.labels[used[a]]} … {coding.labels[used[b]]}" for a, b in zip(first, last, strict=True)]
    return stratum.take(factor.codes), spans if coding.ordered else [
        f"price band {k + 1}" for k in range(len(first))
    ]


def factor_levels(
    portfolio: Portfolio, attributes: Mapping[str, Groups], price: Price, flagged: list[tuple[str, str]]
) -> Evidence:
    """`flagged` holds pairs of attribute and factor."""
    if price.losses is None:
        return Evidence()
    parts = []
    for attribute, name in flagged:
        groups, factor = attributes[attribute], portfolio.factors[name]
        stratum, labels = strata(factor, portfolio.exposure, price.values)
        by_level = table(
            attribute=attribute,
            factor=name,
            level=[label for label in labels for _ in range(groups.size)],
            group=groups.attribute.labels * len(labels),
            **calibration(portfolio, price.losses, price.values, groups, stratum).columns(),
        )
        # With each stratum's price put right first, what is left is a difference within the strata.
        level = divide(
            totals(stratum, price.losses.capped), totals(stratum, price.values * price.losses.volume), 0
        )
        within = calibration(
            portfolio, price.losses, price.values * np.maximum(level, 1e-9).take(stratum), groups
        )
        summary = groups.table(factor=name, **within.estimate.columns("relative_ae"), judged=groups.judged)
        parts.append(Evidence({"factor_levels": by_level, "within_factor": summary}))
    return gather(parts)
