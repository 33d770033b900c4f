"""Regressions of log prices on the attributes, between policies that are alike in what is held equal."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairaudit.experience.groups import Groups
from fairaudit.fitting.sample import Sample, coin
from fairaudit.stats.arrays import Codes, Floats, divide, totals
from fairaudit.stats.estimate import Estimate, towards_nil
from fairaudit.stats.fixed_effects import FixedEffects, block_moments, coefficients, slopes
from fairaudit.stats.regression import RIDGE

# Two attributes are one, regrouped, if either leaves less than this of the variance of the other's groups.
REGROUPED = 1e-3
# Trees learn the plainest part of a price first, so what they miss is allowed twice its due. Where they took
# out less than a quarter of the residual's variance, the rest is mostly noise and not more of the same.
MARGIN, MOST_UNLEARNT = 2, 3


def _group_means(groups: Groups, sample: Sample) -> tuple[Floats, Floats]:
    """The number behind each row's band or fifth, and its mean in each group."""
    assert groups.attribute.values is not None
    values, codes = np.nan_to_num(groups.attribute.values[sample.rows]), groups.codes[sample.rows]
    sums, mass = (totals(codes, v, groups.size) for v in (sample.weight * values, sample.weight))
    return values, divide(sums, mass, 0)


def basis(groups: Groups, sample: Sample) -> Floats:
    """A dummy for each group but the reference. A number also gets a slope within each group.

    Each slope is centred in its group, so that the dummy is still the gap at the group's mean.
    """
    attribute, codes = groups.attribute, groups.codes[sample.rows]
    dummies = [1.0 * (codes == g) for g in range(groups.size) if g != attribute.reference]
    if attribute.values is None:
        return np.array(dummies)
    values, means = _group_means(groups, sample)
    centred = divide(values - means[codes], np.ptp(values), 0)
    return np.array(dummies + [centred * (codes == g) for g in range(groups.size) if g != attribute.unknown])


def membership(groups: Groups, sample: Sample, g: int) -> Floats:
    """One in group `g` and nil in the reference group. A share rises smoothly, and is so on average."""
    if groups.attribute.kind != "share":
        return 1.0 * (groups.codes[sample.rows] == g)
    share, means = _group_means(groups, sample)
    bottom = means[groups.attribute.reference]
    return divide(share - bottom, means[g] - bottom, 0)


