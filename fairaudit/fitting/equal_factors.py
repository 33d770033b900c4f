"""Prices and attributes, each less what the factors tell of it: double machine learning.

The model is log price = g(x) + θ D + noise (Robinson, 1988). Fixed effects take out all that is additive
in g. Boosted trees then learn its interactions, and those of the attribute, each on one half of the book
for use on the other (Chernozhukov and others, 2018). Their predictions join the regression as controls, so
an error in θ needs both fits to miss the same thing.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fairaudit.experience.groups import Groups
from fairaudit.fitting.boosting import WIDEST, boost, booster, features
from fairaudit.portfolio.book import Factor, Portfolio
from fairaudit.portfolio.order import mix
from fairaudit.stats.arrays import Codes, Flags, Floats, divide, totals
from fairaudit.stats.estimate import SIGNIFICANCE, Estimate
from fairaudit.stats.fixed_effects import FixedEffects, block_moments, coefficients, partial_out, slopes

# A gap of 0.5% then has an error of a tenth of that, under noise of 10% in the price.
MOST_ROWS, MOST_CODES, FEWEST_ROWS = 200_000, 4_000_000, 50_000
GROUP_ROWS = 10_000  # a rare group is followed down the book until it has so many
TREE_ROWS, CHECK_ROWS = 40_000, 8_000
# A residual spread, or a change in a gap, of a fifth of the 0.5% at which `direct_use` turns amber.
IMMATERIAL = 0.001
MOST_ROUNDS = 3
MOST_PROPENSITIES = 6  # for an attribute: those of its largest groups
THIN_LEVEL = 50  # rows: below this, a level's fitted effect ties its rows' residuals together
FEWEST_AREAS = 200  # with fewer, two halves of the areas are too unalike to learn from each other


@dataclass(frozen=True)
class Sample:
    """The rows on which prices are compared, with two halves that share no policy, area or thin level."""

    rows: Codes
    weight: Floats
    policy: Codes
    thin: Codes | None  # the levels of the widest factor, if they are thin

    def units(self, groups: Groups) -> Codes:
        return self.policy if groups.attribute.cluster is None else groups.attribute.cluster[self.rows]

    def half(self, unit: Codes) -> Flags:
        if self.thin is not None:
            level = np.zeros(int(unit.max()) + 1, self.thin.dtype)
            level[unit] = self.thin
            # A unit may move between levels. It is kept whole by going with one of them.
            unit = level[unit]
        return coin(unit, 1)


def coin(unit: Codes, toss: int) -> Flags:
    return np.asarray(mix(unit.astype(np.uint64) + np.uint64(toss << 40)) >> np.uint64(63), bool)


def sample_for(portfolio: Portfolio, attributes: Sequence[Groups]) -> Sample:
    """The first rows, which are random, and more of each rare group. Sampling on D does not bias θ."""
    count = int(np.clip(MOST_CODES // max(len(portfolio.factors), 1), FEWEST_ROWS, MOST_ROWS))
    parts = [np.arange(min(count, portfolio.rows))]
    for groups in attributes:
        for g in np.flatnonzero((groups.shares * count < GROUP_ROWS) & (count < portfolio.rows)):
            parts.append(np.flatnonzero(groups.codes == g)[: min(GROUP_ROWS, count // groups.size)])
    rows = np.unique(np.concatenate(parts))
    policy = rows if portfolio.policy is None else portfolio.policy[rows]
    widest = max(portfolio.factors.values(), key=lambda factor: factor.coding.size, default=None)
    thin = widest and widest.coding.size > max(WIDEST, len(rows) / THIN_LEVEL)
    levels = widest.codes[rows] if widest and thin else None
    return Sample(rows, portfolio.exposure[rows], np.unique(policy, return_inverse=True)[1], levels)


class Basis(NamedTuple):
    """An attribute as regressors: a dummy for each group but the reference, then any slopes within groups."""

    groups: Codes  # those that have a dummy
    columns: Floats
    share: Floats | None  # for an area share, the share itself


def basis_for(groups: Groups, sample: Sample) -> Basis:
    attribute, codes = groups.attribute, groups.codes[sample.rows]
    others = np.flatnonzero(np.arange(groups.size) != attribute.reference)
    dummies = 1.0 * (codes == others[:, None])
    if attribute.values is None:
        return Basis(others, dummies, None)
    values = np.nan_to_num(attribute.values[sample.rows])
    means = divide(*(totals(codes, v, groups.size) for v in (sample.weight * values, sample.weight)), 0)
    # Centred in each group, so that its dummy is the gap at the group's mean.
    centred = (values - means[codes]) / np.ptp(values).clip(1e-300)
    within = [centred * (codes == g) for g in range(groups.size) if g != attribute.unknown]
    return Basis(others, np.vstack([dummies, within]), values if attribute.kind == "share" else None)


def membership(groups: Groups, sample: Sample, g: int) -> Floats:
    """One in group `g` and nil in the reference group; for a share, on average."""
    codes, attribute = groups.codes[sample.rows], groups.attribute
    if attribute.kind != "share" or attribute.values is None:
        return 1.0 * (codes == g)
    share = np.nan_to_num(attribute.values[sample.rows])
    means = divide(*(totals(codes, v, groups.size) for v in (sample.weight * share, sample.weight)), 0)
    return divide(share - means[attribute.reference], means[g] - means[attribute.reference], 0)


@dataclass(frozen=True)
class Alike:
    """Log prices, attributes and controls on the sample, each less its fixed effects."""

    sample: Sample
    effects: FixedEffects
    bases: Mapping[str, Basis]
    controls: Floats  # further functions of what is held equal, a row for each
    prices: Mapping[str, Floats]

    @property
    def regressors(self) -> Floats:
        return np.vstack([*(basis.columns for basis in self.bases.values()), self.controls])

    def others(self, name: str) -> Floats:
        """The controls, and the other attributes unless they all but fix this one, as a regrouping does."""
        own, weight = self.bases[name].columns[: len(self.bases[name].groups)], self.sample.weight
        kept = [self.controls]
        for other, basis in self.bases.items():
            if other != name:
                left = own.T - basis.columns.T @ coefficients(basis.columns, own.T, weight)
                kept += [basis.columns] * bool(np.median(divide(weight @ left**2, own**2 @ weight, 1)) > 1e-3)
        return np.vstack(kept)

    def retained(self, unit: Codes, x: Floats) -> Floats:
        """The share of the noise that the fixed effects leave, at the rows that bear on each row of `x`.

        It is a mean of the diagonal of their residual maker, from random signs (Hutchinson, 1990).
        """
        signs = 2.0 * coin(unit, 2) - 1
        information = self.sample.weight * x**2
        return divide(information @ (signs * self.effects.within(signs)), information.sum(axis=-1), 1).clip(
            0, 1
        )

    def isolated(self, groups: Groups, g: int) -> tuple[Floats, dict[str, Floats]]:
        """Membership of group `g`, and each price, less all else: the price's slope on it is the gap.

        A share stands for its top group, scaled so that one unit takes it there from the reference group.
        """
        basis, weight, others = self.bases[groups.name], self.sample.weight, self.others(groups.name)
        every, place = np.vstack([basis.columns, others]), basis.groups == g
        if basis.share is None:
            rest = np.delete(every, np.flatnonzero(place), axis=0)
            x = partial_out(rest, every[np.flatnonzero(place)[0]], weight)
        else:
            unknown = basis.columns[np.flatnonzero(basis.groups == groups.attribute.unknown)]
            x = self.effects.within(membership(groups, self.sample, g))
            x = partial_out(np.vstack([unknown, others]), x, weight)
        # A share's curve is taken out whole and its slope put back, so that no bend passes for a segment.
        return x, {
            name: partial_out(every, y, weight) + x * coefficients(x[None], y, weight)
            for name, y in self.prices.items()
        }

    def gaps(self, groups: Groups) -> dict[str, Estimate]:
        """For each price, each group's log gap to the reference group."""
        basis, sample = self.bases[groups.name], self.sample
        count, unit = len(basis.groups), sample.units(groups)
        columns = np.vstack([basis.columns, self.others(groups.name)])
        moments = block_moments(
            np.vstack([columns, *self.prices.values()]), sample.weight, groups.block[sample.rows]
        )
        retained, found = self.retained(unit, basis.columns[:count]), {}
        for k, name in enumerate(self.prices):
            chosen = [*range(len(columns)), len(columns) + k]
            gap = slopes(
                moments[:, chosen][:, :, chosen],
                count,
                sample.weight.sum(),
                retained,
                groups.blocks[basis.groups],
            )
            reference = groups.attribute.reference
            found[name] = Estimate(
                *(
                    np.insert(a, reference, nil)
                    for a, nil in zip(vars(gap).values(), (0, 0, 0, 1), strict=True)
                )
            )
        return found


