"""The audit, from a spec to its results: the stages as a straight list of calls."""

import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from fairaudit.checks.factor_levels import factor_levels
from fairaudit.checks.gaps import gaps
from fairaudit.checks.outcomes import outcomes
from fairaudit.checks.proxies import proxies
from fairaudit.checks.renewal import enbp_excess, renewal
from fairaudit.checks.scope import scope
from fairaudit.checks.sensitivity import Sensitivity, flip_test, individual_fairness, sensitivity
from fairaudit.corrections import cost as correction
from fairaudit.corrections.adjustments import adjustments
from fairaudit.corrections.export_distance import export_distance
from fairaudit.corrections.refits import refits
from fairaudit.corrections.second_audit import Alternative, second_audit
from fairaudit.corrections.tariff import Correction, Tariff, tariff_for
from fairaudit.experience.groups import Groups, group_by
from fairaudit.experience.prices import Price, prices_for
from fairaudit.findings.diagnosis import (
    diagnose,
    doubt_thin,
    doubt_unexplained,
    flagged_factors,
    new_disparities,
    recommend,
)
from fairaudit.findings.statuses import judge
from fairaudit.fitting.attribution import Explanation, explain_price
from fairaudit.fitting.blind import Base, blind_base, with_inferred_flips
from fairaudit.fitting.design import Design, design_for
from fairaudit.fitting.neighbours import near_neighbours
from fairaudit.fitting.propensity import fit_propensity
from fairaudit.fitting.reference_models import fit_models
from fairaudit.models.interface import Scored
from fairaudit.models.load import load_with_book
from fairaudit.models.score import score_models
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.disclosure import suppress
from fairaudit.results.records import AuditResult, Evidence, Measurement, NotTested, gather
from fairaudit.selection.candidates import as_candidate, candidates_for
from fairaudit.selection.front import pareto, stability
from fairaudit.spec.schema import Spec
from fairaudit.spec.stages import STAGES, with_prerequisites
from fairaudit.stats.arrays import Codes, Floats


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


@dataclass(frozen=True)
class _Book:
    """What every stage starts from."""

    spec: Spec
    portfolio: Portfolio
    design: Design
    attributes: list[Groups]
    scored: dict[str, Scored]
    prices: list[Price]  # the audited price first, and the one that customers pay last

    @property
    def corrected(self) -> list[Groups]:
        return [groups for groups in self.attributes if groups.attribute.corrected]

    def judge(self, checks: Sequence[Measurement | NotTested]) -> pl.DataFrame:
        permitted = [groups.name for groups in self.attributes if groups.attribute.permitted]
        return judge(checks, self.spec.thresholds, permitted)


@dataclass(frozen=True)
class _Measured:
    evidence: Evidence
    explanation: Explanation | None
    audited: Scored  # with the flips that its surrogate shows
    base: Base
    fit: Sensitivity
    neighbours: tuple[Codes, Codes, Floats] | None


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
    stages, clock = with_prerequisites(only), clock or Clock()
    book = _load(spec, frame, allow_pickle, clock)
    measured = _measure(book, stages, clock)
    findings, judged = _judge(book, measured, clock)
    corrections, corrected = (
        _correct(book, measured, findings, clock) if "correction" in stages else ({}, Evidence())
    )
    blend, selected, chosen = (
        _choose(book, measured, corrections, clock) if "pareto" in stages else ({}, {}, Evidence())
    )
    alternatives = {
        name: Alternative(c.price, c.balance, c.rule is None) for name, c in corrections.items()
    } | selected
    tariff = tariff_for(measured.audited.name, measured.base.learner, measured.fit.cells, corrections, blend)
    later = gather([judged, corrected, chosen, _audit_again(book, measured, alternatives, tariff, clock)])

    tables = {"findings": pl.concat([findings, book.judge(later.checks)]), **later.tables}
    result = AuditResult({name: suppress(name, rows) for name, rows in tables.items()}, later.facts)
    columns = {name: each.price for name, each in (book.scored | alternatives).items()}
    if measured.fit.estimate and measured.fit.law:
        columns |= measured.fit.law.by_policy(measured.fit.estimate)
    if "enbp" in tables and spec.renewal:
        excess = enbp_excess(book.portfolio, book.prices[-1].values, spec.renewal)
        columns |= {} if excess is None else {"enbp_excess": excess}
    return Audit(result, book.portfolio, book.scored, columns, tariff)


