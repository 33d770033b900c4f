"""What was audited: the book, its attributes and its prices."""

from collections.abc import Mapping

import numpy as np

from fairaudit.experience.groups import Groups
from fairaudit.experience.prices import Price
from fairaudit.fitting.design import FOLDS, Design
from fairaudit.models.interface import Scored
from fairaudit.portfolio.book import Attribute, Portfolio
from fairaudit.results.records import SMALLEST_CELL, Evidence, table


def _areas(attribute: Attribute) -> int | None:
    if attribute.cluster is None:
        return None
    return int(np.count_nonzero(np.bincount(attribute.cluster[attribute.codes != attribute.unknown])))


def unlisted_levels(scored: Mapping[str, Scored]) -> list[dict[str, object]]:
    """The rows that each model scores by its default for a column. A small count is withheld."""
    return [
        {"model": name, "column": column, "rows": rows if rows >= SMALLEST_CELL else None}
        for name, model in scored.items()
        for column, rows in model.unlisted.items()
    ]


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
        "unlisted_levels": unlisted_levels(scored),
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
