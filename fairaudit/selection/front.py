"""The best trade-offs between accuracy and fairness among blends of the candidates, and the pick."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fairaudit.results.records import Evidence, table
from fairaudit.results.selection import DEFAULT_WEIGHTS, OBJECTIVES, material_differences, rank_front
from fairaudit.selection.candidates import Candidate
from fairaudit.selection.move_limit import MoveLimit
from fairaudit.selection.nsga import non_dominated, search
from fairaudit.selection.scoring import Scoring
from fairaudit.spec.schema import ParetoSpec, Spec
from fairaudit.stats.arrays import Floats
from fairaudit.stats.blends import Blends, BlendSums, exact_sums, objectives, quick_objectives

SIGN = np.array([-1, 1, 1, 1])  # Gini is a benefit
SEPARATES = np.array([1e-6, 1e-6, 1e-3, 1e-6])  # the least range over which an objective tells blends apart
BARRED = 1e6  # the search's cost of a blend that breaks the move limit: more than any objective's


@dataclass(frozen=True)
class Front:
    evidence: Evidence
    book: Blends
    sums: BlendSums  # of the points of the front
    weights: dict[str, float]  # of the objectives that are in the selection
    scale: Floats
    kept: bool  # the pick is the audited price, whatever the weights
    pick: int
    blend: dict[str, float]  # the pick's weights

    def pick_under(self, scores: Floats, weights: Mapping[str, float]) -> int:
        return self.pick if self.kept else rank_front(scores, weights, self.scale).pick


def asked_weights(settings: ParetoSpec) -> Mapping[str, float]:
    return settings.weights.model_dump(exclude_none=True) if settings.weights else DEFAULT_WEIGHTS


def _searched(
    book: Blends,
    cost: Callable[[Floats], Floats],
    count: int,
    limit: MoveLimit | None,
    settings: ParetoSpec,
    rng: np.random.Generator,
) -> Floats:
    """Mixed blends of the first `count` prices, each with a weight for every price."""
    pure = np.eye(len(book.prices))[:count]
    excess = limit.quick_excess(book) if limit else None

    def costs(weights: Floats) -> Floats:
        blends = weights @ pure
        over = excess(blends)[:, None] if excess else 0
        return np.where(over > 0, BARRED + over, cost(blends))

    found = (
        search(costs, count, settings.population, settings.generations, rng) if count > 1 else pure[:0, :1]
    )
    return np.asarray(np.unique(found[found.max(axis=1) < 1], axis=0) @ pure)


def pareto(
    scoring: Scoring,
    audited: tuple[str, Candidate],
    candidates: Mapping[str, Candidate],
    spec: Spec,
    keep: bool,
    limit: MoveLimit | None,
    rng: np.random.Generator,
) -> Front:
    """The audited price is scored even where it is no candidate. With `keep` it is one, and is the pick."""
    scored = {**candidates, audited[0]: audited[1]}
    names, count, asked = list(scored), len(candidates), asked_weights(spec.pareto)
    book, now = scoring.blends(list(scored.values())), names.index(audited[0])
    quick, pure = quick_objectives(book), np.eye(len(names))
    columns = list(OBJECTIVES.values())[: 3 if book.neighbours is None else 4]
    sign = SIGN[: len(columns)]

    found = _searched(book, lambda blends: quick(blends) * sign, count, limit, spec.pareto, rng)
    sums = exact_sums(book, np.vstack([pure, found]))
    scores = objectives(book, sums)
    eligible = np.r_[:count, len(names) : len(scores)]
    separates = np.ptp(scores[eligible], axis=0) > SEPARATES[: len(columns)]
    if limit:
        eligible = eligible[[limit.allows(book.price(blend)) for blend in sums.weights[eligible]]]
    best = eligible[non_dominated(scores[eligible] * sign)]
    best = np.union1d(best, [now]) if keep else best
    best = best[np.argsort(-scores[best, 0], kind="stable")]
    sums = BlendSums(sums.weights[best], sums.lift[best], sums.claims, sums.moved[best], sums.exposure)

    weights = {name: asked.get(name, 0.0) * bool(s) for name, s in zip(OBJECTIVES, separates, strict=False)}
    scale = material_differences(scores[now], spec.thresholds.price_gap.amber)
    ranking = rank_front(scores[best], weights, scale)
    pick = int((best == now).argmax()) if keep else ranking.pick

    def points(blends: Floats, figures: Floats) -> dict[str, Floats]:
        shares = {f"weight_{name}": blends[:, k] for k, name in enumerate(candidates)}
        return shares | dict(zip(columns, figures.T, strict=True))

    # The pure prices and their midpoints fix a quadratic surface, on which any blend can later be placed.
    lattice = np.array([*pure[:count], *((a + b) / 2 for a, b in combinations(pure[:count], 2))])
    tables = {
        "pareto": table(
            **points(sums.weights, scores[best]),
            closeness=ranking.closeness,
            selected=np.arange(len(best)) == pick,
            to_ideal=ranking.to_ideal,
            to_worst=ranking.to_worst,
        ),
        "candidates": table(
            name=names,
            candidate=np.arange(len(names)) < count,
            scale=book.scales,
            **dict(zip(columns, scores[: len(names)].T, strict=True)),
            weight=sums.weights[pick],
            needs_protected=[candidate.needs_protected for candidate in scored.values()],
        ),
        "topsis": table(
            objective=list(weights),
            weight=np.array([asked.get(name, 0.0) for name in weights]),
            separates=separates,
            scale=scale,
            norm=np.linalg.norm(scores[best], axis=0),
            pick=ranking.weighted[pick],
            ideal=ranking.ideal,
            worst=ranking.worst,
        ),
        "blend_surface": table(**points(lattice, quick(lattice))),
    }
    blend = {name: float(w) for name, w in zip(names, sums.weights[pick], strict=True) if w > 0}
    return Front(Evidence(tables, {"price_kept": keep}), book, sums, weights, scale, keep, pick, blend)
