"""Reads a rating table in any of its layouts, and fits it to the way that a book holds each factor."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.models.formats import Request
from fairaudit.models.formats.features import distinct, listed, numbers
from fairaudit.models.formats.levels import match_levels
from fairaudit.models.formats.names import matching
from fairaudit.models.formats.rating.banding import as_numbers, with_whole_numbers
from fairaudit.models.formats.rating.bands import parse_band
from fairaudit.models.formats.rating.entries import BASE, Layout, heading
from fairaudit.models.formats.rating.long_layout import HEAD_IT, TITLE_ROWS, header_row, long_layout
from fairaudit.models.formats.rating.rows import Row, in_logs, read_numbers, read_rows
from fairaudit.models.formats.rating.sheet_layout import sheet_layout
from fairaudit.models.formats.rating.sheets import Sheet, read_sheets
from fairaudit.models.formats.rating.side_by_side import base_row, side_by_side
from fairaudit.models.formats.rating.spelling import near_misses
from fairaudit.models.formats.rating.terms import build
from fairaudit.models.formats.rating_table import RatingTable, Source
from fairaudit.models.interface import Readings
from fairaudit.spec.suggest import listing
from fairaudit.stats.arrays import Floats


def _layout(sheets: Sequence[Sheet], columns: Sequence[str], place: str) -> Layout:
    shown = [sheet for sheet in sheets if sheet.visible]
    long = [(sheet, header) for sheet in shown if (header := header_row(sheet)) is not None]
    if any(heading(sheet.name) in BASE for sheet in sheets) and len(sheets) > 1:
        return sheet_layout(sheets, columns, place)
    wide = [(sheet, top) for sheet in shown if (top := base_row(sheet)) is not None]
    if not long and len(wide) == 1:
        return side_by_side(*wide[0], place)
    if len(long) == 1:
        return long_layout(*long[0], place)
    if any(matching(sheet.name, columns) for sheet in shown):
        cause = "The workbook has sheets for factors, but no base rate."
        raise InputError(Problem(place, cause, "Add a sheet `Base` that holds it."))
    if long:
        cause = f"Several sheets hold a rating table: {listing(sheet.name for sheet, _ in long)}."
        raise InputError(Problem(place, cause, "Keep one, and hide or delete the rest."))
    tops = [[s.text(row, column) for column in s.filled(row)] for s in shown for row in range(TITLE_ROWS)]
    if not (widest := max(tops, key=len, default=[])):
        raise InputError(Problem(place, "The file is empty.", "Check the export."))
    raise InputError(Problem(place, f"A rating table cannot be headed {listing(widest)}.", HEAD_IT))


def _as_numbers(values: pl.Series) -> pl.Series | None:
    """None if the book holds the factor as labels, such as bands that it has already made."""
    with suppress(InputError):
        return numbers(values, "")
    return None


def _misspelt(table: RatingTable, frame: pl.DataFrame) -> Iterator[Problem]:
    """Levels of the book that miss their row, and so take `(other)` or drop out of an interaction."""
    own = {term.axes[0].column: term.axes[0].levels for term in table.terms if len(term.axes) == 1}
    for axis in (axis for term in table.terms for axis in term.axes if axis.levels):
        values = frame[axis.column]
        if values.dtype.is_numeric():
            continue
        labels = sorted(distinct(values).cast(pl.String))
        slots = match_levels(labels, axis.levels)
        # A level with a row of its own is spelt as the firm means it.
        known = match_levels(axis.levels, own[axis.column]) if axis.levels is not own[axis.column] else None
        levels = {n: level for n, level in enumerate(axis.levels) if known is None or known[n] is None}
        unlisted = [label for label, slot in zip(labels, slots, strict=True) if slot is None]
        unused = [levels[slot] for slot in sorted(levels.keys() - set(slots))]
        if known is not None and unused:
            cause = f"An interaction rates {axis.column} {listing(unused)}, which no policy has."
            yield Problem(table.place, cause, "Spell it as the book does, or give it a row of its own.")
        for label, level in near_misses(unlisted, levels.values(), unused):
            rows = listed(values.filter(values.cast(pl.String) == label))
            cause = f"The table rates {axis.column} '{level}', but the book's {rows} does not match it."
            yield Problem(table.place, cause, "Spell them alike or, if they differ, give each a row.")


@dataclass(frozen=True)
class RatingFile:
    """A table as the firm keeps it. Only the book shows whether `17-24` is a band or a label."""

    path: Path
    sheets: Sequence[Sheet]
    layout: Layout
    rows: Sequence[Row]
    decimal: str | None
    logs: bool
    place: str
    _built: dict[tuple[str, ...], tuple[RatingTable, dict[str, set[float]]]] = field(default_factory=dict)
    explain_rows = RatingTable.explain_rows

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(side.column for row in self.rows for side in row.sides))

    def table(self, numeric: tuple[str, ...]) -> tuple[RatingTable, dict[str, set[float]]]:
        """With those factors as numbers; and for each, the ends that could belong to either of two bands."""
        if numeric not in self._built:
            rows, shared = list(self.rows), {}
            for column in numeric:
                rows = with_whole_numbers(rows, column)
                rows, shared[column] = as_numbers(rows, column, self.decimal, self.place)
            base, terms, origins = build(rows, self.place)
            source = Source(self.path, self.layout.name, self.sheets, origins, self.decimal, self.logs)
            self._built[numeric] = RatingTable(base, terms, self.place, source), shared
        return self._built[numeric]

    def _numeric(self, frame: pl.DataFrame) -> tuple[str, ...]:
        edged = {side.column for row in self.rows for side in row.sides if side.level is None}
        spans = {side.column for row in self.rows for side in row.sides if _is_span(side.label)}
        return tuple(
            column
            for column in self.inputs
            if column in edged
            or frame[column].dtype.is_numeric()
            or (column in spans and _as_numbers(frame[column]) is not None)
        )

    def on(self, frame: pl.DataFrame) -> RatingTable:
        return self.table(self._numeric(frame))[0]

    def predict(self, frame: pl.DataFrame) -> Floats:
        return self.on(frame).predict(frame)

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        return self.on(frame).contributions(frame)

    def readings(self, frame: pl.DataFrame) -> Readings:
        table, shared = self.table(self._numeric(frame))
        doubts = [*self.layout.doubts, *_misspelt(table, frame)]
        for column, ends in shared.items():
            values = numbers(frame[column], self.place).cast(pl.Float64) if ends else None
            if values is not None and len(at_end := values.filter(values.is_in(list(ends)))):
                cause = f"Two bands of '{column}' share an end, so either could hold {listed(at_end)}."
                doubts.append(Problem(self.place, cause, "Write them as `17-24` and `25-29`, or `[17, 25)`."))
        return Readings([table], doubts, table.unlisted(frame))


def _is_span(level: str) -> bool:
    return bool((band := parse_band(level)) and not band.point)


def read_rating_table(path: Path, columns: Sequence[str], place: str, *, nil: bool = False) -> RatingFile:
    """`nil` allows a relativity of 0, as for a peril that some policies do not cover."""
    place = f"{place}, {path.name}"
    sheets = read_sheets(path, place)
    layout = _layout(sheets, columns, place)
    read = read_numbers(layout.entries, place)
    logs = in_logs(layout, read, place)
    rows = read_rows(layout, read, columns, place, logs=logs, nil=nil)
    file = RatingFile(path, sheets, layout, rows, read.decimal, logs, place)
    sides = [side for row in rows for side in row.sides]
    # Faults are reported before the book is read, unless they depend on it.
    if not any(side.level and _is_span(side.label) for side in sides):
        edged = {side.column for side in sides if side.level is None}
        file.table(tuple(column for column in file.inputs if column in edged))
    return file


def read_requested(request: Request) -> RatingFile:
    return read_rating_table(request.path, request.columns, request.place, nil=bool(request.entry.peril))
