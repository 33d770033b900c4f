"""What page one says, in order. It reads only the published tables, so it can give no small cell away."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from fairaudit.findings.advice import advice
from fairaudit.findings.doubts import FAITHFUL
from fairaudit.findings.risk import borne_out, chart_parts
from fairaudit.findings.sources import causes, like_for_like, other_flags
from fairaudit.findings.statement import Statement, numbered, state, worst
from fairaudit.findings.widest_gap import WidestGap, who_pays, widest_gap
from fairaudit.results.checks import CHECKS
from fairaudit.results.codes import FLAGGED, RANK, Reason, Status
from fairaudit.results.statements import Conclusion
from fairaudit.results.view import Row, Rows, Tables
from fairaudit.spec.characteristics import PROTECTED, characteristic_of
from fairaudit.spec.schema import Spec

Facts = Mapping[str, Any]
# The page has 300 words. By the number of attributes: the rows given in full, and the causes in each.
ROOM = {1: (1, 2), 2: (2, 2), 3: (3, 2), 4: (4, 1), 5: (3, 1), 6: (3, 1)}
LEAST_ROOM = (2, 1)
UNSEEN_ROOM = 2  # the parts of the book named for each reason; the statuses reflect them all
RAW_GAP = ("price_gap", "factor", "joint")
# What a reader would miss. The other checks that go untested have nothing to test, or are comparisons.
MISSED = (
    "outcomes",
    "proxies",
    "calibration",
    "adjusted_gap",
    "direct_use",
    "renewal",
    "renewal_gap",
    "enbp",
)


def conclusions(t: Tables, facts: Facts, spec: Spec) -> pl.DataFrame:
    statuses = attribute_statuses(t, facts)
    said = [
        ("headline", _headline(t, facts, statuses)),
        *(each for k, name in enumerate(statuses) for each in _row(t, facts, spec, name, statuses, k)),
        *(("renewal", each) for each in _renewal(t, facts)),
        *(
            ("chart", state(Conclusion.part_not_borne_out, money=abs(row.money)))
            for row in _walking(t, facts)
        ),
        *(("advice", each) for each in advice(t, facts, spec)),
        *(("scope", each) for each in _scope(t, facts, spec, statuses)),
    ]
    return numbered("conclusions", ([row | {"topic": topic} for row in rows] for topic, rows in said))


def attribute_statuses(t: Tables, facts: Facts) -> dict[str, Status]:
    """Each attribute's worst status, worst first.

    Claims by price band count only when flagged: a tenth of a group is too little for any book to clear.
    """
    statuses = {}
    for about in facts["attributes"]:
        judged = t.findings.where(attribute=about["name"]).having("status")
        counted = [row for row in judged if row.check != "multicalibration" or row.status in FLAGGED]
        statuses[about["name"]] = worst(counted) if counted else Status.not_tested
    return dict(sorted(statuses.items(), key=lambda item: RANK[item[1]]))


def _repeats(t: Tables, attribute: str, status: Status) -> str | None:
    """The share whose flags this one's worst flags all repeat."""
    leaders = t.findings.where(attribute=attribute, status=status).column("follows")
    return leaders[0] if leaders and all(leaders) else None


def _headline(t: Tables, facts: Facts, statuses: Mapping[str, Status]) -> Statement:
    """A row for each attribute that it names, and one with none for renewal pricing."""
    own: dict[str | None, Status] = {n: s for n, s in statuses.items() if not _repeats(t, n, s)}
    if book := t.findings.where(attribute=None).having("status"):
        own[None] = worst(book)
    flagged = sorted((name for name in own if own[name] in FLAGGED), key=lambda name: RANK[own[name]])
    if flagged:
        # Only if every flag is for a gap, or for the factors behind it.
        other = any(row.check not in RAW_GAP for row in t.findings.where(status=FLAGGED))
        risk = facts.get("recommendation", {}).get("reason") == "follows_risk" and not other
        code = Conclusion.flags_follow_risk if risk else Conclusion.flags
        return [state(code, attribute=name, status=own[name])[0] for name in flagged]
    gaps = t.findings.where(check="price_gap", status=Status.insufficient).distinct("attribute")
    if gaps:
        return [state(Conclusion.too_thin, attribute=name, status=Status.insufficient)[0] for name in gaps]
    return state(Conclusion.no_flag)


