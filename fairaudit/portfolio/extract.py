"""Reads the columns that are needed from a book, and types each by its role."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from fairaudit.errors import InputError, Problem, Problems
from fairaudit.portfolio.columns import Role
from fairaudit.reading.levels import to_levels
from fairaudit.reading.table import Table, reading, refuse_size
from fairaudit.reading.totals import refuse_labelled_totals, refuse_sums
from fairaudit.reading.typed import by_content
from fairaudit.reading.values import (
    as_text,
    decimal_mark,
    refuse_nested,
    refuse_open_points,
    to_date,
    to_flag,
    to_id,
    to_number,
)

DECIMAL_SAMPLE = 5_000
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
    problems = Problems()
    ids = None
    with reading(table.place):
        rows = table.scan(list(roles))
        refuse_size(table.place, rows=rows.select(pl.len()).collect().item())
        sample = rows.head(DECIMAL_SAMPLE).collect()
        decimal = decimal or decimal_mark(sample[name] for name, role in roles.items() if role in NUMERIC)
        # One column at a time, so that a large book's text is never all in memory.
        for n, (name, role) in enumerate(roles.items()):
            raw = rows.select(pl.nth(n)).collect().to_series()
            with problems.gathered():
                columns[name] = _typed(raw, role, table, decimal, date_format).alias(name)
                if role == "id":
                    ids = columns[name] if table.text or raw.dtype == pl.Binary else raw
    problems.refuse()
    if roles and sample.is_empty():
        raise InputError(Problem(table.place, "The table has a header and no rows.", "Check the extract."))
    frame = pl.DataFrame(columns)
    _refuse_totals(frame, roles, table)
    return Extract(frame, ids, decimal)


def _refuse_totals(frame: pl.DataFrame, roles: Mapping[str, Role], table: Table) -> None:
    gaps = [column.is_null() for column in frame if 0 < column.null_count() < frame.height / 2]
    if gaps and not table.text:  # a text file's labels were looked at as its rows were read
        id_first = pl.DataFrame(sorted(frame, key=lambda column: roles[column.name] != "id"))
        refuse_labelled_totals(id_first, pl.select(pl.any_horizontal(gaps)).to_series(), table.place)
    for name, role in roles.items():
        if role == "measure":
            refuse_sums(frame[name], table.place)


def _typed(
    raw: pl.Series, role: Role, table: Table, decimal: str | None, date_format: str | None
) -> pl.Series:
    place = table.place
    refuse_nested(raw, place)
    if raw.dtype in (pl.Binary, pl.Null, pl.Time):
        raw = as_text(raw)
    # Files with decimal commas are separated by something else, so there a lone 12.500 is in doubt.
    if role in NUMERIC and decimal is None and table.separator not in (None, ","):
        refuse_open_points(raw, place)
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
