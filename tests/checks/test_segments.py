from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest

from benchmarks.validation.kinds import direct_use as kinds
from benchmarks.validation.loadings import motor
from fairaudit.errors import InputError

ROWS = 8_000


def filtered(book, rule):
    return replace(book, spec=book.spec | {"portfolio": book.spec["portfolio"] | {"filter": rule}})


def pasted(book, rule):
    """Which of the book's rows a run audits with this filter."""
    return np.isin(np.arange(len(book.frame)), filtered(book, rule).run("renewal").portfolio.source_row)


def test_opposite_loadings_are_both_reported_in_money():
    book = kinds.opposite(np.random.default_rng(0), ROWS)
    result = book.audit("proxies")
    rows = result.tables["segments"]
    assert rows["rule"].to_list() == ["online = TRUE", "online = FALSE"]
    assert (rows["low"] < [1.06, 1 / 1.06]).all() and (rows["high"] > [1.06, 1 / 1.06]).all()
    men = book.frame.filter(sex="M", online=True)
    assert rows["policies"][0] == len(men)
    assert rows["total"][0] == pytest.approx(men["premium"].dot(men["exposure"]) * (1 - 1 / rows["value"][0]))
    assert "trace_segment" in result.tables["actions"]["code"]


LEVELS = {
    "quotes": ("Sales channel", ['O\'Brien "Ltd"', "b", "c"]),
    "keyword": ("select", ["a; b", "b", "c"]),
    "missing": ("broker", [None, "b", "c"]),
    "missing word": ("broker", ["NA", "b", "c"]),
    "dates": ("tariff_date", ["2026-01-01", "2026-04-01", "2026-07-01"]),
    "small numbers": ("score", [-1e-7, 2e-7, 3e-7]),
    "missing number": ("score", [None, 1.5, 2.5]),
}


@pytest.mark.parametrize(("name", "levels"), LEVELS.values(), ids=LEVELS)
def test_a_rule_selects_its_segment_when_pasted_into_the_filter(name, levels):
    rng = np.random.default_rng(1)
    risks, level = motor(rng, 3_000), rng.integers(3, size=3_000)
    planted = (level == 0) & (risks["age"] < 45)
    risks = replace(risks, factors=["age", "trade"]).having(**{name: pl.Series(levels).gather(level)})
    book = risks.priced(300 * 1.2 ** (planted & risks.male))
    assert np.array_equal(pasted(book, book.audit("proxies").tables["segments"]["rule"][0]), planted)


def test_a_rule_keeps_the_filter_that_the_spec_had():
    risks = motor(np.random.default_rng(2), ROWS)
    planted = risks["channel"] == "C1"
    book = risks.priced(risks.tariff * 1.1 ** (planted & risks.male))
    rule = filtered(book, "age < 30 OR age > 50").audit("proxies").tables["segments"]["rule"][0]
    assert np.array_equal(pasted(book, rule), planted & (abs(risks["age"] - 40) > 10))


def test_an_intersection_can_be_audited_alone():
    book = kinds.intersection(np.random.default_rng(0), 2 * ROWS)
    rule = book.audit("proxies").tables["segments"].filter(attribute="origin")["rule"][0]
    assert rule == "sex = 'F'"
    result = filtered(book, rule).audit("proxies")
    assert result.facts["fixed_by_filter"] == ["sex"]
    found = result.findings.filter(check="direct_use", subject="charged_premium").row(0, named=True)
    assert found["status"] == "red" and found["low"] < 1.08 < found["high"]


def test_a_filter_may_leave_out_the_reference_group_but_not_misspell_it():
    rng = np.random.default_rng(0)
    risks = motor(rng, 1_000).having(listed=False, origin=rng.choice(list("ABBC"), 1_000))
    book = filtered(replace(risks, protected={"origin": {"reference": "A"}}).priced(), "origin IN ('B', 'C')")
    assert book.audit("renewal").facts["attributes"][0]["reference"] == "B"
    with pytest.raises(InputError, match="not a known group"):
        replace(book, spec=book.spec | {"protected": {"origin": {"reference": "Z"}}}).audit("renewal")