def hold_equal(
    sample: Sample,
    held: Sequence[tuple[Codes, int]],
    attributes: Sequence[Groups],
    prices: Mapping[str, Floats],
    controls: Sequence[Floats] = (),
) -> Alike:
    """`held` has the codes and the number of levels of each fixed effect. All is on the sample's rows."""
    effects = FixedEffects([codes for codes, _ in held], [size for _, size in held], sample.weight)

    def within(columns: Sequence[Floats] | Floats) -> Floats:
        return np.array([effects.within(column) for column in columns]).reshape(-1, len(sample.rows))

    bases = {
        g.name: (basis := basis_for(g, sample))._replace(columns=within(basis.columns)) for g in attributes
    }
    return Alike(sample, effects, bases, within(controls), {n: effects.within(y) for n, y in prices.items()})


class _Trees:
    """Boosted trees on the factors, each half of the sample predicted from the other."""

    def __init__(
        self, factors: Sequence[Factor], half: Flags, alike: Alike, controls: Sequence[Floats]
    ) -> None:
        self.alike, self.half = alike, half
        self.codes = [factor.codes[alike.sample.rows] for factor in factors]
        self.shapes = [(factor.coding.size, factor.coding.ordered) for factor in factors]
        self.matrix = np.column_stack([features(self.codes, self.shapes), *controls])
        self.nominal = [j for j, (size, ordered) in enumerate(self.shapes) if size <= WIDEST and not ordered]

    def predict(self, residual: Floats, additive: Floats) -> Floats | None:
        """A control that predicts `residual`, or None if the trees find nothing.

        `additive` is what the fixed effects took out. As a feature, it lets the trees bend it, as a fixed
        expense or a least premium does. Wide factors enter by their effects on it.
        """
        matrix, weight = np.column_stack([self.matrix, additive]), self.alike.sample.weight
        wide = [j for j, (size, _) in enumerate(self.shapes) if size > WIDEST]
        effects = self.alike.effects.effects(additive) if wide else []
        for j in wide:
            matrix[:, j] = effects[j].take(self.codes[j])

        def across(side: bool) -> Floats:
            seen, unseen = np.flatnonzero(self.half == side)[:TREE_ROWS], np.flatnonzero(self.half != side)
            rows = np.r_[seen, unseen[:CHECK_ROWS]]
            check, nil = np.arange(len(seen), len(rows)), np.zeros(len(rows))
            trees = boost(matrix[rows], self.nominal, residual[rows], weight[rows], nil, check, "regression")
            predicted = np.zeros(len(weight))
            if trees:
                predicted[unseen] = booster(trees).predict(matrix[unseen], num_threads=1)
            return predicted

        with ThreadPoolExecutor(2) as pool:
            predicted = np.sum(list(pool.map(across, (False, True))), axis=0)
        return self.alike.effects.within(predicted) if predicted.any() else None


