"""How firm the pick is: under other scalings, under nearby weights, and when the book is resampled."""

import numpy as np

from fairaudit.results.records import Evidence, table
from fairaudit.results.selection import rank_front
from fairaudit.selection.front import Front
from fairaudit.stats.arrays import Floats
from fairaudit.stats.blends import Blends, exact_sums, objectives
from fairaudit.stats.estimate import BLOCKS

TRIALS = 200
NEARBY = 50  # the concentration of the Dirichlet distribution of nearby weights
MOVE_ROWS = 20_000  # a mean move is then within 1% of itself


def resamples(rng: np.random.Generator) -> Floats:
    """How many times each block of policies is drawn, a row for each trial."""
    return rng.multinomial(BLOCKS, [1 / BLOCKS] * BLOCKS, TRIALS).astype(np.float64)


def stability(front: Front, draws: Floats, rng: np.random.Generator) -> Evidence:
    book, sums, scores = front.book, front.sums, objectives(front.book, front.sums)
    used = {name: weight for name, weight in front.weights.items() if weight > 0} or {"accuracy": 1.0}
    nearby = rng.dirichlet(NEARBY * np.array(list(used.values())) / sum(used.values()), TRIALS)
    picks = {
        "classical": [rank_front(scores, front.weights).pick],
        "min_max": [rank_front(scores, front.weights, np.ptp(scores, axis=0)).pick],
        "nearby_weights": [front.pick_under(scores, dict(zip(used, w, strict=True))) for w in nearby],
        "resampling": [
            front.pick_under(np.nan_to_num(objectives(book, sums, d)), front.weights) for d in draws
        ],
    }
    points, rows = np.unique(np.concatenate([[front.pick], *picks.values()])), slice(MOVE_ROWS)
    prices, exposure, moves = book.at(rows), book.exposure[rows], np.zeros(len(scores))
    ratios = sums.weights[points] @ prices / (sums.weights[front.pick] @ prices)
    moves[points] = abs(ratios - 1) @ exposure / exposure.sum()
    tests = table(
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
    return Evidence({"stability": tests}, {"min_max_pick": picks["min_max"][0]})


def pick_scores(book: Blends, blend: Floats, names: list[str], draws: Floats) -> Evidence:
    """One blend's objectives, with their intervals over the resamples."""
    sums = exact_sums(book, blend[None])
    low, high = np.quantile([objectives(book, sums, d)[0] for d in draws], [0.025, 0.975], axis=0)
    return Evidence({"pick": table(objective=names, value=objectives(book, sums)[0], low=low, high=high)})
