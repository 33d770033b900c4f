"""Weighted ranks and quantiles, and the lift that follows from them."""

import numpy as np
from numba import njit

from fairaudit.stats.arrays import Codes, Floats, divide, totals

EDGE_ROWS = 200_000  # band edges are a convention, so a sample sets them


def mid_ranks(values: Floats, weight: Floats) -> Floats:
    """The share of weight below each value, plus half the share tied with it."""
    _, level = np.unique(values, return_inverse=True)
    mass = totals(level, weight)
    return np.asarray(((mass.cumsum() - mass / 2) / mass.sum())[level])


def quantiles(values: Floats, weight: Floats, levels: Floats) -> Floats:
    return np.asarray(np.quantile(values, levels, weights=weight, method="inverted_cdf"))


def band_edges(values: Floats, weight: Floats, bands: int) -> Floats:
    """Upper edges that cut the weight into at most `bands` equal parts, keeping ties together."""
    values, weight = values[:EDGE_ROWS], weight[:EDGE_ROWS]
    edges = np.unique(quantiles(values, weight, np.arange(1, bands) / bands))
    return edges[edges < values.max()]


def band(values: Floats, edges: Floats) -> Codes:
    codes = np.zeros(len(values), np.uint8)
    for edge in edges:  # for a few edges this is far quicker than a binary search
        codes += values > edge
    return codes


@njit(cache=True, nogil=True)
def _ranks_of(marks: Floats, price: Floats, weight: Floats) -> Floats:
    """Mid-ranks in `price` of the sorted, distinct `marks`, in one pass with no sort of the book."""
    count = len(marks)
    # The bits of a positive float rise with it, roughly as its logarithm: a ready-made bucket number.
    bits, mark_bits = price.view(np.int64), marks.view(np.int64)
    lowest, span, shift = mark_bits[0], mark_bits[-1] - mark_bits[0], 0
    while span >> shift > 8 * count:
        shift += 1
    first = np.zeros((span >> shift) + 2, np.int32)
    for k in range(count):
        first[((mark_bits[k] - lowest) >> shift) + 1] += 1
    for k in range(1, len(first)):
        first[k] += first[k - 1]
    mass = np.zeros(2 * count + 1)  # between marks, and on them, in turn
    for row in range(len(price)):
        bucket = min(max(bits[row] - lowest, 0), span) >> shift
        k, end = first[bucket], first[bucket + 1]
        while end - k > 2:
            middle = (k + end) // 2
            if mark_bits[middle] <= bits[row]:
                k = middle
            else:
                end = middle
        k += mark_bits[k] < bits[row]
        k += mark_bits[min(k, count - 1)] < bits[row] and k < count
        mass[2 * k + (mark_bits[min(k, count - 1)] == bits[row])] += weight[row]
    ranks, below = np.empty(count), 0.0
    for k in range(count):
        ranks[k] = below + mass[2 * k] + mass[2 * k + 1] / 2
        below += mass[2 * k] + mass[2 * k + 1]
    for k in range(count):
        ranks[k] /= below + mass[-1]
    return ranks


def lift_scores(price: Floats, weight: Floats, claimed: Codes) -> Floats:
    """2 x mid-rank - 1 for the rows `claimed`. Their mean, weighted by claims, is the Gini."""
    if not len(claimed):
        return np.zeros(0)
    marks, mark = np.unique(price[claimed], return_inverse=True)
    return np.asarray(
        2 * _ranks_of(marks, np.ascontiguousarray(price), np.ascontiguousarray(weight))[mark] - 1
    )


def gini(price: Floats, weight: Floats, actual: Floats) -> float:
    """1 - 2 x the area under cumulative claims against cumulative weight, by price, with ties pooled."""
    claimed = np.flatnonzero(actual)
    return float(divide(actual[claimed] @ lift_scores(price, weight, claimed), actual[claimed].sum()))


def poisson_deviance(actual: Floats, expected: Floats) -> float:
    """Total deviance, once `expected` is scaled to the claims. Negative claims count as nil."""
    claimed = np.flatnonzero(actual > 0)
    losses = actual[claimed]
    return float(2 * losses @ np.log(losses / expected[claimed] * expected.sum() / losses.sum()))


def theil(price: Floats, weight: Floats, group: Codes) -> tuple[float, float]:
    """Theil's T index of the prices, and the part of it that lies between groups."""
    share = weight * price / (weight @ price)
    income, people = totals(group, share), totals(group, weight) / weight.sum()
    total = share @ np.log(price * weight.sum() / (weight @ price))
    return float(total), float(income @ np.log(divide(income, people, 1)))
