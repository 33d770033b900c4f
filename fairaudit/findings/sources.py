"""Where an attribute's gap comes from, and what else it is flagged for. The plainest cause comes first."""

from collections.abc import Iterator
from typing import Any

from fairaudit.findings.diagnosis import PRICED
from fairaudit.findings.risk import unfounded
from fairaudit.findings.statement import Statement, state, worst
from fairaudit.findings.street import MOSTLY, carrying, loaded_factors, loading_step
from fairaudit.findings.widest_gap import WidestGap, dearer
from fairaudit.results.checks import CHECKS
from fairaudit.results.codes import FLAGGED
from fairaudit.results.statements import Conclusion
from fairaudit.results.view import Row, Rows, Tables

MOST_FACTORS = 2
NEAR = (
    0.1  # of a gap: a part this near to the whole differs from it by little more than the split's own error
)
LIKE_FOR_LIKE = (
    Conclusion.direct_use,
    Conclusion.direct_use_at_step,
    Conclusion.segment_loaded,
    Conclusion.loading,
    Conclusion.factor_loading,
)
SET_APART = {"permitted": Conclusion.permitted_factor_carries, "period": Conclusion.period_carries}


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


def causes(t: Tables, gap: WidestGap) -> list[Statement]:
    """No pound is put down to two causes: a factor that is named for a loading is not named again."""
    flags = t.findings.where(attribute=gap.finding.attribute, status=FLAGGED)
    outright, segments = list(_outright(t, gap, flags)), list(_in_segments(t, gap))
    found = segments if _within_segment(t, flags) else [*outright, *segments]
    found += _loadings(t, gap, flags)
    named = [row["subject"] for said in found for row in said if row["code"] == Conclusion.factor_loading]
    found += _factors(t, gap, flags, named) if gap.material else _offsetting(t, flags, named)
    # Claims can bear out a gap and the price still be at fault, and this is how.
    return found + [state(Conclusion.proxy_effect, row) for row in flags.where(check="proxy_effect")[:1]]


def like_for_like(gap: WidestGap, found: list[Statement]) -> dict[str, Any] | None:
    """A loading that answers "who pays more" better than the raw gap, which is small or is excused."""
    first = next((said[0] for said in found if said[0]["code"] in LIKE_FOR_LIKE and said[0]["money"]), None)
    if first is None or gap.finding.status in FLAGGED:
        return None
    same = gap.material and first["group"] == gap.about(Conclusion.gap)[0]["group"]
    return None if same else first


def _turned(row: Row, gap: WidestGap) -> dict[str, object]:
    return dearer(row.group, gap.reference, row.money)


def _outright(t: Tables, gap: WidestGap, flags: Rows) -> Iterator[Statement]:
    yield from (state(Conclusion.attribute_used, row) for row in flags.where(check="flip"))
    for row in first_direct_use(t):
        if row.attribute == gap.finding.attribute:
            # The last price's figure, since that is the one in the pounds that the customer pays.
            paid = flags.one(check="direct_use", subject=gap.finding.subject) or row
            code = Conclusion.direct_use_at_step if _is_step(t, row.subject) else Conclusion.direct_use
            yield state(code, row, **_turned(paid, gap))


def _within_segment(t: Tables, flags: Rows) -> bool:
    """Whether a segment holds most of the money that shows, over the whole book, as direct use."""
    for row in flags.where(check="direct_use").having("money"):
        whose = {"attribute": row.attribute, "price": row.subject}
        for part in t.segments.where(**whose).having("money")[:1]:
            return bool(abs(part.money) * part.book_share > MOSTLY * abs(row.money))
    return False


def _is_step(t: Tables, price: str) -> bool:
    return price in t.price_steps.distinct("step")[1:-1]


def _in_segments(t: Tables, gap: WidestGap) -> Iterator[Statement]:
    for row in t.segments.where(attribute=gap.finding.attribute).having("money")[:1]:
        said = {"subject": row.conditions, "step": None if row.price == gap.finding.subject else row.price}
        yield state(Conclusion.segment_loaded, row, check="segment_gap", **said, **_turned(row, gap))


