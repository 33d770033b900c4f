"""The rows on which prices are compared between like policies, and their split in two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairaudit.experience.groups import Groups
from fairaudit.portfolio.book import Portfolio
from fairaudit.portfolio.order import mix
from fairaudit.stats.arrays import Codes, Flags, Floats, count_units

# On the most rows, 10% of noise in a price leaves an error of a tenth of the 0.5% at which a gap is amber.
# A book with over twenty factors gets fewer, to bound the time.
MOST_ROWS, MOST_CODES, FEWEST_ROWS = 200_000, 4_000_000, 50_000
GROUP_ROWS = 10_000  # a rare group is followed down the book until it has so many
# A level's fitted effect ties the residuals of its m units together, and their products with a correlation
# of about 1 / 2m between the parts. From 20 units that is too little to move a test.
THIN_LEVEL = 20


def coin(unit: Codes, toss: int, chance: float = 0.5) -> Flags:
    """One toss for each unit, which is the same on every machine."""
    return np.asarray(mix(unit.astype(np.uint64) + np.uint64(toss << 40)) < np.uint64(chance * 2.0**64))


@dataclass(frozen=True)
class Sample:
    rows: Codes
    weight: Floats
    policy: Codes
    widest: Codes  # each row's level of the factor that has the most

    def units(self, groups: Groups) -> Codes:
        """Rows that share one are not independent: an area, or else a policy."""
        return self.policy if groups.attribute.cluster is None else groups.attribute.cluster[self.rows]

    def part(self, unit: Codes, share: float) -> Flags:
        """A random share of the units. Those in one thin level stay together."""
        level = np.zeros(int(unit.max()) + 1, np.intp)
        level[unit] = self.widest
        thin = count_units(unit, self.widest, int(self.widest.max()) + 1) < THIN_LEVEL
        return np.where(thin[level[unit]], coin(level[unit], 0, share), coin(unit, 1, share))


def sample_for(portfolio: Portfolio, attributes: Sequence[Groups]) -> Sample:
    """The first rows, which are random, and more of each rare group, which biases no regression on it."""
    count = int(np.clip(MOST_CODES // max(len(portfolio.factors), 1), FEWEST_ROWS, MOST_ROWS))
    taken = np.zeros(portfolio.rows, bool)
    taken[:count] = True
    for groups in attributes if count < portfolio.rows else ():
        for g in np.flatnonzero(groups.shares * count < GROUP_ROWS):
            taken[np.flatnonzero(groups.codes == g)[: min(GROUP_ROWS, count // groups.size)]] = True
    rows = np.flatnonzero(taken)
    policy = np.arange(len(rows))
    if portfolio.policy is not None:
        policy = np.r_[0, np.cumsum(np.diff(portfolio.policy[rows]) > 0)]
    widest = max(portfolio.factors.values(), key=lambda factor: factor.coding.size, default=None)
    return Sample(rows, portfolio.exposure[rows], policy, widest.codes[rows] if widest else 0 * policy)
