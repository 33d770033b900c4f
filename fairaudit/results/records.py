"""What the stages hand on: measurements to be judged, tables of figures, and what could not be done."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import Any

import numpy as np
import polars as pl

from fairaudit.results.checks import CHECKS, stage_of
from fairaudit.results.codes import Reason
from fairaudit.results.tables import TABLES
from fairaudit.stats.arrays import Floats
from fairaudit.stats.estimate import Estimate

SMALLEST_CELL = 10  # policies; a smaller cell is neither shown nor judged


@dataclass(frozen=True)
class NotTested:
    """A check, a correction or a whole stage that could not run."""

    check: str
    reason: Reason
    attribute: str | None = None
    subject: str | None = None
    stage: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "stage", stage_of(self.check))
        Reason(self.reason)


@dataclass(frozen=True)
class Measurement:
    """The figures behind one finding: an estimate for each group that bears on the question."""

    check: str
    attribute: str | None
    subject: str
    groups: list[str]
    estimate: Estimate
    money: Floats | None = None
    uncapped: Floats | None = None  # the same estimates without the cap on large claims
    association: Mapping[str, Estimate] = field(default_factory=dict)  # a factor's other measures
    undiluted: Estimate | None = None  # at equal cost: the same gaps, less what noise in the cost could make
    part_of: Estimate | None = None  # the price gaps of which these are the parts beyond claims
    tails: int = 0  # how many of the groups, at the end, are only the top of another
    stage: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "stage", CHECKS[self.check].stage)

    @property
    def no_effect(self) -> float:
        return CHECKS[self.check].no_effect

    def joined(self, other: "Measurement") -> "Measurement":
        """With another's groups too, as its tails."""

        def both(first: Any, second: Any) -> Any:
            if isinstance(first, Estimate):
                return Estimate(*map(both, vars(first).values(), vars(second).values()))
            return None if first is None else np.concatenate([first, second])

        figures = ("estimate", "money", "uncapped", "undiluted", "part_of")
        joined = {name: both(getattr(self, name), getattr(other, name)) for name in figures}
        return replace(self, groups=self.groups + other.groups, tails=len(other.groups), **joined)


@dataclass(frozen=True)
class Evidence:
    """What a stage hands on. A table or a column that is not declared raises here, where it is made."""

    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    checks: tuple[Measurement | NotTested, ...] = ()
    columns: Mapping[str, Floats] = field(default_factory=dict)  # by policy: for `--prices`, never the pack

    def __post_init__(self) -> None:
        for name, rows in self.tables.items():
            TABLES[name].require(rows.columns)


def extended(evidence: Evidence, more: Evidence) -> Evidence:
    """`more` measures further groups for some of the same findings, which are then judged as one."""
    further = {(c.check, c.attribute, c.subject): c for c in more.checks if isinstance(c, Measurement)}
    checks = tuple(
        c.joined(other)
        if isinstance(c, Measurement) and (other := further.get((c.check, c.attribute, c.subject)))
        else c
        for c in evidence.checks
    )
    return replace(gather([evidence, more]), checks=checks)


def untested(*checks: NotTested) -> Evidence:
    return Evidence(checks=checks)


def gather(parts: Iterable[Evidence]) -> Evidence:
    """Join evidence, stacking the tables that share a name. An untested check keeps its first reason."""
    stacks: dict[str, list[pl.DataFrame]] = {}
    facts: dict[str, Any] = {}
    checks: list[Measurement | NotTested] = []
    columns: dict[str, Floats] = {}
    for part in parts:
        for name, rows in part.tables.items():
            stacks.setdefault(name, []).append(rows)
        facts |= part.facts
        checks += part.checks
        columns |= part.columns
    tables = {name: pl.concat(rows, how="diagonal_relaxed") for name, rows in stacks.items()}
    once: dict[object, Measurement | NotTested] = {}
    for place, c in enumerate(checks):
        once.setdefault((c.check, c.attribute, c.subject) if isinstance(c, NotTested) else place, c)
    return Evidence(tables, facts, tuple(once.values()), columns)


def table(**columns: Any) -> pl.DataFrame:
    """A tidy table. Single values repeat down their column, and a figure that is not finite is null."""
    lengths = [len(c) for c in columns.values() if isinstance(c, list | tuple | np.ndarray) and np.ndim(c)]
    rows, series = max(lengths, default=1), []
    for name, column in columns.items():
        values = np.asarray(column) if not isinstance(column, list | tuple) else column
        if isinstance(values, np.ndarray):
            values = np.broadcast_to(values, rows).tolist()
        finite = [None if isinstance(v, float) and not isfinite(v) else v for v in values]
        series.append(
            pl.Series(name, finite, dtype=pl.Float64 if any(isinstance(v, float) for v in values) else None)
        )
    return pl.DataFrame(series)


@dataclass(frozen=True)
class AuditResult:
    """Every figure of an audit, unrounded. It holds no policy-level value, and small cells are blank."""

    tables: Mapping[str, pl.DataFrame]
    facts: Mapping[str, Any]

    @property
    def findings(self) -> pl.DataFrame:
        return self.tables["findings"]
