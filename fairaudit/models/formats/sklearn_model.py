"""A scikit-learn pipeline that starts from the book's raw columns."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator, is_regressor

from fairaudit.errors import InputError, Problem
from fairaudit.models.explain import FEWEST_ROWS, MOST_ROWS
from fairaudit.models.formats import Request
from fairaudit.models.formats.features import Feature, encode, in_chunks, matrix
from fairaudit.models.formats.names import resolve, unnamed
from fairaudit.models.formats.sklearn_file import read_estimator
from fairaudit.models.formats.sklearn_levels import Usage, trace
from fairaudit.stats.arrays import Floats

BACKGROUND_ROWS = 16
EXPLAINED_CELLS = 24_000  # rows x inputs; each costs two scores for every background row


class SklearnModel:
    def __init__(self, request: Request) -> None:
        pipeline, columns, place = read_estimator(request), request.columns, request.place
        if not (isinstance(pipeline, BaseEstimator) and is_regressor(pipeline)):
            cause = f"The file holds a {type(pipeline).__name__} that is not a regressor."
            raise InputError(
                Problem(place, cause, "Save a fitted pipeline whose `predict` gives annual rates.")
            )
        if not hasattr(pipeline, "feature_names_in_"):
            raise unnamed(place)
        self._pipeline, self._place = pipeline, place
        self._all_names: list[str] = pipeline.feature_names_in_.tolist()
        usage = Usage()
        trace(pipeline, {name: name for name in self._all_names}, usage)
        # A column that the pipeline drops is no input, even if it was there in training.
        self._names = [name for name in self._all_names if name in usage.read]
        self.inputs = resolve(self._names, columns, place)
        self.explain_rows = int(np.clip(EXPLAINED_CELLS // len(self.inputs), FEWEST_ROWS, MOST_ROWS))
        self._features: list[Feature] = []
        self._values: dict[str, np.ndarray] = {}  # by code, with the missing value last
        for name, column in zip(self._names, self.inputs, strict=True):
            if name not in usage.levels:
                self._features.append(Feature(column))
                continue
            levels = [level for level in usage.levels[name] if not pd.isna(level)]
            empty = [level for level in usage.levels[name] if pd.isna(level)]
            self._features.append(Feature(column, levels, takes_missing=bool(empty) or name in usage.imputed))
            self._values[name] = np.array([*levels, empty[0] if empty else np.nan], dtype=object)

    def _predict(self, codes: Floats) -> Floats:
        columns: dict[str, Any] = dict.fromkeys(self._all_names, np.nan)
        for name, values in zip(self._names, codes.T, strict=True):
            columns[name] = values
            if name in self._values:
                levels = pd.Series(
                    self._values[name][np.nan_to_num(values, nan=-1).astype(int)], dtype=object
                )
                # Text stays as objects, since pandas would turn a None that the encoder knows into NaN.
                columns[name] = levels if isinstance(self._values[name][0], str) else levels.infer_objects()
        try:
            scores = np.asarray(self._pipeline.predict(pd.DataFrame(columns)), dtype=np.float64)
            return scores.reshape(len(codes))
        except (ValueError, TypeError, AttributeError) as error:
            cause = f"The pipeline cannot score the book: {str(error).partition(chr(10))[0].rstrip('.')}."
            remedy = "Give the columns as it saw them in training, or give its scores as a `column`."
            raise InputError(Problem(self._place, cause, remedy)) from error

    def predict(self, frame: pl.DataFrame) -> Floats:
        return in_chunks(encode(frame, self._features, self._place), lambda rows: self._predict(matrix(rows)))

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        """Permutation SHAP of the log price: one order and its reverse, which is exact up to pairs."""
        import shap

        codes = matrix(encode(frame, self._features, self._place))
        # A linear model can go below zero on a mix of two real policies, and a log cannot.
        floor = self._predict(codes).min() / 10
        background = codes[np.linspace(0, len(codes) - 1, BACKGROUND_ROWS).astype(int)]

        def mean_log_price(known: Floats) -> Floats:
            mixed = np.where(known > 0, codes[:, None, :], background).reshape(-1, codes.shape[1])
            return np.log(np.maximum(self._predict(mixed), floor)).reshape(len(codes), -1).mean(axis=1)

        # shap calls a model once for each row, and a pipeline is slow to start. So it gets one row, of
        # which inputs are known, and each policy is one output of that row.
        explainer = shap.PermutationExplainer(
            lambda coalitions: np.array([mean_log_price(known) for known in coalitions]),
            lambda mask, row: (mask * row)[None, :],
            seed=0,
        )
        explained = explainer(np.ones((1, len(self.inputs))), max_evals=2 * len(self.inputs) + 1, silent=True)
        return dict(zip(self.inputs, explained.values.reshape(len(self.inputs), -1), strict=True))
