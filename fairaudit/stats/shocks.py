"""What moves the claims of a whole period or region, whatever the group: development, inflation, weather."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from fairaudit.stats.arrays import Floats, divide
from fairaudit.stats.convergence import not_converged
from fairaudit.stats.estimate import SIGNIFICANCE

# The prior precision of a period's log level. It is weak, but keeps finite a period with no claims, and
# a group that has a period to itself then gets an interval of about a factor of 16 each way, if the
# periods' claims differ at all.
LEVEL_PRIOR = 1.0
# Regions are taken to be alike unless they differ at this level. A shock fitted to mere noise would leave a
# test with the regions' few degrees of freedom, and so with little power.
CALM = 0.1
TOLERANCE, ITERATIONS = 1e-10, 100


class Levels(NamedTuple):
    period: Floats
    group: Floats
    root: Floats  # rows of independent one-standard-deviation errors in the periods' log levels


def period_levels(actual: Floats, expected: Floats, dispersion: float) -> Levels:
    """The level of claims in each period, from periods x groups of actual and expected claims.

    It is the quasi-Poisson fit actual = expected x period x group (Bailey, 1963), by Newton's method with
    the groups profiled out. Levels fitted alone would take up part of a growing group's own effect.

    The second period's claims are half reported, and the second group's are 20% over:

    >>> expected = np.array([[800.0, 200], [200, 800]])
    >>> found = period_levels(expected * np.outer([1, 0.5], [1, 1.2]), expected, 1e-6)
    >>> print((found.period / found.period[0]).round(3), (found.group / found.group[0]).round(3))
    [1.  0.5] [1.  1.2]
    """
    actual, log_level = np.maximum(actual, 0) * (expected > 0), np.zeros(len(actual))
    penalty = LEVEL_PRIOR * dispersion
    for _ in range(ITERATIONS):
        fitted = expected * np.exp(log_level)[:, None]
        group = divide(actual.sum(axis=0), fitted.sum(axis=0), 0)
        fitted *= group
        information = np.diag(fitted.sum(axis=1) + penalty) - divide(fitted, fitted.sum(axis=0), 0) @ fitted.T
        step = np.linalg.solve(information, (actual - fitted).sum(axis=1) - penalty * log_level)
        # A common level is the groups' to carry, and the prior holds it so weakly that rounding moves it.
        step -= step.mean()
        log_level += step / max(abs(step).max(), 1)
        if abs(step).max() < TOLERANCE:
            break
    else:
        not_converged("The fit of the periods' claim levels", ITERATIONS)
    # The least eigenvalue is the common level's. A second as low marks a contrast held by the prior alone.
    confounded = np.count_nonzero(np.linalg.eigvalsh(information) < 2 * penalty) > 1
    if confounded and _alike(actual, expected, log_level @ information @ log_level, dispersion):
        group = divide(actual.sum(axis=0), expected.sum(axis=0), 0)
        return Levels(np.ones(len(actual)), group, np.zeros_like(information))
    root = np.linalg.inv(np.linalg.cholesky(information / dispersion))
    return Levels(np.exp(log_level), group, root)


def _alike(actual: Floats, expected: Floats, wald: float, dispersion: float) -> bool:
    """Whether the periods' claims agree, both as they stand (Pearson's test) and within groups (Wald's).

    Where a group has periods to itself, it cannot be compared within them. If the periods agree, there is
    no difference to be shared out between the two, and they are taken as one.
    """
    due = expected.sum(axis=1) * actual.sum() / expected.sum()
    pearson = divide((actual.sum(axis=1) - due) ** 2, due, 0).sum()
    return bool(chdtrc(np.count_nonzero(due) - 1, max(pearson, wald) / dispersion) > SIGNIFICANCE)


def regional_spread(actual: Floats, expected: Floats, trend: Floats, dispersion: float) -> tuple[float, int]:
    """τ, the standard deviation of a shock that multiplies each region's claims, and its degrees of freedom.

    The tables are regions x groups. The groups' own effects are fitted first, and a slope on `trend`,
    each region's log price, since a tariff that is too steep is no weather. With W the fitted claims of a
    region, r its residual and φ M the covariance of r, Henderson's (1953) third method solves

        Σ r² / W = φ Σ M_ii / W_i + τ² Σ M_ij² / W_i.

    >>> expected, weather = np.full((400, 1), 1e4), np.tile([0.8, 1.2], 200)[:, None]
    >>> round(regional_spread(expected * weather, expected, np.zeros(400), 1.0)[0], 2)
    0.2
    """
    fitted = expected * divide(np.maximum(actual.sum(axis=0), 0), expected.sum(axis=0), 0)
    held = fitted.sum(axis=1) > 0
    actual, fitted, trend = actual[held], fitted[held], trend[held]
    weight, mass = fitted.sum(axis=1), fitted.sum(axis=0)
    slope = trend[:, None] - divide(trend @ fitted, mass, 0)
    size = float((fitted * slope**2).sum())
    slope = slope / np.sqrt(size) if size > TOLERANCE * mass.sum() else 0 * slope
    fit = np.column_stack(
        [divide(fitted, np.sqrt(mass), 0), (fitted * slope).sum(axis=1)]
    )  # M = W - fit fit'
    residual = (actual - fitted).sum(axis=1) - fit[:, -1] * (slope * (actual - fitted)).sum()
    leverage = (fit**2).sum(axis=1)
    freedom = float((1 - leverage / weight).sum())
    if freedom < 1:
        return 0.0, 1
    squares = (weight - 2 * leverage + (fit @ (fit.T @ fit) * fit).sum(axis=1) / weight).sum()
    pearson = residual**2 @ (1 / weight)
    if pearson <= dispersion * chdtri(freedom, CALM):
        return 0.0, round(freedom)
    return float(np.sqrt((pearson - dispersion * freedom) / squares)), round(freedom)
