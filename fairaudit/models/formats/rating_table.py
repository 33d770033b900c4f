"""A multiplicative tariff: a base rate, a relativity for each factor, and two-way interactions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem, Problems
from fairaudit.models.formats.features import listed, missing, numbers, positions
from fairaudit.models.formats.rating.entries import Entry
from fairaudit.models.formats.rating.sheets import Sheet
from fairaudit.stats.arrays import Codes, Floats


@dataclass(frozen=True)
class Axis:
    """A factor's slots: its levels or the intervals between its edges, then any other level, then missing."""

    column: str
    levels: Sequence[str] = ()
    edges: Sequence[float] = ()  # slot k holds edges[k - 1] <= value < edges[k]
    labels: Sequence[str] = ()  # each slot as the firm spells it; empty where it has no row

    @property
    def other(self) -> int:
        return len(self.edges) + 1 if self.edges else len(self.levels)

    @property
    def missing(self) -> int:
        return self.other + 1

    @property
    def size(self) -> int:
        return self.other + 2

    def slots(self, frame: pl.DataFrame, place: str) -> Codes:
        values = frame[self.column]
        if self.edges:
            values = numbers(values, place)
            slots = np.searchsorted(self.edges, values.to_numpy(), side="right")
        else:
            slots = (
                positions(values, self.levels).cast(pl.Int32).fill_null(self.other).to_numpy(writable=True)
            )
        slots[missing(values).to_numpy() & (bool(self.edges) | (slots == self.other))] = self.missing
        return slots


@dataclass(frozen=True)
class Term:
    axes: tuple[Axis, ...]  # one, or two for an interaction
    relativities: Floats  # by slot; NaN where the table has no price


class Origin(NamedTuple):
    """One of the firm's relativities: its cell and spelling, and the slots that it fills."""

    entry: Entry
    factors: tuple[str, ...] | None  # of its term; None for the base rate
    slots: tuple[slice, ...]
    relativity: float


@dataclass(frozen=True)
class Source:
    """The file that a table came from, for writing it back."""

    path: Path
    layout: str
    sheets: Sequence[Sheet]
    origins: Sequence[Origin]
    decimal: str | None
    logs: bool  # it holds log coefficients

    @property
    def suffix(self) -> str:
        return ".csv" if self.sheets[0].separator else ".xlsx"


@dataclass(frozen=True)
class RatingTable:
    base: float
    terms: Sequence[Term]
    place: str
    source: Source | None = field(default=None, repr=False, compare=False)
    explain_rows = 200_000

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(axis.column for term in self.terms for axis in term.axes))

    def _relativity(self, term: Term, frame: pl.DataFrame) -> Floats:
        relativity = term.relativities[tuple(axis.slots(frame, self.place) for axis in term.axes)]
        if (unrated := np.isnan(relativity)).any():
            column = term.axes[0].column
            values = listed(frame[column].filter(unrated))
            cause = f"Column '{column}' has values that the rating table does not rate: {values}."
            remedy = (
                "Add a row for each. The level (missing) rates empty values, and (other) unlisted levels."
            )
            raise InputError(Problem(self.place, cause, remedy))
        return np.asarray(relativity)

    def predict(self, frame: pl.DataFrame) -> Floats:
        price = np.full(frame.height, self.base)
        problems = Problems()
        for term in self.terms:
            # An absurd table can overflow, and the caller refuses a price that is not finite.
            with problems.gathered(), np.errstate(over="ignore", invalid="ignore"):
                price *= self._relativity(term, frame)
        problems.refuse()
        return price

    def unlisted(self, frame: pl.DataFrame) -> dict[str, int]:
        """By factor, the rows that `(other)` rates."""
        alone = [(term.axes[0], term.relativities) for term in self.terms if len(term.axes) == 1]
        return {
            axis.column: int(np.count_nonzero(axis.slots(frame, self.place) == axis.other))
            for axis, relativities in alone
            if not np.isnan(relativities[axis.other])
        }

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        """Exact Shapley values, against factors drawn independently from the rows given."""
        result = {name: np.zeros(frame.height) for name in self.inputs}
        for term in self.terms:
            effect = np.log(self._relativity(term, frame))
            if len(term.axes) == 1:
                result[term.axes[0].column] += effect - effect.mean()
                continue
            first, second = term.axes
            rows, columns = first.slots(frame, self.place), second.slots(frame, self.place)
            row_shares = np.bincount(rows, minlength=first.size) / frame.height
            column_shares = np.bincount(columns, minlength=second.size) / frame.height
            table = np.log(term.relativities)
            joint = effect - row_shares @ table @ column_shares
            lead = (table @ column_shares)[rows] - (row_shares @ table)[columns]
            result[first.column] += (joint + lead) / 2
            result[second.column] += (joint - lead) / 2
        return result
