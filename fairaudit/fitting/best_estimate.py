"""The best-estimate cost h(x,d), and how much of its proxying a price carries.

With the base price as offset, each attribute adds to log h

    (direct + z slope).(D - P) + (indirect + z indirect_slope).(P - p) - t curvature

where P is the propensity, p the book's shares and z the price band. `direct` is the attribute's own
effect. `indirect` is about nil for a price that proxies, and about `direct` for one that does not.

An unaware price averages the groups' costs, not their logs, so it exceeds the linear terms by the
curvature log(P.exp(direct)) - P.direct. A price carries as much of that as it passes through, t.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import chdtri

from fairaudit.experience.losses import Losses
from fairaudit.fitting.cells import Cells
from fairaudit.stats.arrays import Floats, cross, divide, totals
from fairaudit.stats.direct_effect import pass_through, poisson_fit
from fairaudit.stats.estimate import Estimate, normal

DRAWS = 2000


@dataclass(frozen=True)
class Terms:
    """One attribute's part of log h. Its coefficients are 4 x groups: direct, indirect, and their slopes."""

    propensity: Floats  # cells x groups
    shares: Floats
    band: Floats  # z for each cell
    passed: float = 0.0  # t

    def curvature(self, coefficients: Floats) -> Floats:
        effect = coefficients[0] + self.band[:, None] * coefficients[2]
        mean_cost, mean_log = (np.einsum("cg,cg->c", self.propensity, e) for e in (np.exp(effect), effect))
        return np.asarray(self.passed * (np.log(mean_cost) - mean_log))

    def relativity(self, coefficients: Floats) -> Floats:
        """Cells x groups."""
        effect, indirect = coefficients[:2, None] + self.band[:, None] * coefficients[2:, None]
        level = ((self.propensity - self.shares) * indirect - self.propensity * effect).sum(axis=1)
        return np.asarray(np.exp(effect + (level - self.curvature(coefficients))[:, None]))


