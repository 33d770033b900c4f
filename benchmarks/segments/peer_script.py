"""Runs in the peers' environment. For each job, gives a peer's best segment, its score and the time taken.

A job's table has each factor as whole-number codes, an `outcome` with a mean near nil, and `used`: the rows
to search. The answer's `rule` lists the codes that it takes of each factor.
"""

import json
import sys
import time
import warnings
from itertools import combinations

import numpy as np
import pandas as pd

SMALLEST = 0.01  # of the rows


def by_bias_scan(rows: pd.DataFrame, job: dict) -> tuple[float, dict]:
    """Its Poisson score on counts of 100 ± 10, which is a normal likelihood ratio with any set of levels.

    Its own Gaussian score takes its variance from the expectations, which here are all equal.
    """
    from aif360.detectors import bias_scan

    counts, expected = 100 + 10 * rows["outcome"] / rows["outcome"].std(), pd.Series(100.0, rows.index)
    rule, score = bias_scan(
        rows[job["factors"]], counts, expected, overpredicted=False, scoring="Poisson", mode="ordinal",
        num_iters=job["restarts"], penalty=job["penalty"],
    )  # fmt: skip
    return score, rule


def by_divexplorer(rows: pd.DataFrame, job: dict) -> tuple[float, dict]:
    from divexplorer import DivergenceExplorer

    items = rows[job["factors"]].astype(str).assign(outcome=rows["outcome"])
    found = DivergenceExplorer(items).get_pattern_divergence(SMALLEST, quantitative_outcomes=["outcome"])
    found = found[(found["outcome_div"] > 0) & (found["length"] <= 3)]
    best = found.loc[found["outcome_t"].abs().idxmax()]
    return abs(best["outcome_t"]), {k: [int(v)] for k, v in (item.split("=") for item in best["itemset"])}


def by_pysubgroup(rows: pd.DataFrame, job: dict) -> tuple[float, dict]:
    """A beam over every range of each ordered factor, and each level of the others."""
    import pysubgroup as ps

    taken = {}
    for name in job["factors"]:
        levels = range(int(rows[name].max()) + 1)
        if name in job["ordered"]:
            ranges = combinations(range(len(levels) + 1), 2)
            taken |= {ps.IntervalSelector(name, a, b): (name, list(range(a, b))) for a, b in ranges}
        else:
            taken |= {ps.EqualitySelector(name, level): (name, [level]) for level in levels}
    task = ps.SubgroupDiscoveryTask(
        rows, ps.NumericTarget("outcome"), list(taken), ps.StandardQFNumeric(0.5), result_set_size=1, depth=3,
        constraints=[ps.MinSupportConstraint(int(SMALLEST * len(rows)))],
    )  # fmt: skip
    score, best = ps.BeamSearch().execute(task).to_descriptions()[0][:2]
    rule = {}
    for name, levels in map(taken.get, best.selectors):
        rule[name] = [level for level in levels if level in rule.get(name, levels)]
    return score / rows["outcome"].std(), rule


PEERS = {"bias_scan": by_bias_scan, "DivExplorer": by_divexplorer, "pysubgroup": by_pysubgroup}


def main() -> None:
    import aif360.detectors, divexplorer, pysubgroup  # noqa: E401, F401, I001  (before the clock starts)

    warnings.simplefilter("ignore")
    answers = []
    for job in json.load(sys.stdin):
        rows = pd.read_csv(job["path"]).query("used").reset_index(drop=True)
        start = time.process_time()
        score, rule = PEERS[job["peer"]](rows, job)
        levels = {name: np.asarray(codes).astype(int).tolist() for name, codes in rule.items()}
        answers.append({"score": float(score), "rule": levels, "seconds": time.process_time() - start})
    print(json.dumps(answers))


main()
