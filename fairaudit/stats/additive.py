"""Additive models on coded factors, with credibility: each level is shrunk as far as the data ask.

One learner serves for the price's surrogate, the propensities and the claims. It fits by backfitting
(Hastie and Tibshirani, 1990) on sums by level, so a factor with 50,000 levels costs little more than one
with five.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy.special import logit

from fairaudit.stats.arrays import LARGEST_POWER, Codes, Floats, totals
from fairaudit.stats.compiled import compiled
from fairaudit.stats.convergence import not_converged
from fairaudit.stats.ties import TIE

Family = Literal["normal", "poisson", "binomial"]
KNOTS = 8  # of the curve under an ordered factor; its levels' own effects take up the rest
# Twice the gain in log likelihood that a factor must show. One with no effect passes at most 16% of the time.
LEAST_EVIDENCE = 1
# Backfitting stops when a sweep gains less in chi-squared than noise would on one degree of freedom, plus
# this share of those spent: the fit then moves by a fraction of its own standard error.
SETTLED = 0.05
# Where the factors all but fix the outcome, the noise vanishes as the fit goes on. It is taken to be at
# least this share of what it was at the start.
LEAST_NOISE = 0.01
# A price is often additive exactly, and has no noise. Its fit stops when a sweep takes under this share off
# the residual variance, or leaves under EXACT, which is 0.001% of the price.
SETTLED_VARIANCE, EXACT = 0.005, 1e-10
SWEEPS = 100
# Newton's step overshoots where a rate is far from its start, or a group is all but absent. So a step in the
# linear predictor is held to this, which is halved whenever a sweep has made the fit worse.
LONGEST_STEP = 2.5
GRID = np.r_[0, 10.0 ** np.arange(-2, 13, 0.5)]  # prior variance, over that of a typical level's mean


@dataclass(frozen=True)
class Additive:
    intercept: float
    effects: tuple[Floats, ...]

    def predict(self, codes: Sequence[Codes] | Codes) -> Floats:
        """The linear predictor."""
        total = np.full(len(codes[0]), self.intercept)
        for effect, column in zip(self.effects, codes, strict=True):
            if effect.any():
                total += effect.take(column)
        return total


def _best_variance(information: Floats, score: Floats) -> float:
    """The prior variance with the highest marginal likelihood, or zero on weak evidence."""
    step = max(len(score) // 2000, 1)
    information, score = information[::step], score[::step]
    if not information.any():
        return 0.0
    grid = GRID / information[information > 0].mean()
    shrinkage = 1 / (1 + grid[:, None] * information)
    likelihood = grid * (shrinkage @ score**2) + np.log(shrinkage).sum(axis=1)
    return float(grid[likelihood.argmax()]) if likelihood.max() > LEAST_EVIDENCE else 0.0


@cache
def _ramps(levels: int) -> Floats:
    """A basis for a curve over ordered levels: a trend, and a random walk between knots."""
    place, knots = np.linspace(0, 1, levels - 1)[:, None], min(KNOTS, levels - 2)
    basis = np.hstack([2 * place, np.clip(place * knots - np.arange(knots), 0, 1)])
    return np.vstack([basis, basis.mean(axis=0)])  # the last level, Unknown, has no place in the order


def shrink(information: Floats, score: Floats, ordered: bool) -> tuple[Floats, float]:
    """Empirical Bayes effects for levels whose raw means are score / information, and their freedom.

    A raw mean is multiplied by its credibility Z = v I / (1 + v I) (Bühlmann and Straub, 1970), for
    information I and the variance v between levels that has the highest marginal likelihood. The degrees
    of freedom are Σ Z. Ordered levels are first given a curve, in the same way.

    Raw means of ±√2 with errors of variance 1 leave v = 1, and so Z = 1/2:

    >>> effects, freedom = shrink(np.ones(8), np.sqrt(2) * np.tile([1, -1], 4), ordered=False)
    >>> print(effects[:2].round(3), round(freedom, 3))
    [ 0.707 -0.707] 4.0
    """
    curve, freedom = np.zeros(len(score)), 0.0
    if ordered and len(score) > 4 and information.any():
        basis = _ramps(len(score))
        basis = basis - information @ basis / information.sum()
        eigenvalues, eigenvectors = np.linalg.eigh(basis.T * information @ basis)
        # The trend is the sum of the ramps, so one eigenvalue at least is nil but for rounding.
        real = eigenvalues > TIE * information.sum()
        eigenvalues, projected = eigenvalues * real, score @ basis @ eigenvectors * real
        variance = _best_variance(eigenvalues, projected)
        gain = variance / (1 + variance * eigenvalues)
        curve, freedom = basis @ eigenvectors @ (gain * projected), float(gain @ eigenvalues)
        score = score - information * curve
    variance = _best_variance(information, score)
    gain = variance / (1 + variance * information)
    return curve + gain * score, freedom + float(gain @ information)


def _softplus(linear: Floats, probability: Floats) -> Floats:
    """log(1 + exp(linear)), from its slope. `np.logaddexp` would take a third of a fit's time."""
    return np.asarray(np.maximum(linear, 0) - np.log(np.maximum(probability, 1 - probability)))


