"""The larger regions in which an attribute's areas lie. Weather strikes these, and not one area at a time."""

from typing import NamedTuple

import numpy as np

from fairaudit.portfolio.book import Attribute, Portfolio
from fairaudit.stats.arrays import Codes, in_order

SAMPLE_ROWS = 200_000
# Five regions would leave three degrees of freedom to tell weather from a group's own effect, and are more
# likely a rating band. Past a thousand, a region is hardly larger than an area.
FEWEST_REGIONS, MOST_REGIONS = 6, 1000
MOST_COLUMNS = 3
# How much of the way from chance to certainty it must be, that two rows of an area share a level. Census
# areas straddle some postcode districts, so nesting is seldom exact.
NESTED = 0.8
# Sorted postcodes and Census codes keep neighbours together, so runs of them stand in for regions. One of
# 8 is about the size of an English region, and one of 25 that of a large county. Each needs four areas.
RUNS = (8, 25)
# A run that a boundary cuts at random keeps E[u² + (1 - u)²] = 2/3 of the variance of the regions' shocks,
# and as much of that of their mix of groups.
STRADDLED = 2 / 3


class Regions(NamedTuple):
    codes: Codes
    seen: float = 1.0  # the part of a true region's effect on a gap that these can show


def regions_for(portfolio: Portfolio, attribute: Attribute) -> tuple[Regions, ...]:
    """Each row's region, by the coarsest columns in which the areas nest, and by runs of areas."""
    if attribute.cluster is not None:
        area = attribute.cluster[:SAMPLE_ROWS]
    elif attribute.kind == "share" and attribute.values is not None:
        area = np.unique(attribute.values[:SAMPLE_ROWS], return_inverse=True)[1]
    else:
        return ()
    order, area = in_order(area)
    same = np.diff(area) == 0
    first, second, areas = order[:-1][same], order[1:][same], len(area) - int(same.sum())
    if portfolio.policy is not None:  # one policy's rows agree on nearly every column
        apart = portfolio.policy[first] != portfolio.policy[second]
        first, second = first[apart], second[apart]
    columns = sorted((portfolio.factors | portfolio.segments).values(), key=lambda f: f.coding.size)
    found = [
        Regions(column.codes)
        for column in columns
        if not column.coding.ordered
        and FEWEST_REGIONS < column.coding.size <= min(MOST_REGIONS, areas / 2)
        and _nested(column.codes[first], column.codes[second])
    ][:MOST_COLUMNS]
    if attribute.cluster is not None:
        count = int(attribute.cluster.max()) + 1
        runs = ((np.arange(count) * n // count).astype(np.uint8) for n in RUNS if areas >= 4 * n)
        found += [Regions(run.take(attribute.cluster), STRADDLED) for run in runs]
    return tuple(found)


def _nested(first: Codes, second: Codes) -> bool:
    """Whether pairs of rows agree, by Cohen's (1960) kappa."""
    if not len(first):
        return False
    chance = ((np.bincount(first) / len(first)) ** 2).sum()
    return bool(np.mean(first == second) - chance > NESTED * (1 - chance))
