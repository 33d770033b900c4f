"""Sorts the rows into each protected attribute's groups."""

import re
from typing import Any, Literal

import numpy as np
import polars as pl

from fairaudit import limits
from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.book import Attribute, Coding
from fairaudit.portfolio.encode import UNKNOWN, band_labels, encode, is_whole, make_factor
from fairaudit.reading.levels import distinct, tidy_levels, without_null_words
from fairaudit.reading.values import to_label
from fairaudit.spec.schema import Spec
from fairaudit.spec.suggest import did_you_mean, listing
from fairaudit.stats.arrays import Codes, Floats

MOST_NUMERIC_GROUPS = 12  # past this, a number is a quantity unless the spec calls it categorical
NOT_KNOWN = re.compile(
    r"unknown|unk|undisclosed|unspecified|missing|\((missing|blank)\)|[-.?]|prefer not to say"
    r"|not (known|stated|specified|given|provided|recorded|disclosed)"
)
SEXES = ({"f", "female", "woman", "women"}, {"m", "male", "man", "men"})


class OneGroup(InputError):
    """An attribute has no two groups to compare."""


def make_attribute(
    frame: pl.DataFrame,
    name: str,
    exposure: Floats,
    policy: Codes | None,
    spec: Spec,
    cut: pl.Series | None = None,
) -> tuple[Attribute, Coding]:
    """The attribute, and the coding that groups rows outside the audit in the same way.

    `cut` has its values in the rows left out, if the filter names it. The reference group may be among them.
    """
    settings, series, place = spec.protected[name], frame[name], spec.where("protected", name)
    kind: Literal["category", "bands", "share"] = (
        "bands" if settings.bands else "category" if settings.kind == "category" else "share"
    )
    if not series.count():
        raise OneGroup(Problem(place, f"'{name}' is missing in every audited row.", "Check the column."))
    if settings.bands:
        edges = np.array(settings.bands)
        coding = Coding(name, (*band_labels(edges, whole=is_whole(series)), UNKNOWN), tuple(settings.bands))
    else:
        coding = _quintiles(series, exposure, place) if kind == "share" else _categories(series, place)

    codes = encode(coding, series)
    weights = np.bincount(codes, exposure, coding.size)
    known = np.flatnonzero(weights[:-1])
    labels = [coding.labels[group] for group in known]
    if len(known) < 2:
        cause = f"'{name}' has {f'only the group {listing(labels)}' if labels else 'no known group'}."
        check = "the bands" if settings.bands else "the column and the filter"
        raise OneGroup(Problem(place, cause, f"An audit compares two groups or more: check {check}."))
    dense = np.cumsum(weights > 0).astype(np.uint8) - np.uint8(1)
    codes = dense[codes]
    has_unknown = bool(weights[-1])

    values = None if kind == "category" else series.to_numpy()
    examples: list[Any] = list(labels)
    if values is not None:
        examples = [float(np.quantile(values[codes == n], 0.5, method="lower")) for n in range(len(known))]
    elif series.dtype.is_numeric():
        examples = series.drop_nulls().unique().sort().to_list()
    reference = 0 if kind == "share" else int(np.argmax(weights[known]))
    if settings.reference is not None:
        gone: list[str] = []
        if cut is not None:
            gone += coding.labels if coding.ordered else to_label(cut.unique()).drop_nulls().to_list()
        named = _reference(
            settings.reference, [*labels, *gone], coding, spec.where("protected", name, "reference")
        )
        reference = named if named < len(labels) else reference

    attribute = Attribute(
        name=name,
        kind=kind,
        labels=(*labels, *[UNKNOWN] * has_unknown),
        codes=codes,
        reference=reference,
        unknown=len(known) if has_unknown else None,
        values=values,
        examples=(*examples, *[None] * has_unknown),
        cluster=_clusters(frame[settings.cluster], policy) if settings.cluster else None,
        permitted=settings.permitted is not None,
        marker=settings.marker,
    )
    return attribute, coding


