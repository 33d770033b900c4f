"""A smooth surface over two finely banded numbers, such as latitude and longitude."""

from math import prod

import numpy as np

from fairaudit.stats.arrays import Codes, Floats, cross, totals

WIDTHS = (8, 2, 0.7)  # the kernels' deviations, in bands: the last reaches only the bands next door
PRIOR = 0.1  # the weight of the wider kernel's surface, in rows at the very spot


def _kernel(bands: int, width: float) -> Floats:
    return np.asarray(np.exp(-((np.subtract.outer(*[np.arange(bands)] * 2) / width) ** 2) / 2))


def smoothed(first: Codes, second: Codes, values: Floats, weight: Floats) -> Floats:
    """Each row's Σ K w value / Σ K w over the rows at other spots (Nadaraya, 1964; Watson, 1964).

    K is a normal kernel. Each surface is drawn towards that of a wider one, for where rows are few.

    >>> first, second = np.arange(10_000) % 100, np.arange(10_000) // 100
    >>> hills = np.sin(first / 5) * np.sin(second / 5)
    >>> print(abs(smoothed(first, second, hills, np.ones(10_000)) - hills).mean().round(2))
    0.02
    """
    shape = int(first.max()) + 1, int(second.max()) + 1
    cell, mass = cross(first, second, shape[1]), weight / weight.mean()
    sums = np.array([totals(cell, each, prod(shape)).reshape(shape) for each in (mass * values, mass)])
    surface = np.full(shape, np.average(values, weights=mass))
    for width in WIDTHS:
        top, bottom = _kernel(shape[0], width) @ sums @ _kernel(shape[1], width) - sums
        surface = (top + PRIOR * surface) / (bottom + PRIOR)
    return surface.take(cell)
