"""What it costs to close a quarter, a half, three quarters and all of each flagged gap."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from fairaudit.corrections.gap_closing import GapProblem
from fairaudit.corrections.impact import Impact
from fairaudit.experience.groups import Groups
from fairaudit.experience.prices import Price
from fairaudit.results.records import Evidence, gather, table
from fairaudit.stats.arrays import Flags, Floats, divide, totals

STEPS = (0.25, 0.5, 0.75, 1.0)
# A step holds the attribute's other groups to its target too, but no tighter than this. Several gaps can
# all be exactly nil only by fitting their noise.
BESIDE = 0.01


def _loss_ratios(groups: Groups, paid: Price, change: Floats | float) -> Floats:
    """By group: claims over the premium, were that to move as the price does."""
    if paid.losses is None:
        return np.full(groups.size, np.nan)
    premium = paid.net * change * paid.losses.volume
    return divide(totals(groups.codes, paid.losses.actual), totals(groups.codes, premium))


def _rungs(
    problem: GapProblem, own: Flags, limit: Floats, impact: Impact, paid: Price
) -> Iterator[pl.DataFrame]:
    before = abs(np.expm1(problem.before))
    widest = int(np.where(own, before, -1).argmax())
    groups, (attribute, label) = problem.attributes[problem.attribute[widest]], problem.labels[widest]
    group, start = groups.attribute.labels.index(label), None
    was = _loss_ratios(groups, paid, 1.0)
    for step in STEPS:
        target = (1 - step) * before[widest]
        aims = np.where(np.arange(len(own)) == widest, target, max(target, BESIDE))
        closed = problem.close(np.where(own, aims, limit), ~own, start=start)
        price, start = closed.tabled.price, closed.solution
        ratios = _loss_ratios(groups, paid, price / impact.before.values)
        yield table(
            attribute=attribute,
            group=label,
            step=step,
            gap_before=before[widest],
            target=target,
            gap=abs(closed.gaps[widest]),
            met=bool(np.isnan(closed.nearest).all()),
            divergence=2 * start.divergence if start else 0.0,
            **impact.of(price),
            loss_ratio_before=was[group],
            loss_ratio=ratios[group],
            reference_loss_ratio=ratios[groups.attribute.reference],
        )


def ladders(
    name: str, problem: GapProblem, flagged: Flags, limit: Floats, impact: Impact, paid: Price
) -> list[Callable[[], Evidence]]:
    """For each attribute, the work of closing its `flagged` gaps while the rest stay within their `limit`.

    Each gives its rows of the table `name`. No price rests on them, so they are left for a spare core.
    """

    def ladder(attribute: str) -> Evidence:
        rungs = _rungs(problem, flagged & (problem.names == attribute), limit, impact, paid)
        return gather(Evidence({name: rung}) for rung in rungs)

    return [partial(ladder, attribute) for attribute in dict.fromkeys(problem.names[flagged])]
