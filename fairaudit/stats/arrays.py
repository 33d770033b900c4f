"""Names for the arrays that pass between modules, and sums by level."""

from collections.abc import Iterator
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
LARGEST_POWER = 700.0  # exp overflows at 709.8


def chunks(rows: int) -> Iterator[slice]:
    return (slice(start, min(start + CHUNK, rows)) for start in range(0, rows, CHUNK))


def totals(codes: Codes, values: Floats, size: int = 0) -> Floats:
    """The sum of `values` at each level."""
    if len(codes) <= 8 * CHUNK or not 0 < size <= CHUNK // 8:
        return np.asarray(np.bincount(codes, values, size), dtype=np.float64)
    # bincount first copies its codes as 64-bit integers, and that is quicker a piece at a time.
    parts = [np.bincount(codes[rows], values[rows], size) for rows in chunks(len(codes))]
    width = max(map(len, parts))
    return np.sum([np.pad(part, (0, width - len(part))) for part in parts], axis=0)


def cross(first: Codes, second: Codes, second_size: int) -> Codes:
    """One code for each pair of levels."""
    return first.astype(np.intp) * second_size + second


def count_units(unit: Codes | None, codes: Codes, size: int) -> Codes:
    """How many distinct units have a row at each level. With no `unit`, each row is one."""
    if unit is not None:
        pairs = np.sort(cross(unit, codes, size))
        codes = pairs[np.r_[True, np.diff(pairs) != 0]] % size
    return np.bincount(codes, minlength=size)


def divide(top: Any, bottom: Any, otherwise: float = np.nan) -> Floats:
    top, bottom = np.broadcast_arrays(np.asarray(top, float), np.asarray(bottom, float))
    return np.divide(top, bottom, out=np.full(top.shape, otherwise, float), where=bottom != 0)
