"""Where a gap in the premium comes from: which factors, and which step on the way from the model."""

from collections.abc import Collection, Iterator, Sequence

from fairaudit.findings.statement import Statement, interval, state
from fairaudit.results.statements import Action, Conclusion
from fairaudit.results.view import Row, Rows, Tables

MOST_NAMED = 3
NAMED = 0.25  # of a gap: what a factor must carry to be named. At most four can, unless others offset them
MOSTLY = 0.5  # of a loading: past this, what has been found is more than what is left to find


def carrying(lines: Rows, parts: Sequence[str] = ("factor", "permitted")) -> list[Row]:
    """The factors that clearly carry a good part of what these lines add up to."""
    whole = sum(lines.having("money").column("money"))
    factors = lines.where(part=parts).having("low").largest("money")
    clear = [row for row in factors if row.low * row.high > 0 and row.money * whole > NAMED * whole**2]
    return clear[:MOST_NAMED]


def premium_carriers(t: Tables, gap: Row, named: Collection[str]) -> Statement:
    """The factors behind a gap in the premium, but for those `named` already. Empty if there are none."""
    lines = carrying(t.premium_gap_split.where(attribute=gap.attribute, group=gap.group))
    code = Conclusion.premium_factors_carry
    return [
        row for line in lines if line.factor not in named for row in state(code, line, subject=line.factor)
    ]


def loading_step(t: Tables, loading: Row) -> Iterator[Statement]:
    """The step that makes most of a gap at equal expected cost, if one does."""
    steps = t.price_steps.where(attribute=loading.attribute, group=loading.group).having("step_gap_low")
    whole = loading.value - 1
    for step in steps.largest("step_gap", 1, centre=1):
        clear = (step.step_gap_low - 1) * (step.step_gap_high - 1) > 0
        if clear and (step.step_gap - 1) * whole > MOSTLY * whole**2:
            yield state(Conclusion.step_adds_gap, step, subject=step.step, **interval(step, "step_gap"))


def loading_action(t: Tables, loading: Row) -> Statement:
    """To justify the factors that make most of a gap at equal expected cost. Empty if none is found."""
    lines = t.loading_split.where(attribute=loading.attribute, group=loading.group)
    found = carrying(lines.where(part=["factor", "permitted", "own", "period", "remainder"]))
    if sum(line.money for line in found) * (loading.money or 0) <= MOSTLY * (loading.money or 0) ** 2:
        return []
    return [
        row
        for line in found
        for row in state(Action.justify_loading, loading, subject=line.factor, money=line.money)
    ]
