"""XGBoost's JSON and UBJSON formats."""

import json
from typing import Any

import numpy as np
import polars as pl
import xgboost

from fairaudit.errors import InputError, Problem
from fairaudit.models.explain import Link, log_contributions, mean_leaf_depth, tree_shap_rows, unknown_scale
from fairaudit.models.formats import Request
from fairaudit.models.formats.features import Feature, encode, in_chunks, matrix
from fairaudit.models.formats.names import resolve, unnamed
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
# The first tree's step on the log scale: row sampling explains the first, and only an offset the second.
SAMPLING_STEP, OFFSET_STEP = 0.15, 0.3


def _trees(learner: dict[str, Any]) -> list[dict[str, Any]]:
    booster = learner["gradient_booster"]
    return list(booster.get("gbtree", booster)["model"].get("trees", []))


def _trained_on_offset(learner: dict[str, Any], place: str) -> bool:
    """Whether `base_margin` took the intercept's place in training. The file keeps the intercept anyway.

    The intercept is the mean of the target, so a first tree that starts from it has nothing to correct
    at its root. One that starts from an offset has the whole rate to make up.
    """
    if "offset" in learner["attributes"]:
        return str(learner["attributes"]["offset"]).casefold() in ("true", "yes", "1")
    settings, trees = learner["learner_model_param"], _trees(learner)
    # The brackets mark a file from 3.1 or later; some earlier intercepts were not the mean.
    from_mean = settings.get("boost_from_average") == "1" and settings["base_score"].startswith("[")
    if not (from_mean and trees and LINKS[learner["objective"]["name"]] == "log"):
        return False
    step = abs(trees[0]["base_weights"][0])
    if SAMPLING_STEP < step < OFFSET_STEP:
        cause = "The file does not show whether the model was trained on an offset (`base_margin`)."
        remedy = "Call `booster.set_attr(offset='true')`, or 'false', and save it again."
        raise InputError(Problem(place, cause, remedy))
    return bool(step >= OFFSET_STEP)


class XGBoostModel:
    def __init__(self, request: Request) -> None:
        path, columns, place = request.path, request.columns, request.place
        content = path.read_bytes()
        remedy = "Save it again with `booster.save_model('model.json')`."
        if not content.lstrip().startswith(b"{"):
            raise InputError(
                Problem(place, f"{path.name} is not an XGBoost model in JSON or UBJSON.", remedy)
            )
        try:
            self._booster = booster = xgboost.Booster(model_file=bytearray(content))
        except (xgboost.core.XGBoostError, UnicodeDecodeError) as error:
            raise InputError(Problem(place, f"XGBoost cannot read {path.name}.", remedy)) from error
        learner = json.loads(booster.save_raw("json"))["learner"]
        objective = learner["objective"]["name"]
        if learner["learner_model_param"].get("num_target", "1") != "1":
            raise unknown_scale(f"{objective} with several outputs", place)
        if objective not in LINKS:
            raise unknown_scale(objective, place)
        if not booster.feature_names:
            raise unnamed(place)
        self.inputs = resolve(booster.feature_names, columns, place)
        self._place, self._link = place, LINKS[objective]
        self._offset = _trained_on_offset(learner, place)
        trees = _trees(learner)
        # A Booster goes on past the best round, where the scikit-learn wrapper stops.
        best = booster.attr("best_iteration")
        self._rounds = (0, int(best) + 1 if best and trees else 0)
        categories = booster.get_categories(export_to_arrow=True) if trees else None
        stored = categories.to_arrow() if categories and not categories.empty() else []
        levels = {name: values.to_pylist() for name, values in stored if values is not None}
        self._features = [
            Feature(column, levels.get(name))
            for name, column in zip(booster.feature_names, self.inputs, strict=True)
        ]
        self.explain_rows = tree_shap_rows(
            [tree["left_children"].count(-1) for tree in trees],
            [mean_leaf_depth(tree["left_children"], tree["right_children"]) for tree in trees],
        )

    def _predict(self, encoded: pl.DataFrame, *, shap: bool = False) -> Floats:
        rows = xgboost.DMatrix(
            matrix(encoded),
            feature_names=self._booster.feature_names,
            feature_types=self._booster.feature_types,
            enable_categorical=True,
            # The log of one year.
            base_margin=np.zeros(encoded.height) if self._offset else None,
        )
        return self._booster.predict(rows, iteration_range=self._rounds, pred_contribs=shap)

    def predict(self, frame: pl.DataFrame) -> Floats:
        return in_chunks(encode(frame, self._features, self._place), self._predict)

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        shap = self._predict(encode(frame, self._features, self._place), shap=True)
        return log_contributions(shap, self._link, self.inputs, self._place)
