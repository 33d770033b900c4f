import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairaudit.errors import InputError
from fairaudit.export.format_1_offset import as_audited
from fairaudit.spec.schema import ModelSpec

xgboost = pytest.importorskip("xgboost")


@pytest.fixture
def features(training):
    # XGBoost takes no category of booleans.
    return training[0].astype({"garaged": bool})


@pytest.fixture
def train(features, training, tmp_path):
    def train(target=training[1], name="model.json", fit=None, **settings):
        settings = {"objective": "reg:gamma", "n_estimators": 15, "max_depth": 3, "n_jobs": 1, **settings}
        model = xgboost.XGBRegressor(enable_categorical=True, **settings).fit(features, target, **(fit or {}))
        model.save_model(tmp_path / name)
        return model, tmp_path / name

    return train


@pytest.mark.parametrize(
    ("objective", "name"),
    [
        ("reg:gamma", "m.json"),
        ("reg:tweedie", "m.ubj"),
        ("count:poisson", "m.json"),
        ("reg:squarederror", "m.ubj"),
    ],
)
def test_scores_equal_the_library(train, features, load, agrees, objective, name):
    model, path = train(objective=objective, name=name, subsample=0.7)
    agrees(load(xgboost=path), model.predict(features))


def test_early_stopping_is_honoured(train, features, training, load, agrees):
    noise = {"eval_set": [(features, training[1][::-1])], "verbose": False}
    model, path = train(n_estimators=50, early_stopping_rounds=8, fit=noise)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    agrees(load(xgboost=path), model.predict(features))


@pytest.fixture
def counts(training):
    return np.random.default_rng(1).poisson(training[1] / 500 * training[2])


@pytest.mark.parametrize("objective", ["count:poisson", "reg:tweedie"])
@pytest.mark.parametrize("varies", [True, False])
def test_an_offset_is_stated_or_proved_and_never_guessed(
    train, features, training, audit, counts, objective, varies
):
    margin = np.log(training[2]) * varies
    model, path = train(counts, fit={"base_margin": margin}, objective=objective)
    rates = model.predict(features, base_margin=0 * margin)
    with pytest.raises(InputError, match=r"Set `offset: true` .* `check_column`"):
        audit({"m": {"xgboost": path}})
    for entry in ({"offset": True}, {"check_column": "theirs"}):
        np.testing.assert_allclose(
            audit({"m": {"xgboost": path, **entry}}, theirs=rates).price, rates, rtol=1e-6
        )
    with pytest.raises(InputError, match="look for a loading or an offset"):
        audit({"m": {"xgboost": path, "offset": False, "check_column": "theirs"}}, theirs=rates)
    model.get_booster().set_attr(offset="true")
    model.save_model(path)
    np.testing.assert_allclose(audit({"m": {"xgboost": path}}).price, rates, rtol=1e-6)


def test_a_products_check_column_settles_its_parts(train, features, training, audit, counts):
    margin = np.log(training[2])
    frequency, path = train(counts, "f.json", {"base_margin": margin}, objective="count:poisson")
    severity, other = train()
    cost = frequency.predict(features, base_margin=0 * margin) * severity.predict(features)
    models = {
        "cost": {"product": ["f", "s"], "check_column": "theirs"},
        "f": {"xgboost": path, "predicts": "frequency"},
        "s": {"xgboost": other, "predicts": "severity"},
    }
    np.testing.assert_allclose(audit(models, theirs=cost).price, cost, rtol=1e-6)


@pytest.mark.parametrize(
    ("objective", "predicts"),
    [
        ("count:poisson", "frequency"),
        ("reg:tweedie", "cost"),
        ("reg:gamma", "severity"),
        ("reg:squarederror", "cost"),
    ],
)
def test_a_file_that_shows_it_had_no_offset_needs_no_key(train, features, audit, counts, objective, predicts):
    model, path = train(counts + (predicts != "frequency"), objective=objective)
    price = audit({"m": {"xgboost": path, "predicts": predicts}}).price
    np.testing.assert_allclose(price, model.predict(features), rtol=1e-6)


@pytest.mark.parametrize("had_offset", [True, False])
def test_a_format_1_export_keeps_the_prices_of_its_pack(train, training, counts, had_offset):
    _, path = train(
        counts // 2, fit={"base_margin": np.log(training[2])} if had_offset else {}, objective="count:poisson"
    )
    assert as_audited(ModelSpec(xgboost=path), "export").offset is had_offset


def relabelled(path, version, change=lambda learner: None):
    content = json.loads(path.read_text())
    change(content["learner"])
    path.write_text(json.dumps(content | {"version": version}))
    return path


