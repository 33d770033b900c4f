"""Names for the arrays that pass between modules, and sums by level."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

Floats = NDArray[np.float64]
Codes = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
# An array in a record that an export holds as JSON.
Stored = Annotated[NDArray[Any], PlainValidator(np.asarray), PlainSerializer(np.ndarray.tolist)]

CHUNK = 1 << 17
CACHED_ROWS = 1 << 15  # a few columns of so many stay in the processor's cache from one step to the next
LARGEST_POWER = 700.0  # exp overflows at 709.8
FEW_ROWS = 4000  # up to so many, `np.bincount` has the least overhead
# What `totals` adds with. An audit puts a quicker loop here, from summing.py, which gives the same bits.
add_at: Callable[[Floats, Codes, Floats], None] = np.add.at


def chunks(rows: int, size: int = CHUNK) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def totals(codes: Codes, values: Floats, size: int = 0) -> Floats:
    """The sum of `values` at each level. There are `size` levels, or more if the codes go further."""
    # The loop checks no bounds, so unequal lengths and negative codes are left for bincount to refuse.
    if len(codes) <= FEW_ROWS or len(codes) != len(values) or (codes.dtype.kind == "i" and codes.min() < 0):
        return np.asarray(np.bincount(codes, values, size), dtype=np.float64)
    codes = codes.view(f"u{codes.itemsize}")
    sums = np.zeros(max(int(codes.max()) + 1, size))
    add_at(sums, codes, np.asarray(values, float))
    return sums


def cross(first: Codes, second: Codes, second_size: int) -> Codes:
    """One code for each pair of levels."""
    return np.asarray(np.multiply(first, second_size, dtype=np.intp) + second)


def in_order(codes: Codes) -> tuple[Codes, Codes]:
    """The rows by rising code, with ties in their own order; and their codes.

    Each row's number rides in its code's low bits, since a plain sort is several times quicker than argsort.

    >>> in_order(np.array([7, 2, 7, 0]))
    (array([3, 1, 0, 2]), array([0, 2, 7, 7]))
    """
    bits = len(codes).bit_length()
    if not len(codes) or int(codes.max()).bit_length() + bits > 63:
        return (order := np.argsort(codes, kind="stable")), codes[order]
    packed = np.left_shift(codes, bits, dtype=np.int64)
    packed |= np.arange(len(codes))
    packed.sort()
    return packed & (1 << bits) - 1, packed >> bits


def count_units(unit: Codes | None, codes: Codes, size: int) -> Codes:
    """How many distinct units have a row at each level. With no `unit`, each row is one."""
    if unit is not None:
        pairs = np.sort(cross(unit, codes, size))
        codes = pairs[np.r_[True, np.diff(pairs) != 0]] % size
    return np.bincount(codes, minlength=size)


def divide(top: Any, bottom: Any, otherwise: float = np.nan) -> Floats:
    top, bottom = np.asarray(top, float), np.asarray(bottom, float)
    out = np.full(np.broadcast(top, bottom).shape, otherwise, float)
    return np.divide(top, bottom, out=out, where=bottom != 0)
