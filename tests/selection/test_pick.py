"""The pick does no harm."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pytest import approx

from fairaudit.review.select import select
from tests.priced_books import audit, in_order, plant, row

SEARCH = {"population": 30, "generations": 15}
BOOK = plant(rows=10_000, sex=1.8)


def picked(book=BOOK, pareto=None, **sections):
    found = audit(book, only=["pareto"], pareto=SEARCH | (pareto or {}), **sections)
    return found, found.columns["selected"] / found.columns["current"]


@pytest.mark.parametrize("named", [{}, {"candidates": ["better", "reweighted"]}])
def test_with_no_flag_the_pick_is_the_audited_price_though_another_is_more_accurate(named):
    noise = np.random.default_rng(0).lognormal(0, 0.4, 5)
    book = plant(rows=10_000, sex=1.0).with_columns(
        rough=pl.col("fair") * pl.lit(pl.Series(noise)).gather("car")
    )
    models = {"current": {"column": "rough"}, "better": {"column": "fair"}}
    found, change = picked(book, named, models=models)
    assert found.result.facts["recommendation"]["reason"] == "no_flag"
    assert (change == 1).all() and not found.tariff.methods["selected"].adjustments.terms
    assert row(found, "pareto", selected=True)["weight_current"] == 1
    assert (
        row(found, "stability", test="classical")["gini_p5"]
        > row(found, "pick", objective="accuracy")["value"]
    )
    assert select(found.result, [1, 0, 0], "").pick["weight_current"] == 1


def test_a_permitted_factor_keeps_its_table_though_every_candidate_flattens_it():
    book = BOOK.with_columns(flat=pl.col("fair") * (0.08 * pl.col("bonus")).exp())
    protected = {"sex": {"reference": "F"}, "bonus": {"bands": [5], "permitted": "Claims bear it out."}}
    models = {"current": {"column": "unaware"}, "flat": {"column": "flat"}}
    found, change = picked(book, {"candidates": ["flat"]}, protected=protected, models=models)
    rows = pl.DataFrame(in_order(book, found) | {"change": change})
    spread = rows.group_by("trade", "district", "car").agg(pl.col("change").max() / pl.col("change").min())
    assert spread["change"].max() == approx(1, abs=1e-12)
    assert np.std(np.log(found.columns["selected"] / rows["fair"].to_numpy())) < 0.01


@pytest.mark.parametrize("named", [{}, {"candidates": ["discrimination_free", "without_proxies"]}])
def test_no_blend_and_no_table_moves_a_price_past_the_limit(named):
    weights = {"weights": {"group": 1}}
    found, change = picked(pareto=named | weights, remedy={"max_move": 0.05})
    assert 0.04 < abs(change - 1).max() <= 0.05
    front, candidates = (found.result.tables[name] for name in ("pareto", "candidates"))
    prices = np.array([found.columns[name] * scale for name, scale in candidates["name", "scale"].rows()])
    blends = front.select(f"weight_{name}" for name in candidates["name"]).to_numpy() @ prices
    assert abs(blends / found.columns["current"] - 1).max() <= 0.05 + 1e-12


def test_the_least_change_is_a_candidate_and_a_scenario_is_not():
    found, _ = picked(scenarios={"no_trade": {"drop": ["trade"]}})
    assert row(found, "candidates", name="least_change")["candidate"]
    assert found.result.facts["left_out"]["no_trade"] == "scenario"

    # A pack with no scales is of format 1, and is ranked as that release ranked it.
    old = replace(
        found.result, tables={**found.result.tables, "topsis": found.result.tables["topsis"].drop("scale")}
    )
    classical = row(found, "stability", test="classical")
    assert select(old, [5, 3, 2], "").pick["gini"] == approx(classical["gini_p5"])
    assert select(found.result, [5, 3, 2], "").pick["selected"]
