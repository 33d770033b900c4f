"""Whether a column with no fixed role, such as a factor, holds numbers or labels."""

import numpy as np
import polars as pl

from fairaudit.reading.levels import as_levels, distinct, to_levels
from fairaudit.reading.values import is_missing, refuse_values, to_label, to_number

# A column of this many different numbers is a quantity, and a few words in it are mistakes.
MANY_NUMBERS = 20
FEW_WORDS = 0.02
LIKE_A_NUMBER = r"^\P{L}*\d\P{L}*([eE][+-]?\d+)?\s*$"
LIKE_A_CODE = r"^\s*0\d+\s*$"
SAMPLE = 1_000


def by_content(
    series: pl.Series, place: str = "", decimal: str | None = None, *, all_text: bool = True
) -> pl.Series:
    """Float64 or an Enum. Text is numeric if every value is a number, with no leading zero as in 007.

    `all_text` says that the file has no types. One that has them chose text for a reason, so there a few
    values such as `£250` and `£500` are labels: a model may know them by those names.
    """
    if series.dtype.is_numeric():
        return to_number(series, place, strict=False)
    if series.dtype != pl.String:
        return to_levels(series, place)
    if _plain(series.head(SAMPLE)) and _plain(series) and not series.str.contains(LIKE_A_CODE).any():
        return to_number(series, place, decimal=decimal, strict=False)

    values, codes = distinct(series)
    numeric = values.str.contains(LIKE_A_NUMBER).fill_null(False)
    words = ~is_missing(values) & ~numeric
    many = numeric.sum() >= MANY_NUMBERS
    if many:
        likely = np.mean(words.to_numpy()[codes]) < FEW_WORDS
    else:
        named = values.str.contains(r"^\s*(?i:none|unknown)\s*$").any()
        likely = all_text and numeric.any() and not words.any() and not named
    if likely and not values.str.contains(LIKE_A_CODE).any():
        numbers = to_number(series, place, decimal=decimal, strict=False)
        unread = numbers.is_null() & ~is_missing(values).gather(codes)
        if not unread.any():
            return numbers
        if many and unread.sum() < FEW_WORDS * len(series):
            remedy = "Correct or blank such cells, or list the column in portfolio.categorical."
            refuse_values(series, unread, place, "a number like the rest", remedy)
    return as_levels(to_label(values, place), codes, place)


def _plain(text: pl.Series) -> bool:
    return text.cast(pl.Float64, strict=False).null_count() == text.null_count()
