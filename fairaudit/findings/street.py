"""Where a gap in the premium comes from: which factors, and which step on the way from the model."""

from collections.abc import Sequence

from fairaudit.findings.statement import Statement, state
from fairaudit.results.statements import Action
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


def loading_step(t: Tables, loading: Row) -> str | None:
    """The step that makes most of a gap at equal expected cost, if one does."""
    steps = t.price_steps.where(attribute=loading.attribute, group=loading.group).having("step_gap_low")
    whole = loading.value - 1
    for step in steps.largest("step_gap", 1, centre=1):
        clear = (step.step_gap_low - 1) * (step.step_gap_high - 1) > 0
        if clear and (step.step_gap - 1) * whole > MOSTLY * whole**2:
            return str(step.step)
    return None


def loaded_factors(t: Tables, loading: Row) -> list[Row]:
    """The factors that make most of a gap at equal expected cost, if any do."""
    lines = t.loading_split.where(attribute=loading.attribute, group=loading.group)
    found = carrying(lines.where(part=["factor", "permitted", "own", "period", "remainder"]))
    whole = loading.money or 0
    return found if sum(line.money for line in found) * whole > MOSTLY * whole**2 else []


def loading_action(t: Tables, loading: Row) -> Statement:
    """To justify those factors. Empty if none is found."""
    lines = loaded_factors(t, loading)
    return [state(Action.justify_loading, loading, subject=f.factor, money=f.money)[0] for f in lines]
