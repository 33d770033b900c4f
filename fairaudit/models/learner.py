"""The audit's own pricing model, fitted once for each fold.

`glm` is a Poisson rating table with credibility. `gbm` adds boosted trees for the interactions, as
far as they help on unseen rows.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.models.boosting import BOOSTING_ROWS, boost, booster, features
from fairaudit.portfolio.design import FOLDS, Design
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


def fit_learner(
    design: Design,
    factors: Sequence[str],
    claims: Floats,
    volume: Floats,
    total: float,
    importance: Floats | None = None,
    trees: bool = True,
) -> tuple[Learner, Floats]:
    """Fit claims over volume. Gives the learner, and its prices for the book, which come to `total`."""
    sample, shapes = design.matrix(factors), tuple(design.shapes[name] for name in factors)
    weight = volume[: design.rows] * (1 if importance is None else importance[: design.rows])
    rate = np.maximum(claims[: design.rows], 0) / np.where(weight > 0, volume[: design.rows], np.inf)
    rate /= max(volume[: design.rows] @ rate / volume[: design.rows].sum(), 1e-300)
    mean = max(weight @ rate / weight.sum(), 1e-300)
    first = slice(BOOSTING_ROWS)
    matrix = features(sample[:, first], shapes) if trees else None

    def fit(fold: int) -> tuple[Additive, str | None]:
        seen = weight * (design.fold[: design.rows] != fold)
        seen = seen if seen.any() else weight
        table, _ = fit_additive(sample, shapes, rate, seen, "poisson", design.unit if design.shared else None)
        grown, linear = None, table.predict(sample[:, first])
        if matrix is not None:
            nominal = [j for j, (_, ordered) in enumerate(shapes) if not ordered]
            check = np.flatnonzero(design.unit[first] % 4 == 0)
            grown = boost(matrix, nominal, rate[first], seen[first], linear, check, "poisson")
        # A fold's level runs against the claims that it left out, which would read as lost accuracy.
        level = np.log(weight[first] @ np.exp(linear) / weight[first].sum() / mean)
        return replace(table, intercept=table.intercept - float(level)), grown

    with ThreadPoolExecutor(FOLDS) as pool:
        tables, grown = zip(*pool.map(fit, range(FOLDS)), strict=True)
    learner = Learner(tuple(factors), shapes, tables, grown)
    price = learner.predict(design.codes, design.quoting_fold)
    reached = float(volume @ price)
    return replace(learner, scale=total / reached, drift=reached / float(volume.sum())), price * (
        total / reached
    )
