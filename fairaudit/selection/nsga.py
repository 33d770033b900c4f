"""NSGA-II over blend weights, from pymoo's operators.

pymoo's own loop wraps each point in an object, which costs more than scoring it does here. So its
sorting, crowding, crossover and mutation are applied to whole arrays.
"""

from collections.abc import Callable

import numpy as np
from pymoo.operators.crossover.sbx import cross_sbx
from pymoo.operators.mutation.pm import mut_pm
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

from fairaudit.stats.arrays import Codes, Floats

SMALLEST_WEIGHT = 0.01  # no one would deploy a model for less
DECIMALS = 9  # to which objectives are compared, so that rounding breaks no tie and steers no search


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


def search(
    cost: Callable[[Floats], Floats],
    candidates: int,
    population: int,
    generations: int,
    rng: np.random.Generator,
) -> Floats:
    """The last population's blends. `cost` maps rows of weights to rows of objectives to be minimised."""
    genes = np.vstack([np.eye(candidates), rng.dirichlet(np.full(candidates, 0.5), population)])
    costs = cost(_blend(genes))
    low, high, pairs = np.zeros(candidates), np.ones(candidates), (population + 1) // 2
    spread, half = np.full((pairs, 1), 15.0), np.full((pairs, 1), 0.5)
    mutation_index, mutation_rate = np.full(2 * pairs, 20.0), np.full(2 * pairs, 1 / candidates)
    for generation in range(generations):
        kept = _fittest(costs, population)
        genes, costs = genes[kept], costs[kept]
        if generation == generations - 1:
            break
        # The rows are in order of fitness, so the lower of two draws wins a binary tournament.
        parents = genes[rng.integers(len(genes), size=(2, 2, pairs)).min(axis=0)]
        children = cross_sbx(parents, low, high, spread, half, half, random_state=rng).reshape(-1, candidates)
        children = mut_pm(
            children, low, high, mutation_index, mutation_rate, at_least_once=False, random_state=rng
        )
        genes, costs = np.vstack([genes, children]), np.vstack([costs, cost(_blend(children))])
    return _blend(genes)
