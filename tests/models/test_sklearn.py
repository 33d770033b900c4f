from copy import copy

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import GammaRegressor, LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from threadpoolctl import threadpool_limits

from fairaudit.errors import InputError

skops = pytest.importorskip("skops.io")
# shap builds its plots' colour maps on import, with calls that matplotlib is retiring.
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:shap")


def glm(last=None):
    prepare = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["region", "group", "garaged"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["driver age"]),
    )
    return make_pipeline(prepare, last or GammaRegressor(alpha=0))


def boosting():
    return HistGradientBoostingRegressor(loss="gamma", max_iter=8)


def passed_through():
    prepare = make_column_transformer((StandardScaler(), ["claims"]), remainder="passthrough")
    return make_pipeline(prepare.set_output(transform="pandas"), boosting())


def logged():
    return TransformedTargetRegressor(glm(LinearRegression()), func=np.log, inverse_func=np.exp)


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def save(training, tmp_path):
    def save(pipeline, target=training[1], features=training[0]):
        skops.dump(pipeline.fit(features, target), tmp_path / "model.skops")
        return tmp_path / "model.skops"

    return save


@pytest.mark.parametrize("build", [glm, logged])
def test_scores_equal_the_library(save, training, load, agrees, build):
    pipeline = build()
    agrees(load(sklearn=save(pipeline)), pipeline.predict(training[0]))


@pytest.mark.parametrize("build", [boosting, passed_through])
def test_boosting_with_its_own_categories(training, load, agrees, tmp_path, build):
    pipeline = build().fit(*training[:2])
    joblib.dump(pipeline, tmp_path / "model.joblib")
    agrees(load(sklearn=tmp_path / "model.joblib", allow_pickle=True), pipeline.predict(training[0]))


def test_a_glm_is_explained_by_its_coefficients(save, load, book):
    pipeline = glm()
    contributions = load(sklearn=save(pipeline)).contributions(book.head(30))
    coefficient = dict(zip(pipeline[0].get_feature_names_out(), pipeline[1].coef_, strict=True))
    expected = [coefficient[f"onehotencoder__group_{group}"] for group in book["group"][:30]]
    assert np.ptp(contributions["group"] - expected) < 1e-9


def test_a_dropped_column_is_no_input(save, load):
    columns = ["driver age", "region", "group", "garaged"]
    assert load(columns, sklearn=save(glm())).inputs == tuple(columns)


@pytest.mark.parametrize(("level", "shown"), [("99", "'99'"), (None, "an empty value")])
def test_levels_that_the_encoder_would_ignore_are_refused(save, load, book, level, shown):
    with pytest.raises(InputError, match=f"'group' has levels that the model has never seen: {shown}"):
        load(sklearn=save(glm())).predict(book.with_columns(group=pl.lit(level, pl.String)))


def test_a_null_that_the_pipeline_cannot_take_is_reported(save, training, load, book):
    model = load(sklearn=save(LinearRegression(), features=training[0][["claims"]]))
    with pytest.raises(InputError, match="cannot score the book: Input X contains NaN"):
        model.predict(book.with_columns(claims=None))


def as_text(encoder=None):
    text = FunctionTransformer(np.asarray, kw_args={"dtype": "U9"})
    return make_pipeline(text, encoder or OneHotEncoder(handle_unknown="ignore"))


def upper(rows):
    return rows.apply(lambda column: column.str.upper())


def by_name(rows):
    return rows.map(lambda value: {"1": 1, "2": 5, "1.0": 3}.get(str(value), 0))


@pytest.fixture
def fitted(tmp_path):
    def fitted(step, values):
        rows = pd.DataFrame({"a": values * 20, "b": [1.0, 2.0] * (10 * len(values))})
        prepare = make_column_transformer((step, ["a"]), (as_text(), ["b"]))
        target = 100.0 * (1 + np.arange(len(rows)) % len(values)) * rows["b"]
        pipeline = make_pipeline(prepare, GammaRegressor(alpha=0.01)).fit(rows, target)
        (tmp_path / "m.joblib").write_bytes(cloudpickle.dumps(pipeline))
        return pl.DataFrame({name: rows[name].tolist() for name in rows}), pipeline.predict(rows)

    return fitted


