"""Turns a typed column into compact codes, and applies a stored coding to new data."""

from itertools import pairwise

import numpy as np
import polars as pl

from fairaudit.portfolio.book import Coding, Factor
from fairaudit.reading.levels import distinct, tidy_levels
from fairaudit.reading.values import NULL_WORDS, to_label, to_number
from fairaudit.stats.arrays import Codes, Flags, Floats

UNKNOWN = "Unknown"
BINS = 100
QUANTILE_ROWS = 200_000  # the book's first rows are a random sample
TABLE_SPAN = 1_000_000


def make_factor(series: pl.Series) -> Factor:
    """The coding of a Float64 or Enum column, with its codes."""
    if series.dtype.is_numeric():
        coding = _numeric_coding(series)
    else:
        levels = distinct(series)[0]
        if levels.str.to_lowercase().is_duplicated().any():
            levels = distinct(tidy_levels(series, merge_case=True))[0]
        coding = Coding(series.name, (*levels.filter(is_named(levels)), UNKNOWN))
    return Factor(coding, encode(coding, series))


def encode(coding: Coding, series: pl.Series) -> Codes:
    """Each value's code. Missing and unseen values take the last; case and stray spaces don't count."""
    last = coding.size - 1
    dtype = np.min_scalar_type(last)
    if coding.edges is not None:
        return _bin(to_number(series), np.array(coding.edges), last).astype(dtype, copy=False)
    values, positions = distinct(series)
    known = pl.Series(coding.labels[:-1], dtype=pl.String).str.to_lowercase()
    labels = to_label(values).str.to_lowercase()
    codes = labels.replace_strict(known, pl.int_range(last, eager=True), default=last, return_dtype=pl.Int64)
    return codes.to_numpy().astype(dtype)[positions]


def is_named(levels: pl.Series) -> Flags:
    """The rows that name a level. The last code holds those too when the coding has not seen the name."""
    words = levels.cast(pl.String).str.to_lowercase()
    return (~words.is_in([UNKNOWN.lower(), *NULL_WORDS])).fill_null(False).to_numpy()


def period_factor(dates: pl.Series, period: str) -> Factor:
    """Dates as 2026, 2026-Q1 or 2026-01, which sort in date order."""
    days, positions = distinct(dates)
    labels = days.dt.strftime({"year": "%Y", "quarter": "%Y-Q%q", "month": "%Y-%m"}[period])
    coding = Coding(dates.name, (*labels.drop_nulls().unique().sort(), UNKNOWN))
    return Factor(coding, encode(coding, labels)[positions])


def number_labels(values: Floats | list[float]) -> list[str]:
    """As short as they can be and still differ."""
    for digits in range(6, 18):
        labels = [f"{value + 0.0:.{max(digits, len(f'{abs(value):.0f}'))}g}" for value in values]
        if len(set(labels)) == len(labels):
            break
    return labels


def band_labels(edges: Floats, *, whole: bool) -> list[str]:
    """`whole` says that the values are whole numbers, so that 25 to under 35 can read 25 to 34."""
    cuts = number_labels(edges)
    inner = [f"{low} to under {high}" for low, high in pairwise(cuts)]
    if whole and all(edge.is_integer() and abs(edge) < 1e15 for edge in edges):
        inner = [f"{a:.0f} to {b - 1:.0f}" if b - a > 1 else f"{a:.0f}" for a, b in pairwise(edges)]
    return [f"under {cuts[0]}", *inner, f"{cuts[-1]} and over"]


def is_whole(series: pl.Series) -> bool:
    return (series == series.floor()).all()


def _numeric_coding(series: pl.Series) -> Coding:
    known = series.drop_nulls()
    sample = known.head(QUANTILE_ROWS)
    values = sample.unique()
    if len(values) <= BINS and len(sample) < len(known):
        values = known.unique()
    if len(values) <= BINS:
        levels = values.sort().to_numpy()
        return Coding(series.name, (*number_labels(levels), UNKNOWN), tuple(levels[1:].tolist()))
    edges = np.unique(np.quantile(sample.to_numpy(), np.arange(1, BINS) / BINS, method="higher"))
    edges = edges[edges > values.min()]
    if not len(edges):  # nearly every row has the lowest value
        edges = values.sort().to_numpy()[1:2]
    return Coding(series.name, (*band_labels(edges, whole=is_whole(known)), UNKNOWN), tuple(edges.tolist()))


def _bin(numbers: pl.Series, edges: Floats, missing: int) -> Codes:
    values = numbers.fill_null(0.0).to_numpy()
    dtype = np.min_scalar_type(missing)
    if len(edges) and edges[-1] - edges[0] < TABLE_SPAN and abs(edges[0]) < 1e9 and not (edges % 1).any():
        # Between whole-number edges a table look-up does it, several times faster than a search.
        table = np.searchsorted(edges, np.arange(edges[0] - 1, edges[-1] + 1), side="right").astype(dtype)
        offsets = np.floor(np.clip(values, edges[0] - 1, edges[-1]))
        offsets -= edges[0] - 1
        codes = table[offsets.astype(np.int32)]
    else:
        codes = np.searchsorted(edges, values, side="right").astype(dtype)
    if numbers.has_nulls():
        codes[numbers.is_null().to_numpy()] = missing
    return codes
