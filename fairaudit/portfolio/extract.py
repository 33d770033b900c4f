"""Reads the columns that are needed from a book, and types each by its role."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.columns import Role
from fairaudit.reading.levels import to_levels
from fairaudit.reading.table import Table, reading, refuse_size
from fairaudit.reading.typed import by_content
from fairaudit.reading.values import decimal_mark, refuse_nested, to_date, to_flag, to_id, to_number

DECIMAL_SAMPLE = 5_000
FEWEST_SUMMED = 10
NUMERIC: Sequence[Role] = ("number", "measure", "content")


class Extract(NamedTuple):
    frame: pl.DataFrame  # in the file's order
    ids: pl.Series | None  # in the file's own type, where it has types
    decimal: str | None


def extract(
    table: Table, roles: Mapping[str, Role], decimal: str | None = None, date_format: str | None = None
) -> Extract:
    """Raises the problems of all the columns together."""
    columns: dict[str, pl.Series] = {}
    problems: list[Problem] = []
    ids = None
    with reading(table.place):
        rows = table.scan(list(roles))
        refuse_size(table.place, rows=rows.select(pl.len()).collect().item())
        sample = rows.head(DECIMAL_SAMPLE).collect()
        decimal = decimal or decimal_mark(sample[name] for name, role in roles.items() if role in NUMERIC)
        # One column at a time, so that a large book's text is never all in memory.
        for n, (name, role) in enumerate(roles.items()):
            raw = rows.select(pl.nth(n)).collect().to_series()
            try:
                columns[name] = _typed(raw, role, table, decimal, date_format).alias(name)
            except InputError as error:
                problems += error.problems
            else:
                ids = (columns[name] if table.text else raw) if role == "id" else ids
    if problems:
        raise InputError(*problems)
    if roles and sample.is_empty():
        raise InputError(Problem(table.place, "The table has a header and no rows.", "Check the extract."))
    for name, role in roles.items():
        if role == "measure" and table.text:
            _refuse_totals(columns[name], table.place)
    return Extract(pl.DataFrame(columns), ids, decimal)


def _refuse_totals(measure: pl.Series, place: str) -> None:
    """A spreadsheet's last line of totals would pass for one very large policy, and double the book."""
    last, above = measure[-1], measure.head(-1)
    if last and (above > 0).sum() >= FEWEST_SUMMED and math.isclose(last, above.sum(), rel_tol=1e-3):
        cause = f"The last row's '{measure.name}', {last:,.2f}, is the total of the rows above it."
        raise InputError(Problem(place, cause, "Delete the row of totals."))


def _typed(
    raw: pl.Series, role: Role, table: Table, decimal: str | None, date_format: str | None
) -> pl.Series:
    place = table.place
    refuse_nested(raw, place)
    if raw.dtype in (pl.Binary, pl.Null, pl.Time):
        raw = raw.cast(pl.String)
    match role:
        case "id":
            return to_id(raw, place)
        case "number" | "measure":
            return to_number(raw, place, decimal=decimal, strict=role == "number")
        case "flag":
            return to_flag(raw, place)
        case "date":
            return to_date(raw, place, date_format)
        case "label" | "area":
            return to_levels(raw, place)
        case "content":
            return by_content(raw, place, decimal, all_text=table.text)
