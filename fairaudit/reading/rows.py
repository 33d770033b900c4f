"""Which rows of a CSV or a sheet are data: not blank rows, notes or repeated headers, and never totals."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.reading.totals import refuse_labelled_totals, refuse_unnamed_total

CELLS = "cells"  # in a CSV, the column that counts each row's cells
SAMPLE_ROWS = 10_000
USUALLY_FILLED = 0.5
FEWEST_TO_COMPARE = 5  # full rows, against which to judge the others
FOOTER_ROWS = 3
FEW_SHORT = 0.1  # a writer that leaves blanks off the end of a row does so to more rows than this


@dataclass(frozen=True)
class Grid:
    """A file's header, and the cells under it in columns named 0, 1, 2 and so on."""

    place: str
    header: list[str]
    cells: Callable[[], pl.LazyFrame]
    separator: str | None = None

    @property
    def width(self) -> int:
        """Up to the last column with a heading."""
        return max((n + 1 for n, name in enumerate(self.header) if name), default=0)


def data_rows(grid: Grid, wanted: list[str], *, records: bool) -> pl.DataFrame:
    """The wanted columns. A note or a total is marked in those or in the first, so no other need be read."""
    cells = grid.cells()
    keys = cells.collect_schema().names()
    beyond = [key for key in keys[grid.width :] if key != CELLS]
    seen = list(dict.fromkeys([keys[0], *wanted]))
    frame = cells.select(list(dict.fromkeys([*seen, *beyond, *({CELLS} & set(keys))]))).collect()
    if (empty := _count_filled(frame, seen) == 0).any():
        # One cell, in a column that the audit has no use for, is a note at the side.
        rest = cells.drop(CELLS, strict=False).filter(empty).collect()
        blank = _count_filled(rest, rest.columns) <= int(records)
        frame = frame.filter(~empty.scatter(empty.arg_true(), blank))
    if records:
        frame = _records(frame, seen, grid)
    _refuse_spill(frame, beyond, grid, records)
    if grid.separator and records and frame.height:
        _refuse_long_rows(frame, grid)
        _refuse_short_rows(frame, grid)
    return frame.select(wanted)


def _filled(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_not_null()
    # Text that sorts after a space starts with none, so most columns need no stripping.
    plain = column >= "!"
    return (plain if plain.all() else column.str.strip_chars() != "").fill_null(False)


def _count_filled(frame: pl.DataFrame, keys: list[str]) -> pl.Series:
    return pl.DataFrame([_filled(frame[key]) for key in keys]).sum_horizontal()


def _records(frame: pl.DataFrame, seen: list[str], grid: Grid) -> pl.DataFrame:
    named = {key: grid.header[int(key)] for key in seen if grid.header[int(key)]}
    text = [key for key in named if frame[key].dtype == pl.String]
    if text and frame[text[0]].str.contains(named[text[0]], literal=True).any():
        # Files that were joined end to end repeat their header.
        heading = (pl.col(key).str.strip_chars(" \t\ufeff").eq_missing(named[key]) for key in text)
        frame = frame.filter(~pl.all_horizontal(heading))
    sample = frame.head(SAMPLE_ROWS)
    usual = [key for key in seen if _filled(sample[key]).sum() > USUALLY_FILLED * sample.height]
    if not usual:
        return frame
    gapped = _count_filled(frame, usual) < len(usual)
    refuse_labelled_totals(frame.select(seen), gapped, grid.place)
    frame = _without_notes(frame, seen, gapped)
    refuse_unnamed_total(frame.select(seen), grid.place)
    return frame


def _without_notes(frame: pl.DataFrame, seen: list[str], gapped: pl.Series) -> pl.DataFrame:
    # Units or a rule of dashes may fill the first row, and a sentence with commas one of the last.
    doubtful = gapped.clone().scatter([0, *range(max(frame.height - FOOTER_ROWS, 1), frame.height)], True)
    rows, full = doubtful.arg_true(), frame.select(seen)[(~doubtful).arg_true()[:SAMPLE_ROWS]]
    if full.height < FEWEST_TO_COMPARE:
        return frame
    for key in seen:
        rows = rows.filter(~_belongs(frame[key].gather(rows), full[key]))
    return frame.filter(~pl.int_range(pl.len()).is_in(rows.implode())) if len(rows) else frame


def _belongs(values: pl.Series, column: pl.Series) -> pl.Series:
    """Whether each value could be one of the column's. A row with no such value is a note."""
    if values.dtype != pl.String or values.is_empty():
        return values.is_not_null()

    def form(text: pl.Series) -> pl.Series:
        """Whether it has several words, digits and letters, as three bits."""
        bits = [text.str.contains(pattern).cast(pl.UInt8) for pattern in (r"\S\s+\S", r"\d", r"\p{L}")]
        return bits[0] + 2 * bits[1] + 4 * bits[2]

    sample = column.drop_nulls()
    alike = form(values).is_in(form(sample).unique().implode())
    if sample.n_unique() * 2 < len(sample):  # one word is like another only among ids
        alike &= values.str.contains(r"\d")
    known = values.is_in(sample.implode()) & (values.str.strip_chars() != "")
    return (alike | known).fill_null(False)


def _refuse_spill(frame: pl.DataFrame, beyond: list[str], grid: Grid, records: bool) -> None:
    """A value past the last heading means that some value is under the wrong one."""
    if not grid.separator or not records:
        # A sheet or a small table may have workings at its side, though not beside most rows.
        beside = beyond[:1] if records else []
        beyond = [key for key in beside if _filled(frame[key]).sum() > USUALLY_FILLED * frame.height]
        beyond += [str(len(grid.header))] if grid.separator else []
    if beyond and len(rows := (_count_filled(frame, beyond) > 0).arg_true()):
        raise _too_many_cells(rows, frame.height, grid)


def _refuse_long_rows(frame: pl.DataFrame, grid: Grid) -> None:
    """A separator may end every row. Where it ends only some, it may be a blank that was pushed along."""
    most = max(len(grid.header), frame.select(pl.min(CELLS)).item())
    if len(rows := (frame[CELLS] > most).arg_true()):
        raise _too_many_cells(rows, frame.height, grid)


def _too_many_cells(rows: pl.Series, height: int, grid: Grid) -> InputError:
    if len(rows) == height > 1:
        cause = f"Every row has more cells than the header's {grid.width}, so the names may be out of step."
        remedy = "Give every column a heading. In R, write the table with row.names = FALSE."
    else:
        others = f", as do {len(rows) - 1:,} more" if len(rows) > 1 else ""
        cause = f"Data row {rows[0] + 1:,} has more cells than the header's {grid.width}{others}."
        remedy = "Give every column a heading, and in a CSV put quotes round values that hold the separator."
    return InputError(Problem(grid.place, cause, remedy))


def _refuse_short_rows(frame: pl.DataFrame, grid: Grid) -> None:
    rows = (frame[CELLS] < grid.width).arg_true()
    if 0 < len(rows) < FEW_SHORT * frame.height:
        cause = (
            f"Data row {rows[0] + 1:,} has {frame[CELLS][rows[0]]} of the header's {grid.width} cells, "
            "so it is cut short or its values are under the wrong names."
        )
        remedy = "Give it every cell, even the blank ones. If it is a note, delete it."
        raise InputError(Problem(grid.place, cause, remedy))
