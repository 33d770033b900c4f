"""The direct effect and the proxy effect, on books where they were planted."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from benchmarks.speed.books import saved_book, write_spec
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
    assert figure(found, "proxy_money", group="M")["value"] == approx(
        t * whole, abs=(0.07 if "varying" in planted else 0.05) * whole
    )
    # The planted effect varies with the risk, which the price bands follow only roughly.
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
