"""Spreadsheets: finds the sheet and the header, and keeps a broken cell from passing as a blank."""

import io
import re
import zipfile
from pathlib import Path

import fastexcel
import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.reading.header import SAMPLE_ROWS, header_row
from fairaudit.reading.rows import Grid
from fairaudit.reading.values import UNSAVED
from fairaudit.spec.suggest import did_you_mean, listing

# In a sheet's XML, a cell with a formula or an error: its attributes and its saved value.
COMPUTED = re.compile(
    rb'<c( [^>]*?t="e"[^>]*| [^>]*(?=><f))>(?:<f\b[^>]*?(?:/>|>[^<]*</f>))?(?:<v>([^<]*)</v>|<v ?/>)?</c>'
)


SHEETS, ROW_END = "xl/worksheets/", b"</row>"
TOP_BYTES = 2**23  # of a sheet's XML: room for SAMPLE_ROWS rows of a thousand columns


def marked_workbook(file: Path) -> bytes:
    """The file with each error, and each formula that has no saved value, as text that names its cell."""
    content = file.read_bytes()
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    uncalculated = b'fullCalcOnLoad="1"' in parts.get("xl/workbook.xml", b"")
    sheets = {n: _marked(xml, uncalculated) for n, xml in parts.items() if n.startswith(SHEETS)}
    if all(xml == parts[name] for name, xml in sheets.items()):
        return content
    return _zipped(parts | sheets)


def read_workbook(file: Path, sheet: str | None) -> Grid:
    book = fastexcel.read_excel(content := marked_workbook(file))
    tops = _tops(content)
    name, at, header = _find_table(tops or book, sheet, str(file))
    # Columns are counted from the first that is filled, and a note lower down may lie further left.
    if tops and not _starts_in_column_a(tops, name):
        name, at, header = _find_table(book, name, str(file))

    def cells() -> pl.LazyFrame:
        # Cells are read in their own types, since fastexcel rounds a number that it turns into text.
        loaded = book.load_sheet(name, header_row=None, skip_rows=at + 1, schema_sample_rows=None)
        batch, unread = loaded.to_arrow_with_errors()
        # Fractions stay numbers, since as text 1.125 could be taken for a thousand and more.
        columns = [
            c if c.dtype.is_float() and (c % 1 != 0).any() else _as_text(c) for c in pl.DataFrame(batch)
        ]
        for error in unread.errors if unread else ():  # those of xls, xlsb and ods
            if (found := re.search(r"'Error\((\w+)\)'", error.detail)) and found[1] != "NA":
                row, n = error.offset_position
                fault = f"#{found[1].upper()}! in row {at + row + 2}"
                columns[n] = _as_text(columns[n]).scatter(row, fault)
        blanks = [pl.repeat(None, loaded.height, dtype=pl.String, eager=True)] * (len(header) - len(columns))
        return pl.LazyFrame({str(n): column for n, column in enumerate([*columns, *blanks])})

    return Grid(str(file), header, cells)


def _zipped(parts: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return content.getvalue()


def _tops(content: bytes) -> fastexcel.ExcelReader | None:
    """An xlsx with its long sheets cut short. To show a sheet's first rows, fastexcel parses them all."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return None
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names, cut = archive.namelist(), {}
        for name in (name for name in names if name.startswith(SHEETS)):
            *rows, _ = archive.open(name).read(TOP_BYTES).split(ROW_END, SAMPLE_ROWS)
            if len(rows) == SAMPLE_ROWS:
                cut[name] = ROW_END.join([*rows, b"</sheetData></worksheet>"])
        if not cut:
            return None
        return fastexcel.read_excel(_zipped({name: cut.get(name) or archive.read(name) for name in names}))


def _starts_in_column_a(book: fastexcel.ExcelReader, sheet: str) -> bool:
    return book.load_sheet(sheet, header_row=None).available_columns()[0].absolute_index == 0


def _marked(xml: bytes, uncalculated: bool) -> bytes:
    if b't="e"' not in xml and b"</f>" not in xml:
        return xml
    # XlsxWriter saves 0 for every formula, and asks the spreadsheet to calculate them when it opens.
    zeros = uncalculated and all(cell[2] in (None, b"", b"0") for cell in COMPUTED.finditer(xml))

    def mark(cell: re.Match[bytes]) -> bytes:
        attributes, value = cell.groups()
        if b't="e"' in attributes and value and value != b"#N/A":
            fault = value
        elif zeros or (not value and b't="str"' not in attributes):
            fault = UNSAVED.encode()
        else:
            return cell[0]
        address = re.search(rb' r="(\w+)"', attributes)
        where = (address[0], fault, b" in cell " + address[1]) if address else (b"", fault, b"")
        return b'<c%b t="str"><v>%b%b</v></c>' % where

    return COMPUTED.sub(mark, xml)


def _as_text(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String)
    return text if cells.dtype == pl.String else text.str.replace(r"\.0$| 00:00:00(\.0+)?$", "")


def _find_table(book: fastexcel.ExcelReader, sheet: str | None, place: str) -> tuple[str, int, list[str]]:
    """The sheet's name, the header's row and the header."""
    if sheet is not None and sheet not in book.sheet_names:
        cause = f"The workbook has no sheet '{sheet}'."
        raise InputError(Problem(place, cause, did_you_mean(sheet, book.sheet_names)))
    tops = {
        name: book.load_sheet(name, header_row=None, skip_rows=0, n_rows=SAMPLE_ROWS, dtypes="string")
        for name in ([sheet] if sheet else book.sheet_names)
    }
    samples = {
        name: top.to_polars().rows() for name, top in tops.items() if top.visible == "visible" or sheet
    }
    headers = {name: at for name, sample in samples.items() if (at := header_row(sample)) is not None}
    # A cover or a page of notes is no table: it has one column, or nothing under its first row.
    tables = [n for n, at in headers.items() if sum(map(bool, samples[n][at])) > 1 and samples[n][at + 1 :]]
    names = tables or list(headers)
    if len(names) != 1:
        cause = f"Several sheets hold a table: {listing(names)}." if names else "The workbook is empty."
        raise InputError(Problem(place, cause, "Keep one table, or for the book set portfolio.sheet."))
    name = names[0]
    return name, headers[name], [(cell or "").strip() for cell in samples[name][headers[name]]]
