"""The direct effect and the proxy effect, on books where they were planted."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pytest import approx

from benchmarks.speed.books import saved_book, write_spec
from benchmarks.validation import trials
from benchmarks.validation.kinds import best_estimate as kinds
from fairaudit.audit import run_audit
from fairaudit.spec.loader import load_spec
from tests.priced_books import audit, distance, figure, in_order, plant

REPEATS = 25


def covers(estimate, truth):
    return estimate["low"] <= truth <= estimate["high"]


def mens_proxy_effect(book):
    men = book.filter(sex="M")
    return np.average(men["unaware"] - men["fair"], weights=men["exposure"])


@pytest.mark.parametrize(
    ("price", "attributes"),
    [
        ({"column": "frequency", "predicts": "frequency"}, ["sex"]),
        ("fair", ["sex"]),
        ("unaware", ["sex", "origin"]),
    ],
)
def test_the_direct_effects_interval_covers_the_truth_and_is_no_wider_than_it_need_be(price, attributes):
    planted = {"sex": ("M", 1.5), "origin": ("abroad", 1.3 if "origin" in attributes else 1.0)}
    found = [
        audit(plant(s, 6000, origin=planted["origin"][1]), price, attributes=attributes)
        for s in range(REPEATS)
    ]
    for name in attributes:
        group, truth = planted[name]
        effects = [figure(each, "direct_effect", name, group=group) for each in found]
        assert sum(covers(effect, truth) for effect in effects) >= 21  # fails 1 time in 140 at 95% coverage
        errors = np.log([effect["value"] / truth for effect in effects])
        stated = np.mean([np.log(effect["high"] / effect["low"]) / 3.92 for effect in effects])
        assert abs(errors.mean()) < 3 * stated / np.sqrt(REPEATS)
        assert 0.6 < errors.std(ddof=1) / stated < 1.4
    if price == "fair":
        assert sum(covers(figure(each, "proxy_money", group="M"), 0) for each in found) >= 22


def without_noise(**planted):
    """Claims at their expected values, so that what is left is the estimator's own bias."""
    return plant(**planted).with_columns(
        amount=pl.col("aware") * pl.col("exposure"), count=pl.col("aware") * pl.col("exposure") / 1000
    )


@pytest.mark.parametrize("planted", [{}, {"sex": 2.0, "male_odds": -2.5}, {"varying": 0.8}])
@pytest.mark.parametrize("t", [0, 0.5, 1])
def test_a_price_shows_as_much_proxying_as_was_mixed_into_it(t, planted):
    book = without_noise(**planted).with_columns(price=t * pl.col("unaware") + (1 - t) * pl.col("fair"))
    found, whole = audit(book, "price", portfolio={"claim_count": None}), mens_proxy_effect(book)
    assert figure(found, "pass_through")["value"] == approx(t, abs=0.04 if "varying" in planted else 0.02)
    assert figure(found, "proxy_money", group="M")["value"] == approx(t * whole, abs=0.05 * whole)
    # The planted effect varies with the risk, which the price follows only roughly.
    assert figure(found, "sensitivity", group="M")["value"] == approx(
        whole, rel=0.15 if "varying" in planted else 0.02
    )


@pytest.mark.parametrize("varying", [0, 0.8])
def test_the_effect_varies_with_price_only_where_it_was_planted_so(varying):
    book = plant(varying=varying)
    found = audit(book)
    truth = in_order(book, found)
    assert figure(found, "varies_with_price")["value"] == bool(varying)
    assert figure(found, "proxy_money", group="M")["value"] == approx(mens_proxy_effect(book), rel=0.2)
    assert distance(truth["unaware"] - found.columns["sensitivity_sex"], truth["fair"]) < 0.4 * distance(
        truth["unaware"], truth["fair"]
    )


def test_a_strong_proxy_with_few_claims_is_never_cleared(tmp_path):
    """So few policies cannot rule out a 1% proxy effect, however small the fitted one happens to be."""
    for seed in range(8):
        spec = load_spec(
            write_spec(saved_book(tmp_path, 10_000, factors=4, seed=seed), factors=4, attributes=2)
        )
        findings = run_audit(spec, only=["sensitivity"]).result.findings
        assert findings.filter(check="proxy_effect", attribute="area_share")["status"].item() != "green"


def test_the_health_example_is_as_published():
    ages = np.arange(15, 81)
    for smoker, unaware, fair in [
        (False, (0.1536, 0.1903, 0.2090), (0.1579, 0.2006, 0.2276)),
        (True, (0.1840, 0.2427, 0.2954), (0.1729, 0.2177, 0.2441)),
    ]:
        _, *prices = kinds.health_prices(ages, np.full(len(ages), smoker))
        assert np.array([[p.min(), p.mean(), p.max()] for p in prices]) == approx(
            np.array([unaware, fair]), abs=6e-5
        )


@pytest.mark.parametrize("trial", kinds.EXAMPLES, ids=lambda trial: trial.name)
def test_the_published_examples_are_met(trial):
    (score,) = trial.scores
    assert trial.run(0).scores[score.name] <= score.at_most


@pytest.mark.parametrize(
    "make", [kinds.rising_with_price, kinds.young_men, kinds.larger_claims, kinds.skewed_share]
)
def test_the_proxy_effects_interval_covers_the_truth(make):
    drawn = [make(np.random.default_rng(seed), 5000) for seed in range(5)]
    assert sum(trials.covers(book.audit("sensitivity"), book.truths[0]) for book in drawn) >= 4


def test_a_shares_correction_follows_its_long_tail():
    book = kinds.skewed_share(np.random.default_rng(0), 30_000)
    share, exposure = pl.col("share"), pl.col("exposure")
    expected = pl.col("fair") * (0.8 * share).exp() * exposure
    book = replace(book, frame=book.frame.with_columns(amount=expected, claims=1))
    assert kinds.error_left(book, book.run("correction")) < 0.15


def test_a_correction_does_not_recalibrate():
    """The price is 25% too low for the dearest cars, whoever drives them. That is not the audit's to mend."""
    book = without_noise().with_columns(
        price=pl.col("unaware") * pl.when(pl.col("car") == 4).then(0.75).otherwise(1)
    )
    found = audit(book, "price", only=("correction",), portfolio={"claim_count": None})
    truth = in_order(book, found)
    wanted = truth["price"] * truth["fair"] / truth["unaware"]
    assert distance(found.columns["discrimination_free"], wanted) < 0.15 * distance(truth["price"], wanted)


def test_a_price_that_overshoots_its_proxy_loses_only_its_proxy_effect():
    """Trade is loaded twice as far as sex accounts for. The claims show it, but only half is proxying."""
    book = without_noise().with_columns(price=pl.col("unaware") ** 2 / pl.col("fair"))
    found = audit(book, "price", only=("correction",), portfolio={"claim_count": None})
    truth = in_order(book, found)
    assert distance(found.columns["discrimination_free"], truth["unaware"]) < 0.15 * distance(
        truth["price"], truth["unaware"]
    )
