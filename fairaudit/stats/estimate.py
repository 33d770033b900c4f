"""Estimates with 95% intervals, and the block jackknife that gives most of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from fairaudit.stats.arrays import Floats, divide

BLOCKS = 100
Z95 = float(ndtri(0.975))
ROUNDING = 1e-7  # an effect this small is arithmetic noise, whatever its standard error


@dataclass(frozen=True)
class Estimate:
    """Arrays of one shape. `p` tests "no effect", two-sided. NaN means that the data cannot say."""

    value: Floats
    low: Floats
    high: Floats
    p: Floats

    def __getitem__(self, index: Any) -> "Estimate":
        return Estimate(*(np.atleast_1d(a[index]) for a in (self.value, self.low, self.high, self.p)))

    def through(self, rising: Callable[[Floats], Floats]) -> "Estimate":
        with np.errstate(over="ignore"):
            return Estimate(rising(self.value), rising(self.low), rising(self.high), self.p)

    def columns(self, name: str = "") -> dict[str, Floats]:
        prefix = f"{name}_" if name else ""
        return {name or "value": self.value, f"{prefix}low": self.low, f"{prefix}high": self.high}


def normal(value: Floats, error: Floats) -> Estimate:
    p = 2 * ndtr(-divide(abs(value), error, np.inf))
    return Estimate(value, value - Z95 * error, value + Z95 * error, np.where(abs(value) < ROUNDING, 1.0, p))


def jackknife(statistic: Callable[..., Floats], *sums: Floats, blocks: Any = BLOCKS) -> Estimate:
    """Leave out one block of policies (or of areas) at a time.

    Each of `sums` has a row for each block. `statistic` maps their totals, under a leading axis of
    replicates, to a figure for each replicate. `blocks` is how many of the blocks bear on each figure.
    The t law takes Satterthwaite's degrees of freedom, which fall when a few blocks dominate.
    """
    replicates = [np.concatenate([(total := s.sum(axis=0))[None], total - s]) for s in sums]
    with np.errstate(all="ignore"):
        figures = statistic(*replicates)
        figures = figures.reshape(len(figures), -1)
        value, squares = figures[0], (figures[1:] - figures[0]) ** 2
        count = len(squares)
        spread = squares.sum(axis=0)
        unevenness = np.maximum((squares**2).sum(axis=0) - spread**2 / count, 0)
        freedom = divide(2 * spread**2, unevenness, count)
        freedom = np.minimum(np.clip(freedom, 1, count - 1), np.where(blocks > 1, blocks - 1, np.nan))
        error = np.sqrt(spread * (count - 1) / count)
        half = stdtrit(freedom, 0.975) * error
        p = 2 * stdtr(freedom, -divide(abs(value), error, np.inf))
        return Estimate(value, value - half, value + half, np.where(abs(value) < ROUNDING, 1.0, p))


def holm(p: Floats, level: float = 0.05) -> float:
    """The p-value below which Holm's step-down procedure rejects."""
    cutoffs = level / np.arange(len(p), 0, -1)
    kept = np.flatnonzero(~(np.sort(p) < cutoffs))
    return float(cutoffs[kept[0]]) if len(kept) else level
