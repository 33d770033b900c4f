"""The search on its quick objectives, against pymoo's own NSGA-II on the exact ones."""

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.indicators.hv import HV
from pymoo.optimize import minimize

from fairaudit.selection.nsga import non_dominated, search
from fairaudit.stats.blends import Blends, exact_sums, objectives, quick_objectives
from fairaudit.stats.estimate import BLOCKS

ROWS, SIGN = 8000, np.array([-1, 1, 1])


def blends(candidates, seed):
    """Prices that each see part of the risk, and lean on a proxy to differing degrees."""
    rng = np.random.default_rng(seed)
    risk, proxy = rng.normal(size=(2, ROWS))
    group = (proxy + rng.normal(size=ROWS) > 0).astype(int)
    exposure, block = rng.uniform(0.2, 1, ROWS), np.arange(ROWS) % BLOCKS
    lean = np.linspace(1, 0, candidates)[:, None]
    prices = np.exp(0.3 * risk + 0.25 * lean * proxy + 0.15 * rng.normal(size=(candidates, ROWS)))
    prices /= np.average(prices, axis=1, weights=exposure)[:, None]
    actual = rng.poisson(0.3 * exposure * np.exp(0.3 * risk + 0.25 * proxy)).astype(float)
    sums = np.zeros((BLOCKS, 2, candidates + 1))
    np.add.at(sums, (block, group), np.vstack([prices * exposure, exposure]).T)
    shift, passed = -0.1 * proxy[None], rng.random((candidates, 1))
    return Blends(
        prices,
        np.ones(candidates),
        exposure,
        block,
        exposure,
        actual,
        [sums[..., :-1]],
        [sums[..., -1]],
        shift,
        shift,
        passed,
        0.05,
    )


def exact(book, weights):
    return objectives(book, exact_sums(book, weights)) * SIGN


def test_the_quick_objectives_are_near_the_exact_ones():
    book, weights = blends(4, 0), np.random.default_rng(0).dirichlet(np.ones(4), 30)
    error = abs(quick_objectives(book)(weights) * SIGN - exact(book, weights)).max(axis=0)
    assert (error < [0.01, 1e-12, 0.02]).all()  # the sampling error of 2,048 rows


def hypervolume_ratio(candidates):
    book = blends(candidates, 1)

    class Exact(Problem):
        def _evaluate(self, genes, out, *args, **kwargs):
            out["F"] = exact(book, genes / genes.sum(axis=1, keepdims=True))

    theirs = minimize(Exact(candidates, 3, xl=1e-9, xu=1), NSGA2(100), ("n_gen", 60), seed=1).F
    quick = quick_objectives(book)
    ours = exact(book, search(lambda w: quick(w) * SIGN, candidates, 100, 60, np.random.default_rng(1)))
    low, span = theirs.min(axis=0), np.ptp(theirs, axis=0)
    volume = HV(ref_point=np.full(3, 1.1))
    return volume((ours - low) / span) / volume((theirs - low) / span)


def test_the_search_reaches_the_hypervolume_of_pymoos_own_loop():
    """Either search varies from run to run, so the bar is on the mean."""
    ratios = [hypervolume_ratio(candidates) for candidates in (3, 6, 12)]
    assert np.mean(ratios) >= 0.995
    assert min(ratios) >= 0.99


def test_the_front_keeps_the_first_of_equal_points_and_no_dominated_one():
    costs = np.array([[2.0, 2], [1, 3], [1, 3], [2, 3], [3, 1], [3, 2]])
    assert non_dominated(costs).tolist() == [0, 1, 4]
