"""The one reader of tables: Parquet, CSV and xlsx, as people and warehouses save them."""

import csv
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from fairaudit import limits
from fairaudit.errors import InputError, Problem
from fairaudit.reading.header import SAMPLE_ROWS, absent_column, find_column, header_row, refuse_repeats
from fairaudit.spec.paths import expand
from fairaudit.spec.suggest import did_you_mean, listing

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SEPARATORS = "\t;|,"
SAMPLE_BYTES = 1_000_000


@dataclass(frozen=True)
class Table:
    """A table whose header is known and whose rows are not yet read."""

    place: str
    header: dict[str, str]  # each column's name, stripped, by its name in `rows`
    rows: Callable[[list[str]], pl.LazyFrame]
    text: bool = False

    @property
    def columns(self) -> list[str]:
        return [name for name in dict.fromkeys(self.header.values()) if name]

    def scan(self, names: Sequence[str]) -> pl.LazyFrame:
        """Those columns, under those names, whatever their letter case in the file."""
        columns = self.columns
        found = {name: find_column(name, columns) for name in names}
        if absent := [name for name, column in found.items() if column is None]:
            raise InputError(*(absent_column(self.place, name, "The table", columns) for name in absent))
        if patterns := [name for name in names if name.startswith("^") and name.endswith("$")]:
            cause = f"The column name '{patterns[0]}' would be read as a pattern."
            raise InputError(Problem(self.place, cause, "Rename it without the ^ or the $."))
        wanted = set(found.values())
        refuse_repeats(self.place, [name for name in self.header.values() if name in wanted])
        stored = {name: key for key, name in self.header.items() if name in wanted}
        with reading(self.place):
            rows = self.rows(list(stored.values()))
        order = rows.collect_schema().names()
        # By position, since polars reads some names as patterns.
        return rows.select(pl.nth(order.index(stored[str(found[name])])).alias(name) for name in found)


def read_table(
    path: Path | str, columns: Sequence[str] | None = None, sheet: str | None = None
) -> pl.DataFrame:
    """A file, folder or glob. CSV and xlsx come back as text, without their title rows and blank rows."""
    table = open_table(path, sheet)
    with reading(table.place):
        return table.scan(table.columns if columns is None else columns).collect()


def open_table(path: Path | str, sheet: str | None = None) -> Table:
    place, files = str(path), expand(Path(path))
    if not files:
        raise InputError(Problem(place, "No file is found here.", "Check the path."))
    with reading(place):
        kinds = {_kind(file) for file in files}
        if len(kinds) > 1:
            cause = f"The files are of several formats: {listing((file.name for file in files), 5)}."
            raise InputError(Problem(place, cause, "Pick the parts with a glob, such as *.parquet."))
        if kinds == {"parquet"}:
            table = _parquet(Path(path), files)
        else:
            table = _stacked(
                place, [_workbook(f, sheet) if kinds == {"workbook"} else _csv(f) for f in files]
            )
    refuse_size(place, columns=len(table.header))
    return table


def frame_table(frame: Any) -> Table:
    """A polars or pandas frame, in place of a file."""
    place = "the frame"
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        lazy = frame.lazy()
        return Table(place, {name: name.strip() for name in lazy.collect_schema()}, lambda _: lazy)
    if not hasattr(frame, "iloc") or not hasattr(frame, "columns"):
        cause = f"A {type(frame).__name__} is not a table."
        raise InputError(Problem(place, cause, "Pass a polars or pandas DataFrame."))
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()

    def rows(keys: list[str]) -> pl.LazyFrame:
        return pl.LazyFrame({key: _from_pandas(frame.iloc[:, int(key)]) for key in keys})

    return Table(place, {str(n): str(name).strip() for n, name in enumerate(frame.columns)}, rows)


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Turns a library's refusal of a file into a message."""
    try:
        yield
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        fastexcel.FastExcelError,
        csv.Error,
        OSError,
    ) as error:
        cause = f"The table cannot be read: {str(error).strip().splitlines()[0][:300].rstrip('.')}."
        remedy = "Save it again, whole and with no password. In a CSV, look for a stray quote mark."
        raise InputError(Problem(place, cause, remedy)) from error


def refuse_size(place: str, *, rows: int = 0, columns: int = 0) -> None:
    for size, limit, what in ((rows, limits.ROWS, "rows"), (columns, limits.COLUMNS, "columns")):
        if size > limit:
            cause = f"The table has {size:,} {what}, past the limit of {limit:,}."
            raise InputError(Problem(place, cause, f"Extract only the {what} that the audit needs."))


def _from_pandas(column: Any) -> pl.Series:
    # Arrow refuses an object column that mixes numbers with text, and polars the intervals of pandas.cut.
    if column.dtype.name == "category":
        return pl.Series(column.astype("string")).cast(pl.Categorical)
    return pl.Series(column.astype("string") if column.dtype == object else column)


def _kind(file: Path) -> str:
    with file.open("rb") as content:
        start = content.read(4)
    if start == b"PAR1" or file.suffix.lower() in (".parquet", ".pq"):
        return "parquet"
    return "workbook" if file.suffix.lower() in WORKBOOKS or start == b"PK\x03\x04" else "csv"


