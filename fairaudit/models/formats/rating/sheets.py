"""A workbook or a CSV as cells by position, parsed once."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fairaudit.errors import InputError, Problem
from fairaudit.files.spreadsheet import without_guard
from fairaudit.reading.delimited import SEPARATORS, csv_text
from fairaudit.reading.table import WORKBOOKS, read_table, reading
from fairaudit.reading.workbook import marked_workbook

SAMPLE_LINES = 200


@dataclass(frozen=True)
class Sheet:
    name: str  # empty for a CSV
    rows: list[list[object]]
    visible: bool = True
    separator: str | None = None  # of a CSV

    def cell(self, row: int, column: int) -> object:
        return self.rows[row][column] if row < len(self.rows) and 0 <= column < len(self.rows[row]) else ""

    def text(self, row: int, column: int) -> str:
        """With single spaces, and a whole number without its point."""
        value = self.cell(row, column)
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return str(value).lower() if isinstance(value, bool) else " ".join(str(value).split())

    def filled(self, row: int) -> list[int]:
        cells = self.rows[row] if row < len(self.rows) else ()
        return [column for column, value in enumerate(cells) if str(value).strip()]

    def body(self, start: int) -> Iterator[int]:
        """A table's rows from `start`, without blank ones. A lone cell after a blank row is a note."""
        apart = False
        for row in range(start, len(self.rows)):
            count = len(self.filled(row))
            apart = count == 0 or (apart and count == 1)
            if not apart:
                yield row

    def where(self, row: int, column: int) -> str:
        letters, column = "", column + 1
        while column:
            column, letter = divmod(column - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{f'sheet {self.name!r}, ' if self.name else ''}cell {letters}{row + 1}"


def read_sheets(path: Path, place: str) -> list[Sheet]:
    content = path.read_bytes()
    if content.startswith(b"PAR1"):
        table = read_table(path)
        rows = [["" if cell is None else cell for cell in row] for row in (table.columns, *table.rows())]
        return [Sheet("", rows, separator=",")]
    if path.suffix.lower() in WORKBOOKS or content.startswith(b"PK\x03\x04"):
        with reading(place):
            return _workbook(marked_workbook(path), place)
    return [_delimited(path, place)]


def _workbook(content: bytes, place: str) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    def cells(name: str) -> list[list[object]]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        return [list(row) for row in sheet.to_python(skip_empty_area=False)]

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        return [
            Sheet(
                sheet.name,
                cells(sheet.name),
                sheet.visible == SheetVisibleEnum.Visible,
            )
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
        ]
    except CalamineError as error:
        cause = f"The workbook cannot be read: {str(error).rstrip('.')}."
        raise InputError(Problem(place, cause, "Save it again, whole and with no password.")) from error


def _delimited(path: Path, place: str) -> Sheet:
    lines = io.StringIO(csv_text(path)).readlines()

    def words(separator: str) -> int:
        # Only the right separator sets a heading or a factor's name apart.
        cells = (cell for line in lines[:SAMPLE_LINES] for cell in line.split(separator))
        return sum(cell.strip().strip('"').isidentifier() for cell in cells)

    separator = max(reversed(SEPARATORS), key=words)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[list[object]] = []
    line = 1
    try:
        for row in reader:
            rows.append([without_guard(cell) for cell in row])
            line = reader.line_num + 1
    except csv.Error as error:
        cause = f"The row cannot be read: {error}."
        raise InputError(Problem(f"{place}, line {line}", cause, "Look for a stray quote mark.")) from error
    return Sheet("", rows, separator=separator)
