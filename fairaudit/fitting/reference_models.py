"""`fit: gbm` and `fit: glm`: reference models that the audit fits itself, blind to the attributes."""

from dataclasses import dataclass

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.experience.capping import losses_for
from fairaudit.experience.losses import Losses
from fairaudit.fitting.design import Design
from fairaudit.fitting.learner import Learner, fit_learner, paid_counts
from fairaudit.models.interface import Scored
from fairaudit.portfolio.book import Coding, Portfolio
from fairaudit.portfolio.encode import encode
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Codes, Floats


@dataclass(frozen=True)
class FittedModel:
    learner: Learner
    codings: tuple[Coding, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.learner.factors

    @property
    def explain_rows(self) -> int:
        return 8_000 if any(self.learner.trees) else 100_000

    def _codes(self, frame: pl.DataFrame) -> dict[str, Codes]:
        return {coding.name: encode(coding, frame[coding.name]) for coding in self.codings}

    def predict(self, frame: pl.DataFrame) -> Floats:
        return self.learner.predict(self._codes(frame))

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        return self.learner.contributions(self._codes(frame))


def claims_to_fit(name: str, spec: Spec, portfolio: Portfolio, design: Design) -> Losses:
    """Raises if the book cannot give that model."""
    model = spec.models[name]
    losses, place = losses_for(portfolio, model.predicts), spec.where("models", name, "fit")
    if losses is None:
        cause = f"The audited rows have no claims from which to fit a {model.predicts} model."
        raise InputError(Problem(place, cause, "Check the claim columns, or give a price column."))
    if not design.blind:
        cause = "Every factor is a protected attribute, so there is nothing to fit on."
        raise InputError(Problem(place, cause, "List other factors, or mark the attribute as permitted."))
    return losses


def fit_models(spec: Spec, portfolio: Portfolio, design: Design) -> dict[str, Scored]:
    fitted = {}
    for name, model in spec.models.items():
        if model.fit is None:
            continue
        losses = claims_to_fit(name, spec, portfolio, design)
        total, counts = float(losses.actual.sum()), paid_counts(portfolio, model.predicts)
        learner, price = fit_learner(
            design, design.blind, losses.capped, losses.volume, total, trees=model.fit == "gbm", counts=counts
        )
        codings = tuple(portfolio.factors[factor].coding for factor in design.blind)
        fitted[name] = Scored(name, FittedModel(learner, codings), model.predicts, price, out_of_fold=True)
    return fitted
