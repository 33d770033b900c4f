"""The audit, from a spec to its results: the stages as a straight list of calls."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from fairaudit.checks import direct_use, gaps, outcomes, proxies, renewal, sensitivity
from fairaudit.checks.areas import local_authorities
from fairaudit.checks.book import AuditedBook, load_book
from fairaudit.checks.factor_levels import factor_levels
from fairaudit.checks.measure import Fits, measure
from fairaudit.clock import Clock
from fairaudit.corrections import correct as correction
from fairaudit.corrections.export_distance import export_distance
from fairaudit.corrections.second_audit import Alternative, second_audit
from fairaudit.corrections.tariff import Tariff, tariff_for
from fairaudit.findings.actions import actions
from fairaudit.findings.conclusions import conclusions
from fairaudit.findings.diagnosis import diagnose, flagged_factors, new_disparities, recommend
from fairaudit.findings.repeats import deciding_groups, mark_repeats
from fairaudit.findings.segments import flagged_segments
from fairaudit.findings.statuses import judge
from fairaudit.models.interface import Scored
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.checks import STAGES
from fairaudit.results.codes import Status
from fairaudit.results.corrections import SELECTED
from fairaudit.results.disclosure import protect, protect_facts
from fairaudit.results.records import AuditResult, Evidence, NotTested, gather
from fairaudit.results.view import Tables
from fairaudit.selection import choose as selection
from fairaudit.spec.schema import Spec
from fairaudit.spec.stages import with_prerequisites
from fairaudit.stats.arrays import Floats


@dataclass(frozen=True)
class Audit:
    """The results, which go in the pack, and the policy-level figures, which never do."""

    result: AuditResult
    portfolio: Portfolio
    scored: dict[str, Scored]
    columns: dict[str, Floats]  # prices, sensitivities and ENBP excess, in the portfolio's own row order
    tariff: Tariff | None  # made with the corrections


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
    book = load_book(spec, frame, allow_pickle, clock)
    fits = Fits(book)
    measured = measure(book, fits, stages, clock)
    with clock.step("findings"):
        findings = _judge(book, measured)
        diagnosed = _diagnose(book, measured, findings)
    remedies, prices, tariff = _remedies(book, fits, findings, stages, clock)
    result = _publish(book, findings, gather([diagnosed, remedies]))
    columns = {name: model.price for name, model in book.scored.items()} | prices
    columns |= fits.sensitivity.columns if "sensitivity" in stages else {}
    return Audit(result, book.portfolio, book.scored, columns | measured.columns, tariff)


def foresee(book: AuditedBook) -> list[NotTested]:
    """What a run is certain not to test. Its fits may rule out more."""
    modules = (outcomes, gaps, direct_use, proxies, sensitivity, correction, selection, renewal)
    return [skipped for module in modules for skipped in module.why_not(book)]


def _judge(book: AuditedBook, evidence: Evidence) -> pl.DataFrame:
    return judge(evidence, book.spec.thresholds, book.permitted)


def _diagnose(book: AuditedBook, measured: Evidence, findings: pl.DataFrame) -> Evidence:
    """The evidence so far, with what follows from the factors that are flagged."""
    tables = dict(measured.tables)
    if "proxies" in tables:
        tables["proxies"] = diagnose(tables["proxies"], findings, book.spec.thresholds.price_impact.amber)
    if "segments" in tables:
        tables["segments"] = flagged_segments(tables["segments"], findings, book.spec.thresholds.segment_gap)
    named = {groups.name: groups for groups in book.attributes}
    within = factor_levels(book.portfolio, named, book.audited, flagged_factors(findings))
    places = local_authorities(book, deciding_groups(findings, book.paid.name))
    return gather([Evidence(tables, measured.facts), within, places])


def _remedies(
    book: AuditedBook, fits: Fits, findings: pl.DataFrame, stages: Collection[str], clock: Clock
) -> tuple[Evidence, dict[str, Floats], Tariff | None]:
    """The corrections, the pick among them, and the second audit of each."""
    if "correction" not in stages:
        return Evidence(), {}, None
    spec, names = book.spec, [groups.name for groups in book.corrected]
    with clock.step("correction"):
        red = {factor for attribute, factor in flagged_factors(findings, [Status.red]) if attribute in names}
        corrected = correction.correct(book, fits, red)
        advice = recommend(findings, names, spec.justifications, spec.sensitivity.principle.measure != "mean")
    with clock.step("pareto"):
        choice = selection.choose(book, fits, corrected.prices) if "pareto" in stages else selection.Choice()
    alternatives = {
        name: Alternative(c.price, c.balance, c.rule is None) for name, c in corrected.prices.items()
    }
    alternatives |= {SELECTED: choice.pick} if choice.pick else {}
    tariff = tariff_for(
        book.audited.name, fits.base.learner, fits.sensitivity.cells, corrected.prices, choice.blend
    )
    with clock.step("second_audit"):
        again = _audit_again(book, fits, alternatives, tariff) if alternatives else Evidence()
    advised = Evidence(facts={"recommendation": advice} if names else {})
    evidence = gather([corrected.evidence, advised, choice.evidence, again])
    return evidence, {name: each.price for name, each in alternatives.items()}, tariff


def _audit_again(
    book: AuditedBook, fits: Fits, alternatives: Mapping[str, Alternative], tariff: Tariff
) -> Evidence:
    price, fit = book.audited, fits.sensitivity
    every = {price.name: Alternative(price.values, 1.0, bool(fits.audited.flips)), **alternatives}
    second = second_audit(book.portfolio, book.attributes, price, every, fit.estimate, fit.distribution)
    # Each alternative is a family of tests of its own, and none of them is a finding on the firm's price.
    families = (tuple(check for check in second.checks if check.subject == name) for name in every)
    verdicts = pl.concat(_judge(book, Evidence(checks=family)) for family in families)
    corrected = [groups.name for groups in book.corrected]
    disparities = new_disparities(verdicts, price.name, corrected, second.tables["corrections"])
    blind = {name: each.price for name, each in alternatives.items() if not each.needs_protected}
    distance = export_distance(book.portfolio, tariff, book.scored, blind)
    return gather([Evidence({**second.tables, "second_audit": disparities}), distance])


def _publish(book: AuditedBook, findings: pl.DataFrame, evidence: Evidence) -> AuditResult:
    """Blanks the small cells, and draws the conclusions and actions from what is left."""
    findings = pl.concat([findings, _judge(book, Evidence(checks=evidence.checks))])
    findings = mark_repeats(findings, evidence.tables.get("share_overlaps"), book.paid.name)
    tables = protect({"findings": findings, **evidence.tables})
    view, facts = Tables(tables), protect_facts(evidence.facts)
    said = {"conclusions": conclusions(view, facts), "actions": actions(view, facts, book.spec)}
    return AuditResult({"findings": tables["findings"], **said, **tables}, facts)
