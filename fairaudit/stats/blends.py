"""The objectives of a blend of prices: exactly on the whole book, and quickly for the search."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import expm1
from os import cpu_count
from typing import Any

import numpy as np

from fairaudit.stats.arrays import CACHED_ROWS, Codes, Floats, chunks, divide, totals
from fairaudit.stats.compiled import compiled, subroutine
from fairaudit.stats.estimate import BLOCKS
from fairaudit.stats.partition import representatives
from fairaudit.stats.ranks import group_unfairness, lift_scores

SEARCH_ROWS = 200_000
WORKERS = min(cpu_count() or 1, 4)  # each holds a column of the book


@dataclass(frozen=True)
class Blends:
    prices: Sequence[Floats]  # the candidates' own arrays: a large book has no room for copies
    scales: Floats  # which bring them to one total
    exposure: Floats
    block: Codes
    volume: Floats  # what the claims are measured against; zero outside the holdout
    actual: Floats  # likewise zero outside it
    group_prices: list[Floats]  # for each attribute: blocks x groups x candidates, summed by exposure
    group_exposure: list[Floats]  # blocks x groups
    # A blend's counterfactual price lies from its price + loadings.fall to its price + loadings.rise.
    fall: Floats  # shifts x rows
    rise: Floats
    loadings: Floats  # candidates x shifts
    tolerance: float
    neighbours: tuple[Codes, Codes, Floats] | None = None  # two rows and their distance

    def at(self, rows: Codes | slice) -> Floats:
        """The scaled prices: candidates x those rows."""
        return np.asarray(np.array([price[rows] for price in self.prices]) * self.scales[:, None])

    def price(self, weights: Floats) -> Floats:
        price, weights = np.empty(len(self.exposure)), weights * self.scales
        first, *others = np.flatnonzero(weights).tolist()
        for rows in chunks(len(price), CACHED_ROWS):
            part = np.multiply(weights[first], self.prices[first][rows], out=price[rows])
            for k in others:
                part += weights[k] * self.prices[k][rows]
        return price


@dataclass(frozen=True)
class BlendSums:
    """Exact sums for some blends, by block, so that the book can be resampled without rescoring."""

    weights: Floats
    lift: Floats  # blends x blocks
    claims: Floats  # blocks
    moved: Floats  # blends x blocks
    exposure: Floats  # blocks


@subroutine(fastmath=False)
def _mix(weights: Floats, columns: Floats, start: int, rows: int, out: Floats) -> None:
    for row in range(rows):
        out[row] = 0.0
    for k in range(len(weights)):
        if weights[k] != 0:
            column = columns[k, start:]
            for row in range(rows):
                out[row] += weights[k] * column[row]


@compiled()
def _mark_moves(
    price: Floats, loads: Floats, fall: Floats, rise: Floats, floor: float, ceiling: float, moves: Any,
    work: Floats,
) -> None:  # fmt: skip
    """Fill in 1 where the price would move by a share outside those limits. `work` has two short rows."""
    down, up = work[0], work[1]
    for start in range(0, len(price), len(down)):
        part, flags, rows = price[start:], moves[start:], min(len(down), len(price) - start)
        _mix(loads, fall, start, rows, down)
        _mix(loads, rise, start, rows, up)
        for row in range(rows):
            flags[row] = (down[row] < floor * part[row]) | (up[row] > ceiling * part[row])


def _room(rows: int) -> tuple[Any, Floats]:
    """The `moves` and `work` of `_mark_moves`."""
    return np.empty(rows, np.uint8), np.empty((2, 2048))


def _limits(blends: Blends) -> tuple[float, float]:
    return expm1(-blends.tolerance), expm1(blends.tolerance)


def exact_sums(blends: Blends, weights: Floats) -> BlendSums:
    claimed = np.flatnonzero(blends.actual)
    losses, blocks = blends.actual[claimed], blends.block[claimed]

    def score(w: Floats) -> tuple[Floats, Floats]:
        price, (moves, work) = blends.price(w), _room(len(blends.exposure))
        _mark_moves(price, w @ blends.loadings, blends.fall, blends.rise, *_limits(blends), moves, work)
        moved = np.flatnonzero(moves.view(bool))
        lift = totals(blocks, losses * lift_scores(price, blends.volume, claimed), BLOCKS)
        return lift, totals(blends.block[moved], blends.exposure[moved], BLOCKS)

    with ThreadPoolExecutor(WORKERS) as pool:
        lift, moved = map(np.array, zip(*pool.map(score, weights), strict=True))
    return BlendSums(
        weights, lift, totals(blocks, losses, BLOCKS), moved, totals(blends.block, blends.exposure, BLOCKS)
    )


def lipschitz(first: Floats, second: Floats, distance: Floats, level: float = 0.95) -> Floats:
    """A quantile, over pairs of near neighbours, of |log(first price / second)| / distance.

    Its maximum is the Lipschitz constant of individual fairness (Dwork and others, 2012).

    >>> print(lipschitz(np.array([110.0, 100]), np.full(2, 100.0), np.full(2, 0.1), level=1).round(3))
    0.953
    """
    return np.asarray(np.quantile(abs(np.log(first / second)) / distance, level, axis=-1))


def _group_means(blends: Blends, draws: Floats) -> list[Floats]:
    pairs = zip(blends.group_prices, blends.group_exposure, strict=True)
    return [divide(np.tensordot(draws, prices, 1), (draws @ mass)[:, None]) for prices, mass in pairs]


def _objectives(blends: Blends, weights: Floats, gini: Floats, means: list[Floats], moved: Floats) -> Floats:
    unfairness = np.broadcast_to(group_unfairness(weights @ each.T for each in means), len(weights))
    columns = [gini, unfairness, moved]
    if blends.neighbours is not None:
        first, second, distance = blends.neighbours
        columns.append(lipschitz(weights @ blends.at(first), weights @ blends.at(second), distance))
    return np.column_stack(columns)


def objectives(blends: Blends, sums: BlendSums, draws: Floats | None = None) -> Floats:
    """Gini, group unfairness, counterfactual unfairness and perhaps Lipschitz, a row for each blend.

    `draws` is how many times each block is in a resample of the book.
    """
    draws = np.ones(BLOCKS) if draws is None else draws
    gini, moved = (
        divide(sums.lift @ draws, sums.claims @ draws, 0),
        sums.moved @ draws / (sums.exposure @ draws),
    )
    return _objectives(blends, sums.weights, gini, _group_means(blends, draws), moved)


@subroutine(fastmath=True)
def _smooth_lift(
    bits: Codes, volume: Floats, claim_bits: Codes, claims: Floats, low: int, shift: int, below: Floats
) -> float:
    """The claims' mean rank, read from a histogram of the price on the scale of its bits."""
    mask = (1 << shift) - 1
    unit = 1 / (mask + 1)
    for k in range(len(below)):
        below[k] = 0.0
    for row in range(len(bits)):
        place = max(bits[row] - low, 0)
        k, part = min(place >> shift, 512), (place & mask) * unit
        below[k] += volume[row] * (1 - part)
        below[k + 1] += volume[row] * part
    total = 0.0
    for k in range(len(below)):
        below[k], total = total + below[k] / 2, total + below[k]
    lift = 0.0
    for row in range(len(claim_bits)):
        place = max(claim_bits[row] - low, 0)
        k, part = min(place >> shift, 512), (place & mask) * unit
        lift += claims[row] * (below[k] + part * (below[k + 1] - below[k]))
    return lift / total


