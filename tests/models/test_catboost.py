import numpy as np
import polars as pl
import pytest

from fairaudit.errors import InputError
from fairaudit.models.explain import checked_contributions

catboost = pytest.importorskip("catboost")


@pytest.fixture
def features(training):
    regions = training[0]["region"].astype(object).fillna("Missing")
    return training[0].assign(region=regions, group=training[0]["group"].astype(int)).astype({"garaged": str})


@pytest.fixture
def train(features, training, tmp_path):
    def train(loss="Poisson", target=training[1] / 300, **settings):
        settings |= {"loss_function": loss, "iterations": 25, "depth": 4, "learning_rate": 0.2}
        model = catboost.CatBoost({**settings, "verbose": 0, "thread_count": 1, "allow_writing_files": False})
        model.fit(features, target, cat_features=["region", "group", "garaged"])
        model.save_model(str(tmp_path / "model.cbm"))
        return model, tmp_path / "model.cbm"

    return train


@pytest.mark.parametrize(
    ("loss", "scale"),
    [("Poisson", "Exponent"), ("Tweedie:variance_power=1.5", "Exponent"), ("RMSE", "RawFormulaVal")],
)
def test_scores_equal_the_library(train, features, load, agrees, loss, scale):
    model, path = train(loss)
    agrees(load(catboost=path), model.predict(features, prediction_type=scale))


@pytest.mark.parametrize("one_hot_max_size", [2, 10])
def test_the_spelling_of_the_book_does_not_matter(train, features, load, agrees, book, one_hot_max_size):
    model, path = train(one_hot_max_size=one_hot_max_size)
    frame = book.with_columns(
        region=pl.col("region").cast(pl.String).str.to_uppercase(),
        group=pl.col("group").cast(pl.String).cast(pl.Float64),
    )
    agrees(load(catboost=path), model.predict(features, prediction_type="Exponent"), frame)


def test_unseen_levels_are_refused(train, load, book):
    with pytest.raises(InputError, match=r"'region' has levels .*: 'Wales' \(1,500 rows\)"):
        load(catboost=train()[1]).predict(book.with_columns(region=pl.lit("Wales")))


def test_new_levels_of_a_one_hot_feature_are_counted_or_refused(train, audit, book):
    regions = book["region"].cast(pl.String).scatter(range(15), "Wales")
    assert audit({"m": {"catboost": train(one_hot_max_size=10)[1]}}, region=regions).unlisted["region"] >= 15
    with pytest.raises(InputError, match=r"'region' has levels .*'Wales'"):
        audit({"m": {"catboost": train(one_hot_max_size=5)[1]}}, region=regions)


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise", "Lossguide"])
def test_contributions_are_used_only_if_they_add_up(train, load, book, policy):
    model = load(catboost=train(grow_policy=policy)[1])
    rows = book.head(200)
    remainder = np.ptp(np.log(model.predict(rows)) - sum(model.contributions(rows).values()))
    assert (checked_contributions(model, rows) is None) == (remainder > 1e-3)
    assert policy != "SymmetricTree" or remainder < 1e-9


def test_a_classifier_is_refused(train, training, load):
    with pytest.raises(InputError, match="objective is 'Logloss'"):
        load(catboost=train("Logloss", (training[1] > 200).astype(int))[1])


def test_a_damaged_file_is_refused(train, load):
    _, path = train()
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match=r"CatBoost .* cannot read"):
        load(catboost=path)
