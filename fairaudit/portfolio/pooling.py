"""Counts a group, year or period of under ten policies with another, before any statistic is taken.

Nearly every table is cut by these, and each table's total is known from the others. Once pooled, no figure
anywhere sets the few policies apart, and the large groups' figures need no rounding to hide them.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from fairaudit.portfolio.book import Attribute, Factor
from fairaudit.portfolio.encode import UNKNOWN, period_factor
from fairaudit.portfolio.twins import aligned
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.stats.arrays import Codes, Flags, count_units


def _nearest(level: np.integer, hosts: Flags) -> int:
    places = np.flatnonzero(hosts)
    return int(places[abs(places - level).argmin()])


def pool_attributes(
    attributes: Mapping[str, Attribute], policy: Codes | None
) -> tuple[dict[str, Attribute], list[dict[str, str]]]:
    """The attributes; and for the pack, each group that took in a small one, and each near twin."""
    pooled: dict[str, Attribute] = {}
    notes = []
    for name, whole in attributes.items():
        attribute, hosts = pool_groups(whole, policy)
        notes += [{"attribute": name, "group": host} for host in hosts]
        for twin in pooled.values():
            codes = aligned(twin.codes, attribute.codes, policy)
            if codes is not attribute.codes:
                attribute = _recoded(attribute, codes)
                notes.append({"attribute": name, "twin": twin.name})
        pooled[name] = attribute
    return pooled, notes


def pool_segments(
    segments: Mapping[str, Factor], attributes: Mapping[str, Attribute], policy: Codes | None
) -> tuple[dict[str, Factor], list[dict[str, str]]]:
    """The breakdowns, none differing in a few policies from an attribute or from one before it."""
    before = {name: attribute.codes for name, attribute in attributes.items()}
    pooled, notes = {}, []
    for name, segment in segments.items():
        for twin, theirs in before.items():
            codes = aligned(theirs, segment.codes, policy)
            if codes is not segment.codes:
                segment = replace(segment, codes=codes)
                notes.append({"attribute": name, "twin": twin})
        pooled[name] = segment
        before.setdefault(name, segment.codes)
    return pooled, notes


def _recoded(attribute: Attribute, codes: Codes) -> Attribute:
    """A row that changes group takes that group's typical value."""
    if attribute.values is None:
        return replace(attribute, codes=codes)
    typical = np.array(attribute.examples, float).take(codes)
    return replace(
        attribute, codes=codes, values=np.where(codes == attribute.codes, attribute.values, typical)
    )


def pool_groups(attribute: Attribute, policy: Codes | None) -> tuple[Attribute, list[str]]:
    """The attribute with no small group, and the groups that took them in.

    A band joins its nearest. Other groups join Unknown; or the largest group, if Unknown would stay small.
    Where that would leave nothing to compare, or lose the reference, the disclosure rules do the hiding.
    """
    size, counts = attribute.size, count_units(policy, attribute.codes, attribute.size)
    small, known = counts < SMALLEST_CELL, np.arange(size) != attribute.unknown
    hosts = known & ~small
    if not small.any() or hosts.sum() < 2 or small[attribute.reference]:
        return attribute, []
    unknown = size if attribute.unknown is None else attribute.unknown
    target = np.where(small, unknown, np.arange(size))
    if attribute.values is not None:
        target[small & known] = [_nearest(group, hosts) for group in np.flatnonzero(small & known)]
    if count_units(policy, target.take(attribute.codes), size + 1)[unknown] < SMALLEST_CELL:
        target[target == unknown] = np.where(hosts, counts, 0).argmax()
    kept, dense = np.unique(target, return_inverse=True)
    labels, examples = (*attribute.labels, UNKNOWN), (*attribute.examples, None)
    codes, values = dense.astype(np.uint8).take(attribute.codes), attribute.values
    if values is not None and attribute.unknown is not None and unknown not in kept:
        values = np.where(np.isnan(values), examples[target[unknown]], values)
    pooled = replace(
        attribute,
        labels=tuple(labels[group] for group in kept),
        codes=codes,
        reference=int(dense[attribute.reference]),
        unknown=len(kept) - 1 if unknown in kept else None,
        values=values,
        examples=tuple(examples[group] for group in kept),
    )
    return pooled, [labels[group] for group in np.unique(target[small])]


def pool_dates(dates: pl.Series, period: str, policy: Codes | None) -> pl.Series:
    """The dates by which to break the book down: a few strays take a date in the nearest year or period.

    Years go first, and a period's strays then keep to their year, so that the periods add up to the years.
    """
    for length in dict.fromkeys(("year", period)):
        factor = period_factor(dates, length)
        counts = count_units(policy, factor.codes, factor.coding.size)
        years = np.array([label[:4] if length != "year" else "" for label in factor.coding.labels])
        dated = np.arange(len(counts)) < len(counts) - 1
        for level in np.flatnonzero((counts > 0) & (counts < SMALLEST_CELL)):
            hosts = dated & (counts >= SMALLEST_CELL) & (years == years[level])
            if hosts.any():
                host = _nearest(level, hosts) if dated[level] else int((counts * hosts).argmax())
                example = dates[int((factor.codes == host).argmax())]
                dates = dates.clone().scatter(np.flatnonzero(factor.codes == level), example)
    return dates
