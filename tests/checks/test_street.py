import numpy as np
import polars as pl
import pytest

from benchmarks.validation.books import Book

ROWS = 8_000
RNG = np.random.default_rng(0)
WOMAN = RNG.random(ROWS) < 0.5
# Women have less bonus, and so a higher cost. They also pay monthly more often.
BONUS = RNG.binomial(9, np.where(WOMAN, 0.4, 0.55))
MONTHLY = RNG.random(ROWS) < np.where(WOMAN, 0.6, 0.2)
CAR = RNG.integers(12, size=ROWS)
COST = 300 * 0.9**BONUS * 1.07**CAR


def audit(*stages, marker=False, **prices):
    """The last of `prices` is the premium, and the rest are the steps to it."""
    columns = {"sex": np.where(WOMAN, "F", "M"), "bonus": BONUS, "car": CAR, "cost": COST}
    frame = pl.DataFrame(columns | {"pay": np.where(MONTHLY, "Monthly", "Annual")} | prices)
    *steps, premium = prices
    spec = {
        "portfolio": {"premium": premium, "price_steps": steps, "factors": ["bonus", "car", "pay"]},
        "protected": {"pay": {"marker": True}} if marker else {"sex": {"reference": "M"}},
        "models": {"current": {"column": "cost"}},
    }
    return Book(frame, spec).audit(*stages or ("outcomes", "proxies"))


def gap(price):
    return price[WOMAN].mean() - price[~WOMAN].mean()


def money(result, name):
    rows = result.tables[name].filter(group="F")
    return dict(rows.select(pl.coalesce("factor", "part"), "money").rows())


def said(result, table, code):
    return result.tables[table].filter(code=code)["subject"].to_list()


def test_the_steps_sum_to_the_gap_and_only_the_loaded_one_shows_at_an_equal_price():
    loaded = 1.5 * COST + 80
    optimised = loaded * np.where(MONTHLY, 1.2, 1)
    result = audit(loaded=loaded, optimised=optimised, premium=1.12 * optimised)
    steps = result.tables["price_steps"].filter(group="F")
    assert steps["step"].to_list() == ["current", "loaded", "optimised", "charged_premium"]
    assert steps["money"].cum_sum().to_list() == pytest.approx(
        [gap(price) for price in (COST, loaded, optimised, 1.12 * optimised)]
    )
    assert steps["price_ratio"][2] == pytest.approx(optimised[WOMAN].mean() / optimised[~WOMAN].mean())
    planted = 1.2 ** (MONTHLY[WOMAN].mean() - MONTHLY[~WOMAN].mean())
    assert steps["step_gap"][1:].to_list() == pytest.approx([1, planted, 1], abs=0.002)
    assert result.tables["conclusions"]["step"].drop_nulls().to_list() == ["optimised"]


def test_a_loading_on_a_factor_is_found_and_a_flat_fee_blames_none():
    unloaded = COST + 150
    premium = unloaded * np.where(MONTHLY, 1.2, 1)
    result = audit(premium=premium)
    whole, loading = money(result, "premium_gap_split"), money(result, "loading_split")
    assert [sum(whole.values()), sum(loading.values())] == pytest.approx([gap(premium)] * 2)
    planted = 0.2 * unloaded.mean() * (MONTHLY[WOMAN].mean() - MONTHLY[~WOMAN].mean())
    assert [whole["pay"], loading["pay"]] == pytest.approx([planted] * 2, rel=0.03)
    assert whole["bonus"] > 30
    assert abs(loading["bonus"]) < 0.05 * whole["bonus"]
    assert said(result, "conclusions", "factor_loading") == ["pay"]
    assert (said(result, "actions", "justify_loading"), said(result, "actions", "find_loading")) == (
        ["pay"],
        [],
    )


def test_a_loading_that_no_factor_explains_is_left_to_be_found():
    result = audit(premium=COST * np.where(WOMAN, 1.1, 1))
    assert money(result, "loading_split")["sex"] == pytest.approx(0.1 * COST[WOMAN].mean(), rel=0.1)
    assert (said(result, "actions", "justify_loading"), len(said(result, "actions", "find_loading"))) == (
        [],
        1,
    )


@pytest.mark.parametrize(("loading", "status"), [(1.0, "green"), (1.08, "red")])
def test_a_marker_is_judged_at_equal_expected_cost(loading, status):
    result = audit(marker=True, premium=1.3 * COST * np.where(MONTHLY, loading, 1))
    found = result.findings.filter(attribute="pay")
    assert found.filter(check="price_gap", subject="current")["value"].item() > 1.05  # they are riskier
    assert found.filter(pl.col("check").is_in(["price_gap", "factor", "joint"]))["status"].count() == 0
    assert found.filter(check="adjusted_gap").select("value", "status").row(0) == (
        pytest.approx(loading),
        status,
    )
    assert (result.tables["conclusions"].filter(topic="who")["status"].item() == "red") == (status == "red")


def test_a_marker_with_no_expected_cost_to_be_judged_at_keeps_its_price_gap():
    assert audit("outcomes", marker=True, cost=COST).findings.filter(check="price_gap")["status"].count() == 1
