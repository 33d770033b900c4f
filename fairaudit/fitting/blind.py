"""Whether a price takes a protected attribute, and a version of it that does not."""

from dataclasses import dataclass, replace

import numpy as np

from fairaudit.fitting.attribution import Explanation
from fairaudit.fitting.design import Design
from fairaudit.fitting.learner import Learner, fit_learner
from fairaudit.models.interface import Scored
from fairaudit.portfolio.book import Portfolio
from fairaudit.stats.arrays import Floats


@dataclass(frozen=True)
class Base:
    """The price on which the corrections are built. Two policies alike in their factors share it."""

    price: Floats
    learner: Learner | None = None  # where the audited price is not blind, a refit of it that is


def with_inferred_flips(audited: Scored, explanation: Explanation, portfolio: Portfolio) -> Scored:
    """A price column cannot be rescored, but its surrogate shows how far an attribute moves it."""
    flips = dict(audited.flips)
    for name, attribute in portfolio.attributes.items():
        if attribute.corrected and name not in flips and explanation.fidelity and name in explanation.tables:
            codes, effect = explanation.tables[name]
            others = audited.price / np.exp(effect.take(codes))
            flips[name] = others * np.exp(effect.min()), others * np.exp(effect.max())
    return replace(audited, flips=flips)


def blind_base(audited: Scored, portfolio: Portfolio, design: Design) -> Base:
    if not audited.flips or not design.blind:
        return Base(audited.price)
    paid = audited.price * portfolio.exposure
    learner, price = fit_learner(design, design.blind, paid, portfolio.exposure, float(paid.sum()))
    return Base(price, learner)
