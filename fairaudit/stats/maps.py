"""A smooth surface over two finely banded numbers, such as latitude and longitude."""

import numpy as np

from fairaudit.stats.arrays import Codes, Flags, Floats, cross, totals

WIDTHS = (8, 2, 0.7)  # the kernels' deviations, in bands: the last reaches only the bands next door
PRIOR = 0.1  # the weight of the wider kernel's surface, in rows at the very spot


def _kernel(bands: int, width: float) -> Floats:
    return np.asarray(np.exp(-((np.subtract.outer(*[np.arange(bands)] * 2) / width) ** 2) / 2))


def smoothed(first: Codes, second: Codes, values: Floats, weight: Floats, half: Flags) -> Floats:
    """Each row's Σ K w value / Σ K w over the other half's rows (Nadaraya, 1964; Watson, 1964).

    K is a normal kernel. Each surface is drawn towards that of a wider one, for where rows are few.

    >>> first, second = np.arange(20_000) // 2 % 100, np.arange(20_000) // 200
    >>> hills = np.sin(first / 5) * np.sin(second / 5)
    >>> found = smoothed(first, second, hills, np.ones(20_000), np.arange(20_000) % 2 == 0)
    >>> print(abs(found - hills).mean().round(2))
    0.01
    """
    shape = int(first.max()) + 1, int(second.max()) + 1
    cell, found = cross(first, second, shape[1]), np.zeros(len(values))
    for seen in (half, ~half):
        mass = weight * seen / weight.mean()
        sums = np.reshape(
            [totals(cell, each, shape[0] * shape[1]) for each in (mass * values, mass)], (2, *shape)
        )
        surface = np.full(shape, np.average(values, weights=mass))
        for width in WIDTHS:
            top, bottom = _kernel(shape[0], width) @ sums @ _kernel(shape[1], width)
            surface = (top + PRIOR * surface) / (bottom + PRIOR)
        found[~seen] = surface.take(cell[~seen])
    return found
