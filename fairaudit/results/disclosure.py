"""The one place where tables are made safe to publish, from their declarations alone.

A cell of under ten policies is blank. The cells that would give it away by subtraction (`cover.py`) keep
no figure that is good to better than ten policies' worth. docs/small-cells.md has the rule and its limits.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fairaudit.results.cover import cover_grid, cover_list, is_small
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.results.tables import TABLES
from fairaudit.results.tables.table import Table, with_intervals
from fairaudit.stats.arrays import Codes, Flags, Floats

# Ten policies' worth of a mean is then a tenth of it. Any coarser, and a blank misleads less.
FEWEST_FOR_A_MEAN = 10 * SMALLEST_CELL
# From here on, ten policies lie within half a percentile each way, so the figure points to none of them.
FEWEST_FOR_AN_EXACT_PERCENTILE = 100 * SMALLEST_CELL
# One set-aside policy can be named from the book, and its claim is far more than a policy's worth. So the
# reconciliation rounds claims to ten claims' worth, at a usual frequency, and needs twenty to show any.
BY_CLAIM, POLICIES_A_CLAIM = ("claim_count", "claim_amount"), 10
STEPS = np.array([1.0, 2, 5, 10])


@dataclass(frozen=True)
class _Cells:
    """A table that counts policies, and what is to be withheld of each row."""

    declared: Table
    rows: pl.DataFrame
    counts: Codes  # -1 where the row is no cell
    covering: Flags
    listed: Flags  # false where the row's very presence would describe a few policies

    @property
    def blank(self) -> Flags:
        return (self.counts >= 0) & (self.counts < SMALLEST_CELL)


def protect(tables: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """The tables as they may be published. They come together, since one can give away another."""
    for name, rows in tables.items():
        TABLES[name].require(rows.columns)
    cells = {name: _cells(TABLES[name], rows) for name, rows in tables.items() if TABLES[name].count}
    covering = {name: (each.covering | _following(each, cells)) & ~each.blank for name, each in cells.items()}
    safe = {name: _withhold(each, covering[name]) for name, each in cells.items()}
    echoes = _echoes(cells, safe)
    return {
        name: safe[name].filter(cells[name].listed) if name in cells else _replaced(name, rows, echoes)
        for name, rows in tables.items()
    }


def protect_facts(facts: Mapping[str, Any]) -> dict[str, Any]:
    """Where `x_claims` counts only a few claims, `x_amount` is blank."""
    few = {name.replace("_claims", "_amount") for name in facts if _counts_few_claims(name, facts[name])}
    return {name: None if name in few else value for name, value in facts.items()}


def _counts_few_claims(name: str, value: Any) -> bool:
    return name.endswith("_claims") and isinstance(value, int) and 0 < value < SMALLEST_CELL


def coarse(values: Floats, policies: Codes, scale: Floats | float = 0.0) -> Floats:
    """To a step of 1, 2 or 5 times a power of ten that is at least ten policies' worth of each value.

    A value smaller than `scale`, such as a margin near nil, is rounded as if it were that large.

    >>> coarse(np.array([123_456.78, 1.0734]), np.array([300, 2000])).tolist()
    [125000.0, 1.07]
    """
    worth = np.fmax(np.fmax(abs(values), scale) * SMALLEST_CELL / np.maximum(policies, 1), 1e-12)
    # The inner roundings keep a last-bit change from tipping a figure that sits on a boundary.
    power = 10.0 ** np.floor(np.log10(worth).round(9))
    step = power * STEPS[np.searchsorted(STEPS, (worth / power).round(6)).clip(max=len(STEPS) - 1)]
    return pl.Series((values / step).round(6).round() * step).round_sig_figs(12).to_numpy() + 0.0


def _counts(column: pl.Series) -> Codes:
    return column.cast(pl.Int64).fill_null(-1).to_numpy()


def _blocks(declared: Table, rows: pl.DataFrame) -> Iterator[tuple[Codes, list[Codes]]]:
    """Each set of rows that divides up one total: their places, and each one's line along each way."""
    within = [name for name in declared.within.split() if name in rows.columns]
    ways = [name for name in declared.labels.split() if name not in within and name in rows.columns]
    lines = [rows[name].cast(pl.String).fill_null("").to_numpy() for name in ways[: 1 + declared.crossed]]
    keyed = rows.select(*within, place=pl.int_range(rows.height))
    for block in keyed.partition_by(within) if within else [keyed]:
        places = block["place"].to_numpy()
        yield places, [np.unique(line[places], return_inverse=True)[1] for line in lines]


