"""What the formats share in explaining a price: the log scale, and how many rows to afford."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import exprel

from fairaudit.errors import InputError, Problem
from fairaudit.models.interface import Model
from fairaudit.stats.arrays import Floats

Link = Literal["log", "identity", "sqrt"]

FEWEST_ROWS, MOST_ROWS = 1_000, 20_000
# TreeSHAP takes about leaves x depth² steps for a tree and a row; two cores do this many in 1.5 s.
TREE_SHAP_STEPS = 1.2e9
# A tenth of a percent of the price: above single precision's error, and far below any threshold.
LARGEST_REMAINDER = 1e-3


def mean_leaf_depth(left: Sequence[int], right: Sequence[int]) -> float:
    """From each node's children, where a negative child ends a branch."""
    depths, level, depth = [], [0] if left else [], 0
    while level:
        depth += 1
        children = [child for node in level for child in (left[node], right[node])]
        depths += [depth for child in children if child < 0]
        level = [child for child in children if child >= 0]
    return sum(depths) / max(len(depths), 1)


def tree_shap_rows(leaves: Sequence[int], depths: Sequence[float]) -> int:
    """From the model's size and not from a clock, so that every machine explains the same rows."""
    steps = sum(count * (depth + 1) ** 2 for count, depth in zip(leaves, depths, strict=True))
    return int(np.clip(round(TREE_SHAP_STEPS / max(steps, 1), -2), FEWEST_ROWS, MOST_ROWS))


def logarithmic_mean(a: Floats, b: Floats) -> Floats:
    """(a - b) / (log a - log b), which turns a change in money into a change in log price."""
    return b * exprel(np.log(a / b))


def log_contributions(shap: Floats, link: Link, inputs: Sequence[str], place: str) -> dict[str, Floats]:
    """From a library's SHAP values, which are on the link scale with the base value last."""
    shap = np.asarray(shap, dtype=np.float64)
    values, base = shap[:, :-1], shap[:, -1]
    if link != "log":
        score = shap.sum(axis=1)
        if (base <= 0).any() or (score <= 0).any():
            cause = "The model's mean score, or one of its scores, is not above zero, so it has no log."
            raise InputError(Problem(place, cause, "Give a model of the whole price, not of a residual."))
        values = values * ((2 if link == "sqrt" else 1) / logarithmic_mean(score, base))[:, None]
    contributions: dict[str, Floats] = {}
    for name, column in zip(inputs, values.T, strict=True):
        contributions[name] = contributions.get(name, 0.0) + column
    return contributions


def checked_contributions(model: Model, frame: pl.DataFrame) -> dict[str, Floats] | None:
    """None unless they sum to the log price less a constant, as CatBoost's don't for uneven trees."""
    # A peril that is nil for some policies has no log.
    with np.errstate(all="ignore"):
        contributions = model.contributions(frame)
        remainder = np.log(model.predict(frame)) - sum(contributions.values())
        return contributions if np.ptp(remainder) < LARGEST_REMAINDER else None


def unknown_scale(objective: str, place: str) -> InputError:
    cause = f"The model's objective is '{objective}', whose output is not known to be a price."
    remedy = "Give a regression with a built-in objective, or give the model's annual rates as a `column`."
    return InputError(Problem(place, cause, remedy))
