"""Segments, searched for on two thirds of the policies and tested on the rest, which the search never saw."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fairaudit.experience.groups import Groups
from fairaudit.fitting.alike import Alike, membership
from fairaudit.portfolio.rules import Searchable
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.stats.arrays import Codes, Flags, Floats
from fairaudit.stats.estimate import SIGNIFICANCE, Estimate, towards_nil
from fairaudit.stats.segment_search import Column, Search, Segment, measure, products, slope

SEARCHED = 2 / 3  # of the policies: finding a segment takes more of them than testing it does
SAME_SEGMENT = 0.5  # two that share so much of their policies are one


@dataclass(frozen=True)
class Tested:
    """A segment that the search proposed, as the policies held out measure it."""

    price: str
    at_cost: bool
    group: int
    columns: Sequence[Searchable]
    segment: Segment
    inside: Flags  # on the sample
    gap: Estimate  # as a ratio
    excess: Estimate  # how far the gap goes beyond nil and beyond the rest of the book's; `p` is one-sided


def _contrasts(groups: Groups) -> Iterator[tuple[int, Flags]]:
    """Each group to search for, and the groups whose policies bear on it. A share is searched as a whole."""
    compared, every = np.flatnonzero(groups.compared), np.arange(groups.size)
    if groups.attribute.kind == "share":
        furthest = compared[np.argsort(abs(compared - groups.attribute.reference), kind="stable")[-1:]]
        yield from ((int(g), every != groups.attribute.unknown) for g in furthest)
    else:
        yield from ((int(g), np.isin(every, [int(g), groups.attribute.reference])) for g in compared)


@dataclass(frozen=True)
class _Contrast:
    """One group against the reference group, in one price. Arrays are on the sample."""

    y: Floats
    x: Floats
    weight: Floats
    sides: tuple[Flags, Flags]  # the two groups' rows
    retained: float
    # Gives y and x with less held equal: at equal cost nothing, and at equal factors no interaction.
    plain: Callable[[], tuple[Floats, Floats]]
    unlearnt: float | None  # at equal factors: see `Alike.unlearnt`


@dataclass(frozen=True)
class _HeldOut:
    rows: Codes
    policy: Codes
    block: Codes

    def test(self, contrast: _Contrast, inside: Flags, sign: int) -> tuple[Estimate, Estimate] | None:
        """The log gap and its excess; None if either group has too few policies here."""
        rows, tested = self.rows, inside[self.rows]
        if min(len(np.unique(self.policy[tested & side[rows]])) for side in contrast.sides) < SMALLEST_CELL:
            return None
        where = contrast.weight[rows], tested, self.block, sign
        found = measure(contrast.y[rows], contrast.x[rows], *where, contrast.retained)
        if found.p[1] >= SIGNIFICANCE:
            return found[0], found[1]
        y, x = contrast.plain()
        # Noise in the cost biases a gap at equal cost, and a flat charge biases a gap in margin.
        if contrast.unlearnt is None:
            return found[0], _lesser(found[1], measure(y[rows], x[rows], *where)[1])
        # What the trees changed is no evidence of a gap, so every row can help to measure it.
        before, after = (
            slope(products(a[inside], b[inside], contrast.weight[inside]).sum(axis=0))[0]
            for a, b in ((y, x), (contrast.y, contrast.x))
        )
        doubted = towards_nil(found, (before - after) * contrast.unlearnt)
        doubted = replace(doubted, p=np.maximum(found.p, doubted.p / 2))
        return doubted[0], doubted[1]


def search_and_test(
    alike: Alike,
    groups: Groups,
    prices: Sequence[str],
    columns: Sequence[Searchable],
    margins: Mapping[str, Floats] | None = None,
    earlier: Sequence[Tested] = (),
) -> Iterator[Tested]:
    """Tests what the search finds, and the segments of an `earlier` price too.

    With `margins`, the log of each price over its cost, the policies are alike in cost alone. A condition
    then names one level. Margins differ by factor, and a set of the levels where a group happens to pay most
    and those where the reference group pays least would show a gap in any book.
    """
    sample, coded, sets = alike.sample, [each.column for each in columns], margins is None
    unit, codes = sample.units(groups), groups.codes[sample.rows]
    searched = sample.part(unit, SEARCHED)
    seen, unseen = np.flatnonzero(searched), np.flatnonzero(~searched)
    held_out = _HeldOut(unseen, sample.policy[unseen], groups.block[sample.rows[unseen]])
    search = Search([column._replace(codes=column.codes[seen]) for column in coded], sets)
    unlearnt = {name: None if margins else alike.unlearnt(name) for name in prices}
    for g, bearing in _contrasts(groups):
        weight, (x, outcomes) = sample.weight * bearing[codes], alike.isolated(groups, g)
        sides, retained = (codes == g, codes == groups.attribute.reference), float(alike.retained(groups, x))
        for name in prices:
            plain = partial(_plain, alike, groups, g, name, margins)
            contrast = _Contrast(outcomes[name], x, weight, sides, retained, plain, unlearnt[name])
            proposed = search.segments(contrast.y[seen], x[seen], weight[seen], unit[seen])
            for segment in proposed + [each.segment for each in earlier if each.group == g]:
                if found := _confirm(segment, contrast, held_out, coded, sets):
                    yield Tested(name, not sets, g, columns, *found)


def _plain(
    alike: Alike, groups: Groups, g: int, price: str, margins: Mapping[str, Floats] | None
) -> tuple[Floats, Floats]:
    if margins:
        return margins[price], membership(groups, alike.sample, g)
    x, outcomes = alike.before_learning.isolated(groups, g)
    return outcomes[price], x


def _confirm(
    segment: Segment, contrast: _Contrast, held_out: _HeldOut, columns: Sequence[Column], sets: bool
) -> tuple[Segment, Flags, Estimate, Estimate] | None:
    """Tests the segment. If it passes, every row helps to set its edges, and it keeps the first p-value."""
    inside = segment.holds(columns)
    if not (found := held_out.test(contrast, inside, segment.sign)):
        return None
    gap, excess = found
    if excess.p[0] < SIGNIFICANCE:
        better = Search(columns, sets).refined(segment, contrast.y, contrast.x, contrast.weight)
        rows = better.holds(columns)
        same = better.sign == segment.sign and (rows & inside).sum() >= SAME_SEGMENT * (rows | inside).sum()
        if same and (again := held_out.test(contrast, rows, segment.sign)):
            segment, inside = replace(segment, conditions=better.conditions), rows
            gap, excess = again[0], replace(again[1], p=np.maximum(again[1].p, excess.p))
    return segment, inside, gap.through(np.exp), excess.through(np.exp)


def _lesser(one: Estimate, other: Estimate) -> Estimate:
    """What two estimates agree on: the one that stays nearer nil, with the weaker evidence."""
    nearer = min(one, other, key=lambda each: max(abs(each.low[0]), abs(each.high[0])))
    return replace(nearer, p=np.maximum(one.p, other.p))
