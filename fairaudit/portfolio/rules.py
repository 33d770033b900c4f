"""A segment of the book as a SQL condition, which `portfolio.filter` reads back as the same rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise

import numpy as np
import polars as pl

from fairaudit.portfolio.book import Factor, Portfolio
from fairaudit.portfolio.cut_points import roundest, with_safe_cuts
from fairaudit.portfolio.encode import encode, make_factor
from fairaudit.portfolio.row_filter import LIKE_A_DATE, READS_A_FILE
from fairaudit.reading.levels import distinct, tidy_levels, without_null_words
from fairaudit.reading.values import is_null_word
from fairaudit.stats.arrays import Codes
from fairaudit.stats.segment_search import FEWEST_ROWS, Column

MOST_LEVELS = 100  # of a label, the commonest: a rule names no other


@dataclass(frozen=True)
class Searchable:
    """A column of the book, coded for the search on a sample of its rows."""

    name: str
    column: Column
    edges: Sequence[float | date] | None = None  # level k holds edges[k - 1] <= value < edges[k]
    examples: Codes | None = None  # of a label: a row of the book at each level
    exhaustive: bool = False  # of a label: whether those levels are all that the sample has

    def condition(self, levels: Sequence[int], portfolio: Portfolio) -> str:
        name = identifier(self.name)
        if self.edges is not None:
            low = [f"{name} >= {literal(self.edges[levels[0] - 1])}"] if levels[0] else []
            high = [f"{name} < {literal(self.edges[levels[-1]])}"] if levels[-1] < len(self.edges) else []
            return " AND ".join(low + high) or f"{name} IS NOT NULL"
        if self.examples is None:
            return f"{name} IS NULL" if levels[0] else f"{name} IS NOT NULL"
        spelt = tidy_levels(without_null_words(portfolio.frame[self.name]), merge_case=True)
        values = spelt.gather(self.examples).cast(pl.String)
        if distinct(spelt.clear())[0].is_in(["true", "false"]).all():
            values = values == "true"
        taken = values.gather(list(levels))
        left = values.filter(~np.isin(np.arange(len(values)), levels)).drop_nulls()
        if self.exhaustive and 0 < len(left) < taken.count() - 1:
            named = [_among(name, left, "<>", "NOT IN")]
        else:
            named = [_among(name, taken.drop_nulls(), "=", "IN")] if taken.count() else []
        either = named + [f"{name} IS NULL"] * taken.has_nulls()
        return either[0] if len(either) == 1 else f"({' OR '.join(either)})"


def _among(name: str, values: pl.Series, one: str, several: str) -> str:
    written = ", ".join(literal(value) for value in values.sort())
    return f"{name} {one} {written}" if len(values) == 1 else f"{name} {several} ({written})"


def identifier(name: str) -> str:
    """Bare where SQL allows, since a YAML value that starts with a quote must end with it."""
    try:
        plain = re.fullmatch(r"[A-Za-z_]\w*", name) and pl.sql_expr(f"{name} = 1").meta.root_names() == [name]
    except pl.exceptions.PolarsError:
        plain = False
    return name if plain else '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return np.format_float_positional(value + 0.0, trim="-")
    return "'" + str(value).replace("'", "''") + "'"


def all_of(conditions: Sequence[str]) -> str:
    rule = " AND ".join(conditions)
    return f"({rule})" if rule.startswith('"') else rule


def searchable(portfolio: Portfolio, name: str, rows: Codes) -> list[Searchable]:
    """A number is searched by range, and again by whether it is missing."""
    series, known = portfolio.frame[name], portfolio.factors.get(name)
    if re.search(READS_A_FILE, name):
        return []
    if not series.dtype.is_numeric() or (known and not known.coding.ordered):
        return _labels(series, rows)
    known = known or with_safe_cuts(make_factor(series), series, portfolio.policy)
    factor = Factor(known.coding, known.codes[rows]) if known else _banded(series.gather(rows))
    size, edges, missing = factor.coding.size, factor.coding.edges, factor.codes == factor.coding.size - 1
    ranges = [Searchable(name, Column(factor.codes, size, True), edges)] * bool(edges)
    return ranges + [Searchable(name, Column(missing.astype(np.uint8), 3, False))] * bool(missing.any())


def periods(portfolio: Portfolio, rows: Codes) -> list[Searchable]:
    """The dates on which cover starts, in whole periods. A loading can come and go with a rate change."""
    if not (period := portfolio.period):
        return []
    name, size = period.coding.name, period.coding.size
    edges = [_first_day(label) for label in period.coding.labels[1:-1]]
    # Read afresh, since the periods pool a few stray dates that a filter would not.
    dates = portfolio.frame[name].gather(rows)
    codes = pl.Series(edges, dtype=pl.Date).search_sorted(dates, "right").to_numpy()
    codes = np.where(dates.is_null(), size - 1, codes).astype(period.codes.dtype)
    return [Searchable(name, Column(codes, size, True), edges)] * bool(edges)


def _first_day(period: str) -> date:
    """Of a period such as 2026, 2026-Q2 or 2026-04."""
    year, _, part = period.partition("-")
    return date(int(year), 3 * int(part[1:]) - 2 if part.startswith("Q") else int(part or 1), 1)


def _banded(values: pl.Series) -> Factor:
    """Cut at round figures, so that no rule gives one policy's value."""
    coding, least = make_factor(values).coding, values.drop_nulls().sort().head(1)
    edges = tuple(roundest(*pair) for pair in pairwise([*least, *(coding.edges or ())]))
    return Factor(rounded := replace(coding, edges=edges), encode(rounded, values))


def _labels(series: pl.Series, rows: Codes) -> list[Searchable]:
    """The levels as a filter reads them: in any letter case, and with a word such as NA for missing."""
    if not isinstance(series.dtype, pl.Enum):
        return []
    labels, spelling = distinct(series.gather(rows))
    labels = labels.set(is_null_word(labels), None).str.to_lowercase()
    merged = labels.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    # A filter takes a label such as 2026-01-01 for a date, which fails unless the others are dates too.
    dates = labels.str.contains(r"^\d{4}-\d\d-\d\d$").all()
    unfit = labels.str.contains(READS_A_FILE if dates else f"{READS_A_FILE}|{LIKE_A_DATE}").fill_null(False)
    codes = merged[spelling]
    counts = np.bincount(codes, minlength=len(labels))
    counts[merged[unfit.to_numpy()]] = 0
    common = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
    common = common[counts[common] >= FEWEST_ROWS]
    level, example = np.full(len(labels), len(common), np.uint8), np.zeros(len(labels), np.intp)
    level[common], example[codes] = np.arange(len(common)), rows
    exhaustive = bool(counts[common].sum() == len(rows))
    column = Column(level[codes], len(common) + 1, False)
    return [Searchable(series.name, column, None, example[common], exhaustive)] * (len(common) > exhaustive)
