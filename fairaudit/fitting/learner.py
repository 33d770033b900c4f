"""The audit's own pricing model, fitted once for each fold.

`glm` is a Poisson rating table with credibility. `gbm` adds boosted trees for the interactions, as
far as they help on unseen rows. Counts are far less noisy than amounts, so a cost is fitted as a
frequency, and then moved by a second table as far as the amounts bear out.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.fitting.boosting import boost, booster, boosting_sample, features
from fairaudit.fitting.design import FOLDS, Design
from fairaudit.portfolio.book import Portfolio
from fairaudit.spec.schema import Predicts
from fairaudit.stats.additive import Additive, fit_additive
from fairaudit.stats.arrays import Codes, Floats, chunks


def by_fold(
    score: Callable[[int, Sequence[Codes]], Floats], columns: Sequence[Codes], fold: Codes | None
) -> Floats:
    """Score each row with the model that did not see its fold; with no folds, take the models' mean."""
    if fold is None:
        return np.mean([score(k, columns) for k in range(FOLDS)], axis=0)
    members = [np.flatnonzero(fold == k) for k in range(FOLDS)]
    parts = [score(k, [column.take(rows) for column in columns]) for k, rows in enumerate(members)]
    scores = np.empty((*parts[0].shape[:-1], len(fold)))
    for rows, part in zip(members, parts, strict=True):
        scores[..., rows] = part
    return scores


@dataclass(frozen=True)
class Learner:
    factors: tuple[str, ...]
    shapes: tuple[tuple[int, bool], ...]
    tables: tuple[Additive, ...]  # one for each fold
    trees: tuple[str | None, ...]
    scale: float = 1.0
    drift: float = 1.0  # the total that it gave before it was balanced, over that of the claims it saw

    def scaled(self, by: float) -> "Learner":
        return replace(self, scale=self.scale * by)

    def _log_rate(self, fold: int, columns: Sequence[Codes]) -> Floats:
        linear, trees = self.tables[fold].predict(columns), self.trees[fold]
        if trees and len(linear):
            linear += booster(trees).predict(features(columns, self.shapes), raw_score=True, num_threads=1)
        return linear

    def predict(self, codes: Mapping[str, Codes], fold: Codes | None = None) -> Floats:
        def price(rows: slice) -> Floats:
            columns = [codes[name][rows] for name in self.factors]
            return np.exp(by_fold(self._log_rate, columns, None if fold is None else fold[rows])) * self.scale

        with ThreadPoolExecutor(4) as pool:
            return np.concatenate(list(pool.map(price, chunks(len(codes[self.factors[0]])))))

    def contributions(self, codes: Mapping[str, Codes]) -> dict[str, Floats]:
        def shap(fold: int, columns: Sequence[Codes]) -> Floats:
            values = np.array([e.take(c) for e, c in zip(self.tables[fold].effects, columns, strict=True)])
            if trees := self.trees[fold]:
                values += np.asarray(
                    booster(trees).predict(features(columns, self.shapes), pred_contrib=True)
                ).T[:-1]
            return values

        return dict(
            zip(self.factors, by_fold(shap, [codes[name] for name in self.factors], None), strict=True)
        )


def paid_counts(portfolio: Portfolio, predicts: Predicts) -> Floats | None:
    """The number of claims behind each row's cost, where the book has both."""
    count, amount = portfolio.claim_count, portfolio.claim_amount
    if predicts != "cost" or count is None or amount is None or not (count > 0).any():
        return None
    return np.where(amount > 0, np.maximum(count, 1), 0.0)


def fit_learner(
    design: Design,
    factors: Sequence[str],
    claims: Floats,
    volume: Floats,
    total: float,
    importance: Floats | None = None,
    trees: bool = True,
    counts: Floats | None = None,
) -> tuple[Learner, Floats]:
    """Fit claims over volume. Gives the learner, and its prices for the book, which come to `total`."""
    sample, shapes = design.matrix(factors), tuple(design.shapes[name] for name in factors)
    weight = volume[: design.rows] * (1 if importance is None else importance[: design.rows])
    unit = design.unit if design.shared else None

    def relative(totals: Floats) -> Floats:
        rates = np.maximum(totals[: design.rows], 0) / np.where(weight > 0, volume[: design.rows], np.inf)
        return np.asarray(rates / max(volume[: design.rows] @ rates / volume[: design.rows].sum(), 1e-300))

    rate = relative(claims)
    first_rate = rate if counts is None else relative(counts)
    mean = max(weight @ rate / weight.sum(), 1e-300)
    rows, stands_for = boosting_sample(first_rate)
    picked = sample[:, rows]
    matrix = features(picked, shapes) if trees else None

    def fit(fold: int) -> tuple[Additive, str | None]:
        seen = weight * (design.fold[: design.rows] != fold)
        seen = seen if seen.any() else weight
        table, _ = fit_additive(sample, shapes, first_rate, seen, "poisson", unit)
        grown, linear, mass = None, table.predict(picked), seen[rows] * stands_for
        if matrix is not None:
            nominal = [j for j, (_, ordered) in enumerate(shapes) if not ordered]
            check = np.flatnonzero(design.unit[rows] % 4 == 0)
            grown = boost(matrix, nominal, first_rate[rows], mass, linear, check, "poisson")
            if grown:
                linear += booster(grown).predict(matrix, raw_score=True, num_threads=1)
        if counts is not None:
            frequency, units = np.exp(linear), None if unit is None else unit[rows]
            sizes, _ = fit_additive(
                picked, shapes, rate[rows] / frequency, mass * frequency, "poisson", units
            )
            effects = tuple(a + b for a, b in zip(table.effects, sizes.effects, strict=True))
            table, linear = (
                Additive(table.intercept + sizes.intercept, effects),
                linear + sizes.predict(picked),
            )
        # A fold's level runs against the claims that it left out, which would read as lost accuracy.
        level = np.log(np.average(np.exp(linear), weights=weight[rows] * stands_for) / mean)
        return replace(table, intercept=table.intercept - float(level)), grown

    with ThreadPoolExecutor(FOLDS) as pool:
        tables, grown = zip(*pool.map(fit, range(FOLDS)), strict=True)
    learner = Learner(tuple(factors), shapes, tables, grown)
    price = learner.predict(design.codes, design.quoting_fold)
    reached = float(volume @ price)
    return replace(learner, scale=total / reached, drift=reached / float(volume.sum())), price * (
        total / reached
    )
