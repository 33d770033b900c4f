"""Factors side by side on one sheet, as Emblem is reported to export them."""

from itertools import count, takewhile

from fairaudit.errors import InputError, Problem
from fairaudit.models.formats.rating.entries import Layout, Typed, entry_at
from fairaudit.models.formats.rating.long_layout import TITLE_ROWS
from fairaudit.models.formats.rating.sheet_layout import grid, is_number
from fairaudit.models.formats.rating.sheets import Sheet

BASE_COLUMN, NAMES_ROW = 2, 5
GRID_COLUMN = 2  # where a grid's values start, after its row factor's name and levels
END = "orthogonal polynomial equations"


def base_row(sheet: Sheet) -> int | None:
    """The first row, or the first below a title; None if the sheet is not in this layout."""
    row = next((row for row in range(TITLE_ROWS) if is_number(sheet.cell(row, BASE_COLUMN))), None)
    names = [] if row is None else [sheet.cell(row + NAMES_ROW, c) for c in sheet.filled(row + NAMES_ROW)]
    return row if names and not any(map(is_number, names)) else None


def _down(sheet: Sheet, start: int, end: int, column: int) -> list[int]:
    """The rows from `start` to the first in which the column and the next are both blank."""
    return list(
        takewhile(lambda row: row < end and {column, column + 1} & {*sheet.filled(row)}, count(start))
    )


def side_by_side(sheet: Sheet, top: int, place: str) -> Layout:
    rows = range(len(sheet.rows))
    end = next((row for row in rows if sheet.text(row, 0).casefold() == END), len(rows))
    entries, named = [entry_at(sheet, top, BASE_COLUMN)], {}
    for column in sheet.filled(top + NAMES_ROW):
        if column - 1 not in named:
            named[column] = sheet.text(top + NAMES_ROW, column)
    start = top + NAMES_ROW + (1 if sheet.filled(top + NAMES_ROW + 1) else 2)
    for column, factor in named.items():
        entries += [
            entry_at(sheet, row, column + 1, Typed(factor, sheet.text(row, column)))
            for row in _down(sheet, start, end, column)
        ]
    row = max(start, *(entry.row + 1 for entry in entries))
    while (row := next((below for below in range(row, end) if sheet.filled(below)), end)) < end:
        body = _down(sheet, row + 2, end, GRID_COLUMN - 1)
        if sheet.filled(row) != [GRID_COLUMN] or not body:
            cause = "It belongs to no factor's levels, and starts no interaction."
            remedy = "Leave no blank row among levels, and start a grid with its column factor, in column C."
            raise InputError(Problem(f"{place}, {sheet.where(row, sheet.filled(row)[0])}", cause, remedy))
        first, second = sheet.text(body[0], 0), sheet.text(row, GRID_COLUMN)
        entries += grid(sheet, first, second, row + 1, GRID_COLUMN - 1, body)
        row = body[-1] + 1
    cause = "Factors side by side are read by a layout that has not been tried on a real export."
    return Layout("side_by_side", entries, [Problem(place, cause, "")])
