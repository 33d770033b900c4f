"""The rows, folds and factors on which the audit's own models are fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairaudit.portfolio.book import Portfolio
from fairaudit.portfolio.order import mix
from fairaudit.stats.arrays import Codes, Floats, chunks

FOLDS = 3  # each is a fit of its own, so this is the fewest at which a fit sees most of the book
# Fits take up to this many codes, rows x factors, within these limits on the rows.
MOST_CODES, FEWEST_ROWS, MOST_ROWS = 4_000_000, 100_000, 500_000
LEVEL_ROWS, MOST_WIDE_ROWS = 20, 2_000_000  # a wide factor may ask for more: so many for each level
# Folds can follow the factors if there are this many distinct risks, in all and for each level of the widest
# factor. A level with ten then falls wholly in one fold one time in 20,000.
FEWEST_RISKS, LEVEL_RISKS = 200, 10


@dataclass(frozen=True)
class Design:
    blind: tuple[str, ...]  # the factors that a fair price may use
    codes: Mapping[str, Codes]  # every factor, over the whole book
    shapes: Mapping[str, tuple[int, bool]]  # its levels, and whether they are ordered
    rows: int  # fits use the first so many rows, which are a random sample
    weight: Floats  # of those rows
    unit: Codes  # their policies
    shared: bool  # whether any of those policies has more than one row
    fold: Codes  # over the whole book
    out_of_fold: bool
    permitted: tuple[str, ...] = ()  # the factors that are attributes on which the firm may rate

    @property
    def quoting_fold(self) -> Codes | None:
        """Which fold's model prices each row; None for the mean of them all."""
        return self.fold if self.out_of_fold else None

    def matrix(self, names: Sequence[str]) -> Codes:
        return np.array([self.codes[name][: self.rows] for name in names], np.int32).reshape(-1, self.rows)


def _profiles(columns: list[Codes], rows: int, seed: int) -> Codes:
    """A hash of each row's rating factors."""
    hashed = np.full(rows, seed % 2**32, np.uint64)
    for part in chunks(rows):
        for column in columns:
            hashed[part] = mix(hashed[part] + column[part].astype(np.uint64))
    return hashed


def design_for(portfolio: Portfolio, seed: int) -> Design:
    """Folds follow the rating factors, so that two policies alike in them are always priced alike.

    In a book with few distinct risks, that would hide whole levels from a fold. There the folds follow
    the policy, and prices are the mean of the folds' models.
    """
    codes = {name: factor.codes for name, factor in portfolio.factors.items()}
    shapes = {name: (f.coding.size, f.coding.ordered) for name, f in portfolio.factors.items()}
    barred = {name for name, attribute in portfolio.attributes.items() if attribute.corrected}
    blind = tuple(name for name in codes if name not in barred)
    widest = max((size for size, _ in shapes.values()), default=1)
    usual = np.clip(MOST_CODES // max(len(codes), 1), FEWEST_ROWS, MOST_ROWS)
    wanted = max(usual, min(LEVEL_ROWS * widest, MOST_WIDE_ROWS))
    rows = int(min(portfolio.rows, wanted))
    policy = np.arange(portfolio.rows, dtype=np.int32) if portfolio.policy is None else portfolio.policy
    unit = policy[:rows].astype(np.intp)
    profile = _profiles([codes[name] for name in blind], portfolio.rows, seed)
    distinct = np.count_nonzero(np.diff(np.sort(profile[:rows]))) + 1
    varied = bool(distinct >= min(max(LEVEL_RISKS * widest, FEWEST_RISKS), (unit[-1] + 1) / 2))
    fold = ((profile if varied else policy) % FOLDS).astype(np.uint8)
    permitted = tuple(name for name, each in portfolio.attributes.items() if each.permitted and name in codes)
    weight, shared = portfolio.exposure[:rows], unit[-1] + 1 < rows
    return Design(blind, codes, shapes, rows, weight, unit, shared, fold, varied, permitted)
