"""XGBoost's JSON and UBJSON formats."""

from collections.abc import Iterator
from copy import copy

import numpy as np
import polars as pl
import xgboost

from fairaudit.errors import Problem
from fairaudit.models.explain import Link, log_contributions, mean_leaf_depth, tree_shap_rows, unknown_scale
from fairaudit.models.formats import Request
from fairaudit.models.formats.features import Feature, distinct, encode, in_chunks, matrix, other_codes
from fairaudit.models.formats.names import resolve, unnamed
from fairaudit.models.formats.xgboost_file import (
    NO_STEP,
    first_step,
    newer_than_library,
    read_booster,
    shows_no_offset,
    stated_offset,
    tree_model,
)
from fairaudit.models.formats.xgboost_levels import codes_in_splits, stored_levels
from fairaudit.models.interface import Readings
from fairaudit.stats.arrays import Floats

LINKS: dict[str, Link] = {
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "log"),
    **dict.fromkeys(
        (
            "reg:squarederror",
            "reg:squaredlogerror",
            "reg:absoluteerror",
            "reg:pseudohubererror",
            "reg:quantileerror",
        ),
        "identity",
    ),
}
FIRST_WITH_LEVELS = (3, 1)
STAND_INS = (-999.0, -9999.0, -99999.0)  # usual values of `missing`, which the file does not keep


class XGBoostModel:
    def __init__(self, request: Request) -> None:
        self._place = place = request.place
        booster, learner, self._version = read_booster(request.path, place)
        objective = learner["objective"]["name"]
        if learner["learner_model_param"].get("num_target", "1") != "1":
            raise unknown_scale(f"{objective} with several outputs", place)
        if objective not in LINKS:
            raise unknown_scale(objective, place)
        if not booster.feature_names:
            raise unnamed(place)
        self.inputs = resolve(booster.feature_names, request.columns, place)
        self._booster, self._link = booster, LINKS[objective]
        self.offset = stated_offset(learner) if request.entry.offset is None else request.entry.offset
        # Exposure is an offset only under a log link, and never that of a severity that starts from its mean.
        step = first_step(learner)
        severity = request.entry.predicts == "severity" and step is not None and step < NO_STEP
        self._needs_no_offset = self._link != "log" or severity or shows_no_offset(learner)
        model = tree_model(learner)
        trees = model.get("trees", [])
        # A Booster goes on past the best round, where the scikit-learn wrapper stops.
        best = booster.attr("best_iteration")
        self._rounds = (0, int(best) + 1 if best and trees else 0)
        self._stored = model.get("cats", {}).get("enc") or [{"values": []}] * len(self.inputs)
        self._named_codes = codes_in_splits(trees)
        self._features: list[Feature] = []
        self._assumed: list[str] = []
        self.missing = np.nan
        self.explain_rows = tree_shap_rows(
            [tree["left_children"].count(-1) for tree in trees],
            [mean_leaf_depth(tree["left_children"], tree["right_children"]) for tree in trees],
        )

    def _encode(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not self._features:
            for column, stored in zip(self.inputs, self._stored, strict=True):
                labels = sorted(distinct(frame[column]).cast(pl.String)) if stored["values"] else []
                levels, assumed = stored_levels(stored, labels)
                self._features.append(Feature(column, levels))
                self._assumed += [column] * assumed
        return encode(frame, self._features, self._place)

    def _doubts(self) -> Iterator[Problem]:
        if newer := newer_than_library(self._version, self._place):
            yield newer
        if self.offset is None and not self._needs_no_offset:
            cause = "The file does not record whether the model was trained on an offset (`base_margin`)."
            remedy = "Set `offset: true` if that was log exposure, and `offset: false` if there was none."
            yield Problem(self._place, cause, remedy)
        if self._version < FIRST_WITH_LEVELS and self._named_codes:
            column = self.inputs[min(self._named_codes)]
            cause = (
                f"A file from before XGBoost 3.1 does not record which level of '{column}' each code means."
            )
            yield Problem(self._place, cause, "Train it under a later version.")
        for column in self._assumed:
            cause = f"XGBoost left the last levels of '{column}' out of the file, since some have accents."
            yield Problem(self._place, cause, "Train it on levels without accents.")

    def readings(self, frame: pl.DataFrame) -> Readings:
        encoded, models = self._encode(frame), []
        stand_ins = {column.min(): column.name for column in encoded if column.min() in STAND_INS}
        for offset in (False, True) if self.offset is None else (self.offset,):
            for missing in (np.nan, *(value for value in STAND_INS if value in stand_ins)):
                models.append(model := copy(self))
                model.offset, model.missing = offset, missing
        doubts = list(self._doubts())
        for value, name in stand_ins.items():
            cause = f"'{name}' holds {value!s}, and the file does not record whether that was `missing`."
            doubts.append(Problem(self._place, cause, "If it was, blank those values in the book."))
        unlisted = {
            self.inputs[index]: len(other_codes(encoded.to_series(index), codes))
            for index, codes in self._named_codes.items()
            # Of two codes, a split needs to name only one.
            if self._features[index].levels is None and encoded.to_series(index).max() != 1
        }
        return Readings(models, doubts, unlisted)

    def _predict(self, encoded: pl.DataFrame, *, shap: bool = False) -> Floats:
        rows = xgboost.DMatrix(
            matrix(encoded),
            feature_names=self._booster.feature_names,
            feature_types=self._booster.feature_types,
            enable_categorical=True,
            missing=self.missing,
            # The log of one year.
            base_margin=np.zeros(encoded.height) if self.offset else None,
        )
        return self._booster.predict(rows, iteration_range=self._rounds, pred_contribs=shap)

    def predict(self, frame: pl.DataFrame) -> Floats:
        return in_chunks(self._encode(frame), self._predict)

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        shap = self._predict(self._encode(frame), shap=True)
        return log_contributions(shap, self._link, self.inputs, self._place)
