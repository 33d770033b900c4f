"""Label columns as Enums of sorted levels. Text is cleaned once a level, not once a row."""

import numpy as np
import polars as pl

from fairaudit import limits
from fairaudit.errors import InputError, Problem
from fairaudit.reading.values import BROKEN, is_null_word, refuse_broken, to_label
from fairaudit.stats.arrays import Codes


def distinct(series: pl.Series) -> tuple[pl.Series, Codes]:
    """The distinct values with a null after them, and each row's position among those."""
    if isinstance(series.dtype, pl.Enum):
        values, codes = series.dtype.categories, series.to_physical()
    elif series.dtype in (pl.String, pl.Categorical):
        # Categories of its own, since the global ones hold every label that the process has seen.
        categories = pl.Categories.random()
        coded = series.cast(pl.String).cast(pl.Categorical(categories))
        values, codes = categories.to_series(), coded.to_physical()
    else:
        values = series.drop_nulls().unique()
        codes = series.replace_strict(
            values, pl.Series(np.arange(len(values), dtype=np.uint32)), default=None
        )
    if codes.has_nulls():
        codes = codes.cast(pl.UInt32).fill_null(len(values))
    return values.alias(series.name).extend_constant(None, 1), codes.to_numpy()


def as_levels(labels: pl.Series, codes: Codes, place: str = "") -> pl.Series:
    """The Enum column whose rows are `labels[codes]`."""
    levels = labels.drop_nulls().unique().sort()
    if levels.str.contains(BROKEN).any():
        refuse_broken(labels.gather(codes), place)
    if len(levels) > limits.LEVELS:
        cause = f"Column '{labels.name}' has {len(levels):,} levels, past the limit of {limits.LEVELS:,}."
        raise InputError(Problem(place, cause, "Group its levels, or leave it out."))
    return labels.cast(pl.Enum(levels)).gather(codes)


def to_levels(series: pl.Series, place: str = "") -> pl.Series:
    values, codes = distinct(series)
    return as_levels(to_label(values, place), codes, place)


def tidy_levels(series: pl.Series, *, merge_case: bool) -> pl.Series:
    """Without the levels that no row has. `merge_case` spells each the way that most rows do."""
    values, codes = distinct(series)
    table = pl.DataFrame({"level": values, "rows": np.bincount(codes, minlength=len(values))})
    level = pl.col("level")
    if merge_case:
        level = (
            level.sort_by("rows", "level", descending=[True, False]).first().over(level.str.to_lowercase())
        )
    labels = table.select(pl.when(pl.col("rows") > 0).then(level)).to_series().alias(series.name)
    return series if labels.equals(values) else as_levels(labels, codes)


def without_null_words(series: pl.Series) -> pl.Series:
    """An Enum column with null for NA, NULL and their kin."""
    values, codes = distinct(series)
    words = is_null_word(values)
    return as_levels(values.set(words, None), codes) if words.any() else series
