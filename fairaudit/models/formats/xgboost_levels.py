"""The category levels in an XGBoost file.

Given pandas categories, XGBoost 3.1 and 3.2 count a level's characters and then take that many bytes. So
after an accent the levels are cut in the wrong places, and the last ones lose their ends.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from fairaudit.models.formats.levels import match_levels


def _by_characters(text: str, offsets: Sequence[int], labels: Sequence[str]) -> tuple[list[object], bool]:
    """The levels, with lost ends taken from the book; and whether one was known only by its length."""
    levels: list[object] = [text[start:end] for start, end in pairwise(offsets)]
    cut: dict[tuple[str, int], list[int]] = {}
    for code, (start, end) in enumerate(pairwise(offsets)):
        if end > len(text):
            cut.setdefault((text[start:], end - start), []).append(code)
            levels[code] = f"\0{code}"  # matches no label
    spare = [label for label, code in zip(labels, match_levels(labels, levels), strict=True) if code is None]
    guessed = False
    for (beginning, length), codes in cut.items():
        fits = [s for s in spare if len(s) == length and s.casefold().startswith(beginning.casefold())]
        if len(fits) == len(codes):
            # pandas sorts its categories unless told otherwise.
            for code, label in zip(codes, sorted(fits), strict=True):
                levels[code] = label
                spare.remove(label)
            guessed |= not beginning
    return levels, guessed


def stored_levels(stored: dict[str, Any], labels: Sequence[str]) -> tuple[list[object] | None, bool]:
    """A feature's levels, or None if it has none; and whether the order of some had to be assumed."""
    if "offsets" not in stored:
        return stored["values"] or None, False
    offsets, content = stored["offsets"], bytes(value % 256 for value in stored["values"])
    by_bytes: list[object] = [content[start:end].decode(errors="replace") for start, end in pairwise(offsets)]
    if content.isascii():
        return by_bytes or None, False
    readings = [(by_bytes, False), _by_characters(content.decode(errors="ignore"), offsets, labels)]
    return min(readings, key=lambda reading: match_levels(labels, reading[0]).count(None))


def codes_in_splits(trees: Sequence[dict[str, Any]]) -> dict[int, set[int]]:
    """By feature, the category codes that some split names."""
    named: dict[int, set[int]] = {}
    for tree in trees:
        splits = zip(
            tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
        )
        for node, start, size in splits:
            named.setdefault(tree["split_indices"][node], set()).update(
                tree["categories"][start : start + size]
            )
    return named
