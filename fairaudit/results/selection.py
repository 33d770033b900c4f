"""The objectives of the front, and the pick from a table of it."""

from collections.abc import Mapping

import numpy as np

from fairaudit.stats.arrays import Floats
from fairaudit.stats.topsis import Ranking, topsis

# Each weight in the spec, and the column that it weighs.
OBJECTIVES = {
    "accuracy": "gini",
    "group": "group_unfairness",
    "counterfactual": "counterfactual_unfairness",
    "lipschitz": "lipschitz",
}
DEFAULT_WEIGHTS = {"accuracy": 0.5, "group": 0.3, "counterfactual": 0.2}


def rank_front(scores: Floats, weights: Mapping[str, float], min_max: bool = False) -> Ranking:
    """`scores` has a column for each of the first so many objectives."""
    names = list(OBJECTIVES)[: scores.shape[1]]
    vector = np.array([weights.get(name, 0.0) for name in names])
    return topsis(scores, vector, np.array([name == "accuracy" for name in names]), min_max)
