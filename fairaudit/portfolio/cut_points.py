"""Cut points that are no one policy's value. They reach the export, and the labels in the pack."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from fairaudit.portfolio.book import Factor
from fairaudit.portfolio.encode import UNKNOWN, band_labels, is_whole, number_labels
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.stats.arrays import Codes, count_units


def roundest(above: float, up_to: float) -> float:
    """The number with the fewest digits that parts two neighbouring values.

    >>> roundest(500_000, 2_345_678), roundest(1.21, 1.2789), roundest(84, 85)
    (1000000.0, 1.22, 85.0)
    """
    widest = math.ceil(math.log10(max(abs(above), abs(up_to))))
    for places in range(-widest, 17 - widest):
        cut = round((math.floor(above * 10.0**places + 1e-9) + 1) / 10.0**places, places)
        if above < cut <= up_to:
            return cut
    return up_to


def _starts(policies: Codes) -> list[int]:
    """Where each run of bands starts, so that every run has ten policies."""
    starts, held = [0], 0
    for band, count in enumerate(policies.tolist(), start=1):
        held += count
        if held >= SMALLEST_CELL:
            starts, held = [*starts, band], 0
    return starts[:-1] or [0]  # what is left over joins the last run


def with_safe_cuts(factor: Factor, series: pl.Series, policy: Codes | None) -> Factor:
    """A numeric factor with no band of under ten policies, and no cut at a value that under ten hold."""
    coding, codes = factor.coding, factor.codes
    if not coding.edges:
        return factor
    values, lows = series.to_numpy(), np.array([np.nan, *coding.edges, np.nan])
    policies = count_units(policy, codes, coding.size)
    at_cut = values == lows.take(codes)
    holders: Codes = np.bincount(codes[at_cut], minlength=coding.size)
    if policy is not None and at_cut.any():
        holders = count_units(policy[at_cut], codes[at_cut], coding.size)
    starts = _starts(policies[:-1])
    if len(starts) == coding.size - 1 and (holders[1:-1] >= SMALLEST_CELL).all():
        return factor

    least, most = np.full(coding.size, np.inf), np.full(coding.size, -np.inf)
    np.fmin.at(least, codes, values)
    np.fmax.at(most, codes, values)
    edges = [
        coding.edges[k - 1] if holders[k] >= SMALLEST_CELL else roundest(most[:k].max(), coding.edges[k - 1])
        for k in starts[1:]
    ]
    labels = band_labels(np.array(edges), whole=is_whole(series)) if edges else ["Any"]
    ends = np.minimum.reduceat(least[:-1], starts), np.maximum.reduceat(most[:-1], starts)
    if len(alone := np.flatnonzero((ends[0] == ends[1]) & (policies[starts] >= SMALLEST_CELL))):
        for band, label in zip(alone, number_labels(ends[0][alone]), strict=True):
            labels[band] = label
    merged = np.append(np.searchsorted(starts, np.arange(coding.size - 1), side="right") - 1, len(starts))
    safe = replace(coding, labels=(*labels, UNKNOWN), edges=tuple(edges))
    return Factor(safe, merged.astype(codes.dtype).take(codes))
