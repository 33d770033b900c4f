"""Pairs of near neighbours, for the Lipschitz estimate.

Gower's (1971) distance is the mean over the factors of |difference| / range for a number, and of 0 or 1
for a label.
"""

import numpy as np
from scipy.spatial.distance import cdist

from fairaudit.portfolio.book import Portfolio
from fairaudit.stats.arrays import Codes, Floats
from fairaudit.stats.ties import TIE, first_largest

ANCHORS, POOL = 1000, 4000  # so the 95th percentile has fifty pairs beyond it


def near_neighbours(portfolio: Portfolio, factors: tuple[str, ...]) -> tuple[Codes, Codes, Floats] | None:
    """Sampled rows, the nearest unlike row to each, and the distances. None if no two rows differ."""
    pool = min(POOL, portfolio.rows)
    numbers, labels = [np.zeros(pool)], [np.zeros(pool)]
    for name in factors:
        factor = portfolio.factors[name]
        if not factor.coding.ordered:
            labels.append(factor.codes[:pool].astype(float))
            continue
        column = portfolio.frame[name].head(pool)
        values = column.fill_null(column.median() or 0).to_numpy()
        numbers.append(values / (np.ptp(values) or 1))
    number, label = np.column_stack(numbers), np.column_stack(labels)
    distance = cdist(number[:ANCHORS], number, "cityblock") + cdist(label[:ANCHORS], label, "hamming") * len(
        labels
    )
    distance[distance < TIE] = np.inf
    nearest = distance.min(axis=1)
    anchors = np.flatnonzero(np.isfinite(nearest))
    return (
        (anchors, first_largest(-distance.T)[anchors], nearest[anchors] / len(factors))
        if len(anchors)
        else None
    )
