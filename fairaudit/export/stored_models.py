"""How an export holds a model and a factor's levels, and how it scores them.

These records are a stored format: a field's name and meaning never change. They use none of the audit's
estimators, which are therefore free to.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

from fairaudit.portfolio.book import Coding
from fairaudit.portfolio.encode import encode
from fairaudit.stats.arrays import Codes, Floats, chunks

if TYPE_CHECKING:
    from lightgbm import Booster

Array = Annotated[NDArray[Any], PlainValidator(np.asarray), PlainSerializer(np.ndarray.tolist)]
WIDEST_IN_TREES = 101  # a factor with more levels is given to the trees as zero


@dataclass(frozen=True)
class StoredCoding:
    name: str
    labels: tuple[str, ...]  # the last is for missing and unseen values
    edges: tuple[float, ...] | None  # of a number: label k holds edges[k - 1] <= value < edges[k]


@dataclass(frozen=True)
class StoredLevels:
    coding: StoredCoding  # without the labels that few policies held
    codes: Array  # for each level that is left, the code by which the fitted models know it

    def encode(self, values: pl.Series) -> Codes:
        coding = Coding(self.coding.name, self.coding.labels, self.coding.edges)
        return self.codes.take(encode(coding, values))


@dataclass(frozen=True)
class StoredEffects:
    """A linear predictor: an intercept, and an effect for each level of each term."""

    intercept: float
    effects: tuple[Array, ...]

    def predict(self, terms: Sequence[Codes]) -> Floats:
        looked_up = (effect.take(codes) for effect, codes in zip(self.effects, terms, strict=True))
        return np.asarray(sum(looked_up, self.intercept))


@dataclass(frozen=True)
class StoredFit:
    """A model that the audit fitted. Its price is `scale` times the geometric mean of its folds' rates."""

    factors: tuple[str, ...]
    shapes: tuple[tuple[int, bool], ...]  # each factor's number of levels, and whether they are ordered
    tables: tuple[StoredEffects, ...]  # one for each fold
    trees: tuple[str | None, ...]  # likewise, as LightGBM's text
    scale: float

    @cached_property
    def _boosters(self) -> "list[Booster]":
        if not any(self.trees):
            return []
        from lightgbm import Booster

        return [Booster(model_str=text) for text in self.trees if text]

    def _features(self, columns: Sequence[Codes]) -> Floats:
        matrix = np.zeros((len(columns[0]), len(columns)))
        for j, (size, ordered) in enumerate(self.shapes):
            if size <= WIDEST_IN_TREES:
                matrix[:, j] = np.where(ordered & (columns[j] == size - 1), np.nan, columns[j])
        return matrix

    def predict(self, codes: Mapping[str, Codes]) -> Floats:
        total = np.zeros(len(codes[self.factors[0]]))
        for rows in chunks(len(total)):
            columns = [codes[name][rows] for name in self.factors]
            total[rows] = sum(table.predict(columns) for table in self.tables)
            for booster in self._boosters:
                total[rows] += booster.predict(self._features(columns), raw_score=True)
        return np.exp(total / len(self.tables)) * self.scale


@dataclass(frozen=True)
class StoredModel:
    entry: dict[str, Any]  # its keys in the spec; a file's path leads from the export's folder
    inputs: tuple[str, ...]  # the columns that it reads itself, and not through its parts
    learner: StoredFit | None = None  # of a `fit:` model