def _parquet(path: Path, files: list[Path]) -> Table:
    # Folders named key=value hold a column, unless they lie above the path that was given.
    root = next(folder for folder in (path, *path.parents) if os.path.isdir(folder))
    hive = any("=" in part for part in files[0].relative_to(root).parts[:-1])
    schemas = [pl.read_parquet_schema(file) for file in files]
    for file, schema in zip(files, schemas, strict=True):
        if odd := sorted(set(schema) ^ set(schemas[0])):
            cause = f"Its columns differ from those of {files[0].name}, in {listing(odd)}."
            raise InputError(Problem(str(file), cause, "Give every part the same columns."))
    alike = all(schema == schemas[0] for schema in schemas)
    scans = [
        pl.scan_parquet(part, glob=False, hive_partitioning=hive, try_parse_hive_dates=False)
        for part in ([files] if alike else [[file] for file in files])
    ]
    lazy = scans[0] if alike else pl.concat(scans, how="diagonal_relaxed")
    refuse_size(str(path), rows=lazy.select(pl.len()).collect().item())
    return Table(str(path), {name: name.strip() for name in lazy.collect_schema()}, lambda _: lazy)


def _csv(file: Path) -> Table:
    from charset_normalizer import from_bytes

    decoded = from_bytes(file.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    text = "" if decoded is None else str(decoded)
    content = text.replace("\r\n", "\n").replace("\r", "\n").encode()
    sample = content[:SAMPLE_BYTES].decode(errors="ignore")
    layouts = [layout for separator in SEPARATORS if (layout := _layout(sample, separator))]
    if "\0" in sample or decoded is None:
        cause = "The file holds bytes that are not text, such as NUL."
        raise InputError(Problem(str(file), cause, "Give Parquet, xlsx, or CSV saved as UTF-8."))
    if not layouts:
        raise InputError(Problem(str(file), "The file is empty.", "Check the extract."))
    _, separator, header, skip = max(layouts, key=lambda layout: layout[0])
    refuse_size(str(file), columns=len(header))
    # One spare column catches rows with more cells than the header, which would put values under wrong names.
    keys = [str(n) for n in range(len(header) + 1)]
    start = len("".join(islice(io.StringIO(sample), skip)).encode())
    content = (separator.join(keys) + "\n").encode() + content[start:]

    def rows(wanted: list[str]) -> pl.LazyFrame:
        lazy = pl.scan_csv(content, separator=separator, infer_schema=False, truncate_ragged_lines=True)
        frame = _without_blank_rows(lazy, [*wanted, keys[-1]])
        refuse_size(str(file), rows=frame.height)
        spilt = (frame[keys[-1]].str.strip_chars() != "").arg_true()
        if len(spilt):
            cause = f"Data row {spilt[0] + 1:,} has more cells than the header's {len(header)}."
            raise InputError(Problem(str(file), cause, f"Put quotes round values that hold {separator!r}."))
        return frame.lazy()

    return Table(str(file), {key: name.strip() for key, name in zip(keys, header, strict=False)}, rows, True)


def _layout(sample: str, separator: str) -> tuple[tuple[int, int], str, list[str], int] | None:
    """How well a separator splits the first rows, the header that it gives, and the line where that ends."""
    reader = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    numbered = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
    at = header_row([row for row, _ in numbered])
    if at is None:
        return None
    header, end = numbered[at]
    fitting = sum(1 < len(row) <= len(header) for row, _ in numbered[at:])
    return (fitting, len(header) if fitting else separator == ","), separator, header, end


def _workbook(file: Path, sheet: str | None) -> Table:
    book = fastexcel.read_excel(file.read_bytes())
    if sheet is not None and sheet not in book.sheet_names:
        cause = f"The workbook has no sheet '{sheet}'."
        raise InputError(Problem(str(file), cause, did_you_mean(sheet, book.sheet_names)))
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
        raise InputError(Problem(str(file), cause, "Keep one table, or for the book set portfolio.sheet."))
    name, at = names[0], headers[names[0]]

    def rows(wanted: list[str]) -> pl.LazyFrame:
        # Cells are read in their own types, since fastexcel rounds a number that it turns into text.
        cells = book.load_sheet(name, header_row=None, skip_rows=at + 1, schema_sample_rows=None).to_polars()
        text = {str(n): _as_text(column) for n, column in enumerate(cells)}
        return _without_blank_rows(pl.LazyFrame(text), wanted).lazy()

    return Table(
        str(file), {str(n): (cell or "").strip() for n, cell in enumerate(samples[name][at])}, rows, True
    )


def _as_text(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String)
    return text if cells.dtype == pl.String else text.str.replace(r"\.0$| 00:00:00(\.0+)?$", "")


def _without_blank_rows(text: pl.LazyFrame, wanted: list[str]) -> pl.DataFrame:
    blank = pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
    frame = text.select(wanted).collect()
    # The other columns need reading only if some row is blank in all of these.
    return text.filter(~blank).select(wanted).collect() if frame.select(blank.any()).item() else frame


def _stacked(place: str, parts: list[Table]) -> Table:
    if len(parts) == 1:
        return parts[0]
    header = {name: name for name in parts[0].columns}
    return Table(place, header, lambda names: pl.concat([part.scan(names) for part in parts]), True)
