"""The best-estimate cost h(x,d), and how much of its proxying a price carries.

The unaware price is U = Σ P(d|x) h(x,d), and the discrimination-free price A = Σ p_d h(x,d) (Lindholm and
others, 2022). The claims give each group's relativity, and the share t of U - A that the base price passes
on. They set nothing else: h is levelled in each cell so that A is the base price less t (U - A). So a price
that is corrected is not also recalibrated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from fairaudit.experience.losses import Losses
from fairaudit.fitting.cells import Cells
from fairaudit.fitting.effect_regression import PRICE, Fitted, Regression, Terms, terms_for
from fairaudit.stats.arrays import Flags, Floats, cross, divide, totals
from fairaudit.stats.direct_effect import FLAT, pass_through
from fairaudit.stats.estimate import ROUNDING, SIGNIFICANCE, Z95, Estimate, jackknife, normal

DRAWS = 4000  # of the coefficients; an interval's end then has an error of 2% of its half-width
# The p-value at which the corrections let an effect vary with a modifier. A slope that is only noise would
# move every price. Intervals always allow for one on the price.
VARIES = 0.005


@dataclass(frozen=True)
class BestEstimate:
    """h is each policy's base price times `cost`. The unaware price is scaled to the base's total."""

    cells: Cells
    terms: list[Terms]
    relativities: list[Floats]  # for each attribute, cells x its grades
    fitted: list[Fitted]  # with a slope on the price; the intervals rest on these
    direct: list[Estimate]  # each group's cost over the reference group's, on average
    kept: list[Flags]  # the modifiers with which each effect varies
    base_squares: Floats  # each cell's sum of exposure x base²
    base_by_group: list[Floats]  # cells x groups: the sums of exposure x base

    @cached_property
    def cost(self) -> Floats:
        """Cells x combinations of grades."""
        cells = self.cells
        pairs = zip(self.relativities, cells.levels, strict=True)
        cost = reduce(np.multiply, (each.take(level, axis=1) for each, level in pairs))
        # Attributes that go together would raise U above the product of their own unaware prices.
        unaware = np.prod([t.means(r)[0] for t, r in zip(self.terms, self.relativities, strict=True)], axis=0)
        level = unaware / np.einsum("cg,cg->c", cost, cells.propensity)
        return np.asarray(cost * (level[:, None] * cells.base_total.sum() / (cells.base_total @ unaware)))

    @cached_property
    def unaware(self) -> Floats:
        return np.asarray((self.cost * self.cells.propensity).sum(axis=1))

    @cached_property
    def fair(self) -> Floats:
        """The discrimination-free price, averaged over all the attributes together."""
        return np.asarray(self.cost @ self.cells.shares)

    @cached_property
    def others(self) -> list[Floats]:
        """For each attribute, cells x its grades: propensity times the rest of h."""
        weighted = self.cost * self.cells.propensity
        return [weighted @ self.cells.member(i) / r for i, r in enumerate(self.relativities)]

    def prices(self, attribute: int | None, coefficients: Floats | None = None) -> tuple[Floats, Floats]:
        """Each cell's U, and its A averaged over one attribute alone (or over all, for None)."""
        if attribute is None:
            return self.unaware, self.fair
        terms, others, relativity = (
            self.terms[attribute],
            self.others[attribute],
            self.relativities[attribute],
        )
        relativity = relativity if coefficients is None else terms.fitted_relativity(coefficients)
        return np.einsum("cg,cg->c", others, relativity), np.einsum("cg->c", others) * (
            relativity @ terms.shares
        )

    def _balanced(self, attribute: int | None, coefficients: Floats | None = None) -> Floats:
        prices, total = np.array(self.prices(attribute, coefficients)), self.cells.base_total
        return np.asarray(prices * total.sum() / (prices @ total)[:, None])

    def proxying(self, attribute: int | None) -> Floats:
        """Each cell's U - A over its base price, with both scaled to the base's total."""
        return np.subtract(*self._balanced(attribute))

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
        exposure = self.cells.groups[attribute].exposure.sum(axis=0)
        return divide(by_cell @ self.base_by_group[attribute], exposure)

    def _secants(self, attribute: int, figure: Callable[[Floats], Floats]) -> Floats:
        """The figure at the fitted coefficients; then its change for each deviation, upwards and downwards.

        The slopes are taken out to the interval's ends. A cost is convex in its log, so a tangent would be
        too flat just where a group's claims had come out low.
        """
        fitted = self.fitted[attribute]
        middle, steps = figure(fitted.coefficients), np.vstack([fitted.deviations, -fitted.deviations])
        return np.stack([middle, *((figure(fitted.coefficients + Z95 * s) - middle) / Z95 for s in steps)])

    @cached_property
    def _propensity_errors(self) -> list[Floats]:
        """For each attribute, the standard error that each group's mean of U - A has from who is in it.

        That mean is about the direct effect times Var(P) / p. A variance has twice the error of the
        covariance with a known P, which is what the jackknife of the group's mean measures.
        """
        cells, errors = self.cells, []
        for i, groups in enumerate(cells.groups):
            sums = groups.sums(groups.weight * cells.base * self.proxying(i).take(cells.cell))
            mean = jackknife(np.divide, sums, groups.exposure)
            errors.append(np.nan_to_num(mean.high - mean.low) / Z95)
        return errors

    def effect_in_money(self, attribute: int, products: Floats, rng: np.random.Generator) -> Estimate:
        """Each group's mean proxy effect t (U - A), with the errors of the coefficients and the propensity.

        With t held to [0, 1] the effect is the median of nil, the whole of U - A, and t (U - A) for a free
        t. Each end of its interval is the median of those three's ends, which keeps the coverage at t = 1.
        """
        # U and A are close to linear either side of the fit. But t is a ratio, and is all over the place
        # where the effect is slight, so it is worked out afresh for each draw. The first draw is the fit.
        unaware, fair = self._secants(attribute, lambda c: self._balanced(attribute, c)).swapaxes(0, 1)
        gap, noise = unaware - fair, rng.standard_normal((DRAWS, len(fair) // 2 + 1))
        noise[0] = 0
        draws = np.column_stack([np.ones(DRAWS), noise[:, 1:].clip(0), (-noise[:, 1:]).clip(0)])
        crossed, squared = (
            (draws @ (gap * self.base_squares @ other.T) * draws).sum(axis=1) for other in (fair, gap)
        )
        flat = squared <= FLAT**2 * self.base_squares.sum()
        passed = divide(draws @ (gap @ products) - crossed, squared * ~flat, 0)[:, None]
        whole = draws @ self.group_means(attribute, gap) + noise[:, :1] * self._propensity_errors[attribute]
        both = np.stack([whole, whole * passed], axis=1)
        ends = np.quantile(both, [SIGNIFICANCE / 2, 1 - SIGNIFICANCE / 2], axis=0)
        low, high = np.median([ends[:, 0], ends[:, 1], np.zeros_like(ends[:, 0])], axis=0)
        value = self.group_means(attribute, self.proxying(attribute)) * self.pass_through(products, attribute)
        # There is a proxy effect only if the attribute has an effect and the price passes some of it on.
        towards_nil = abs(np.where(both[0] > 0, *ends) - both[0]) / Z95
        p = normal(both[0], towards_nil).p.max(axis=0)
        return Estimate(value, np.minimum(low, value), np.maximum(high, value), p)

    def group_error(self, attribute: int, figure: Floats) -> Estimate:
        """An interval for each group's `figure`, which is in proportion to its mean of U - A."""
        gaps = self._secants(
            attribute, lambda c: self.group_means(attribute, np.subtract(*self.prices(attribute, c)))
        )
        error = np.sqrt((gaps[1:] ** 2).sum(axis=0) / 2 + self._propensity_errors[attribute] ** 2)
        middle = self.group_means(attribute, np.subtract(*self.prices(attribute)))
        return normal(figure, error * abs(divide(figure, middle * (abs(middle) > ROUNDING), 1)))


def _average_effect(cells: Cells, attribute: int, fitted: Fitted) -> Estimate:
    """Each group's cost over the reference group's. A group of several grades has their mean log effect."""
    curve, groups = cells.curves[attribute], cells.groups[attribute]
    weights = np.eye(groups.size)[cells.group_of_grade[attribute]].T * curve.shares
    contrast = weights @ curve.basis / weights.sum(axis=1, keepdims=True)
    contrast = contrast - contrast[groups.attribute.reference]
    values, covariance = fitted.direct(0)
    return normal(contrast @ values, np.sqrt((contrast @ covariance * contrast).sum(axis=1))).through(np.exp)


def fit_best_estimate(cells: Cells, losses: Losses) -> BestEstimate:
    terms, weighted = terms_for(cells), cells.groups[0].weight * cells.base
    regression, squares = Regression(cells, terms, losses), cells.sums(cells.base**2)
    by_group = [
        totals(cross(cells.cell, g.codes, g.size), weighted, cells.size * g.size).reshape(cells.size, -1)
        for g in cells.groups
    ]
    places = [np.arange(term.shape[1]) for term in terms]
    direct = [_average_effect(cells, *each) for each in enumerate(regression.fit([m == 0 for m in places]))]
    full = regression.fit([m >= 0 for m in places])
    kept = [np.array([not k or f.p(int(k)) < VARIES for k in m]) for f, m in zip(full, places, strict=True)]

    def with_pass_through(terms: list[Terms], chosen: list[Fitted]) -> list[Terms]:
        relativities = [t.fitted_relativity(f.coefficients) for t, f in zip(terms, chosen, strict=True)]
        free = BestEstimate(cells, terms, relativities, full, direct, kept, squares, by_group)
        return [replace(term, passed=free.pass_through(squares, i)) for i, term in enumerate(terms)]

    def curvature(terms: list[Terms], fits: list[Fitted]) -> Floats:
        pairs = zip(terms, fits, strict=True)
        return np.sum([t.curvature(t.effect(f.coefficients[0])) for t, f in pairs], axis=0)

    # The curvature is of the second order, so one fit without it serves to work it out.
    chosen = regression.fit(kept)
    terms = with_pass_through(terms, chosen)
    chosen = regression.fit(kept, curvature(terms, chosen))
    full = regression.fit(
        [k | (m == PRICE) for k, m in zip(kept, places, strict=True)], curvature(terms, full)
    )
    levelled = with_pass_through(terms, chosen)
    relativities = [t.relativity(f.coefficients) for t, f in zip(levelled, chosen, strict=True)]
    return BestEstimate(cells, terms, relativities, full, direct, kept, squares, by_group)
