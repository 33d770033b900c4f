"""The stages that a run can be limited to, and what each one needs."""

from collections.abc import Iterable

from fairaudit.errors import InputError, Problem
from fairaudit.results.checks import STAGES
from fairaudit.spec.suggest import did_you_mean

NEEDS = {
    "correction": ("outcomes", "proxies", "sensitivity"),
    "pareto": ("outcomes", "proxies", "sensitivity", "correction"),
}


def with_prerequisites(only: Iterable[str]) -> set[str]:
    named = list(only)
    if unknown := [stage for stage in named if stage not in STAGES]:
        raise InputError(
            *(Problem("--only", f"There is no stage '{s}'.", did_you_mean(s, STAGES)) for s in unknown)
        )
    return {needed for stage in named for needed in (stage, *NEEDS.get(stage, ()))}