def _categories(series: pl.Series, place: str) -> Coding:
    if series.dtype.is_numeric():
        values = series.drop_nulls().unique().sort()
        if len(values) > MOST_NUMERIC_GROUPS:
            cause = f"'{series.name}' has {len(values):,} values, from {values[0]:g} to {values[-1]:g}."
            remedy = (
                "If it is an area's share, add kind: share."
                if values[0] >= 0 and values[-1] <= 1
                else "Add bands, such as [25, 35, 65]; or if they are codes, list it under categorical."
            )
            raise InputError(Problem(place, cause, remedy))
        return Coding(series.name, (*to_label(values), UNKNOWN))
    labels = [label for label in make_factor(series).coding.labels if not NOT_KNOWN.fullmatch(label.lower())]
    sexes = [[label for label in labels if label.lower() in words] for words in SEXES]
    if all(sexes) and len(labels) <= sum(map(len, sexes)) + 2:  # among many codes, F and M are only letters
        labels = [label for label in labels if label.lower() != "u"]
        if twice := next((spellings for spellings in sexes if len(spellings) > 1), None):
            cause = f"'{series.name}' has {listing(twice)}, which would be compared as different groups."
            raise InputError(Problem(place, cause, "Spell each group one way."))
    if len(labels) > limits.GROUPS:
        cause = f"'{series.name}' has {len(labels):,} groups, past the limit of {limits.GROUPS}."
        raise InputError(Problem(place, cause, "Merge its small groups in the book."))
    return Coding(series.name, (*labels, UNKNOWN))


def _quintiles(series: pl.Series, exposure: Floats, place: str) -> Coding:
    """Each distinct share goes whole to the quintile that holds the middle of its exposure."""
    # In whole units the sums are exact, so a share on a boundary falls the same way in every run.
    units = np.ceil(exposure * (2.0**52 / exposure.sum())).astype(np.int64)
    table = pl.DataFrame({"share": series, "units": units}).drop_nulls().group_by("share").sum().sort("share")
    shares, units = table["share"].to_numpy(), table["units"].to_numpy()
    if shares[0] < 0 or shares[-1] > 1:
        cause = f"A share runs from 0 to 1, but '{series.name}' runs from {shares[0]:g} to {shares[-1]:g}."
        percent = shares[0] >= 0 and shares[-1] <= 100
        remedy = (
            "It looks like a percentage: divide it by 100." if percent else "Blank the impossible values."
        )
        raise InputError(Problem(place, cause, remedy))
    quintile = np.minimum(5 * (2 * np.cumsum(units) - units) // (2 * units.sum()), 4)
    starts = np.flatnonzero(np.r_[True, np.diff(quintile) > 0])
    ranges = zip(shares[starts], shares[np.r_[starts[1:], len(shares)] - 1], strict=True)
    digits = 0 if len({f"{share:.0%}" for share in shares[starts]}) == len(starts) else 1
    spans = [" to ".join(dict.fromkeys(f"{end + 0.0:.{digits}%}" for end in ends)) for ends in ranges]
    labels = [f"Q{n} ({span})" for n, span in enumerate(spans, 1)]
    return Coding(series.name, (*labels, UNKNOWN), tuple(shares[starts[1:]].tolist()))


def _reference(wanted: str, labels: list[str], coding: Coding, place: str) -> int:
    name = (to_label(pl.Series([wanted]))[0] or "").lower()
    number = pl.Series([name]).cast(pl.Float64, strict=False)
    if coding.ordered and number.is_finite().any():
        name = coding.labels[encode(coding, number.clip(-1e17, 1e17))[0]].lower()
    for group, label in enumerate(labels):
        if name == label.lower() or (coding.ordered and label.lower().startswith(f"{name} (")):
            return group
    cause = f"'{wanted}' is not a known group of '{coding.name}'."
    raise InputError(Problem(place, cause, did_you_mean(wanted, labels)))


def _clusters(areas: pl.Series, policy: Codes | None) -> Codes:
    if isinstance(areas.dtype, pl.Enum):
        areas = tidy_levels(without_null_words(areas), merge_case=True)
        codes = distinct(areas)[1].astype(np.int32)
    else:
        values, places = distinct(areas)
        codes = (values.rank("dense").fill_null(0).cast(pl.Int32) - 1).to_numpy().take(places)
    if areas.has_nulls():
        unplaced = np.flatnonzero(areas.is_null().to_numpy())
        owners = unplaced if policy is None else policy[unplaced]
        codes[unplaced] = -1
        codes[unplaced] = codes.max() + np.cumsum(np.r_[True, np.diff(owners) > 0])
    return codes
