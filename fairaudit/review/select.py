"""Picks again from a stored front, under other weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fairaudit.errors import InputError, Problem
from fairaudit.results.records import AuditResult
from fairaudit.results.selection import OBJECTIVES, rank_front


@dataclass(frozen=True)
class Selection:
    weights: dict[str, float]  # of the objectives, summing to one
    idle: list[str]  # objectives on which the blends do not differ, and which so count for nothing
    pick: dict[str, Any]  # a row of the front
    packs_pick: dict[str, Any]
    kept: bool  # the audited price has no flag, and so is the pick under any weights


def select(result: AuditResult, weights: Sequence[float], place: str) -> Selection:
    if "pareto" not in result.tables:
        remedy = "Run the audit with the pareto stage, on a book with claims."
        raise InputError(Problem(place, "This pack has no front to pick from.", remedy))
    front, working = result.tables["pareto"], result.tables["topsis"]
    separates = dict(working["objective", "separates"].rows())
    if not 3 <= len(weights) <= len(separates):
        cause = f"This front has {len(separates)} objectives, but {len(weights)} weights are given."
        raise InputError(Problem("--weights", cause, f"Give one each for {', '.join(separates)}."))
    if not (min(weights) >= 0 and 0 < sum(weights) < math.inf):
        raise InputError(Problem("--weights", "These are not weights.", "Give numbers from 0 up, not all 0."))
    asked = {name: weight / sum(weights) for name, weight in zip(separates, weights, strict=False)}
    scores = front.select(OBJECTIVES[name] for name in separates).to_numpy()
    scale = working["scale"].to_numpy() if "scale" in working else None  # format 1 packs are classical
    ranking = rank_front(scores, {name: weight * separates[name] for name, weight in asked.items()}, scale)
    ranked = front.with_columns(closeness=ranking.closeness)
    idle = [name for name in asked if not separates[name]]
    packs_pick = ranked.filter("selected").row(0, named=True)
    kept = result.facts.get("price_kept", False)
    pick = packs_pick if kept else ranked.row(ranking.pick, named=True)
    return Selection(asked, idle, pick, packs_pick, kept)
