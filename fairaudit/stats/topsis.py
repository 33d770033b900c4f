"""TOPSIS (Hwang and Yoon, 1981): rank options by their nearness to the ideal, against the worst."""

from dataclasses import dataclass

import numpy as np

from fairaudit.stats.arrays import Flags, Floats, divide


@dataclass(frozen=True)
class Ranking:
    weighted: Floats  # options x objectives, normalised and weighted
    ideal: Floats
    worst: Floats
    to_ideal: Floats
    to_worst: Floats
    closeness: Floats

    @property
    def pick(self) -> int:
        return int(self.closeness.argmax())


def topsis(scores: Floats, weights: Floats, benefit: Flags, scale: Floats | None = None) -> Ranking:
    """`scores` is options x objectives. Each objective is divided by its `scale`: classically, its length.

    Closeness is d⁻ / (d⁺ + d⁻), for the weighted Euclidean distances d⁺ to the ideal and d⁻ to the worst.
    Here the second option gives up a little Gini for half the unfairness:

    >>> found = topsis(np.array([[0.30, 0.10], [0.28, 0.05]]), np.ones(2), np.array([True, False]))
    >>> print(found.closeness.round(2), found.pick)
    [0.1 0.9] 1

    It would do so for half of a tiny unfairness too. On a fixed scale, it does not:

    >>> scores, benefit = np.array([[0.30, 0.001], [0.28, 0.0005]]), np.array([True, False])
    >>> [topsis(scores, np.ones(2), benefit, scale).pick for scale in (None, np.array([0.01, 0.05]))]
    [1, 0]
    """
    scale = np.linalg.norm(scores, axis=0) if scale is None else scale
    weighted = divide(scores, scale, 0) * divide(weights, weights.sum(), 0)
    low, high = weighted.min(axis=0), weighted.max(axis=0)
    ideal, worst = np.where(benefit, high, low), np.where(benefit, low, high)
    to_ideal, to_worst = (np.linalg.norm(weighted - end, axis=1) for end in (ideal, worst))
    return Ranking(weighted, ideal, worst, to_ideal, to_worst, divide(to_worst, to_ideal + to_worst, 1))