def _loadings(t: Tables, gap: WidestGap, flags: Rows) -> Iterator[Statement]:
    for loading in flags.where(check="adjusted_gap").having("money"):
        outright = flags.where(check="direct_use", subject=loading.subject)
        if any(_same_pounds(t, row, loading) for row in outright.having("money")):
            continue  # the same pounds, and direct use is the graver name for them
        turned, factors, step = _turned(loading, gap), loaded_factors(t, loading), loading_step(t, loading)
        if factors:
            more = turned | {"step": step}
            yield [state(Conclusion.factor_loading, loading, subject=f.factor, **more)[0] for f in factors]
        else:
            yield state(Conclusion.loading, loading, **turned, step=step)


def _same_pounds(t: Tables, direct: Row, loading: Row) -> bool:
    if t.tails.where(attribute=loading.attribute, group=loading.group):  # direct use is measured by fifths
        return bool(direct.money * loading.money > 0)
    return bool(direct.group == loading.group and direct.money * loading.money > MOSTLY * loading.money**2)


def _factors(t: Tables, gap: WidestGap, flags: Rows, named: list[str]) -> Iterator[Statement]:
    """The factors' parts of the price paid. Only a fifth's gap is split, so a tail's have no figure."""
    split = t.premium_gap_split or t.gap_split
    lines, flagged = split.where(**gap.whose), flags.where(check="factor")
    priced = t.proxies.where(attribute=gap.finding.attribute, pattern=PRICED).column("factor")
    adding = [row for row in lines.where(factor=priced).largest("money") if row.money * gap.sign > 0]
    parts = {row.factor: row.money * gap.sign for row in (*adding, *carrying(lines, ["factor"]))}
    parts = parts if lines else dict.fromkeys(priced, 0.0)
    chosen = sorted((name for name in parts if name not in named), key=lambda n: -parts[n])[:MOST_FACTORS]
    if chosen:
        carried = sum(parts[name] for name in chosen) / abs(gap.finding.money)
        code = Conclusion.factors_carry_with_offset if carried > 1 + NEAR else Conclusion.factors_carry
        code = Conclusion.factors_carry_all if abs(carried - 1) <= NEAR else code
        status = worst(own) if (own := flagged.where(subject=chosen)) else None
        yield [gap.about(code, subject=name, money=parts[name] or None, status=status)[0] for name in chosen]
    elif joint := flags.one(check="joint"):
        yield gap.about(Conclusion.factors_carry_together, status=joint.status)
    for line in carrying(lines, list(SET_APART)):
        yield gap.about(SET_APART[line.part], subject=line.factor, money=line.money * gap.sign)


def _offsetting(t: Tables, flags: Rows, named: list[str]) -> Iterator[Statement]:
    """Factors that carry a gap, though the groups pay much the same."""
    priced = [row for row in flags.where(check="factor").largest("money") if "price_impact" in row.signals]
    if priced := [row for row in priced if row.subject not in named]:
        alike = [row for row in priced if row.group == priced[0].group][:MOST_FACTORS]
        yield state(Conclusion.factors_offset, *alike, status=worst(alike))


def other_flags(t: Tables, gap: WidestGap) -> Iterator[Statement]:
    """A statement for each kind of flag that no cause speaks of, so that no status goes unexplained."""
    name = gap.finding.attribute
    flags = t.findings.where(attribute=name, status=FLAGGED)
    for row in unfounded(t):
        if row.attribute == name:
            yield state(Conclusion.gap_beyond_claims, row, **_turned(row, gap))
    for row in flags.where(check="calibration").largest("value", 1, 1):
        yield state(Conclusion.claims_out_of_line, row)
    for row in flags.where(check="factor").largest("money"):
        yield state(
            Conclusion.factors_offset if "price_impact" in row.signals else Conclusion.factor_tracks, row
        )
    for check in CHECKS.values():
        largest = flags.where(check=check.name).largest("value", 1, check.no_effect)
        yield from (state(Conclusion.flagged, row) for row in largest)