@compiled()
def _step(
    moved: Codes,
    change: Floats,
    codes: Codes,
    linear: Floats,
    gradient: Floats,
    curvature: Floats,
    sums: Floats,
) -> None:
    """Apply one factor's change and, in the same pass, sum by the next factor: two sums for each level."""
    for row in range(len(codes)):
        step, level, bend = change[moved[row]], codes[row], curvature[row]
        slope = gradient[row] - bend * step
        linear[row] += step
        gradient[row] = slope
        sums[2 * level] += slope
        sums[2 * level + 1] += bend


def fit_additive(
    codes: Codes,
    shapes: Sequence[tuple[int, bool]],
    y: Floats,
    weight: Floats,
    family: Family,
    unit: Codes | None = None,
) -> tuple[Additive, float]:
    """Fit the mean of `y`; also give the degrees of freedom spent.

    `codes` is int32, a row for each factor; `shapes` has each one's levels and whether they are ordered.
    Rows that share a `unit` count as one observation.
    """
    units = len(y) if unit is None else int(np.count_nonzero(np.diff(unit))) + 1
    if not weight.all():  # as for a fold that is held out
        rows = np.flatnonzero(weight)
        codes, y, weight = codes.take(rows, axis=1), y[rows], weight[rows]
        unit = None if unit is None else unit[rows]
    codes, mean = np.ascontiguousarray(codes, np.int32).view(np.uint32), float(weight @ y / weight.sum())
    links = {"normal": lambda m: m, "poisson": lambda m: np.log(max(m, 1e-12))}
    intercept = float(links.get(family, lambda m: logit(np.clip(m, 1e-6, 1 - 1e-6)))(mean))
    effects = [np.zeros(size) for size, _ in shapes]
    # Coarse factors go first, so that a fine one nested in them takes only what they leave.
    order = np.argsort([size for size, _ in shapes], kind="stable")
    freedom, linear, settled = 0.0, np.full(len(y), intercept), np.inf
    least, misfit, longest = 0.0, np.inf, np.inf if family == "normal" else LONGEST_STEP
    for _ in range(SWEEPS):
        if family == "normal":
            fitted, curvature = linear, weight
        elif family == "poisson":
            curvature = weight * (fitted := np.exp(linear))
        else:
            fitted = 1 / (1 + np.exp(-linear.clip(-LARGEST_POWER, None)))
            curvature = weight * np.maximum(fitted * (1 - fitted), 1e-3 * min(mean, 1 - mean) + 1e-12)
        if family != "normal":
            cumulant = fitted if family == "poisson" else _softplus(linear, fitted)
            before, misfit = misfit, float(weight @ (cumulant - y * linear))
            longest /= 2 if misfit > before else 1
        gradient = weight * (y - fitted)
        residual = gradient if unit is None else totals(unit, gradient)
        dispersion = max(residual @ residual / curvature.sum() / max(1 - freedom / units, 0.02), 1e-12)
        if family == "normal" and not EXACT < dispersion < (1 - SETTLED_VARIANCE) * settled:
            break
        settled, freedom, level = (
            dispersion,
            0.0,
            np.clip(gradient.sum() / curvature.sum(), -longest, longest),
        )
        intercept += level
        moved, gained = order[0], 0.0
        change = np.full(shapes[moved][0], level)
        for j in order:
            sums = np.zeros(2 * shapes[j][0])
            _step(codes[moved], change, codes[j], linear, gradient, curvature, sums)
            score, information = sums[::2] / dispersion, sums[1::2] / dispersion
            effect, spent = shrink(information, score + information * effects[j], shapes[j][1])
            moved, change, freedom = j, effect - effects[j], freedom + spent
            if family != "normal":
                change = np.where(change > 0, np.log1p(abs(change)), change).clip(-longest, longest)
            effects[j], gained = effects[j] + change, gained + change @ (2 * score - information * change)
        linear += change.take(codes[moved])
        least = least or LEAST_NOISE * dispersion
        if family != "normal" and gained * dispersion < (1 + SETTLED * freedom) * max(dispersion, least):
            break
    else:
        not_converged("An additive fit", SWEEPS)

    if family == "poisson":
        intercept += float(np.log(max(mean, 1e-12) * weight.sum() / (weight @ np.exp(linear))))
    return Additive(float(intercept), tuple(effects)), freedom
