import numpy as np
import polars as pl
import pytest

from fairaudit.errors import InputError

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


@pytest.mark.parametrize("settings", [{}, {"subsample": 0.5}, {"objective": "reg:tweedie"}], ids=str)
def test_an_offset_replaces_the_intercept(train, features, training, load, agrees, settings):
    _, cost, exposure = training
    counts = np.random.default_rng(1).poisson(cost / 2000 * exposure)
    settings = {"objective": "count:poisson", **settings}
    model, path = train(counts, fit={"base_margin": np.log(exposure)}, **settings)
    agrees(load(xgboost=path), model.predict(features, base_margin=np.zeros(len(counts))))


def test_a_doubtful_offset_must_be_declared(train, features, training, load, agrees):
    _, cost, exposure = training
    counts = np.random.default_rng(1).poisson(0.55 * cost / cost.mean() * exposure)
    model, path = train(counts, objective="count:poisson", fit={"base_margin": np.log(exposure)})
    with pytest.raises(InputError, match="set_attr"):
        load(xgboost=path)
    model.get_booster().set_attr(offset="true")
    model.save_model(path)
    agrees(load(xgboost=path), model.predict(features, base_margin=np.zeros(len(counts))))


@pytest.mark.parametrize("booster", ["gbtree", "dart", "gblinear"])
def test_a_model_of_numbers_alone(features, training, load, agrees, tmp_path, booster):
    rows = xgboost.DMatrix(features[["claims", "driver age"]], training[1])
    model = xgboost.train({"objective": "reg:gamma", "booster": booster, "nthread": 1}, rows, 5)
    model.save_model(tmp_path / "model.json")
    agrees(load(xgboost=tmp_path / "model.json"), model.predict(rows))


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
