"""Blank the cells of fewer than ten policies, so that they cannot be read or got by subtraction."""

import polars as pl

from fairaudit.results.records import SMALLEST_CELL

# Columns that say which cell a row is. Every other number in a small cell's row is blanked.
KEYS = {"band", "tenure"}
# Figures that add up over the cells, and so would give a blank one away.
ADDITIVE = (
    "policies",
    "rows",
    "exposure",
    "actual",
    "expected",
    "premium",
    "claim_count",
    "claim_amount",
    "share",
)
# These add up too, but a rounded count of breaches would mislead, so the one beside a small cell is blank.
BREACHES = ("enbp_breaches", "enbp_excess")
# The columns within which a table's rows divide up one total.
WITHIN = ("attribute", "other", "price", "method", "basis", "factor", "part", "measure", "by", "segment")
# In a table of cells crossed two ways, each row has two margins, so one rounded neighbour is not enough.
CROSSED = {
    "multicalibration",
    "equalised_odds",
    "pairs",
    "factor_levels",
    "tenure_segments",
    "reconciliation_groups",
}


def suppress(name: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Blank each small cell, and round the totals of the smallest cell beside it to about ten policies."""
    if "policies" not in rows.columns:
        return rows
    small = pl.col("policies") < SMALLEST_CELL
    within = [pl.col(c) for c in WITHIN if c in rows.columns] or [pl.lit(0)]
    hiding = (small & (pl.col("policies") > 0)).any()
    smallest = hiding & (pl.col("policies") == pl.col("policies").filter(~small).min())
    rounded = ~small & hiding.over(within) if name in CROSSED else smallest.over(within)
    rows = rows.with_columns(suppressed=small.fill_null(False), rounded=rounded.fill_null(False))
    if set(BREACHES) <= set(rows.columns):
        # Their only published totals are by tenure, and over the whole book.
        beside = smallest.over("by", "tenure") if name in CROSSED else smallest
        rows = rows.with_columns(pl.when(~beside).then(column).alias(column) for column in BREACHES)
    figures = []
    for column, kind in rows.schema.items():
        if not kind.is_numeric() or column in KEYS:
            continue
        figure = pl.col(column)
        if column in ADDITIVE:
            step = 10.0 ** (figure.abs() / pl.col("policies") * SMALLEST_CELL).log10().round(6).ceil()
            coarse = ((figure / step).round() * step).fill_nan(0).cast(kind, strict=False)
            figure = pl.when("rounded").then(coarse).otherwise(figure)
        figures.append(pl.when("suppressed").then(None).otherwise(figure).alias(column))
    return rows.with_columns(figures)