def _cover(counts: Codes, lines: list[Codes]) -> tuple[Flags, Flags]:
    """Of one block's cells: those to withhold, and those in a line that is itself small."""
    counts = counts.clip(0)
    if len(lines) < 2:
        order = np.argsort(lines[0], kind="stable") if lines else np.arange(len(counts))
        few = np.full(len(counts), bool(lines) and is_small(counts.sum()))
        return cover_list(counts[order])[np.argsort(order)], few
    grid = np.zeros([line.max() + 1 for line in lines], np.int64)
    np.add.at(grid, tuple(lines), counts)
    few = is_small(grid.sum(axis=1))[lines[0]] | is_small(grid.sum(axis=0))[lines[1]]
    if np.count_nonzero(grid) < np.count_nonzero(counts):  # crossed three ways, so no grid holds it
        return counts > 0, few
    return cover_grid(grid)[tuple(lines)], few


def _cells(declared: Table, rows: pl.DataFrame) -> _Cells:
    counts = _counts(rows[str(declared.count)])
    covering, few = np.zeros((2, rows.height), bool)
    for places, lines in _blocks(declared, rows) if is_small(counts).any() else ():
        if is_small(counts[places]).any():
            covering[places], few[places] = _cover(counts[places], lines)
            covering[places] |= declared.reweighted
    if declared.total and covering.any():
        covering = (rows[declared.labels.split()[0]] == declared.total).to_numpy()
    return _Cells(declared, rows, counts, covering, ~few | (counts[~few] < SMALLEST_CELL).all())


def _following(each: _Cells, cells: Mapping[str, _Cells]) -> Flags:
    """The rows that set apart cells of another table which were withheld to cover each other."""
    found = np.zeros(each.rows.height, bool)
    for name, label in each.declared.follows.items():
        if other := cells.get(name):
            labels = [pl.col(c) for c in each.declared.labels.split() if c in other.rows.columns]
            shared = labels or [pl.lit(0)]
            withheld = other.rows.filter(other.covering | is_small(other.counts))
            parted = withheld.group_by(shared).agg(parted=pl.col(label).n_unique() > 1)
            keys = each.rows.with_columns(shared).join(
                parted, parted.columns[:-1], how="left", maintain_order="left"
            )
            found |= keys["parted"].fill_null(False).to_numpy()
    return found


def _against_withheld(each: _Cells, covering: Flags) -> Floats:
    """For a row whose ratios are to a withheld row, that row's policies. For any other, infinity."""
    declared, rows, policies = each.declared, each.rows, np.full(each.rows.height, np.inf)
    ratios = [rows[name] == 1 for name in with_intervals(declared.ratios) if name in rows.columns]
    if not (ratios and covering.any()):
        return policies
    reference = pl.select(pl.any_horizontal(ratios).fill_null(False)).to_series().to_numpy()
    for places, lines in _blocks(declared, rows) if (reference & covering).any() else ():
        for k in np.flatnonzero((reference & covering)[places]):
            near = places[(lines[0] == lines[0][k]) | (lines[1] == lines[1][k])] if lines[1:] else places
            near = near[~reference[near]]
            policies[near] = np.minimum(policies[near], each.counts[places[k]])
    return policies


