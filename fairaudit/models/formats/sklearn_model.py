"""A scikit-learn pipeline or a glum model, which starts from the book's raw columns."""

import warnings
from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator, is_regressor

from fairaudit.errors import InputError, Problem
from fairaudit.models.explain import FEWEST_ROWS, MOST_ROWS, unknown_scale
from fairaudit.models.formats import Request
from fairaudit.models.formats.features import Feature, encode, in_chunks, listed, matrix
from fairaudit.models.formats.names import resolve, unnamed
from fairaudit.models.formats.sklearn_file import read_estimator
from fairaudit.models.formats.sklearn_inputs import NUMBERS, Input, Kind, possible_kinds
from fairaudit.models.formats.sklearn_levels import Usage, encoders, input_names, trace, watching
from fairaudit.models.interface import Readings
from fairaudit.stats.arrays import Floats

BACKGROUND_ROWS = 16
EXPLAINED_CELLS = 24_000  # rows x inputs; each costs two scores for every background row
TRIAL_ROWS = 500  # on which each column's possible types are tried
AS_TRAINED = "Give the columns as it saw them in training, or give its scores as a `column`."

Kinds = Mapping[str, Kind]


class SklearnModel:
    def __init__(self, request: Request) -> None:
        self._place = place = request.place
        self._pipeline, self._newer = pipeline, _ = read_estimator(request)
        if not (isinstance(pipeline, BaseEstimator) and is_regressor(pipeline)):
            cause = f"The file holds a {type(pipeline).__name__} that is not a regressor."
            raise InputError(
                Problem(place, cause, "Save a fitted pipeline whose `predict` gives annual rates.")
            )
        if "binomial" in str(getattr(pipeline, "family", "")).casefold():
            raise unknown_scale("binomial", place)
        self._all_names = input_names(pipeline)
        if not self._all_names:
            raise unnamed(place)
        self._usage = usage = Usage()
        trace(pipeline, {name: name for name in self._all_names}, usage)
        # These get what another step has made of a column, so only scoring shows what they don't know.
        self._hidden = [each for each in encoders(pipeline) if not any(each is seen for seen in usage.traced)]
        # A column that the pipeline drops is no input, even if it was there in training.
        self._names = [name for name in self._all_names if name in usage.read]
        self.inputs = resolve(self._names, request.columns, place)
        self.explain_rows = int(np.clip(EXPLAINED_CELLS // len(self.inputs), FEWEST_ROWS, MOST_ROWS))
        self._kinds: Kinds | None = None

    def _input(self, name: str, values: pl.Series) -> Input:
        if name not in self._usage.levels:
            return Input.of(values)
        levels = [level for level in self._usage.levels[name] if not pd.isna(level)]
        empty = [level for level in self._usage.levels[name] if pd.isna(level)]
        takes_missing = bool(empty) or name in self._usage.imputed
        return Input(Feature(values.name, levels, takes_missing), *empty[:1])

    def _encode(self, frame: pl.DataFrame) -> tuple[list[Input], pl.DataFrame]:
        inputs = [self._input(name, frame[c]) for name, c in zip(self._names, self.inputs, strict=True)]
        return inputs, encode(frame, [each.feature for each in inputs], self._place)

    def _predict(self, inputs: list[Input], codes: Floats, kinds: Kinds) -> Floats:
        columns: dict[str, Any] = dict.fromkeys(self._all_names, np.nan)
        for name, each, values in zip(self._names, inputs, codes.T, strict=True):
            columns[name] = each.values(values, kinds[name])
        try:
            scores = np.asarray(self._pipeline.predict(pd.DataFrame(columns)), dtype=np.float64)
            return scores.reshape(len(codes))
        except Exception as error:  # its steps are the firm's code, and may raise anything
            cause = f"The pipeline cannot score the book: {str(error).partition(chr(10))[0].rstrip('.')}."
            raise InputError(Problem(self._place, cause, AS_TRAINED)) from error

    def _trial(self, inputs: list[Input], codes: Floats, kinds: Kinds) -> tuple[float, Floats | None]:
        """How many values its encoders would not know, and its scores."""
        with watching(self._hidden) as unseen, warnings.catch_warnings(action="ignore"):
            try:
                scores = self._predict(inputs, codes, kinds)
            except InputError:
                return np.inf, None
        return len(unseen), scores

    def _options(self, frame: pl.DataFrame) -> Iterator[tuple[str, list[Kind]]]:
        for name, column in zip(self._names, self.inputs, strict=True):
            if name in self._usage.levels:
                yield name, ["category" if name in self._usage.categorical else "levels"]
            else:
                yield name, possible_kinds(frame[column])

    def _choose(self, frame: pl.DataFrame) -> tuple[Kinds, dict[str, Kind]]:
        """The types under which it knows every value, and other number types that would change its scores."""
        options = dict(self._options(frame))
        inputs, encoded = self._encode(frame)
        codes = matrix(encoded.head(TRIAL_ROWS))

        def unknown(kinds: Kinds) -> float:
            return self._trial(inputs, codes, kinds)[0]

        kinds = {name: each[0] for name, each in options.items()}
        if unknown(kinds):
            alike = [
                {n: kind if kind in o else o[0] for n, o in options.items()} for kind in ("float64", "text")
            ]
            kinds = min([kinds, *alike], key=unknown)
            for name, each in options.items():
                kinds = min([kinds, *({**kinds, name: k} for k in each if k != kinds[name])], key=unknown)
        scores, rivals = self._trial(inputs, codes, kinds)[1], {}
        for name, each in options.items():
            for kind in each:
                if scores is not None and kind != kinds[name] and {kind, kinds[name]} <= set(NUMBERS):
                    unseen, others = self._trial(inputs, codes, {**kinds, name: kind})
                    if others is not None and not unseen and not np.allclose(others, scores, equal_nan=True):
                        rivals[name] = kind
        return kinds, rivals

    def _with(self, kinds: Kinds) -> "SklearnModel":
        model = copy(self)
        model._kinds = kinds
        return model

    def readings(self, frame: pl.DataFrame) -> Readings:
        kinds, rivals = self._choose(frame)
        if self._hidden:
            with watching(self._hidden) as unseen, warnings.catch_warnings(action="ignore"):
                self._with(kinds).predict(frame)
            if unseen:
                cause = f"An encoder gets levels that it has never seen: {listed(pl.Series(unseen))}."
                raise InputError(Problem(self._place, cause, AS_TRAINED))
        doubts = [self._newer] if self._newer else []
        for name in rivals:
            cause = f"The pipeline scores '{name}' one way as an integer and another as a decimal."
            doubts.append(Problem(self._place, cause, "Have its first step set the column's type."))
        changes = [{}, *({name: kind} for name, kind in rivals.items()), *[rivals] * (len(rivals) > 1)]
        return Readings([self._with({**kinds, **change}) for change in changes], doubts)

    def predict(self, frame: pl.DataFrame) -> Floats:
        if (kinds := self._kinds) is None:
            models = self.readings(frame).models
            if len(models) > 1:
                cause = "The pipeline's scores depend on whether its numbers are integers or decimals."
                raise InputError(Problem(self._place, cause, "Have its first step set each column's type."))
            return models[0].predict(frame)
        inputs, encoded = self._encode(frame)
        return in_chunks(encoded, lambda rows: self._predict(inputs, matrix(rows), kinds))

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        """Permutation SHAP of the log price: one order and its reverse, which is exact up to pairs."""
        import shap

        kinds = self._kinds or self._choose(frame)[0]
        inputs, encoded = self._encode(frame)
        codes = matrix(encoded)
        # A linear model can go below zero on a mix of two real policies, and a log cannot.
        floor = self._predict(inputs, codes, kinds).min() / 10
        background = codes[np.linspace(0, len(codes) - 1, BACKGROUND_ROWS).astype(int)]

        def mean_log_price(known: Floats) -> Floats:
            mixed = np.where(known > 0, codes[:, None, :], background).reshape(-1, codes.shape[1])
            prices = np.maximum(self._predict(inputs, mixed, kinds), floor)
            return np.log(prices).reshape(len(codes), -1).mean(axis=1)

        # shap calls a model once for each row, and a pipeline is slow to start. So it gets one row, of
        # which inputs are known, and each policy is one output of that row.
        explainer = shap.PermutationExplainer(
            lambda coalitions: np.array([mean_log_price(known) for known in coalitions]),
            lambda mask, row: (mask * row)[None, :],
            seed=0,
        )
        explained = explainer(np.ones((1, len(self.inputs))), max_evals=2 * len(self.inputs) + 1, silent=True)
        return dict(zip(self.inputs, explained.values.reshape(len(self.inputs), -1), strict=True))
