"""Which of a LightGBM model's features each list of levels belongs to.

The file keeps the pandas categories in column order, with no names. An ordered category has a list
but is split as a number, and a column of integer codes is split as a category but has no list. So
the lists are aligned with the features, on the evidence of the file and of the book's own values.
"""

import math
from collections.abc import Sequence

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.models.formats.features import Feature, distinct
from fairaudit.models.formats.levels import match_levels

EVIDENCE_ROWS = 20_000


def known_codes(seen: str) -> list[int]:
    """From a feature's entry in `feature_infos`: `-1:2:0:1` for a category, `[0:9]` for a number."""
    return [] if seen == "none" or seen.startswith("[") else [int(code) for code in seen.split(":")]


def _evidence(values: pl.Series, seen: str, levels: Sequence[object]) -> float:
    """How well a list suits a feature. The book's values outweigh the file's hints."""
    if codes := known_codes(seen):
        possible, hint = max(codes) < len(levels), 0.5
    elif seen == "none":
        possible, hint = True, 0.0
    else:
        low, high = map(float, seen.strip("[]").split(":"))
        possible = low.is_integer() and high.is_integer() and low >= 0 and high < len(levels)
        hint = 0.25 if (low, high) == (0, len(levels) - 1) else 0.0
    if not possible:
        return -math.inf
    matches = match_levels(distinct(values), levels)
    return hint + sum(match is not None for match in matches) / max(len(matches), 1)


def pair_levels(
    frame: pl.DataFrame,
    inputs: Sequence[str],
    ranges: Sequence[str],
    lists: Sequence[Sequence[object]],
    place: str,
) -> list[Feature]:
    # best[k]: the strongest way to place the first k lists so far, and whether another equals it.
    best: list[tuple[float, tuple[int, ...], bool]] = [(0.0, (), False)]
    best += [(-math.inf, (), False)] * len(lists)
    for index, (column, seen) in enumerate(zip(inputs, ranges, strict=True)):
        values = frame[column].head(EVIDENCE_ROWS)
        for k in reversed(range(len(lists))):
            evidence, owners, tied = best[k]
            if evidence == -math.inf or len(lists) - k > len(inputs) - index:
                continue
            evidence += _evidence(values, seen, lists[k])
            if math.isclose(evidence, best[k + 1][0]):
                best[k + 1] = (evidence, best[k + 1][1], True)
            elif evidence > best[k + 1][0]:
                best[k + 1] = (evidence, (*owners, index), tied)
    evidence, owners, tied = best[-1]
    if tied or evidence == -math.inf:
        cause = "The model file does not say which columns its lists of category levels belong to."
        remedy = "Train it with unordered categories, or give its scores as a `column`."
        raise InputError(Problem(place, cause, remedy))
    levels = dict(zip(owners, lists, strict=True))
    return [Feature(column, levels.get(index)) for index, column in enumerate(inputs)]
