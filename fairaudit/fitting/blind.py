"""Whether a price takes a protected attribute, and a version of it that does not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fairaudit.fitting.design import Design
from fairaudit.fitting.learner import Learner, fit_learner
from fairaudit.models.interface import Scored
from fairaudit.portfolio.book import Portfolio
from fairaudit.stats.arrays import Flags, Floats


@dataclass(frozen=True)
class Base:
    """The price on which the corrections are built. Two policies alike in their factors share it."""

    price: Floats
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
        if attribute.corrected and name not in audited.flips:
            own, (low, high) = gaps.take(attribute.codes), flips.get(name, (audited.price, audited.price))
            flips[name] = low * np.exp(rows * (gaps.min() - own)), high * np.exp(rows * (gaps.max() - own))
    return replace(audited, flips=flips)


def blind_base(audited: Scored, portfolio: Portfolio, design: Design) -> Base:
    if not audited.flips or not design.blind:
        return Base(audited.price)
    paid = audited.price * portfolio.exposure
    learner, price = fit_learner(design, design.blind, paid, portfolio.exposure, float(paid.sum()))
    return Base(price, learner)
