"""Two ways of cutting the book that differ in only a few policies, whose totals would give those away."""

from collections.abc import Sequence

import numpy as np

from fairaudit.results.cover import is_small
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.stats.arrays import Codes, count_units, cross


def _clusters(counts: Codes) -> tuple[Codes, Codes]:
    """Of a grid's rows, and of its columns. Two clusters that share ten policies are one."""
    from scipy.sparse.csgraph import connected_components

    height, size = len(counts), sum(counts.shape)
    (row, column), cluster = np.nonzero(counts), np.arange(size)
    while True:
        shared = np.zeros((size, size), np.int64)
        np.add.at(shared, (cluster[row], cluster[height + column]), counts[row, column])
        joined = connected_components(shared + shared.T >= SMALLEST_CELL, directed=False)[1][cluster]
        if len(set(joined)) == len(set(cluster)):
            return cluster[:height], cluster[height:]
        cluster = joined


def aligned(first: Codes, second: Codes, policy: Codes | None) -> Codes:
    """`second`, with the few policies that alone set it apart from `first` put with their like.

    >>> sex = np.repeat([0, 1], 20)
    >>> (aligned(sex, np.r_[1, sex[1:]], None) == sex).all()
    np.True_
    """
    height, width = int(first.max()) + 1, int(second.max()) + 1
    cell = cross(first, second, width)
    counts = count_units(policy, cell, height * width).reshape(height, width)
    if not is_small(counts).any():
        return second
    rows, columns = _clusters(counts)
    together = rows[:, None] == columns
    stray = ~together & (counts > 0) & together.any(axis=1)[:, None] & together.any(axis=0)
    if not stray.any():
        return second
    moved = np.where(stray, (counts * together).argmax(axis=1)[:, None], np.arange(width))
    return moved.astype(second.dtype).take(cell)


def aligned_within(first: Codes, second: Codes, groupings: Sequence[Codes], policy: Codes | None) -> Codes:
    """The same for two sets of price bands, inside every group of each grouping."""
    bands, before = int(max(first.max(), second.max())) + 1, None
    for _ in range(bands):  # a move for one grouping can leave only a few policies apart in another
        if before is not None and np.array_equal(before, second):
            break
        before = second
        for groups in groupings:
            within = aligned(cross(groups, first, bands), cross(groups, second, bands), policy)
            second = (within % bands).astype(second.dtype)
    return second
