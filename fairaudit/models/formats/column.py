"""A model that the firm has already scored: a price column of the book."""

from dataclasses import dataclass

import polars as pl

from fairaudit.models.formats.features import numbers
from fairaudit.stats.arrays import Floats


@dataclass(frozen=True)
class ColumnModel:
    column: str
    place: str
    explain_rows = 0

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.column,)

    def predict(self, frame: pl.DataFrame) -> Floats:
        return numbers(frame[self.column], self.place).cast(pl.Float64).to_numpy()

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        raise NotImplementedError("A price column has no explanation of its own; see explain_rows.")
