"""The audit, from a spec to its results: the stages as a straight list of calls."""

import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from fairaudit.findings.diagnosis import (
    diagnose,
    doubt_unexplained,
    flagged_factors,
    new_disparities,
    recommend,
)
from fairaudit.findings.statuses import judge
from fairaudit.models.blind import Base, blind_base, with_inferred_flips
from fairaudit.models.candidates import as_candidate, candidates_for
from fairaudit.models.explanation import explain_price
from fairaudit.models.fitted import fit_models
from fairaudit.models.interface import Scored
from fairaudit.models.load import load_models
from fairaudit.models.prices import prices_for
from fairaudit.models.propensity import fit_propensity
from fairaudit.models.score import score_models
from fairaudit.models.tariff import Correction, Tariff, tariff_for
from fairaudit.portfolio.book import Portfolio
from fairaudit.portfolio.design import design_for
from fairaudit.portfolio.grouping import group_by
from fairaudit.portfolio.load import book_columns, load_portfolio
from fairaudit.portfolio.neighbours import near_neighbours
from fairaudit.results.disclosure import suppress
from fairaudit.results.records import AuditResult, Evidence, NotTested, gather
from fairaudit.spec.schema import Spec
from fairaudit.spec.stages import STAGES, with_prerequisites
from fairaudit.stages import correction
from fairaudit.stages.adjustments import adjustments
from fairaudit.stages.factor_levels import factor_levels
from fairaudit.stages.gaps import gaps
from fairaudit.stages.outcomes import outcomes
from fairaudit.stages.pareto import pareto, stability
from fairaudit.stages.proxies import proxies
from fairaudit.stages.refits import refits
from fairaudit.stages.renewal import enbp_excess, renewal
from fairaudit.stages.scope import export_distance, scope
from fairaudit.stages.second_audit import second_audit
from fairaudit.stages.sensitivity import Sensitivity, flip_test, individual_fairness, sensitivity
from fairaudit.stats.arrays import Floats


@dataclass(frozen=True)
class Audit:
    """The results, which go in the pack, and the policy-level figures, which never do."""

    result: AuditResult
    portfolio: Portfolio
    scored: dict[str, Scored]
    columns: dict[str, Floats]  # prices, sensitivities and ENBP excess, in the portfolio's own row order
    tariff: Tariff


@dataclass
class Clock:
    """Times each step, and announces it."""

    announce: Callable[[str], None] = lambda step: None
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        self.announce(name)
        start = perf_counter()
        yield
        self.seconds[name] = self.seconds.get(name, 0) + perf_counter() - start


def _generator(spec: Spec, stage: str) -> np.random.Generator:
    return np.random.default_rng([spec.seed, zlib.crc32(stage.encode())])


def _skipped(stage: str, reason: str, *checks: str) -> Evidence:
    return Evidence(checks=tuple(NotTested(stage, check, reason) for check in checks or [stage]))


