"""How much of a price gap is risk. Only claims can say: expected cost is the firm's own estimate."""

from collections.abc import Iterator

from fairaudit.findings.diagnosis import PRICED
from fairaudit.findings.statement import Statement, interval, state, worst
from fairaudit.results.codes import FLAGGED, Status
from fairaudit.results.statements import Action, Conclusion
from fairaudit.results.view import Row, Tables

BORNE_OUT = (Conclusion.claims_in_line, Conclusion.claims_beyond_price)


def risk(t: Tables, gap: Row) -> Iterator[Statement]:
    """What expected cost, and then the claims, say of a finding on the price gap."""
    whose = {"attribute": gap.attribute, "group": gap.group}
    for row in t.gaps.where(**whose, price=gap.subject, basis="equal_cost").having("value"):
        yield state(Conclusion.equal_cost_gap, row)
    for row in t.tails.where(**whose, price=gap.subject).having("adjusted_gap"):
        yield state(Conclusion.equal_cost_gap, **whose, **interval(row, "adjusted_gap"))
    group = _with_claims(t, gap)
    yield state(_against_claims(t, gap), **whose, **(interval(group, "claims_ratio") if group else {}))


def _with_claims(t: Tables, gap: Row) -> Row | None:
    whose = {"attribute": gap.attribute, "group": gap.group}
    rows = t.tails.where(**whose, price=gap.subject) or (t.premium_groups or t.groups).where(**whose)
    return rows.having("price_ratio").having("claims_ratio_low").having("claims_ratio_high").one()


def _against_claims(t: Tables, gap: Row) -> Conclusion:
    group = _with_claims(t, gap)
    if group is None:
        return Conclusion.risk_not_tested
    low, high = group.claims_ratio_low, group.claims_ratio_high
    if low <= group.price_ratio <= high:
        return Conclusion.claims_uncertain if low <= 1 <= high else Conclusion.claims_in_line
    wider = (group.claims_ratio > group.price_ratio) == (group.price_ratio >= 1)
    if wider:
        return Conclusion.claims_beyond_price
    # In a large book a shortfall can be clear and yet immaterial.
    whose = {"attribute": gap.attribute, "subject": gap.subject}
    slight = t.findings.where(check="gap_beyond_claims", **whose, status=Status.green)
    return Conclusion.claims_in_line if slight else Conclusion.claims_short_of_price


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
