"""The peer's side of the timings. It runs in the peer's own environment, and imports nothing of ours."""

import json
import sys
import warnings
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl
from insurance_fairness import (
    DiscriminationInsensitiveReweighter,
    FairnessAudit,
    MulticalibrationAudit,
)
from insurance_fairness.pareto import FairnessProblem, NSGA2FairnessOptimiser

POPULATION, GENERATIONS = 100, 200


class Stored:
    """A candidate whose scores are already in the book."""

    def __init__(self, scores: np.ndarray) -> None:
        self.scores = scores

    def predict(self, frame: object) -> np.ndarray:
        return self.scores


class Flipped:
    """A candidate with a stored score for each sex."""

    def __init__(self, book: pl.DataFrame, name: str) -> None:
        self.sex, self.own, self.other = (book[c].to_numpy() for c in ("sex", name, f"{name}_flipped"))

    def predict(self, frame: Any) -> np.ndarray:
        return np.where(frame["sex"].to_numpy() == self.sex, self.own, self.other)


def front(book: pl.DataFrame, candidates: list[str]) -> dict:
    amount, exposure = book["amount"].to_numpy(), book["exposure"].to_numpy()
    models = {name: Flipped(book, name) for name in candidates}
    # The peer weights the claims by exposure, so it is given them as a rate.
    search = NSGA2FairnessOptimiser(models, book, amount / exposure, exposure, "sex")
    return {"weights": search.run(POPULATION, GENERATIONS).weights.tolist()}


def workflow(book: pl.DataFrame, factors: list[str], candidates: list[str], evaluations: int) -> dict:
    """With `evaluations`, the search is not run: that many are timed, and the rest are reported as owed."""
    amount, exposure, price = (book[name].to_numpy() for name in ("amount", "exposure", candidates[0]))
    FairnessAudit(None, book, ["sex"], candidates[0], "amount", "exposure", factors).run()
    MulticalibrationAudit().audit(amount / exposure, price, book["sex"].to_numpy(), exposure)
    coded = book.select(
        "sex", *(pl.col(f).rank("dense") if book[f].dtype == pl.String else f for f in factors)
    )
    DiscriminationInsensitiveReweighter("sex").fit_transform(coded.to_pandas())
    models = {name: Stored(book[name].to_numpy()) for name in candidates}
    start = perf_counter()
    if not evaluations:
        NSGA2FairnessOptimiser(models, book, amount, exposure, "sex").run(POPULATION, GENERATIONS)
        return {"search": perf_counter() - start, "owed": 0}
    problem, start = FairnessProblem(models, book, amount, exposure, "sex"), perf_counter()
    for weights in np.random.default_rng(0).random((evaluations, len(models))):
        problem.evaluate(weights)
    return {"owed": (perf_counter() - start) * (POPULATION * GENERATIONS / evaluations - 1)}


def main() -> None:
    warnings.simplefilter("ignore")
    request = json.load(sys.stdin)
    factors = request["factors"]
    book = pl.read_parquet(request["book"]).with_columns(pl.col(pl.Categorical).cast(pl.String))
    book = book.with_columns((pl.col("sex") == "M").cast(pl.Int64))
    if request["work"] == "workflow":
        print(json.dumps(workflow(book, factors, request["candidates"], request["evaluations"])))
    else:
        print(json.dumps(front(book, request["candidates"])))


main()
