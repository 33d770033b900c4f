"""Which rows are audited, and why each of the others is not."""

import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.row_filter import passes_filter
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Codes, Flags, Floats

REASONS = ("filtered", "zero_exposure", "bad_exposure", "bad_price", "audited")
FILTERED, ZERO_EXPOSURE, BAD_EXPOSURE, BAD_PRICE, AUDITED = range(len(REASONS))
MOST_BAD = 0.01
PER_YEAR = {"years": 1.0, "months": 12.0, "days": 365.25}
MOST_YEARS = 40  # no row runs for more years than this, and few for more months
SMALLEST = 1e-12  # a date subtraction's rounding error, and not a real exposure or price


def exposure_years(frame: pl.DataFrame, spec: Spec) -> Floats:
    """NaN where it is missing."""
    book = spec.portfolio
    return (
        frame[book.exposure].to_numpy() / PER_YEAR[book.exposure_unit]
        if book.exposure
        else np.ones(frame.height)
    )


def possible_exposure(years: Floats, spec: Spec) -> Flags:
    return (years >= SMALLEST) & (years <= spec.portfolio.max_exposure) | (spec.portfolio.exposure is None)


def row_reasons(frame: pl.DataFrame, years: Floats, source_row: Codes, spec: Spec) -> Codes:
    """Each row's place in REASONS: the first that applies."""
    keys = {column: key for key, column in spec.price_columns()}
    unpriced = {column: ~(frame[column] >= SMALLEST).fill_null(False).to_numpy() for column in keys}
    reasons = np.full(frame.height, AUDITED, np.uint8)
    for bad in unpriced.values():
        reasons[bad] = BAD_PRICE
    reasons[~possible_exposure(years, spec)] = BAD_EXPOSURE
    reasons[np.abs(years) < SMALLEST] = ZERO_EXPOSURE
    if spec.portfolio.filter:
        reasons[~passes_filter(frame, spec)] = FILTERED

    exposure_place = spec.where("portfolio", "exposure")
    in_scope = reasons >= BAD_EXPOSURE
    rows = np.count_nonzero(in_scope)
    if not rows:
        raise InputError(Problem(exposure_place, "Every row has zero exposure.", "Check the column."))
    _refuse_short_unit(years[in_scope], spec)
    set_aside = rows - np.count_nonzero(reasons == AUDITED)
    if set_aside <= MOST_BAD * rows:
        return reasons

    def problem(place: str, column: str, bad: Flags, fault: str, remedy: str) -> Problem:
        first = int(np.flatnonzero(bad)[np.argmin(source_row[bad])])
        value = "no number" if frame[column][first] is None else f"{frame[column][first]:g}"
        cause = (
            f"'{column}' is {fault} in {np.count_nonzero(bad):,} of {rows:,} rows: data row "
            f"{int(source_row[first]) + 1:,} has {value}. That makes {set_aside / rows:.2%} of the rows "
            f"unusable in all, and at most {MOST_BAD:.0%} may be set aside."
        )
        return Problem(place, cause, remedy)

    mend = "Correct them, or leave them out with portfolio.filter."
    problems = [
        problem(spec.where(*keys[column]), column, bad & in_scope, "missing or not above zero", mend)
        for column, bad in unpriced.items()
        if (bad & in_scope).any()
    ]
    if spec.portfolio.exposure and (bad := reasons == BAD_EXPOSURE).any():
        fault = f"missing, negative or over {spec.portfolio.max_exposure:g} years"
        remedy = _unit_remedy(years[in_scope], years[bad], spec) or mend
        problems.insert(0, problem(exposure_place, spec.portfolio.exposure, bad, fault, remedy))
    raise InputError(*problems)


def likely_unit(usual: float, longest: float) -> str:
    """The unit of exposures with this median and 99th percentile. Months stop at a whole term."""
    if longest > MOST_YEARS:
        return "days"
    terms = (12, 18, 24, 36) if usual < 5.75 else (6, 12, 18, 24, 36)
    return "months" if any(abs(longest - term) <= 0.25 for term in terms) else "years"


def _unit_remedy(years: Floats, bad_years: Floats, spec: Spec) -> str | None:
    book = spec.portfolio
    if np.count_nonzero(bad_years > book.max_exposure) * 2 < len(bad_years):
        return None
    usual, longest = np.nanquantile(years, [0.5, 0.99]) * PER_YEAR[book.exposure_unit]
    unit = likely_unit(usual, longest)
    if PER_YEAR[unit] > PER_YEAR[book.exposure_unit]:
        return f"It looks like {unit}: set exposure_unit: {unit}. If rows do run longer, raise max_exposure."
    most = np.ceil(np.nanmax(years))
    return f"If rows do run that long, set max_exposure: {most:g}. If not, check exposure_unit."


def _refuse_short_unit(years: Floats, spec: Spec) -> None:
    """Years given as days or months: nearly all at most 1, and in fractions."""
    unit = spec.portfolio.exposure_unit
    if unit != "years":
        given = years[years > 0] * PER_YEAR[unit]
        # A book with a row for each month has part months too, but only at a policy's start and end.
        fractions = 0.05 if unit == "days" else 0.5
        if len(given) and np.mean(given <= 1.01) > 0.95 and np.mean(given < 0.99) > fractions:
            cause = f"The unit is {unit}, but the exposures are fractions of 1, which looks like years."
            raise InputError(Problem(spec.where("portfolio", "exposure_unit"), cause, "Set it to years."))
