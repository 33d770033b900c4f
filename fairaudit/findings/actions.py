"""What has to be done about the findings, and about what the firm has yet to decide."""

from collections.abc import Collection, Iterator

import polars as pl

from fairaudit.findings.advice import has_choice
from fairaudit.findings.conclusions import Facts
from fairaudit.findings.diagnosis import PRICED
from fairaudit.findings.risk import justify_gaps, review_unfounded
from fairaudit.findings.sources import first_direct_use
from fairaudit.findings.statement import Statement, numbered, state, worst
from fairaudit.findings.street import loading_action
from fairaudit.results.checks import CHECKS
from fairaudit.results.codes import FLAGGED, UNSEEN, Status
from fairaudit.results.statements import Action
from fairaudit.results.view import Rows, Tables
from fairaudit.spec.characteristics import never_permitted
from fairaudit.spec.schema import Justification, Spec

URGENT = (Status.red, Status.not_tested)


def actions(t: Tables, facts: Facts, spec: Spec) -> pl.DataFrame:
    """Page one shows only the first few, so the most urgent lead."""
    flags = t.findings.where(status=FLAGGED)
    loadings = list(_on_loadings(t, flags))
    gaps = list(justify_gaps(t, facts["prices"][-1]["name"]))
    # Where every gap follows risk, the first thing to do is to record that, and no factor need change.
    follows_risk = facts.get("recommendation", {}).get("reason") == "follows_risk"
    every = [
        *_on_attributes(t, spec),
        *_for(flags, Action.review_breaches, "enbp"),
        *_for(flags, Action.explain_renewal_gap, "renewal_gap"),
        *_for(flags, Action.explain_renewal_disparity, "renewal_disparity"),
        *loadings,
        *review_unfounded(t),
        *(a for c in CHECKS.values() if not c.tailored for a in _for(flags, Action.investigate, c.name)),
        *gaps * follows_risk,
        *_on_factors(t, spec, [row["subject"] for action in loadings for row in action], follows_risk),
        *_for(flags, Action.decide_proxy_effect, "proxy_effect"),
        *_for(flags, Action.explain_claims, "calibration", "multicalibration"),
        *gaps * (not follows_risk),
        *_on_governance(t, facts, spec),
    ]
    return numbered("actions", sorted(every, key=lambda action: action[0].get("status") not in URGENT))


def _for(flags: Rows, code: Action, *checks: str) -> Iterator[Statement]:
    """One action for all the flags of these checks, with a row for each attribute."""
    if found := flags.where(check=checks):
        first = [found.where(attribute=name)[0] for name in dict.fromkeys(found.column("attribute"))]
        yield state(code, *first, status=worst(found))


def _on_loadings(t: Tables, flags: Rows) -> Iterator[Statement]:
    found = {row.attribute: loading_action(t, row) for row in flags.where(check="adjusted_gap")}
    yield from filter(None, found.values())
    unfound = [attribute for attribute, action in found.items() if not action]
    yield from _for(flags.where(attribute=unfound), Action.find_loading, "adjusted_gap")


def _on_attributes(t: Tables, spec: Spec) -> Iterator[Statement]:
    for row in t.findings.where(check="flip", status=FLAGGED):
        barred = never_permitted(row.attribute, spec.protected[row.attribute].characteristic)
        yield state(Action.remove_attribute if barred else Action.remove_or_justify_attribute, row)
    yield from (state(Action.trace_attribute, row) for row in first_direct_use(t))
    for attribute in t.segments.distinct("attribute"):
        rows = t.findings.where(check="segment_gap", attribute=attribute, status=FLAGGED)
        yield state(Action.trace_segment, rows[0], status=worst(rows))


def _on_factors(t: Tables, spec: Spec, loaded: Collection[str], follows_risk: bool) -> Iterator[Statement]:
    """The factors that are `loaded` in the premium have an action already."""
    ranked = [
        row.factor for status in FLAGGED for row in t.proxies.where(status=status).largest("price_impact")
    ]
    for factor in dict.fromkeys(ranked):
        found = t.findings.where(check="factor", subject=factor, status=FLAGGED)
        given = spec.justifications.get(factor, Justification())
        if given.reason or given.causal_path:
            code = Action.carry_out_factor_action if given.action else Action.review_justification
        else:
            priced = t.proxies.where(factor=factor, pattern=PRICED)
            code = Action.justify_factor if priced and not follows_risk else Action.record_factor
        if code == Action.record_factor and factor in loaded:
            continue
        due = given.review_by and given.review_by.isoformat()
        yield state(code, *found, status=worst(found), owner=given.owner, due=due)


def _on_governance(t: Tables, facts: Facts, spec: Spec) -> Iterator[Statement]:
    for name, attribute in spec.protected.items():
        if (attribute.permitted or "").startswith("DRAFT"):
            yield state(Action.confirm_permitted, attribute=name)
    if facts.get("unseen"):
        yield state(Action.fill_in_rows, status=Status.insufficient)
    unsettled = [
        row for row in t.findings.where(status=Status.insufficient) if row.check != "multicalibration"
    ]
    if any(row.reason not in UNSEEN for row in unsettled):
        yield state(Action.gather_data, status=Status.insufficient)
    if has_choice(t, facts) and not spec.pareto.weights:
        yield state(Action.set_weights)
    if not spec.thresholds.reason:
        yield state(Action.adopt_thresholds)
    if spec.protected and not spec.portfolio.lawful_basis:
        yield state(Action.state_lawful_basis)
