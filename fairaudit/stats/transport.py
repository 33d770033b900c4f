"""The Wasserstein barycentre of the groups' prices."""

import numpy as np

from fairaudit.stats.arrays import Codes, Floats, totals
from fairaudit.stats.ties import rounded, tied_levels

STEPS = 2000  # of the barycentre's quantile function
EDGES = np.linspace(0, 1, STEPS + 1)


def barycentre_prices(price: Floats, weight: Floats, group: Codes) -> Floats:
    """Each policy keeps its rank within its group, and takes the groups' mean quantile at that rank.

    With F_d a group's distribution of prices and p_d its share, a price y in group d becomes
    Σ_e p_e F_e⁻¹(F_d(y)) (Chzhen and others, 2020). Tied prices take the mean over the ranks that they
    share, so every group ends with the same mean.

    >>> barycentre_prices(np.array([100.0, 200, 300, 400]), np.ones(4), np.array([0, 0, 1, 1])).round(6)
    array([200., 300., 200., 300.])
    """
    order = np.argsort(group, kind="stable")
    spans, barycentre = [], np.zeros(STEPS)
    for rows in np.split(order, np.bincount(group).cumsum()[:-1]):
        values, level = tied_levels(price[rows])
        mass = totals(level, weight[rows])
        ranks = np.r_[0, mass.cumsum()] / mass.sum()
        barycentre += np.diff(np.interp(EDGES, ranks, np.r_[0, (values * mass).cumsum()])) * STEPS
        spans.append((rows, level, ranks))
    integral, moved = np.r_[0, barycentre.cumsum()] / STEPS / weight.sum(), np.empty(len(price))
    lowest, highest = price.min(), price.max()
    for rows, level, ranks in spans:
        means = np.diff(np.interp(ranks, EDGES, integral)) / np.maximum(np.diff(ranks), 1e-300)
        moved[rows] = np.clip(means, lowest, highest)[level]
    return moved


def barycentre_range(price: Floats, moved: Floats, group: Codes) -> tuple[Floats, Floats]:
    """The lowest and highest that each price would be moved to, were its policy in any of the groups."""
    price = rounded(price)
    grid = np.unique(np.quantile(price, EDGES, method="nearest"))
    order = np.lexsort((price, group))
    members = np.split(order, np.bincount(group).cumsum()[:-1])
    maps = np.array([np.interp(grid, price[rows], moved[rows]) for rows in members])
    low, high = np.interp(price, grid, maps.min(axis=0)), np.interp(price, grid, maps.max(axis=0))
    return np.minimum(low, moved), np.maximum(high, moved)
