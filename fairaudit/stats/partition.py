"""Cells of near-equal points: halve each cell along its widest coordinate, again and again."""

from dataclasses import dataclass

import numpy as np

from fairaudit.stats.arrays import Codes, Floats, divide, totals
from fairaudit.stats.ties import TIE, first_largest


@dataclass(frozen=True)
class Partition:
    axes: tuple[Codes, ...]  # for each depth, the coordinate on which each node splits
    cuts: tuple[Floats, ...]

    def leaves(self, points: Floats) -> Codes:
        """`points` has a row for each coordinate."""
        node: Codes = np.zeros(points.shape[1], np.intp)
        for axis, cut in zip(self.axes, self.cuts, strict=True):
            node = _descend(points, node, axis, cut)
        return node


def _descend(points: Floats, node: Codes, axis: Codes, cut: Floats) -> Codes:
    rows = points.shape[1]
    along = points[0] if len(points) == 1 else points.take(axis.take(node) * rows + np.arange(rows))
    return np.asarray(2 * node + (along > cut.take(node)))


def partition(points: Floats, weight: Floats, depth: int) -> tuple[Partition, Codes]:
    node: Codes = np.zeros(points.shape[1], np.intp)
    weighted = points * weight
    squared = weighted * points
    axes, cuts = [], []
    for level in range(depth):
        size = 1 << level
        mass = totals(node, weight, size)
        means = divide([totals(node, v, size) for v in weighted], mass, 0)
        variances = divide([totals(node, v, size) for v in squared], mass, 0) - means**2
        axes.append(first_largest(variances))  # two groups' propensities always tie
        # The nudge keeps a cell of identical points whole.
        cuts.append(means[axes[-1], np.arange(size)] + TIE)
        node = _descend(points, node, axes[-1], cuts[-1])
    return Partition(tuple(axes), tuple(cuts)), node


def representatives(points: Floats, weight: Floats, depth: int) -> tuple[Codes, Floats]:
    """One row from each cell, and the cell's weight: a stratified sample, if the rows are in random order."""
    if points.shape[1] <= 1 << depth:
        return np.arange(points.shape[1]), weight
    _, first, cell = np.unique(
        partition(points, abs(weight), depth)[1], return_index=True, return_inverse=True
    )
    return first, totals(cell, weight)