@dataclass(frozen=True)
class BestEstimate:
    """h is each policy's base price times `cost`. The unaware price is scaled to the base's total."""

    cells: Cells
    terms: list[Terms]
    coefficients: list[Floats]
    fitted: list[Floats]  # before `indirect` is drawn in; the intervals rest on these
    covariance: list[Floats]  # of each attribute's fitted coefficients, flattened
    direct: list[Estimate]  # each group's cost over the reference group's
    base_squares: Floats  # each cell's sum of exposure x base²
    base_by_group: list[Floats]  # cells x groups: the sums of exposure x base

    @cached_property
    def relativities(self) -> list[Floats]:
        return [terms.relativity(c) for terms, c in zip(self.terms, self.coefficients, strict=True)]

    @cached_property
    def cost(self) -> Floats:
        """Cells x combinations of groups."""
        cost = np.prod(
            [r[:, level] for r, level in zip(self.relativities, self.cells.levels, strict=True)], axis=0
        )
        total = self.cells.base_total
        return np.asarray(cost * total.sum() / (total @ (cost * self.cells.propensity).sum(axis=1)))

    @cached_property
    def unaware(self) -> Floats:
        return np.asarray((self.cost * self.cells.propensity).sum(axis=1))

    @cached_property
    def fair(self) -> Floats:
        """The discrimination-free price, averaged over all the attributes together."""
        return np.asarray(self.cost @ self.cells.shares)

    @cached_property
    def others(self) -> list[Floats]:
        """For each attribute, cells x its groups: propensity times the rest of h."""
        weighted = self.cost * self.cells.propensity
        return [weighted @ self.cells.member(i) / r for i, r in enumerate(self.relativities)]

    def prices(self, attribute: int | None, coefficients: Floats | None = None) -> tuple[Floats, Floats]:
        """Each cell's U, and its A averaged over one attribute alone (or over all, for None)."""
        if attribute is None:
            return self.unaware, self.fair
        terms, others = self.terms[attribute], self.others[attribute]
        relativity = self.relativities[attribute] if coefficients is None else terms.relativity(coefficients)
        return (others * relativity).sum(axis=1), others.sum(axis=1) * (relativity @ terms.shares)

    def proxying(self, attribute: int | None) -> Floats:
        """Each cell's U - A over its base price, with both scaled to the base's total."""
        total = self.cells.base_total
        unaware, fair = self.prices(attribute)
        return np.asarray((unaware / (total @ unaware) - fair / (total @ fair)) * total.sum())

    def products(self, price: Floats) -> Floats:
        """Each cell's sum of exposure x base x price, with the price scaled to the base's total."""
        scale = self.cells.base_total.sum() / (self.cells.groups[0].weight @ price)
        return np.asarray(self.cells.sums(self.cells.base * price) * scale)

    def pass_through(self, products: Floats, attribute: int | None = None) -> float:
        total = self.cells.base_total
        slope = pass_through(products, *self.prices(attribute), total / total.sum(), self.base_squares)
        return float(np.clip(slope, 0, 1))

    def group_means(self, attribute: int, by_cell: Floats) -> Floats:
        """Each group's mean of base price x `by_cell`."""
        return divide(
            by_cell @ self.base_by_group[attribute], self.cells.groups[attribute].exposure.sum(axis=0)
        )

    def effect_in_money(self, attribute: int, products: Floats, rng: np.random.Generator) -> Estimate:
        """Each group's mean proxy effect t (U - A), with the coefficients' error carried through."""

        total, exposure = self.cells.base_total, self.cells.groups[attribute].exposure.sum(axis=0)

        def scaled(flat: Floats) -> Floats:
            prices = np.array(self.prices(attribute, flat.reshape(4, -1)))
            return np.asarray(prices * total.sum() / (prices @ total)[:, None])

        # U and A are close to linear in the coefficients. But t is a ratio, and is all over the place where
        # the effect is slight, so it is worked out afresh for each draw.
        centre, root = self.fitted[attribute].ravel(), _root(self.covariance[attribute])
        middle = scaled(centre)
        moves = [(scaled(centre + 1e-3 * step) - middle) * 1e3 for step in root]
        unaware, fair = np.stack([middle, *moves], axis=1)
        gap, steps = unaware - fair, 1e-3 * np.eye(len(root))
        draws = np.vstack([np.zeros(len(root)), steps, rng.standard_normal((DRAWS, len(root)))])
        draws = np.column_stack([np.ones(len(draws)), draws])
        crossed, squared = (
            (draws @ (gap * self.base_squares @ other.T) * draws).sum(axis=1) for other in (fair, gap)
        )
        passed = divide(draws @ (gap @ products) - crossed, squared, 0)[:, None]
        whole = draws @ divide(gap @ self.base_by_group[attribute], exposure)
        low, high = np.quantile((whole * passed.clip(0, 1))[-DRAWS:], [0.025, 0.975], axis=0)
        value = self.group_means(attribute, self.proxying(attribute)) * self.pass_through(products, attribute)
        # There is a proxy effect only if the attribute has an effect and the price passes some of it on.
        both = np.stack([whole, whole * passed], axis=1)[:-DRAWS]
        p = normal(both[0], np.sqrt((((both[1:] - both[0]) * 1e3) ** 2).sum(axis=0))).p.max(axis=0)
        return Estimate(value, np.minimum(low, value), np.maximum(high, value), p)

    def group_error(self, attribute: int, figure: Floats) -> Estimate:
        """An interval for each group's `figure`, which is in proportion to its mean of U - A."""

        def gap(flat: Floats) -> Floats:
            return self.group_means(attribute, np.subtract(*self.prices(attribute, flat.reshape(4, -1))))

        centre = self.coefficients[attribute].ravel()
        middle = gap(centre)
        moves = np.array(
            [(gap(centre + 1e-3 * step) - middle) * 1e3 for step in _root(self.covariance[attribute])]
        )
        return normal(figure, np.sqrt((moves**2).sum(axis=0)) * abs(divide(figure, middle, 1)))


