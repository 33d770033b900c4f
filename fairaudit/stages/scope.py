"""What was audited, and how far the exported prices lie from those in the pack."""

from collections.abc import Mapping

import numpy as np

from fairaudit.models.compose import Composite
from fairaudit.models.fitted import FittedModel
from fairaudit.models.interface import Model, Scored
from fairaudit.models.prices import Price
from fairaudit.models.tariff import Tariff, without_small_levels
from fairaudit.portfolio.book import Attribute, Portfolio
from fairaudit.portfolio.design import FOLDS, Design
from fairaudit.portfolio.grouping import Groups
from fairaudit.results.records import Evidence, table
from fairaudit.stats.arrays import Floats

DISTANCE_ROWS = 10_000


def _areas(attribute: Attribute) -> int | None:
    if attribute.cluster is None:
        return None
    return int(np.count_nonzero(np.bincount(attribute.cluster[attribute.codes != attribute.unknown])))


def scope(
    portfolio: Portfolio,
    design: Design,
    attributes: list[Groups],
    scored: Mapping[str, Scored],
    prices: list[Price],
) -> Evidence:
    exposure, audited = portfolio.exposure, prices[0]
    described = [
        {
            "name": g.name,
            "kind": g.attribute.kind,
            "reference": g.attribute.labels[g.attribute.reference],
            "clusters": _areas(g.attribute),
            "permitted": g.attribute.permitted,
            "marker": g.attribute.marker,
        }
        for g in attributes
    ]
    facts = {
        **portfolio.facts,
        "rows": portfolio.rows,
        "policies": portfolio.rows if portfolio.policy is None else int(portfolio.policy[-1]) + 1,
        "exposure": float(exposure.sum()),
        "prices": [
            {
                "name": p.name,
                "predicts": p.predicts,
                "cap": p.losses and p.losses.cap,
                "claims": bool(p.losses),
            }
            | {"mean": float(exposure @ p.values / exposure.sum())}
            for p in prices
        ],
        "audited": audited.name,
        "attributes": described,
        "fit_rows": design.rows,
        "folds": FOLDS,
        "out_of_fold": design.out_of_fold,
        "holdout_rows": None if portfolio.holdout is None else int(portfolio.holdout.sum()),
    }
    models = table(
        model=list(scored),
        predicts=[model.predicts for model in scored.values()],
        mean=np.array([exposure @ model.price / exposure.sum() for model in scored.values()]),
        fitted_here=[model.out_of_fold for model in scored.values()],
        takes_protected=[bool(model.flips) for model in scored.values()],
        check_error=np.array([model.check_error for model in scored.values()], float),
    )
    return Evidence({**portfolio.tables, "models": models}, facts)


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
