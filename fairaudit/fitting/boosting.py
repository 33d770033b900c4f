"""LightGBM on what an additive fit leaves over: the interactions."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from fairaudit.stats.arrays import Codes, Floats

if TYPE_CHECKING:
    from lightgbm import Booster

WIDEST = 101  # trees overfit a factor with more levels, so those stay with the additive fit
BOOSTING_ROWS = 150_000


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


def boost(
    matrix: Floats, nominal: list[int], y: Floats, weight: Floats, start: Floats, check: Codes, objective: str
) -> str | None:
    """Trees that improve on the linear predictor `start` at the rows `check`, as text; or None."""
    import lightgbm

    train = np.setdiff1d(np.flatnonzero(weight > 0), check)
    check = check[weight[check] > 0]
    if len(check) < 200 or not y[train].any():
        return None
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
        "force_col_wise": True,
        "verbosity": -1,
    }
    fitting, checking = (
        lightgbm.Dataset(matrix[r], y[r], weight=weight[r], init_score=start[r], categorical_feature=nominal)
        for r in (train, check)
    )
    stop = lightgbm.early_stopping(8, verbose=False)
    fitted = lightgbm.train(settings, fitting, 120, [checking.set_reference(fitting)], callbacks=[stop])
    return fitted.model_to_string() if fitted.best_iteration > 2 else None