@compiled(fastmath=True)
def _quick(
    weights: Floats, loads: Floats, scores: Floats, prices: Floats, fall: Floats, rise: Floats,
    floor: float, ceiling: float, exposure: Floats, volume: Floats, claim_prices: Floats, claims: Floats,
    low: int, shift: int, price: Floats, bits: Codes, claim_price: Floats, claim_bits: Codes,
    moves: Any, work: Floats, below: Floats,
) -> None:  # fmt: skip
    """Fill in `scores`. The arrays from `price` on are room to work in, and `bits` views its prices."""
    for b in range(len(weights)):
        _mix(weights[b], prices, 0, len(price), price)
        _mark_moves(price, loads[b], fall, rise, floor, ceiling, moves, work)
        _mix(weights[b], claim_prices, 0, len(claims), claim_price)
        moved = 0.0
        for row in range(len(exposure)):
            moved += moves[row] * exposure[row]
        scores[0, b] = 2 * _smooth_lift(bits, volume, claim_bits, claims, low, shift, below) - 1
        scores[1, b] = moved


def quick_objectives(blends: Blends) -> Callable[[Floats], Floats]:
    """Close to `objectives`, on a few thousand rows that each stand for a cell of near-equal prices."""

    def stand_ins(rows: Codes, weight: Floats, depth: int) -> tuple[Codes, Floats]:
        logs = np.log(blends.at(rows))
        centre = logs.mean(axis=0)
        # What tells blends apart is where the candidates differ, so those directions are cut finer.
        points = np.vstack([centre, 2 * (logs - centre), 4 * blends.rise[:, rows] / np.exp(centre)])
        chosen, mass = representatives(points, weight[rows], depth)
        return rows[chosen], mass / mass.sum()

    rows, exposure = stand_ins(np.arange(min(len(blends.exposure), SEARCH_ROWS)), blends.exposure, 11)
    claimed, claims = stand_ins(np.flatnonzero(blends.actual), blends.actual, 12)
    prices, fall, rise = blends.at(rows), blends.fall.take(rows, axis=1), blends.rise.take(rows, axis=1)
    volume = exposure * blends.volume[rows] / blends.exposure[rows]
    volume = volume if volume.any() else exposure
    low, high = (int(end.view(np.int64)) for end in (prices.min(), prices.max()))
    fixed = prices, fall, rise, *_limits(blends), exposure, volume, blends.at(claimed), claims
    price, claim_price = np.empty(len(rows)), np.empty(len(claimed))
    viewed = price, price.view(np.int64), claim_price, claim_price.view(np.int64)
    scratch = *viewed, *_room(len(rows)), np.empty(515)
    means, shift = _group_means(blends, np.ones(BLOCKS)), max((high - low).bit_length() - 9, 0)

    def score(weights: Floats) -> Floats:
        gini, moved = scores = np.empty((2, len(weights)))
        _quick(weights, weights @ blends.loadings, scores, *fixed, low, shift, *scratch)
        return _objectives(blends, weights, gini, means, moved)

    return score
