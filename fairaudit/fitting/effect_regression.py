"""The regression of claims on each attribute, at equal rating factors and with the base price as offset.

Each attribute adds to the log of the expected claims

    direct(x).(D - P) + indirect(x).(P - p) - curvature

where P is the propensity and p the book's shares. `direct` is the attribute's own effect; since D - P is
unrelated to the factors, an error in the price does not bias it (Robinson, 1988). `indirect` is about nil
for a price that proxies, and about `direct` for one that does not. Both are linear in the modifiers.

A price averages the groups' costs and not their logs, so it exceeds the linear terms by the curvature
log(Q.exp(direct)) - Q.direct: at Q = P for the share t that it passes through, and at Q = p for the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from fairaudit.experience.losses import Losses
from fairaudit.fitting.cells import Cells
from fairaudit.fitting.effect_shape import VAGUE, Curve, price_score
from fairaudit.stats.arrays import Codes, Flags, Floats, cross, totals
from fairaudit.stats.direct_effect import poisson_fit

PRICE = 1  # its place among the modifiers: after the constant, and before those that were learnt


@dataclass(frozen=True)
class Terms:
    """One attribute's part of log h. Its coefficients are (direct, indirect) x modifiers x the curve's."""

    propensity: Floats  # cells x grades
    curve: Curve
    modifiers: Floats  # cells x modifiers
    passed: float = 0.0  # t

    @property
    def shares(self) -> Floats:
        return self.curve.shares

    @property
    def shape(self) -> tuple[int, int, int]:
        return 2, self.modifiers.shape[1], self.curve.basis.shape[1]

    def effect(self, coefficients: Floats) -> Floats:
        """Cells x grades, from modifiers x the curve's coefficients."""
        return np.asarray(self.modifiers @ (coefficients @ self.curve.basis.T))

    def means(self, values: Floats) -> Floats:
        """Each cell's mean over the grades: by its propensity, and by the book's shares."""
        return np.array([np.einsum("cg,cg->c", self.propensity, values), values @ self.shares])

    def curvature(self, direct: Floats) -> Floats:
        curvatures = np.log(self.means(np.exp(direct))) - self.means(direct)
        return np.asarray([self.passed, 1 - self.passed] @ curvatures)

    def fitted_relativity(self, coefficients: Floats) -> Floats:
        """Cells x grades: h over the base price, as the claims would have it."""
        direct, indirect = map(self.effect, coefficients)
        level = np.subtract(*self.means(indirect)) - self.means(direct)[0] - self.curvature(direct)
        return np.asarray(np.exp(direct + level[:, None]))

    def relativity(self, coefficients: Floats) -> Floats:
        """The same, at the level for which the base price is t U + (1 - t) A in every cell.

        Men cost 1.5 times what women do, and are half of the book but 80% of this cell. If the base price
        is unaware, t = 1, the discrimination-free price is 1.25 / 1.4 of it:

        >>> sex = Curve(basis=np.array([[0.0], [1]]), prior=np.zeros(1), shares=np.full(2, 0.5))
        >>> terms = Terms(np.array([[0.2, 0.8]]), sex, modifiers=np.ones((1, 1)), passed=1.0)
        >>> unaware, fair = terms.means(terms.relativity(np.log([[[1.5]], [[1]]])))
        >>> print(unaware.round(4), fair.round(4))
        [1.] [0.8929]
        """
        ratio = np.exp(self.effect(coefficients[0]))
        return np.asarray(ratio / ([self.passed, 1 - self.passed] @ self.means(ratio))[:, None])


def terms_for(cells: Cells) -> list[Terms]:
    price, weight = price_score(np.log(cells.mean_base), cells.exposure), cells.base_total
    terms = []
    for i, (curve, learnt) in enumerate(zip(cells.curves, cells.modifiers, strict=True)):
        scores = np.column_stack([price, learnt])
        modifiers = np.column_stack([np.ones(cells.size), scores - weight @ scores / weight.sum()])
        terms.append(Terms(cells.propensity @ cells.member(i), curve, modifiers))
    return terms


class Fitted(NamedTuple):
    coefficients: Floats
    covariance: Floats  # of those, flattened

    def direct(self, modifier: int) -> tuple[Floats, Floats]:
        """The direct effect's coefficients on one modifier, and their covariance."""
        chosen = np.arange(self.coefficients.size).reshape(self.coefficients.shape)[0, modifier]
        return self.coefficients[0, modifier], self.covariance[np.ix_(chosen, chosen)]

    def p(self, modifier: int) -> float:
        """Of Wald's test that those are nil."""
        values, covariance = self.direct(modifier)
        return float(chdtrc(len(values), values @ np.linalg.solve(covariance, values)))

    @property
    def deviations(self) -> Floats:
        """Independent moves of one standard deviation. This root is unique, as eigenvectors are not."""
        used = np.flatnonzero(self.covariance.diagonal())
        eigenvalues, eigenvectors = np.linalg.eigh(self.covariance[np.ix_(used, used)])
        root = np.zeros((len(used), len(self.covariance)))
        root[:, used] = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)) @ eigenvectors.T
        return root.reshape(-1, *self.coefficients.shape)


