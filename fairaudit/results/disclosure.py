"""Blank the cells of fewer than ten policies, so that they cannot be read or got by subtraction."""

import polars as pl

from fairaudit.results.records import SMALLEST_CELL
from fairaudit.results.tables import TABLES

# These add up too, but a rounded count of breaches would mislead, so the one beside a small cell is blank.
BREACHES = ("enbp_breaches", "enbp_excess")


def suppress(name: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Blank each small cell, and round the totals of the smallest cell beside it to about ten policies."""
    declared = TABLES[name]
    declared.require(rows.columns)
    if declared.count is None:
        return rows
    count = pl.col(declared.count)
    small = count < SMALLEST_CELL
    within = [pl.col(c) for c in declared.within.split()] or [pl.lit(0)]
    hiding = (small & (count > 0)).any()
    smallest = hiding & (count == count.filter(~small).min())
    rounded = ~small & hiding.over(within) if declared.crossed else smallest.over(within)
    rows = rows.with_columns(suppressed=small.fill_null(False), rounded=rounded.fill_null(False))
    if set(BREACHES) <= set(rows.columns):
        # Their only published totals are by tenure, and over the whole book.
        beside = smallest.over("by", "tenure") if declared.crossed else smallest
        rows = rows.with_columns(pl.when(~beside).then(column).alias(column) for column in BREACHES)
    figures = []
    for column, kind in rows.schema.items():
        if not kind.is_numeric() or column in declared.labels.split():
            continue
        figure = pl.col(column)
        if column in (declared.count, *declared.additive.split()) and column not in BREACHES:
            step = 10.0 ** (figure.abs() / count * SMALLEST_CELL).log10().round(6).ceil()
            coarse = ((figure / step).round() * step).fill_nan(0).cast(kind, strict=False)
            figure = pl.when("rounded").then(coarse).otherwise(figure)
        figures.append(pl.when("suppressed").then(None).otherwise(figure).alias(column))
    return rows.with_columns(figures)
