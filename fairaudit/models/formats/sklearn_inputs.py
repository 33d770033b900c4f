"""The book's columns in the types that a pipeline may have been trained on. Its file does not record them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import polars as pl

from fairaudit.models.formats.features import Feature, distinct, missing
from fairaudit.models.formats.levels import as_number
from fairaudit.stats.arrays import Floats

Kind = Literal["int64", "Int64", "float64", "bool", "text", "levels", "category"]
NUMBERS: tuple[Kind, ...] = ("int64", "Int64", "float64")


def _labels(values: pl.Series) -> list[str] | None:
    return None if values.dtype.is_numeric() else sorted(distinct(values).cast(pl.String))


def possible_kinds(values: pl.Series) -> list[Kind]:
    """Likeliest first, which is as pandas would read the column."""
    gaps = missing(values)
    known = values.filter(~gaps)
    labels = _labels(known)
    numbers = (
        known.cast(pl.Float64) if labels is None else pl.Series(map(as_number, labels), dtype=pl.Float64)
    )
    if numbers.has_nulls():
        return ["text"]
    if not (numbers == numbers.round()).all():
        return ["float64", "text"]
    if gaps.any():
        return ["float64", "Int64", "text"]
    return (
        ["int64", "float64", "bool", "text"]
        if numbers.is_in([0.0, 1.0]).all()
        else ["int64", "float64", "text"]
    )


@dataclass(frozen=True)
class Input:
    """A column as numbers or codes, which can be mixed between rows, and the way back to its values."""

    feature: Feature
    empty: Any = np.nan  # what the pipeline knows a missing level as

    @classmethod
    def of(cls, values: pl.Series) -> "Input":
        return cls(Feature(values.name, _labels(values)))

    def _decoded(self, table: Sequence[object], codes: Floats, dtype: type) -> Any:
        return np.array([*table, self.empty], dtype=dtype)[np.nan_to_num(codes, nan=-1).astype(int)]

    def values(self, codes: Floats, kind: Kind) -> Any:
        levels = self.feature.levels
        if levels is not None and kind == "category":
            return pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), list(levels))
        if levels is not None and kind in ("levels", "text"):
            # Text stays as objects, since pandas would turn a None that the encoder knows into NaN.
            column = pd.Series(self._decoded(levels, codes, object), dtype=object)
            return column if levels and isinstance(levels[0], str) else column.infer_objects()
        numbers = pd.Series(
            codes if levels is None else self._decoded([*map(as_number, levels)], codes, float)
        )
        if kind == "text":
            return numbers.map("{:.15g}".format, na_action="ignore").astype(object)
        # A flip may set a whole number to a band's median.
        return numbers if kind == "float64" else numbers.round().astype(kind)
