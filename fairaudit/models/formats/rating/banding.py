"""Turns a factor's typed levels into bands or numbers, where the book holds it as a number."""

import math
from collections.abc import Sequence
from itertools import pairwise

from fairaudit.errors import InputError, Problem
from fairaudit.models.formats.levels import as_number
from fairaudit.models.formats.rating.bands import DOT_THOUSANDS, Band, parse_band, settle_bands
from fairaudit.models.formats.rating.entries import UNUSED
from fairaudit.models.formats.rating.rows import MISSING, Row, Side

NOT_KNOWN = (*UNUSED, "missing", "unknown", "not known", "blank", "(blank)")


def _sides(rows: Sequence[Row], column: str) -> list[Side]:
    return [side for row in rows for side in row.sides if side.column == column]


def _changed(rows: Sequence[Row], changes: dict[Side, Side]) -> list[Row]:
    return [row._replace(sides=tuple(changes.get(side, side) for side in row.sides)) for row in rows]


def _alone(rows: Sequence[Row], column: str) -> list[Side]:
    return _sides([row for row in rows if len(row.sides) == 1], column)


def with_whole_numbers(rows: Sequence[Row], column: str) -> list[Row]:
    """Where every `from` is one more than the `to` before it, the firm means each `to` to be included."""
    bands = sorted((side.low, side.high) for side in _alone(rows, column) if side.level is None)
    if len(bands) < 2 or not all(a[1].is_integer() and a[1] + 1 == b[0] for a, b in pairwise(bands)):
        return list(rows)
    sides = [side for side in _sides(rows, column) if side.level is None]
    return _changed(rows, {side: side._replace(high=side.high + 1) for side in sides})


def _typed_bands(sides: Sequence[Side], decimal: str | None, place: str) -> dict[Side, Band]:
    bands = {side: band for side in set(sides) if side.level and (band := parse_band(side.label, decimal))}
    spans = [side.label for side in sides if side in bands and not bands[side].point]
    if decimal is None and (unclear := next(filter(DOT_THOUSANDS.search, spans), None)):
        cause = f"In the band '{unclear}' of '{sides[0].column}', a point could mark thousands or decimals."
        raise InputError(Problem(place, cause, "Write thousands with no mark, or decimals to four places."))
    return bands


def as_numbers(
    rows: Sequence[Row], column: str, decimal: str | None, place: str
) -> tuple[list[Row], set[float]]:
    """The rows, and the ends that two of the factor's bands share without saying which holds them."""
    sides = _sides(rows, column)
    bands = _typed_bands(sides, decimal, place)
    named = {side for side in sides if side.level}
    unknown = {side: side._replace(level=MISSING) for side in named if side.label.casefold() in NOT_KNOWN}
    if len(named) < len(set(sides)) or not all(band.point for band in bands.values()):
        # An interaction's band means what the same words mean in the factor's own rows.
        own, doubtful = settle_bands({bands[side] for side in _alone(rows, column) if side in bands})
        paired = {bands[side] for row in rows if len(row.sides) > 1 for side in row.sides if side in bands}
        others, also = settle_bands(paired) if paired - own.keys() else ({}, set())
        edges = others | own
        changes = {
            side: side._replace(level=None, low=edges[band][0], high=edges[band][1])
            for side, band in bands.items()
        }
        return _changed(rows, unknown | changes), doubtful | also
    # £1,000 is the excess 1000.
    plain = {
        side: side._replace(level=repr(float(band.low)))
        for side, band in bands.items()
        if math.isfinite(band.low) and (as_number(side.level) is None or decimal == ",")
    }
    # Beside a row for empty values, `Unknown` is a level that no number has.
    has_missing = any(side.level == MISSING for side in named)
    return _changed(rows, plain if has_missing else plain | unknown), set()