# One BLAS thread fixes the order of every sum, so the core count changes no figure.
@threadpool_limits.wrap(1, "blas")
def run_audit(
    spec: Spec,
    frame: Any = None,
    only: Collection[str] = STAGES,
    allow_pickle: bool = False,
    clock: Clock | None = None,
) -> Audit:
    """`frame`, a polars or pandas frame, stands in for the spec's portfolio file."""
    stages, step = with_prerequisites(only), (clock or Clock()).step
    with step("load"):
        models = load_models(spec, book_columns(spec, frame), allow_pickle)
        portfolio = load_portfolio(spec, {name: model.inputs for name, model in models.items()}, frame)
        design = design_for(portfolio, spec.seed)
        attributes = [group_by(portfolio, attribute) for attribute in portfolio.attributes.values()]
    with step("models"):
        scored = score_models(spec, models, portfolio, fit_models(spec, portfolio, design))
        prices = prices_for(spec, portfolio, scored)
    price, audited = prices[0], scored[prices[0].name]
    corrected = [groups for groups in attributes if groups.attribute.corrected]
    permitted = [groups.name for groups in attributes if groups.attribute.permitted]
    parts = [scope(portfolio, design, attributes, scored, prices)]
    parts += [_skipped(stage, "not_run") for stage in STAGES if stage not in stages]
    columns = {name: model.price for name, model in scored.items()}

    if "outcomes" in stages:
        with step("outcomes"):
            parts += [
                outcomes(portfolio, attributes, prices),
                gaps(portfolio, attributes, prices, spec.protected),
            ]
    if {"proxies", "sensitivity"} & stages:
        with step("explanation"):
            explanation = explain_price(portfolio, design, attributes, audited)
        with step("propensity"):
            predictability = {g.name: fit for g in attributes if (fit := fit_propensity(design, g))}
    if "proxies" in stages:
        with step("proxies"):
            parts.append(proxies(design, attributes, price, explanation, predictability))
    base, found = Base(price.values), Sensitivity(Evidence())
    if "sensitivity" in stages:
        with step("sensitivity"):
            inferred = with_inferred_flips(audited, explanation, portfolio)
            base, neighbours = (
                blind_base(inferred, portfolio, design),
                near_neighbours(portfolio, tuple(design.codes)),
            )
            principle, rng = spec.sensitivity.principle, _generator(spec, "sensitivity")
            found = sensitivity(portfolio, design, attributes, price, base, predictability, principle, rng)
            parts += [found.evidence, flip_test(attributes, audited, inferred, spec.pareto.tolerance)]
            parts += [
                individual_fairness(price, neighbours),
                Evidence(facts={"base_refitted": bool(base.learner)}),
            ]
    if "renewal" in stages and spec.renewal:
        with step("renewal"):
            parts.append(renewal(portfolio, attributes, prices[-1], spec.renewal))
            if (excess := enbp_excess(portfolio, prices[-1].values, spec.renewal)) is not None:
                columns["enbp_excess"] = excess
    elif "renewal" in stages:
        parts.append(_skipped("renewal", "no_renewal"))

    measured = gather(parts)
    findings, tables = judge(measured.checks, spec.thresholds, permitted), dict(measured.tables)
    parts = [Evidence(facts=measured.facts)]
    if "proxies" in tables:
        with step("proxies"):
            amber = spec.thresholds.price_impact.amber
            findings = doubt_unexplained(
                findings, tables["gap_split"], explanation.fidelity, explanation.direct, amber
            )
            tables["proxies"] = diagnose(tables["proxies"], findings)
            parts.append(
                factor_levels(portfolio, {g.name: g for g in attributes}, price, flagged_factors(findings))
            )

    corrections: dict[str, Correction] = {}
    names = [groups.name for groups in corrected]
    if "correction" in stages and corrected:
        with step("correction"):
            made: list[tuple[dict[str, Correction], Evidence]] = [
                ({}, _skipped("correction", found.reason, *correction.METHODS))
            ]
            if found.estimate and found.law:
                made = [correction.cost_corrections(found.estimate, found.law, spec.correction)]
            red = {factor for attribute, factor in flagged_factors(findings, ["red"]) if attribute in names}
            made += [
                refits(portfolio, design, corrected, price, found.cells, red),
                adjustments(design, corrected, price),
            ]
            corrections = {name: each for prices_made, _ in made for name, each in prices_made.items()}
            advice = recommend(
                findings, names, spec.justifications, spec.sensitivity.principle.measure != "mean"
            )
            parts += [*(evidence for _, evidence in made), Evidence(facts={"recommendation": advice})]
    elif "correction" in stages:
        parts.append(_skipped("correction", "nothing_to_correct"))

    alternatives = {name: (c.price, c.balance, c.rule is None) for name, c in corrections.items()}
    blend: dict[str, float] = {}
    if "pareto" in stages:
        candidates, left_out = candidates_for(spec, scored | {price.name: inferred}, corrections)
        held = price.losses.held_out(portfolio) if price.losses else None
        if held and held.actual.sum() > 0 and candidates:
            with step("pareto"):
                current, rng = (price.name, as_candidate(inferred)), _generator(spec, "pareto")
                front = pareto(
                    portfolio,
                    attributes,
                    held,
                    current,
                    candidates,
                    found.estimate,
                    neighbours,
                    spec.pareto,
                    rng,
                )
            with step("stability"):
                parts += [front.evidence, stability(front, rng), Evidence(facts={"left_out": left_out})]
            blend = front.blend
            alternatives["selected"] = (
                front.price,
                1.0,
                any(candidates[name].needs_protected for name in blend),
            )
            del front
        else:
            parts.append(_skipped("pareto", "no_claims" if candidates else "no_candidates"))

    tariff = tariff_for(price.name, base.learner, found.cells, corrections, blend)
    if alternatives:
        with step("second_audit"):
            every = {price.name: (price.values, 1.0, bool(inferred.flips)), **alternatives}
            second = second_audit(portfolio, attributes, price, every, found.estimate, found.law)
            by_method = [
                judge([c for c in second.checks if c.subject == m], spec.thresholds, ()) for m in every
            ]
            tables |= {
                **second.tables,
                "second_audit": new_disparities(pl.concat(by_method), price.name, names),
            }
            blind = {name: values for name, (values, _, needs) in alternatives.items() if not needs}
            parts.append(export_distance(portfolio, tariff, scored, blind))
    columns |= {name: values for name, (values, _, _) in alternatives.items()}
    if found.estimate and found.law:
        columns |= found.law.by_policy(found.estimate)

    later = gather(parts)
    findings = pl.concat([findings, judge(later.checks, spec.thresholds, permitted)])
    tables = {"findings": findings, **tables, **later.tables}
    result = AuditResult({name: suppress(name, rows) for name, rows in tables.items()}, later.facts)
    return Audit(result, portfolio, scored, columns, tariff)
