"""The audit, from a spec to its results: the stages as a straight list of calls."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from fairaudit.ahead import working_ahead
from fairaudit.checks import direct_use, gaps, outcomes, proxies, renewal, sensitivity
from fairaudit.checks.areas import local_authorities
from fairaudit.checks.book import AuditedBook, load_book
from fairaudit.checks.factor_levels import factor_levels
from fairaudit.checks.measure import Fits, measure
from fairaudit.clock import Clock
from fairaudit.corrections import correct as correction
from fairaudit.corrections import tables_out
from fairaudit.corrections.profiles import factor_profiles
from fairaudit.corrections.second_audit import Alternative, second_audit
from fairaudit.corrections.tariff import Tariff
from fairaudit.findings.actions import actions
from fairaudit.findings.conclusions import conclusions
from fairaudit.findings.diagnosis import diagnose, flagged_factors, new_disparities
from fairaudit.findings.recommendation import open_to_repricing, recommend
from fairaudit.findings.repeats import deciding_groups, mark_repeats
from fairaudit.findings.segments import flagged_segments
from fairaudit.findings.statuses import judge
from fairaudit.models.interface import Scored
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.checks import STAGES
from fairaudit.results.corrections import LEAST_CHANGE, LOADING, SELECTED
from fairaudit.results.disclosure import protect, protect_facts
from fairaudit.results.records import AuditResult, Evidence, NotTested, gather
from fairaudit.results.view import Tables
from fairaudit.selection import choose as selection
from fairaudit.spec.parts import same_cover
from fairaudit.spec.schema import Spec
from fairaudit.spec.stages import with_prerequisites
from fairaudit.stats.arrays import Floats

# The alternatives are made and compared on so many rows. A group's gap is then known to about 0.1%, and
# a column for each alternative would otherwise be most of a large run's memory and time.
REMEDY_ROWS = 1_000_000


@dataclass(frozen=True)
class Audit:
    """The results, which go in the pack, and the policy-level figures, which never do."""

    result: AuditResult
    portfolio: Portfolio
    scored: dict[str, Scored]
    tariff: Tariff | None  # made with the corrections
    by_policy: Callable[[], dict[str, Floats]]

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """Prices, sensitivities and ENBP excess, in the portfolio's own row order. Few runs ask for them."""
        return self.by_policy()


