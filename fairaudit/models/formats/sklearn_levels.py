"""What a fitted scikit-learn pipeline does with each raw column: drops it, or encodes which levels."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import joblib
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer


@dataclass
class Usage:
    read: set[str] = field(default_factory=set)
    imputed: set[str] = field(default_factory=set)
    levels: dict[str, list[Any]] = field(default_factory=dict)
    categorical: set[str] = field(default_factory=set)  # must arrive as pandas categories
    traced: list[Any] = field(default_factory=list)  # the encoders whose inputs are all raw columns


def _is_glum(step: Any) -> bool:
    return hasattr(step, "term_names_")


def input_names(step: Any) -> list[str]:
    """The columns that it was fitted on; none if that was an array."""
    if hasattr(step, "feature_names_in_"):
        return list(step.feature_names_in_)
    if isinstance(step, Pipeline):
        return input_names(step[0])
    if hasattr(step, "best_estimator_"):
        return input_names(step.best_estimator_)
    if hasattr(step, "X_model_spec_"):
        return sorted(map(str, step.X_model_spec_.required_variables))
    return list(dict.fromkeys(step.term_names_)) if _is_glum(step) and step.term_names_[0] != "_col_0" else []


def _glum_levels(step: Any) -> dict[str, list[Any]]:
    if not hasattr(step, "X_model_spec_"):
        return dict(step.categorical_levels_)
    states = step.X_model_spec_.encoder_state
    levels = {}
    for factor, (_, state) in states.items():
        plain = re.fullmatch(r"C\((\w+)(?:,.*)?\)|([^()]+)", factor)
        name = (plain[1] or plain[2]) if plain else None
        # A column that is also in a spline has to stay a number.
        if name and "categories" in state and sum(name in re.findall(r"\w+", each) for each in states) <= 1:
            levels[name] = list(state["categories"])
    return levels


def trace(step: Any, given: Mapping[str, str], usage: Usage) -> dict[str, str]:
    """Record in `usage` what a step does, and return the columns that leave it with their values intact.

    `given` and the result hold each such column's raw name, by its name at that point.
    """
    if isinstance(step, Pipeline):
        for _, each in step.steps:
            given = trace(each, given, usage)
        return dict(given)
    if isinstance(step, TransformedTargetRegressor):
        return trace(step.regressor_, given, usage)
    if hasattr(step, "best_estimator_"):
        return trace(step.best_estimator_, given, usage)
    if isinstance(step, ColumnTransformer):
        return _trace_branches(step, given, usage)
    if isinstance(step, FeatureUnion):
        for _, each in step.transformer_list:
            trace(each, given, usage)
        return {}
    if step is None or step == "passthrough" or (isinstance(step, FunctionTransformer) and step.func is None):
        return dict(given)
    usage.read |= set(given.values())
    if isinstance(step, SimpleImputer):
        usage.imputed |= set(given.values())
        return dict(given)
    if _is_glum(step):
        known = {given[name]: levels for name, levels in _glum_levels(step).items() if name in given}
        usage.levels |= known
        usage.categorical |= set(known)
        usage.imputed |= set(
            known
        )  # glum refuses a missing level itself, unless it was told how to score one
    elif hasattr(step, "categories_"):
        names = list(getattr(step, "feature_names_in_", given))
        if len(names) == len(step.categories_):
            usage.traced += [step] * all(name in given for name in names)
            for name, levels in zip(names, step.categories_, strict=True):
                if name in given:
                    usage.levels.setdefault(given[name], levels.tolist())
    elif getattr(step, "is_categorical_", None) is not None and hasattr(step, "feature_names_in_"):
        # Histogram boosting encodes its own categories, and shows their levels nowhere in public.
        names = step.feature_names_in_[step.is_categorical_]
        encoder = step._preprocessor.named_transformers_["encoder"]
        for name, levels in zip(names, encoder.categories_, strict=True):
            if name in given:
                usage.levels.setdefault(given[name], levels.tolist())
    return {}


def _trace_branches(step: ColumnTransformer, given: Mapping[str, str], usage: Usage) -> dict[str, str]:
    intact = {}
    for label, branch, _ in step.transformers_:
        # A dropped or empty branch was never fitted, and so has no names.
        names = getattr(branch, "feature_names_in_", ())
        columns = {name: given[name] for name in names if name in given}
        usage.read |= set(columns.values())
        for name, raw in (trace(branch, columns, usage) if columns else {}).items():
            intact[f"{label}__{name}" if step.verbose_feature_names_out else name] = raw
    return intact


def encoders(step: Any) -> Iterator[Any]:
    """Every fitted encoder of categories, however deep."""
    if isinstance(step, BaseEstimator) and hasattr(step, "categories_"):
        yield step
    elif isinstance(step, BaseEstimator):
        yield from encoders([value for name, value in vars(step).items() if not name.startswith("_")])
    elif isinstance(step, list | tuple):
        for each in step:
            yield from encoders(each)


@contextmanager
def watching(watched: Sequence[Any]) -> Iterator[list[str]]:
    """Collects the values that reach these encoders and that they don't know, which most would ignore."""
    unseen: list[str] = []

    def transform(encoder: Any, rows: Any) -> Any:
        for (_, values), levels in zip(pd.DataFrame(rows).items(), encoder.categories_, strict=False):
            known = values.isin(levels) | (values.isna() & pd.isna(levels).any())
            unseen.extend(map(str, values[~known]))
        return type(encoder).transform(encoder, rows)

    for encoder in watched:
        encoder.transform = partial(transform, encoder)
    try:
        with joblib.parallel_config(backend="sequential"):
            yield unseen
    finally:
        for encoder in watched:
            vars(encoder).pop("transform", None)
