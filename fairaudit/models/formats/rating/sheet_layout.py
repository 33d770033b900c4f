"""A sheet for each factor, a grid for each interaction, and a sheet `Base`."""

import re
from collections import Counter
from collections.abc import Sequence

from fairaudit.errors import InputError, Problem, Problems
from fairaudit.models.formats.names import matching
from fairaudit.models.formats.rating.entries import (
    BASE,
    Entry,
    Layout,
    Typed,
    entry_at,
    heading,
    refuse,
    typed,
)
from fairaudit.models.formats.rating.sheets import Sheet
from fairaudit.reading.values import BROKEN
from fairaudit.spec.suggest import nearest

# A sheet's relativities are under the first of these that it has.
VALUES = ("relativit", "multiplier", "rel$", "factor$", "loading$", "value$")
TOTALS = ("total", "grand_total", "average", "weighted_average")
LONGEST_NAME = 31  # Excel cuts a sheet's name here
PAIR = re.compile(r"(.+?)(?: x | ?\u00d7 ?)(.+)", re.IGNORECASE)


def is_number(cell: object) -> bool:
    """With a formula that failed to give one, which is then refused at its cell."""
    return bool(re.match(rf"\s*[£$€]?[-+]?[\d., ]*\d([eE][-+]?\d+)?%?\s*$|{BROKEN}", str(cell)))


def factors_named(sheet: Sheet, columns: Sequence[str]) -> list[str]:
    """The one or two factors in a sheet's name, whether or not the book has them."""
    pair = None if matching(sheet.name, columns) else PAIR.fullmatch(sheet.name)
    names = [name.strip() for name in (pair.groups() if pair else [sheet.name])]
    if len(sheet.name) == LONGEST_NAME and not matching(names[-1], columns):
        whole = [column for column in columns if heading(column).startswith(heading(names[-1]))]
        names[-1] = whole[0] if len(whole) == 1 else names[-1]
    return names


def _base(sheet: Sheet, place: str) -> Entry:
    cells = [(row, column) for row in range(len(sheet.rows)) for column in sheet.filled(row)]
    numbers = [cell for cell in cells if is_number(sheet.cell(*cell))]
    if len(numbers) > 1:
        labels = {cell for cell in cells if heading(sheet.text(*cell)).rstrip(":") in BASE}
        beside = [(row, column) for row, column in numbers if labels & {(row, column - 1), (row - 1, column)}]
        numbers = beside or numbers
    if len(numbers) != 1:
        cause = f"The sheet holds {len(numbers) or 'no'} numbers that could be the base rate."
        remedy = "Give it one, beside the label `Base rate`. Save a formula with its value."
        raise InputError(Problem(f"{place}, sheet {sheet.name!r}", cause, remedy))
    return entry_at(sheet, *numbers[0])


def _headed(sheet: Sheet, row: int, factor: str) -> dict[str, int] | None:
    """The columns of a header row that names the relativities, and names them once."""
    names = {column: heading(sheet.text(row, column)) for column in sheet.filled(row)}
    found = ([column for column, name in names.items() if re.search(value, name)] for value in VALUES)
    values = next(filter(None, found), [])
    others = {name: column for column, name in names.items() if column not in values}
    if len(values) != 1 or not others or not any(is_number(sheet.cell(row + n, values[0])) for n in (1, 2)):
        return None
    edges = {name: others.get(name, -1) for name in ("from", "to")}
    first = -1 if max(edges.values()) >= 0 else min(others.values())
    level = next((others[name] for name in (heading(factor), "level", "band") if name in others), first)
    return {"value": values[0], "level": level, **edges}


