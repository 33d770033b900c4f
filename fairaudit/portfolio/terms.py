"""Time in a book: each row's policy term, the period that the book covers, and how many years it holds."""

from typing import Any

import numpy as np
import polars as pl

from fairaudit.stats.arrays import Codes, Floats, totals

YEAR = 365.25  # days
STRAY = 0.05  # of the mean month's exposure: a month with less holds mistyped dates, and is not counted
LONGEST = 0.95  # the quantile that stands for the longest cover, clear of a book's few odd rows
ODD_ROWS = 9  # one fewer than a cell that may be shown
LAST_DAY = np.datetime64("9999-12-31").astype(float)  # which some systems write for "no date"
SAMPLE_ROWS = 200_000  # the book's first rows are a random sample


def day_numbers(dates: pl.Series) -> Floats:
    """Days since 1970, with NaN for a missing date."""
    return np.asarray(dates.to_physical().cast(pl.Float64).to_numpy())


def policy_terms(policy: Codes | None, start: Floats | None, tenure: Floats | None) -> Codes | None:
    """Each row's term, numbered from 0; None where every row is a term of its own.

    A policy enters a new term when its whole years of tenure change, and on each anniversary of the
    first row at that tenure. So a tenure that is capped, or stands still, still gives a term a year.
    """
    if policy is None:
        return None
    spell = policy.astype(np.int64) * 256
    if tenure is not None:
        spell += np.nan_to_num(np.minimum(tenure + 1, 255)).astype(np.int64)
    if start is not None:
        days = pl.DataFrame({"spell": spell, "start": start}, nan_to_null=True)
        since = days.select(pl.col("start") - pl.col("start").min().over("spell")).to_series()
        # The added day makes 365 days a year.
        spell = spell * 256 + np.minimum((since.fill_null(0).to_numpy() + 1) // YEAR, 255).astype(np.int64)
    term = pl.Series(spell).rank("dense").to_numpy().astype(np.int32) - 1
    return None if term.max() + 1 == len(term) else term


def years_held(exposure: Floats, policy: Codes | None, term: Codes | None, start: Floats | None) -> float:
    """How many years of business the book holds, and at least one. A total over this is a total a year.

    With dates, it is the months in which terms start, each standing for the usual gap to the next:
    36 months running, or three Januaries, are three years. It is never less than the longest rows run,
    or with no dates, the longest policies.
    """
    years = exposure[:SAMPLE_ROWS]
    start = None if start is None or np.isnan(start).all() else start
    if start is None and policy is not None:
        years = totals(policy[:SAMPLE_ROWS], years)
    longest = max(round(4 * float(np.quantile(years, LONGEST))) / 4, 1.0)
    if start is None:
        return longest
    if term is not None:
        first = np.full(int(term.max()) + 1, np.nan)
        np.fmin.at(first, term, start)
        start = first[term]
    dated = ~np.isnan(start)
    days = start[dated].astype(np.int32)
    daily = totals(days - days.min(), exposure[dated])
    month = (days.min() + np.arange(len(daily))).astype("datetime64[D]").astype("datetime64[M]").astype(int)
    monthly = totals(month - month[0], daily)
    busy = np.flatnonzero(monthly >= STRAY * monthly[monthly > 0].mean())
    step = min(float(np.median(np.diff(busy))), 12) if len(busy) > 1 else 12
    return max(min(len(busy) * step, float(np.ptp(busy)) + step) / 12, longest)


def period_covered(exposure: Floats, start: Floats | None) -> dict[str, Any] | None:
    """The months in which the first and last rows start, and in which the last cover ends.

    A few rows at each end are passed over, so that no one mistyped date sets the period.
    """
    if start is None or np.isnan(start).all():
        return None
    dated = ~np.isnan(start)
    odd, starts = min(ODD_ROWS, int(dated.sum()) // 100), start[dated]
    stops = np.minimum(starts + np.maximum(exposure[dated] * YEAR - 1, 0), LAST_DAY)
    ends = (np.partition(days, k)[k] for days, k in ((starts, odd), (starts, -1 - odd), (stops, -1 - odd)))
    months = (str(np.datetime64(int(day), "D").astype("datetime64[M]")) for day in ends)
    return dict(zip(("first_start", "last_start", "last_cover"), months, strict=True)) | {
        "undated_rows": int(np.isnan(start).sum())
    }
