"""Ties that survive rounding.

Equal prices come out a few bits apart after different arithmetic, or on another processor. Whatever sorts,
bands or chooses on them would turn those bits into a different result, so it goes through here.
"""

import numpy as np

from fairaudit.stats.arrays import Codes, Floats

# Figures are tied when they differ by less than this part of their size. It is ten thousand times what a
# chain of sums loses, and a hundredth of a penny in £100,000.
TIE = 1e-9


def rounded(values: Floats, bits: int = 24) -> Floats:
    """To so many significant bits; 24 still tell apart the pennies of £100,000.

    >>> print(0.1 + 0.2 == 0.3, rounded(np.array([0.1 + 0.2])) == rounded(np.array([0.3])))
    False [ True]
    """
    dropped = 53 - bits
    whole = np.ascontiguousarray(values, float).view(np.int64) + (1 << dropped - 1)
    whole &= -1 << dropped
    return whole.view(float)


def tied_levels(values: Floats, tie: float = TIE) -> tuple[Floats, Codes]:
    """The distinct values in order, and each one's place among them, as `np.unique` but for ties.

    >>> tied_levels(np.array([0.3, 0.7, 0.1 + 0.2]))
    (array([0.3, 0.7]), array([0, 1, 0]))
    """
    exact, place = np.unique(values, return_inverse=True)
    typical = abs(exact).mean()  # a figure near nil may be the difference of two large ones
    starts = np.r_[True, np.diff(exact) > tie * np.maximum(abs(exact[1:]), typical)]
    return exact[starts], (starts.cumsum() - 1).take(place)


def first_largest(values: Floats) -> Codes:
    """`argmax` down the first axis, for figures on a scale of about 1: the first of those tied for it."""
    return np.asarray((values >= values.max(axis=0) - TIE).argmax(axis=0))