def _load_errors(losses: Losses, base: Floats, pair: Codes, occupied: Codes) -> Floats:
    """Errors x occupied pairs: the share of the book's claims that each error in the large-loss load adds."""
    if losses.load_errors is None:
        return np.zeros((0, len(occupied)))
    first = slice(losses.load_errors.shape[1])
    expected, size = base[first] * losses.volume[first], int(occupied[-1]) + 1
    moved = [totals(pair[first], expected * error, size)[occupied] for error in losses.load_errors]
    return np.array(moved).reshape(-1, len(occupied)) / expected.sum()


def _unexplained(columns: Floats, by: Floats, weight: Floats) -> Floats:
    """The residuals of weighted least squares. The ridge is for columns of `by` that repeat each other."""
    weighted = by.T * weight / weight.sum()
    return np.asarray(
        columns - by @ np.linalg.solve(weighted @ by + 1e-6 * np.eye(len(weighted)), weighted @ columns)
    )


class Regression:
    """The claims of each cell and combination of grades, against the terms of log h."""

    def __init__(self, cells: Cells, terms: list[Terms], losses: Losses) -> None:
        # In units of each row's typical claim, one dispersion serves for all.
        scale = 1.0 if (scale := losses.scale) is None else scale
        losses = Losses(
            losses.actual,
            losses.capped / scale,
            losses.volume / scale,
            losses.cap,
            load_errors=losses.load_errors,
        )
        combinations = len(cells.shares)
        pair = cross(cells.cell, cells.joint, combinations)
        expected = totals(pair, cells.base * losses.volume)
        occupied = np.flatnonzero(expected)
        self.actual = np.maximum(totals(pair, losses.capped)[occupied], 0)
        self.expected = expected[occupied] * self.actual.sum() / expected.sum()
        self.cell, joint = np.divmod(occupied, combinations)
        self.dispersion = max(losses.by_group(cells.base, groups, True).dispersion for groups in cells.groups)
        self.load_errors = _load_errors(losses, cells.base, pair, occupied)
        columns, priors, indirect = [], [], [np.ones((len(joint), 1))]
        for term, grade in zip(terms, cells.levels, strict=True):
            basis, modifiers = term.curve.basis, term.modifiers.T.take(self.cell, axis=1)
            own, mean = (
                basis.T.take(grade[joint], axis=1),
                (term.propensity @ basis).T.take(self.cell, axis=1),
            )
            for contrast in (own - mean, mean - (term.shares @ basis)[:, None]):
                columns += [(contrast * modifier).T for modifier in modifiers]
            indirect += columns[-term.shape[1] :]
            priors.append(np.broadcast_to(term.curve.prior, term.shape).ravel())
        # The price may be wrong where a learnt effect is large, which is no part of the effect. But as far
        # as that error follows the propensity, it is for `indirect` to show.
        levels = np.hstack([term.modifiers[self.cell, PRICE + 1 :] for term in terms])
        levels = _unexplained(levels, np.hstack(indirect), self.expected) if levels.size else levels
        priors.insert(0, np.r_[0, np.full(levels.shape[1], VAGUE)])
        # Stored by column, which is far the quicker to build and to pick from.
        self.regressors = np.vstack([each.T for each in (indirect[0], levels, *columns)]).T
        self.prior = np.concatenate(priors)
        self.latest = np.zeros(len(self.prior))  # each fit starts from the one before
        ends = pairwise(np.cumsum([len(prior) for prior in priors]))
        self.spans = [np.arange(*span).reshape(term.shape) for span, term in zip(ends, terms, strict=True)]

    def fit(self, kept: Sequence[Flags], curvature: Floats | None = None) -> list[Fitted]:
        """For each attribute, with those of its modifiers that are `kept`."""
        used = np.ones(len(self.prior), bool)
        for span, modifiers in zip(self.spans, kept, strict=True):
            used[span[:, ~modifiers]] = False
        beta, covariance = np.zeros(len(used)), np.zeros((len(used), len(used)))
        expected = self.expected if curvature is None else self.expected / np.exp(curvature)[self.cell]
        regressors = self.regressors if used.all() else self.regressors[:, used]
        beta[used], covariance[np.ix_(used, used)] = poisson_fit(
            regressors, self.actual, expected, self.dispersion, self.prior[used], self.latest[used]
        )
        self.latest = beta
        moves = self.load_errors @ self.regressors @ covariance * self.actual.sum() / self.dispersion
        covariance += moves.T @ moves
        return [Fitted(beta[span], covariance[np.ix_(span.ravel(), span.ravel())]) for span in self.spans]
