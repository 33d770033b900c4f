"""What the audit asks of a model, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import polars as pl

from fairaudit.errors import Problem
from fairaudit.spec.schema import Predicts
from fairaudit.stats.arrays import Floats


class Model(Protocol):
    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that it reads, by the book's names."""

    @property
    def explain_rows(self) -> int:
        """How many rows it can explain in a second or two. Zero where it has no explanation."""

    def predict(self, frame: pl.DataFrame) -> Floats:
        """Annual rates."""

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        """SHAP values on the log scale, by input: they sum to the log rate, less a constant."""


@dataclass(frozen=True)
class Readings:
    """What a file may mean for a book. Whatever it leaves open, only `check_column` can settle."""

    models: Sequence[Model]  # one, unless the file can be scored in several ways
    doubts: Sequence[Problem] = ()  # why the first cannot be taken on trust
    unlisted: dict[str, int] = field(default_factory=dict)  # by input, the rows whose level it does not name


@runtime_checkable
class ModelFile(Model, Protocol):
    def readings(self, frame: pl.DataFrame) -> Readings:
        """Called once, with the whole book."""


@dataclass(frozen=True)
class Scored:
    """A model with its scores on the book, worked out once and shared between stages."""

    name: str
    model: Model
    predicts: Predicts
    price: Floats
    # For each attribute that it takes: each row's lowest and highest price over all the levels.
    flips: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    perils: dict[str, Floats] = field(default_factory=dict)  # each one's part of `price`; they sum to it
    out_of_fold: bool = False
    check_error: float | None = None  # the largest relative difference from `check_column`
    unlisted: dict[str, int] = field(default_factory=dict)  # as in Readings, where above zero
