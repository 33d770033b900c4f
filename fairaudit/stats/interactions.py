"""Finds the factors that matter together: by trying every pair and triple, and then some far wider tables.

A greedy learner cannot: where the truth is a chequerboard, no one split gains anything. The screen is that
of Lou and others (2013), on whole tables.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from math import prod

import numpy as np

from fairaudit.stats.arrays import Codes, Floats, cross, divide, totals
from fairaudit.stats.ties import TIE, rounded

# A table counts when its chi-squared is this many standard deviations over its mean. With 100 cells chance
# does that under once in a million, and with 16 once in 50,000.
CLEAR = 6
SMALLEST_GAIN = 0.001  # of the variance; a proxy this weak carries a thousandth of the direct effect
BANDS = {2: 10, 3: 4}  # of an ordered factor, in a pair and in a triple
ROWS_IN_A_CELL = 5  # labels are merged until a table has this many, on average
MOST_TABLES = {2: 5_000, 3: 1_500}  # every pair of 100 factors, and every triple of 21
WORK, FEWEST_ROWS, MOST_ROWS = 4_000_000, 10_000, 50_000  # tables x rows, and the rows' limits
MOST_KEPT = 4  # of pairs, and again of triples
# A table of many factors holds every interaction among them. So many, drawn at random, all but surely hold
# any four narrow factors of twelve, and show an interaction that is 4% of the variance.
WIDE_TABLES = 60
NEEDLESS = 0.1  # the most of a wide table's gain that may go with a factor that is dropped


@dataclass(frozen=True)
class Interaction:
    factors: tuple[int, ...]
    merged: tuple[Codes, ...]  # for each of those, the row or column of the table that each level falls in
    gain: float  # the share of the variance that the table adds, beyond chance

    @property
    def size(self) -> int:
        return prod(int(levels.max()) + 1 for levels in self.merged)

    def cells(self, columns: Sequence[Codes] | Codes) -> Codes:
        cell: Codes = np.zeros(len(columns[0]), np.intp)
        for factor, levels in zip(self.factors, self.merged, strict=True):
            cell = cross(cell, levels.take(columns[factor]), int(levels.max()) + 1)
        return cell


def _merge(codes: Codes, shape: tuple[int, bool], weight: Floats, order: int) -> Codes:
    """An ordered factor in bands of equal weight; or the largest labels, and one for the rest."""
    mass = totals(codes, weight, shape[0])
    most = BANDS[order] if shape[1] else max(int((len(codes) / ROWS_IN_A_CELL) ** (1 / order)), 2)
    if shape[1] and np.count_nonzero(mass) > most:
        place = ((mass.cumsum() - mass / 2) / mass.sum() * most + TIE).astype(np.intp)
    else:
        place = np.argsort(np.argsort(-rounded(mass), kind="stable"))
    return np.minimum(place, min(most, int(np.count_nonzero(mass))) - 1)


class _Residuals:
    """Targets x rows, from which tables of means are taken out one by one."""

    def __init__(self, targets: Floats, weight: Floats) -> None:
        self.weight = weight
        self.weighted = (targets - (targets @ weight / weight.sum())[:, None]) * weight
        self.total = float(divide(self.weighted**2, weight, 0).sum())

    def remove(self, cell: Codes) -> None:
        mass = totals(cell, self.weight)
        for target in self.weighted:
            target -= self.weight * divide(totals(cell, target), mass, 0).take(cell)

    @property
    def mean_square(self) -> float:
        """What a cell explains by chance."""
        return float((self.weighted**2).sum() / self.weight.sum())

    def gain(self, cell: Codes, mean_square: float) -> float:
        """The share of the variance that the cells explain on the first rows; nil unless it is clear."""
        rows = len(cell)
        mass = totals(cell, self.weight[:rows])
        held = mass > 0
        explained = sum(float((totals(cell, t[:rows])[held] ** 2 / mass[held]).sum()) for t in self.weighted)
        cells = np.count_nonzero(held)
        if not explained > mean_square * (cells + CLEAR * np.sqrt(2 * cells)):
            return 0.0
        return (explained - mean_square * cells) / (self.total * mass.sum() / self.weight.sum())


def _merged(
    codes: Sequence[Codes], shapes: Sequence[tuple[int, bool]], weight: Floats, order: int
) -> tuple[list[Codes], list[Codes], Codes]:
    """Each factor's `_merge` on as many rows as `weight` has, its column so merged, and its size."""
    rows = slice(len(weight))
    merged = [_merge(c[rows], s, weight, order) for c, s in zip(codes, shapes, strict=True)]
    columns = [levels.take(column[rows]) for levels, column in zip(merged, codes, strict=True)]
    return merged, columns, np.array([levels.max() + 1 for levels in merged])


def _cells(factors: Sequence[int], columns: Sequence[Codes], sizes: Codes) -> Codes:
    cell = columns[factors[0]]
    for factor in factors[1:]:
        cell = cell * sizes[factor] + columns[factor]
    return cell