def _withhold(each: _Cells, covering: Flags) -> pl.DataFrame:
    declared, rows = each.declared, each.rows
    own = np.where(covering, each.counts, np.inf)
    compared = np.minimum(own, _against_withheld(each, covering))
    tally = [name for name in declared.tally.split() if name in rows.columns]
    untold = _untold(declared, rows, tally[0]) if tally else None
    figures = []
    for column in rows.select(pl.selectors.numeric()).drop(declared.labels.split(), strict=False):
        values = column.cast(pl.Float64).to_numpy()
        if untold is not None and column.name in tally:
            shown = np.where(untold, np.nan, values)
        elif column.name in declared.percentiles.split():
            shown = np.where(covering, np.nan, _percentile(column.name, values, each.counts))
        else:
            shown = _shown(declared, column.name, values, own, compared)
        shown = np.where(each.blank, np.nan, shown)
        figures.append(pl.Series(column.name, shown, nan_to_null=True).cast(column.dtype, strict=False))
    rounded = np.isfinite(compared) & ~each.blank
    return rows.with_columns(*figures, suppressed=pl.Series(each.blank), rounded=pl.Series(rounded))


def _shown(declared: Table, name: str, values: Floats, own: Floats, compared: Floats) -> Floats:
    """`own` and `compared` hold the policies by which a row's totals, and its comparisons, are rounded."""
    if name in with_intervals(declared.exact):
        return values
    total = name in (declared.count, *declared.additive.split())
    mean, ratio = name in with_intervals(declared.means), name in with_intervals(declared.ratios)
    policies = own if total or mean else compared
    at, shown = np.isfinite(policies), values.copy()
    counts = policies[at].astype(np.int64)
    if name in BY_CLAIM:
        claims = counts // POLICIES_A_CLAIM
        shown[at] = np.where(claims >= 2 * SMALLEST_CELL, coarse(values[at], claims), np.nan)
    elif total:  # a count of anything is rounded to ten at least
        shown[at] = coarse(values[at], counts, np.where(values[at] % 1 == 0, counts, 0.0))
    else:
        kept = (mean or ratio) & (counts >= FEWEST_FOR_A_MEAN)
        shown[at] = np.where(kept, coarse(values[at], counts, float(ratio)), np.nan)
    return shown


def _percentile(name: str, values: Floats, policies: Codes) -> Floats:
    """A percentile is one policy's figure. It needs ten on each side, and in a small group is rounded."""
    level = int(name.rpartition("_p")[2])
    rounded = pl.Series(values).round_sig_figs(2).to_numpy()
    shown = np.where(policies >= FEWEST_FOR_AN_EXACT_PERCENTILE, values, rounded)
    return np.where(policies * min(level, 100 - level) >= 100 * SMALLEST_CELL, shown, np.nan)


def _untold(declared: Table, rows: pl.DataFrame, count: str) -> Flags:
    """A tally is a table of cells in its own right. A rounded count of breaches would mislead, so is blank.

    So is a nil beside a small tally, or the nils would show where that is.
    """
    counts, untold = _counts(rows[count]), np.zeros(rows.height, bool)
    for places, lines in _blocks(declared, rows) if is_small(counts).any() else ():
        if is_small(counts[places]).any():
            untold[places] = _cover(counts[places], lines)[0] | (counts[places] < SMALLEST_CELL)
    return untold


def _echoes(cells: Mapping[str, _Cells], safe: Mapping[str, pl.DataFrame]) -> dict[float, float]:
    """A finding repeats the figures of its deciding cell. These are the ones withheld, and their rounding."""
    withheld: dict[float, float] = {}
    published = {0.0, 1.0}
    for name, each in cells.items():
        for column in each.rows.select(pl.col(pl.Float64)).drop(each.declared.additive.split(), strict=False):
            values, shown = column.to_numpy(), safe[name][column.name].to_numpy()
            published.update(values[values == shown].tolist())
            at = safe[name]["rounded"].to_numpy() & (values != shown) & np.isfinite(values)
            ratio = column.name in with_intervals(each.declared.ratios)
            fallback = coarse(values[at], np.full(at.sum(), FEWEST_FOR_A_MEAN), float(ratio))
            rounded = np.where(np.isnan(shown[at]), fallback, shown[at])
            withheld.update(zip(values[at].tolist(), rounded.tolist(), strict=True))
    return {exact: rounded for exact, rounded in withheld.items() if exact not in published}


def _replaced(name: str, rows: pl.DataFrame, echoes: Mapping[float, float]) -> pl.DataFrame:
    figures = pl.col(pl.Float64).exclude(TABLES[name].labels.split())
    return rows.with_columns(figures.replace(echoes)) if echoes else rows
