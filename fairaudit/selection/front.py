"""The best trade-offs between accuracy and fairness among blends of the candidates, and the pick."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fairaudit.experience.groups import Groups, policy_blocks
from fairaudit.experience.losses import Losses
from fairaudit.fitting.best_estimate import BestEstimate
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.records import Evidence, table
from fairaudit.results.selection import DEFAULT_WEIGHTS, OBJECTIVES, rank_front
from fairaudit.selection.candidates import Candidate
from fairaudit.selection.nsga import non_dominated, search
from fairaudit.spec.schema import ParetoSpec
from fairaudit.stats.arrays import Codes, Floats
from fairaudit.stats.blends import Blends, BlendSums, blend_price, exact_sums, objectives, quick_objectives
from fairaudit.stats.estimate import BLOCKS

SIGN = np.array([-1, 1, 1, 1])  # Gini is a benefit
SEPARATES = np.array([1e-6, 1e-6, 1e-3, 1e-6])  # the least range over which an objective tells blends apart
TRIALS = 200
NEARBY = 50  # the concentration of the Dirichlet distribution of nearby weights


@dataclass(frozen=True)
class Front:
    evidence: Evidence
    book: Blends
    sums: BlendSums  # of the points of the front
    weights: dict[str, float]  # of the objectives that are in the selection
    pick: int
    blend: dict[str, float]  # the pick's weights, each times the scale that balances its candidate

    @property
    def price(self) -> Floats:
        return blend_price(self.sums.weights[self.pick], self.book.prices)


def _blends(
    portfolio: Portfolio,
    attributes: list[Groups],
    losses: Losses,
    candidates: list[Candidate],
    scales: Floats,
    estimate: BestEstimate | None,
    tolerance: float,
    neighbours: tuple[Codes, Codes, Floats] | None,
) -> Blends:
    prices = np.empty((len(candidates), portfolio.rows))
    falls, rises, loadings = [], [], []
    # With one other group, a range runs from the price to its flip, and only that end is a counterfactual.
    one_flip = [groups.size for groups in attributes if groups.attribute.corrected] == [2]
    for k, candidate in enumerate(candidates):
        np.multiply(candidate.price, scales[k], out=prices[k])
        if candidate.flips:
            down, up = (end * scales[k] - prices[k] for end in candidate.flips)
            falls.append(down + up if one_flip else down)
            rises.append(falls[-1] if one_flip else up)
            loadings.append(np.eye(len(candidates))[k])
    if estimate:  # a blind price's counterfactual is the price less its proxy effect
        shift = -estimate.cells.base * estimate.proxying(None).take(estimate.cells.cell)
        falls, rises = [*falls, shift], [*rises, shift]
        loadings.append(
            [0 if c.flips else estimate.pass_through(estimate.products(c.price)) for c in candidates]
        )
    fall = np.array(falls, float).reshape(-1, portfolio.rows)
    rise = np.array(rises) if any(c.flips for c in candidates) else fall
    compared = [groups for groups in attributes if groups.attribute.corrected and groups.sizeable.sum() > 1]
    return Blends(
        prices,
        portfolio.exposure,
        policy_blocks(portfolio),
        losses.volume,
        losses.actual,
        [np.stack([g.sums(g.weight * price)[:, g.sizeable] for price in prices], axis=2) for g in compared],
        [g.exposure[:, g.sizeable] for g in compared],
        fall,
        rise,
        np.array(loadings, float).reshape(-1, len(candidates)).T.copy(),
        tolerance,
        neighbours,
    )


def pareto(
    portfolio: Portfolio,
    attributes: list[Groups],
    losses: Losses,
    audited: tuple[str, Candidate],
    candidates: Mapping[str, Candidate],
    estimate: BestEstimate | None,
    neighbours: tuple[Codes, Codes, Floats] | None,
    settings: ParetoSpec,
    rng: np.random.Generator,
) -> Front:
    """The audited price is scored for comparison even where it is no candidate."""
    scored = {**candidates, audited[0]: audited[1]}
    names, count = list(scored), len(candidates)
    asked = settings.weights.model_dump(exclude_none=True) if settings.weights else DEFAULT_WEIGHTS
    scales = np.array(
        [portfolio.exposure @ audited[1].price / (portfolio.exposure @ c.price) for c in scored.values()]
    )
    near = neighbours if "lipschitz" in asked else None
    book = _blends(
        portfolio, attributes, losses, list(scored.values()), scales, estimate, settings.tolerance, near
    )
    quick, pure = quick_objectives(book), np.eye(len(names))
    columns = list(OBJECTIVES.values())[: 3 if near is None else 4]
    sign = SIGN[: len(columns)]

    found = np.zeros((0, len(names)))
    if count > 1:
        found = search(
            lambda w: quick(w @ pure[:count]) * sign, count, settings.population, settings.generations, rng
        )
        found = np.unique(found[found.max(axis=1) < 1], axis=0) @ pure[:count]
    sums = exact_sums(book, np.vstack([pure, found]))
    scores = objectives(book, sums)
    eligible = np.r_[:count, len(names) : len(scores)]
    kept = eligible[non_dominated(scores[eligible] * sign)]
    kept = kept[np.argsort(-scores[kept, 0], kind="stable")]
    sums = BlendSums(sums.weights[kept], sums.lift[kept], sums.claims, sums.moved[kept], sums.exposure)

    separates = np.ptp(scores[eligible], axis=0) > SEPARATES[: len(columns)]
    weights = {name: asked.get(name, 0.0) * bool(s) for name, s in zip(OBJECTIVES, separates, strict=False)}
    ranking = rank_front(scores[kept], weights)
    chosen = sums.weights[ranking.pick]

    def points(blends: Floats, figures: Floats) -> dict[str, Floats]:
        shares = {f"weight_{name}": blends[:, k] for k, name in enumerate(candidates)}
        return shares | dict(zip(columns, figures.T, strict=True))

    # The pure prices and their midpoints fix a quadratic surface, on which any blend can later be placed.
    lattice = np.array([*pure[:count], *((a + b) / 2 for a, b in combinations(pure[:count], 2))])
    tables = {
        "pareto": table(
            **points(sums.weights, scores[kept]),
            closeness=ranking.closeness,
            selected=np.arange(len(kept)) == ranking.pick,
            to_ideal=ranking.to_ideal,
            to_worst=ranking.to_worst,
        ),
        "candidates": table(
            name=names,
            candidate=np.arange(len(names)) < count,
            scale=scales,
            **dict(zip(columns, scores[: len(names)].T, strict=True)),
            weight=chosen,
            needs_protected=[candidate.needs_protected for candidate in scored.values()],
        ),
        "topsis": table(
            objective=list(weights),
            weight=np.array([asked.get(name, 0.0) for name in weights]),
            separates=separates,
            norm=np.linalg.norm(scores[kept], axis=0),
            pick=ranking.weighted[ranking.pick],
            ideal=ranking.ideal,
            worst=ranking.worst,
        ),
        "blend_surface": table(**points(lattice, quick(lattice))),
    }
    blend = {name: float(w * s) for name, w, s in zip(names, chosen, scales, strict=True) if w > 0}
    return Front(Evidence(tables), book, sums, weights, ranking.pick, blend)


def stability(front: Front, rng: np.random.Generator) -> Evidence:
    """How far the pick moves under min-max scaling, under nearby weights, and when the book is resampled."""
    book, sums, scores = front.book, front.sums, objectives(front.book, front.sums)
    used = {name: weight for name, weight in front.weights.items() if weight > 0} or {"accuracy": 1.0}
    nearby = rng.dirichlet(NEARBY * np.array(list(used.values())) / sum(used.values()), TRIALS)
    resampled = [
        objectives(book, sums, draws)
        for draws in rng.multinomial(BLOCKS, [1 / BLOCKS] * BLOCKS, TRIALS) * 1.0
    ]
    picks = {
        "min_max": [rank_front(scores, front.weights, min_max=True).pick],
        "nearby_weights": [rank_front(scores, dict(zip(used, w, strict=True))).pick for w in nearby],
        "resampling": [rank_front(np.nan_to_num(s), front.weights).pick for s in resampled],
    }
    prices, exposure = sums.weights @ book.prices[:, :20_000], book.exposure[:20_000]
    moves = abs(prices / prices[front.pick] - 1) @ exposure / exposure.sum()
    rows = table(
        test=list(picks),
        trials=[len(chosen) for chosen in picks.values()],
        same_pick=[float(np.mean(np.equal(chosen, front.pick))) for chosen in picks.values()],
        median_move=[float(np.median(moves[chosen])) for chosen in picks.values()],
        p90_move=[float(np.quantile(moves[chosen], 0.9)) for chosen in picks.values()],
        **{
            f"{column}_{end}": [float(np.quantile(scores[chosen, k], level)) for chosen in picks.values()]
            for k, column in enumerate(["gini", "group_unfairness"])
            for end, level in (("p5", 0.05), ("p95", 0.95))
        },
    )
    low, high = np.quantile([s[front.pick] for s in resampled], [0.025, 0.975], axis=0)
    interval = table(objective=list(front.weights), value=scores[front.pick], low=low, high=high)
    return Evidence({"stability": rows, "pick": interval}, {"min_max_pick": picks["min_max"][0]})
