"""The audit's own estimators: the learner, the propensity, the best estimate and the attribution."""
