"""The prices of a format 2 export: for each method, a rating table, times one of the firm's models or alone.

Firms hold such exports, so a field's name and meaning never change.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

from fairaudit.models.formats.rating_table import Axis, RatingTable, Term
from fairaudit.stats.arrays import Floats

# JSON has no NaN, so a slot with no price is null.
Relativities = Annotated[
    NDArray[Any], PlainValidator(lambda cells: np.array(cells, float)), PlainSerializer(np.ndarray.tolist)
]


@dataclass(frozen=True)
class StoredAxis:
    """Its slots are its levels or the intervals between its edges, then any other level, then missing."""

    column: str
    levels: tuple[str, ...]
    edges: tuple[float, ...]

    @property
    def axis(self) -> Axis:
        return Axis(self.column, self.levels, self.edges)


@dataclass(frozen=True)
class StoredTerm:
    axes: tuple[StoredAxis, ...]
    relativities: Relativities


@dataclass(frozen=True)
class StoredTable:
    model: str | None  # whose price it multiplies; None where it is the whole tariff
    base: float
    terms: tuple[StoredTerm, ...]

    @property
    def inputs(self) -> set[str]:
        return {axis.column for term in self.terms for axis in term.axes}

    def _table(self, place: str) -> RatingTable:
        terms = [Term(tuple(each.axis for each in term.axes), term.relativities) for term in self.terms]
        return RatingTable(self.base, terms, place)

    def price(self, policies: pl.DataFrame, models: Mapping[str, Floats], place: str) -> Floats:
        return self._table(place).predict(policies) * (models[self.model] if self.model else 1)

    def unlisted(self, policies: pl.DataFrame, place: str) -> dict[str, int]:
        """By factor, the policies that its `(other)` row prices."""
        return {name: rows for name, rows in self._table(place).unlisted(policies).items() if rows}


@dataclass(frozen=True)
class TabledTariff:
    tables: dict[str, StoredTable]  # by method

    def models_for(self, method: str) -> list[str]:
        return [model] if (model := self.tables[method].model) else []
