"""Sums by level in a compiled loop: three times as quick as NumPy's, and other threads run meanwhile.

The lighter commands make too few sums to repay numba's start, so only an audit turns it on.
"""

import numpy as np

from fairaudit.stats import arrays
from fairaudit.stats.arrays import Codes, Floats
from fairaudit.stats.compiled import compiled


@compiled()
def _add(sums: Floats, codes: Codes, values: Floats) -> None:
    for row in range(len(codes)):
        sums[codes[row]] += values[row]


def _add_at(sums: Floats, codes: Codes, values: Floats) -> None:
    # A column may be read-only or strided, and the kernel would be compiled for each kind.
    codes, values = np.ascontiguousarray(codes).view(), np.ascontiguousarray(values).view()
    codes.flags.writeable = values.flags.writeable = False
    _add(sums, codes, values)


def use_compiled_totals() -> None:
    arrays.add_at = _add_at
