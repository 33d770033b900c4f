"""What the pack concludes of a gap: whether it is risk, permitted, or only in the very top of a share."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks.validation import books
from benchmarks.validation.books import Book
from benchmarks.validation.kinds import risk
from benchmarks.validation.trials import flagged
from fairaudit.errors import InputError
from fairaudit.findings.statuses import judge
from fairaudit.results.records import Evidence, Measurement
from fairaudit.spec.schema import Thresholds
from fairaudit.stats.estimate import normal


def rng():
    return np.random.default_rng(0)


def codes(result, table):
    return set(result.tables[table]["code"])


def status(result, check, **more):
    return result.findings.filter(check=check, **more)["status"].item()


def frequent_claims(is_risk):
    """A gap of 12%, with so many claims that 20,000 policies settle it."""
    random = rng()
    male = random.random(20_000) < 0.5
    manual = random.random(20_000) < np.where(male, 0.7, 0.2)
    load = 1 + 0.252 * manual
    frequency = 30 if is_risk else 33 / load
    factors = {"trade": books.named("T", manual.astype(int))}
    return Book(
        *books.by_gender(random, male, factors, effect=np.log(load), frequency=frequency, counts=True)
    )


def test_a_gap_that_is_all_risk_and_one_that_is_none_read_differently():
    founded, unfounded = (frequent_claims(each).audit("outcomes", "proxies") for each in (True, False))
    assert [status(each, "price_gap") for each in (founded, unfounded)] == ["red", "red"]
    assert [status(each, "gap_beyond_claims") for each in (founded, unfounded)] == ["green", "red"]
    found = unfounded.findings.filter(check="gap_beyond_claims").row(0, named=True)
    men = unfounded.tables["groups"].row(1, named=True)
    assert found["value"] == pytest.approx(men["price_ratio"] / men["claims_ratio"])
    assert found["value"] == pytest.approx(1.12, abs=0.025)
    said = {"claims_in_line", "claims_none"}
    assert codes(founded, "conclusions") & said == {"claims_in_line"}
    assert codes(unfounded, "conclusions") & said == said - {"claims_in_line"}
    asked = {"record_risk", "justify_gap", "review_unfounded_gap"}
    assert codes(founded, "actions") & asked == {"record_risk"}
    assert unfounded.tables["actions"].filter(pl.col("code").is_in(asked))["subject"].to_list() == ["trade"]


@pytest.mark.parametrize(
    ("gap", "beyond", "error", "expected"),
    [
        (1.2, 1.12, 0.01, "red"),
        (0.8, 0.88, 0.01, "red"),  # the reference group pays too much
        (1.07, 1.3, 0.01, "amber"),  # no more than the gap itself is beyond claims
        (1.002, 1.3, 0.01, "green"),  # one price for unequal risks, as the law requires for sex
        (1.2, 0.8, 0.01, "green"),  # claims differ by more than the price does
        (1.2, 1.0, 0.05, "insufficient"),
        (1.2, np.nan, np.nan, "insufficient"),
    ],
)
def test_only_a_gap_that_is_wider_than_claims_is_flagged(gap, beyond, error, expected):
    def ratio(value, error):
        return normal(np.array([value - 1]), np.array([error])).through(lambda change: change + 1)

    figures = {"uncapped": np.array([beyond]), "part_of": ratio(gap, 0.001)}
    check = Measurement("gap_beyond_claims", "sex", "price", ["M"], ratio(beyond, error), **figures)
    assert judge(Evidence(checks=(check,)), Thresholds(), ())["status"].item() == expected


def test_no_gap_at_equal_cost_is_not_taken_for_risk():
    result = risk.noisy_cost(rng(), 5000, noise=0).audit("outcomes")
    assert status(result, "adjusted_gap") == "green"
    assert "risk_not_tested" in codes(result, "conclusions")
    assert "justify_gap" in codes(result, "actions") and "record_risk" not in codes(result, "actions")


@pytest.mark.parametrize("expenses", [0, 120])
def test_a_noisy_cost_is_no_loading(expenses):
    result = risk.noisy_cost(rng(), 20_000, expenses=expenses).audit("outcomes", "renewal")
    assert set(flagged(result)["check"]) == {"price_gap"}
    gap = result.findings.filter(check="adjusted_gap").row(0, named=True)
    assert gap["low"] > 1.02 and (gap["status"], gap["reason"]) == ("insufficient", "noisy_cost")


def test_a_fixed_charge_hides_no_loading():
    book = risk.noisy_cost(rng(), 5000, noise=0, expenses=120, men=1.03)
    margins = book.frame.group_by("gender").agg(margin=(pl.col("premium") / pl.col("price")).log().mean())
    assert margins.sort("gender")["margin"].diff()[1] < 0
    assert status(book.audit("outcomes"), "adjusted_gap") == "amber"


@pytest.mark.parametrize(
    ("ranks", "by", "groups"), [((0.4, 0.8), 1.15, ("Q3", "Q4")), ((0.99, 1), 1.3, ("Top 1%",))]
)
def test_a_loading_anywhere_in_a_share_is_found(ranks, by, groups):
    result = risk.loaded_areas(rng(), 60_000, ranks, by).audit("outcomes")
    gap = result.findings.filter(check="adjusted_gap").row(0, named=True)
    assert gap["status"] == "red" and gap["group"].startswith(groups)
    assert gap["value"] == pytest.approx(by, abs=0.02)
    assert {"gap", "loading"} <= codes(result, "conclusions")


def test_a_loading_on_the_oldest_is_not_lost_in_their_band():
    result = risk.rated_on_age(rng(), 20_000, 1.1, start=79).audit("outcomes")
    gap = result.findings.filter(check="adjusted_gap").row(0, named=True)
    assert (gap["status"], gap["group"]) == ("red", "over 77")
    assert gap["value"] == pytest.approx(1.1 ** (2 / 3), abs=0.015)  # two of its three ages are loaded
    assert "find_loading" in codes(result, "actions")


def test_permitted_excuses_the_raw_gap_and_not_a_loading():
    plain, loaded = (risk.rated_on_age(rng(), 8000, by).audit("outcomes") for by in (1, 1.15))
    assert flagged(plain).is_empty()
    assert (status(loaded, "adjusted_gap"), status(loaded, "price_gap", subject="price")) == ("red", None)
    assert loaded.tables["conclusions"].filter(topic="who")["status"].item() == "red"
    assert "find_loading" in codes(loaded, "actions")


@pytest.mark.parametrize(
    ("column", "characteristic"),
    [("g", "sex"), ("g", "Ethnic origin"), ("DriverGender", None), ("race", None)],
)
def test_permitted_is_refused_for_sex_and_race(column, characteristic):
    book = books.fair_counts(rng(), 200)
    spec = book.spec | {"protected": {column: {"characteristic": characteristic, "permitted": "Our claims"}}}
    with pytest.raises(InputError, match="no exception"):
        Book(book.frame.rename({"gender": column}), spec).audit("outcomes")


def test_a_permitted_factors_part_of_another_gap_is_shown_and_left_alone():
    book = risk.young_drivers(rng(), 10_000)
    age = {"age": {"bands": [28], "permitted": "Claims"}}
    result = replace(book, spec=book.spec | {"protected": book.spec["protected"] | age}).audit(
        "outcomes", "proxies"
    )
    lines = result.tables["gap_split"].filter(attribute="gender", group="M")
    assert lines.filter(part="permitted")["money"].item() == pytest.approx(lines["money"].sum(), rel=0.05)
    assert status(result, "factor", attribute="gender", subject="age") is None
    assert "permitted_factor_carries" in codes(result, "conclusions")
    assert "age" not in result.tables["actions"]["subject"]


def test_rates_that_rise_as_a_group_grows_are_put_down_to_the_period():
    result = risk.growing_group(rng(), 20_000, priced=True).audit("outcomes", "proxies", "sensitivity")
    assert set(flagged(result)["check"]) == {"price_gap"}
    assert "period_carries" in codes(result, "conclusions")
