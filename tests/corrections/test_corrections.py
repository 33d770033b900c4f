"""Each correction on a book whose fair price is known, and the table that compares them."""

from functools import cache

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx
from sklearn.metrics import mean_poisson_deviance

from tests.priced_books import FACTORS, audit, distance, in_order, plain_gini, plant, row

BLIND = [
    "discrimination_free",
    "reweighted",
    "marginal",
    "kl_cell",
    "kl_book",
    "kl_barycentre",
    "without_proxies",
]
DIRECT = ["orthogonal", "multicalibrated", "transport"]
BOTH = ["sex", "origin"]
SMALL = plant(rows=12_000, origin=1.3)


def correct(book, *args, **settings):
    found = audit(book, *args, only=["correction"], **settings)
    return found, in_order(book, found)


@cache
def planted():
    return correct(plant(rows=60_000, sex=1.8, origin=1.5), attributes=BOTH, portfolio={"holdout": "is_test"})


def mean(book, values, rows=slice(None)):
    return np.average(values[rows], weights=book["exposure"][rows])


def groups(book):
    return [(book["sex"] == s) & (book["origin"] == o) for s in "FM" for o in ("home", "abroad")]


@pytest.mark.parametrize("method", BLIND + DIRECT)
def test_the_tables_equal_a_plain_recomputation_on_the_holdout(method):
    found, book = planted()
    price, before, shown = found.columns[method], book["unaware"], row(found, "corrections", method=method)
    assert mean(book, price) == approx(mean(book, before), rel=1e-12)
    assert shown["needs_protected"] == (method in DIRECT)
    held, exposure, amount = (a[book["is_test"]] for a in (price, book["exposure"], book["amount"]))
    assert shown["gini"] == approx(plain_gini(held, exposure, amount))
    assert shown["gini_change"] == approx(
        shown["gini"] - plain_gini(before[book["is_test"]], exposure, amount)
    )
    scaled = held * amount.sum() / (held @ exposure)
    assert shown["deviance"] == approx(
        mean_poisson_deviance(amount / exposure, scaled, sample_weight=exposure)
    )
    wins, loses, men = price < 0.99 * before, price > 1.01 * before, book["sex"] == "M"
    assert (shown["winners"], shown["losers"]) == approx((mean(book, wins), mean(book, loses)))
    assert shown["mean_move"] == approx(mean(book, abs(price - before)))
    theirs = row(found, "correction_groups", method=method, attribute="sex", group="M")
    assert (theirs["winners"], theirs["mean_change"]) == approx(
        (mean(book, wins, men), mean(book, price - before, men))
    )
    if (wins & men).sum() > 20:
        assert theirs["mean_saving"] == approx(mean(book, before - price, wins & men))


@pytest.mark.parametrize("method", ["discrimination_free", "marginal", "kl_book", "reweighted"])
def test_these_come_near_the_true_fair_price(method):
    found, book = planted()
    error = distance(found.columns[method], book["fair"]) / distance(book["unaware"], book["fair"])
    assert error < 0.3
    assert row(found, "correction_sensitivity", method=method, attribute="sex")["pass_through"] < 0.2


def test_under_the_mean_balance_in_each_cell_returns_the_unaware_price():
    method = "kl_cell"
    found, book = planted()
    assert distance(found.columns[method], book["unaware"]) < 0.15 * distance(book["fair"], book["unaware"])
    certificate = row(found, "kl_certificates", method=method)
    assert certificate["certified"] and certificate["solved_share"] == 1
    assert certificate["mean_move"] < 1e-4


