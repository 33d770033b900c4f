"""Whether the blend that the last review chose is still near this review's front.

A pack holds no prices with which to score that blend again. It does hold the objectives of each candidate
and of each half-and-half pair, which fix Scheffé's quadratic mixture surface. The old blend and the new
front are both placed on that surface, so that its error falls on them alike.
"""

import numpy as np
import polars as pl

from fairaudit.results.records import AuditResult, Evidence, table
from fairaudit.results.selection import OBJECTIVES
from fairaudit.stats.arrays import Floats, divide

NEAR = 0.05  # of the range that the candidates span on an objective
MOST_GONE = 0.05  # of the old blend's weight; with more missing, what is left is another blend


def _terms(weights: Floats) -> Floats:
    first, second = np.triu_indices(weights.shape[1], 1)
    return np.hstack([weights, weights[:, first] * weights[:, second]])


def _blends(rows: pl.DataFrame, names: list[str]) -> Floats:
    return np.column_stack([rows[f"weight_{name}"].to_numpy() for name in names])


def old_pick(old: AuditResult, new: AuditResult) -> Evidence:
    if "pareto" not in old.tables or "pareto" not in new.tables:
        return Evidence(facts={"old_pick": {"standing": "no_front", "gone": [], "blend": {}}})
    names = new.tables["candidates"].filter("candidate")["name"].to_list()
    renamed = {} if old.facts["audited"] in names else {old.facts["audited"]: new.facts["audited"]}
    blend: dict[str, float] = {}
    for name, weight in old.tables["candidates"].filter(pl.col("weight") > 0)["name", "weight"].rows():
        blend[renamed.get(name, name)] = blend.get(renamed.get(name, name), 0) + weight
    facts = {"gone": [name for name in blend if name not in names], "blend": blend}
    kept = np.array([[blend.get(name, 0.0) for name in names]])
    if kept.sum() < 1 - MOST_GONE:
        return Evidence(facts={"old_pick": {"standing": "candidates_gone", **facts}})

    surface, front, topsis = (new.tables[name] for name in ("blend_surface", "pareto", "topsis"))
    objectives = topsis["objective"].to_list()
    scores = surface.select(OBJECTIVES[name] for name in objectives).to_numpy()
    coefficients = np.linalg.solve(_terms(_blends(surface, names)), scores)
    placed = _terms(np.vstack([kept / kept.sum(), _blends(front, names)])) @ coefficients
    placed = np.where(np.array(objectives) == "accuracy", placed, np.maximum(placed, 0))
    sign = np.where(np.array(objectives) == "accuracy", -1, 1) * topsis["separates"].to_numpy()
    behind = np.maximum(divide((placed[0] - placed[1:]) * sign, np.ptp(scores, axis=0), 0), 0)
    nearest = int(behind.max(axis=1).argmin())
    rows = table(
        objective=objectives,
        old_pick=placed[0],
        nearest=placed[1 + nearest],
        new_pick=placed[1:][front["selected"].to_numpy()][0],
        shortfall=behind[nearest],
    )
    standing = "near" if behind[nearest].max() <= NEAR else "behind"
    return Evidence({"pick_changes": rows}, {"old_pick": {"standing": standing, "near": NEAR, **facts}})
