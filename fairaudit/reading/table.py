"""The one reader of tables: Parquet, CSV and xlsx, as people and warehouses save them."""

import csv
import zipfile
import zlib
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from fairaudit import limits
from fairaudit.errors import InputError, Problem
from fairaudit.reading.delimited import read_delimited
from fairaudit.reading.folders import Partition, committed_parts, delta_table, partition_values
from fairaudit.reading.header import absent_column, find_column, refuse_repeats
from fairaudit.reading.rows import Grid, data_rows
from fairaudit.reading.workbook import read_workbook
from fairaudit.spec.paths import expand
from fairaudit.spec.suggest import listing

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class Table:
    """A table whose header is known and whose rows are not yet read."""

    place: str
    header: dict[str, str]  # each column's name, stripped, by its name in `rows`
    rows: Callable[[list[str]], pl.LazyFrame]
    text: bool = False
    separator: str | None = None  # of a CSV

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
    path: Path | str,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    *,
    records: bool = False,
) -> pl.DataFrame:
    """A file, folder or glob. CSV and xlsx come back as text, without their title rows and blank rows."""
    table = open_table(path, sheet, records=records)
    with reading(table.place):
        frame = table.scan(table.columns if columns is None else columns).collect()
    return frame.cast(pl.String) if table.text and not records else frame


def open_table(path: Path | str, sheet: str | None = None, *, records: bool = True) -> Table:
    """`records` says that each row is one policy or claim: notes are then skipped, and totals refused."""
    place, path = str(path), Path(path)
    with reading(place):
        files = expand(path)
        if files and (delta := delta_table(path, files)) is not None:
            table = _typed(place, delta)
        elif files := committed_parts(path, files):
            table = _files(place, path, files, sheet, records)
        else:
            raise InputError(Problem(place, "No finished file is found here.", "Check the path."))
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
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
    ) as error:
        cause = f"The table cannot be read: {str(error).strip().splitlines()[0][:300].rstrip('.')}."
        remedy = "Save it again, whole and with no password."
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


def _files(place: str, path: Path, files: list[Path], sheet: str | None, records: bool) -> Table:
    kinds = {_kind(file) for file in files}
    if len(kinds) > 1:
        cause = f"The files are of several formats: {listing((file.name for file in files), 5)}."
        raise InputError(Problem(place, cause, "Pick the parts with a glob, such as *.parquet."))
    partitions = partition_values(path, files)
    if kinds == {"parquet"}:
        return _typed(place, _parquet(partitions))
    grids = [read_workbook(file, sheet) if kinds == {"workbook"} else read_delimited(file) for file in files]
    parts = [_text(grid, partitions[file], records) for grid, file in zip(grids, files, strict=True)]
    if len(parts) == 1:
        return parts[0]

    def rows(names: list[str]) -> pl.LazyFrame:
        return pl.concat([part.scan(names) for part in parts], how="vertical_relaxed")

    return replace(parts[0], place=place, header={name: name for name in parts[0].columns}, rows=rows)


def _typed(place: str, lazy: pl.LazyFrame) -> Table:
    refuse_size(place, rows=lazy.select(pl.len()).collect().item())
    return Table(place, {name: name.strip() for name in lazy.collect_schema()}, lambda _: lazy)


def _parquet(partitions: Mapping[Path, Partition]) -> pl.LazyFrame:
    def scan(files: list[Path]) -> pl.LazyFrame:
        return pl.scan_parquet(files, glob=False, hive_partitioning=False)

    schemas = {file: scan([file]).collect_schema() for file in partitions}
    first, columns = next(iter(schemas.items()))
    for file, schema in schemas.items():
        if odd := sorted(set(schema) ^ set(columns)):
            cause = f"Its columns differ from those of {first.name}, in {listing(odd)}."
            raise InputError(Problem(str(file), cause, "Give every part the same columns."))
    runs = groupby(partitions, lambda file: (partitions[file], schemas[file]))
    scans = [scan(list(files)).with_columns(_constants(partition, columns)) for (partition, _), files in runs]
    return scans[0] if len(scans) == 1 else pl.concat(scans, how="diagonal_relaxed")


def _text(grid: Grid, partition: Partition, records: bool) -> Table:
    refuse_size(grid.place, columns=len(grid.header))
    header = {str(n): name for n, name in enumerate(grid.header)}
    added = {f"={name}": value for name, value in partition.items() if name not in grid.header}

    def rows(wanted: list[str]) -> pl.LazyFrame:
        frame = data_rows(grid, [key for key in wanted if key in header], records=records)
        refuse_size(grid.place, rows=frame.height)
        return frame.lazy().with_columns(_constants(added, ()))

    return Table(grid.place, header | {key: key[1:] for key in added}, rows, True, grid.separator)


def _constants(partition: Partition, stored: Container[str]) -> list[pl.Expr]:
    return [pl.lit(value, pl.String).alias(name) for name, value in partition.items() if name not in stored]
