"""How much of a price gap is risk. Only claims can say: expected cost is the firm's own estimate."""

from collections.abc import Iterator

from fairaudit.findings.diagnosis import PRICED
from fairaudit.findings.statement import Statement, interval, state, worst
from fairaudit.findings.widest_gap import WidestGap
from fairaudit.results.codes import FLAGGED, Status
from fairaudit.results.statements import Action, Conclusion
from fairaudit.results.view import Row, Tables

NEARLY_ALL = 0.75  # of a gap: from here the best guess rounds to all of it sooner than to half
BORNE_OUT = (Conclusion.claims_in_line, Conclusion.claims_beyond_price)


def borne_out(t: Tables, gap: WidestGap) -> Statement:
    """What the claims say of the gap. `money` is the part of it that they bear out."""
    group, code = _with_claims(t, gap.finding), _against_claims(t, gap.finding)
    if group is None:
        return gap.about(code)
    money = abs(gap.finding.money) * min(max(_part(group), 0), 1)
    return gap.about(code, money=money, **interval(group, "claims_ratio"))


def chart_parts(gap: WidestGap, claims: Statement) -> Iterator[Statement]:
    """The gap in the parts that page one's chart shows. They sum to it, and say no more than its words."""
    whole, code = abs(gap.finding.money), claims[0]["code"]
    if code in BORNE_OUT:
        parts = {Conclusion.part_borne_out: whole}
    elif code == Conclusion.claims_none:
        parts = {Conclusion.part_not_borne_out: whole}
    elif code in (Conclusion.claims_partly, Conclusion.claims_short_of_price):
        rest = Conclusion.part_unknown if code == Conclusion.claims_partly else Conclusion.part_not_borne_out
        parts = {Conclusion.part_borne_out: claims[0]["money"], rest: whole - claims[0]["money"]}
    else:
        parts = {Conclusion.part_unknown: whole}
    yield from (gap.about(part, money=money) for part, money in parts.items())


def _part(group: Row) -> float:
    return float((group.claims_ratio - 1) / (group.price_ratio - 1))


def _with_claims(t: Tables, gap: Row) -> Row | None:
    whose = {"attribute": gap.attribute, "group": gap.group}
    rows = t.tails.where(**whose, price=gap.subject) or (t.premium_groups or t.groups).where(**whose)
    rows = rows.having("price_ratio").having("claims_ratio")
    return rows.having("claims_ratio_low").having("claims_ratio_high").one()


def _against_claims(t: Tables, gap: Row) -> Conclusion:
    group = _with_claims(t, gap)
    if group is None:
        return Conclusion.risk_not_tested
    low, high = group.claims_ratio_low, group.claims_ratio_high
    if low <= group.price_ratio <= high:
        if low <= 1 <= high:
            return Conclusion.claims_uncertain
        return Conclusion.claims_in_line if _part(group) >= NEARLY_ALL else Conclusion.claims_partly
    wider = (group.claims_ratio > group.price_ratio) == (group.price_ratio >= 1)
    if wider:
        return Conclusion.claims_beyond_price
    # In a large book a shortfall can be clear and yet immaterial.
    whose = {"attribute": gap.attribute, "subject": gap.subject}
    slight = t.findings.where(check="gap_beyond_claims", **whose, status=Status.green)
    if slight:
        return Conclusion.claims_in_line
    return (
        Conclusion.claims_none if low <= 1 <= high or _part(group) <= 0 else Conclusion.claims_short_of_price
    )


def unfounded(t: Tables) -> list[Row]:
    """Each attribute's worst gap beyond claims, worst first."""
    first: dict[str, Row] = {}
    for status in FLAGGED:
        for row in t.findings.where(check="gap_beyond_claims", status=status).largest("value", centre=1):
            first.setdefault(row.attribute, row)
    return list(first.values())


def review_unfounded(t: Tables) -> Iterator[Statement]:
    """The subject is the flagged factor that adds most to the gap, where there is one."""
    for row in unfounded(t):
        priced = t.proxies.where(attribute=row.attribute, pattern=PRICED).column("factor")
        lines = t.gap_split.where(attribute=row.attribute, group=row.group, factor=priced).largest("value")
        factor = next((line.factor for line in lines if line.value * (row.value - 1) > 0), None)
        yield state(Action.review_unfounded_gap, row, subject=factor)


def justify_gaps(t: Tables, paid: str) -> Iterator[Statement]:
    """A gap that claims bear out has its evidence already, and one that is beyond them has its own action."""
    flags, reviewed = t.findings.where(status=FLAGGED), [row.attribute for row in unfounded(t)]
    gaps = flags.where(check=["price_gap", "joint"])
    names = [name for name in gaps.distinct("attribute") if name not in reviewed]
    borne_out = [
        gap.attribute
        for gap in flags.where(check="price_gap", subject=paid, attribute=names)
        if _against_claims(t, gap) in BORNE_OUT
        and not flags.where(check="adjusted_gap", attribute=gap.attribute)
    ]
    others = [name for name in names if name not in borne_out]
    for code, chosen in ((Action.justify_gap, others), (Action.record_risk, borne_out)):
        if chosen:
            first = (gaps.where(attribute=name)[0] for name in chosen)
            yield state(code, *first, status=worst(gaps.where(attribute=chosen)))
