"""The part of a book in which the slope of a price on an attribute stands out: search, then test.

A segment is a few conditions, each a range of an ordered column or a set of a nominal one's levels. With b
and I the slope inside it and its information, and b' and I' those of the rest, its score is

    min(b² I, (b - b')² I I' / (I + I')) / σ²,    or nil unless b and b - b' have one sign,

the likelihood ratio for a gap that is both real and wider than elsewhere. σ² is the book's residual
variance, or the segment's own where that is larger: a boosted price is roughest in its thin corners, and
they would otherwise win on noise. Each condition is charged twice the log of the number like it, which is
what the best of so many scores on noise (Rissanen, 1978).

The search is a beam (Clark and Niblett, 1989) over histograms of the codes. The best set of levels is a
run of them in order of slope (Fisher, 1958), so one cumulative sum scores every condition at a node.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from scipy.special import gammaln

from fairaudit.stats.arrays import Codes, Flags, Floats, totals
from fairaudit.stats.estimate import BLOCKS, Estimate, jackknife
from fairaudit.stats.fixed_effects import indicators, widened

DEPTH = 3  # conditions: a longer rule is no longer one that a person could have written
# The segments kept at each depth, and the best that are then refined. A wider beam found no more planted
# segments, and a second start for the refinement did.
BEAM, STARTS = 6, 4
MOST_SEGMENTS = 3
# The least information in a segment, and in what each condition leaves out, as so many typical rows. It is
# 25 policies of each of two equal groups, and keeps any published cell and difference above ten.
FEWEST_ROWS = 50
SIZEABLE = 0.1  # of the information: a segment this large is measured well enough to be cleared
# A residual price has a spread of at least this: rounding £300 to the penny gives a tenth as much.
LEAST_NOISE = 1e-4
NOTHING = 1e-8  # of a weight in years: what rounding leaves of an empty cell
COARSE_CUTS = 16  # a range closed at both ends starts on so coarse a grid, and is then refined


class Column(NamedTuple):
    """The last code is for rows that no condition on the column takes in."""

    codes: Codes
    size: int
    ordered: bool


class Condition(NamedTuple):
    column: int
    levels: tuple[int, ...]
    penalty: float


@dataclass(frozen=True)
class Segment:
    conditions: tuple[Condition, ...]
    score: float  # less its penalties: above nil is more than noise would give
    sign: int
    share: float  # of the information

    def holds(self, columns: Sequence[Column]) -> Flags:
        return meets(self.conditions, columns)


def meets(conditions: Sequence[Condition], columns: Sequence[Column]) -> Flags:
    inside = np.ones(len(columns[0].codes), bool)
    for condition in conditions:
        column = columns[condition.column]
        taken = np.zeros(column.size, bool)
        taken[list(condition.levels)] = True
        inside &= taken.take(column.codes)
    return inside


def products(y: Floats, x: Floats, weight: Floats) -> Floats:
    """Rows x 6: the terms whose sums give a slope with its own intercept, and the residual variance."""
    by_x, by_y = weight * x, weight * y
    return np.column_stack([weight, by_x, by_x * x, by_y, by_x * y, by_y * y])


def slope(sums: Floats) -> tuple[Floats, Floats]:
    """The slope and its information, from sums of `products` on the first axis."""
    weight, x, xx, y, xy, _ = sums
    mean = x / np.maximum(weight, NOTHING)
    information = np.maximum(xx - mean * x, NOTHING)
    return (xy - mean * y) / information, information


def _noise(sums: Floats, explained: Floats) -> Floats:
    """The residual variance, where the slope accounts for the sum of squares `explained`."""
    weight = np.maximum(sums[0], NOTHING)
    return np.maximum((sums[5] - sums[3] ** 2 / weight - explained) / weight, LEAST_NOISE**2)


def excess(inside: Floats, outside: Floats, sign: int) -> Floats:
    """How far a slope goes beyond both nil and the slope of the rest, in the direction `sign`."""
    return np.asarray(inside - sign * np.maximum(sign * outside, 0))


class _Runs(NamedTuple):
    """Every condition, as a run of places in the histogram, once nominal levels are in order of slope."""

    column: Codes
    start: Codes
    end: Codes
    penalty: Floats


@cache
def _column_runs(levels: int, ordered: bool, sets: bool, coarse: bool) -> tuple[Codes, Codes, Floats]:
    """Each run's start and end, and the log of the number of conditions like it."""
    start, end = np.triu_indices(levels + 1, 1)
    open_ended, taken = (start == 0) | (end == levels), end - start
    if ordered:
        step = -(-levels // COARSE_CUTS) if coarse else 1
        kept = open_ended | ((start % step == 0) & (end % step == 0))
        # Neighbouring cuts give much the same segment, so they count as a coarse grid would.
        rivals = np.log(min(levels, COARSE_CUTS)) * np.where(open_ended, 1, 2)
    else:
        kept = open_ended if sets else taken == 1
        rivals = gammaln(levels + 1) - gammaln(taken + 1) - gammaln(levels - taken + 1)
    return start[kept], end[kept], rivals[kept]


def _runs(columns: Sequence[Column], sets: bool, coarse: bool) -> _Runs:
    each = [_column_runs(size - 1, ordered, sets, coarse) for _, size, ordered in columns]
    start, end, rivals = (np.concatenate(part) for part in zip(*each, strict=True))
    column = np.repeat(np.arange(len(columns)), [len(runs[0]) for runs in each])
    offset = np.cumsum([0, *(size for _, size, _ in columns)])[column]
    return _Runs(column, start + offset, end + offset, 2 * (np.log(len(columns)) + rivals))


def _leaders(score: Floats, kind: Codes | Floats, count: int) -> Iterator[int]:
    """The places of the highest finite scores, with no two of a kind."""
    for _ in range(count):
        if not len(score) or score[best := int(score.argmax())] == -np.inf:
            return
        yield best
        score = np.where(kind == kind[best], -np.inf, score)


class Search:
    """The columns of the rows to be searched. One serves for any number of prices and groups."""

    def __init__(self, columns: Sequence[Column], sets: bool = True) -> None:
        """Without `sets`, a condition on a nominal column names one level."""
        sizes = [column.size for column in columns]
        self.columns, self.starts = columns, np.cumsum([0, *sizes])
        self.dummies = indicators([column.codes for column in columns], sizes)
        self.places = self.dummies.indices.reshape(-1, len(columns))
        self.owner = np.repeat(np.arange(len(columns)), sizes)
        self.nominal = np.repeat([not column.ordered for column in columns], sizes)
        self.nominal[self.starts[1:] - 1] = False
        self.coarse, self.fine = _runs(columns, sets, coarse=True), _runs(columns, sets, coarse=False)

    def histogram(self, rows: Codes, terms: Floats) -> Floats:
        """Every column's levels x the sums of `terms` over `rows`."""
        # Each row has as many ones, so only their places need picking out.
        ones, ends = self.dummies.data[: len(rows) * len(self.columns)], self.dummies.indptr[: len(rows) + 1]
        dummies = csc_array(
            (ones, self.places.take(rows, axis=0).ravel(), ends), (self.starts[-1], len(rows))
        )
        return np.asarray(dummies @ terms.take(rows, axis=0))

    def segments(self, y: Floats, x: Floats, weight: Floats, unit: Codes | None = None) -> list[Segment]:
        """The segments in which the slope of `y` on `x` stands out, and then the worst sizeable one.

        Rows that share a `unit` count as one observation. A row with no weight is left out.

        >>> row = np.arange(6000)
        >>> age, channel, x = row // 2 % 10, row // 20 % 3, row % 2 - 0.5
        >>> search = Search([Column(age, 11, True), Column(channel, 4, False)])
        >>> found = search.segments(0.1 * x * (age < 3) * (channel == 1), x, np.ones(6000))[0]
        >>> sorted((condition.column, condition.levels) for condition in found.conditions)
        [(0, (0, 1, 2)), (1, (1,))]
        """
        found: list[Segment] = []
        sizeable: list[Segment] = []
        for _ in range(MOST_SEGMENTS):
            scan = _Scan(self, y, x, weight, unit)
            seen = scan.beam()
            if not found:
                sizeable = [segment for segment in seen if segment.share >= SIZEABLE][:1]
            best = max(map(scan.refined, seen[:STARTS]), key=lambda segment: segment.score, default=None)
            if best and (best.score > 0 or not found):
                found.append(best)
            if not best or best.score <= 0:
                break
            inside = best.holds(self.columns)
            sums = scan.terms[inside].sum(axis=0)
            y = y - inside * x * excess(slope(sums)[0], slope(scan.total - sums)[0], best.sign)
        return found + ([] if any(segment.share >= SIZEABLE for segment in found) else sizeable)

    def refined(self, segment: Segment, y: Floats, x: Floats, weight: Floats) -> Segment:
        """A segment that was found on other rows, with its edges set by these.

        All rows count as equally noisy here, or a rough corner of the segment would be cut off.
        """
        return _Scan(self, y, x, weight, None, even_noise=True).refined(replace(segment, score=-np.inf))


class _Scan:
    """One search, for one outcome."""

    def __init__(
        self,
        search: Search,
        y: Floats,
        x: Floats,
        weight: Floats,
        unit: Codes | None,
        even_noise: bool = False,
    ) -> None:
        self.search, self.used, self.terms = search, weight > 0, products(y, x, weight)
        self.histograms: dict[frozenset[Condition], Floats] = {}
        self.total = self._histogram(())[: search.starts[1]].sum(axis=0)
        whole, self.information = slope(self.total)
        self.noise = np.inf if even_noise else float(_noise(self.total, whole**2 * self.information))
        self.least = FEWEST_ROWS * self.information / max(int(np.count_nonzero(self.used)), 1)
        scores = weight * x * (y - whole * x)
        scores = scores if unit is None else totals(unit, scores)
        self.variance = max(float(scores @ scores / self.information), LEAST_NOISE**2)

    def _histogram(self, conditions: Sequence[Condition]) -> Floats:
        if (key := frozenset(conditions)) not in self.histograms:
            rows = np.flatnonzero(meets(conditions, self.search.columns) & self.used)
            self.histograms[key] = self.search.histogram(rows, self.terms)
        return self.histograms[key]

    def _scores(self, sums: Floats, parent: Floats) -> tuple[Floats, Floats, Floats]:
        (inside, information), (outside, others) = slope(sums), slope(self.total[:, None] - sums)
        real = inside**2 * information
        wider = (inside - outside) ** 2 * information * others / (information + others)
        variance = self.variance * np.maximum(_noise(sums, real) / self.noise, 1)
        score = np.minimum(real, wider) * (inside * (inside - outside) > 0) / variance
        allowed = np.minimum(information, slope(parent[:, None] - sums)[1]) >= self.least
        return np.where(allowed, score, -np.inf), inside, information / self.information

    def children(self, conditions: tuple[Condition, ...], runs: _Runs, count: int) -> Iterator[Segment]:
        """The best segments with one more condition, at most two a column; and the best sizeable one."""
        search, histogram = self.search, self._histogram(conditions)
        parent = histogram[: search.starts[1]].sum(axis=0)
        slopes, information = slope(histogram.T)
        # Drawn towards the parent's, so that a thin level is not first in line by chance.
        drawn = (slopes - slope(parent)[0]) * information / (information + self.least)
        order = np.lexsort((drawn.round(9) * search.nominal, ~search.nominal, search.owner))
        running = np.vstack([np.zeros(len(parent)), histogram[order].cumsum(axis=0)]).T.copy()
        sums = running.take(runs.end, axis=1) - running.take(runs.start, axis=1)
        score, inside, share = self._scores(sums, parent)
        # Rounded, so that ties fall to the first in line and not to the last bit.
        score = (score - runs.penalty - sum(condition.penalty for condition in conditions)).round(4)
        for condition in conditions:
            score[runs.column == condition.column] = -np.inf
        firsts = _leaders(score, 2 * runs.column + (inside > 0), count)
        for k in dict.fromkeys([*firsts, *_leaders(np.where(share >= SIZEABLE, score, -np.inf), share, 1)]):
            j = int(runs.column[k])
            levels = tuple(sorted((order[runs.start[k] : runs.end[k]] - search.starts[j]).tolist()))
            more = (*conditions, Condition(j, levels, float(runs.penalty[k])))
            yield Segment(more, float(score[k]), 1 if inside[k] > 0 else -1, float(share[k]))

    def beam(self) -> list[Segment]:
        """Every segment that the search kept, best first."""
        seen: list[Segment] = []
        parents: list[tuple[Condition, ...]] = [()]
        for _ in range(DEPTH):
            grown = [child for parent in parents for child in self.children(parent, self.search.coarse, BEAM)]
            distinct: dict[tuple[int, ...], Segment] = {}
            grown.sort(key=lambda segment: -segment.score)
            for child in grown:
                distinct.setdefault((child.sign, *sorted(c.column for c in child.conditions)), child)
            parents = [segment.conditions for segment in list(distinct.values())[:BEAM]]
            seen += [*distinct.values(), *[child for child in grown if child.share >= SIZEABLE][:1]]
        return sorted(seen, key=lambda segment: -segment.score)

    def refined(self, segment: Segment) -> Segment:
        """Each condition in turn is chosen afresh, given the others, until none can be bettered."""
        unchanged = 0
        while unchanged < len(segment.conditions):
            first, *others = segment.conditions
            best = next(self.children(tuple(others), self.search.fine, 1), segment)
            if best.score > segment.score:
                segment, unchanged = best, 1
            else:
                segment, unchanged = replace(segment, conditions=(*others, first)), unchanged + 1
        return segment


def measure(
    y: Floats, x: Floats, weight: Floats, inside: Flags, block: Codes, sign: int, retained: float = 1.0
) -> Estimate:
    """A segment's slope, and its `excess`, on rows that the search did not see (Cox, 1975).

    The p-values are one-sided. That of the excess is the larger of those against nil and against the rest,
    which is an intersection-union test (Berger, 1982). `retained` is as in `stats.fixed_effects.slopes`.

    >>> row = np.arange(4000)
    >>> x, inside = row % 2 - 0.5, row < 1000
    >>> measure(x * np.where(inside, 0.1, 0.02), x, np.ones(4000), inside, row // 2 % 100, 1).value.round(6)
    array([0.1 , 0.08])
    """
    cell = 2 * block.astype(np.intp) + inside
    sums = np.array([totals(cell, term, 2 * BLOCKS) for term in products(y, x, weight).T])
    sums = sums.T.reshape(BLOCKS, 2, -1)

    def figures(totalled: Floats) -> Floats:
        (outside, own), information = slope(totalled.transpose(2, 1, 0))
        found = np.where(information[1] > NOTHING, [own, excess(own, outside, sign), own - outside], np.nan)
        return widened(found.T, retained)

    found = jackknife(figures, sums, blocks=np.count_nonzero(sums[:, :, 0], axis=0).min())
    p = np.where(sign * found.value > 0, np.nan_to_num(found.p / 2, nan=1), 1)
    return replace(found[:2], p=np.array([p[0], p.max()]))
