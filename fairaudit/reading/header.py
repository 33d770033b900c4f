"""Finds a table's header among title rows, and its columns by name."""

import re
from collections import Counter
from collections.abc import Sequence

from fairaudit.errors import InputError, Problem
from fairaudit.spec.suggest import did_you_mean, listing

SAMPLE_ROWS = 200


def header_row(rows: Sequence[Sequence[str | None]]) -> int | None:
    """The first row as full as the table's rows are. Titles and notes above it fill fewer cells."""
    filled = [[bool(cell and cell.strip()) for cell in row] for row in rows]
    counts = sorted(sum(row) for row in filled if any(row))
    if not counts:
        return None
    usual = counts[len(counts) * 3 // 4]
    # pandas and R save their row index as a first column with no name.
    at = next(n for n, row in enumerate(filled) if any(row) and sum(row) + (not row[0]) >= usual)
    # A header that is short of a name or two is still the header, if the row under it is plainly data.
    above = next((n for n in range(at, -1, -1) if not _has_number(rows[n])), at)
    return above if sum(filled[above]) > max(usual / 2, 2) else at


def _has_number(row: Sequence[str | None]) -> bool:
    return any(re.fullmatch(r"\s*-?\d[\d.,]*\s*", cell or "") for cell in row)


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column of that name, or the only one that differs from it just in letter case."""
    if name in columns:
        return name
    alike = [column for column in columns if column.casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def absent_column(place: str, name: str, table: str, columns: Sequence[str]) -> Problem:
    return Problem(place, f"{table} has no column '{name}'.", did_you_mean(name, columns))


def refuse_repeats(place: str, names: Sequence[str]) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        cause = f"More than one column is named {listing(repeated)}."
        raise InputError(Problem(place, cause, "Give each column a name of its own."))
