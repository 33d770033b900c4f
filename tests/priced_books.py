"""Books whose true costs, propensities and fair prices are known, and audits of them."""

from pathlib import Path

import numpy as np
import polars as pl

from fairaudit.audit import run_audit
from fairaudit.spec.loader import parse_spec

FACTORS = ["trade", "district", "car", "bonus"]


def plant(seed=0, rows=30_000, sex=1.5, origin=1.0, varying=0.0, frequency=0.4, male_odds=0.0):
    """`trade` tracks sex and `district` origin; the two attributes are also linked at equal factors.

    `sex` and `origin` are direct effects on frequency. `varying` makes that of sex rise with the risk.
    """
    rng = np.random.default_rng(seed)
    trade, district, car, bonus = (rng.integers(levels, size=rows) for levels in (8, 6, 5, 10))
    exposure = rng.uniform(0.3, 1, rows)
    male, minority = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    odds = np.outer(0.5 * (trade - 3.5) + male_odds, male) + np.outer(0.6 * (district - 3), minority)
    chance = np.exp(odds + 0.8 * (male - 0.5) * minority)
    chance /= chance.sum(axis=1, keepdims=True)
    joint = (rng.random((rows, 1)) > chance.cumsum(axis=1)).sum(axis=1)
    risk = 0.25 * (car - 2) - 0.08 * (bonus - 4.5)
    cost = (
        1000
        * frequency
        * np.exp(risk[:, None] + np.outer(np.log(sex) + varying * risk, male))
        * origin**minority
    )
    own = cost[np.arange(rows), joint]
    count = rng.poisson(own / 1000 * exposure)
    unaware, fair = (chance * cost).sum(axis=1), cost @ np.bincount(joint, exposure, 4) / exposure.sum()
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "trade": np.array(list("dagcfbhe"))[trade],
            "district": np.array(list("NESWCO"))[district],
            "car": car,
            "bonus": bonus,
            "sex": np.array(["F", "M"])[male[joint]],
            "origin": np.array(["home", "abroad"])[minority[joint]],
            "exposure": exposure,
            "count": count,
            "amount": rng.gamma(2 * count, 500),
            "chance_male": chance @ male,
            "unaware": unaware,
            "fair": fair * (exposure @ unaware) / (exposure @ fair),
            "aware": own,
            "other_sex": cost[np.arange(rows), joint ^ 2],
            "frequency": unaware / 1000,
            "is_test": rng.random(rows) < 0.35,
        }
    )


def audit(book, price="unaware", only=("sensitivity",), attributes=("sex",), portfolio=None, **sections):
    references = {"sex": "F", "origin": "home"}
    roles = {"id": "id", "exposure": "exposure", "claim_count": "count", "claim_amount": "amount"}
    spec = {
        "portfolio": roles | {"factors": FACTORS} | (portfolio or {}),
        "protected": {name: {"reference": references[name]} for name in attributes},
        "models": {"current": {"column": price} if isinstance(price, str) else price},
    }
    return run_audit(parse_spec(spec | sections, Path()), book, only)


def in_order(book, found):
    """The book's columns as arrays, in the row order of the audit's prices."""
    return {column.name: column.to_numpy()[found.portfolio.source_row] for column in book}


def row(found, name, /, **keys):
    return found.result.tables[name].row(
        by_predicate=pl.all_horizontal(pl.col(k) == v for k, v in keys.items()), named=True
    )


def figure(found, measure, attribute="sex", **keys):
    return row(found, "sensitivity", measure=measure, attribute=attribute, **keys)


def plain_gini(price, weight, actual):
    """1 - 2 x the area under the Lorenz curve, by the trapezium rule over distinct prices."""
    level = np.unique(np.log(price).round(10), return_inverse=True)[1]
    x, y = (np.r_[0, np.bincount(level, v).cumsum()] / v.sum() for v in (weight, actual))
    return 1 - 2 * np.trapezoid(y, x)


def distance(first, second):
    """The standard deviation of the log of their ratio."""
    return np.log(first / second).std()
