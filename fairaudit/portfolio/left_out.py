"""How much of the book, and of each group, the checks do not see: rows set aside, and Unknown values."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from fairaudit.portfolio.book import Attribute, Coding
from fairaudit.portfolio.encode import UNKNOWN, encode, is_named
from fairaudit.portfolio.reconcile import Rows
from fairaudit.portfolio.row_filter import filter_columns
from fairaudit.portfolio.set_aside import BAD_PRICE, FILTERED, ZERO_EXPOSURE
from fairaudit.results.codes import Reason
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Flags, Floats, totals

# Each is the share that could hide a gap of 5%, the default amber: rows set aside if they paid double,
# since what sets a row aside is often an odd price, and Unknown rows if they paid half as much again.
MATERIAL_SET_ASIDE, MATERIAL_UNKNOWN = 0.05, 0.10
Part = dict[str, Any]


def left_out(
    audited: Rows,
    others: Rows,
    attributes: Mapping[str, Attribute],
    codings: Mapping[str, Coding],
    spec: Spec,
) -> list[Part]:
    """The material shares, each with its `reason`, and the `attribute` and `group` that it is a share of."""
    exposure = audited.measures["exposure"].to_numpy()
    lost = others.where(_lost(audited, others, spec))
    # A row with no usable exposure counts as an average row.
    weight = np.where(lost.reasons == BAD_PRICE, lost.measures["exposure"].to_numpy(), exposure.mean())
    parts = list(_set_aside(None, None, weight, len(exposure), exposure.sum()))
    for name, attribute in attributes.items():
        if len(weight):
            parts += _worst_group(attribute, exposure, _groups(lost.frame[name], codings[name]), weight)
        if attribute.unknown is not None:
            parts += _unknown(Reason.unknown_attribute, name, attribute.codes == attribute.unknown, exposure)
    if spec.renewal:
        known = (audited.frame[spec.renewal.tenure] >= 0).fill_null(False).to_numpy()
        parts += _unknown(Reason.unknown_tenure, None, ~known, exposure)
    return parts


def _lost(audited: Rows, others: Rows, spec: Spec) -> Flags:
    """The filter sets the audit's scope, unless it is there to drop the rows that have no price."""
    lost = others.reasons != FILTERED
    for column in {column for _, column in spec.price_columns()} & set(filter_columns(spec)):
        lost |= ~(others.frame[column] > 0).fill_null(False).to_numpy()
    # An audited policy loses nothing with a row of no exposure.
    if audited.policy is not None and others.policy is not None:
        lost &= (others.reasons != ZERO_EXPOSURE) | ~np.isin(others.policy, audited.policy)
    return lost


def _groups(values: pl.Series, coding: Coding) -> pl.Series:
    """Each row's group, by its own name where no audited row is in it."""
    labels = pl.Series(coding.labels).gather(encode(coding, values))
    own = (labels == UNKNOWN) & pl.Series(is_named(values)) & (not coding.ordered)
    return values.cast(pl.String).zip_with(own, labels)


def _worst_group(attribute: Attribute, exposure: Floats, groups: pl.Series, weight: Floats) -> list[Part]:
    counts, years = np.bincount(attribute.codes), totals(attribute.codes, exposure)
    kept = {label: (counts[n], years[n]) for n, label in enumerate(attribute.labels)}
    parts = [
        part
        for group in sorted(set(groups.unique()) - {UNKNOWN})
        for part in _set_aside(attribute.name, group, weight[groups == group], *kept.get(group, (0, 0.0)))
    ]
    return sorted(parts, key=lambda part: -(part["share"] or 0))[:1]


def _set_aside(name: str | None, group: str | None, lost: Floats, rows: int, years: float) -> Iterator[Part]:
    share = lost.sum() / (lost.sum() + years)
    # A group too small to be judged hides nothing.
    if share >= MATERIAL_SET_ASIDE and len(lost) + rows >= SMALLEST_CELL:
        yield _part(Reason.set_aside, name, group, share, len(lost), rows)


def _unknown(reason: Reason, name: str | None, unknown: Flags, exposure: Floats) -> Iterator[Part]:
    share, rows = exposure.sum(where=unknown) / exposure.sum(), int(np.count_nonzero(unknown))
    if share >= MATERIAL_UNKNOWN:
        yield _part(reason, name, None, share, rows, len(unknown) - rows)


def _part(reason: Reason, name: str | None, group: str | None, share: float, *sides: int) -> Part:
    """The share is to the nearest point, and withheld where it would give away a small cell's size."""
    small = any(0 < rows < SMALLEST_CELL for rows in sides)
    shown = None if small else round(float(share), 2)
    return {"reason": reason.value, "attribute": name, "group": group, "share": shown}
