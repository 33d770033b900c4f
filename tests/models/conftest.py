"""A small book that is awkward in every way that a model format can get wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairaudit.models.load import load_model, load_with_book
from fairaudit.models.score import score_models
from fairaudit.spec.loader import parse_spec
from fairaudit.spec.schema import ModelSpec

ROWS = 1500


@pytest.fixture(scope="session")
def training():
    """Features, a cost and an exposure. No category is in alphabetical order, and two columns have nulls."""
    rng = np.random.default_rng(0)
    region = rng.choice(["West", "North", "East", "South", None], ROWS, p=[0.3, 0.25, 0.2, 0.2, 0.05])
    features = pd.DataFrame(
        {
            "driver age": np.where(rng.random(ROWS) < 0.05, np.nan, rng.integers(18, 80, ROWS)),
            "region": pd.Categorical(region, ["West", "North", "South", "East"]),
            "claims": rng.integers(0, 3, ROWS),
            "group": pd.Categorical(rng.choice([30, 4, 12], ROWS), [30, 4, 12]),
            "garaged": pd.Categorical(rng.random(ROWS) < 0.4, [True, False]),
        }
    )
    log_cost = (
        5
        + 0.6 * (features["driver age"] < 30)
        + np.array([0.0, 0.4, -0.3, 0.8, 0.2])[features["region"].cat.codes]
        + 0.2 * features["claims"]
        + np.array([0.5, 0.0, 0.2])[features["group"].cat.codes]
        - 0.3 * features["garaged"].astype(bool)
    )
    return features, rng.gamma(20, np.exp(log_cost) / 20), rng.uniform(0.1, 1, ROWS)


@pytest.fixture(scope="session")
def book(training):
    """The same rows as a portfolio holds them: in another column order, with categories as labels."""
    features = training[0]
    regions = [None if pd.isna(region) else region for region in features["region"]]
    return pl.DataFrame(
        {
            "garaged": [str(flag).lower() for flag in features["garaged"]],
            "group": pl.Series([str(group) for group in features["group"]], dtype=pl.Enum(["12", "30", "4"])),
            "unrelated": np.arange(ROWS),
            "claims": features["claims"].to_numpy(),
            "region": pl.Series(regions, dtype=pl.Enum(["East", "North", "South", "Unused", "West"])),
            "driver age": pl.Series(features["driver age"].to_numpy()).fill_nan(None),
        }
    )


@pytest.fixture(scope="session")
def load(book):
    def load(columns=book.columns, allow_pickle=False, **entry):
        return load_model(ModelSpec(**entry), columns, "spec", allow_pickle)

    return load


@pytest.fixture(scope="session")
def agrees(book):
    """Asserts that a model gives these scores, and that its contributions add up to them."""

    def agrees(model, expected, frame=book):
        np.testing.assert_allclose(model.predict(frame), expected, rtol=1e-6)
        np.testing.assert_allclose(model.predict(frame[7]), expected[7:8], rtol=1e-6)
        contributions = model.contributions(frame.head(40))
        assert set(contributions) == set(model.inputs)
        assert np.ptp(np.log(expected[:40]) - sum(contributions.values())) < 2e-5
        assert np.ptp(np.log(expected[:40])) > 0.01

    return agrees


@pytest.fixture
def audit(book, tmp_path):
    """Scores models as a run does. Gives the first, with its prices in the book's order."""

    def audit(models, frame=book, allow_pickle=False, **columns):
        frame = frame.with_columns(
            sex=pl.int_range(pl.len()) % 2, **{n: pl.Series(v) for n, v in columns.items()}
        )
        settings = {"portfolio": {"factors": frame.columns[:1]}, "protected": {"sex": {}}, "models": models}
        spec = parse_spec(settings, tmp_path)
        loaded, portfolio = load_with_book(spec, frame, allow_pickle)
        first = next(iter(score_models(spec, loaded, portfolio, {}).values()))
        return replace(first, price=first.price[np.argsort(portfolio.source_row)])

    return audit