@dataclass(frozen=True)
class Alike:
    """Attributes, log prices and controls on the sample, each less its fixed effects.

    The fields after `columns` are places among its rows.
    """

    sample: Sample
    effects: FixedEffects
    columns: Floats
    attributes: Mapping[str, list[int]]  # each one's `basis`
    prices: Mapping[str, int]
    controls: list[int]  # further functions of what is held equal
    # Of each attribute's units: the diagonal of the fixed effects' residual maker, roughly.
    left: Mapping[str, Floats]
    learnt: int = 0  # how many of the controls, at the end, are a learner's predictions
    too_few: bool = False  # the sample is too small to learn an interaction from
    most_unlearnt: float = MOST_UNLEARNT

    @cached_property
    def gram(self) -> Floats:
        scaled = self.columns * np.sqrt(self.sample.weight / self.sample.weight.sum())
        return np.asarray(scaled @ scaled.T)

    @property
    def bases(self) -> list[int]:
        return [place for places in self.attributes.values() for place in places]

    def with_control(self, values: Floats) -> "Alike":
        columns = np.vstack([self.columns, self.effects.within(values)])
        return replace(
            self, columns=columns, controls=[*self.controls, len(self.columns)], learnt=self.learnt + 1
        )

    @cached_property
    def before_learning(self) -> "Alike":
        return replace(self, controls=self.controls[: len(self.controls) - self.learnt], learnt=0)

    def unlearnt(self, price: str) -> float:
        """The bias that may be left in a gap, as a multiple of the change that the learnt controls made.

        If what they missed goes with the group as what they learnt does, it is the residual's variance over
        the variance that they took out (Oster, 2019).
        """
        before, after = (
            fit.spread(fit.residual(self.prices[price], fit.bases + fit.controls)) ** 2
            for fit in (self.before_learning, self)
        )
        return MARGIN * min(float(divide(after, max(before - after, 0), np.inf)), self.most_unlearnt)

    def residual(self, target: int | Floats, on: Sequence[int]) -> Floats:
        """What regression on the columns `on` leaves of a column, or of a mix of them, as a mix of them."""
        mix = np.eye(len(self.gram))[target] if isinstance(target, int) else target.copy()
        mix[on] -= np.linalg.solve(self.gram[np.ix_(on, on)] + RIDGE * np.eye(len(on)), self.gram[on] @ mix)
        return mix

    def spread(self, mix: Floats) -> float:
        return float(np.sqrt(max(float(mix @ self.gram @ mix), 0)))

    @cached_property
    def _others(self) -> dict[str, list[int]]:
        return {}

    def others(self, groups: Groups) -> list[int]:
        """The controls, and the other attributes unless they all but fix this one."""
        if groups.name not in self._others:
            self._others[groups.name] = self._find_others(groups)
        return list(self._others[groups.name])

    def _find_others(self, groups: Groups) -> list[int]:
        dummies, kept = self.attributes[groups.name][: groups.size - 1], list(self.controls)
        for name, places in self.attributes.items():
            left = [self.spread(self.residual(dummy, places)) ** 2 for dummy in dummies]
            if name != groups.name and np.median(divide(left, self.gram[dummies, dummies], 1)) > REGROUPED:
                kept += places
        return kept

    def retained(self, groups: Groups, x: Floats) -> Floats:
        """The share of the noise that the fixed effects leave, at the rows that bear on each row of `x`."""
        information = self.sample.weight * x**2
        return divide(information @ self.left[groups.name], information.sum(axis=-1), 1).clip(0, 1)

    @cached_property
    def _solved(self) -> dict[tuple[str | None, tuple[int, ...]], Floats]:
        return {}

    def _coefficients(self, groups: Groups, regressors: list[int]) -> Floats:
        """Replicates x regressors x prices. Attributes with the same blocks mostly share one regression."""
        sample, used = self.sample, sorted(regressors)
        if (
            key := (None if groups.attribute.cluster is None else groups.name, tuple(used))
        ) not in self._solved:
            moments = block_moments(self.columns, sample.weight, groups.block[sample.rows])
            self._solved[key] = coefficients(moments, used, list(self.prices.values()), sample.weight.sum())
        return self._solved[key][:, np.searchsorted(used, regressors)]

    def gaps(self, groups: Groups) -> dict[str, Estimate]:
        """For each price, each group's log gap to the reference group."""
        count, reference = groups.size - 1, groups.attribute.reference
        regressors = self.attributes[groups.name] + self.others(groups)
        replicates, blocks = self._coefficients(groups, regressors), np.delete(groups.blocks, reference)
        retained, found = self.retained(groups, self.columns[regressors[:count]]), {}
        for k, (name, place) in enumerate(self.prices.items()):
            gap = slopes(replicates[:, :count, k], retained, blocks)
            if self.learnt:
                additive = self.attributes[groups.name] + self.before_learning.others(groups)
                before = -self.residual(place, additive)[regressors[:count]]
                gap = towards_nil(gap, (before - gap.value) * self.unlearnt(name))
            elif self.too_few:
                # The bias if the residual were all interaction, with a correlation of a half with the group.
                left = self.spread(self.residual(place, regressors))
                gap = towards_nil(gap, np.sign(gap.value) * left)
            figures = np.array([gap.value, gap.low, gap.high, gap.p])
            found[name] = Estimate(*np.insert(figures, reference, [0, 0, 0, 1], axis=1))
        return found

    @cached_property
    def _rest(self) -> dict[str, list[Floats]]:
        """By attribute: each price less the attribute and all else."""
        return {}

    def isolated(self, groups: Groups, g: int) -> tuple[Floats, dict[str, Floats]]:
        """`membership` of group `g`, and each price, less all else: the price's slope on it is the gap.

        A share's curve is taken out whole and its slope put back, so that no bend passes for a segment.
        """
        attribute, own, others = groups.attribute, self.attributes[groups.name], self.others(groups)
        dummies = dict(
            zip(np.delete(np.arange(groups.size), attribute.reference).tolist(), own, strict=False)
        )
        if attribute.kind == "share":
            # The share is a mix of its own basis, whose weights a regression finds.
            sums = self.columns[own] @ (self.sample.weight * membership(groups, self.sample, g))
            mix = np.zeros(len(self.gram))
            ridged = self.gram[np.ix_(own, own)] + RIDGE * np.eye(len(own))
            mix[own] = np.linalg.solve(ridged, sums / self.sample.weight.sum())
            x = self.residual(mix, others + [place for k, place in dummies.items() if k == attribute.unknown])
        else:
            x = self.residual(dummies[g], others + [place for place in own if place != dummies[g]])
        slope = divide(self.gram @ x, x @ self.gram @ x + RIDGE, 0)
        if groups.name not in self._rest:
            self._rest[groups.name] = [
                self.residual(y, own + others) @ self.columns for y in self.prices.values()
            ]
        member, pairs = x @ self.columns, zip(self.prices.items(), self._rest[groups.name], strict=True)
        return member, {name: rest + member * slope[y] for (name, y), rest in pairs}


def hold_equal(
    sample: Sample,
    held: Sequence[tuple[Codes, int]],
    attributes: Sequence[Groups],
    prices: Mapping[str, Floats],
    controls: Sequence[Floats] = (),
) -> Alike:
    """`held` has the codes and the number of levels of each fixed effect. All is on the sample's rows."""
    effects = FixedEffects([codes for codes, _ in held], [size for _, size in held], sample.weight)
    columns: list[Floats] = []

    def placed(more: Iterable[Floats]) -> list[int]:
        start = len(columns)
        columns.extend(effects.within(column) for column in more)
        return list(range(start, len(columns)))

    bases = {groups.name: placed(basis(groups, sample)) for groups in attributes}
    places, known = dict(zip(prices, placed(prices.values()), strict=True)), placed(controls)
    # Random signs, one for each unit, estimate the diagonal of a matrix (Hutchinson, 1990).
    signs = {groups.name: 2.0 * coin(sample.units(groups), 2) - 1 for groups in attributes}
    left = {name: each * effects.within(each) for name, each in signs.items()}
    return Alike(sample, effects, np.array(columns), bases, places, known, left)
