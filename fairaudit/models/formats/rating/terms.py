"""A table's rows as arrays of relativities, with its gaps and overlaps refused."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fairaudit.errors import Problem, Problems
from fairaudit.models.formats.levels import match_levels
from fairaudit.models.formats.rating.bands import parse_band
from fairaudit.models.formats.rating.entries import refuse
from fairaudit.models.formats.rating.rows import MISSING, OTHER, Row, Side
from fairaudit.models.formats.rating_table import Axis, Origin, Term

MOST_CELLS = 10_000_000


def _axis(rows: Sequence[Row], index: int, place: str) -> Axis:
    sides = [row.sides[index] for row in rows]
    edges = sorted({edge for side in sides for edge in (side.low, side.high) if math.isfinite(edge)})
    # Spellings that differ only in case are one level, so the second is reported as a duplicate.
    levels = {side.level.casefold(): side.level for side in sides if side.level not in (None, MISSING, OTHER)}
    stray = [row for row in rows if edges and row.sides[index].level not in (None, MISSING)]
    cause = "The factor has both bands and levels."
    remedy = "Only (missing) joins bands. Write a band as `17-24`, and not in a cell formatted as a date."
    problems = [row.problem(place, cause, remedy) for row in stray[:1]]
    for row, side in zip(rows, sides, strict=True):
        if side.low >= side.high:
            cause = f"The band of '{side.column}' from {side.low:g} to {side.high:g} is empty."
            remedy = "A band includes `from` and excludes `to`, so `to` is larger."
            problems.append(Problem(f"{place}, {row.entry.where}", cause, remedy))
    refuse(problems)
    axis = Axis(sides[0].column, tuple(levels.values()), tuple(edges))
    labels = [""] * axis.size
    for side, span in zip(sides, _spans(axis, sides), strict=True):
        labels[span] = [side.label] * (span.stop - span.start)
    return replace(axis, labels=tuple(labels))


def _spans(axis: Axis, sides: Sequence[Side]) -> list[slice]:
    """The slots that each row covers."""
    slots = {level.casefold(): slot for slot, level in enumerate(axis.levels)}
    slots |= {OTHER: axis.other, MISSING: axis.missing}
    bounds = {edge: slot for slot, edge in enumerate((-math.inf, *axis.edges, math.inf))}
    return [
        slice(bounds[side.low], bounds[side.high])
        if side.level is None
        else slice(slots[side.level.casefold()], slots[side.level.casefold()] + 1)
        for side in sides
    ]


def _single(row: Row) -> bool:
    """Excesses of 100, 250 and 500+ leave nothing out."""
    return bool((band := parse_band(row.sides[0].label)) and band.point)


def _gaps(rows: Sequence[Row], place: str) -> list[Problem]:
    bands = sorted((row for row in rows if row.sides[0].level is None), key=lambda row: row.sides[0].low)
    return [
        below.problem(
            place,
            f"No band covers {below.sides[0].high:g} up to {above.sides[0].low:g}.",
            "Add the missing band, or widen this one."
            if below.entry.sides[0].level
            else f"A band excludes its `to`, so end this one at {above.sides[0].low:g}, or add a band.",
        )
        for below, above in pairwise(bands)
        if below.sides[0].high < above.sides[0].low and not (_single(below) or _single(above))
    ]


def _term(rows: Sequence[Row], place: str) -> tuple[Term, list[tuple[slice, ...]]]:
    axes = tuple(_axis(rows, index, place) for index in range(len(rows[0].sides)))
    shape = tuple(axis.size for axis in axes)
    if math.prod(shape) > MOST_CELLS:
        cause = f"The interaction spans {math.prod(shape):,} cells, past the limit of {MOST_CELLS:,}."
        refuse([rows[0].problem(place, cause, "Group its levels, or give the prices as a `column`.")])
    # An unlisted pair has no effect, but an unlisted level has no price.
    relativities = np.full(shape, np.nan if len(axes) == 1 else 1.0)
    filled_by = np.zeros(shape, dtype=np.int32)
    spans = [_spans(axis, [row.sides[index] for row in rows]) for index, axis in enumerate(axes)]
    problems = []
    slots = list(zip(*spans, strict=True))
    for number, (row, cells) in enumerate(zip(rows, slots, strict=True), 1):
        if earlier := filled_by[cells].max():
            clash = "repeats" if all(side.level for side in row.sides) else "overlaps"
            cause = f"It {clash} {rows[earlier - 1].entry.where}."
            problems.append(row.problem(place, cause, "Rate each value once."))
        relativities[cells], filled_by[cells] = row.relativity, number
    refuse(problems or (_gaps(rows, place) if len(axes) == 1 else []))
    return Term(axes, relativities), slots


def _unknown_in_pair(
    rows: Sequence[Row], own_rows: dict[tuple[str, ...], list[Row]], place: str
) -> list[Problem]:
    """A misspelt level in an interaction would match no policy, and leave every price looking right."""
    problems = []
    for index, column in enumerate(side.column for side in rows[0].sides):
        if (column,) not in own_rows:
            cause = f"'{column}' is rated only in an interaction."
            problems.append(rows[0].problem(place, cause, "Give it rows of its own, if only at 1."))
            continue
        known = [level for row in own_rows[column,] if (level := row.sides[0].level)]
        if OTHER in known or len(known) < len(own_rows[column,]):
            continue
        named = [row for row in rows if row.sides[index].level not in (None, MISSING, OTHER)]
        matches = match_levels((row.sides[index].level for row in named), known)
        cause, remedy = f"The level is not among the rows of '{column}' alone.", "Spell it as it is there."
        problems += [
            row.problem(place, cause, remedy) for row, at in zip(named, matches, strict=True) if at is None
        ]
    return problems


def build(rows: Sequence[Row], place: str) -> tuple[float, list[Term], list[Origin]]:
    """The base rate, the terms, and where in the file each relativity is."""
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(side.column for side in row.sides), []).append(row)
    bases = groups.pop((), [])
    problems = Problems(row.problem(place, "It is a second base rate.", "Keep one.") for row in bases[1:])
    if not bases:
        remedy = "Add a row with the factor `base`, and the annual rate as its relativity."
        problems.append(Problem(place, "The table has no base rate.", remedy))
    if not groups:
        problems.append(Problem(place, "The table rates no factor.", "Add a row for each level or band."))
    terms, origins = [], [Origin(row.entry, None, (), row.relativity) for row in bases]
    for factors, each in groups.items():
        if len(factors) > 1:
            problems += _unknown_in_pair(each, groups, place)
        with problems.gathered():
            term, slots = _term(each, place)
            origins += [Origin(r.entry, factors, s, r.relativity) for r, s in zip(each, slots, strict=True)]
            terms.append(term)
    refuse(problems)
    return bases[0].relativity, terms, origins
