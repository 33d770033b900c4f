"""The book's columns as a model wants them: numbers, or positions among its own levels.

Every library scores a level that it has never seen without complaint, so the checks are made here.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem, Problems
from fairaudit.models.formats.levels import as_number, match_levels
from fairaudit.reading.values import is_null_word
from fairaudit.stats.arrays import Floats

CHUNK_CELLS = 4_000_000  # 32 MB of floats at a time, whatever the size of the book
LEVELS_SHOWN = 5


@dataclass(frozen=True)
class Feature:
    column: str
    levels: Sequence[object] | None = None  # in the model's order; None for a number
    takes_missing: bool = True


def distinct(values: pl.Series) -> pl.Series:
    found = values.drop_nulls().unique()
    return found.drop_nans() if found.dtype.is_float() else found


def translate(values: pl.Series, old: pl.Series, new: pl.Series) -> pl.Series:
    """`values` with each of `old` replaced by its partner in `new`, and anything else null."""
    if old.is_empty():
        return pl.Series(values.name, dtype=new.dtype).extend_constant(None, len(values))
    if isinstance(values.dtype, pl.Enum):
        table = pl.Series(values.name, dtype=new.dtype).extend_constant(None, len(values.dtype.categories))
        return table.scatter(old.to_physical(), new).gather(values.to_physical())
    return values.replace_strict(old, new, default=None, return_dtype=new.dtype)


def listed(values: pl.Series) -> str:
    """The commonest of some offending values, with their count: `'Van', 'Bus' (12 rows)`."""
    counts = values.rename("value").value_counts().sort("count", "value", descending=[True, False])
    shown = ["an empty value" if value is None else f"'{value}'" for value in counts["value"][:LEVELS_SHOWN]]
    more = f" and {len(counts) - LEVELS_SHOWN:,} more" if len(counts) > LEVELS_SHOWN else ""
    return f"{', '.join(shown)}{more} ({len(values):,} {'row' if len(values) == 1 else 'rows'})"


def numbers(values: pl.Series, place: str) -> pl.Series:
    """A column that the model takes as a number, though the book may hold it as labels."""
    if values.dtype.is_integer() or values.dtype.is_float():
        return values
    if values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null):
        return values.cast(pl.Float64)
    labels = distinct(values)
    parsed = pl.Series([as_number(label) for label in labels], dtype=pl.Float64)
    result = translate(values, labels, parsed)
    if parsed.has_nulls() and (unread := result.is_null() & ~missing(values)).any():
        text = listed(values.filter(unread))
        cause = f"The model takes '{values.name}' as a number, but the book has {text}."
        remedy = "Give the column as the model saw it in training, or give the model's scores as a `column`."
        raise InputError(Problem(place, cause, remedy))
    return result


def positions(values: pl.Series, levels: Sequence[object]) -> pl.Series:
    """Each row's position among the levels; null where it is missing or matches none."""
    labels = distinct(values)
    dtype = pl.Int16 if len(levels) < 2**15 else pl.Int32
    return translate(values, labels, pl.Series(match_levels(labels, levels), dtype=dtype))


def missing(values: pl.Series) -> pl.Series:
    """With the rows that hold a word such as NA or NULL. A model may still have that as a level."""
    if values.dtype in (pl.String, pl.Enum):
        labels = distinct(values)
        return values.is_in(labels.filter(is_null_word(labels.cast(pl.String))).implode()).fill_null(True)
    return values.is_nan().fill_null(True) if values.dtype.is_float() else values.is_null()


def other_codes(values: pl.Series, codes: Iterable[int]) -> pl.Series:
    """The rows that have a code, and none of these."""
    given = values.cast(pl.Float64).drop_nulls().drop_nans()
    return given.filter(~given.is_in([float(code) for code in codes]))


def unseen_levels(values: pl.Series, place: str) -> Problem:
    cause = f"Column '{values.name}' has levels that the model has never seen: {listed(values)}."
    return Problem(place, cause, "Map them to the model's levels, or leave them out with `portfolio.filter`.")


def encode(frame: pl.DataFrame, features: Sequence[Feature], place: str) -> pl.DataFrame:
    """One compact numeric column for each feature, in the model's order."""
    encoded = {}
    problems = Problems()
    for index, feature in enumerate(features):
        values = frame[feature.column]
        if feature.levels is None:
            with problems.gathered():
                encoded[str(index)] = numbers(values, place)
            continue
        encoded[str(index)] = codes = positions(values, feature.levels)
        unseen = codes.is_null() & ~missing(values) if feature.takes_missing else codes.is_null()
        if unseen.any():
            problems.append(unseen_levels(values.filter(unseen), place))
    problems.refuse()
    return pl.DataFrame(encoded)


def matrix(encoded: pl.DataFrame) -> Floats:
    return encoded.cast(pl.Float64).to_numpy(order="c", writable=True)


def in_chunks(encoded: pl.DataFrame, score: Callable[[pl.DataFrame], Floats]) -> Floats:
    scores = np.empty(encoded.height)
    step = max(1, CHUNK_CELLS // max(1, encoded.width))
    for start in range(0, encoded.height, step):
        scores[start : start + step] = score(encoded.slice(start, step))
    return scores
