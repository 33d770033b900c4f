"""What page one says, in order. It reads only the published tables, so it can give no small cell away."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from fairaudit.findings.diagnosis import PRICED
from fairaudit.findings.doubts import FAITHFUL
from fairaudit.findings.risk import risk, unfounded
from fairaudit.findings.statement import Statement, numbered, state, worst
from fairaudit.findings.street import carrying, loading_step, premium_carriers
from fairaudit.results.checks import CHECKS
from fairaudit.results.codes import FLAGGED, Status
from fairaudit.results.corrections import SELECTED
from fairaudit.results.statements import Conclusion
from fairaudit.results.view import Row, Tables

Facts = Mapping[str, Any]
MOST_ATTRIBUTES, ROOMY = 5, 3  # on page one: the attributes that fit, and those that leave room for detail
MOST_FACTORS = 3
OFFSET = 1.1  # times a gap: named factors that carry less than this differ from it by little more than noise
SET_APART = {"permitted": Conclusion.permitted_factor_carries, "period": Conclusion.period_carries}
BEYOND_PERMISSION = ("adjusted_gap", "gap_beyond_claims", "calibration")
SAME_PRICE = 0.001  # a mean move below this share of the price is under 50p on a typical premium


def conclusions(t: Tables, facts: Facts) -> pl.DataFrame:
    topics = {"headline": _headline, "gaps": _gaps, "certainty": _certainty, "cost": _cost}
    return numbered(
        "conclusions",
        ([row | {"topic": topic} for row in said] for topic, say in topics.items() for said in say(t, facts)),
    )


def _headline(t: Tables, facts: Facts) -> Iterator[Statement]:
    flags = t.findings.where(status=FLAGGED)
    yield state(Conclusion.flags, status=worst(flags)) if flags else state(Conclusion.no_flag)


def _gaps(t: Tables, facts: Facts) -> Iterator[Statement]:
    """Flagged gaps lead, then the other flags, and last the gaps that raised none."""
    found = t.findings.where(check="price_gap", subject=facts["prices"][-1]["name"])
    flagged = [row for status in FLAGGED for row in found.where(status=status).largest("value", centre=1)]
    rest = [*found.where(status=[Status.insufficient, Status.green]), *found.where(status=None)]
    for finding in flagged[:MOST_ATTRIBUTES]:
        yield from _attribute(t, facts, finding)
    yield from _other_findings(t, facts)
    for finding in rest[: max(MOST_ATTRIBUTES - len(flagged), 0)]:
        yield from _attribute(t, facts, finding)


def _attribute(t: Tables, facts: Facts, gap: Row) -> Iterator[Statement]:
    about = next(each for each in facts["attributes"] if each["name"] == gap.attribute)
    factors = t.findings.where(check="factor", attribute=gap.attribute, status=FLAGGED)
    if gap.value is None:
        yield state(Conclusion.groups_too_small, gap, status=gap.status or Status.insufficient)
    elif about["permitted"]:
        judged = t.findings.where(check=BEYOND_PERMISSION, attribute=gap.attribute, subject=gap.subject)
        yield state(Conclusion.gap_permitted, gap, status=worst(judged))
    elif gap.status is None:
        judged = t.findings.where(check="adjusted_gap", attribute=gap.attribute)
        yield state(Conclusion.gap_of_marker, gap, status=worst(judged))
        yield from risk(t, gap)
    elif gap.status in FLAGGED:
        yield state(Conclusion.gap, gap)
        yield from risk(t, gap)
        yield from _carriers(t, gap)
    else:
        within = gap.status == Status.green
        yield state(Conclusion.gap_within if within else Conclusion.gap_unsettled, gap)
        if factors and (within or len(facts["attributes"]) <= ROOMY):
            yield from _carriers(t, gap)


def _carriers(t: Tables, gap: Row) -> Iterator[Statement]:
    """Which factors carry the gap in the audited price, and which others in the premium."""
    whose = {"attribute": gap.attribute, "group": gap.group}
    if t.tails.where(**whose):  # only the fifths' gaps are split
        return
    priced = t.proxies.where(attribute=gap.attribute, pattern=PRICED).column("factor")
    lines = t.gap_split.where(**whose, factor=priced).largest("money", MOST_FACTORS)
    joint = t.findings.one(check="joint", attribute=gap.attribute)
    in_premium = premium_carriers(t, gap, lines.column("factor")) if gap.status in FLAGGED else []
    apart = carrying(t.gap_split.where(**whose), list(SET_APART))
    if in_premium:
        yield in_premium
    if lines:
        whole = t.groups.where(**whose)[0].price_gap or 0
        offset = sum(lines.column("money")) * whole > OFFSET * whole**2
        code = Conclusion.factors_carry_with_offset if offset else Conclusion.factors_carry
        yield [row for line in lines for row in state(code, line, subject=line.factor)]
    elif joint and joint.status in FLAGGED:
        yield state(Conclusion.factors_carry_together, joint, status=None)
    elif joint and joint.status == Status.green and not (in_premium or apart):
        yield state(Conclusion.factors_carry_little, joint, status=None)
    yield from (state(SET_APART[line.part], line, subject=line.factor) for line in apart)


def _other_findings(t: Tables, facts: Facts) -> Iterator[Statement]:
    flags = t.findings.where(status=FLAGGED)
    yield from (state(Conclusion.attribute_used, row) for row in flags.where(check="flip")[:2])
    yield from (state(Conclusion.direct_use, row) for row in first_direct_use(t)[:2])
    for row in t.segments[:1]:
        yield state(Conclusion.segment_loaded, row, check="segment_gap", subject=row.price)
    for loading in flags.where(check="adjusted_gap").largest("value", 1, 1):
        yield state(Conclusion.loading, loading)
        yield from loading_step(t, loading)
    if beyond := unfounded(t):
        yield state(Conclusion.gap_beyond_claims, *beyond)
    out_of_line = flags.where(check="calibration").largest("value", centre=1)
    for row in [r for r in out_of_line if r.attribute not in (each.attribute for each in beyond)][:1]:
        yield state(Conclusion.claims_out_of_line, row)
    for check in CHECKS.values():
        if not check.tailored:
            largest = flags.where(check=check.name).largest("value", 1, check.no_effect)
            yield from (state(Conclusion.flagged, row) for row in largest)
    measured, paid = t.findings.having("value"), facts["prices"][-1]["name"]
    if renewals := measured.one(check="renewal_gap", attribute=None, subject=paid):
        yield state(Conclusion.renewal_gap, renewals)
    if enbp := measured.one(check="enbp"):
        yield state(Conclusion.enbp_breaches if enbp.value else Conclusion.no_enbp_breach, enbp)


def first_direct_use(t: Tables) -> list[Row]:
    """For each attribute, the earliest price with its worst status: later prices inherit the gap.

    Where the flip test has shown that the model reads the attribute, there is nothing left to trace.
    """
    flags = t.findings.where(status=FLAGGED)
    shown, first = flags.where(check="flip").column("attribute"), dict[str, Row]()
    for status in FLAGGED:
        for row in flags.where(check="direct_use", status=status):
            first.setdefault(row.attribute, row)
    return [row for attribute, row in first.items() if attribute not in shown]


def _roomy(t: Tables) -> bool:
    return len(t.findings.where(check="price_gap").distinct("attribute")) <= ROOMY


def _certainty(t: Tables, facts: Facts) -> Iterator[Statement]:
    for part in facts.get("unseen", ()):
        whose = {"attribute": part["attribute"], "group": part["group"]}
        yield state(Conclusion(part["reason"]), **whose, value=part["share"])
    fidelity = facts.get("explanation", {}).get("fidelity")
    if _roomy(t) and fidelity is not None and fidelity < FAITHFUL:
        yield state(Conclusion.poor_surrogate, value=fidelity)


def _cost(t: Tables, facts: Facts) -> Iterator[Statement]:
    if facts.get("recommendation", {}).get("method") == "none":
        yield state(Conclusion.no_correction_supported)
    for finding in t.findings.where(check="proxy_effect", status=FLAGGED).largest("value", 1):
        effects = t.sensitivity.where(attribute=finding.attribute, measure="proxy_money").having("value")
        if loaded := [row for row in effects if row.group != "Unknown" and row.value > 0]:
            most = max(loaded, key=lambda row: row.value)
            yield state(Conclusion.proxy_effect, most, status=finding.status, money=most.value)
    chosen = t.corrections.one(method=SELECTED)
    if not has_choice(t, facts) and t.pareto:
        yield state(Conclusion.no_other_price)
    elif chosen and chosen.mean_move < SAME_PRICE * facts["prices"][0]["mean"]:
        yield state(Conclusion.keep_price)
    elif chosen:
        yield from _pick(t, t.corrections.where(method=facts["audited"])[0], chosen)


def has_choice(t: Tables, facts: Facts) -> bool:
    return any(name != facts["audited"] for name in t.candidates.where(candidate=True).column("name"))


def _pick(t: Tables, now: Row, chosen: Row) -> Iterator[Statement]:
    before, after = (row.group_unfairness / (1 - row.group_unfairness) for row in (now, chosen))
    yield state(Conclusion.pick_narrows_gap, before=before, value=after)
    chance = chosen.gini_change_low is None or chosen.gini_change_low <= 0 <= chosen.gini_change_high
    code = Conclusion.accuracy_holds if chance else Conclusion.accuracy_changes
    yield state(code, before=now.gini, value=chosen.gini)
    yield state(Conclusion.money_moves, money=chosen.moved_total)
    if (worse := t.second_audit.where(method=SELECTED, check="calibration", new=True)) and _roomy(t):
        yield state(Conclusion.pick_miscalibrates, *worse)
    if any(t.candidates.where(needs_protected=True).column("weight")):
        yield state(Conclusion.pick_needs_attribute)
