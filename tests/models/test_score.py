"""From a spec and a book to scores: products, blends, the guards and the flips."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from fairaudit.errors import InputError
from fairaudit.models import formats
from fairaudit.models.compose import compose
from fairaudit.models.formats.rating_table import RatingTable
from fairaudit.models.interface import Scored
from fairaudit.models.load import load_models
from fairaudit.models.score import score_models
from fairaudit.portfolio.load import load_portfolio
from fairaudit.spec.loader import parse_spec

TABLES = {
    "freq": "base,,,,0.2\ngender,F,,,1\ngender,M,,,1.5\ngender,(missing),,,1.2\narea,A,,,1\narea,B,,,2",
    "sev": "base,,,,1000\nage,,,30,1.3\nage,,30,,1\narea,A,,,1.1\narea,B,,,1",
    "blind": "base,,,,300\narea,A,,,1\narea,B,,,1.777",
}
FREQUENCY = {"rating_table": "freq.csv", "predicts": "frequency"}
SEVERITY = {"rating_table": "sev.csv", "predicts": "severity"}
BLIND = {"rating_table": "blind.csv"}
FAMILY = {
    "mix": {"blend": {"cost": 0.75, "blind": 0.25}},
    "cost": {"product": ["freq", "sev"]},
    "freq": FREQUENCY,
    "sev": SEVERITY,
    "blind": BLIND,
}


@pytest.fixture
def prepare(tmp_path):
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.3, 600)
    policies = pl.DataFrame(
        {
            "gender": ["F", "M", "M", "F", None] * 120,
            "area": ["A", "B", "B"] * 200,
            "age": rng.integers(18, 70, 600),
            "years": rng.uniform(0.5, 1, 600),
            "count": counts,
            "amount": counts * 1100.0,
        }
    ).with_columns(theirs=pl.when(area="A").then(300).otherwise(533.1))
    for name, rows in TABLES.items():
        (tmp_path / f"{name}.csv").write_text(f"factor,level,from,to,relativity\n{rows}\n")

    def prepare(models, age=None, claims=("claim_count", "claim_amount"), **columns):
        roles = {role: role.removeprefix("claim_") for role in claims}
        settings = {
            "portfolio": {"factors": ["area", "age"], "exposure": "years", **roles},
            "protected": {"gender": {}, "age": {"bands": [30, 50], **(age or {})}},
            "models": models,
        }
        spec, frame = parse_spec(settings, tmp_path), policies.with_columns(**columns)
        loaded = load_models(spec, frame.columns)
        return spec, loaded, load_portfolio(spec, {name: each.inputs for name, each in loaded.items()}, frame)

    return prepare


def test_products_and_blends_come_from_their_parts_in_the_specs_order(prepare):
    spec, models, portfolio = prepare(FAMILY)
    scored = score_models(spec, models, portfolio, {})
    price = {name: model.price for name, model in scored.items()}
    assert list(scored) == list(FAMILY)
    np.testing.assert_allclose(price["cost"], price["freq"] * price["sev"])
    np.testing.assert_allclose(price["mix"], 0.75 * price["cost"] + 0.25 * price["blind"])
    np.testing.assert_array_equal(compose(spec.models, models)["mix"].predict(portfolio.frame), price["mix"])


@pytest.mark.parametrize("name", ["cost", "mix"])
def test_their_contributions_sum_to_the_log_price(prepare, name):
    spec, models, portfolio = prepare(FAMILY)
    model = compose(spec.models, models)[name]
    contributions = model.contributions(portfolio.frame)
    assert set(contributions) == {"gender", "area", "age"}
    assert np.ptp(np.log(model.predict(portfolio.frame)) - sum(contributions.values())) < 1e-12


def test_a_blend_of_a_model_with_itself_is_explained_as_that_model(prepare):
    spec, models, portfolio = prepare({"a": SEVERITY, "b": SEVERITY, "mix": {"blend": {"a": 0.3, "b": 0.7}}})
    mixed = compose(spec.models, models)["mix"].contributions(portfolio.frame)
    for name, values in models["a"].contributions(portfolio.frame).items():
        np.testing.assert_allclose(mixed[name], values)


def test_a_part_is_scored_once_however_many_use_it(prepare, monkeypatch):
    spec, models, portfolio = prepare({**FAMILY, "again": {"blend": {"mix": 0.5, "blind": 0.5}}})
    calls, predict = [], RatingTable.predict
    monkeypatch.setattr(RatingTable, "predict", lambda self, rows: calls.append(self) or predict(self, rows))
    scored = score_models(spec, models, portfolio, {})
    # Once as it stands, and once for each group of an attribute that it takes.
    assert [sum(call is scored[name].model for call in calls) for name in models] == [1 + 2, 1 + 3, 1]


def test_a_fitted_part_keeps_its_out_of_fold_scores(prepare):
    spec, models, portfolio = prepare(
        {"blind": BLIND, "fitted": {"fit": "glm"}, "mix": {"blend": {"blind": 0.5, "fitted": 0.5}}}
    )
    fitted = Scored("fitted", models["blind"], "cost", np.full(portfolio.rows, 400.0), out_of_fold=True)
    scored = score_models(spec, models, portfolio, {"fitted": fitted})
    np.testing.assert_allclose(scored["mix"].price, scored["blind"].price / 2 + 200)
    assert scored["fitted"] is fitted
    assert list(compose(spec.models, models)) == ["blind"]


def test_flips_run_through_products_and_blends(prepare):
    spec, models, portfolio = prepare(FAMILY)
    scored = score_models(spec, models, portfolio, {})
    assert {name: set(model.flips) for name, model in scored.items()} == {
        "mix": {"gender", "age"},
        "cost": {"gender", "age"},
        "freq": {"gender"},
        "sev": {"age"},
        "blind": set(),
    }
    mix = scored["mix"]
    for attribute, extremes in {"gender": ("F", "M"), "age": (60, 20)}.items():
        for found, value in zip(mix.flips[attribute], extremes, strict=True):
            changed = portfolio.frame.with_columns(pl.lit(value).alias(attribute))
            np.testing.assert_allclose(found, mix.model.predict(changed))


def test_a_permitted_attribute_is_not_flipped(prepare):
    scored = score_models(*prepare(FAMILY, age={"permitted": "Claims experience."}), {})
    assert set(scored["mix"].flips) == {"gender"}


def test_a_price_column_flips_by_its_other_column(prepare):
    models = {
        "own": {"column": "theirs", "flipped": {"gender": "other"}},
        "blind": BLIND,
        "mix": {"blend": {"own": 0.5, "blind": 0.5}},
    }
    scored = score_models(*prepare(models, other=pl.lit(400.0)), {})
    own = scored["own"].price
    np.testing.assert_allclose(scored["own"].flips["gender"], [np.minimum(own, 400), np.maximum(own, 400)])
    np.testing.assert_allclose(scored["mix"].flips["gender"][1], (np.maximum(own, 400) + own) / 2)
    assert scored["mix"].model.explain_rows == 0


def test_a_check_column_may_be_rounded_or_partly_empty(prepare):
    rounded = pl.when(pl.col("age") > 30).then(pl.col("theirs").round())
    scored = score_models(*prepare({"m": {**BLIND, "check_column": "check"}}, check=rounded), {})
    assert scored["m"].check_error == pytest.approx(0.1 / 533.1)


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (pl.col("theirs") * 1.06, "1.06 times the score"),
        (pl.col("theirs") * pl.col("years"), "times exposure"),
        (
            pl.col("theirs") + (pl.int_range(600) == 41),
            "on 1 of 600 rows; data row 42 scores 533.1 against 534.1",
        ),
        (pl.lit(None, pl.Float64), "holds no scores"),
    ],
)
def test_a_check_column_that_differs_stops_the_run(prepare, check, message):
    with pytest.raises(InputError, match=message):
        score_models(*prepare({"m": {**BLIND, "check_column": "check"}}, check=check), {})


@pytest.mark.parametrize(
    ("model", "claims", "remedy"),
    [
        ({"rating_table": "freq.csv"}, ("claim_count", "claim_amount"), "predicts: frequency"),
        ({"rating_table": "freq.csv"}, ("claim_count",), "predicts: frequency"),
        ({"rating_table": "freq.csv"}, ("claim_amount",), "Check `predicts`"),
        ({**BLIND, "predicts": "frequency"}, ("claim_count", "claim_amount"), "predicts: cost"),
        ({"column": "theirs", "predicts": "frequency"}, ("claim_amount",), "predicts: cost"),
    ],
)
def test_a_frequency_given_as_a_cost_and_the_reverse(prepare, model, claims, remedy):
    with pytest.raises(InputError, match=remedy):
        score_models(*prepare({"m": model}, claims=claims), {})


@pytest.mark.parametrize("score", [0.0, -5.0, np.nan, np.inf])
def test_a_score_that_is_no_price_is_refused(prepare, monkeypatch, score):
    monkeypatch.setattr(RatingTable, "predict", lambda _, rows: np.r_[score, np.full(rows.height - 1, 300.0)])
    with pytest.raises(InputError, match="no positive price for 1 of 600 rows"):
        score_models(*prepare({"m": BLIND}), {})


def test_every_model_reports_at_once(prepare):
    with pytest.raises(InputError) as caught:
        score_models(*prepare(FAMILY, area=pl.lit("C")), {})
    assert len(caught.value.problems) == 3
    with pytest.raises(InputError) as caught:
        prepare({"a": {"column": "their"}, "b": {"lightgbm": "freq.csv"}})
    assert "Did you mean 'theirs'" in caught.value.problems[0].remedy
    assert "not a whole LightGBM" in caught.value.problems[1].cause


@pytest.mark.parametrize(("key", "package"), [("xgboost",) * 2, ("catboost",) * 2, ("sklearn", "skops")])
def test_a_missing_extra_names_its_command(load, monkeypatch, tmp_path, key, package):
    monkeypatch.setattr(formats, "find_spec", lambda _: None)
    (tmp_path / "model.skops").touch()
    with pytest.raises(InputError, match=f"`pip install {package}`"):
        load(**{key: tmp_path / "model.skops"})


def test_no_model_library_is_imported_until_it_is_needed():
    code = "import sys, fairaudit.models.score; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"lightgbm", "xgboost", "catboost", "sklearn", "shap"} & set(imported.stdout.split())
