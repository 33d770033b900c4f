"""The nearest measure in Kullback-Leibler divergence that meets linear constraints.

Among measures Q on a cell's atoms with E^Q[T] = 0, the nearest to P is dQ/dP ∝ exp(-eta.T), where eta
minimises the convex K(eta) = log E^P[exp(-eta.T)]. At the minimum KL(Q||P) = -K.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import log, sqrt
from os import cpu_count

import numpy as np
from numba import njit

from fairaudit.stats.arrays import Flags, Floats
from fairaudit.stats.compiled import compiled

BATCH_ATOMS = 50_000  # for each thread's turn
ITERATIONS = 60


@dataclass(frozen=True)
class Tilt:
    """A row for each cell. Where there is no finite solution, `measure` is P and the rest is NaN."""

    measure: Floats
    eta: Floats
    solved: Flags
    divergence: Floats  # the dual value, -K
    residual: Floats  # the largest |E^Q[T]|, in standard deviations of that T under P


kernel = compiled(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy", forceinline=True)


@njit(inline="always")
def _exp(x: float) -> float:
    """A short series at x / 2048, squared back up. Unlike the library's exp, it can be vectorised."""
    r = min(max(x, -700.0), 700.0) / 2048
    series = 1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r / 3628800))
    less_one = r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * series))))))
    for _ in range(5):  # near 1, squaring in this form keeps the digits
        less_one *= 2 + less_one
    value = 1 + less_one
    for _ in range(6):
        value *= value
    return value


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
        q[a] = p[a] * _exp(q[a])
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


@compiled(error_model="numpy", forceinline=True)
def _solve(p: Floats, t: Floats, q: Floats, eta: Floats, divergence: Floats, residual: Floats) -> None:
    size = t.shape[1]
    work, trial, free = np.zeros((size + 3, size)), np.zeros(size), np.ones(size, np.bool_)
    mean, step, scale = work[0], work[1], work[2]
    for c in range(len(p)):
        chance, constraints, measure, value = p[c], t[c], q[c], 0.0
        for i in range(size):
            eta[c, i] = 0.0
        for a in range(len(chance)):
            measure[a] = chance[a]
        for iteration in range(ITERATIONS):
            if not _newton_step(measure, constraints, free, iteration == 0, work):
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
                reached = _tilted(chance, constraints, trial, measure)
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

    batch = max(BATCH_ATOMS // p.shape[1], 1)

    def run(start: int) -> None:
        _solve(*(a[start : start + batch] for a in arrays))

    with ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(run, range(0, len(p), batch)))
    solved = ~np.isnan(divergence)
    measure[~solved], eta[~solved] = p[~solved], np.nan
    return Tilt(measure, eta, solved, divergence, residual)
