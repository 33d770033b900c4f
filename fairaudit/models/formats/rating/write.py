"""Writes a rating table back as the firm keeps it, with only the changed relativities replaced."""

import csv
import io
import math
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np

from fairaudit.files.spreadsheet import guarded
from fairaudit.models.formats.rating_table import RatingTable, Source

Changes = dict[tuple[str, int, int], float]  # by sheet, row and column
NO_DATE = datetime(1980, 1, 1)  # the earliest that a zip can hold, so that equal tables are equal files


def _changes(table: RatingTable, source: Source) -> Changes:
    changes = {}
    terms = {tuple(axis.column for axis in term.axes): term.relativities for term in table.terms}
    unwritten = {
        key: np.isfinite(values) & ((values != 1) | (len(key) == 1)) for key, values in terms.items()
    }
    for entry, factors, slots, relativity in source.origins:
        values = np.array([table.base]) if factors is None else terms[factors][slots]
        if not np.allclose(values, new := float(values.flat[0]), rtol=1e-12, atol=0):
            raise ValueError(f"The firm's one relativity in {entry.where} cannot hold several.")
        if factors is not None:
            unwritten[factors][slots] = False
        if new != relativity:
            changes[entry.sheet.name, entry.row, entry.column] = math.log(new) if source.logs else new
    if lost := [factors for factors, slots in unwritten.items() if slots.any()]:
        raise ValueError(f"The firm's table has no cell for some relativities of {lost[0]}.")
    return changes


def _delimited(source: Source, changes: Changes) -> bytes:
    (sheet,) = source.sheets
    rows = [[guarded(str(cell)) for cell in row] for row in sheet.rows]
    for (_, row, column), value in changes.items():
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = repr(value).replace(".", source.decimal or ".")
    text = io.StringIO()
    csv.writer(text, delimiter=sheet.separator or ",").writerows(rows)
    # Without the mark, Excel takes UTF-8 for the local code page.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def _workbook(source: Source, changes: Changes) -> bytes:
    import openpyxl
    from openpyxl.writer.excel import ExcelWriter

    content = source.path.read_bytes()
    if source.path.suffix.lower() in (".xls", ".xlsb", ".ods"):
        book = openpyxl.Workbook()
        del book["Sheet"]
        for sheet in source.sheets:
            copy = book.create_sheet(sheet.name)
            copy.sheet_state = "visible" if sheet.visible else "hidden"
            for row in sheet.rows:
                copy.append([None if cell == "" else cell for cell in row])
    else:
        # Formulas become their saved values, since nothing here could work them out again.
        book = openpyxl.load_workbook(io.BytesIO(content), data_only=True, keep_links=False)
    for (name, row_number, column), value in changes.items():
        book[name].cell(row_number + 1, column + 1).value = value
    for cell in (cell for page in book.worksheets for row in page.iter_rows() for cell in row):
        if cell.data_type == "f":
            cell.data_type = "s"
    book.properties.created = book.properties.modified = NO_DATE
    saved, dateless = io.BytesIO(), io.BytesIO()
    ExcelWriter(book, zipfile.ZipFile(saved, "w")).save()
    with zipfile.ZipFile(saved) as parts, zipfile.ZipFile(dateless, "w") as archive:
        for name in parts.namelist():
            archive.writestr(zipfile.ZipInfo(name), parts.read(name), zipfile.ZIP_DEFLATED)
    return dateless.getvalue()


def write_rating_table(table: RatingTable, path: Path) -> None:
    """`table` is one that was read, with a new base or relativities. `path` ends in `table.source.suffix`.

    Raises ValueError if the firm's rows and bands cannot hold the change.
    """
    if (source := table.source) is None:
        raise ValueError("Only a table that was read from a file has a layout.")
    write = _workbook if source.suffix == ".xlsx" else _delimited
    path.write_bytes(write(source, _changes(table, source)))
