"""A format 1 export does not say whether its XGBoost model had an offset. Its audit inferred that."""

from fairaudit.models.formats import require
from fairaudit.spec.schema import ModelSpec

LOG_LINKS = ("count:poisson", "reg:gamma", "reg:tweedie")
OFFSET_STEP = 0.3  # the first tree's step from which that audit took the model to have one


def as_audited(entry: ModelSpec, place: str) -> ModelSpec:
    """With the offset that gave the prices in its pack. A later export always states it."""
    if entry.xgboost is None or entry.offset is not None:
        return entry
    require("xgboost", place)
    from fairaudit.models.formats.xgboost_file import first_step, read_booster, stated_offset

    learner = read_booster(entry.xgboost, place)[1]
    inferred = learner["objective"]["name"] in LOG_LINKS and (first_step(learner) or 0) >= OFFSET_STEP
    stated = stated_offset(learner)
    return entry.model_copy(update={"offset": inferred if stated is None else stated})
