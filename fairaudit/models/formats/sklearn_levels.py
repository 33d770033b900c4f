"""What a fitted scikit-learn pipeline does with each raw column: drops it, or encodes which levels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer


@dataclass
class Usage:
    read: set[str] = field(default_factory=set)
    imputed: set[str] = field(default_factory=set)
    levels: dict[str, list[Any]] = field(default_factory=dict)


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
    if step is None or step == "passthrough" or (isinstance(step, FunctionTransformer) and step.func is None):
        return dict(given)
    usage.read |= set(given.values())
    if isinstance(step, SimpleImputer):
        usage.imputed |= set(given.values())
        return dict(given)
    if hasattr(step, "categories_"):
        names = list(getattr(step, "feature_names_in_", given))
        if len(names) == len(step.categories_):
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
