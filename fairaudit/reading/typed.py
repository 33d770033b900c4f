"""Whether a column with no fixed role, such as a factor, holds numbers or labels."""

import re

import numpy as np
import polars as pl

from fairaudit.reading.levels import as_levels, distinct, to_levels
from fairaudit.reading.values import is_missing, refuse_broken, refuse_values, to_label, to_number
from fairaudit.stats.arrays import Codes

# A column of this many different numbers is a quantity, and a few words in it are mistakes.
MANY_NUMBERS = 20
FEW_WORDS = 0.02
LIKE_A_NUMBER = r"^\P{L}*\d\P{L}*([eE][+-]?\d+)?\s*$"
LIKE_A_CODE = r"^\s*0\d+\s*$"
SAMPLE = 1_000
CONTINUOUS = 100  # with more different numbers than this, labels would lose what the order says
QUANTITY = (
    r"values?|val|prices?|costs?|amounts?|amt|sum|insured|si|income|salary|turnover|limit|excess|premium"
    r"|mileage|miles|km|distance|density|population|score|index|power|bhp|hp|kw|cc|capacity|size|weight|kg"
    r"|age|years?|yr|months|days|length|height|speed|sqm|sqft|count|gbp|eur"
)


def named_as(name: str, words: str) -> bool:
    """Whether one of the words is in the name, be it written `VehValue`, `veh_value` or `Veh. value`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.search(rf"(?<![a-z])({words})(?![a-z])", spaced) is not None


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
    if values.str.starts_with("#").any():
        refuse_broken(series, place)
    numeric = values.str.contains(LIKE_A_NUMBER).fill_null(False)
    words = ~is_missing(values) & ~numeric
    many = numeric.sum() >= MANY_NUMBERS
    if many:
        likely = np.mean(words.to_numpy()[codes]) < FEW_WORDS
    else:
        named = values.str.contains(r"^\s*(?i:none|unknown)\s*$").any()
        likely = all_text and numeric.any() and not words.any() and not named
    # A fixed-width extract pads a quantity with zeros too.
    quantity = many and named_as(series.name, QUANTITY)
    coded = values.str.contains(LIKE_A_CODE).any() and not quantity
    if likely and not coded:
        numbers = to_number(series, place, decimal=decimal, strict=False)
        unread = numbers.is_null() & ~is_missing(values).gather(codes)
        if not unread.any():
            return numbers
        if many and unread.sum() < FEW_WORDS * len(series):
            remedy = "Correct or blank such cells, or list the column in portfolio.categorical."
            refuse_values(series, unread, place, "a number like the rest", remedy)
    if not coded:
        _refuse_spoilt_quantity(series, values, codes, place)
    return as_levels(to_label(values, place), codes, place)


def _refuse_spoilt_quantity(series: pl.Series, values: pl.Series, codes: Codes, place: str) -> None:
    """Hundreds of numbers with a word or a unit among them, such as POA or 1200cc, are not labels."""
    number = values.str.contains(r"^[\s£$€]*-?[\d,.]*\d\s*$").fill_null(False)
    known = ~is_missing(values)
    like = (
        values.str.contains(r"^[\s£$€]*\d[\d,.]* ?\p{L}*\s*$") if named_as(series.name, QUANTITY) else number
    )
    if like.sum() > max(CONTINUOUS, 0.9 * int(known.sum())):
        remedy = "Correct or blank such cells, or list the column in portfolio.categorical."
        refuse_values(series, (known & ~number).gather(codes), place, "a plain number", remedy)


def _plain(text: pl.Series) -> bool:
    return text.cast(pl.Float64, strict=False).null_count() == text.null_count()
