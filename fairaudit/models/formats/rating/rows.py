"""A layout's entries as numbers, for the book's columns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fairaudit.errors import InputError, Problem, Problems
from fairaudit.models.formats.names import resolve
from fairaudit.models.formats.rating.entries import Entry, Layout, Typed, refuse
from fairaudit.reading.values import decimal_mark, to_label, to_number

MISSING, OTHER = "(missing)", "(other)"
OPEN = ("inf", "+inf", "-inf", "infinity", "-infinity")


class Side(NamedTuple):
    """What a row says of one factor: a level, or else the band low <= value < high."""

    column: str
    level: str | None
    low: float
    high: float
    label: str  # as the firm spells it


class Row(NamedTuple):
    entry: Entry
    sides: tuple[Side, ...]  # none for the base rate
    relativity: float

    def problem(self, place: str, cause: str, remedy: str) -> Problem:
        what = " by ".join(f"{side.column} {side.label}" for side in self.sides) or "base"
        return Problem(f"{place}, {self.entry.where} ({what})", cause, remedy)


class Numbers(NamedTuple):
    read: dict[str, float | None]  # by the text of each cell that should hold a number
    decimal: str | None

    def of(self, cell: object, place: str) -> float | None:
        if isinstance(cell, float | int) and not isinstance(cell, bool) and math.isfinite(cell):
            return float(cell)
        if not str(cell).strip():
            return None
        if (number := self.read.get(str(cell))) is None:
            raise InputError(
                Problem(
                    place,
                    f"'{str(cell)[:60]}' is not a number.",
                    "Correct the cell, and save a formula with its value.",
                )
            )
        return number


def read_numbers(entries: Sequence[Entry], place: str) -> Numbers:
    edges = (edge for entry in entries for side in entry.sides for edge in (side.low, side.high))
    cells = (*(entry.value for entry in entries), *edges)
    texts = pl.Series(
        "relativity", [cell for cell in cells if isinstance(cell, str) and cell[:1] not in "#"], pl.String
    )
    decimal = decimal_mark([texts])
    # A relativity of 1.125 is not over a thousand.
    assumed = decimal or (None if texts.str.contains(",", literal=True).any() else ".")
    numbers = to_number(texts, place, decimal=assumed, strict=False)
    return Numbers(dict(zip(texts, numbers, strict=True)), decimal)


def _side(typed: Typed, column: str, level: str | None, numbers: Numbers, place: str) -> Side:
    if (level is None) == ((typed.low, typed.high) == ("", "")):
        cause = f"'{column}' has {'both a level and' if level else 'neither a level nor'} a band."
        raise InputError(Problem(place, cause, "Fill in either the level, or one or both of from and to."))
    if level:
        special = level.casefold() in (MISSING, OTHER)
        return Side(column, level.casefold() if special else level, -math.inf, math.inf, typed.level)
    edges = [None if str(e).strip().casefold() in OPEN else numbers.of(e, place) for e in typed[2:]]
    low, high = -math.inf if edges[0] is None else edges[0], math.inf if edges[1] is None else edges[1]
    return Side(column, None, low, high, f"{low:.15g} to {high:.15g}")


def _fault(row: Row, nil: bool, place: str) -> Problem | None:
    if (typed := str(row.entry.value).strip()).startswith("+") and typed.endswith("%"):
        return row.problem(place, f"{typed} is a loading.", "Give the multiplier, such as 1.3 for +30%.")
    if not (row.relativity > 0 or (nil and row.relativity == 0)):
        cause = f"The relativity is {row.relativity:g}."
        remedy = (
            "Give a multiplier above zero, not a log coefficient. Only a table with a `peril` may hold 0."
        )
        return row.problem(place, cause, remedy)
    if len({side.column for side in row.sides}) < len(row.sides):
        return row.problem(place, "It pairs a factor with itself.", "Name two different factors.")
    return None


def in_logs(layout: Layout, numbers: Numbers, place: str) -> bool:
    """Factors side by side may hold log coefficients, with each base level at 0."""
    if layout.name != "side_by_side":
        return False
    values = (numbers.of(entry.value, f"{place}, {entry.where}") for entry in layout.entries)
    given = [value for value in values if value is not None]
    return min(given) < 0 or given.count(0) > given.count(1)


def read_rows(
    layout: Layout, numbers: Numbers, columns: Sequence[str], place: str, *, logs: bool, nil: bool
) -> list[Row]:
    sides = [side for entry in layout.entries for side in entry.sides]
    names, levels = (list(dict.fromkeys(side[n] for side in sides)) for n in (0, 1))
    book_names = dict(zip(names, resolve([str(name) for name in names], columns, place), strict=True))
    labels = dict(zip(levels, to_label(pl.Series(levels, dtype=pl.String)), strict=True))
    rows, problems = [], Problems()
    for entry in layout.entries:
        at = f"{place}, {entry.where}"
        with problems.gathered():
            given = [_side(s, book_names[s.factor], labels[s.level], numbers, at) for s in entry.sides]
            row = Row(entry, tuple(sorted(given, key=lambda side: side.column)), 1.0)
            if (value := numbers.of(entry.value, at)) is not None:
                row = row._replace(relativity=math.exp(min(value, 700)) if logs else value)
            elif len(given) < 2 or layout.name == "long":
                remedy = "Give a multiplier. Correct an error, and save a formula with its value."
                problems.append(row.problem(place, "The relativity is empty.", remedy))
            problems += filter(None, [_fault(row, nil, place)])
            rows.append(row)
    refuse(problems)
    return rows