def _load(spec: Spec, frame: Any, allow_pickle: bool, clock: Clock) -> _Book:
    with clock.step("load"):
        models, portfolio = load_with_book(spec, frame, allow_pickle)
        design = design_for(portfolio, spec.seed)
        attributes = [group_by(portfolio, attribute) for attribute in portfolio.attributes.values()]
    with clock.step("models"):
        scored = score_models(spec, models, portfolio, fit_models(spec, portfolio, design))
        return _Book(spec, portfolio, design, attributes, scored, prices_for(spec, portfolio, scored))


def _measure(book: _Book, stages: set[str], clock: Clock) -> _Measured:
    spec, portfolio, design, attributes, price = (
        book.spec,
        book.portfolio,
        book.design,
        book.attributes,
        book.prices[0],
    )
    parts = [scope(portfolio, design, attributes, book.scored, book.prices)]
    parts += [_skipped(stage, "not_run") for stage in STAGES if stage not in stages]
    audited, base, fit = book.scored[price.name], Base(price.values), Sensitivity(Evidence())
    explanation = neighbours = None
    if "outcomes" in stages:
        with clock.step("outcomes"):
            parts.append(outcomes(portfolio, attributes, book.prices))
            parts.append(gaps(portfolio, attributes, book.prices, spec.protected))
    if {"proxies", "sensitivity"} & stages:
        with clock.step("explanation"):
            explanation = explain_price(portfolio, design, attributes, audited)
        with clock.step("propensity"):
            chances = {g.name: found for g in attributes if (found := fit_propensity(design, g))}
    if explanation and "proxies" in stages:
        with clock.step("proxies"):
            parts.append(proxies(design, attributes, price, explanation, chances))
    if explanation and "sensitivity" in stages:
        with clock.step("sensitivity"):
            given, audited = audited, with_inferred_flips(audited, explanation, portfolio)
            base = blind_base(audited, portfolio, design)
            principle, rng = spec.sensitivity.principle, _generator(spec, "sensitivity")
            fit = sensitivity(portfolio, design, attributes, price, base, chances, principle, rng)
            neighbours = near_neighbours(portfolio, tuple(design.codes))
            parts += [fit.evidence, flip_test(attributes, given, audited, spec.pareto.tolerance)]
            parts.append(individual_fairness(price, neighbours))
            parts.append(Evidence(facts={"base_refitted": bool(base.learner)}))
    if "renewal" in stages and spec.renewal:
        with clock.step("renewal"):
            parts.append(renewal(portfolio, attributes, book.prices[-1], spec.renewal))
    elif "renewal" in stages:
        parts.append(_skipped("renewal", "no_renewal"))
    return _Measured(gather(parts), explanation, audited, base, fit, neighbours)


def _judge(book: _Book, measured: _Measured, clock: Clock) -> tuple[pl.DataFrame, Evidence]:
    """The findings; and the evidence so far, with what follows from the factors that are flagged."""
    findings, evidence = book.judge(measured.evidence.checks), replace(measured.evidence, checks=())
    findings = doubt_thin(findings, evidence.facts["policies"], book.spec.thresholds.proxy_effect.amber)
    tables, explanation = evidence.tables, measured.explanation
    if "proxies" not in tables or explanation is None:
        return findings, evidence
    with clock.step("proxies"):
        amber = book.spec.thresholds.price_impact.amber
        findings = doubt_unexplained(
            findings, tables["gap_split"], explanation.fidelity, explanation.direct, amber
        )
        evidence = replace(evidence, tables={**tables, "proxies": diagnose(tables["proxies"], findings)})
        named = {groups.name: groups for groups in book.attributes}
        within = factor_levels(book.portfolio, named, book.prices[0], flagged_factors(findings))
        return findings, gather([evidence, within])


