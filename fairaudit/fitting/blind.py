"""Whether a price takes a protected attribute, and a version of it that does not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fairaudit.fitting.alike import Alike
from fairaudit.fitting.design import Design
from fairaudit.fitting.learner import Learner, fit_learner
from fairaudit.models.interface import Scored
from fairaudit.portfolio.book import Portfolio
from fairaudit.stats.arrays import Codes, Flags, Floats, divide

# A refit stands in for a price column if its error is under the 0.5% at which `direct_use` turns amber.
# Beyond that it would reprice customers for what the factors do not tell, which is no part of the fault.
FAITHFUL = 0.005
COLLINEAR = 1e-7  # two segments can describe one loading; their difference is then the fixed effects' error


@dataclass(frozen=True)
class Base:
    """The audited price, or what takes its place where it follows an attribute."""

    price: Floats  # for the estimators: it tells nothing of an attribute beyond what the factors do
    start: Floats  # for the corrections: that, with any of the firm's price that the factors leave out
    learner: Learner | None = None  # where the audited price is not blind, a refit of it that is


class Shift(NamedTuple):
    """How far an attribute moves a log price at equal factors: over the whole book, or at some rows."""

    attribute: str
    gaps: Floats  # for each group
    rows: Flags | bool = True


def with_inferred_flips(audited: Scored, shifts: Sequence[Shift], portfolio: Portfolio) -> Scored:
    """A price column cannot be rescored, but its gaps at equal factors show how far an attribute moves it."""
    flips = dict(audited.flips)
    for name, gaps, rows in shifts:
        attribute = portfolio.attributes[name]
        if name not in audited.flips:
            own, (low, high) = gaps.take(attribute.codes), flips.get(name, (audited.price, audited.price))
            flips[name] = low * np.exp(rows * (gaps.min() - own)), high * np.exp(rows * (gaps.max() - own))
    return replace(audited, flips=flips)


def _terms(shifts: Sequence[Shift], portfolio: Portfolio, rows: Codes | slice) -> Iterator[Floats]:
    """The ways in which the attributes may enter the log price, at those rows.

    Each has a level for each group, and a number has a slope within each. In a segment the term is centred,
    so that taking it out leaves the segment's own level as it is.
    """
    for name in dict.fromkeys(shift.attribute for shift in shifts):
        attribute = portfolio.attributes[name]
        for g in range(attribute.size):
            member = 1.0 * (attribute.codes[rows] == g)
            if g != attribute.reference:
                yield member
            if attribute.values is not None:
                yield member * np.nan_to_num(attribute.values[rows])
    for name, gaps, inside in shifts:
        if isinstance(inside, np.ndarray):
            attribute = portfolio.attributes[name]
            smooth = attribute.values if attribute.kind == "share" else None
            level = gaps.take(attribute.codes) if smooth is None else np.nan_to_num(smooth)
            yield inside[rows] * (level[rows] - np.average(level, weights=portfolio.exposure * inside))


def _less_shifts(audited: Scored, shifts: Sequence[Shift], alike: Alike, portfolio: Portfolio) -> Floats:
    """The log price less the `shifts`, whose sizes are fitted again together since they overlap."""
    removed = {shift.attribute for shift in shifts}
    others = [place for name, places in alike.attributes.items() if name not in removed for place in places]
    terms = [alike.effects.within(term) for term in _terms(shifts, portfolio, alike.sample.rows)]
    root = np.sqrt(alike.sample.weight)
    x = np.vstack([*terms, alike.columns[others + alike.controls]]) * root
    sizes = np.linalg.lstsq(x.T, alike.columns[alike.prices[audited.name]] * root, rcond=COLLINEAR)[0]
    logs = np.log(audited.price)
    for size, term in zip(sizes, _terms(shifts, portfolio, slice(None)), strict=False):
        logs -= size * term
    return logs


def without_attributes(
    audited: Scored, shifts: Sequence[Shift], alike: Alike | None, portfolio: Portfolio
) -> Floats:
    """The price with each attribute's own part divided out, at the same total.

    Where the model can be rescored, every policy takes the book's mean place between its lowest and its
    highest price. Otherwise the gaps at equal factors are taken out.
    """
    weight, inferred = portfolio.exposure, [s for s in shifts if s.attribute not in audited.flips]
    logs = _less_shifts(audited, inferred, alike, portfolio) if alike and inferred else np.log(audited.price)
    for low, high in audited.flips.values():
        own, span = np.log(audited.price / low), np.log(high / low)
        logs += span * divide(weight @ own, weight @ span, 0) - own
    price = np.exp(logs)
    return np.asarray(price * (weight @ audited.price) / (weight @ price))


def blind_base(
    audited: Scored, shifts: Sequence[Shift], alike: Alike | None, portfolio: Portfolio, design: Design
) -> Base:
    """The attributes come out first. A refit of the price as it stands would pass them to their proxies."""
    if not (audited.flips or shifts) or not design.blind:
        return Base(audited.price, audited.price)
    weight, freed = portfolio.exposure, without_attributes(audited, shifts, alike, portfolio)
    learner, refit = fit_learner(design, design.blind, freed * weight, weight, float(freed @ weight))
    missed = np.sqrt(np.average(np.log(freed / refit) ** 2, weights=weight))
    return Base(refit, refit if audited.flips or missed < FAITHFUL else freed, learner)
