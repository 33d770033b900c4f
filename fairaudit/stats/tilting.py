"""The nearest measure in Kullback-Leibler divergence that meets linear constraints.

Among measures Q on a cell's atoms with E^Q[T] = 0, the nearest to P is dQ/dP ∝ exp(-eta.T), where eta
minimises the convex K(eta) = log E^P[exp(-eta.T)]. At the minimum KL(Q||P) = -K.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import exp, log, sqrt

import numpy as np
from numba import njit

from fairaudit.stats.arrays import Flags, Floats

BATCH = 256  # cells that start from their neighbour's answer; fixed, so that threads change nothing
ITERATIONS = 60


@dataclass(frozen=True)
class Tilt:
    """A row for each cell. Where there is no finite solution, `measure` is P and the rest is NaN."""

    measure: Floats
    eta: Floats
    solved: Flags
    divergence: Floats  # the dual value, -K
    residual: Floats  # the largest |E^Q[T]|, in standard deviations of that T under P


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _tilted(p: Floats, t: Floats, eta: Floats, q: Floats) -> float:
    """Fill q with the tilted measure, and return K."""
    for a in range(len(p)):
        q[a] = 0.0
    for i in range(len(eta)):
        for a in range(len(p)):
            q[a] -= eta[i] * t[i, a]
    total = 0.0
    for a in range(len(p)):
        q[a] = p[a] * exp(q[a]) if p[a] > 0 else 0.0
        total += q[a]
    for a in range(len(p)):
        q[a] *= 1 / total
    return log(total)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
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
                free[i] = total > 1e-11 * scale[i] ** 2
            elif free[i] and not total > 1e-13 * scale[i] ** 2:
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


@njit(cache=True, nogil=True, error_model="numpy")
def _solve(p: Floats, t: Floats, q: Floats, eta: Floats, divergence: Floats, residual: Floats) -> None:
    size = t.shape[1]
    work, trial, free = np.zeros((size + 3, size)), np.zeros(size), np.ones(size, np.bool_)
    mean, step, scale = work[0], work[1], work[2]
    for c in range(len(p)):
        _newton_step(p[c], t[c], free, c >= 0, work)
        warm = c > 0 and divergence[c - 1] >= 0
        for i in range(size):
            eta[c, i] = eta[c - 1, i] if warm and free[i] else 0.0
        value = _tilted(p[c], t[c], eta[c], q[c])
        if not value <= 0:
            for i in range(size):
                eta[c, i] = 0.0
            value = _tilted(p[c], t[c], eta[c], q[c])
        for _ in range(ITERATIONS):
            if not _newton_step(q[c], t[c], free, c < 0, work):
                break
            length = decrement = worst = 0.0
            for i in range(size):
                length, decrement = max(length, abs(step[i]) * scale[i]), decrement + step[i] * mean[i]
                worst = max(worst, abs(mean[i]) / scale[i]) if scale[i] > 0 else worst
            # On the hull's boundary the residual vanishes too, but the steps never shorten.
            if length < 1e-5 and decrement < 1e-18:
                if worst < 1e-7:
                    divergence[c], residual[c] = max(-value, 0.0), worst
                break
            damping = min(1.0, 20 / length)
            for _ in range(30):
                for i in range(size):
                    trial[i] = eta[c, i] + damping * step[i]
                reached = _tilted(p[c], t[c], trial, q[c])
                if reached <= value - 1e-4 * damping * decrement + 1e-13:
                    break
                damping /= 2
            value = reached
            for i in range(size):
                eta[c, i] = trial[i]


def tilt(p: Floats, constraints: Floats) -> Tilt:
    """Solve each cell by damped Newton. `p` is cells x atoms; `constraints` is cells x T x atoms."""
    p, constraints = np.ascontiguousarray(p, float), np.ascontiguousarray(constraints, float)
    measure, eta = np.empty_like(p), np.empty(constraints.shape[:2])
    divergence, residual = np.full((2, len(p)), np.nan)
    arrays = p, constraints, measure, eta, divergence, residual

    def run(start: int) -> None:
        _solve(*(a[start : start + BATCH] for a in arrays))

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, range(0, len(p), BATCH)))
    solved = ~np.isnan(divergence)
    measure[~solved], eta[~solved] = p[~solved], np.nan
    return Tilt(measure, eta, solved, divergence, residual)
