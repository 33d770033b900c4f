"""Weighted ranks and quantiles, and the lift that follows from them."""

from collections.abc import Iterable

import numpy as np

from fairaudit.stats.arrays import Codes, Floats, divide, totals
from fairaudit.stats.compiled import compiled
from fairaudit.stats.ties import TIE, tied_levels

EDGE_ROWS = 200_000  # band edges are a convention, so a sample sets them
# Past this many, marks no longer fit in the processor's cache, and rows must come to them in rough order.
CACHED_MARKS, DEAL_ROWS = 40_000, 1 << 21
TIED_BITS = 1 << 16  # prices this many last bits apart, or 1e-11 of their size, are tied


def mid_ranks(values: Floats, weight: Floats) -> Floats:
    """The share of weight below each value, plus half the share tied with it: its ridit (Bross, 1958).

    >>> mid_ranks(np.array([10.0, 20, 20, 30]), np.ones(4))
    array([0.125, 0.5  , 0.5  , 0.875])
    """
    _, level = tied_levels(values)
    mass = totals(level, weight)
    return np.asarray(((mass.cumsum() - mass / 2) / mass.sum())[level])


def quantiles(values: Floats, weight: Floats, levels: Floats) -> Floats:
    """The least value with that share of the weight at or below it: type 1 of Hyndman and Fan (1996).

    >>> quantiles(np.array([10.0, 20, 30]), np.array([1.0, 1, 8]), np.array([0.15, 0.5]))
    array([20., 30.])
    """
    # A level that the weight reaches exactly must not hang on the last bit of a sum.
    return np.asarray(np.quantile(values, levels * (1 - TIE), weights=weight, method="inverted_cdf"))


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


@compiled()
def _dealt(bits: Codes, weight: Floats, lowest: int, span: int, shift: int) -> tuple[Codes, Floats]:
    """The rows dealt into a few hundred piles of rising price."""
    ends = np.zeros((span >> shift) + 2, np.int64)
    for row in range(len(bits)):
        ends[(min(max(bits[row] - lowest, 0), span) >> shift) + 1] += 1
    for pile in range(1, len(ends)):
        ends[pile] += ends[pile - 1]
    dealt, weights = np.empty(len(bits), np.int64), np.empty(len(bits))
    for row in range(len(bits)):
        pile = min(max(bits[row] - lowest, 0), span) >> shift
        dealt[ends[pile]], weights[ends[pile]] = bits[row], weight[row]
        ends[pile] += 1
    return dealt, weights


@compiled()
def _add_mass(bits: Codes, weight: Floats, marks: Codes, first: Codes, shift: int, mass: Floats) -> None:
    """Add each row's weight to the gap between marks that it falls in, or to the mark that it ties with."""
    last, lowest = len(marks) - 1, marks[0]
    span = marks[last] - lowest
    for row in range(len(bits)):
        bucket = min(max(bits[row] - lowest, 0), span) >> shift
        k, end = first[bucket], first[bucket + 1]
        while end - k > 2:
            middle = (k + end) // 2
            if marks[middle] <= bits[row]:
                k = middle
            else:
                end = middle
        k += marks[k] < bits[row]
        k += (marks[min(k, last)] < bits[row]) & (k <= last)
        mass[2 * k + (0 <= marks[min(k, last)] - bits[row] <= 2 * TIED_BITS)] += weight[row]


def lift_scores(price: Floats, weight: Floats, claimed: Codes) -> Floats:
    """2 x mid-rank - 1 for the rows `claimed`. Their mean, weighted by claims, is the Gini.

    Only those rows are sorted. The rest of the book is placed among them in one pass.
    """
    if not len(claimed):
        return np.zeros(0)
    # The bits of a positive float rise with it, roughly as its logarithm: a ready-made bucket number.
    bits, weight = np.ascontiguousarray(price, float).view(np.int64), np.ascontiguousarray(weight, float)
    exact, place = np.unique(bits[claimed], return_inverse=True)
    starts = np.r_[True, np.diff(exact) > 2 * TIED_BITS]
    # Each mark is the top of a narrow range of prices that are tied.
    marks, mark = exact[starts] + TIED_BITS, (starts.cumsum() - 1).take(place)
    lowest, span = int(marks[0]), int(marks[-1] - marks[0])
    shift = (span // (12 * len(marks))).bit_length()
    first = np.r_[0, np.bincount((marks - lowest) >> shift).cumsum()].astype(np.int32)
    mass = np.zeros(2 * len(marks) + 1)
    for start in range(0, len(bits), DEAL_ROWS):
        rows: tuple[Codes, Floats] = bits[start : start + DEAL_ROWS], weight[start : start + DEAL_ROWS]
        if len(marks) > CACHED_MARKS:
            rows = _dealt(*rows, lowest, span, max(span.bit_length() - 8, 0))
        for column in rows:  # a price may be read-only, and the kernel would be compiled for each kind
            column.flags.writeable = False
        _add_mass(*rows, marks, first, shift, mass)
    below = mass.cumsum()
    return np.asarray(((2 * below[:-1:2] + mass[1::2]) / below[-1] - 1)[mark])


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
