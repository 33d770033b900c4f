"""A gap between two groups' mean prices, in parts that sum to it in money."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairaudit.experience.groups import Groups
from fairaudit.fitting.attribution import PERIOD, Explanation
from fairaudit.fitting.design import Design
from fairaudit.models.explain import logarithmic_mean
from fairaudit.stats.arrays import Floats, divide
from fairaudit.stats.estimate import Estimate, jackknife, towards_nil


@dataclass(frozen=True)
class Split:
    """The log gap of each group's mean price, in parts. Arrays are lines x groups."""

    names: list[str]
    impact: Estimate
    joint: Estimate  # of the model's inputs, but for the attributes themselves
    remainder: Estimate
    money: Floats  # for each group, what one unit of log gap is worth


def split_gap(design: Design, groups: Groups, price: Floats, explanation: Explanation) -> Split:
    """The log-mean Divisia split (Sato, 1976; Vartia, 1976) of each group's mean price over the reference's.

    Weight each policy by exposure x L(price, its group's mean price), with L the logarithmic mean. The
    weighted mean of the log price is then exactly the log of the mean price. So the gaps in the factors'
    weighted mean contributions sum to the log of the price ratio, and L(the two mean prices) turns each
    into money. Means by exposure alone would split the gap in geometric means, which nobody pays.

    A fifth of one group and none of the other has cheap cover, and nothing else differs:

    >>> from types import SimpleNamespace
    >>> from fairaudit.experience.groups import Attribute, group_by
    >>> sex, cover = np.repeat([0, 1], 500), np.repeat([0, 1], [900, 100])
    >>> book = SimpleNamespace(rows=1000, exposure=np.ones(1000), policy=None, codes={"cover": cover})
    >>> book.permitted = ()
    >>> groups, rates = group_by(book, Attribute("sex", "category", ("F", "M"), sex, 0)), np.array([300, 50])
    >>> split = split_gap(book, groups, rates[cover], Explanation({"cover": (cover, np.log(rates))}, None))
    >>> print((split.impact.value * split.money).round(6))
    [[  0. -50.]]
    """
    names = list(dict.fromkeys([*design.codes, *explanation.tables, *explanation.residuals]))
    means, rows = groups.means(price), explanation.rows
    weight = groups.weight * logarithmic_mean(price, means.take(groups.codes))
    lifted = explanation.weight * weight[rows] / groups.weight[rows]
    whole, sampled = np.zeros((2, len(groups.exposure), len(names), groups.size))
    for j, name in enumerate(names):
        if name in explanation.tables:
            codes, effect = explanation.tables[name]
            whole[:, j] = groups.sums(effect.take(codes) * weight)
        if name in explanation.residuals:
            sampled[:, j] = groups.sums(explanation.residuals[name] * lifted, rows)
    carried = np.array(
        [name not in (groups.name, PERIOD, *explanation.direct, *design.permitted) for name in names]
    )

    def lines(whole: Floats, mass: Floats, sampled: Floats, lifted: Floats, log_price: Floats) -> Floats:
        parts = whole / mass[:, None] + divide(sampled, lifted[:, None], 0)
        joint, left = parts[:, carried].sum(axis=1), log_price / mass - parts.sum(axis=1)
        return groups.against_reference(np.concatenate([parts, joint[:, None], left[:, None]], axis=1))

    sums = whole, groups.sums(weight), sampled, groups.sums(lifted, rows), groups.sums(weight * np.log(price))
    found = jackknife(lines, *sums, blocks=np.tile(groups.blocks, len(names) + 2))
    found = Estimate(*(a.reshape(-1, groups.size) for a in (found.value, found.low, found.high, found.p)))
    money = logarithmic_mean(means, means[[groups.attribute.reference]])
    if groups.name in explanation.direct and groups.name in names:
        multiples = np.array([explanation.borrowed.get(name, 0) for name in names])
        found = _allowing_for(found, np.outer(multiples, found.value[names.index(groups.name)]))
    return Split(names, found[:-2], found[-2], found[-1], money)


def _allowing_for(lines: Estimate, borrowed: Floats) -> Estimate:
    """Each line's interval, stretched towards nil by what it may owe to an input that is missing."""
    parts = lines.value[:-2]
    owed = np.clip(borrowed, np.minimum(parts, 0), np.maximum(parts, 0))
    return towards_nil(lines, np.vstack([owed, owed.sum(axis=0), np.zeros(owed.shape[1])]))


def split_table(design: Design, groups: Groups, split: Split) -> pl.DataFrame:
    """A row for each group and part."""
    parts = dict.fromkeys(design.codes, "factor") | dict.fromkeys(design.permitted, "permitted")
    parts |= {groups.name: "own", PERIOD: "period"}
    lines: list[tuple[str, str | None, Estimate]] = []
    for j, name in enumerate(split.names):
        lines.append((parts.get(name, "unlisted"), None if name == PERIOD else name, split.impact[j]))
    rows = (
        groups.table(part=part, factor=name, **gap.columns(), money=gap.value * split.money)
        for part, name, gap in [*lines, ("remainder", None, split.remainder)]
    )
    return pl.concat(rows, how="vertical_relaxed")
