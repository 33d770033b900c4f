"""The least-change problem through cvxpy. It runs in an environment of its own, and imports nothing of ours.

A gap is not convex in the relativities, so it is made linear at the last answer until the two agree.
"""

import json
import sys
from time import perf_counter

import cvxpy as cp
import numpy as np
from scipy import sparse

AGREES = 1e-4  # in the log gap: a hundred times looser than our own search


def main() -> None:
    request = json.load(sys.stdin)
    levels, premium = (sparse.load_npz(f"{name}.npz") for name in ("levels", "premium"))
    contrasts, to_mean, low, high = (np.array(request[n]) for n in ("contrasts", "to_mean", "low", "high"))
    unknown, weight = np.array(request["unknown"]), premium[[0]].toarray()[0]
    ways = sparse.csr_array((to_mean, (np.arange(len(unknown)), unknown)))
    design = levels @ ways
    share, base, at = cp.Variable(ways.shape[1], bounds=[0, 1]), cp.Variable(), np.zeros(ways.shape[1])
    logs = design @ share + base
    # Scaled to about 1, without which the solver stops early.
    divergence = cp.Minimize(1e3 * (weight @ cp.exp(logs) - weight @ logs - 1))
    start = perf_counter()
    for solves in range(10):
        growth = np.exp(design @ at)
        grown = premium @ growth
        gaps = contrasts @ np.log(grown)
        if solves and (gaps > low - AGREES).all() and (gaps < high + AGREES).all():
            break
        linear = gaps + ((contrasts / grown) @ premium * growth) @ design @ (share - at)
        cp.Problem(divergence, [linear >= low, linear <= high]).solve(cp.CLARABEL)
        at = share.value
    found = np.log(grown[0]) - weight @ (design @ at)
    print(json.dumps({"seconds": perf_counter() - start, "solves": solves, "divergence": found}))


main()
