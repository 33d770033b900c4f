import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from threadpoolctl import threadpool_limits

from fairaudit.errors import InputError
from fairaudit.models.formats import features as encoding


@pytest.fixture
def train(training, tmp_path):
    def train(features=training[0], target=training[1], rounds=15, dataset=None, **settings):
        settings = {"objective": "gamma", "verbose": -1, "num_threads": 1, "num_leaves": 12, **settings}
        booster = lightgbm.train(settings, lightgbm.Dataset(features, target, **(dataset or {})), rounds)
        booster.save_model(tmp_path / "model.txt")
        return booster, tmp_path / "model.txt"

    return train


@pytest.mark.parametrize(
    "settings",
    [
        {"objective": "gamma"},
        {"objective": "poisson"},
        {"objective": "tweedie"},
        {"objective": "regression"},
        {"objective": "regression", "reg_sqrt": True},
        {"objective": "quantile"},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7},
    ],
    ids=str,
)
def test_scores_equal_the_library(train, training, load, agrees, settings):
    booster, path = train(**settings)
    model = load(lightgbm=path)
    assert model.inputs == ("driver age", "region", "claims", "group", "garaged")
    agrees(model, booster.predict(training[0]))


@pytest.mark.parametrize("ordered", [["region"], ["group"], ["region", "group", "garaged"]])
def test_ordered_categories_find_their_levels(train, training, load, agrees, ordered):
    features = training[0].assign(**{name: training[0][name].cat.as_ordered() for name in ordered})
    booster, path = train(features)
    agrees(load(lightgbm=path), booster.predict(features))


def test_integer_codes_beside_an_ordered_category(train, training, load, agrees):
    features = training[0][["claims", "group"]].assign(group=training[0]["group"].cat.as_ordered())
    booster, path = train(features, dataset={"categorical_feature": ["claims"]})
    agrees(load(lightgbm=path), booster.predict(features))


def test_levels_that_fit_two_columns_are_refused(train, training, load):
    claims = training[0]["claims"]
    _, path = train(pd.DataFrame({"a": claims, "b": pd.Categorical(claims[::-1], [2, 0, 1], ordered=True)}))
    with pytest.raises(InputError, match="does not say which columns"):
        load(["a", "b"], lightgbm=path).predict(pl.DataFrame({"a": [0, 1, 2], "b": [0, 1, 2]}))


def test_unseen_integer_codes_are_counted_and_many_are_refused(train, training, audit, book):
    _, path = train(training[0][["claims"]], dataset={"categorical_feature": ["claims"]})
    with pytest.raises(InputError, match="'claims' has levels that the model has never seen: '3"):
        audit({"m": {"lightgbm": path}}, claims=book["claims"] + 1)
    assert audit(
        {"m": {"lightgbm": path}}, claims=book["claims"].clone().scatter(range(15), 77)
    ).unlisted == {"claims": 15}
    assert audit({"m": {"lightgbm": path}}).unlisted == {}


def test_a_file_from_a_later_major_version_is_refused(train, load):
    _, path = train()
    path.write_text(path.read_text().replace("version=v4", "version=v9"))
    with pytest.raises(InputError, match="from LightGBM 9"):
        load(lightgbm=path)


def test_spelling_and_types_of_the_book_do_not_matter(train, training, load, agrees, book):
    booster, path = train()
    frame = book.with_columns(
        region=" " + pl.col("region").cast(pl.String).str.to_uppercase(),
        group=pl.col("group").cast(pl.String).cast(pl.Float64),
        garaged=pl.col("garaged") == "true",
        claims=pl.col("claims").cast(pl.String).cast(pl.Categorical),
    ).rename({"driver age": "Driver Age"})
    agrees(load(frame.columns, lightgbm=path), booster.predict(training[0]), frame)


def test_unseen_levels_are_counted_over_the_whole_book(train, load, book, monkeypatch):
    monkeypatch.setattr(encoding, "CHUNK_CELLS", 500)
    frame = book.with_columns(region=pl.lit("Wales"), claims=pl.lit("many"))
    with pytest.raises(InputError) as caught:
        load(lightgbm=train()[1]).predict(frame)
    unseen, text = (problem.cause for problem in caught.value.problems)
    assert unseen == "Column 'region' has levels that the model has never seen: 'Wales' (1,500 rows)."
    assert text == "The model takes 'claims' as a number, but the book has 'many' (1,500 rows)."


def test_chunks_and_threads_change_no_score(train, load, book, monkeypatch):
    model = load(lightgbm=train()[1])
    whole = model.predict(book)
    monkeypatch.setattr(encoding, "CHUNK_CELLS", 999)
    with threadpool_limits(1):
        np.testing.assert_array_equal(model.predict(book), whole)


def test_a_model_trained_on_an_offset_gives_annual_rates(train, training, load, book):
    _, cost, exposure = training
    counts = np.random.default_rng(1).poisson(cost / 1000 * exposure)
    _, path = train(
        target=counts,
        rounds=60,
        objective="poisson",
        learning_rate=0.3,
        dataset={"init_score": np.log(exposure)},
    )
    assert load(lightgbm=path).predict(book) @ exposure == pytest.approx(counts.sum(), rel=0.02)


def test_windows_line_endings_are_read(train, training, load, agrees):
    booster, path = train()
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    agrees(load(lightgbm=path), booster.predict(training[0]))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content[: content.index(b"feature_importances")],
        lambda content: content[:-20],
        lambda content: content.replace(b"leaf_value=", b"leaf=", 1),
        lambda content: b"\x80\x04" + content,
        lambda content: b"",
    ],
)
def test_a_damaged_file_is_refused(train, load, damage):
    _, path = train()
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"model\.txt"):
        load(lightgbm=path)


def test_a_classifier_is_refused(train, training, load):
    with pytest.raises(InputError, match="objective is 'binary"):
        load(lightgbm=train(target=training[1] > 200, objective="binary")[1])


def test_a_custom_objective_is_refused(train, load):
    _, path = train(objective=lambda score, data: (score - data.get_label(), np.ones(len(score))))
    with pytest.raises(InputError, match="objective is 'custom'"):
        load(lightgbm=path)


def test_a_model_without_names_is_refused(train, training, load):
    with pytest.raises(InputError, match="no feature names"):
        load(lightgbm=train(training[0][["claims"]].to_numpy())[1])


def test_a_missing_input_gets_a_suggestion(train, load):
    with pytest.raises(InputError, match="Did you mean 'regions'"):
        load(["driver age", "regions", "claims", "group", "garaged"], lightgbm=train()[1])


def test_bigger_models_explain_fewer_rows(train, load):
    small = load(lightgbm=train()[1]).explain_rows
    large = load(lightgbm=train(rounds=100, num_leaves=63, min_data_in_leaf=5)[1]).explain_rows
    assert 1_000 <= large < small == 20_000


def test_linear_trees_score_but_do_not_explain(train, training, load, book):
    booster, path = train(linear_tree=True)
    model = load(lightgbm=path)
    np.testing.assert_allclose(model.predict(book), booster.predict(training[0]), rtol=1e-6)
    assert model.explain_rows == 0
