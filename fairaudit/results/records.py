"""What the stages hand on: measurements to be judged, tables of figures, and what could not be done."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from fairaudit.stats.arrays import Floats
from fairaudit.stats.estimate import Estimate

SMALLEST_CELL = 10  # policies; a smaller cell is neither shown nor judged


@dataclass(frozen=True)
class NotTested:
    """A check that could not run. The pack has a sentence for each `reason`."""

    stage: str
    check: str
    reason: str
    attribute: str | None = None
    subject: str | None = None


@dataclass(frozen=True)
class Measurement:
    """The figures behind one finding: an estimate for each group that bears on the question."""

    stage: str
    check: str
    attribute: str | None
    subject: str
    groups: list[str]
    estimate: Estimate
    no_effect: float = 1.0  # 1 for a ratio, 0 for a difference
    money: Floats | None = None
    uncapped: Floats | None = None  # the same estimates without the cap on large claims
    association: Mapping[str, Estimate] = field(default_factory=dict)  # a factor's other measures


@dataclass(frozen=True)
class Evidence:
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    checks: tuple[Measurement | NotTested, ...] = ()


def gather(parts: Iterable[Evidence]) -> Evidence:
    """Join evidence, stacking the tables that share a name."""
    stacks: dict[str, list[pl.DataFrame]] = {}
    facts: dict[str, Any] = {}
    checks: list[Measurement | NotTested] = []
    for part in parts:
        for name, rows in part.tables.items():
            stacks.setdefault(name, []).append(rows)
        facts |= part.facts
        checks += part.checks
    tables = {name: pl.concat(rows, how="diagonal_relaxed") for name, rows in stacks.items()}
    return Evidence(tables, facts, tuple(checks))


def table(**columns: Any) -> pl.DataFrame:
    """A tidy table. Single values repeat down their column, and a figure that is not finite is null."""
    lengths = [len(c) for c in columns.values() if isinstance(c, list | tuple | np.ndarray) and np.ndim(c)]
    series = []
    for name, column in columns.items():
        values = np.asarray(column) if not isinstance(column, list | tuple) else column
        if isinstance(values, np.ndarray):
            values = np.broadcast_to(values, max(lengths, default=1)).tolist()
        finite = [None if isinstance(v, float) and not np.isfinite(v) else v for v in values]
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