def test_balance_is_the_total_before_rebalancing():
    """With the effects strong and the base linked to sex, averaging at the book's shares loses premium."""
    book = plant(sex=3.0).with_columns(pl.col("unaware", "amount") * (1 + 3 * pl.col("chance_male")))
    found, book = correct(book)
    men = mean(book, book["sex"] == "M")
    unbalanced = book["unaware"] * (1 + 2 * men) / (1 + 2 * book["chance_male"])
    truth = mean(book, unbalanced) / mean(book, book["unaware"])
    assert truth < 0.95
    for method in ("discrimination_free", "marginal", "reweighted"):
        assert row(found, "corrections", method=method)["balance"] == approx(truth, abs=0.02)
    assert row(found, "corrections", method="kl_book")["balance"] == approx(1)
    weights = (
        np.where(book["sex"] == "M", men / book["chance_male"], (1 - men) / (1 - book["chance_male"]))
        * book["exposure"]
    )
    assert found.result.tables["reweighting"]["effective_rows"][0] == approx(
        weights.sum() ** 2 / (weights @ weights), rel=0.03
    )

    additive, shares = (
        correct(pl.DataFrame(book), correction={"rebalance": way}) for way in ("additive", "kl")
    )
    fair = (
        found.columns["discrimination_free"]
        * row(found, "corrections", method="discrimination_free")["balance"]
    )
    assert additive[0].columns["discrimination_free"] - fair == approx(
        np.full(len(fair), mean(book, book["unaware"] - fair))
    )
    assert mean(book, shares[0].columns["discrimination_free"]) == approx(mean(book, book["unaware"]))


def test_without_proxies_ignores_the_red_factors_and_keeps_the_rest():
    found, book = planted()
    assert found.result.facts["dropped_factors"] == ["trade", "district"]
    assert distance(found.columns["without_proxies"], book["fair"]) < 0.03


def test_orthogonal_is_a_poisson_fit_on_factors_less_their_group_means():
    found, book = planted()
    x, exposure = (
        pl.DataFrame({f: book[f] for f in FACTORS}).to_dummies(drop_first=True).to_numpy().astype(float),
        book["exposure"],
    )

    def fitted():
        return (
            sm.GLM(book["count"], sm.add_constant(x), sm.families.Poisson(), exposure=exposure)
            .fit()
            .fittedvalues
        )

    plain = fitted()
    for own in groups(book):
        x[own] -= np.average(x[own], axis=0, weights=exposure[own])
    price = found.columns["orthogonal"]
    assert distance(price / book["unaware"], fitted() / plain) < 0.035
    assert np.ptp([mean(book, np.log(price), own) for own in groups(book)]) < 1e-9


def test_multicalibrated_closes_the_groups_actual_over_expected():
    found, book = planted()

    def spread(price):
        return np.ptp(
            [book["amount"][own].sum() / (price * book["exposure"])[own].sum() for own in groups(book)]
        )

    assert spread(found.columns["multicalibrated"]) < spread(book["unaware"]) / 4


def test_transport_gives_every_group_one_distribution_and_keeps_its_order():
    found, book = planted()
    price, levels = found.columns["transport"], [0.1, 0.5, 0.9]
    for own in groups(book):
        assert np.quantile(price[own], levels) == approx(np.quantile(price, levels), rel=0.01)
        assert np.diff(price[own][np.argsort(book["unaware"][own])]).min() > -1e-4


@pytest.mark.parametrize(
    "price", ["unaware", {"column": "aware", "flipped": {"sex": "other_sex"}}, "aware", {"fit": "gbm"}]
)
def test_policies_alike_in_their_factors_get_one_price(price):
    found, book = correct(SMALL, price, attributes=BOTH)
    prices = pl.DataFrame({name: book[name] for name in FACTORS} | found.columns)
    blind = [method for method in BLIND if method != "without_proxies" or method in found.columns]
    spread = prices.group_by(FACTORS).agg(pl.all().max() / pl.all().min() - 1).max()
    assert max(spread.select(blind).row(0)) < 1e-12
    assert min(spread.select(DIRECT).row(0)) > 0.001


