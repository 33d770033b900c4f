"""What a layout says of each relativity, as typed, and the cell that holds it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fairaudit.errors import InputError, Problem
from fairaudit.models.formats.rating.sheets import Sheet
from fairaudit.reading.values import NULL_WORDS

MOST_PROBLEMS = 20
BASE = ("base", "base_rate")
# What R, pandas, SAS and databases write in a cell that is not used.
UNUSED = ("", *NULL_WORDS, "none", "-", ".")


class Typed(NamedTuple):
    """What an entry says of one factor: a level, or the cells of a band's two edges."""

    factor: str
    level: str = ""
    low: object = ""
    high: object = ""


class Entry(NamedTuple):
    where: str  # for a message
    sides: tuple[Typed, ...]  # none for the base rate
    sheet: Sheet
    row: int
    column: int

    @property
    def value(self) -> object:
        return self.sheet.cell(self.row, self.column)


@dataclass(frozen=True)
class Layout:
    name: str
    entries: list[Entry]
    doubts: list[Problem] = field(default_factory=list)  # what only the firm's own scores can settle


def entry_at(sheet: Sheet, row: int, column: int, *sides: Typed) -> Entry:
    return Entry(sheet.where(row, column), sides, sheet, row, column)


def heading(text: str) -> str:
    return "_".join(text.casefold().split())


def unused(cell: object) -> bool:
    return str(cell).strip().casefold() in UNUSED


def typed(factor: str, level: str, low: object, high: object) -> Typed:
    """`NA` is a level only where the row gives no band."""
    low, high = ("" if unused(edge) else edge for edge in (low, high))
    return Typed(factor, "" if unused(level) and (low, high) != ("", "") else level, low, high)


def refuse(problems: Sequence[Problem]) -> None:
    if problems:
        raise InputError(*problems[:MOST_PROBLEMS])
