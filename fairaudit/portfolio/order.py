"""Puts a book's rows in the order of a seeded hash, so that the file's own order changes nothing.

The hash is splitmix64, written out here because the libraries' hashes change between versions, and
folds that moved with an upgrade would move every figure.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairaudit import limits
from fairaudit.reading.levels import distinct
from fairaudit.stats.arrays import Codes, Flags

Hashes = NDArray[np.uint64]
GOLDEN = 0x9E3779B97F4A7C15
CHUNK = 1 << 15  # small enough to stay in cache between the steps of the mix
ROW_BITS = limits.ROWS.bit_length()


def hashed_order(
    frame: pl.DataFrame, id_column: str | None, content: list[str], seed: int
) -> tuple[Codes, Codes | None]:
    """The file's rows in their new order, and each one's policy unless all differ.

    A row with no id goes by its `content` columns, and by its number among the rows that share them.
    """
    ids = frame[id_column] if id_column else pl.repeat(None, frame.height, dtype=pl.Int64, eager=True)
    keys = np.zeros(frame.height, np.uint64)
    if ids.count():
        keys = _hash_text(ids) if ids.dtype == pl.String else ids.fill_null(0).to_numpy().astype(np.uint64)
    if ids.has_nulls():
        unnamed = ids.is_null()
        keys[unnamed.to_numpy()] = _content_keys(frame.filter(unnamed) if ids.count() else frame, content)
    keys = mix(keys ^ mix(np.array([seed], np.uint64)))
    order, repeats = _sort(keys, frame)
    return order, (np.cumsum(~repeats, dtype=np.int32) - 1 if repeats.any() else None)


def mix(state: Hashes) -> Hashes:
    """One step of splitmix64, in place."""
    for start in range(0, len(state), CHUNK):
        part = state[start : start + CHUNK]
        part += np.uint64(GOLDEN)
        part ^= part >> np.uint64(30)
        part *= np.uint64(0xBF58476D1CE4E5B9)
        part ^= part >> np.uint64(27)
        part *= np.uint64(0x94D049BB133111EB)
        part ^= part >> np.uint64(31)
    return state


def _content_keys(frame: pl.DataFrame, content: list[str]) -> Hashes:
    keys = _hash_rows(frame, content, exact=False)
    order, repeats = _sort(keys, frame)
    rows = np.arange(len(keys), dtype=np.uint32)
    occurrence = rows - np.maximum.accumulate(np.where(repeats, 0, rows))
    keys[order[repeats]] += occurrence[repeats].astype(np.uint64) * np.uint64(GOLDEN)
    return keys


def _sort(keys: Hashes, frame: pl.DataFrame) -> tuple[Codes, Flags]:
    """The order by key and then by content, and which places repeat the key before them."""
    # Sorting each key's high bits with the row number in its low bits is several times faster than argsort.
    low = np.uint64((1 << ROW_BITS) - 1)
    packed = keys & ~low
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    order = (packed & low).astype(np.uint32)
    packed >>= np.uint64(ROW_BITS)
    same = packed[1:] == packed[:-1]
    del packed
    tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
    repeats = np.zeros(len(keys), bool)
    if len(tied):
        rows = order[tied]
        some = frame[rows] if len(rows) * 8 < len(keys) else frame
        hashes = [_hash_rows(some, frame.columns, exact=exact) for exact in (False, True)]
        by = [keys[rows], *(each[rows] if some is frame else each for each in hashes)]
        names = ["key", "roughly", "exactly"]
        ranks = pl.DataFrame(by, names, orient="col").select(pl.arg_sort_by(names, maintain_order=True))
        order[tied] = rows = rows[ranks.to_series().to_numpy()]
        repeats[tied[1:]] = np.diff(keys[rows]) == 0
    return order, repeats


def _hash_rows(frame: pl.DataFrame, columns: Iterable[str], *, exact: bool) -> Hashes:
    """Unless `exact`, it overlooks letter case and the last digits of a number, which a spreadsheet drops."""
    state = np.zeros(frame.height, np.uint64)
    for name in sorted(columns):
        state ^= _hash_values(frame[name], exact)
        mix(state)
    return state


def _hash_values(series: pl.Series, exact: bool) -> Hashes:
    if series.dtype == pl.String:
        return _hash_text(series if exact else series.str.to_lowercase())
    if isinstance(series.dtype, pl.Enum):
        levels, codes = distinct(series)
        return _hash_values(levels, exact)[codes]
    # Adding zero copies the values, and turns -0.0 into 0.0.
    bits = (series.to_physical().cast(pl.Float64).fill_null(np.inf).to_numpy() + 0.0).view(np.uint64)
    if not exact:
        bits += np.uint64(1 << 28)
        bits >>= np.uint64(29)
    return bits


def _hash_text(text: pl.Series) -> Hashes:
    return np.concatenate([_hash_bytes(text.slice(n, CHUNK * 4)) for n in range(0, len(text), CHUNK * 4)])


def _hash_bytes(text: pl.Series) -> Hashes:
    """Mixes in each value's UTF-8, eight bytes at a time."""
    text = text.fill_null("")
    left = text.str.len_bytes().to_numpy().astype(np.int64)
    starts = np.cumsum(left) - left
    content = text.str.join("").item().encode() + bytes(8)
    words = np.ndarray(len(content) - 7, "<u8", content, strides=(1,))
    masks = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)
    state = mix(left.astype(np.uint64))
    rows, done = np.flatnonzero(left), 0
    while len(rows):
        state[rows] = mix(
            state[rows] ^ (words[starts[rows] + done] & masks[np.minimum(left[rows] - done, 8)])
        )
        done += 8
        rows = rows[left[rows] > done]
    return state
