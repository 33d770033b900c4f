"""Which cells must be withheld beside a small one, so that no subtraction from the totals can find it.

This is secondary suppression (Cox, 1980), on counts of policies alone. Tables of the same cells therefore
withhold the same ones.
"""

import numpy as np

from fairaudit.results.records import SMALLEST_CELL
from fairaudit.stats.arrays import Codes, Flags


def is_small(counts: Codes) -> Flags:
    return (counts > 0) & (counts < SMALLEST_CELL)


def cover_list(counts: Codes) -> Flags:
    """The small cells of a list whose total is known, and the least of the others.

    Small cells never cover each other, since one policy can be in several.

    >>> cover_list(np.array([500, 3, 0, 40])).tolist()
    [False, True, False, True]
    """
    withheld, large = is_small(counts), np.flatnonzero(counts >= SMALLEST_CELL)
    if withheld.any() and len(large):
        withheld[large[counts[large].argmin()]] = True
    return withheld


def cover_grid(counts: Codes) -> Flags:
    """The same for a grid whose row and column totals are known.

    Take rows and columns as nodes, and withheld cells as edges. What the totals give away is the sum over
    each cut (Gusfield, 1988). So each small cell's row is joined to its column by a path of large cells,
    and every cut through the small cell then holds a large one too.

    >>> cover_grid(np.array([[1, 50, 70], [80, 60, 90]])).astype(int)
    array([[1, 1, 0],
           [1, 1, 0]])
    """
    # The lines that a list of the totals would withhold are withheld whole, and count as one.
    lines = [cover_list(counts.sum(axis=1 - way)) for way in (0, 1)]
    row, column = (np.where(line, line.argmax(), np.arange(len(line))) for line in lines)
    merged = np.zeros_like(counts)
    np.add.at(merged, np.ix_(row, column), counts)
    free = lines[0][:, None] | lines[1]
    chosen = _paths(merged, free) | is_small(merged)
    return (chosen[np.ix_(row, column)] | free) & (counts > 0)


def _paths(counts: Codes, free: Flags) -> Flags:
    """The least spanning forest of the large cells, pruned to the lines that hold a small cell."""
    height, small = len(counts), is_small(counts)
    cost = np.where(counts >= SMALLEST_CELL, np.where(free, 0, counts), np.inf)
    tree, chosen = np.arange(sum(counts.shape)), np.zeros(counts.shape, bool)
    for cell in np.argsort(cost, axis=None, kind="stable")[: np.isfinite(cost).sum()]:
        row, column = divmod(cell, counts.shape[1])
        if tree[row] != tree[height + column]:
            tree[tree == tree[row]] = tree[height + column]
            chosen[row, column] = True
    needed = [small.any(axis=1), small.any(axis=0)]
    while True:
        ends = [(chosen.sum(axis=1 - way) == 1) & ~needed[way] for way in (0, 1)]
        if not (ends[0].any() or ends[1].any()):
            break
        chosen &= ~(ends[0][:, None] | ends[1])
    # Where no path exists, as between two blocks, the least cell of the line stands in.
    for way, (costs, taken) in enumerate([(cost, chosen), (cost.T, chosen.T)]):
        bare = np.flatnonzero(needed[way] & ~taken.any(axis=1) & np.isfinite(costs).any(axis=1))
        taken[bare, costs[bare].argmin(axis=1)] = True
    return chosen
