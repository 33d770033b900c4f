"""The nearest measure in Kullback-Leibler divergence that meets linear constraints.

Among measures Q on a cell's atoms with E^Q[T] = 0, the nearest to P is dQ/dP ∝ exp(-eta.T), where eta
minimises the convex K(eta) = log E^P[exp(-eta.T)]. At the minimum KL(Q||P) = -K (Csiszár, 1975).
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import exp, log, sqrt
from os import cpu_count

import numpy as np

from fairaudit.stats.arrays import LARGEST_POWER, Flags, Floats
from fairaudit.stats.compiled import compiled, subroutine

BATCH_ATOMS = 50_000  # for each thread's turn
# Newton's method needs under ten steps where a solution exists. A cell that uses them all is unsolved.
ITERATIONS, HALVINGS = 60, 30
# Steps and residuals are in standard deviations of each constraint. A cell is solved when its step and its
# Newton decrement, the square of the residual, are short; RESIDUAL then checks the constraints dropped.
SHORT_STEP, DECREMENT, RESIDUAL = 1e-5, 1e-18, 1e-7
LONGEST_STEP = 20
# Cholesky pivots, over the constraint's second moment, that are nil but for rounding: under P, and under Q.
REPEATED, COLLAPSED = 1e-11, 1e-13
# Armijo's rule: a step must gain this part of what its slope promises, less the rounding in K.
ARMIJO, ROUNDING_IN_K = 1e-4, 1e-13


@dataclass(frozen=True)
class Tilt:
    """A row for each cell. Where there is no finite solution, `measure` is P and the rest is NaN."""

    measure: Floats
    eta: Floats
    solved: Flags
    divergence: Floats  # the dual value, -K
    residual: Floats  # the largest |E^Q[T]|, in standard deviations of that T under P


kernel = subroutine(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy", forceinline=True)


@kernel
def _tilted(p: Floats, t: Floats, eta: Floats, q: Floats) -> float:
    """Fill q with the tilted measure, and return K."""
    for a in range(len(p)):
        q[a] = 0.0
    for i in range(len(eta)):
        for a in range(len(p)):
            q[a] -= eta[i] * t[i, a]
    total = 0.0
    for a in range(len(p)):
        q[a] = p[a] * exp(min(max(q[a], -LARGEST_POWER), LARGEST_POWER))
        total += q[a]
    share = 1 / total
    for a in range(len(p)):
        q[a] *= share
    return log(total)


@kernel
def _newton_step(q: Floats, t: Floats, free: Flags, first: bool, work: Floats) -> bool:
    """Solve Cov^Q[T] step = E^Q[T] by Cholesky. False where Q has collapsed onto a face of the hull.

    Under P (`first`) a zero pivot is a constraint that repeats the others, and is dropped from `free`.
    """
    size = len(t)
    mean, step, scale, lower = work[0], work[1], work[2], work[3:]
    for i in range(size):
        total = 0.0
        for a in range(len(q)):
            total += q[a] * t[i, a]
        mean[i] = total
        for j in range(i + 1):
            total = 0.0
            for a in range(len(q)):
                total += q[a] * (t[i, a] - mean[i]) * (t[j, a] - mean[j])
            if first and i == j:
                scale[i] = sqrt(total + mean[i] ** 2)
            for k in range(j):
                total -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] = total / lower[j, j] if free[j] else 0.0
                continue
            if first:
                free[i] = total > REPEATED * scale[i] ** 2
            elif free[i] and not total > COLLAPSED * scale[i] ** 2:
                return False
            lower[i, i] = sqrt(total) if free[i] else 1.0
        total = mean[i]
        for k in range(i):
            total -= lower[i, k] * step[k]
        step[i] = total / lower[i, i] if free[i] else 0.0
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            step[i] -= lower[k, i] * step[k]
        step[i] = step[i] / lower[i, i] if free[i] else 0.0
    return True


@compiled(error_model="numpy", forceinline=True)
def _solve(
    p: Floats, t: Floats, q: Floats, eta: Floats, divergence: Floats, residual: Floats,
    work: Floats, trial: Floats, free: Flags,
) -> None:  # fmt: skip
    size = t.shape[1]
    mean, step, scale = work[0], work[1], work[2]
    for c in range(len(p)):
        probability, constraints, measure, value = p[c], t[c], q[c], 0.0
        for i in range(size):
            eta[c, i] = 0.0
        for a in range(len(probability)):
            measure[a] = probability[a]
        for iteration in range(ITERATIONS):
            if not _newton_step(measure, constraints, free, iteration == 0, work):
                break
            length = decrement = worst = 0.0
            for i in range(size):
                length, decrement = max(length, abs(step[i]) * scale[i]), decrement + step[i] * mean[i]
                worst = max(worst, abs(mean[i]) / scale[i]) if scale[i] > 0 else worst
            # On the hull's boundary the residual vanishes too, but the steps never shorten.
            if length < SHORT_STEP and decrement < DECREMENT:
                if worst < RESIDUAL:
                    divergence[c], residual[c] = max(-value, 0.0), worst
                break
            damping = min(1.0, LONGEST_STEP / length)
            for _ in range(HALVINGS):
                for i in range(size):
                    trial[i] = eta[c, i] + damping * step[i]
                reached = _tilted(probability, constraints, trial, measure)
                if reached <= value - ARMIJO * damping * decrement + ROUNDING_IN_K:
                    break
                damping /= 2
            value = reached
            for i in range(size):
                eta[c, i] = trial[i]


def tilt(p: Floats, constraints: Floats) -> Tilt:
    """Solve each cell by damped Newton. `p` is cells x atoms; `constraints` is cells x T x atoms.

    The nearest measure to (0.8, 0.2) under which a variable of -1 or 1 has a mean of nil:

    >>> found = tilt(np.array([[0.8, 0.2]]), np.array([[[-1.0, 1]]]))
    >>> print(found.measure.round(6), found.divergence.round(4))  # the divergence is log 1.25
    [[0.5 0.5]] [0.2231]
    """
    p, constraints = np.ascontiguousarray(p, float), np.ascontiguousarray(constraints, float)
    measure, eta = np.empty_like(p), np.empty(constraints.shape[:2])
    divergence, residual = np.full((2, len(p)), np.nan)
    arrays = p, constraints, measure, eta, divergence, residual

    batch, size = max(BATCH_ATOMS // p.shape[1], 1), constraints.shape[1]

    def run(start: int) -> None:
        scratch = np.zeros((size + 3, size)), np.zeros(size), np.ones(size, bool)
        _solve(*(a[start : start + batch] for a in arrays), *scratch)

    with ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(run, range(0, len(p), batch)))
    solved = ~np.isnan(divergence)
    measure[~solved], eta[~solved] = p[~solved], np.nan
    return Tilt(measure, eta, solved, divergence, residual)
