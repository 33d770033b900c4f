"""Weighted ranks and quantiles, and the lift that follows from them."""

from collections.abc import Callable, Iterable

import numpy as np

from fairaudit.stats.arrays import CACHED_ROWS, Codes, Floats, chunks, divide, totals
from fairaudit.stats.ties import TIE, tied_levels

EDGE_ROWS = 200_000  # band edges are a convention, so a sample sets them
# Ranks are found by counting values into even steps, and sorting only the rows in the steps that matter.
QUANTILE_STEPS, PRICE_STEPS = 1 << 10, 1 << 16
# In a larger book most steps of price hold a claim, and each is taken as a tie. Prices that span a factor of
# 100 are then tied within 0.007%, which moves a Gini by about 0.000001, or 0.00005 on a coarse tariff.
SORTED_ROWS = 250_000
TIED_PRICES = TIE / 100  # among so many prices, some come within TIE by chance


def mid_ranks(values: Floats, weight: Floats) -> Floats:
    """The share of weight below each value, plus half the share tied with it: its ridit (Bross, 1958).

    >>> mid_ranks(np.array([10.0, 20, 20, 30]), np.ones(4))
    array([0.125, 0.5  , 0.5  , 0.875])
    """
    _, level = tied_levels(values)
    return np.asarray(_below(totals(level, weight), level) / weight.sum())


def _below(mass: Floats, level: Codes) -> Floats:
    """The mass under each of those levels, and half of its own."""
    return np.asarray(mass.cumsum().take(level) - mass.take(level) / 2)


def _steps(values: Floats, count: int, scale: Callable[[Floats], Floats] = np.positive) -> Codes:
    """The nearest of `count` even steps, on a rising `scale`, from the lowest value to the highest."""
    low, high = scale(np.array([values.min(), values.max()]))
    step, steps = max((high - low) / (count - 1), TIE), np.empty(len(values), np.uint16)
    for rows in chunks(len(values), CACHED_ROWS):
        places = scale(values[rows])
        places -= low
        places *= 1 / step
        steps[rows] = np.rint(places, out=places)
    return steps


def _rows_in(chosen: Codes, step: Codes, mass: Floats) -> tuple[Codes, Floats]:
    """The rows in the `chosen` steps; and for each step, the `mass` of the other steps below it."""
    held = np.zeros(len(mass), bool)
    held[chosen] = True
    return np.flatnonzero(held.take(step)), (mass * ~held).cumsum()


def quantiles(values: Floats, weight: Floats, levels: Floats) -> Floats:
    """The least value with that share of the weight at or below it: type 1 of Hyndman and Fan (1996).

    >>> quantiles(np.array([10.0, 20, 30]), np.array([1.0, 1, 8]), np.array([0.15, 0.5]))
    array([20., 30.])
    """
    step = _steps(np.asarray(values, float), QUANTILE_STEPS)
    mass = totals(step, weight)
    # A level that the weight reaches exactly must not hang on the last bit of a sum.
    wanted = levels * (1 - TIE) * mass.sum()
    rows, skipped = _rows_in(np.searchsorted(mass.cumsum(), wanted), step, mass)
    rows = rows[np.argsort(values[rows])]
    reached = weight[rows].cumsum() + skipped.take(step[rows])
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
    step = _steps(np.asarray(price, float), min(len(price) + 1, PRICE_STEPS), np.log)
    mass, own = totals(step, weight), step[claimed]
    if len(price) > SORTED_ROWS:
        return 2 * _below(mass, own) / mass.sum() - 1
    rows, skipped = _rows_in(own, step, mass)
    level = tied_levels(price[rows], TIED_PRICES)[1]
    among = _below(totals(level, weight[rows]), level[np.searchsorted(rows, claimed)])
    return np.asarray(2 * (skipped.take(own) + among) / mass.sum() - 1)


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
