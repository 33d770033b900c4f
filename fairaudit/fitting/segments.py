"""Segments, searched for on one half of the policies and tested on the other.

So a test's p-value, and its estimate, owe nothing to the search.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.experience.groups import Groups
from fairaudit.fitting.alike import Alike, membership
from fairaudit.portfolio.rules import Searchable
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.stats.arrays import Flags, Floats
from fairaudit.stats.estimate import SIGNIFICANCE, Estimate
from fairaudit.stats.segment_search import Search, Segment, measure


@dataclass(frozen=True)
class Tested:
    """A segment that the search proposed, as the other half of the book measures it."""

    price: str
    at_cost: bool
    group: int
    segment: Segment
    columns: Sequence[Searchable]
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
        yield from ((int(g), np.isin(every, [g, groups.attribute.reference])) for g in compared)


def search_and_test(
    alike: Alike,
    groups: Groups,
    prices: Sequence[str],
    columns: Sequence[Searchable],
    margins: Mapping[str, Floats] | None = None,
) -> Iterator[Tested]:
    """With `margins`, the log of each price over its cost, the policies are alike in cost alone.

    A condition then names one level. Margins differ by factor, and a set of the levels where a group happens
    to pay most and those where the reference group pays least would show a gap in any book.
    """
    sample, coded = alike.sample, [each.column for each in columns]
    unit, codes, block = sample.units(groups), groups.codes[sample.rows], groups.block[sample.rows]
    held_out = sample.half(unit)
    seen = np.flatnonzero(~held_out)
    search = Search([column._replace(codes=column.codes[seen]) for column in coded], sets=margins is None)

    def enough(rows: Flags, g: int) -> bool:
        sides = (rows & (codes == side) for side in (g, groups.attribute.reference))
        return min(len(np.unique(sample.policy[side])) for side in sides) >= SMALLEST_CELL

    for g, bearing in _contrasts(groups):
        weight, (x, outcomes) = sample.weight * bearing[codes], alike.isolated(groups, g)
        retained, rows = float(alike.retained(groups, x)), np.flatnonzero(held_out & (weight > 0))
        for name in prices:
            for segment in search.segments(outcomes[name][seen], x[seen], weight[seen], unit[seen]):
                inside = segment.holds(coded)
                if not enough(inside & held_out, g):
                    continue
                test = weight[rows], inside[rows], block[rows], segment.sign
                found = _one_sided(measure(outcomes[name][rows], x[rows], *test, retained), segment.sign)
                gap, excess = found[0], found[1]
                # Noise in the cost biases a gap at equal cost, and a flat charge biases a gap in margin.
                if margins and excess.p[0] < SIGNIFICANCE:
                    plain = measure(margins[name][rows], membership(groups, sample, g)[rows], *test)
                    excess = _lesser(excess, _one_sided(plain, segment.sign)[1])
                ratios = gap.through(np.exp), excess.through(np.exp)
                yield Tested(name, margins is not None, g, segment, columns, inside, *ratios)


def _one_sided(found: Estimate, sign: int) -> Estimate:
    return replace(found, p=np.where(sign * found.value > 0, np.nan_to_num(found.p / 2, nan=1), 1))


def _lesser(one: Estimate, other: Estimate) -> Estimate:
    """What two estimates agree on: the one nearer nil, with the weaker evidence."""
    return replace(min(one, other, key=lambda each: abs(each.value[0])), p=np.maximum(one.p, other.p))
