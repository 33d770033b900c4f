"""Weighted ranks and quantiles, and the lift that follows from them."""

from collections.abc import Iterable

import numpy as np

from fairaudit.stats.arrays import Codes, Floats, divide, totals
from fairaudit.stats.ties import TIE, tied_levels

EDGE_ROWS = 200_000  # band edges are a convention, so a sample sets them
# A larger book is ranked by counting its prices into fine steps of their logarithm, with no sort. Prices
# that span a factor of 100 are then tied within 0.007%, which moves a Gini by under 0.0001.
SORTED_ROWS, STEPS = 20_000, 1 << 16
QUANTILE_STEPS = 1024  # only the rows in a quantile's own step are sorted


def mid_ranks(values: Floats, weight: Floats) -> Floats:
    """The share of weight below each value, plus half the share tied with it: its ridit (Bross, 1958).

    >>> mid_ranks(np.array([10.0, 20, 20, 30]), np.ones(4))
    array([0.125, 0.5  , 0.5  , 0.875])
    """
    _, level = tied_levels(values)
    return _ridits(totals(level, weight), level)


def _ridits(mass: Floats, level: Codes) -> Floats:
    below = mass.cumsum()
    return np.asarray((below.take(level) - mass.take(level) / 2) / below[-1])


def _steps(values: Floats, count: int, least: float) -> Codes:
    """The nearest of `count` even steps from the lowest value to the highest, or of steps of `least`."""
    low = values.min()
    step = max((values.max() - low) / count, least)
    places = values - (low - step / 2)
    places *= 1 / step
    return places.astype(np.intp)


def quantiles(values: Floats, weight: Floats, levels: Floats) -> Floats:
    """The least value with that share of the weight at or below it: type 1 of Hyndman and Fan (1996).

    >>> quantiles(np.array([10.0, 20, 30]), np.array([1.0, 1, 8]), np.array([0.15, 0.5]))
    array([20., 30.])
    """
    step = _steps(values, QUANTILE_STEPS, TIE)
    mass = totals(step, weight)
    # A level that the weight reaches exactly must not hang on the last bit of a sum.
    wanted, held = levels * (1 - TIE) * mass.sum(), np.zeros(len(mass), bool)
    held[np.searchsorted(mass.cumsum(), wanted)] = True
    rows = np.flatnonzero(held.take(step))
    rows = rows[np.argsort(values[rows])]
    reached = weight[rows].cumsum() + (mass * ~held).cumsum().take(step[rows])
    return values[rows.take(np.searchsorted(reached, wanted), mode="clip")]


def band_edges(values: Floats, weight: Floats, bands: int) -> Floats:
    """Upper edges that cut the weight into at most `bands` equal parts, keeping ties together."""
    values, weight = values[:EDGE_ROWS], weight[:EDGE_ROWS]
    edges = quantiles(values, weight, np.arange(1, bands) / bands)
    edges = tied_levels(edges)[0] + TIE * abs(values).mean()
    return edges[edges < values.max()]


def band(values: Floats, edges: Floats) -> Codes:
    codes = np.zeros(len(values), np.uint8)
    for edge in edges:  # for a few edges this is far quicker than a binary search
        codes += values > edge
    return codes


def lift_scores(price: Floats, weight: Floats, claimed: Codes) -> Floats:
    """2 x mid-rank - 1 for the rows `claimed`. Their mean, weighted by claims, is the Gini."""
    if not len(claimed):
        return np.zeros(0)
    level = tied_levels(price)[1] if len(price) <= SORTED_ROWS else _steps(np.log(price), STEPS, TIE)
    return 2 * _ridits(totals(level, weight), level[claimed]) - 1


def gini(price: Floats, weight: Floats, actual: Floats) -> float:
    """1 - 2 x the area under cumulative claims against cumulative weight, by price, with ties pooled.

    This is the Gini index of the ordered Lorenz curve, against a flat price (Frees, Meyers and Cummings,
    2011). Here the dearer half has three quarters of the claims:

    >>> gini(np.array([100.0, 200]), np.ones(2), np.array([1.0, 3]))
    0.25
    """
    claimed = np.flatnonzero(actual)
    return float(divide(actual[claimed] @ lift_scores(price, weight, claimed), actual[claimed].sum()))


def poisson_deviance(actual: Floats, expected: Floats) -> float:
    """2 Σ A log(A / E) (Nelder and Wedderburn, 1972), once E is scaled to the total of the claims A.

    Negative claims count as nil.

    >>> round(poisson_deviance(np.array([0.0, 2]), np.ones(2)), 4)  # 4 log 2
    2.7726
    """
    claimed = np.flatnonzero(actual > 0)
    losses = actual[claimed]
    return float(2 * losses @ np.log(losses / expected[claimed] * expected.sum() / losses.sum()))


def theil(price: Floats, weight: Floats, group: Codes) -> tuple[float, float]:
    """Theil's (1967) T index of the prices, and the part of it that lies between groups.

    T = Σ s log(s / w), for shares s of the premium and w of the exposure: over rows, and then over groups.

    >>> np.round(theil(np.array([100.0, 300, 100, 300]), np.ones(4), np.array([0, 0, 1, 1])), 4)
    array([0.1308, 0.    ])
    """
    share = weight * price / (weight @ price)
    income, people = totals(group, share), totals(group, weight) / weight.sum()
    total = share @ np.log(price * weight.sum() / (weight @ price))
    return float(total), float(income @ np.log(divide(income, people, 1)))


def disparate_impact(means: Floats) -> Floats:
    """The lowest group mean over the highest (Feldman and others, 2015); NaN with no groups.

    The groups are on the last axis.

    >>> disparate_impact(np.array([[400.0, 500, 450]]))
    array([0.8])
    """
    if not means.shape[-1]:
        return np.full(means.shape[:-1], np.nan)
    return np.asarray(means.min(axis=-1) / means.max(axis=-1))


def group_unfairness(means: Iterable[Floats]) -> Floats:
    """1 - disparate impact, for the worst of the attributes whose group means are given; nil for none.

    It is the group objective of the search (Boonen, Fan and Quan, 2025).

    >>> group_unfairness([np.array([400.0, 500]), np.array([300.0, 400, 350])])
    array(0.25)
    """
    worst = np.zeros(())
    for each in means:
        worst = np.fmax(worst, 1 - disparate_impact(each))
    return np.asarray(worst)
