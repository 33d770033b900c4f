"""Whether a column with no fixed role, such as a factor, holds numbers or labels."""

import numpy as np
import polars as pl

from fairaudit.portfolio.cast import is_missing, refuse_values, to_label, to_number
from fairaudit.portfolio.levels import as_levels, distinct, to_levels

# A column of this many different numbers is a quantity, and a few words in it are mistakes.
MANY_NUMBERS = 20
FEW_WORDS = 0.02


def by_content(series: pl.Series, place: str = "", decimal: str | None = None) -> pl.Series:
    """Float64 or an Enum. Text is numeric if every value is a number, with no leading zero as in 007."""
    if series.dtype.is_numeric():
        return to_number(series, place, strict=False)
    if series.dtype != pl.String:
        return to_levels(series, place)
    values, codes = distinct(series)
    given = ~is_missing(values)
    numeric = values.str.contains(r"^[^\p{L}]*\d[^\p{L}]*([eE][+-]?\d+)?\s*$").fill_null(False)
    words = given & ~numeric
    word_share = np.mean(words.to_numpy()[codes]) if numeric.sum() >= MANY_NUMBERS else 1.0
    if numeric.any() and (not words.any() or word_share < FEW_WORDS) and not _codes(values):
        numbers = to_number(values, place, decimal=decimal, strict=False)
        unread = given & numbers.is_null()
        if not unread.any():
            return numbers.gather(codes)
        if numbers.count() >= MANY_NUMBERS and np.mean(unread.to_numpy()[codes]) < FEW_WORDS:
            remedy = "Correct or blank such cells, or list the column in portfolio.categorical."
            refuse_values(series, unread.gather(codes), place, "a number like the rest", remedy)
    return as_levels(to_label(values, place), codes, place)


def _codes(values: pl.Series) -> bool:
    return values.str.contains(r"^\s*0\d+\s*$").any()
