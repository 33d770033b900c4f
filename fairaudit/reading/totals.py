"""Totals and subtotals, which would pass for very large policies and count the book twice."""

import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.reading.values import to_number
from fairaudit.stats.arrays import Floats

TOTAL = r"(?i)^\W*(grand|sub)?\W?totals?\b|\btotals?\W*$"
SUMMARY = r"(?i)^\W*(sum|average|avg|mean|median|count|rows?|records?|trailer|overall)\b|\s(average|count)$"
SAMPLE_ROWS = 10_000
FEWEST_SUMMED = 10  # a value may equal the sum of fewer by chance
MOST_TOTALS = 1_000
ROUNDING = 1e-3  # a total is often shown to fewer places than its parts
PENNY = 0.011
STEP = 3  # between the smallest total and the largest policy


def refuse_labelled_totals(frame: pl.DataFrame, gapped: pl.Series, place: str) -> None:
    """A row that calls itself a total. `gapped` marks the rows with a blank where most have a value.

    "Total loss" and "Average" may be levels, so the word counts only if no full row has it.
    """
    rows = gapped.arg_true()
    for n, column in enumerate(frame):
        if column.dtype != pl.String:
            continue
        values = column.gather(rows)
        hits = rows.filter(values.str.contains(f"{TOTAL}|{SUMMARY}").fill_null(False))
        if len(hits):
            hits = hits.filter(~column.gather(hits).is_in(column.filter(~gapped).implode()))
            # A sentence that happens to start so is a note.
            figures = frame[hits].drop(column.name).select(pl.all().cast(pl.String).str.contains(r"\d|^#"))
            hits = hits.filter(
                figures.select(pl.any_horizontal(pl.all(), False)).to_series().fill_null(False)
            )
        if (
            not len(hits)
            and n == 0
            and column.head(SAMPLE_ROWS).n_unique() * 2 > min(len(column), SAMPLE_ROWS)
        ):
            hits = (column.str.contains(TOTAL) & ~gapped).arg_true()  # in place of an id
        if len(hits):
            raise _refusal(place, f"Data row {hits[0] + 1:,}, '{column[hits[0]][:60]}', is a row of totals.")
    if len(rows):
        _refuse_unnamed_total(frame, rows, place)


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


def _refuse_unnamed_total(frame: pl.DataFrame, rows: pl.Series, place: str) -> None:
    """A last row with a blank for its id, and a column's sum. A claims file has no price to show it."""
    if rows[-1] != frame.height - 1 or frame.height <= FEWEST_SUMMED or frame.item(-1, 0):
        return
    for column in frame:
        numbers = to_number(column.rename("totals"), place, decimal=".", strict=False)
        last, above = numbers[-1], numbers.head(-1)
        if last and (above > 0).sum() >= FEWEST_SUMMED and abs(above.sum() / last - 1) < ROUNDING:
            raise _refusal(place, f"The last row's {last:,.2f} is the total of the rows above it.")


def _refusal(place: str, cause: str) -> InputError:
    return InputError(Problem(place, cause, "Delete each row of totals or subtotals."))
