"""Estimates with 95% intervals, and the block jackknife that gives most of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from fairaudit.stats.arrays import Floats, divide

# A variance from B blocks has B - 1 degrees of freedom. At 100, Student's t is within 1.3% of the normal.
BLOCKS = 100
# One odd block leaves Satterthwaite's degrees of freedom at 2, where even 25 standard errors would raise no
# flag in a whole pack. Yet one block can put an estimate only about one standard error out.
FEWEST_FREEDOM = 3
SIGNIFICANCE = 0.05  # two-sided, of every test; intervals cover one less this
Z95 = float(ndtri(1 - SIGNIFICANCE / 2))
# A smaller effect is arithmetic noise, whatever its standard error. It is a penny in £100,000, and a
# hundred times what the ridge in stats/regression.py takes from a group with 1% of the exposure.
ROUNDING = 1e-7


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
        """The estimate of an increasing function of the figure, such as `np.exp`."""
        with np.errstate(over="ignore"):
            return Estimate(rising(self.value), rising(self.low), rising(self.high), self.p)

    def columns(self, name: str = "") -> dict[str, Floats]:
        prefix = f"{name}_" if name else ""
        return {name or "value": self.value, f"{prefix}low": self.low, f"{prefix}high": self.high}


def normal(value: Floats, error: Floats) -> Estimate:
    """Wald's interval and test (Wald, 1943): value ± 1.96 error, and p = 2 Φ(-|value| / error).

    >>> found = normal(np.array([0.3]), np.array([0.2]))
    >>> print(found.low.round(3), found.high.round(3), found.p.round(3))
    [-0.092] [0.692] [0.134]
    """
    p = 2 * ndtr(-divide(abs(value), error, np.inf))
    return Estimate(value, value - Z95 * error, value + Z95 * error, np.where(abs(value) < ROUNDING, 1.0, p))


def towards_nil(found: Estimate, owed: Floats) -> Estimate:
    """An estimate of which as much as `owed` may be bias. Its interval stretches that far, but only to nil.

    >>> found = towards_nil(normal(np.array([0.3]), np.array([0.05])), np.array([0.25]))
    >>> print(found.low.round(3), found.high.round(3), found.p.round(3))
    [-0.048] [0.398] [0.317]
    """
    owed = np.clip(np.nan_to_num(owed), np.minimum(found.value, 0), np.maximum(found.value, 0))
    sure = normal(found.value - owed, (found.high - found.value) / Z95)
    p = np.where(owed == 0, found.p, np.maximum(found.p, sure.p))
    return Estimate(found.value, found.low - np.maximum(owed, 0), found.high - np.minimum(owed, 0), p)


def jackknife(statistic: Callable[..., Floats], *sums: Floats, blocks: Any = BLOCKS) -> Estimate:
    """The delete-a-group jackknife (Kott, 2001): leave out one block of policies, or of areas, at a time.

    With s_b the squared change in the figure when block b of B is left out,

        variance = (B - 1) / B Σ s_b,    degrees of freedom = 2 (Σ s_b)² / Σ (s_b - mean s)².

    The degrees of freedom of Student's t are Satterthwaite's (1946), and fall when a few blocks dominate.

    Each of `sums` has a row for each block. `statistic` maps their totals, under a leading axis of
    replicates, to a figure for each replicate. `blocks` is how many of the blocks bear on each figure.

    A mean premium, from four blocks' premium and exposure. It is 100 ± 3.182 x 10 / √3:

    >>> premium, exposure = np.array([[90.0], [110], [90], [110]]), np.ones((4, 1))
    >>> found = jackknife(np.divide, premium, exposure)
    >>> print(found.value, found.low.round(1), found.high.round(1))
    [100.] [81.6] [118.4]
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
        freedom = np.minimum(
            np.clip(freedom, FEWEST_FREEDOM, count - 1), np.where(blocks > 1, blocks - 1, np.nan)
        )
        error = np.sqrt(spread * (count - 1) / count)
        half = stdtrit(freedom, 1 - SIGNIFICANCE / 2) * error
        p = 2 * stdtr(freedom, -divide(abs(value), error, np.inf))
        return Estimate(value, value - half, value + half, np.where(abs(value) < ROUNDING, 1.0, p))


def holm(p: Floats, weights: Floats | float = 1.0, level: float = SIGNIFICANCE) -> float:
    """Holm's (1979) step-down procedure rejects each p-value that is below this, times its weight.

    In order of p / weight, each is compared with level over the sum of its own weight and those of the
    rest, until one is not below it.

    >>> holm(np.array([0.001, 0.04, 0.03]))  # 0.001 is below 0.05 / 3, but 0.03 is not below 0.05 / 2
    0.025
    """
    order = np.argsort(p / weights, kind="stable")
    cutoffs = level / np.broadcast_to(weights, len(p))[order][::-1].cumsum()[::-1]
    kept = np.flatnonzero(~((p / weights)[order] < cutoffs))
    return float(cutoffs[kept[0]]) if len(kept) else level
