"""Totals and subtotals, which would pass for very large policies and count the book twice."""

import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.reading.values import decimal_mark, to_number
from fairaudit.stats.arrays import Floats

TOTAL = r"(?i)^\W*(grand|sub)?\W?totals?\b|\btotals?\W*$"
SUMMARY = (
    r"(?i)^\W*(\w+ )?(sum|average|avg|mean|median|count|rows|records|trailer)( of .*| premium| price)?\W*$"
    r"|^\W*((max|min)(imum)?|std|st\W?dev)\W*$"
)
WORD = f"{TOTAL}|{SUMMARY}"
SAMPLE_ROWS = 10_000
FEWEST_SUMMED = 10  # a value may equal the sum of fewer by chance
MOST_TOTALS = 1_000
ROUNDING = 1e-3  # a total is often shown to fewer places than its parts
PENNY = 0.011
STEP = 3  # between the smallest total and the largest policy


def refuse_labelled_totals(frame: pl.DataFrame, gapped: pl.Series, place: str) -> None:
    """A row that calls itself a total. `gapped` marks the rows with a blank where most have a value.

    "Total loss" and "Average" may be levels, so the word counts only on a row with no id of its own, and
    if no full row has it. The ids, if there are any, are in the first column.
    """
    first, rows = frame.to_series(), gapped.arg_true()
    sample = first.head(SAMPLE_ROWS)
    # A claims file repeats its ids.
    numbered = first.dtype == pl.String and sample.str.contains(r"\d").sum() * 2 > len(sample)
    has_ids = numbered or sample.n_unique() * 2 > len(sample)
    found = [_named(frame, first, rows, gapped)]
    if has_ids and first.dtype == pl.String:
        found.append((first.str.contains(WORD) & ~gapped).arg_true())
    hits = [(min(each), first) for each in found if len(each)]
    rows = rows.filter(first.gather(rows).is_null()) if has_ids else rows
    for column in frame.drop(first.name):
        hits += [(row, column) for row in _named(frame, column, rows, gapped)[:1]]
    if hits:
        row, column = min(hits, key=lambda hit: hit[0])
        raise _refusal(place, f"Data row {row + 1:,}, '{column[row][:60]}', is a row of totals.")


def refuse_unnamed_total(frame: pl.DataFrame, place: str) -> None:
    """A last row of text with no id, and a column's sum. A claims file has no price to show it."""
    if frame.height <= FEWEST_SUMMED or frame.item(-1, 0):
        return
    for column in frame:
        try:
            numbers = to_number(column, place, decimal=decimal_mark([column]) or ".", strict=False)
        except InputError:  # reported when the column is typed, if it is meant to hold numbers
            continue
        last, above = numbers[-1], numbers.head(-1)
        if last and (above > 0).sum() >= FEWEST_SUMMED and abs(above.sum() / last - 1) < ROUNDING:
            raise _refusal(place, f"The last row's {last:,.2f} is the total of the rows above it.")


def _named(frame: pl.DataFrame, column: pl.Series, rows: pl.Series, gapped: pl.Series) -> pl.Series:
    if column.dtype not in (pl.String, pl.Enum):
        return rows.clear()
    rows = rows.filter(column.gather(rows).cast(pl.String).str.contains(WORD))
    if len(rows):
        rows = rows.filter(~column.gather(rows).is_in(column.filter(~gapped).implode()))
        # With no figure beside it, it is a note.
        figure = pl.exclude(column.name).cast(pl.String).str.contains(r"\d|^#").fill_null(False)
        rows = rows.filter(frame[rows].select(pl.any_horizontal(figure, False)).to_series())
    return rows


def refuse_sums(measure: pl.Series, place: str) -> None:
    """A value that is the sum of the rows above it, of those below it, or of its group."""
    values = measure.fill_null(0.0).to_numpy()
    sample = values[:: len(values) // SAMPLE_ROWS + 1]
    if np.count_nonzero(sample > 0) <= FEWEST_SUMMED:
        return
    typical = float(np.median(sample[sample > 0]))
    # At least 1, since a year's exposure is the sum of twelve months'.
    least = FEWEST_SUMMED * max(typical, 1.0)
    reach = int(min(4 * values.max() / typical, len(values))) + MOST_TOTALS
    if (row := _first_subtotal(values, least, reach)) is not None:
        parts = "the rows above it"
    elif (row := _first_subtotal(values[::-1], least, reach)) is not None:
        row, parts = len(values) - 1 - row, "the rows below it"
    elif (row := _largest_total(values, least)) is not None:
        parts = "other rows"
    else:
        return
    raise _refusal(
        place, f"In data row {row + 1:,}, '{measure.name}' is {values[row]:,.2f}: the total of {parts}."
    )


def _first_subtotal(values: Floats, least: float, reach: int) -> int | None:
    """Follows blocks that each end in their own sum, from the top, until they are past coincidence."""
    ends: list[int] = []
    while len(ends) < FEWEST_SUMMED:
        start = ends[-1] + 1 if ends else 0
        block = values[start : start + reach]
        above = np.cumsum(block) - block
        # Among a tariff's few prices, one equal to the row above it shows nothing.
        several = np.cumsum(block > 0) > 2
        found = np.flatnonzero(several & (above > 0) & np.isclose(block, above, rtol=ROUNDING, atol=0))
        if not len(found):
            return None
        ends.append(start + int(found[0]))
        if values[ends].sum() >= least and ends[-1] >= FEWEST_SUMMED:
            return ends[0]
    return None


def _largest_total(values: Floats, least: float) -> int | None:
    """Each tier of totals, wherever its rows sit, adds up to the policies once."""
    large = np.sort(values[values >= least])[::-1][:MOST_TOTALS]
    if not len(large):
        return None
    tiers = np.cumsum(large)
    rest = values.sum() - tiers
    following = np.r_[large[1:], values.max(where=values < large[-1], initial=0.0)]
    tolerance = np.where(large > STEP * following, ROUNDING * rest, PENNY)
    matches = (np.abs(tiers - times * rest) <= tolerance for times in (1, 2, 3))
    return int(values.argmax()) if any(match.any() for match in matches) else None


def _refusal(place: str, cause: str) -> InputError:
    return InputError(Problem(place, cause, "Delete each row of totals or subtotals."))
