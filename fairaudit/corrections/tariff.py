"""An alternative price, and the rating tables in which it leaves the audit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairaudit.corrections.rating_basis import Adjustments, RatingBasis, Tabled
from fairaudit.experience.groups import count_policies
from fairaudit.fitting.learner import Learner
from fairaudit.portfolio.book import Factor, Portfolio
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.stats.arrays import Codes, Floats

REFIT = "(blind refit)"  # no model of the firm's can have this name


@dataclass(frozen=True)
class Correction:
    price: Floats  # balanced to the total of the price that it corrects
    balance: float  # its total over that one's, before that
    # Only where it needs a protected attribute to quote: each row's lowest and highest price over the
    # groups. Few runs ask, so it waits until then.
    flips: Callable[[], tuple[Floats, Floats]] | None = None
    adjustments: Adjustments | None = None  # where it is a table already

    @classmethod
    def of(cls, tabled: Tabled) -> "Correction":
        return cls(tabled.price, 1 / tabled.adjustments.base, adjustments=tabled.adjustments)

    @property
    def needs_protected(self) -> bool:
        return self.flips is not None


@dataclass(frozen=True)
class TablesOut:
    """One method's tables, and the price that they multiply."""

    basis: RatingBasis
    adjustments: Adjustments
    multiplies: str  # the audited model, its blind refit, or the charged premium


@dataclass(frozen=True)
class Tariff:
    """Everything needed to put an alternative price on a new policy. It reads no corrected attribute."""

    methods: dict[str, TablesOut]
    needs_protected: list[str]  # the methods that have no tables
    refit: Learner | None = None  # takes the place of an audited model that follows an attribute
    needs_blind_price: tuple[str, ...] = ()  # the methods that the refit would price far from the pack


def without_small_levels(portfolio: Portfolio, factor: Factor) -> Codes:
    """Each level's code in an export. A label that few policies hold could point to them, so is unknown."""
    size = factor.coding.size
    small = count_policies(portfolio, factor.codes, size) < SMALLEST_CELL
    return np.where(small & (not factor.coding.ordered), size - 1, np.arange(size))
