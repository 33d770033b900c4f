"""CSV and its kin: finds the separator and the header, and makes sure that each line is one row."""

import csv
import gzip
import io
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.reading.header import SAMPLE_ROWS, header_row
from fairaudit.reading.rows import CELLS, Grid
from fairaudit.stats.arrays import Codes

SEPARATORS = "\t;|,"
SAMPLE_BYTES = 1_000_000
BLOCK_BYTES = 8_000_000
QUOTE, NEWLINE = ord('"'), ord("\n")
# The 036.50 of 1,036.50: no number of its own starts with a zero like that.
SPLIT_NUMBER = re.compile(r"(?:^|,)([-£$€]?\d{1,3},0\d\d\.\d+)(?:,|$)")
MAY_BE_SPLIT = re.compile(r"(?:^|,)([-£$€]?(?:[1-9]\d{0,2},\d{3}(?:\.\d+)?|(?:0|[1-9]\d*),\d\d?))(?:,|$)")
QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+\n')  # R's write.table separates with spaces


class Layout(NamedTuple):
    fit: tuple[int, int]  # how well the separator splits the first rows
    separator: str
    header: list[str]
    lines: int  # up to the end of the header


def read_delimited(file: Path) -> Grid:
    place, content = str(file), csv_text(file).encode()
    sample = content[:SAMPLE_BYTES].decode(errors="ignore")
    _, separator, header, skip = find_layout(sample, place)
    top = "".join(islice(io.StringIO(sample), skip))
    content = content[len(top.encode()) :]
    if content and not content.endswith(b"\n"):
        content += b"\n"
    if _has_row_names(sample[len(top) :], separator, len(header)):
        header = ["", *header]

    def cells() -> pl.LazyFrame:
        body = _well_quoted(content, separator, place, skip)
        counts = _cell_counts(body, separator, len(header), place, skip)
        spare = counts[counts > 1] - len(header)
        if separator == "," and spare.any():
            _refuse_split_number(sample, place, skip, every_row=bool(spare.min() > 0))
        # A spare column takes what spills past the header.
        keys = separator.join(map(str, range(len(header) + 1))).encode()
        lazy = pl.scan_csv(
            keys + b"\n" + body, separator=separator, infer_schema=False, truncate_ragged_lines=True
        )
        return lazy.with_columns(pl.Series(CELLS, counts))

    return Grid(place, [name.strip() for name in header], cells, separator)


def csv_text(file: Path) -> str:
    """The file's text, with its lines ended by newlines."""
    from charset_normalizer import from_bytes

    with (gzip.open if file.suffix.lower() == ".gz" else open)(file, "rb") as content:
        raw = content.read()
    decoded = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if decoded is None or "\0" in (text := str(decoded))[:SAMPLE_BYTES]:
        cause = "The file holds bytes that are not text, such as NUL."
        raise InputError(Problem(str(file), cause, "Give Parquet, xlsx, or CSV saved as UTF-8."))
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def find_layout(sample: str, place: str) -> Layout:
    """The separator and the header, from the start of the text."""
    separators = " " if QUOTED_NAMES.match(sample) else SEPARATORS
    layouts = [layout for separator in separators if (layout := _layout(sample, separator))]
    if not layouts:
        raise InputError(Problem(place, "The file is empty.", "Check the extract."))
    return max(layouts, key=lambda layout: layout.fit)


def _layout(sample: str, separator: str) -> Layout | None:
    reader = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    numbered: list[tuple[list[str], int]] = []
    with suppress(csv.Error):  # a stray quote mark, which is reported with its line when the rows are read
        numbered.extend((row, reader.line_num) for row in islice(reader, SAMPLE_ROWS))
    at = header_row([row for row, _ in numbered])
    if at is None:
        return None
    header, end = numbered[at]
    fitting = sum(1 < len(row) <= len(header) + 1 for row, _ in numbered[at:]) * (len(header) > 1)
    return Layout((fitting, len(header) if fitting else separator == ","), separator, header, end)


def _has_row_names(sample: str, separator: str, width: int) -> bool:
    """R's write.table starts each row with its number in quotes, and gives that column no heading."""
    lines = [line for line in sample.split("\n", SAMPLE_ROWS)[:-1] if line]
    return bool(lines) and all(
        re.match(r'"\d+"', line) and len(next(csv.reader([line], delimiter=separator))) == width + 1
        for line in lines
    )


