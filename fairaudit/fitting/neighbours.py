"""Pairs of near neighbours, for the Lipschitz estimate.

Gower's (1971) distance is the mean over the factors of |difference| / range for a number, and of 0 or 1
for a label.
"""

import numpy as np
from scipy.spatial.distance import cdist

from fairaudit.portfolio.book import Portfolio
from fairaudit.stats.arrays import Codes, Floats, chunks
from fairaudit.stats.ties import TIE, first_largest

ANCHORS, POOL = 1000, 4000  # so the 95th percentile has fifty pairs beyond it
CACHED_ANCHORS = 16  # the distances from so many stay in the processor's cache


def near_neighbours(portfolio: Portfolio, factors: tuple[str, ...]) -> tuple[Codes, Codes, Floats] | None:
    """Sampled rows, the nearest unlike row to each, and the distances. None if no two rows differ."""
    pool = min(POOL, portfolio.rows)
    numbers, labels = [np.zeros(pool)], []
    for name in factors:
        factor = portfolio.factors[name]
        if not factor.coding.ordered:
            labels.append(factor.codes[:pool])
            continue
        column = portfolio.frame[name].head(pool)
        values = column.fill_null(column.median() or 0).to_numpy()
        numbers.append(values / (np.ptp(values) or 1))
    number = np.column_stack(numbers)

    def closest(rows: slice) -> tuple[Codes, Floats]:
        unlike = np.zeros((rows.stop - rows.start, pool), np.uint8)
        for label in labels:
            unlike += label[rows, None] != label
        distance = cdist(number[rows], number, "cityblock") + unlike
        distance[distance < TIE] = np.inf
        return first_largest(-distance.T), distance.min(axis=1)

    found = map(closest, chunks(min(ANCHORS, pool), CACHED_ANCHORS))
    others, nearest = map(np.concatenate, zip(*found, strict=True))
    anchors = np.flatnonzero(np.isfinite(nearest))
    return (anchors, others[anchors], nearest[anchors] / len(factors)) if len(anchors) else None
