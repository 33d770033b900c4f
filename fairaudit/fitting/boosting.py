"""LightGBM on what an additive fit leaves over: the interactions."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from fairaudit.stats.arrays import Codes, Floats, divide
from fairaudit.stats.interactions import MOST_ROWS, Interaction, find_interactions
from fairaudit.stats.ties import rounded

if TYPE_CHECKING:
    from lightgbm import Booster

WIDEST = 101  # trees overfit a factor with more levels, so those stay with the additive fit
BOOSTING_ROWS = 150_000
ROUNDS, PATIENCE = 120, 8  # boosting stops after PATIENCE rounds with no gain on the rows held out
# Rounds for each interaction that the screen finds, and those added for one that is all of the variance.
# Free trees may never come back to it, and 15 rounds leave 0.75¹⁵ of it, or about 1%.
LEAD_IN, FULL_LEAD_IN = 3, 12
# What trees are given is rounded to this many bits, or 0.01%. One split that goes another way changes every
# later tree, and with so coarse a grid the last bit of an input all but never reaches them.
BITS = 14


def boosting_sample(rate: Floats) -> tuple[Codes, Floats]:
    """Rows to fit on, and how many each stands for. Claims are rare, so they get up to half the places."""
    claimed = np.flatnonzero(rate)
    if len(rate) <= BOOSTING_ROWS or 2 * len(claimed) > len(rate):
        return np.arange(min(len(rate), BOOSTING_ROWS)), np.ones(min(len(rate), BOOSTING_ROWS))
    taken = claimed[: BOOSTING_ROWS // 2]
    others = np.flatnonzero(rate == 0)[: BOOSTING_ROWS - len(taken)]
    rows = np.sort(np.r_[taken, others])
    per_claim, per_other = len(claimed) / max(len(taken), 1), (len(rate) - len(claimed)) / len(others)
    return rows, np.where(rate[rows] > 0, per_claim, per_other)


def features(columns: Sequence[Codes] | Codes, shapes: Sequence[tuple[int, bool]]) -> Floats:
    matrix = np.zeros((len(columns[0]), len(shapes)))
    for j, (size, ordered) in enumerate(shapes):
        if size <= WIDEST:
            matrix[:, j] = np.where(columns[j] == size - 1, np.nan, columns[j]) if ordered else columns[j]
    return matrix


@lru_cache(maxsize=64)
def booster(text: str) -> "Booster":
    from lightgbm import Booster

    return Booster(model_str=text)


def _coarse(values: Floats) -> Floats:
    """Relative to the typical size too, since a residual near nil is the difference of larger figures."""
    step = 2.0 ** (np.frexp(rounded(np.nanmean(abs(values), keepdims=True)))[1] - BITS)
    return rounded(np.round(values / step) * step, BITS)


def _screen(
    matrix: Floats, nominal: list[int], residual: Floats, weight: Floats, noisy: bool
) -> list[Interaction]:
    """The interactions among the columns of `matrix`. Claims are too `noisy` to show more than a pair."""
    codes = [np.unique(column, return_inverse=True)[1] for column in matrix[:MOST_ROWS].T]
    shapes = [(int(column.max()) + 1, j not in nominal) for j, column in enumerate(codes)]
    return find_interactions(codes, shapes, residual[None, :MOST_ROWS], weight[:MOST_ROWS], noisy)[0]


def _lead_in(found: Sequence[Interaction], columns: int) -> list[list[float]]:
    """For each of the first rounds, 1 for the factors that its tree may use.

    Once the additive fit has the factors' own effects, no first split gains anything, even on the factors
    of a strong interaction. Trees would follow noise, and stop early. Held to those factors, they find it.
    """
    return [
        [float(j in each.factors) for j in range(columns)]
        for each in found
        for _ in range(LEAD_IN + int(FULL_LEAD_IN * each.gain))
    ]


def boost(
    matrix: Floats,
    nominal: list[int],
    y: Floats,
    weight: Floats,
    start: Floats,
    check: Codes,
    objective: str,
    interactions: Sequence[Interaction] | None = None,
) -> str | None:
    """Trees that improve on the linear predictor `start` at the rows `check`, as text; or None.

    The first trees are held to the `interactions`, which are screened for unless they are given.
    """
    import lightgbm

    unchecked = weight > 0
    unchecked[check] = False
    train, check = np.flatnonzero(unchecked), check[weight[check] > 0]
    if len(check) < 200 or not y[train].any():
        return None
    y, weight, start = _coarse(y), rounded(weight, BITS), _coarse(start)
    matrix = np.column_stack([_coarse(c) if (c > np.floor(c)).any() else c for c in matrix.T])
    noisy = objective == "poisson"
    settings = {
        "objective": objective,
        "num_leaves": 8 if noisy else 16,
        "learning_rate": 0.15 if noisy else 0.25,
        "min_data_in_leaf": 200 if noisy else 20,
        "poisson_max_delta_step": 0.3,
        "max_bin": 127,
        # One thread for each fit: the folds run side by side, and the core count changes nothing.
        "num_threads": 1,
        "deterministic": True,
        "force_row_wise": True,
        "verbosity": -1,
    }
    fitting, checking = (
        lightgbm.Dataset(matrix[r], y[r], weight=weight[r], init_score=start[r], categorical_feature=nominal)
        for r in (train, check)
    )
    if interactions is None:
        fitted, variance = (np.exp(start),) * 2 if noisy else (start, np.ones(len(y)))
        working = divide(y - fitted, variance, 0)[train], (weight * variance)[train]
        interactions = _screen(matrix[train], nominal, *working, noisy)
    lead_in = _lead_in(interactions, matrix.shape[1])
    allowed = (lead_in + [[1.0] * matrix.shape[1]] * ROUNDS)[:ROUNDS]
    callbacks: list[Callable[..., None]] = [
        lightgbm.reset_parameter(feature_contri=allowed),
        lightgbm.early_stopping(PATIENCE + len(lead_in), verbose=False),
    ]
    trees = lightgbm.train(settings, fitting, ROUNDS, [checking.set_reference(fitting)], callbacks=callbacks)
    return trees.model_to_string() if trees.best_iteration > 2 else None