def _refuse_split_number(sample: str, place: str, above: int, *, every_row: bool) -> None:
    """Where every row has a spare cell, that is a comma at each row's end unless each has such a number."""
    lines = sample.split("\n")[above:-1]
    filled = [line for line in lines[:SAMPLE_ROWS] if line.count(",") > 1]
    pattern = MAY_BE_SPLIT if every_row and all(map(MAY_BE_SPLIT.search, filled)) else SPLIT_NUMBER
    for number, line in enumerate(lines, above + 1):
        if found := pattern.search(line):
            cause = f"On line {number:,}, the comma of '{found[1]}' seems to split one number over two cells."
            remedy = "Write numbers with no comma, or in quotes, and give each row the header's cells."
            raise InputError(Problem(place, cause, remedy))


def _quotes_pair_up(body: bytes, separator: str) -> bool:
    """Whether every quote mark opens a cell, closes one, or is doubled inside one (RFC 4180)."""
    data, borders = np.frombuffer(body, np.uint8), np.zeros(256, bool)
    borders[[QUOTE, NEWLINE, ord(separator)]] = True
    inside = 0
    for start in range(0, len(data), BLOCK_BYTES):
        quotes = np.flatnonzero(data[start : start + BLOCK_BYTES] == QUOTE) + start
        # The body ends with a newline, which so comes before its first byte too.
        before, after = data[quotes[inside::2] - 1], data[quotes[1 - inside :: 2] + 1]
        if not (borders[before].all() and borders[after].all()):
            return False
        inside = (inside + len(quotes)) % 2
    return not inside


def _well_quoted(body: bytes, separator: str, place: str, above: int) -> bytes:
    """The rows with standard quoting. As in Excel, a quote mark in mid-cell, like 17" wheels, is text."""
    if b'"' not in body or _quotes_pair_up(body, separator):
        return body
    # Spark and R escape a quote mark with a backslash.
    if _quotes_pair_up(doubled := body.replace(b'\\"', b'""'), separator):
        return doubled
    reader = csv.reader(io.StringIO(body.decode()), delimiter=separator, skipinitialspace=True)
    rewritten, line = io.StringIO(), 0
    writer = csv.writer(rewritten, delimiter=separator, lineterminator="\n")
    try:
        for row in reader:
            # A cell that is never closed takes in the file's last newline too.
            writer.writerow([*row[:-1], row[-1].removesuffix("\n")] if row else row)
            line = reader.line_num
    except csv.Error as error:
        raise _stray_quote(place, above + line + 1, above + reader.line_num) from error
    return rewritten.getvalue().encode()


def _cell_counts(body: bytes, separator: str, width: int, place: str, above: int) -> Codes:
    """The number of cells in each row. Refuses a quoted cell that has swallowed rows."""
    # Only these three bytes give the rows their shape.
    shape = body.translate(None, bytes(set(range(256)) - {QUOTE, NEWLINE, ord(separator)}))
    marks = np.frombuffer(shape, np.uint8)
    if b'"' in shape:
        inside = np.logical_xor.accumulate(marks == QUOTE)
        if (broken := inside[marks == NEWLINE]).any():
            _refuse_swallowed_rows(body, broken, separator, width, place, above)
        marks = marks[~inside & (marks != QUOTE)]
    return np.diff(np.flatnonzero(marks == NEWLINE), prepend=-1).astype(np.int32)


def _refuse_swallowed_rows(
    body: bytes, broken: np.ndarray, separator: str, width: int, place: str, above: int
) -> None:
    """A cell may hold line breaks, as an address does, but not two lines that would each pass for a row.

    `broken` marks the lines that end inside quotes.
    """
    lines = pl.Series(body.split(b"\n")[:-1]).cast(pl.String)
    number = rf"(^|[{separator}])[\s\"£]*-?\d[\d.,]*[\s\"]*([{separator}]|$)"
    whole = (lines.str.count_matches(separator, literal=True) >= width - 1) & lines.str.contains(number)
    row = np.cumsum(~broken) - ~broken
    if len(swollen := np.flatnonzero(np.bincount(row, whole.to_numpy()) > 1)):
        first, last = np.flatnonzero(row == swollen[0])[[0, -1]] + above + 1
        raise _stray_quote(place, first, last)


def _stray_quote(place: str, first: int, last: int) -> InputError:
    cause = f"A quote mark on line {first:,} opens a cell that swallows the rows down to line {last:,}."
    return InputError(Problem(place, cause, "Delete the stray quote mark."))
