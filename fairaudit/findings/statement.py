"""A conclusion or an action: a code and its figures, on the way to a table."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from fairaudit.results.codes import Status
from fairaudit.results.tables import TABLES
from fairaudit.results.view import Row

Statement = list[dict[str, Any]]  # a row for each attribute or factor that it names
FROM_FINDING = (
    "attribute",
    "status",
    "check",
    "subject",
    "group",
    "against",
    "value",
    "low",
    "high",
    "money",
)


def state(code: str, *findings: Row, **figures: Any) -> Statement:
    """A row for each finding behind it, or a single row. `figures` take the place of the findings' own."""
    rows = [{name: getattr(finding, name, None) for name in FROM_FINDING} for finding in findings]
    return [row | figures | {"code": code} for row in rows or [{}]]


def interval(row: Row, column: str) -> dict[str, float | None]:
    ends = {end: getattr(row, f"{column}_{end}") for end in ("low", "high")}
    return {"value": getattr(row, column), **ends}


def worst(findings: Iterable[Row]) -> Status:
    return min((Status(finding.status) for finding in findings), key=list(Status).index)


def numbered(name: str, statements: Iterable[Statement]) -> pl.DataFrame:
    declared = TABLES[name]
    kinds = {c: pl.String if c in declared.labels.split() else pl.Float64 for c in declared.columns}
    rows: list[Mapping[str, Any]] = [
        {c: str(v) if isinstance(v, str) else v for c, v in row.items() if c in kinds} | {"number": number}
        for number, statement in enumerate(statements, start=1)
        for row in statement
    ]
    return pl.DataFrame(rows, {**kinds, "number": pl.Int64})