def _correct(
    book: _Book, measured: _Measured, findings: pl.DataFrame, clock: Clock
) -> tuple[dict[str, Correction], Evidence]:
    spec, fit, price, names = book.spec, measured.fit, book.prices[0], [g.name for g in book.corrected]
    if not names:
        return {}, _skipped("correction", "nothing_to_correct")
    with clock.step("correction"):
        red = {factor for attribute, factor in flagged_factors(findings, ["red"]) if attribute in names}
        made = [
            correction.cost_corrections(fit.estimate, fit.law, spec.correction)
            if fit.estimate and fit.law
            else ({}, _skipped("correction", fit.reason, *correction.METHODS)),
            refits(book.portfolio, book.design, book.corrected, price, fit.cells, red),
            adjustments(book.design, book.corrected, price),
        ]
    advice = recommend(findings, names, spec.justifications, spec.sensitivity.principle.measure != "mean")
    corrections = {name: each for prices, _ in made for name, each in prices.items()}
    return corrections, gather(
        [*(evidence for _, evidence in made), Evidence(facts={"recommendation": advice})]
    )


def _choose(
    book: _Book, measured: _Measured, corrections: Mapping[str, Correction], clock: Clock
) -> tuple[dict[str, float], dict[str, Alternative], Evidence]:
    """The pick's weights and its price, where there is one."""
    spec, audited, losses = book.spec, measured.audited, book.prices[0].losses
    candidates, left_out = candidates_for(spec, book.scored | {audited.name: audited}, corrections)
    held = losses.held_out(book.portfolio) if losses else None
    if not (held and held.actual.sum() > 0 and candidates):
        return {}, {}, _skipped("pareto", "no_claims" if candidates else "no_candidates")
    with clock.step("pareto"):
        current, rng = (audited.name, as_candidate(audited)), _generator(spec, "pareto")
        front = pareto(
            book.portfolio, book.attributes, held, current, candidates, measured.fit.estimate,
            measured.neighbours, spec.pareto, rng,
        )  # fmt: skip
    with clock.step("stability"):
        evidence = gather([front.evidence, stability(front, rng), Evidence(facts={"left_out": left_out})])
    direct = any(candidates[name].needs_protected for name in front.blend)
    return front.blend, {"selected": Alternative(front.price, 1.0, direct)}, evidence


def _audit_again(
    book: _Book, measured: _Measured, alternatives: Mapping[str, Alternative], tariff: Tariff, clock: Clock
) -> Evidence:
    if not alternatives:
        return Evidence()
    with clock.step("second_audit"):
        price, fit = book.prices[0], measured.fit
        every = {price.name: Alternative(price.values, 1.0, bool(measured.audited.flips)), **alternatives}
        second = second_audit(book.portfolio, book.attributes, price, every, fit.estimate, fit.law)
        # Each alternative is a family of tests of its own, and none of them is a finding on the firm's price.
        verdicts = pl.concat(book.judge([c for c in second.checks if c.subject == name]) for name in every)
        moved = second.tables["corrections"].filter(pl.col("winners") + pl.col("losers") >= 0.05)["method"]
        disparities = new_disparities(verdicts, price.name, [g.name for g in book.corrected], moved.to_list())
        blind = {name: each.price for name, each in alternatives.items() if not each.needs_protected}
        distance = export_distance(book.portfolio, tariff, book.scored, blind)
    return gather([Evidence({**second.tables, "second_audit": disparities}), distance])
