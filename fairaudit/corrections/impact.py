"""What it costs to put one price in another's place: accuracy, money moved and customers affected."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairaudit.experience.groups import policy_blocks
from fairaudit.experience.losses import Losses
from fairaudit.experience.prices import Price
from fairaudit.portfolio.book import Portfolio
from fairaudit.stats.arrays import CACHED_ROWS, Codes, Floats, chunks, totals
from fairaudit.stats.estimate import BLOCKS, Estimate, jackknife
from fairaudit.stats.ranks import lift_scores

UNMOVED = 0.01  # a price that moves by less than this is neither a win nor a loss
LARGE_MOVE = 0.10  # the usual line in a dislocation report, past which customers notice


@dataclass(frozen=True)
class Impact:
    portfolio: Portfolio
    before: Price

    @cached_property
    def held(self) -> Losses | None:
        """The claims on which accuracy is measured, if there are any."""
        held = self.before.losses.held_out(self.portfolio) if self.before.losses else None
        return held if held and held.actual.sum() > 0 else None

    @cached_property
    def _claims(self) -> tuple[Codes, Codes, Floats]:
        """The rows that claimed, their jackknife blocks, and their lift under the present price."""
        assert self.held
        claimed = np.flatnonzero(self.held.actual)
        lift = lift_scores(self.before.values, self.held.volume, claimed)
        return claimed, policy_blocks(self.portfolio)[claimed], lift

    def accuracy(self, price: Floats) -> dict[str, Floats | float]:
        if self.held is None:
            return {"gini": np.nan, **Estimate(*np.full((4, 1), np.nan)).columns("gini_change")}
        claimed, blocks, before = self._claims
        losses, lift = self.held.actual[claimed], lift_scores(price, self.held.volume, claimed)
        gained, total = (totals(blocks, each, BLOCKS) for each in (losses * (lift - before), losses))
        return {
            "gini": losses @ lift / losses.sum(),
            **jackknife(np.divide, gained, total).columns("gini_change"),
        }

    def moves(self, price: Floats) -> dict[str, float]:
        exposure, before = self.portfolio.exposure, self.before.values

        def sums(rows: slice) -> list[Floats]:
            was, change = before[rows], price[rows] - before[rows]
            size, least = abs(change), UNMOVED * was
            parts = change < -least, change > least, size > LARGE_MOVE * was, size, np.maximum(change, 0)
            return [exposure[rows] @ part for part in parts]

        *means, moved = np.sum([sums(rows) for rows in chunks(len(price), CACHED_ROWS)], axis=0)
        names = "winners", "losers", "large_moves", "mean_move"
        shares = dict(zip(names, means / exposure.sum(), strict=True))
        return shares | {"moved_total": moved / self.portfolio.years}

    def of(self, price: Floats) -> dict[str, Floats | float]:
        return {**self.accuracy(price), **self.moves(price)}
