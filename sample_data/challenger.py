"""The motor book's challenger: a small LightGBM model, trained as an analyst would train it."""

import lightgbm
import pandas as pd
import polars as pl

from .motor import FACTORS, motor_book

TRAINING_POLICIES = 400_000
TRAINING_SEED = 2024  # another draw than the audited book's, so that its scores are out of sample


def features(book: pl.DataFrame) -> pd.DataFrame:
    return book.select(FACTORS).to_pandas().apply(_unordered)


def _unordered(column: pd.Series) -> pd.Series:
    # An Enum reaches pandas as an ordered category, which LightGBM would split as a number.
    return column.cat.as_unordered() if column.dtype == "category" else column


def train_challenger() -> lightgbm.Booster:
    book = motor_book(TRAINING_POLICIES, TRAINING_SEED)
    rate = (book["claim_amount"] / book["exposure"]).to_numpy()
    settings = {
        "objective": "tweedie",
        "tweedie_variance_power": 1.3,
        "learning_rate": 0.12,
        "num_leaves": 8,
        "min_data_in_leaf": 2000,
        "deterministic": True,
        "force_row_wise": True,
        "num_threads": 1,
        "verbose": -1,
    }
    return lightgbm.train(
        settings, lightgbm.Dataset(features(book), rate, weight=book["exposure"].to_numpy()), 60
    )