# One BLAS thread fixes the order of every sum, so the core count changes no figure.
@threadpool_limits.wrap(1, "blas")
def run_audit(
    spec: Spec,
    frame: Any = None,
    only: Collection[str] = STAGES,
    allow_pickle: bool = False,
    clock: Clock | None = None,
    on_groups: Callable[[Mapping[str, Collection[str]]], None] = lambda groups: None,
) -> Audit:
    """`frame`, a polars or pandas frame, stands in for the spec's portfolio file.

    `on_groups` is given the names of each attribute's groups, before the long work.
    """
    stages, clock = with_prerequisites(only), clock or Clock()
    book = load_book(spec, frame, allow_pickle, clock)
    on_groups({groups.name: groups.attribute.labels for groups in book.attributes})
    with working_ahead(book.portfolio.rows) as ahead:
        fits = Fits(book, ahead)
        measured = measure(book, fits, stages, clock)
        with clock.step("findings"):
            findings = _judge(book, measured)
            diagnosed = _diagnose(book, measured, findings)
        part = book.first(REMEDY_ROWS) if "correction" in stages else book
        remedies, prices, tariff = _remedies(
            part, fits if part is book else Fits(part, ahead), findings, diagnosed, stages, clock
        )
    result = _publish(book, findings, gather([diagnosed, remedies]))

    def by_policy() -> dict[str, Floats]:
        scores = {name: model.price for name, model in book.scored.items()}
        corrected = prices
        if tariff and part is not book:
            corrected = tables_out.whole_book_prices(book, tariff, fits.base.start)
        sensitivities = fits.sensitivity.columns if "sensitivity" in stages else {}
        return {**scores, **corrected, **sensitivities, **measured.columns}

    return Audit(result, book.portfolio, book.scored, tariff, by_policy)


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
    book: AuditedBook,
    fits: Fits,
    findings: pl.DataFrame,
    diagnosed: Evidence,
    stages: Collection[str],
    clock: Clock,
) -> tuple[Evidence, dict[str, Floats], Tariff | None]:
    """The corrections, the pick among them, and the second audit of each."""
    if "correction" not in stages:
        return Evidence(), {}, None
    spec = book.spec
    with clock.step("correction"):
        corrected = correction.correct(book, fits, findings)
        view, made = Tables({"findings": findings, **diagnosed.tables}), corrected.moving(book.audited.values)
        advice = recommend(view, book.paid.name, made, spec.sensitivity.principle.measure != "mean")
    with clock.step("pareto"):
        keep = not open_to_repricing(view, book.audited.name)
        choice = selection.choose(book, fits, corrected, keep) if "pareto" in stages else selection.Choice()
    alternatives = {
        name: Alternative(c.price, c.balance, c.needs_protected, c.adjustments)
        for name, c in corrected.prices.items()
    }
    alternatives |= {SELECTED: choice.pick} if choice.pick else {}
    prices = {name: each.price for name, each in alternatives.items()}
    prices |= {LOADING: corrected.loading.tabled.price} if corrected.loading else {}

    def in_tables() -> tuple[Tariff, Evidence]:
        tariff, distances = tables_out.tariff_for(book, corrected, fits.base.learner, alternatives)
        shown = [LEAST_CHANGE, LOADING, *spec.scenarios, SELECTED, advice.method]
        changes = tables_out.changes(book, tariff, prices, shown)
        return tariff, gather([distances, changes, factor_profiles(book, corrected.basis, findings)])

    tabling = fits.ahead.begin(in_tables)
    with clock.step("second_audit"):
        again = _audit_again(book, fits, alternatives | _other_models(book)) if alternatives else Evidence()
    with clock.step("correction"):
        tariff, tabled = tabling()
        # The second thread is working from the first ladder, so this one starts on the last.
        ladders = [ladder() for ladder in reversed(corrected.ladders)]
        correcting = gather([corrected.evidence, *reversed(ladders)])
    advised = Evidence(facts={"recommendation": advice.fact, "remedy_rows": book.portfolio.rows})
    return gather([correcting, advised, choice.evidence, again, tabled]), prices, tariff


def _other_models(book: AuditedBook) -> dict[str, Alternative]:
    """Each model that could take the audited one's place, at that one's total."""
    audited, exposure, others = book.audited, book.portfolio.exposure, {}
    for name, model in book.scored.items():
        alike = model.predicts == audited.predicts and same_cover(book.spec.models, name, audited.name)
        if alike and name != audited.name:
            balance = float(exposure @ model.price / (exposure @ audited.values))
            others[name] = Alternative(model.price / balance, balance, bool(model.flips))
    return others


def _audit_again(book: AuditedBook, fits: Fits, alternatives: Mapping[str, Alternative]) -> Evidence:
    price, fit = book.audited, fits.sensitivity
    every = {price.name: Alternative(price.values, 1.0, bool(fits.audited.flips)), **alternatives}
    second = second_audit(book.portfolio, book.attributes, price, every, fit.estimate, fit.distribution)
    # Each alternative is a family of tests of its own, and none of them is a finding on the firm's price.
    families = (tuple(check for check in second.checks if check.subject == name) for name in every)
    verdicts = pl.concat(_judge(book, Evidence(checks=family)) for family in families)
    corrected = [groups.name for groups in book.corrected]
    disparities = new_disparities(verdicts, price.name, corrected, second.tables["corrections"])
    return Evidence({**second.tables, "second_audit": disparities})


def _publish(book: AuditedBook, findings: pl.DataFrame, evidence: Evidence) -> AuditResult:
    """Blanks the small cells, and draws the conclusions and actions from what is left."""
    findings = pl.concat([findings, _judge(book, Evidence(checks=evidence.checks))])
    findings = mark_repeats(findings, evidence.tables.get("share_overlaps"), book.paid.name)
    tables = protect({"findings": findings, **evidence.tables})
    view, facts = Tables(tables), protect_facts(evidence.facts)
    said = {"conclusions": conclusions(view, facts, book.spec), "actions": actions(view, facts, book.spec)}
    return AuditResult({"findings": tables["findings"], **said, **tables}, facts)
