"""results.json: every table and fact, unrounded, and the way back from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import TypeAdapter

from fairaudit.errors import InputError, Problem
from fairaudit.files.manifest import FORMAT, read_versioned
from fairaudit.results.records import AuditResult
from fairaudit.results.tables import TABLES
from fairaudit.spec.schema import Spec

RESULTS = "results.json"
TYPES = {"text": pl.String, "integer": pl.Int64, "number": pl.Float64, "boolean": pl.Boolean}


@dataclass(frozen=True)
class Review:
    """A pack's results, and which review they belong to."""

    title: str
    as_of: date
    result: AuditResult


def _type(column: pl.Series) -> str:
    if column.dtype.is_numeric():
        return "integer" if column.dtype.is_integer() else "number"
    return "boolean" if column.dtype == pl.Boolean else "text"


def _tidy_table(name: str, rows: pl.DataFrame) -> pl.DataFrame:
    core = [c for pattern in TABLES[name].core.split() for c in rows.columns if fnmatchcase(c, pattern)]
    columns = [rows[c].cast(TYPES[_type(rows[c])]) for c in dict.fromkeys([*core, *rows.columns])]
    number = pl.col(pl.Float64)
    return pl.DataFrame(columns).with_columns(pl.when(number.is_finite()).then(number))


def _tidy_fact(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _tidy_fact(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_tidy_fact(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def tidy(result: AuditResult) -> AuditResult:
    """As it is stored: core columns first, four types of column, and null for what is not finite."""
    return AuditResult(
        {n: _tidy_table(n, rows) for n, rows in result.tables.items()}, _tidy_fact(result.facts)
    )


def as_json(result: AuditResult, spec: Spec) -> bytes:
    stored = {
        "format": FORMAT,
        "title": spec.title,
        "as_of": spec.as_of.isoformat(),
        "currency": spec.currency,
        "facts": result.facts,
        "columns": {name: {c.name: _type(c) for c in rows} for name, rows in result.tables.items()},
        "tables": {name: rows.to_dicts() for name, rows in result.tables.items()},
    }
    return TypeAdapter(Any).dump_json(stored, indent=1) + b"\n"  # `json` indents ten times more slowly


def read_review(pack: Path) -> Review:
    stored = read_versioned(pack / RESULTS, "pack")
    try:
        tables = {
            name: pl.DataFrame(stored["tables"][name], {c: TYPES[kind] for c, kind in columns.items()})
            for name, columns in stored["columns"].items()
        }
        result = AuditResult({"findings": tables["findings"], **tables}, dict(stored["facts"]))
        return Review(stored["title"], date.fromisoformat(stored["as_of"]), result)
    except (KeyError, TypeError, ValueError, AttributeError, pl.exceptions.PolarsError) as error:
        cause = f"It is damaged ({error!r:.100})."
        raise InputError(Problem(str(pack / RESULTS), cause, "Restore it from a copy.")) from error