def equal_factors(
    sample: Sample,
    factors: Sequence[Factor],
    attributes: Sequence[Groups],
    prices: Mapping[str, Floats],
    blind: Sequence[Floats] = (),
) -> Alike:
    """`blind` holds prices that are known to read no attribute, and so may be held equal too."""
    logs = {name: np.log(price[sample.rows]) for name, price in prices.items()}
    controls = [np.log(price[sample.rows]) for price in blind]
    held = [(factor.codes[sample.rows], factor.coding.size) for factor in factors]
    alike = hold_equal(sample, held, attributes, logs, controls)
    if not factors or not attributes:
        return alike
    areas = [u for g in attributes if np.count_nonzero(np.bincount(u := sample.units(g))) >= FEWEST_AREAS]
    unit = min(areas, key=np.max, default=sample.policy)
    trees = _Trees(factors, sample.half(unit), alike, controls)
    raw = np.vstack([basis_for(groups, sample).columns for groups in attributes])
    for name, log_price in logs.items():
        alike = _with_interactions(alike, trees, name, log_price, raw)
    for groups in attributes:
        if groups.attribute.corrected and _open_to_doubt(alike, groups):
            alike = _with_propensities(alike, trees, groups)
    return alike


def _with_control(alike: Alike, control: Floats | None) -> Alike:
    return alike if control is None else replace(alike, controls=np.vstack([alike.controls, control]))


def _with_interactions(alike: Alike, trees: _Trees, name: str, log_price: Floats, raw: Floats) -> Alike:
    """The trees learn the price less the attributes' part. If they change that part, they learn again."""
    y, weight, count = alike.prices[name], alike.sample.weight, len(raw)
    settled, earlier = None, len(alike.controls)
    for _ in range(MOST_ROUNDS):
        regressors = alike.regressors
        fitted = coefficients(regressors, y, weight)
        part = fitted[:count] @ regressors[:count]
        left = _spread(y - fitted @ regressors, weight)
        if left < IMMATERIAL or (settled is not None and _spread(part - settled, weight) < left / 2):
            break
        # A tree that learnt from another's errors would meet its own rows again, so each round starts afresh.
        residual = partial_out(alike.controls[:earlier], y - part, weight)
        control = trees.predict(residual, log_price - fitted[:count] @ raw - (y - part))
        if control is None:
            break
        alike, settled = _with_control(alike, control), part
    return alike


def _open_to_doubt(alike: Alike, groups: Groups) -> bool:
    """Whether some price shows a gap, and has a residual in which a missed interaction could lie."""
    regressors, weight = alike.regressors, alike.sample.weight
    return any(
        ((abs(gap.value) > IMMATERIAL) & (gap.p * groups.compared.sum() < SIGNIFICANCE))[
            groups.compared
        ].any()
        and _spread(partial_out(regressors, alike.prices[name], weight), weight) > IMMATERIAL
        for name, gap in alike.gaps(groups).items()
    )


def _with_propensities(alike: Alike, trees: _Trees, groups: Groups) -> Alike:
    basis, codes = alike.bases[groups.name], groups.codes[alike.sample.rows]
    largest = basis.groups[np.argsort(-groups.shares[basis.groups], kind="stable")[:MOST_PROPENSITIES]]
    for target in [1.0 * (codes == g) for g in largest] if basis.share is None else [basis.share]:
        residual = alike.effects.within(target)
        alike = _with_control(alike, trees.predict(residual, target - residual))
    return alike


def _spread(values: Floats, weight: Floats) -> float:
    return float(np.sqrt(weight @ values**2 / weight.sum()))