def test_a_newer_file_needs_proof(train, features, audit):
    model, path = train()
    entry, rates = {"xgboost": relabelled(path, [9, 1, 0]), "offset": False}, model.predict(features)
    with pytest.raises(InputError, match=r"from XGBoost 9\.1, which is newer"):
        audit({"m": entry})
    assert audit({"m": {**entry, "check_column": "theirs"}}, theirs=rates).check_error < 1e-6
    packed = train(name="m.ubj")[1]
    packed.write_bytes(packed.read_bytes()[:-7] + b"i\x09i\x01i\x00}")
    with pytest.raises(InputError, match=r"from XGBoost 9\.1"):
        audit({"m": {**entry, "xgboost": packed}})


def test_tree_weights_are_kept_or_the_file_is_refused(train, features, load, book):
    def as_later_versions_save_it(learner):
        dart = learner["gradient_booster"]
        if "gbtree" in dart:
            dart["gbtree"]["model"]["weight_drop"] = dart["weight_drop"]
            learner["gradient_booster"] = dart["gbtree"]

    with xgboost.config_context(verbosity=0):  # XGBoost 3.4 calls it deprecated
        model, path = train(booster="dart", rate_drop=0.5)
    try:
        price = load(xgboost=relabelled(path, [3, 4, 0], as_later_versions_save_it)).predict(book)
    except InputError as error:
        assert "would drop the tree weights" in str(error)
    else:
        np.testing.assert_allclose(price, model.predict(features), rtol=1e-6)


def test_codes_without_levels_need_proof_and_new_ones_are_counted(training, audit, tmp_path):
    codes = np.arange(len(training[1])) % 4
    rows = xgboost.DMatrix(codes[:, None], 1 + codes**2, feature_names=["code"], feature_types=["c"])
    xgboost.train({"nthread": 1, "max_depth": 1, "max_cat_to_onehot": 9}, rows, 20).save_model(
        tmp_path / "m.json"
    )
    frame = pl.DataFrame({"code": np.r_[codes[:100], [7] * 30]})
    assert audit({"m": {"xgboost": "m.json"}}, frame).unlisted == {"code": 30}
    with pytest.raises(InputError, match="does not record which level of 'code'"):
        audit({"m": {"xgboost": relabelled(tmp_path / "m.json", [2, 1, 4])}}, frame)


@pytest.mark.parametrize("name", ["m.json", "m.ubj"])
@pytest.mark.parametrize(
    "makes",
    [
        ["Audi", "Citroën", "Ford", "Volvo"],
        ["Audi", "Ford", "Škoda"],
        ["Côte", "Ynys Môn", "Éire", "Öé", "東京", "横浜"],
    ],
)
def test_accented_levels(audit, tmp_path, makes, name):
    rows = pd.DataFrame({"make": pd.Categorical(makes * 30)})
    model = xgboost.XGBRegressor(enable_categorical=True, n_estimators=9, n_jobs=1)
    model.fit(rows, 100.0 + 50 * rows["make"].cat.codes.astype(int)).save_model(tmp_path / name)
    # Levels that the file has lost altogether need proof.
    entry = {"xgboost": name, "check_column": "theirs" if "東京" in makes else None}
    price = audit({"m": entry}, pl.DataFrame({"make": makes * 30}), theirs=model.predict(rows)).price
    np.testing.assert_allclose(price, model.predict(rows), rtol=1e-6)


@pytest.mark.parametrize("booster", ["gbtree", "dart", "gblinear"])
def test_a_model_of_numbers_alone(features, training, load, agrees, tmp_path, booster):
    rows = xgboost.DMatrix(features[["claims", "driver age"]], training[1])
    with xgboost.config_context(verbosity=0):  # XGBoost 3.4 calls two of them deprecated
        model = xgboost.train({"objective": "reg:gamma", "booster": booster, "nthread": 1}, rows, 5)
        model.save_model(tmp_path / "model.json")
        expected = model.predict(rows)
    agrees(load(xgboost=tmp_path / "model.json"), expected)


def test_unseen_levels_are_refused(train, load, book):
    with pytest.raises(InputError, match=r"'group' has levels .*: '5' \(1,500 rows\)"):
        load(xgboost=train()[1]).predict(book.with_columns(group=pl.lit(5)))


def test_a_classifier_is_refused(train, training, load):
    with pytest.raises(InputError, match="objective is 'binary:logistic'"):
        load(xgboost=train(training[1] > 200, objective="binary:logistic")[1])


@pytest.mark.parametrize("kept", [0, 500])
def test_a_damaged_file_is_refused(train, load, kept):
    _, path = train()
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="Save it again"):
        load(xgboost=path)
