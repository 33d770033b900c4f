"""How much room text needs, and how it is broken to fit."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any
from unicodedata import category, east_asian_width

SIZE = 8.0
LEADING = 9.4
LONGEST_LABEL = 120  # letters; the Census's longest category has under 100
# In ems, from DejaVu Sans, the widest of our fonts. Text that fits in it fits in Arial.
EMS = {"ijl.,:;'|IJ/\\ \xa0": 0.33, "frt()-[]!": 0.41, "+\u2212<>=&#~w": 0.84, "mMW%@…\u2014": 0.99}
BOLD = 1.14


@cache
def _ems(letter: str) -> float:
    if category(letter) in ("Mn", "Cf"):
        return 0.0
    if east_asian_width(letter) in "WF":
        return 1.0
    usual = 0.75 if letter.isupper() or ord(letter) > 0x24F else 0.635
    return next((ems for letters, ems in EMS.items() if letter in letters), usual)


def width(text: str, size: float = SIZE, bold: bool = False) -> float:
    return sum(map(_ems, text)) * size * (BOLD if bold else 1)


def plain(text: object) -> str:
    """On one line, with nothing that XML forbids."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())


def wrap(text: object, room: float, size: float = SIZE, bold: bool = False) -> list[str]:
    """Breaks between words, then after an underscore or a slash, and only then inside a word.

    >>> wrap("Asian, Asian British or Asian Welsh: Indian", 110)
    ['Asian, Asian British or', 'Asian Welsh: Indian']
    """

    def fits(part: str) -> bool:
        return width(part.rstrip(), size, bold) <= room

    pieces = [plain(text)]
    for after in (" ", "[_/-]", "."):
        pieces = [
            p for whole in pieces for p in ([whole] if fits(whole) else re.split(f"(?<={after})", whole))
        ]
    lines = [""]
    for piece in pieces:
        if lines[-1] and not fits(lines[-1] + piece):
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines if line.strip()] or [""]


def distinct(labels: Iterable[Any]) -> dict[Any, str]:
    """What to print for each. A very long one loses its middle, and any that then read alike are numbered."""
    shown: dict[Any, str] = {}
    for label in dict.fromkeys(labels):
        text, half, copy = plain(label), LONGEST_LABEL // 2, 1
        shown_as = text = text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[-half:]}"
        while shown_as in shown.values():
            shown_as = f"{text} ({(copy := copy + 1)})"
        shown[label] = shown_as
    return shown
