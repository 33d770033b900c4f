"""The least-change tariff, the ladder, scenarios and dislocation, through a whole audit."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from benchmarks.tabled_books import Market, corrected, gap
from fairaudit.errors import InputError
from fairaudit.render.charts import Charts
from fairaudit.render.documents import render_text
from fairaudit.spec.loader import parse_spec

MARKET = Market()
BOOK = MARKET.draw()
EXPOSURE, PRICE = BOOK["exposure"].to_numpy(), BOOK["price"].to_numpy()
SCENARIOS = {
    "no_job": {"drop": ["job"]},
    "capped": {"cap": {"area": [0.95, 1.05]}},
    "halved": {"shrink": {"area": 0.5}},
    "merged": {"merge": {"job": [["j0", "J5"]], "age": [[30, 60]]}},
}


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remedy")
    spec = MARKET.spec(folder, scenarios=SCENARIOS)
    spec["models"]["doubled"] = {"column": "doubled"}
    return corrected(spec, BOOK.with_columns(doubled=2 * pl.col("price")), folder)


def rebalanced(price):
    return price * (EXPOSURE @ PRICE) / (EXPOSURE @ price)


def centred(name):
    logs = np.log(getattr(MARKET, name))[BOOK[name].str.slice(1).cast(int).to_numpy()]
    return logs - np.average(logs, weights=EXPOSURE)


def test_by_default_flagged_gaps_close_to_just_inside_amber_through_flagged_factors(audited):
    audit, prices = audited
    assert [gap(BOOK, prices["least_change"], name) for name in ("sex", "origin")] == approx(
        [0.045] * 2, abs=1e-4
    )
    changed = audit.result.tables["relativities"].filter(method="least_change")
    assert set(changed["factor"]) == {"job", "area"}
    row = changed.filter(level="J5").row(0, named=True)
    level = BOOK.filter(job="J5")
    assert row["new"] < row["old"] == approx(MARKET.job[5])
    assert row["mix_sex"] == approx(level.filter(sex="M")["exposure"].sum() / row["exposure"], abs=0.005)


def test_the_ladder_closes_a_quarter_at_a_time_at_a_rising_cost(audited):
    for name in ("sex", "origin"):
        rungs = audited[0].result.tables["ladder"].filter(attribute=name)
        assert rungs["target"].to_list() == approx(gap(BOOK, PRICE, name) * np.array([0.75, 0.5, 0.25, 0]))
        assert (rungs["gap"] - rungs["target"]).abs().head(3).max() < 0.002
        assert rungs["gap"][3] < 0.01
        assert all(rungs[cost].is_sorted() for cost in ("divergence", "mean_move", "moved_total"))


def test_each_scenario_is_its_closed_form(audited):
    prices, area = audited[1], centred("area")
    assert prices["no_job"] == approx(rebalanced(PRICE / np.exp(centred("job"))))
    assert prices["halved"] == approx(rebalanced(PRICE / np.exp(area / 2)))
    assert prices["capped"] == approx(rebalanced(PRICE / np.exp(area) * np.exp(area).clip(0.95, 1.05)))
    alike = BOOK.with_columns(new=prices["merged"]).filter(
        pl.col("job").is_in(["J0", "J5"]), pl.col("age") >= 25
    )
    assert alike.group_by("area").agg(pl.col("new").std())["new"].max() < 1e-9


def test_scenarios_and_other_models_are_compared_and_each_flagged_factor_is_dropped(audited):
    tables, prices = audited[0].result.tables, audited[1]
    assert {*SCENARIOS, "least_change", "doubled"} <= set(tables["corrections"]["method"])
    assert tables["corrections"].filter(method="doubled").select("balance", "mean_move").row(0) == approx(
        (2, 0), abs=1e-9
    )
    assert prices["doubled"] == approx(2 * PRICE)
    dropped = tables["factor_drops"].filter(factor="job", attribute="sex")
    assert dropped["price_ratio"].item() == approx(1 + gap(BOOK, prices["no_job"], "sex"))


def test_dislocation_counts_the_prices_themselves(audited):
    tables, change = audited[0].result.tables, audited[1]["no_job"] / PRICE - 1
    for attribute, group, rows in (
        (None, None, np.ones(len(PRICE), bool)),
        ("sex", "M", BOOK["sex"].to_numpy() == "M"),
    ):
        bands = tables["dislocation"].filter(
            pl.col("attribute").eq_missing(attribute), pl.col("group").eq_missing(group), method="no_job"
        )
        assert bands["share"].sum() == approx(1)
        for low, high, share in bands.select("low", "high", "share").rows():
            inside = (change > (low or -9)) & (change <= (high or 9))
            assert share == approx(np.average(inside[rows], weights=EXPOSURE[rows]))
    assert tables["dislocation_extremes"].filter(method="no_job")["rise"].item() == approx(
        np.sort(change)[-10]
    )
    by_job = tables["dislocation_factors"].filter(method="no_job", factor="job", level="J0")
    assert by_job["change"].item() == approx(change[BOOK["job"].to_numpy() == "J0"].mean())


def test_the_section_gives_the_result_and_draws_its_charts(audited, tmp_path):
    spec, charts = (
        parse_spec(MARKET.spec(tmp_path, scenarios=SCENARIOS), tmp_path),
        Charts("#000", "#888", "GBP"),
    )
    text = render_text("sections/remedy.md.j2", audited[0].result, spec, chart=charts)
    assert "Changing Job and Area meets every target" in text
    assert f"goes from {gap(BOOK, PRICE, 'sex'):+.1%} to +4.5%" in text and "the target is 4.5%" in text
    assert {f"figures/{name}.svg" for name in ("relativities_1", "dislocation")} <= set(charts.files)
    assert b"J5" in charts.files["figures/relativities_1.svg"]


def test_a_rare_level_is_not_listed_and_its_change_says_nothing_of_its_policies(tmp_path):
    rare = pl.int_range(pl.len()) < 3
    changes = []
    for sex in "MF":
        book = BOOK.with_columns(
            job=pl.when(rare).then(pl.lit("Diver")).otherwise("job"),
            sex=pl.when(rare).then(pl.lit(sex)).otherwise("sex"),
        )
        audit, prices = corrected(
            MARKET.spec(tmp_path, "job,Diver,,,,,,,2", remedy={"factors": ["job"]}), book, tmp_path
        )
        changes.append(
            prices["least_change"][0]
            / prices["current"][0]
            / audit.tariff.methods["least_change"].adjustments.base
        )
        assert all(
            "Diver" not in audit.result.tables[name]["level"]
            for name in ("relativities", "dislocation_factors")
        )
    assert changes == approx([1, 1])


def test_with_no_flag_nothing_changes(tmp_path):
    book = BOOK.with_columns(pl.col("sex", "origin").shuffle(0))
    audit, prices = corrected(MARKET.spec(tmp_path), book, tmp_path)
    assert np.array_equal(prices["least_change"], prices["current"])
    assert "ladder" not in audit.result.tables


def test_a_permitted_factor_never_changes_though_it_carries_the_gap(tmp_path):
    young = pl.col("age") < 25
    book = BOOK.with_columns(sex=pl.when(young).then(pl.lit("M")).otherwise("sex"))
    spec = MARKET.spec(tmp_path, remedy={"targets": {"sex": 0.01}})
    spec["protected"]["age"] = {"bands": [25, 50], "permitted": "Our own claims."}
    audit, _ = corrected(spec, book, tmp_path)
    assert "age" not in audit.result.tables["relativities"].filter(method="least_change")["factor"]
    assert audit.result.tables["remedy_gaps"].filter(attribute="sex")["binds"].item() == "tables"


@pytest.mark.parametrize(
    ("remedy", "said"),
    [
        ({"targets": {"sex": 0.01}, "max_move": 0.03}, "no price may move by more than 3.0%"),
        ({"targets": {"sex": 0.01}, "factors": ["area"]}, "Letting Job change too"),
    ],
)
def test_a_target_out_of_reach_says_how_near_and_what_binds(tmp_path, remedy, said):
    spec = MARKET.spec(tmp_path, remedy=remedy)
    audit, prices = corrected(spec, BOOK, tmp_path)
    row = audit.result.tables["remedy_gaps"].filter(attribute="sex").row(0, named=True)
    assert 0.01 < row["nearest"] <= row["after"] + 0.001
    assert row["after"] == approx(gap(BOOK, prices["least_change"], "sex"))
    assert abs(prices["least_change"] / PRICE - 1).max() <= remedy.get("max_move", 1)
    text = render_text("terminal/run.md.j2", audit.result, parse_spec(spec, tmp_path), most=0)
    assert "cannot be met" in text and said in text


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"scenarios": {"x": {"merge": {"job": [["J1", "J11"]]}}}}, "no level 'J11'. Did you mean 'J1'"),
        ({"scenarios": {"x": {"merge": {"job": [["J1", "J2"], ["j1", "J3"]]}}}}, "listed twice"),
        ({"scenarios": {"x": {"drop": ["jobs"]}}}, "not a rating factor"),
        ({"scenarios": {"x": {"cap": {"job": [1.2, 0.8]}}}}, "leaves out the factor's mean"),
        ({"scenarios": {"x": {}}}, "changes nothing"),
        ({"scenarios": {"Selected": {"drop": ["job"]}}}, "already names"),
        ({"scenarios": {"../x": {"drop": ["job"]}}}, "cannot name"),
        ({"remedy": {"targets": {"gender": 0.02}}}, "not a protected attribute"),
        ({"remedy": {"targets": {"sex": 2}}}, "remedy.targets.sex"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, keys, said):
    with pytest.raises(InputError, match=said):
        corrected(MARKET.spec(tmp_path, **keys), BOOK.head(500), tmp_path)


def test_a_wide_target_on_thin_levels_is_met_and_said_to_be(tmp_path):
    market = Market(areas=1500)
    market.area **= 4
    spec = market.spec(tmp_path, remedy={"targets": {"origin": 0.4, "sex": 0.4}, "factors": ["area"]})
    audit, _ = corrected(spec, market.draw(), tmp_path)
    found = audit.result.tables["remedy_gaps"].filter(attribute="origin").row(0, named=True)
    assert found["before"] > 0.45 and found["nearest"] is None
    assert found["after"] < 0.4 and found["expected"] == approx(0.4, abs=0.002)