def _screen(
    codes: Sequence[Codes], shapes: Sequence[tuple[int, bool]], left: _Residuals, order: int
) -> list[Interaction]:
    """Every clear table of `order` factors, the strongest first. With too many, the last factors miss out."""
    every = (
        (*others, last) for last in range(len(shapes)) for others in combinations(range(last), order - 1)
    )
    tables = list(islice(every, MOST_TABLES[order]))
    rows = slice(int(np.clip(WORK // max(len(tables), 1), FEWEST_ROWS, MOST_ROWS)))
    merged, columns, sizes = _merged(codes, shapes, left.weight[rows], order)
    mean_square, found = left.mean_square, []
    for factors in tables:
        if (gain := left.gain(_cells(factors, columns, sizes), mean_square)) >= SMALLEST_GAIN:
            found.append(Interaction(factors, tuple(merged[factor] for factor in factors), gain))
    return sorted(found, key=lambda each: -round(each.gain, 9))


def _wide(codes: Sequence[Codes], shapes: Sequence[tuple[int, bool]], left: _Residuals) -> list[Interaction]:
    """The strongest table of as many factors as the rows can fill, less those that it does not need."""
    merged, columns, sizes = _merged(codes, shapes, left.weight[:FEWEST_ROWS], 3)
    rng, mean_square = np.random.default_rng(0), left.mean_square

    def table(factors: tuple[int, ...]) -> Interaction:
        gain = left.gain(_cells(factors, columns, sizes), mean_square)
        return Interaction(factors, tuple(merged[factor] for factor in factors), round(gain, 9))

    def drawn() -> tuple[int, ...]:
        """Narrow factors tend to come first, since more of them fit."""
        order = np.argsort(rng.random(len(sizes)) * np.log(sizes), kind="stable")
        fitting = np.cumprod(sizes[order], dtype=float) * ROWS_IN_A_CELL <= len(columns[0])
        return tuple(sorted(order[fitting & (sizes[order] > 1)].tolist()))

    tables = sorted(each for each in {drawn() for _ in range(WIDE_TABLES)} if len(each) > 3)
    best = max(map(table, tables), key=lambda each: each.gain, default=None)
    if not best or best.gain < SMALLEST_GAIN:
        return []
    while len(best.factors) > 2:
        fewer = max(map(table, combinations(best.factors, len(best.factors) - 1)), key=lambda each: each.gain)
        if fewer.gain < (1 - NEEDLESS) * best.gain:
            break
        best = fewer
    return [best]


def find_interactions(
    codes: Sequence[Codes] | Codes,
    shapes: Sequence[tuple[int, bool]],
    targets: Floats,
    weight: Floats,
    pairs_only: bool = False,
) -> tuple[list[Interaction], Floats]:
    """The few interactions to fit, pairs first; and factors x factors, the R² that each pair adds.

    A gain is the table's sum of squares in an analysis of variance (Fisher, 1925) once the factors' own
    effects are out, less one mean square for each cell, over the total. `targets` has a row for each thing
    predicted, and the policies are in random order. A chequerboard is all interaction:

    >>> first, second = np.arange(4000) % 2, np.arange(4000) // 2 % 2
    >>> found, _ = find_interactions([first, second], [(2, False)] * 2, (first ^ second)[None], np.ones(4000))
    >>> print(found[0].factors, round(found[0].gain, 2))
    (0, 1) 1.0
    """
    rows = np.flatnonzero(weight > 0)[:MOST_ROWS]
    kept: list[Interaction] = []
    gains = np.zeros((len(shapes), len(shapes)))
    if not len(rows) or np.ptp(targets[:, rows], axis=1).max(initial=0) < TIE:
        return kept, gains
    sample, left = [column[rows] for column in codes], _Residuals(targets.take(rows, axis=1), weight[rows])
    main = [_merge(c, s, left.weight, 2).take(c) for c, s in zip(sample, shapes, strict=True)]
    for column in main * 2:  # what two sweeps leave of related factors' effects only adds a spare term
        left.remove(column)
    pairs = _screen(sample, shapes, left, 2)
    for each in pairs:
        gains[each.factors] = each.gain
    kept += islice(_distinct(pairs, sample, left), MOST_KEPT)
    if not pairs_only:
        kept += islice(_distinct(_screen(sample, shapes, left, 3), sample, left), MOST_KEPT)
        kept += _distinct(_wide(sample, shapes, left), sample, left)
    return kept, gains


def _distinct(found: list[Interaction], sample: list[Codes], left: _Residuals) -> Iterator[Interaction]:
    """Those that still gain once the stronger ones are taken out."""
    for each in found:
        cell = each.cells(sample)
        if left.gain(cell, left.mean_square) >= SMALLEST_GAIN:
            left.remove(cell)
            yield each