def _row(
    t: Tables, facts: Facts, spec: Spec, name: str, statuses: Mapping[str, Status], place: int
) -> Iterator[tuple[str, Statement]]:
    about, status = next(each for each in facts["attributes"] if each["name"] == name), statuses[name]
    finding = t.findings.one(check="price_gap", attribute=name, subject=facts["prices"][-1]["name"])
    unmeasured = Row(attribute=name, subject=None, group=None, value=None, low=None, money=None, status=None)
    gap = widest_gap(finding or unmeasured, about["reference"], spec.thresholds.price_gap.amber)
    found, leader = causes(t, gap), _repeats(t, name, status)
    if alike := like_for_like(gap, found):
        parts = [state(Conclusion.part_not_borne_out, Row(**alike), status=None)]
        who = state(Conclusion.gap_like_for_like, Row(**alike), status=status)
        claims = state(Conclusion.beyond_rated_risk, attribute=name)
    else:
        who = (
            who_pays(gap, status)
            if finding
            else state(Conclusion.gap_not_tested, attribute=name, status=status)
        )
        claims = borne_out(t, gap) if gap.material else []
        # A permitted gap, as by age, would dwarf the gaps that are in question.
        drawn = not about["permitted"] or all(each["permitted"] for each in facts["attributes"])
        parts = list(chart_parts(gap, claims)) if drawn and claims else []
        if about["permitted"]:
            found = [gap.about(Conclusion.permitted), *(said for said in found if said[0].get("status"))]
    in_full, room = ROOM.get(len(statuses), LEAST_ROOM)
    if place >= in_full:
        return _in_brief(who[0])
    sources = (
        [gap.about(Conclusion.same_areas, subject=leader)]
        if leader
        else _sources(t, gap, found, status, room)
    )
    topics = {"who": [who], "claims": [claims], "source": sources, "chart": parts}
    return ((topic, said) for topic, statements in topics.items() for said in statements if said)


def _in_brief(who: dict[str, Any]) -> Iterator[tuple[str, Statement]]:
    sums = (Conclusion.gap, Conclusion.gap_like_for_like, Conclusion.gap_near_limit)
    yield "who", [who | {"code": Conclusion.gap_in_brief} if who["code"] in sums else who]
    if who["status"] in FLAGGED:
        yield "source", state(Conclusion.see_body, attribute=who["attribute"])


def _sources(t: Tables, gap: WidestGap, found: list[Statement], status: Status, room: int) -> list[Statement]:
    """The gap's main causes; and, if the row does not yet show why it has its status, the flag that does."""
    shown = (found or [gap.about(Conclusion.not_traced)] * gap.material)[:room]
    beyond = t.findings.where(check="gap_beyond_claims", **gap.whose) if gap.material else []
    seen = [gap.finding.status, *(row.status for row in beyond), *(said[0].get("status") for said in shown)]
    if status in FLAGGED and status not in seen:
        shown += [said for said in (*found, *other_flags(t, gap)) if said[0].get("status") == status][:1]
    return shown


def _walking(t: Tables, facts: Facts) -> Rows:
    paid = facts["prices"][-1]["name"]
    return t.findings.where(check="renewal_gap", attribute=None, subject=paid, status=FLAGGED).having("money")


def _renewal(t: Tables, facts: Facts) -> Iterator[Statement]:
    book = t.findings.where(attribute=None).having("value")
    gaps = book.where(check="renewal_gap")
    whole, parts = gaps.one(subject=facts["prices"][-1]["name"]), gaps.where(status=FLAGGED)
    if whole and whole.status in FLAGGED:
        yield state(Conclusion.renewal_gap, whole)
    elif parts:
        yield state(Conclusion.renewal_gap_in_part, min(parts, key=lambda row: RANK[row.status]))
    elif whole:
        yield state(
            Conclusion.renewals_alike if whole.status == Status.green else Conclusion.renewal_unsettled, whole
        )
    if enbp := book.one(check="enbp"):
        yield state(Conclusion.enbp_breaches if enbp.value else Conclusion.no_enbp_breach, enbp)
    for row in book.where(status=FLAGGED):
        if not CHECKS[row.check].tailored:
            yield state(Conclusion.flagged, row)


def _scope(t: Tables, facts: Facts, spec: Spec, statuses: Mapping[str, Status]) -> Iterator[Statement]:
    yield state(Conclusion.covers)
    if Status.insufficient in statuses.values():
        yield state(Conclusion.not_cleared)
    if spec.models[facts["audited"]].fit:
        yield state(Conclusion.reference_model)
    unseen = facts.get("unseen", ())
    for reason in dict.fromkeys(part["reason"] for part in unseen):
        for part in [part for part in unseen if part["reason"] == reason][:UNSEEN_ROOM]:
            yield state(
                Conclusion(reason), attribute=part["attribute"], group=part["group"], value=part["share"]
            )
    fidelity = facts.get("explanation", {}).get("fidelity")
    if fidelity is not None and fidelity < FAITHFUL:
        yield state(Conclusion.poor_surrogate, value=fidelity)
    skipped = t.findings.where(status=Status.not_tested, check=MISSED)
    checks = dict.fromkeys(row.check for row in skipped if row.reason != Reason.rated)
    audited = [about["name"] for about in facts["attributes"]]
    examined = {characteristic_of(name, spec.protected[name].characteristic) for name in audited}
    rows = [{"check": check} for check in checks] + [{"subject": c} for c in PROTECTED if c not in examined]
    if rows:
        yield [state(Conclusion.not_tested, **row)[0] for row in rows]
