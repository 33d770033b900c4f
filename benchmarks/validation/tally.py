"""Counts of hits and their sampling error, and each trial's record."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import binomtest

from benchmarks.validation.trials import Draw

Record = dict[str, Any]  # plain JSON values


@dataclass(frozen=True)
class Rate:
    hits: int = 0
    draws: int = 0

    def __add__(self, other: "Rate") -> "Rate":
        return Rate(self.hits + other.hits, self.draws + other.draws)

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, at 95%."""
        low, high = binomtest(self.hits, self.draws).proportion_ci()
        return float(low), float(high)

    def against(self, lowest: float, highest: float) -> str:
        """Whether the target range is within sampling error, and if not, on which side the rate falls."""
        low, high = self.interval
        return "too low" if high < lowest else "too high" if low > highest else "met"

    def __str__(self) -> str:
        return f"{self.hits}/{self.draws}"

    def in_full(self) -> str:
        low, high = self.interval
        return f"{self.hits / self.draws:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def _score(drawn: Sequence[float | bool | None]) -> Record:
    values = [value for value in drawn if value is not None]
    counted = {"draws": len(values)} if len(values) < len(drawn) else {}
    if all(isinstance(value, bool) for value in values):
        return {"hits": sum(values), **counted}
    error = float(np.std(values) / np.sqrt(max(len(values) - 1, 1)))
    return {"mean": float(np.mean(values)), "error": error, **counted}


def tally(draws: Sequence[Draw]) -> Record:
    first = draws[0]
    return {
        "draws": len(draws),
        "seconds": round(sum(draw.seconds for draw in draws), 1),
        "false_flags": None if first.false_flags is None else sum(bool(d.false_flags) for d in draws),
        "at_fault": dict(Counter(check for draw in draws for check in draw.false_flags or ())),
        "covered": {name: sum(draw.covered[name] for draw in draws) for name in first.covered},
        "scores": {name: _score([draw.scores[name] for draw in draws]) for name in first.scores},
    }


def load(folder: Path, family: str) -> dict[str, Record]:
    """A family's records from earlier runs, by trial."""
    path = folder / f"{family}.json"
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def store(folder: Path, family: str, records: Mapping[str, Record]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(record)}" for key, record in records.items())
    (folder / f"{family}.json").write_text(f"{{\n{lines}\n}}\n", "utf-8")
