"""Everything that can be known about a run without fitting: its problems, and what it will not test."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairaudit.checks.sensitivity import FEWEST_CLAIMS
from fairaudit.corrections.cost import METHODS as COST_CORRECTIONS
from fairaudit.corrections.refits import METHODS as REFITS
from fairaudit.experience.prices import Price, prices_for
from fairaudit.fitting.design import Design, design_for
from fairaudit.fitting.reference_models import claims_to_fit
from fairaudit.models.interface import Scored
from fairaudit.models.load import load_with_book
from fairaudit.models.score import score_models
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.records import NotTested
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Floats


@dataclass(frozen=True)
class Preflight:
    portfolio: Portfolio
    scored: Mapping[str, Scored]
    not_tested: list[NotTested]  # certain to be; the fits may rule out more


@dataclass(frozen=True)
class _Unfitted:
    """Holds a `fit:` model's place with a flat price, so that models built on it can be scored."""

    rate: float
    inputs: tuple[str, ...] = ()
    explain_rows: int = 1

    def predict(self, frame: pl.DataFrame) -> Floats:
        return np.full(frame.height, self.rate)

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        return {}


def preflight(spec: Spec, allow_pickle: bool = False) -> Preflight:
    models, portfolio = load_with_book(spec, None, allow_pickle)
    design, unfitted = design_for(portfolio, spec.seed), {}
    for name, entry in spec.models.items():
        if entry.fit:
            losses = claims_to_fit(name, spec, portfolio, design)
            model = _Unfitted(float(losses.actual.sum() / losses.volume.sum()))
            unfitted[name] = Scored(name, model, entry.predicts, model.predict(portfolio.frame))
    scored = score_models(spec, models, portfolio, unfitted)
    prices = prices_for(spec, portfolio, scored)
    not_tested = [
        *_outcomes(portfolio, prices),
        *_sensitivity(portfolio, design, prices[0], scored[prices[0].name]),
        *_corrections(portfolio, design, prices[0]),
        *_renewal(spec, portfolio, prices[-1]),
    ]
    return Preflight(portfolio, scored, not_tested)


def _outcomes(portfolio: Portfolio, prices: list[Price]) -> Iterator[NotTested]:
    for name in portfolio.attributes:
        yield from (
            NotTested("outcomes", "calibration", "no_claims", name, p.name) for p in prices if not p.losses
        )
        if prices[-1].cost is None:
            yield NotTested("outcomes", "adjusted_gap", "no_distinct_cost", name, prices[-1].name)


def _lack_of_claims(price: Price) -> str | None:
    if price.losses is None:
        return "no_claims"
    return "few_claims" if np.count_nonzero(price.losses.actual > 0) < FEWEST_CLAIMS else None


def _sensitivity(portfolio: Portfolio, design: Design, price: Price, audited: Scored) -> Iterator[NotTested]:
    for name, attribute in portfolio.attributes.items():
        reason = "rated" if name in design.blind else _lack_of_claims(price)
        if not set(design.blind) - {name}:
            reason = "no_factors"
            yield NotTested("proxies", "joint", reason, name)
        if reason:
            yield NotTested("sensitivity", "proxy_effect", reason, name, price.name)
        if attribute.corrected and name not in audited.flips:
            reason = "blind_model" if audited.model.explain_rows else "column_not_flipped"
            yield NotTested("sensitivity", "flip", reason, name, price.name)


def _corrections(portfolio: Portfolio, design: Design, price: Price) -> Iterator[NotTested]:
    corrected = sum(attribute.corrected for attribute in portfolio.attributes.values())
    if not corrected:
        yield NotTested("correction", "correction", "nothing_to_correct")
    else:
        if reason := _lack_of_claims(price) if design.blind else "no_identified_attribute":
            yield from (NotTested("correction", method, reason) for method in COST_CORRECTIONS)
        elif corrected == 1:
            yield NotTested("correction", "kl_barycentre", "one_attribute")
        if not design.blind:
            yield from (NotTested("correction", method, "no_factors") for method in REFITS)
        if price.losses is None:
            yield NotTested("correction", "multicalibrated", "no_claims")
    if price.losses is None or not price.losses.held_out(portfolio).actual.sum() > 0:
        yield NotTested("pareto", "pareto", "no_claims")


def _renewal(spec: Spec, portfolio: Portfolio, price: Price) -> Iterator[NotTested]:
    if spec.renewal is None or portfolio.tenure is None:
        yield NotTested("renewal", "renewal", "no_renewal")
        return
    if portfolio.enbp is None:
        yield NotTested("renewal", "enbp", "no_enbp", None, price.name)
    first = spec.renewal.new_business_tenure
    if first is None or not (np.floor(portfolio.tenure) <= first).any():
        yield NotTested("renewal", "renewal_gap", "no_new_business", None, price.name)
    elif price.cost is None:
        yield NotTested("renewal", "renewal_gap", "no_distinct_cost", None, price.name)
