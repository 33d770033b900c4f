"""Reads a rating table from its long layout: one relativity a row. docs/models.md describes it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.models.formats.levels import match_levels
from fairaudit.models.formats.names import resolve
from fairaudit.models.formats.rating_table import Axis, RatingTable, Term
from fairaudit.reading.table import read_table
from fairaudit.reading.values import decimal_mark, to_label, to_number
from fairaudit.spec.suggest import listing, nearest

SIDE = ("factor", "level", "from", "to")
LABELS = ("factor", "level", "factor_2", "level_2")
NUMBERS = ("from", "to", "from_2", "to_2", "relativity")
BASE = ("base", "base rate", "base_rate")
MISSING, OTHER = "(missing)", "(other)"
MOST_CELLS = 10_000_000
MOST_PROBLEMS = 20


class Side(NamedTuple):
    """What a row says of one factor: a level, or else the band low <= value < high."""

    column: str
    level: str | None
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.column} {self.level or f'{self.low:g} to {self.high:g}'}"


class Row(NamedTuple):
    number: int
    sides: tuple[Side, ...]  # none for the base rate
    relativity: float

    def problem(self, place: str, cause: str, remedy: str) -> Problem:
        what = " by ".join(map(str, self.sides)) or "base"
        return Problem(f"{place}, data row {self.number} ({what})", cause, remedy)


def _refuse(problems: Sequence[Problem]) -> None:
    if problems:
        raise InputError(*problems[:MOST_PROBLEMS])


def _cells(path: Path, place: str) -> pl.DataFrame:
    table = read_table(path)
    text = {"_".join(name.casefold().split()): table[name] for name in table.columns}
    absent = [name for name in (*LABELS, *NUMBERS) if name not in text]
    # Other columns are notes, but a misspelt heading would drop a band's edge or half an interaction.
    doubtful = [
        f"'{name}'"
        for name in text
        if name not in (*LABELS, *NUMBERS) and (nearest(name, absent) or name.rstrip("_0123456789") in SIDE)
    ]
    if doubtful or len(text) < table.width or {"factor", "relativity"} & set(absent):
        cause = f"A rating table cannot be headed {', '.join(doubtful) or listing(table.columns)}."
        remedy = "Use factor, level, from, to, factor_2, level_2, from_2, to_2 and relativity, each once."
        raise InputError(Problem(place, cause, remedy))
    blank = pl.Series(dtype=pl.String).extend_constant(None, table.height)
    decimal = decimal_mark(text[name] for name in NUMBERS if name in text)
    return pl.DataFrame(
        {name: to_label(text.get(name, blank), place) for name in LABELS}
        | {name: to_number(text.get(name, blank), place, decimal=decimal) for name in NUMBERS}
    )


def _side(column: str, level: str | None, low: float | None, high: float | None, place: str) -> Side:
    if (level is None) == (low is None and high is None):
        cause = f"'{column}' has {'both a level and' if level else 'neither a level nor'} a band."
        raise InputError(Problem(place, cause, "Fill in either the level, or one or both of from and to."))
    if low is not None and high is not None and low >= high:
        cause = f"The band of '{column}' from {low:g} to {high:g} is empty."
        raise InputError(
            Problem(place, cause, "A band includes `from` and excludes `to`, so `to` is larger.")
        )
    if level and level.casefold() in (MISSING, OTHER):
        level = level.casefold()
    return Side(column, level, -math.inf if low is None else low, math.inf if high is None else high)


def _is_base(factor: str | None, *rest: object) -> bool:
    return (factor or "").casefold() in BASE and all(cell is None for cell in rest)


def _rows(cells: pl.DataFrame, columns: Sequence[str], place: str) -> list[Row]:
    first = cells.select(SIDE).rows()
    second = cells.select(f"{name}_2" for name in SIDE).rows()
    names = list(dict.fromkeys(side[0] for side in first + second if side[0] and not _is_base(*side)))
    book_names = dict(zip(names, resolve(names, columns, place), strict=True))
    rows, problems = [], []
    for number, (one, two, relativity) in enumerate(zip(first, second, cells["relativity"], strict=True), 1):
        at = f"{place}, data row {number}"
        given = [one, two] if any(cell is not None for cell in two) else [] if _is_base(*one) else [one]
        if any(side[0] is None or _is_base(*side) for side in given):
            problems.append(
                Problem(at, "It names no factor.", "Name the factor on every row, and in each pair.")
            )
            continue
        try:
            sides = [_side(book_names[factor], level, low, high, at) for factor, level, low, high in given]
        except InputError as error:
            problems += error.problems
            continue
        row = Row(number, tuple(sorted(sides, key=lambda side: side.column)), relativity)
        if relativity is None or relativity <= 0:
            cause = f"The relativity is {'empty' if relativity is None else format(relativity, 'g')}."
            problems.append(row.problem(place, cause, "Give a multiplier above zero, not a log coefficient."))
        elif len({side.column for side in sides}) < len(sides):
            problems.append(
                row.problem(place, "It pairs a factor with itself.", "Name two different factors.")
            )
        rows.append(row)
    _refuse(problems)
    return rows


def _axis(rows: Sequence[Row], index: int, place: str) -> Axis:
    sides = [row.sides[index] for row in rows]
    edges = sorted({edge for side in sides for edge in (side.low, side.high) if math.isfinite(edge)})
    # Spellings that differ only in case are one level, so the second is reported as a duplicate.
    levels = {side.level.casefold(): side.level for side in sides if side.level not in (None, MISSING, OTHER)}
    stray = [row for row in rows if edges and row.sides[index].level not in (None, MISSING)]
    cause, remedy = (
        "The factor has both bands and levels.",
        "Use one or the other; only (missing) joins bands.",
    )
    _refuse([row.problem(place, cause, remedy) for row in stray[:1]])
    return Axis(sides[0].column, tuple(levels.values()), tuple(edges))


def _spans(axis: Axis, sides: Sequence[Side]) -> list[slice]:
    """The slots that each row covers."""
    slots = {level.casefold(): slot for slot, level in enumerate(axis.levels)}
    slots |= {OTHER: axis.other, MISSING: axis.missing}
    bounds = {edge: slot for slot, edge in enumerate((-math.inf, *axis.edges, math.inf))}
    return [
        slice(bounds[side.low], bounds[side.high])
        if side.level is None
        else slice(slots[side.level.casefold()], slots[side.level.casefold()] + 1)
        for side in sides
    ]


def _gaps(rows: Sequence[Row], place: str) -> list[Problem]:
    bands = sorted((row for row in rows if row.sides[0].level is None), key=lambda row: row.sides[0].low)
    return [
        below.problem(
            place,
            f"No band covers {below.sides[0].high:g} up to {above.sides[0].low:g}.",
            f"A band excludes its `to`, so end this one at {above.sides[0].low:g}, or add the missing band.",
        )
        for below, above in pairwise(bands)
        if below.sides[0].high < above.sides[0].low
    ]


def _term(rows: Sequence[Row], place: str) -> Term:
    axes = tuple(_axis(rows, index, place) for index in range(len(rows[0].sides)))
    shape = tuple(axis.size for axis in axes)
    if math.prod(shape) > MOST_CELLS:
        cause = f"The interaction spans {math.prod(shape):,} cells, past the limit of {MOST_CELLS:,}."
        _refuse([rows[0].problem(place, cause, "Group its levels, or give the prices as a `column`.")])
    # An unlisted pair has no effect, but an unlisted level has no price.
    relativities = np.full(shape, np.nan if len(axes) == 1 else 1.0)
    filled_by = np.zeros(shape, dtype=np.int32)
    spans = [_spans(axis, [row.sides[index] for row in rows]) for index, axis in enumerate(axes)]
    problems = []
    for row, cells in zip(rows, zip(*spans, strict=True), strict=True):
        if earlier := filled_by[cells].max():
            clash = "repeats" if all(side.level for side in row.sides) else "overlaps"
            problems.append(row.problem(place, f"It {clash} data row {earlier}.", "Rate each value once."))
        relativities[cells], filled_by[cells] = row.relativity, row.number
    _refuse(problems or (_gaps(rows, place) if len(axes) == 1 else []))
    return Term(axes, relativities)


def _unknown_in_pair(
    rows: Sequence[Row], own_rows: dict[tuple[str, ...], list[Row]], place: str
) -> list[Problem]:
    """A misspelt level in an interaction would match no policy, and leave every price looking right."""
    problems = []
    for index, column in enumerate(side.column for side in rows[0].sides):
        if (column,) not in own_rows:
            cause = f"'{column}' is rated only in an interaction."
            problems.append(rows[0].problem(place, cause, "Give it rows of its own, if only at 1."))
            continue
        known = [level for row in own_rows[column,] if (level := row.sides[0].level)]
        if OTHER in known or len(known) < len(own_rows[column,]):
            continue
        named = [row for row in rows if row.sides[index].level not in (None, MISSING, OTHER)]
        matches = match_levels((row.sides[index].level for row in named), known)
        cause, remedy = f"The level is not among the rows of '{column}' alone.", "Spell it as it is there."
        problems += [
            row.problem(place, cause, remedy) for row, at in zip(named, matches, strict=True) if at is None
        ]
    return problems


def read_rating_table(path: Path, columns: Sequence[str], place: str) -> RatingTable:
    place = f"{place}, {path.name}"
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in _rows(_cells(path, place), columns, place):
        groups.setdefault(tuple(side.column for side in row.sides), []).append(row)
    bases = groups.pop((), [])
    problems = [row.problem(place, "It is a second base rate.", "Keep one.") for row in bases[1:]]
    if not bases:
        remedy = "Add a row with the factor `base`, and the annual rate as its relativity."
        problems.append(Problem(place, "The table has no base rate.", remedy))
    if not groups:
        problems.append(Problem(place, "The table rates no factor.", "Add a row for each level or band."))
    terms = []
    for factors, rows in groups.items():
        if len(factors) > 1:
            problems += _unknown_in_pair(rows, groups, place)
        try:
            terms.append(_term(rows, place))
        except InputError as error:
            problems += error.problems
    _refuse(problems)
    return RatingTable(bases[0].relativity, terms, place)
