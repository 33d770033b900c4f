"""How far the exported prices lie from those in the pack."""

from collections.abc import Mapping

import numpy as np

from fairaudit.corrections.tariff import Tariff, without_small_levels
from fairaudit.fitting.reference_models import FittedModel
from fairaudit.models.compose import Composite
from fairaudit.models.interface import Model, Scored
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.records import Evidence, table
from fairaudit.stats.arrays import Floats

DISTANCE_ROWS = 10_000


def export_distance(
    portfolio: Portfolio, tariff: Tariff, scored: Mapping[str, Scored], prices: Mapping[str, Floats]
) -> Evidence:
    """An export takes the mean of the folds' models and leaves out small levels; the pack does neither."""
    if not prices:
        return Evidence()
    rows = slice(DISTANCE_ROWS)
    codes = {
        name: without_small_levels(portfolio, f).take(f.codes[rows]) for name, f in portfolio.factors.items()
    }
    needed = {model for name in prices for model in tariff.models_for(name)}

    def quoted(model: Model) -> Floats:
        if isinstance(model, Composite):
            return model.combine([quoted(part) for part in model.parts])
        if isinstance(model, FittedModel):
            return model.learner.predict(codes)
        return model.predict(portfolio.frame[rows])

    models = {
        n: quoted(m.model) if isinstance(m.model, FittedModel | Composite) else m.price[rows]
        for n, m in scored.items()
        if n in needed
    }
    exported = tariff.prices(list(prices), codes, models)
    moves = np.array([abs(exported[name] / price[rows] - 1) for name, price in prices.items()])
    distance = table(method=list(prices), mean=moves.mean(axis=1), p95=np.quantile(moves, 0.95, axis=1))
    return Evidence({"export_distance": distance})
