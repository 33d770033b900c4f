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
# A material difference in each objective. The group's is the firm's amber threshold for a price gap.
MATERIAL_GINI = 0.01  # one point, about what adding a useful rating factor gains
MATERIAL_SHARE = 0.10  # of the book, moved by more than the tolerance
MATERIAL_SLOPE = 0.10  # of the audited price's Lipschitz estimate


def material_differences(audited: Floats, price_gap: float) -> Floats:
    """The scale of each objective, given the audited price's scores."""
    return np.array([MATERIAL_GINI, price_gap, MATERIAL_SHARE, *(MATERIAL_SLOPE * audited[3:])])


def rank_front(scores: Floats, weights: Mapping[str, float], scale: Floats | None = None) -> Ranking:
    """`scores` has a column for each of the first so many objectives. With no `scale`, classical TOPSIS."""
    names = list(OBJECTIVES)[: scores.shape[1]]
    vector = np.array([weights.get(name, 0.0) for name in names])
    return topsis(scores, vector, np.array([name == "accuracy" for name in names]), scale)
