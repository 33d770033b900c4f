"""The firm's limit on how far any policy's price may move."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairaudit.stats.arrays import Floats
from fairaudit.stats.blends import Blends

EXTREMES = 50  # rows for each candidate and direction, on which the search watches the limit


@dataclass(frozen=True)
class MoveLimit:
    start: Floats  # the audited price, less any direct use of an attribute, which must go whatever it moves
    most: float

    def excess(self, price: Floats) -> float:
        """How far the largest move passes the limit. It is negative for a price within it."""
        ratio = price / self.start
        return float(max(ratio.max() - 1, 1 - ratio.min()) - self.most)

    def allows(self, price: Floats) -> bool:
        return self.excess(price) <= 0

    def quick_excess(self, book: Blends) -> Callable[[Floats], Floats]:
        """Close to `excess` for rows of weights: a blend moves most about where one of its parts does."""
        ends = min(EXTREMES, len(self.start) - 1)
        ranked = (np.argpartition(price / self.start, [ends, -ends]) for price in book.prices)
        rows = np.unique([np.r_[order[:ends], order[-ends:]] for order in ranked])
        ratios = book.at(rows) / self.start[rows]
        return lambda weights: np.asarray(abs(weights @ ratios - 1).max(axis=1) - self.most)