def _root(covariance: Floats) -> Floats:
    """Rows of independent one-standard-deviation moves."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    kept = eigenvalues > 1e-14
    return np.asarray((eigenvectors[:, kept] * np.sqrt(eigenvalues[kept])).T)


class _Regression:
    """The claims of each cell and combination of groups, against the terms of log h."""

    def __init__(self, cells: Cells, terms: list[Terms], losses: Losses) -> None:
        if losses.scale is not None:  # in units of each group's typical claim, one dispersion serves for all
            losses = Losses(
                losses.actual, losses.capped / losses.scale, losses.volume / losses.scale, losses.cap
            )
        combinations = len(cells.shares)
        pair = cross(cells.cell, cells.joint, combinations)
        expected = totals(pair, cells.base * losses.volume)
        occupied = np.flatnonzero(expected)
        self.actual = np.maximum(totals(pair, losses.capped)[occupied], 0)
        self.expected = expected[occupied] * self.actual.sum() / expected.sum()
        self.cell, joint = np.divmod(occupied, combinations)
        self.dispersion = max(losses.by_group(cells.base, groups, True).dispersion for groups in cells.groups)
        columns, free = [np.ones((len(joint), 1))], [np.ones(1, bool)]
        for i, (term, groups) in enumerate(zip(terms, cells.groups, strict=True)):
            propensity, z = term.propensity[self.cell], term.band[self.cell, None]
            own, indirect = cells.member(i)[joint] - propensity, propensity - term.shares
            columns += [own, indirect, own * z, indirect * z]
            free += [np.arange(groups.size) != groups.attribute.reference] * 4
        self.regressors, self.allowed = np.hstack(columns), np.concatenate(free)
        ends = 1 + np.cumsum([0] + [4 * groups.size for groups in cells.groups])
        self.spans = [np.arange(start, end).reshape(4, -1) for start, end in pairwise(ends)]

    def fit(self, varying: list[bool], curvature: Floats | None = None) -> tuple[list[Floats], list[Floats]]:
        """Each attribute's coefficients, and their covariance. Only the `varying` attributes get slopes."""
        used = self.allowed.copy()
        for span, varies in zip(self.spans, varying, strict=True):
            used[span[2:]] &= varies
        beta, covariance = np.zeros(len(used)), np.zeros((len(used), len(used)))
        prior = np.r_[0, np.full(used.sum() - 1, 0.25)]
        expected = self.expected if curvature is None else self.expected / np.exp(curvature)[self.cell]
        beta[used], covariance[np.ix_(used, used)] = poisson_fit(
            self.regressors[:, used], self.actual, expected, self.dispersion, prior
        )
        return [beta[s] for s in self.spans], [covariance[np.ix_(s.ravel(), s.ravel())] for s in self.spans]


def _evidence(coefficients: Floats, covariance: Floats, rows: list[int]) -> float:
    """Wald's statistic for some rows of one attribute's coefficients."""
    chosen = np.arange(coefficients.size).reshape(4, -1)[rows].ravel()
    values = coefficients.ravel()[chosen]
    return float(values @ np.linalg.pinv(covariance[np.ix_(chosen, chosen)], hermitian=True) @ values)


def fit_best_estimate(cells: Cells, losses: Losses) -> BestEstimate:
    band = np.resize(np.arange(cells.map.bands, dtype=float), cells.size)
    band = (band - cells.base_total @ band / cells.base_total.sum()) / cells.map.bands
    terms = [Terms(cells.propensity @ cells.member(i), g.shares, band) for i, g in enumerate(cells.groups)]
    regression = _Regression(cells, terms, losses)
    varying = [
        bool(_evidence(c, v, [2]) > chdtri(c.shape[1] - 1, 0.005))
        for c, v in zip(*regression.fit([True] * len(terms)), strict=True)
    ]
    fitted, covariance = regression.fit([False] * len(terms))
    direct = [
        normal(c[0], np.sqrt(v.diagonal()[: c.shape[1]])).through(np.exp)
        for c, v in zip(fitted, covariance, strict=True)
    ]
    if any(varying):
        fitted, covariance = regression.fit(varying)
    weighted = cells.groups[0].weight * cells.base
    by_group = [
        totals(cross(cells.cell, g.codes, g.size), weighted, cells.size * g.size).reshape(cells.size, -1)
        for g in cells.groups
    ]
    squares = cells.sums(cells.base**2)
    linear = BestEstimate(cells, terms, fitted, fitted, covariance, direct, squares, by_group)
    terms = [replace(term, passed=linear.pass_through(squares, i)) for i, term in enumerate(terms)]
    curvature = np.sum([term.curvature(c) for term, c in zip(terms, fitted, strict=True)], axis=0)
    fitted, covariance = regression.fit(varying, curvature)
    free = replace(linear, terms=terms, coefficients=fitted, fitted=fitted, covariance=covariance)
    # A price that proxies in part has indirect = (1 - t) direct. Anything else in `indirect` is kept only
    # as far as the claims bear it out, or its noise would move every corrected price.
    drawn = []
    for i, coefficients in enumerate(fitted):
        implied = coefficients.copy()
        implied[1::2] = (1 - free.pass_through(squares, i)) * coefficients[::2]
        evidence = _evidence(coefficients - implied, covariance[i], [1, 3])
        freedom = (coefficients.shape[1] - 1) * (1 + varying[i])
        kept = max(1 - chdtri(freedom, 0.05) / max(evidence, 1e-12), 0)
        drawn.append(implied + kept * (coefficients - implied))
    return replace(free, coefficients=drawn)
