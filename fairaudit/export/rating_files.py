"""A method's folder of rating tables, for the firm's rating engine and its pricing committee."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from fairaudit.corrections.rating_basis import Adjustments, RatingBasis, columns_of
from fairaudit.models.formats.rating.write import write_rating_table
from fairaudit.models.formats.rating_table import Axis, Term
from fairaudit.pack.tables import as_csv, as_workbook
from fairaudit.stats.arrays import divide

SIDE = ("factor", "level", "from", "to")
SHEET_NAME = 31  # characters, at most, in Excel
Side = tuple[str, str | None, float | None, float | None]


def _sides(axis: Axis) -> list[Side]:
    ends = [None, *(int(edge) if float(edge).is_integer() else edge for edge in axis.edges), None]
    bands = [(None, low, high) for low, high in itertools.pairwise(ends)] if axis.edges else []
    levels = [(level, None, None) for level in (*axis.levels, "(other)", "(missing)")]
    return [(axis.column, *cells) for cells in (*bands, *levels)]


def _rows(term: Term) -> Iterator[dict[str, object]]:
    sides = [_sides(axis) for axis in term.axes]
    # A pair that is not listed has no effect.
    listed = np.isfinite(term.relativities) & ((term.relativities != 1) | (len(sides) == 1))
    for slots in np.argwhere(listed):
        row: dict[str, object] = {"relativity": float(term.relativities[tuple(slots)])}
        for own, slot, suffix in zip(sides, slots, ("", "_2"), strict=False):
            row |= {name + suffix: cell for name, cell in zip(SIDE, own[slot], strict=True)}
        yield row


def _long_layout(table: Adjustments) -> bytes:
    rows = [
        {"factor": "base", "relativity": table.base},
        *(row for term in table.terms for row in _rows(term)),
    ]
    second = [f"{name}_2" for name in SIDE if any("factor_2" in row for row in rows)]
    columns = {
        name: pl.Series([row.get(name) for row in rows], dtype=pl.Object)
        for name in (*SIDE, *second, "relativity")
    }
    return as_csv(pl.DataFrame(columns))


def _readable(basis: RatingBasis, change: Adjustments) -> Adjustments:
    """The layout wants rows of its own for each factor in a pair, and at least one factor."""
    given = {columns_of(term) for term in change.terms}
    needed = [name for term in change.terms for name in columns_of(term)] or list(basis.axes)[:1]
    ones = [
        Term((basis.axes[name],), basis.relativities[name] * 0 + 1)
        for name in dict.fromkeys(needed)
        if (name,) not in given
    ]
    return replace(change, terms=(*change.terms, *ones))


def _sheet_names(factors: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for number, factor in enumerate(factors, start=1):
        name = re.sub(r"[][:*?/\\']", "_", factor)[:SHEET_NAME]
        if name.casefold() in ("base", "history", *(taken.casefold() for taken in names.values())):
            name = f"{name[: SHEET_NAME - 6]} ({number})"
        names[factor] = name
    return names


def _changes(basis: RatingBasis, adjustments: Adjustments) -> Mapping[str, pl.DataFrame]:
    """The base, and then a sheet for each factor that changes."""
    change, old = basis.from_audited(adjustments), basis.audited.base if basis.audited else 1.0
    sheets = {"Base": pl.DataFrame({"old": [old], "new": [old * change.base], "change": [change.base - 1]})}
    factors = basis.old_and_new(adjustments)
    for factor, name in _sheet_names(list(factors)).items():
        was, now = factors[factor]
        rows = pl.DataFrame(
            {"level": basis.levels(factor).labels, "old": was, "new": now, "change": divide(now, was, 1) - 1}
        )
        sheets[name] = rows.filter(np.isfinite(was))
    return sheets


def write_rating_files(basis: RatingBasis, adjustments: Adjustments, folder: Path, as_of: date) -> None:
    folder.mkdir(parents=True)
    (folder / "adjustments.csv").write_bytes(_long_layout(_readable(basis, basis.from_audited(adjustments))))
    (folder / "changes.xlsx").write_bytes(as_workbook(_changes(basis, adjustments), as_of))
    if basis.table:
        tariff = adjustments.applied_to(basis.table)
        (folder / "tariff.csv").write_bytes(_long_layout(Adjustments(tariff.base, tuple(tariff.terms))))
        if tariff.source:  # the firm's own layout, which for a CSV file takes the place of ours
            write_rating_table(tariff, folder / f"tariff{tariff.source.suffix}")
