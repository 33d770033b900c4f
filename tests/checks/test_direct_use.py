from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks.validation.kinds import direct_use as kinds
from benchmarks.validation.loadings import motor


def drawn(make, *more, rows=8_000, **settings):
    return make(np.random.default_rng(3), rows, *more, **settings)


def finding(result, check="direct_use", **where):
    return result.findings.filter(check=check, **where).row(0, named=True)


def test_a_map_that_the_share_follows_is_no_direct_use_but_hides_no_large_one():
    books = (kinds.mapped(np.random.default_rng(0), 10_000, loading) for loading in (1, 1.6))
    found = [book.audit("proxies").findings.filter(check="direct_use")["status"].item() for book in books]
    assert found == ["insufficient", "red"]


def test_a_loading_is_traced_to_the_step_that_adds_it():
    risks = drawn(motor)
    steps = {"expenses": 1.2 * risks.tariff, "optimised": 1.2 * risks.tariff * 1.015**risks.male}
    book = risks.having(listed=False, **steps).priced(
        premium=steps["optimised"] * 1.1, price_steps=list(steps)
    )
    result = book.audit("proxies")
    found = result.findings.filter(check="direct_use")
    assert found["subject"].to_list() == ["price", "expenses", "optimised", "charged_premium"]
    assert found["status"].to_list() == ["green", "green", "red", "red"]
    assert found["value"].to_list() == pytest.approx([1, 1, 1.015, 1.015], abs=3e-4)
    men = np.average(steps["optimised"], weights=risks["exposure"] * risks.male)
    assert found["money"][2] == pytest.approx(men - men / 1.015, rel=0.02)
    assert result.tables["actions"].filter(code="trace_attribute")["subject"].to_list() == ["optimised"]


@pytest.mark.parametrize("make", [kinds.young_and_fast, kinds.perils_and_floor, kinds.thin_postcodes])
def test_a_blind_price_is_not_said_to_follow_sex(make):
    result = drawn(make).audit("proxies", "sensitivity")
    assert abs(finding(result, subject="price")["value"] - 1) < 0.002
    assert finding(result, subject="price")["status"] == "green"
    assert finding(result, "flip")["reason"] == "column_not_flipped"
    assert not result.facts["base_refitted"]


@pytest.mark.parametrize(("make", "rows"), [(kinds.network, 5_000), (kinds.young_and_fast, 300)])
def test_an_interaction_that_is_too_hard_to_learn_leaves_the_finding_open(make, rows):
    assert finding(drawn(make, rows=rows).audit("proxies"))["status"] == "insufficient"


def test_rates_that_rise_as_the_mix_shifts_are_no_direct_use():
    found = finding(drawn(kinds.rising_rates).audit("proxies"), subject="charged_premium")
    assert found["low"] < 1 < found["high"]


@pytest.mark.parametrize(("reads", "statuses"), [("trade", ["green"]), ("sex", [])])
def test_a_model_file_is_judged_on_its_inputs(tmp_path, reads, statuses):
    book = drawn(motor, rows=1_000).priced()
    levels = book.frame[reads].unique().sort()
    rows = [f"{reads},{level},{1 + k / 10}" for k, level in enumerate(levels)]
    (table := tmp_path / "tariff.csv").write_text("\n".join(["factor,level,relativity", "base,,300", *rows]))
    result = replace(book, spec=book.spec | {"models": {"tariff": {"rating_table": str(table)}}}).audit(
        "proxies"
    )
    assert result.findings.filter(check="direct_use")["status"].to_list() == statuses


def test_only_the_attribute_that_is_used_is_flagged():
    rng, risks = np.random.default_rng(0), drawn(motor)
    origin = np.where(rng.random(8_000) < np.where(risks.male, 0.5, 0.1), "abroad", "home")
    both = replace(risks.having(listed=False, origin=origin), protected={"origin": {}, **risks.protected})
    found = both.priced(risks.tariff * 1.05**risks.male).audit("proxies").findings.filter(check="direct_use")
    assert dict(found.select("attribute", "status").rows()) == {"origin": "green", "sex": "red"}


def test_an_attribute_given_twice_is_still_measured():
    risks = drawn(motor, rows=3_000)
    both = replace(risks.having(listed=False, male=risks.male), protected={"male": {}, **risks.protected})
    found = both.priced(risks.tariff * 1.05**risks.male).audit("proxies").findings.filter(check="direct_use")
    assert found["status"].to_list() == ["red", "red"]


def test_a_factor_that_fixes_the_attribute_leaves_it_untested():
    risks = drawn(motor, rows=3_000)
    result = risks.having(1.05**risks.male, title=np.where(risks.male, "Mr", "Ms")).priced().audit("proxies")
    assert finding(result)["reason"] == "not_identified"
    assert finding(result, "factor", subject="title")["status"] == "red"


def test_an_unpriced_factor_is_not_blamed_for_a_missing_input():
    result = drawn(kinds.missing_input).audit("proxies")
    assert finding(result)["status"] == "red"
    unpriced = finding(result, "factor", subject="unpriced")
    assert unpriced["low"] <= 0 < 0.02 < unpriced["value"]
    assert (unpriced["status"], unpriced["reason"]) == ("insufficient", "missing_input")


def test_a_share_in_the_price_carries_its_own_gap():
    book = drawn(kinds.share_in_price)
    result = book.audit("proxies", "sensitivity")
    share = book.frame.sort("share")["share"]
    apart = share.tail(1_600).mean() - share.head(1_600).mean()
    assert np.log(finding(result)["value"]) == pytest.approx(0.5 * apart, rel=0.03)
    assert abs(finding(result, "factor", subject="unpriced")["value"]) < 0.003
    assert result.facts["base_refitted"]


def test_a_priced_proxy_is_still_blamed_beside_direct_use():
    risks = drawn(motor)
    result = risks.priced(risks.tariff * 1.03**risks.male).audit("proxies")
    flagged = result.findings.filter(pl.col("signals").str.contains("price_impact"))
    assert set(flagged["subject"]) == {"trade", "vehicle"}
