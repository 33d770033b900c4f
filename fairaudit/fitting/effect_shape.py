"""The shape of an attribute's direct effect: over its groups, and over the rating factors."""

from dataclasses import dataclass

import numpy as np

from fairaudit.experience.groups import Groups
from fairaudit.experience.losses import Losses
from fairaudit.fitting.design import Design
from fairaudit.fitting.propensity import Propensity
from fairaudit.stats.arrays import Codes, Floats, divide, totals
from fairaudit.stats.direct_effect import poisson_fit
from fairaudit.stats.steps import varying_effect
from fairaudit.stats.ties import TIE

# The prior precision of a log effect. A deviation of 2 rules nothing out, and keeps a group with no claims
# finite. A share's curve is expected to bend by about 0.2 from its straight line.
VAGUE, BEND = 1 / 2**2, 1 / 0.2**2
SEARCHED = 3  # the largest contrasts of an attribute, whose effects are tried against the factors
SEARCH_ROWS = 300_000


@dataclass(frozen=True)
class Curve:
    """The log effect of each grade is `basis` times the coefficients."""

    basis: Floats  # grades x coefficients
    prior: Floats  # each coefficient's precision
    shares: Floats  # of the grades, in the book


def curve_for(groups: Groups, propensity: Propensity) -> Curve:
    """A dummy for each group but the reference. For a share, a line and a bend, and a dummy for Unknown."""
    grades = propensity.grades
    mass = totals(grades.codes, groups.weight, grades.size)
    shares, dummies = mass / mass.sum(), np.eye(grades.size)
    if grades.kind != "share" or grades.values is None:
        return Curve(np.delete(dummies, grades.reference, axis=1), np.full(grades.size - 1, VAGUE), shares)
    known = np.arange(grades.size) != grades.unknown
    means = totals(grades.codes, groups.weight * np.nan_to_num(grades.values), grades.size) / mass
    root = np.sqrt(shares[known])[:, None]
    powers = np.vander(means[known], min(known.sum(), 3), increasing=True)
    orthogonal = (np.linalg.qr(root * powers)[0] / root)[:, 1:]
    smooth = dummies[:, known] @ (orthogonal / np.ptp(orthogonal, axis=0))
    prior = [VAGUE, BEND][: smooth.shape[1]] + [VAGUE] * int((~known).sum())
    return Curve(np.hstack([smooth, dummies[:, ~known]]), np.array(prior), shares)


def price_score(log_price: Floats, weight: Floats) -> Floats:
    """The log price in units of three standard deviations, so that the bulk of a book spans about 1."""
    centred = log_price - weight @ log_price / weight.sum()
    spread = np.sqrt(weight @ centred**2 / weight.sum())
    return np.asarray((centred / (3 * spread)).clip(-1, 1) if spread > TIE else 0 * centred)


@dataclass(frozen=True)
class Modifier:
    """A score for each policy, with which a direct effect rises: a sum of tables on the factors."""

    tables: list[tuple[Codes, Floats]]  # a factor's codes over the book, and each level's score

    def score(self, rows: slice) -> Floats:
        return np.sum([effect.take(codes[rows]) for codes, effect in self.tables], axis=0)


def find_modifiers(
    design: Design, groups: Groups, propensity: Propensity, base: Floats, losses: Losses
) -> list[Modifier]:
    """One for each of the attribute's main contrasts whose effect varies with the factors, beyond the price.

    This is one step of the R-learner (Nie and Wager, 2021). With m the claims expected under a constant
    effect and e the contrast less its mean given x, a row's score is (claims - m) e and its information
    m e². That mean is weighted by expected claims, so an error in the price is not taken for an effect.
    """
    rows, curve = slice(min(design.rows, SEARCH_ROWS)), curve_for(groups, propensity)
    spread = curve.shares @ curve.basis**2 - (curve.shares @ curve.basis) ** 2
    basis = curve.basis[:, np.argsort(-(spread / curve.prior).round(9), kind="stable")[:SEARCHED]]
    probability, own = propensity.predict(rows, design.quoting_fold), basis[propensity.grades.codes[rows]]
    scale = 1.0 if (scales := losses.scale) is None else scales[rows]
    actual, expected = np.maximum(losses.capped[rows], 0) / scale, base[rows] * losses.volume[rows] / scale
    unit = np.arange(len(actual)) if groups.unit is None else groups.unit[rows]
    if not (actual.any() and expected.any()):
        return []
    expected *= actual.sum() / expected.sum()
    regressors = np.column_stack([np.ones(len(own)), own - probability.T @ basis])
    dispersion = float(((actual - expected) ** 2).sum() / actual.sum())
    beta, _ = poisson_fit(regressors, actual, expected, dispersion, np.full(regressors.shape[1], VAGUE))
    mean, claiming = expected * np.exp(regressors @ beta), probability.T * np.exp(basis @ beta[1:])
    level = price_score(np.log(base[rows]), design.weight[rows])
    centred = own - claiming @ basis / claiming.sum(axis=1, keepdims=True)

    codes, shapes, found = (
        [design.codes[n] for n in design.blind],
        [design.shapes[n] for n in design.blind],
        [],
    )
    for contrast in centred.T:
        score, information = (actual - mean) * contrast, mean * contrast**2
        noise = float(divide((totals(unit, score) ** 2).sum(), information.sum(), 0)) + TIE * actual.mean()
        if tables := varying_effect(
            [c[rows] for c in codes], shapes, information / noise, score / noise, level
        ):
            found.append(Modifier([(codes[j], effect) for j, effect in tables.items()]))
    return found
