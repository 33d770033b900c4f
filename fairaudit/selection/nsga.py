"""NSGA-II over blend weights, from pymoo's operators.

pymoo's own loop wraps each point in an object, which costs more than scoring it does here. So its
sorting, crowding, crossover and mutation are applied to whole arrays.

A population forgets good points as it goes, and crowding spreads it without regard to their worth. So the
answer is drawn from all the recent generations, by hypervolume.
"""

from collections import deque
from collections.abc import Callable
from functools import reduce

import numpy as np
from pymoo.operators.crossover.sbx import cross_sbx
from pymoo.operators.mutation.pm import mut_pm
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

from fairaudit.stats.arrays import Codes, Floats, divide

SMALLEST_WEIGHT = 0.01  # no one would deploy a model for less
DECIMALS = 9  # to which objectives are compared, so that rounding breaks no tie and steers no search
REMEMBERED, SHORTLIST = 20_000, 1_000  # blends: the latest scored, and those of their front that are weighed
DIRECTIONS = 1024  # over which a hypervolume is integrated; ten for each point of a default front
REFERENCE = 1.1  # where it is measured from, on each objective's range


def non_dominated(costs: Floats) -> Codes:
    """The rows on the front, with repeats dropped in favour of the earliest."""
    costs = costs.round(DECIMALS)
    first = np.sort(np.unique(costs, axis=0, return_index=True)[1])
    return np.sort(first[NonDominatedSorting().do(costs[first], only_non_dominated_front=True)])


def _blend(genes: Floats) -> Floats:
    genes = genes + 1e-12
    genes = np.where(genes < SMALLEST_WEIGHT * genes.sum(axis=1, keepdims=True), 0, genes)
    return genes / genes.sum(axis=1, keepdims=True)


def _fittest(costs: Floats, count: int) -> Codes:
    """The best rows in order: by front, and then by how much room each has."""
    costs, kept = costs.round(DECIMALS), []
    for front in NonDominatedSorting().do(costs, n_stop_if_ranked=count):
        kept.append(front[np.argsort(-calc_crowding_distance(costs[front]), kind="stable")])
    return np.concatenate(kept)[:count]


def widest_cover(costs: Floats, count: int, rng: np.random.Generator) -> Codes:
    """Up to `count` rows: the best on each objective, then in turn the one that adds most hypervolume.

    In m objectives the volume is in proportion to the mean, over directions from the reference point, of
    the m-th power of the distance that the rows dominate (Deng and Zhang, 2019).

    >>> costs = np.array([[0, 1], [0.1, 0.95], [0.4, 0.4], [1, 0]])
    >>> widest_cover(costs, 3, np.random.default_rng(0))
    array([0, 2, 3])
    """
    room = REFERENCE - divide(costs - costs.min(axis=0), np.ptp(costs, axis=0), 0)
    directions = abs(rng.normal(size=(DIRECTIONS, costs.shape[1])))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    pairs = zip(directions.T ** -costs.shape[1], room.T ** costs.shape[1], strict=True)
    # Directions x rows: past what the rows chosen so far cover.
    beyond = reduce(np.minimum, (np.outer(*pair) for pair in pairs))
    gains, extremes, chosen = beyond.sum(axis=0), list(costs.argmin(axis=0)), set[int]()
    while len(chosen) < count and (extremes or gains.max() > 10.0**-DECIMALS):
        chosen.add(row := int(extremes.pop() if extremes else gains.argmax()))
        widened = np.flatnonzero(beyond[:, row])
        covered = np.minimum(beyond[widened], beyond[widened, row, None])
        beyond[widened] -= covered
        gains -= covered.sum(axis=0)
    return np.array(sorted(chosen))


def search(
    cost: Callable[[Floats], Floats],
    candidates: int,
    population: int,
    generations: int,
    rng: np.random.Generator,
) -> Floats:
    """Up to `population` of the best blends. `cost` maps rows of weights to objectives to be minimised."""
    genes = np.vstack([np.eye(candidates), rng.dirichlet(np.full(candidates, 0.5), population)])
    costs = cost(_blend(genes))
    scored = deque([(genes, costs)], REMEMBERED // population)
    low, high, pairs = np.zeros(candidates), np.ones(candidates), (population + 1) // 2
    spread, half = np.full((pairs, 1), 15.0), np.full((pairs, 1), 0.5)
    mutation_index, mutation_rate = np.full(2 * pairs, 20.0), np.full(2 * pairs, 1 / candidates)
    for _ in range(generations - 1):
        kept = _fittest(costs, population)
        genes, costs = genes[kept], costs[kept]
        # The rows are in order of fitness, so the lower of two draws wins a binary tournament.
        parents = genes[rng.integers(len(genes), size=(2, 2, pairs)).min(axis=0)]
        children = cross_sbx(parents, low, high, spread, half, half, random_state=rng).reshape(-1, candidates)
        children = mut_pm(
            children, low, high, mutation_index, mutation_rate, at_least_once=False, random_state=rng
        )
        scored.append((children, cost(_blend(children))))
        genes, costs = np.vstack([genes, children]), np.vstack([costs, scored[-1][1]])
    genes, costs = (np.vstack(each) for each in zip((genes, costs), *scored, strict=True))
    front = non_dominated(costs)
    drawn = rng.permutation(front)[: max(SHORTLIST, population)]
    shortlist = np.union1d(drawn, front[costs[front].round(DECIMALS).argmin(axis=0)])
    return _blend(genes[shortlist[widest_cover(costs[shortlist].round(DECIMALS), population, rng)]])