@pytest.mark.parametrize(
    ("step", "values"),
    [
        (as_text(), [3, 12, 7]),
        (as_text(), [3.0, 12.0, 7.0]),
        (as_text(), [3, np.nan, 7]),
        (as_text(), [True, False, False]),
        (as_text(), ["007", "012", "3"]),
        (as_text(TargetEncoder(target_type="continuous")), [3, 12, 7]),
        (make_pipeline(FunctionTransformer(upper), OneHotEncoder()), ["van", "Car", "bus"]),
    ],
)
def test_each_column_arrives_in_the_type_that_it_was_trained_on(fitted, audit, step, values):
    frame, rates = fitted(step, values)
    np.testing.assert_allclose(audit({"m": {"sklearn": "m.joblib"}}, frame, True).price, rates)
    assert np.ptp(np.log(rates[:6:2])) > 0.1


def test_a_new_level_behind_another_step_is_refused(fitted, audit):
    frame, _ = fitted(as_text(), [3, 12, 7])
    with pytest.raises(InputError, match=r"never seen: '8' \(20 rows\)"):
        audit({"m": {"sklearn": "m.joblib"}}, frame.with_columns(pl.col("a").replace(7, 8)), True)


@pytest.mark.parametrize("values", [[1, 2, 3], [1.0, 2.0, 3.0]])
def test_a_type_that_matters_and_leaves_no_trace_needs_proof(fitted, audit, values):
    frame, rates = fitted(FunctionTransformer(by_name), values)
    with pytest.raises(InputError, match="'a' one way as an integer"):
        audit({"m": {"sklearn": "m.joblib"}}, frame, True)
    scored = audit({"m": {"sklearn": "m.joblib", "check_column": "theirs"}}, frame, True, theirs=rates)
    np.testing.assert_allclose(scored.price, rates)


@pytest.mark.parametrize(
    "formula", [None, "region + C(claims) + group", "C(claims) + np.sqrt(claims) + region"]
)
def test_a_bare_glum_model(training, load, agrees, book, tmp_path, formula):
    glum = pytest.importorskip("glum")
    features = training[0].drop(columns="driver age").astype({"garaged": bool})
    settings = {"family": "gamma", "alpha": 0.01, "cat_missing_method": "convert", "formula": formula}
    model = glum.GeneralizedLinearRegressor(**settings).fit(features, training[1])
    joblib.dump(model, tmp_path / "model.joblib")
    loaded = load(sklearn=tmp_path / "model.joblib", allow_pickle=True)
    agrees(loaded, model.predict(features))
    with pytest.raises(InputError, match="'region' has levels that the model has never seen: 'Wales'"):
        loaded.predict(book.with_columns(region=pl.lit("Wales")))


@pytest.mark.parametrize("name", ["model.skops", "model.joblib"])
def test_a_file_from_a_newer_library_needs_proof(training, audit, tmp_path, monkeypatch, name):
    pipeline = glm().fit(*training[:2])
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.base.__version__", "9.0.0")
        (skops.dump if name.endswith("skops") else joblib.dump)(pipeline, tmp_path / name)
    with pytest.raises(InputError, match=r"from scikit-learn 9\.0\.0"):
        audit({"m": {"sklearn": name}}, allow_pickle=True)


def test_a_classifier_is_refused(save, training, load):
    with pytest.raises(InputError, match="not a regressor"):
        load(sklearn=save(glm(LogisticRegression()), training[1] > 200))


def test_foreign_code_is_refused(save, load):
    with pytest.raises(InputError, match=r"code from outside .*: copy\.copy"):
        load(sklearn=save(make_pipeline(FunctionTransformer(copy), glm())))


def test_a_pickle_needs_the_flag(training, load, book, tmp_path):
    pipeline = glm().fit(*training[:2])
    joblib.dump(pipeline, tmp_path / "model.joblib")
    with pytest.raises(InputError, match="--allow-pickle"):
        load(sklearn=tmp_path / "model.joblib")
    model = load(sklearn=tmp_path / "model.joblib", allow_pickle=True)
    np.testing.assert_allclose(model.predict(book), pipeline.predict(training[0]), rtol=1e-6)


def test_a_pickle_under_another_name_is_not_opened(training, load, tmp_path):
    joblib.dump(glm().fit(*training[:2]), tmp_path / "model.skops")
    with pytest.raises(InputError, match="skops cannot read"):
        load(sklearn=tmp_path / "model.skops")
