"""Sets candidate prices beside the book, ready for their blends to be scored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairaudit.experience.groups import Groups, policy_blocks
from fairaudit.experience.losses import Losses
from fairaudit.fitting.best_estimate import BestEstimate
from fairaudit.portfolio.book import Portfolio
from fairaudit.selection.candidates import Candidate
from fairaudit.stats.arrays import Codes, Floats
from fairaudit.stats.blends import Blends


@dataclass(frozen=True)
class Scoring:
    portfolio: Portfolio
    attributes: list[Groups]
    losses: Losses
    total: float  # of the audited price, to which each candidate is scaled
    estimate: BestEstimate | None
    tolerance: float
    neighbours: tuple[Codes, Codes, Floats] | None  # only where the Lipschitz estimate is an objective

    def blends(self, candidates: Sequence[Candidate]) -> Blends:
        portfolio, prices = self.portfolio, [candidate.price for candidate in candidates]
        scales = np.array([self.total / (portfolio.exposure @ price) for price in prices])
        compared = [g for g in self.attributes if g.attribute.corrected and g.sizeable.sum() > 1]
        return Blends(
            prices,
            scales,
            portfolio.exposure,
            policy_blocks(portfolio),
            self.losses.volume,
            self.losses.actual,
            [
                np.stack([g.sums(g.weight * p)[:, g.sizeable] for p in prices], axis=2) * scales
                for g in compared
            ],
            [g.exposure[:, g.sizeable] for g in compared],
            *self._counterfactuals(candidates, scales),
            self.tolerance,
            self.neighbours,
        )

    def _counterfactuals(
        self, candidates: Sequence[Candidate], scales: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The shifts down and up, and each candidate's loading on them."""
        falls, rises, loadings = [], [], []
        # With one other group, a range runs from the price to its flip, and only that end counts.
        one_flip = [groups.size for groups in self.attributes if groups.attribute.corrected] == [2]
        for k, candidate in enumerate(candidates):
            if candidate.flips:
                down, up = ((end - candidate.price) * scales[k] for end in candidate.flips)
                falls.append(down + up if one_flip else down)
                rises.append(falls[-1] if one_flip else up)
                loadings.append(np.eye(len(candidates))[k])
        ranged = bool(falls) and not one_flip
        # A blind price's counterfactual is the price less its proxy effect.
        if (estimate := self.estimate) and not all(candidate.flips for candidate in candidates):
            shift = -estimate.cells.base * estimate.proxying(None).take(estimate.cells.cell)
            falls, rises = [*falls, shift], [*rises, shift]
            passed = [0 if c.flips else estimate.pass_through(estimate.products(c.price)) for c in candidates]
            loadings.append(np.array(passed))
        fall = np.array(falls, float).reshape(-1, self.portfolio.rows)
        by_candidate = np.array(loadings, float).reshape(-1, len(candidates)).T.copy()
        return fall, np.array(rises) if ranged else fall, by_candidate