@pytest.mark.parametrize("predicts", ["frequency", "severity"])
def test_frequency_and_severity_models(predicts):
    book, truth = plant(sex=1.8), "fair"
    if predicts == "severity":
        rng = np.random.default_rng(1)
        count = rng.poisson(0.5 * book["exposure"].to_numpy())
        book = book.with_columns(count=count, amount=rng.gamma(2 * count, book["aware"].to_numpy() / 2))
    found, book = correct(
        book, {"column": "frequency" if predicts == "frequency" else "unaware", "predicts": predicts}
    )
    for method in ("discrimination_free", "marginal", "kl_book", "reweighted"):
        assert distance(found.columns[method], book[truth]) < 0.4 * distance(book["unaware"], book[truth])
    volume, actual = (
        (book["exposure"], book["count"]) if predicts == "frequency" else (book["count"], book["amount"])
    )
    assert row(found, "corrections", method="marginal")["gini"] == approx(
        plain_gini(found.columns["marginal"], volume, actual)
    )


@pytest.mark.parametrize(
    "principle",
    [
        {"measure": "es", "alpha": 0.9},
        {"measure": "es", "alpha": 0.95, "loading": 0.05},
        {"measure": "distortion", "breaks": [0.7, 0.9], "weights": [1, 2, 4]},
    ],
)
def test_under_a_distortion_the_kl_prices_leave_no_sensitivity(principle):
    found, book = correct(SMALL, attributes=BOTH, sensitivity={"principle": principle})
    loading = row(found, "sensitivity", attribute="sex", measure="risk_premium")["value"] / mean(
        book, book["unaware"]
    )
    assert loading > 1.1
    for method in ("kl_cell", "kl_book"):
        assert row(found, "kl_certificates", method=method)["certified"]
        left = row(found, "kl_sensitivity", method=method, attribute="sex")
        assert left["after"] < 1e-6 * left["before"]
        assert mean(book, found.columns[method]) == approx(mean(book, book["unaware"]))
    assert distance(found.columns["marginal"], book["fair"]) < 0.6 * distance(book["unaware"], book["fair"])


def test_under_the_mean_the_priorities_move_the_barycentres_prices():
    left = {}
    for first in BOTH:
        priorities = {name: 0.9 if name == first else 0.1 for name in BOTH}
        found, _ = correct(plant(origin=1.5), attributes=BOTH, correction={"priorities": priorities})
        assert row(found, "kl_certificates", method="kl_barycentre")["certified"]
        for name in BOTH:
            before, after = (
                row(found, "correction_sensitivity", method=method, attribute=name)["proxy_effect"]
                for method in ("current", "kl_barycentre")
            )
            left[first, name] = after / before
    for first, second in (BOTH, BOTH[::-1]):
        assert left[first, first] < 0.2 and 0.5 < left[first, second] < 1


def test_a_refit_keeps_what_the_price_knows_beyond_the_factors():
    hidden = np.random.default_rng(2).lognormal(0, 0.3, len(SMALL))
    found, book = correct(SMALL.with_columns(price=pl.col("unaware") * hidden), "price")
    for method in ("reweighted", "without_proxies", "orthogonal"):
        beyond = np.log([found.columns[method] / book["fair"], book["price"] / book["unaware"]])
        assert np.corrcoef(beyond)[0, 1] > 0.9


def test_cells_with_no_solution_are_counted_and_take_the_marginal_price():
    """Far enough into the tail every loss is a man's, and no reweighting can centre W there."""
    found, book = correct(SMALL, sensitivity={"principle": {"measure": "es", "alpha": 0.999}})
    certificate = row(found, "kl_certificates", method="kl_cell")
    ratio = np.round(found.columns["kl_cell"] / found.columns["marginal"], 10)
    assert 0 < certificate["unsolved_cells"] < certificate["cells"]
    shares = np.bincount(np.unique(ratio, return_inverse=True)[1], book["exposure"]) / book["exposure"].sum()
    # Where the tail holds the top loss of both sexes, the KL price is the marginal price too.
    assert 0.5 < 1 - certificate["solved_share"] <= shares.max() < 0.95
