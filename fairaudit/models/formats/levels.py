"""Matching the book's labels to a model's levels, however each side spells them."""

import math
import unicodedata
from collections.abc import Iterable, Sequence

TRUTHS = {"true": 1.0, "false": 0.0}


def _text(level: object) -> str:
    # A Mac may store an accent apart from its letter.
    return " ".join(unicodedata.normalize("NFC", str(level)).casefold().split())


def as_number(level: object) -> float | None:
    text = _text(level)
    try:
        number = TRUTHS[text] if text in TRUTHS else float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def match_levels(labels: Iterable[object], levels: Sequence[object]) -> list[int | None]:
    """Each label's position among the levels, or None.

    The closest reading wins: as written, then without case and stray spaces, then as a number, so
    that "12" finds 12.0 and "true" finds 1. A reading that two levels share matches neither.
    """
    labels = list(labels)
    positions: list[int | None] = [None] * len(labels)
    for reading in (str, _text, as_number):
        if None not in positions:
            break
        index: dict[object, int | None] = {}
        for position, key in enumerate(map(reading, levels)):
            if key is not None:
                index[key] = None if key in index else position
        positions = [
            index.get(reading(label)) if known is None else known
            for label, known in zip(labels, positions, strict=True)
        ]
    return positions