def test_a_permitted_attribute_is_searched_at_equal_cost():
    risks = motor(np.random.default_rng(4), ROWS)
    aged = replace(risks, protected={"age": {"bands": [60], "permitted": "Claims experience."}})
    loaded = (risks["age"] >= 60) & (risks["channel"] == "C1")
    rows = aged.priced(premium=1.4 * risks.tariff * 1.15**loaded).audit("proxies").tables["segments"]
    assert rows.select("basis", "rule", "status").rows() == [("equal_cost", "channel = 'C1'", "red")]
    assert rows["value"][0] == pytest.approx(1.15, abs=0.01)


@pytest.mark.parametrize(
    "make", [kinds.noisy_cost, kinds.uneven_margins, partial(kinds.even_loading, loading=1.1)]
)
def test_no_segment_is_made_of_what_is_not_one(make):
    found = make(np.random.default_rng(5), ROWS).audit("proxies").findings.filter(check="segment_gap")
    assert len(found) and not found["status"].is_in(["red", "amber"]).any()


@pytest.mark.parametrize("draw", [13, 24])
def test_three_factors_that_matter_only_together_make_no_segment(draw):
    (trial,) = (each for each in kinds.BLIND if each.key == "Blind, three-way @ 10000")
    found = trial.book(draw).audit("proxies").findings.filter(check="segment_gap")
    assert len(found) and not found["status"].is_in(["red", "amber"]).any()


def rough(rng, rows):
    """A tariff that no fit can follow among older drivers, as with an overfitted model."""
    risks = motor(rng, rows)
    cell = np.unique(risks.frame.select("age", "vehicle", "miles").to_numpy(), axis=0, return_inverse=True)[1]
    return risks.having(rng.lognormal(0, 0.5, rows)[cell] ** (risks["age"] > 45))


def test_a_rough_price_column_does_not_hide_what_the_premium_adds():
    risks = rough(rng := np.random.default_rng(7), ROWS)
    planted = (risks["age"] > 45) & np.isin(risks["region"], ["R1", "R4", "R7"])
    book = risks.charged(rng, 1.08 ** (planted & risks.male), noise=0.02)
    row = book.audit("proxies").tables["segments"].row(0, named=True)
    assert (row["price"], row["basis"]) == ("charged_premium", "equal_factors")
    assert np.array_equal(pasted(book, row["rule"]), planted)


def test_a_premium_answers_for_a_loading_that_it_inherits():
    risks = motor(rng := np.random.default_rng(8), ROWS)
    loaded = risks.having(1.15 ** ((risks["channel"] == "C1") & risks.male))
    rows = loaded.charged(rng).audit("proxies").tables["segments"]
    assert set(rows.filter(rule="channel = 'C1'", status="red")["price"]) == {"price", "charged_premium"}


def test_a_price_loaded_in_a_segment_is_refitted_before_it_is_corrected():
    risks = motor(np.random.default_rng(6), ROWS)
    sign = np.where(risks["channel"] == "C0", 1, -1)
    assert risks.priced(risks.tariff * 1.1 ** (sign * risks.male)).audit("sensitivity").facts["base_refitted"]


def test_a_loading_in_one_year_is_placed_in_that_year():
    rng = np.random.default_rng(5)
    risks, start = motor(rng, ROWS), np.datetime64("2024-01-01") + rng.integers(1096, size=ROWS)
    loaded = start.astype("datetime64[Y]") == np.datetime64("2025")
    premium = 1.4 * risks.tariff * 1.06 ** (risks.male & loaded) * rng.lognormal(0, 0.04, ROWS)
    book = risks.having(listed=False, start=start).priced(premium=premium, date="start")
    (row,) = book.audit("proxies").tables["segments"].to_dicts()
    assert row["rule"] == "start >= '2025-01-01' AND start < '2026-01-01'"
    assert row["low"] < 1.06 < row["high"]
    assert (pasted(book, row["rule"]) == loaded).all()
