"""The audit's own pricing model, against planted costs and against LightGBM on a real book."""

from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import pytest
from pytest import approx

from fairaudit.fitting import boosting
from tests.priced_books import FACTORS, audit, distance, figure, in_order, plain_gini, plant

BELGIAN = Path(__file__).resolve().parents[3] / "shared" / "data" / "books" / "beMTPL97.parquet"


def fitted(book, fit="gbm", predicts="cost", **roles):
    found = audit(book, {"fit": fit, "predicts": predicts}, only=(), portfolio=roles)
    return found.columns["current"], in_order(book, found)


@pytest.mark.parametrize("fit", ["glm", "gbm"])
def test_it_finds_the_unaware_cost_and_comes_to_the_claims(fit):
    price, book = fitted(plant(), fit)
    assert distance(price, book["unaware"]) < 0.06
    assert price @ book["exposure"] == approx(book["amount"].sum())


def test_counts_sharpen_a_cost_and_do_not_hide_a_severity_effect():
    book = plant()
    size = np.where(book["district"] == "N", 1.8, 1)
    noise = np.random.default_rng(1).lognormal(-0.5, 1, len(book))
    book = book.with_columns(pl.col("amount") * size * noise, pl.col("unaware") * size)
    (both, truth), (alone, _) = fitted(book, "glm"), fitted(book, "glm", claim_count=None)
    assert distance(both, truth["unaware"]) < 0.85 * distance(alone, truth["unaware"])
    north = truth["district"] == "N"
    assert (both / truth["unaware"])[north].mean() == approx(
        (both / truth["unaware"])[~north].mean(), rel=0.12
    )


@pytest.mark.parametrize("places", [150_000, 20_000])
def test_trees_find_an_interaction_even_on_a_sample_of_the_rows(places, monkeypatch):
    monkeypatch.setattr(boosting, "BOOSTING_ROWS", places)
    book = plant(rows=40_000)
    truth = 0.2 * np.where((book["car"] > 2) ^ (book["bonus"] > 6), 2.5, 1)
    book = book.with_columns(
        truth=truth, count=np.random.default_rng(1).poisson(truth * book["exposure"].to_numpy())
    )
    (trees, rows), (table, _) = (fitted(book, fit, "frequency") for fit in ("gbm", "glm"))
    assert distance(trees, rows["truth"]) < 0.5 * distance(table, rows["truth"])


def test_a_sample_for_the_trees_stands_for_the_whole_book():
    rate = 1.0 * (np.random.default_rng(0).random(400_000) < 0.05)
    rows, stands_for = boosting.boosting_sample(rate)
    assert len(rows) == boosting.BOOSTING_ROWS
    assert (stands_for.sum(), rate[rows].sum(), stands_for @ rate[rows]) == approx(
        (400_000, rate.sum(), rate.sum())
    )


def test_prices_are_out_of_fold():
    """A level's own claims would predict themselves, if a row's claims ever reached its own price."""
    rng, rows = np.random.default_rng(0), 6000
    book = plant(rows=rows).with_columns(
        count=rng.poisson(np.tile(rng.gamma(0.5, 4, rows // 2), 2)),
        exposure=pl.lit(1.0),
        **{name: pl.concat([plant(rows=rows // 2)[name]] * 2) for name in FACTORS},
        street=np.tile(np.arange(rows // 2), 2).astype(str),
    )
    price, book = fitted(book, predicts="frequency", factors=[*FACTORS, "street"])
    assert abs(plain_gini(price, book["exposure"], book["count"])) < 0.05


@pytest.mark.skipif(not BELGIAN.exists(), reason="the real books are not in ../shared/data")
def test_it_ranks_a_real_book_as_well_as_plain_lightgbm():
    factors = ["ageph", "bm", "power", "agec", "coverage", "fuel", "use", "fleet", "postcode"]
    book = pl.read_parquet(BELGIAN).rename({"expo": "exposure", "nclaims": "count"})
    book = book.with_columns(sex=pl.col("sex").str.head(1).str.to_uppercase())
    price, rows = fitted(book, factors=factors, categorical=["postcode"])
    x = np.column_stack([np.unique(rows[name], return_inverse=True)[1] for name in factors])
    peer, fold, exposure = np.empty(len(x)), rows["id"] % 3, rows["exposure"]
    settings = {
        "objective": "poisson",
        "num_leaves": 15,
        "min_data_in_leaf": 500,
        "verbosity": -1,
        "num_threads": 1,
    }
    for left_out in (fold == k for k in range(3)):
        seen = lightgbm.Dataset(
            x[~left_out], (rows["count"] / exposure)[~left_out], weight=exposure[~left_out]
        )
        peer[left_out] = lightgbm.train(settings, seen, 80).predict(x[left_out], num_threads=1)
    assert plain_gini(price, exposure, rows["amount"]) > plain_gini(peer, exposure, rows["amount"]) - 0.005

    found = audit(
        book,
        {"fit": "glm", "predicts": "frequency"},
        portfolio={"factors": factors, "categorical": ["postcode"]},
    )
    effect = figure(found, "direct_effect", group="M")
    # A quasi-Poisson GLM in statsmodels, with sex and splines of the factors, gives these.
    assert (effect["value"], effect["low"], effect["high"]) == approx((0.975, 0.942, 1.009), abs=0.015)


@pytest.mark.parametrize("seed", range(4))
def test_trees_find_a_chequerboard_among_idle_factors(seed):
    """No first split gains anything, so the trees must not be left to stumble on it."""
    rng, rows = np.random.default_rng(seed), 12_000
    matrix = rng.integers(10, size=(rows, 12)) * 1.0
    truth = np.where((matrix[:, 3] > 4) ^ (matrix[:, 8] > 4), 1.5, 0.5)
    claims, check = rng.poisson(truth) * 1.0, np.arange(0, rows, 4)
    trees = boosting.boost(matrix, [], claims, np.ones(rows), np.zeros(rows), check, "poisson")
    assert distance(boosting.booster(trees).predict(matrix), truth) < 0.5 * np.log(truth).std()
