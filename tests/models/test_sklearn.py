from copy import copy

import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import GammaRegressor, LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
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