def _factor(sheet: Sheet, factor: str) -> list[Entry]:
    """Empty unless the sheet plainly holds levels and their relativities."""
    columns, start = None, 0
    for row in range(len(sheet.rows)):
        filled = sheet.filled(row)
        if columns := _headed(sheet, row, factor):
            start = row + 1
            break
        if len(filled) == 2 and all(sheet.filled(below) == filled for below in sheet.body(row)):
            start = row + (not is_number(sheet.cell(row, filled[1])))
            if is_number(sheet.cell(start, filled[1])):
                columns = {"level": filled[0], "value": filled[1], "from": -1, "to": -1}
                break
    if columns is None:
        return []
    entries = []
    for row in sheet.body(start):
        level = sheet.text(row, columns["level"])
        side = typed(factor, level, sheet.cell(row, columns["from"]), sheet.cell(row, columns["to"]))
        if (side.low, side.high) != ("", ""):
            side = side._replace(level="")  # beside edges, a level only describes them
        if heading(level) not in TOTALS and (side != Typed(factor) or sheet.text(row, columns["value"])):
            entries.append(entry_at(sheet, row, columns["value"], side))
    return entries


def grid(sheet: Sheet, first: str, second: str, header: int, side: int, rows: Sequence[int]) -> list[Entry]:
    """`first` has its levels down the column `side`, and `second` along the row `header`."""
    across = {column for row in (header, *rows) for column in sheet.filled(row) if column > side}
    return [
        entry_at(
            sheet, row, column, Typed(first, sheet.text(row, side)), Typed(second, sheet.text(header, column))
        )
        for row in rows
        for column in sorted(across)
    ]


def _interaction(sheet: Sheet, first: str, second: str) -> list[Entry]:
    wide = [filled for row in range(len(sheet.rows)) if len(filled := sheet.filled(row)) > 1]
    if not wide:
        return []
    side = Counter(filled[0] for filled in reversed(wide)).most_common(1)[0][0]
    widths = [sum(column > side for column in sheet.filled(row)) for row in range(len(sheet.rows))]
    header = widths.index(max(widths))
    entries = grid(sheet, first, second, header, side, list(sheet.body(header + 1)))
    return entries if any(is_number(entry.value) for entry in entries) else []


def _entries(sheet: Sheet, columns: Sequence[str], place: str) -> list[Entry]:
    if heading(sheet.name) in BASE:
        return [_base(sheet, place)]
    names, at = factors_named(sheet, columns), f"{place}, sheet {sheet.name!r}"
    unknown = [name for name in names if not matching(name, columns)]
    if unknown and not sheet.visible:
        return []
    entries = _factor(sheet, *names) if len(names) == 1 else _interaction(sheet, *names)
    near = nearest(unknown[0], columns) if unknown else None
    numbers = sum(is_number(cell) for row in sheet.rows for cell in row)
    if unknown and (entries or (near and numbers)):
        cause = f"The sheet holds relativities, but '{unknown[0]}' is not a column of the book."
        hint = f"Did you mean '{near}'? " if near else ""
        raise InputError(
            Problem(at, cause, f"{hint}Name it for its column or, if it rates nothing, hide it.")
        )
    if not unknown and not entries:
        cause = "The sheet is named for a factor, but no one column of it is plainly the relativities."
        remedy = "Head one column `level` and one `relativity`. Save formulas with their values."
        raise InputError(Problem(at, cause, remedy))
    return entries


def _doubts(sheets: Sequence[Sheet], entries: Sequence[Entry], place: str) -> list[Problem]:
    """Numbers that the price leaves out, and gaps that it fills."""
    doubts = []
    read = Counter(entry.sheet.name for entry in entries)
    for sheet in sheets:
        numbers = sum(is_number(cell) for row in sheet.rows for cell in row)
        if sheet.visible and numbers > 1 and (heading(sheet.name) in BASE or not read[sheet.name]):
            cause = "The sheet holds numbers that are left out of the price."
            remedy = "If they play no part in it, move them to a hidden sheet."
            doubts.append(Problem(f"{place}, sheet {sheet.name!r}", cause, remedy))
    blank = next((entry for entry in entries if len(entry.sides) == 2 and entry.value == ""), None)
    if blank:
        cause = "The cell is empty, or holds #N/A."
        doubts.append(Problem(f"{place}, {blank.where}", cause, "Write 1 where a pair has no effect."))
    return doubts


def sheet_layout(sheets: Sequence[Sheet], columns: Sequence[str], place: str) -> Layout:
    entries: list[Entry] = []
    problems = Problems()
    for sheet in sheets:
        with problems.gathered():
            entries += _entries(sheet, columns, place)
    refuse(problems)
    return Layout("sheets", entries, _doubts(sheets, entries, place))
