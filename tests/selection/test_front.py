"""Every point of the front, scored again with plain numpy on the whole book."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from fairaudit.fitting.neighbours import near_neighbours
from tests.priced_books import FACTORS, audit, in_order, plain_gini, plant, row

RNG = np.random.default_rng(0)
RIVALS = [f"rival{k}" for k in range(7)]
BOOK = plant(rows=8000, sex=1.8).with_columns(
    (pl.col("unaware") ** (k / 6) * pl.col("fair") ** (1 - k / 6) * RNG.lognormal(k / 10, 0.1, 8000)).alias(
        name
    )
    for k, name in enumerate(RIVALS)
)
MODELS = {name: {"column": name} for name in ["unaware", *RIVALS]}
MODELS["aware"] = {"column": "aware", "flipped": {"sex": "other_sex"}}
SEARCH = {"population": 40, "generations": 25}
CASES = {
    "default": {"pareto": SEARCH},
    "holdout": {"pareto": SEARCH | {"tolerance": 0.02}, "portfolio": {"holdout": "is_test"}},
    "twelve": {
        "models": MODELS,
        "pareto": SEARCH
        | {
            "candidates": [*MODELS, "discrimination_free", "reweighted", "kl_book"],
            "weights": {"accuracy": 0.4, "group": 0.3, "counterfactual": 0.2, "lipschitz": 0.1},
        },
    },
}


def counterfactuals(found, book, prices):
    """A blind price less its proxy effect t (U - A), from the policy-level columns alone."""
    total = book["exposure"] @ book["unaware"]
    fair = found.columns["discrimination_free"]
    unaware = (
        fair * row(found, "corrections", method="discrimination_free")["balance"]
        + found.columns["sensitivity_sex"]
    )
    assert book["exposure"] @ unaware == approx(total)
    gap = unaware - fair
    slopes = {
        name: (price - fair) @ (book["exposure"] * gap) / (book["exposure"] @ gap**2)
        for name, price in prices.items()
    }
    blind = {name: price - np.clip(slopes[name], 0, 1) * gap for name, price in prices.items()}
    return blind | {"aware": book["other_sex"] * total / (book["exposure"] @ book["aware"])}


def worst_gap(book, price):
    means = [
        np.average(price[own], weights=book["exposure"][own]) for own in (book["sex"] == s for s in "FM")
    ]
    return 1 - min(means) / max(means)


@pytest.mark.parametrize("case", CASES)
def test_every_point_equals_its_blend_rescored_and_none_dominates_another(case):
    found = audit(BOOK, only=["pareto"], **CASES[case])
    book, front = in_order(BOOK, found), found.result.tables["pareto"]
    exposure, tolerance = book["exposure"], CASES[case]["pareto"].get("tolerance", 0.05)
    held = book["is_test"] if case == "holdout" else slice(None)
    names = [column.removeprefix("weight_") for column in front.columns if column.startswith("weight_")]
    prices = {
        n: found.columns[n] * (exposure @ book["unaware"]) / (exposure @ found.columns[n]) for n in names
    }
    flipped, (first, second, apart) = (
        counterfactuals(found, book, prices),
        near_neighbours(found.portfolio, tuple(FACTORS)),
    )
    weights, scores = front.select(pl.col("^weight_.*$")).to_numpy(), []
    assert len(front) > 5
    assert weights.min() >= 0 and weights.sum(axis=1) == approx(1)
    if case == "twelve":
        assert len(names) == 12 and 0 < front["weight_aware"].median() < 1
    for blend, chosen in zip(weights, front["selected"], strict=True):
        price, other = (
            sum(w * source[n] for w, n in zip(blend, names, strict=True)) for source in (prices, flipped)
        )
        moved = np.average(abs(np.log(other / price)) > tolerance, weights=exposure)
        slope = np.quantile(abs(np.log(price[first] / price[second])) / apart, 0.95)
        scores.append(
            [
                plain_gini(price[held], exposure[held], book["amount"][held]),
                worst_gap(book, price),
                moved,
                slope,
            ]
        )
        if chosen:
            off = abs(found.columns["selected"] / price - 1).mean()
            assert off == approx(found.result.facts.get("pick_distance", {"mean": 0})["mean"], abs=1e-9)
            tabled = found.columns["selected"]
            own = [plain_gini(tabled[held], exposure[held], book["amount"][held]), worst_gap(book, tabled)]
            assert found.result.tables["pick"]["value"][:2].to_list() == approx(own, abs=1e-9)
    columns = ["gini", "group_unfairness", "counterfactual_unfairness", "lipschitz"][: 3 + (case == "twelve")]
    shown = front.select(columns).to_numpy()
    assert shown == approx(np.array(scores)[:, : len(columns)], abs=1e-9)

    costs = shown * [-1, 1, 1, 1][: len(columns)]
    pure = (
        found.result.tables["candidates"].filter("candidate").select(columns).to_numpy()
        * [-1, 1, 1, 1][: len(columns)]
    )
    np.testing.assert_array_equal((costs[:, None] <= costs).all(axis=2), np.eye(len(costs), dtype=bool))
    assert (costs[:, None] <= pure).all(axis=2).any(axis=0).all()

    material = [0.01, 0.05, 0.1]
    if case == "twelve":
        material.append(0.1 * row(found, "candidates", name="unaware")["lipschitz"])
    weighted = costs / material * ([0.4, 0.3, 0.2, 0.1] if case == "twelve" else [0.5, 0.3, 0.2])
    best, worst = (
        np.linalg.norm(weighted - end, axis=1) for end in (weighted.min(axis=0), weighted.max(axis=0))
    )
    assert front["closeness"].to_numpy() == approx(worst / (best + worst))
    assert front["selected"].arg_true().to_list() == [np.argmax(worst / (best + worst))]


def test_default_candidates_leave_out_direct_rating_the_unaware_price_and_repeats():
    models = {"current": {"column": "unaware"}, "twice": {"column": "twice"}, "aware": MODELS["aware"]}
    found = audit(
        BOOK.with_columns(twice=2 * pl.col("unaware")), only=["pareto"], models=models, pareto=SEARCH
    )
    direct = dict.fromkeys(["aware", "orthogonal", "multicalibrated", "transport"], "needs_protected")
    assert (
        found.result.facts["left_out"].items()
        >= (direct | {"twice": "duplicate", "kl_cell": "unaware"}).items()
    )
    assert not row(found, "corrections", method="selected")["needs_protected"]


@pytest.mark.parametrize("method", ["orthogonal", "multicalibrated", "transport"])
def test_a_correction_that_takes_the_attribute_is_flipped_to_the_other_groups_price(method):
    """The same factors recur under both sexes, which shows the flipped price."""
    book = plant(rows=30_000, sex=1.8).with_columns(
        pl.col("count", "amount") * (1 + (pl.col("trade") == "e"))
    )
    found = audit(book, only=["pareto"], pareto={"candidates": [method], "tolerance": 0.15})
    rows = pl.DataFrame(in_order(book, found) | {"price": np.log(found.columns[method])})
    rows = rows.filter(pl.col("sex").n_unique().over(FACTORS) == 2)
    moves = rows.select((pl.col("price").max() - pl.col("price").min()).over(FACTORS))["price"] > 0.15
    shown = row(found, "candidates", name=method)["counterfactual_unfairness"]
    assert shown == approx(np.average(moves, weights=rows["exposure"]), abs=0.03)


def test_an_objective_that_separates_nothing_is_left_out():
    found = audit(BOOK, only=["pareto"], pareto=SEARCH | {"tolerance": 0.9})
    assert found.result.tables["topsis"]["separates"].to_list() == [True, True, False]
    assert row(found, "topsis", objective="counterfactual")["ideal"] == 0


def test_a_pick_on_one_objective_is_its_best_point_under_any_scaling():
    found = audit(BOOK, only=["pareto"], pareto=SEARCH | {"weights": {"group": 1}})
    assert (
        row(found, "pareto", selected=True)["group_unfairness"]
        == found.result.tables["pareto"]["group_unfairness"].min()
    )
    for test in ("classical", "min_max", "nearby_weights"):
        assert row(found, "stability", test=test)["same_pick"] == 1
