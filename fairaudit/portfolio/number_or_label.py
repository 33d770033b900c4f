"""Tells a whole number that is really a label, such as a postcode, from one that is a quantity.

Cut into bands, such a label would lose all that it says about the price and the attribute, and pass.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fairaudit.portfolio.encode import BINS, QUANTILE_ROWS
from fairaudit.stats.arrays import Codes, Floats, totals

FEWEST_REPEATS = 3  # policies for each value; fewer may be one customer in several years
LONG_TAIL, SPARSE = 20, 5  # the largest value over the median; the mean gap between values
SMALLEST_JUMP, CLEAR = 0.01, 6  # a share of the variance, and standard errors


def first_rows(policy: Codes | None, rows: int) -> Codes:
    """One row for each policy in a random sample."""
    if policy is None:
        return np.arange(min(rows, QUANTILE_ROWS))
    return np.flatnonzero(np.diff(policy[:QUANTILE_ROWS], prepend=-1))


def is_label(numbers: pl.Series, witnesses: Sequence[Floats]) -> bool:
    """Whether a witness jumps from one value to the next, by more than it varies at one value."""
    values = numbers.to_numpy()
    known = ~np.isnan(values)
    if numbers.n_unique() <= BINS or (values[known] % 1).any():
        return False
    distinct, level, count = np.unique(values[known], return_inverse=True, return_counts=True)
    # A long, thin tail marks a quantity, such as a town's density, even where each value names one place.
    if distinct[-1] > LONG_TAIL * np.median(values[known]) > 0 and np.ptp(distinct) > SPARSE * len(distinct):
        return False
    repeated = count > 1
    if repeated.sum() <= BINS or count.mean() < FEWEST_REPEATS:
        return False
    size = count[repeated]
    weight = 1 / (1 / size[1:] + 1 / size[:-1])
    for witness in witnesses:
        centred = witness[known] - witness[known].mean()
        sums, squares = totals(level, centred)[repeated], totals(level, centred**2)[repeated]
        noise = (squares - sums**2 / size) / (size * (size - 1))
        # Each has mean nil along a smooth curve, and otherwise twice the variance between values.
        jumps = weight * (np.diff(sums / size) ** 2 - noise[1:] - noise[:-1])
        material = jumps.sum() / weight.sum() / 2 > SMALLEST_JUMP * centred.var()
        if material and jumps.mean() > CLEAR * jumps.std() / np.sqrt(len(jumps)):
            return True
    return False
