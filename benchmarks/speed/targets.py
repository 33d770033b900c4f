"""The work that has a target: each a ratio, with both sides timed in this run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from time import perf_counter
from timeit import repeat

import lightgbm
import numpy as np
import polars as pl
from scipy.optimize import root

from benchmarks.geography import time_join
from benchmarks.peer import run_peer
from benchmarks.speed.books import CANDIDATES, FACTORS, saved_book, write_spec, write_stack
from benchmarks.speed.front import compare_fronts
from benchmarks.speed.timing import command, run, stage_seconds, timed
from fairaudit.checks.proxies import association
from fairaudit.experience.groups import group_by
from fairaudit.fitting.design import design_for
from fairaudit.portfolio.load import load_portfolio
from fairaudit.spec.loader import load_spec
from fairaudit.stats.distortion import Distortion, scaled_losses
from fairaudit.stats.tilting import tilt

PEER_WORK = Path(__file__).with_name("peer_work.py")


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    against: str
    figure: float
    must: float
    aim: float | None
    unit: str = "x"
    ceiling: bool = False  # whether a lower figure is better

    def reaches(self, target: float) -> bool:
        return self.figure <= target if self.ceiling else self.figure >= target


def _peer(peer: Path, book: Path, work: str, evaluations: int = 0) -> tuple[dict, float]:
    request = {"work": work, "book": str(book), "factors": FACTORS, "candidates": CANDIDATES}
    start = perf_counter()
    return run_peer(
        peer, PEER_WORK, request | {"evaluations": evaluations}, book.parent
    ), perf_counter() - start


def small_book(folder: Path, peer: Path) -> Iterator[Row]:
    book = saved_book(folder, 50_000)
    spec = write_spec(book)
    ours, (found, theirs) = run(spec, repeats=5).seconds, _peer(peer, book, "workflow")
    yield Row("Whole run, 50,000 policies", f"{ours:.1f} s", f"peer, {theirs:.0f} s", theirs / ours, 6, 10)
    search = stage_seconds(spec)["pareto"]
    work = "Pareto search and exact scoring, 50,000 policies"
    yield Row(work, f"{search:.2f} s", f"peer, {found['search']:.0f} s", found["search"] / search, 40, 100)
    mine, peers = compare_fronts(folder, peer)
    yield Row("Hypervolume of the front", f"{mine:.4f}", f"peer, {peers:.4f}", mine / peers, 0.995, 1, "")


def large_books(folder: Path, peer: Path) -> Iterator[Row]:
    book = saved_book(folder, 1_000_000)
    ours, (found, spent) = run(write_spec(book), repeats=3).seconds, _peer(peer, book, "workflow", 100)
    theirs = spent + found["owed"]
    against = f"peer, {theirs:,.0f} s ({found['owed']:,.0f} s of it extrapolated)"
    yield Row("Whole run, 1,000,000 policies", f"{ours:.1f} s", against, theirs / ours, 30, 60)
    huge = run(write_spec(saved_book(folder, 10_000_000)))
    work, million = "Whole run, 10,000,000 policies", f"1,000,000, {ours:.1f} s"
    yield Row(work, f"{huge.seconds:.0f} s", million, huge.seconds / ours, 10, 6, ceiling=True)
    yield Row("Its peak memory", "", "", huge.gigabytes, 6, 3, " GB", ceiling=True)


def stacked_book(folder: Path, rows: int = 1_000_000) -> Iterator[Row]:
    specs = write_spec(saved_book(folder, rows)), write_stack(folder, rows)
    # In turn, so that a slow spell on the machine falls on both alike.
    turns = [[run(spec).seconds for spec in specs] for _ in range(3)]
    plain, ours = (median(column) for column in zip(*turns, strict=True))
    work = f"Whole run, {rows:,} rows over three years, with three perils and a file of dated claims"
    yield Row(work, f"{ours:.1f} s", f"a plain book, {plain:.1f} s", ours / plain, 1.5, None, ceiling=True)


def proxy_screen(folder: Path, peer: Path) -> Iterator[Row]:
    book = saved_book(folder, 500_000)
    spec, frame, seconds = load_spec(write_spec(book)), pl.read_parquet(book), []
    for _ in range(3):
        start = perf_counter()
        portfolio = load_portfolio(spec, frame=frame)
        # A run would sample a book of this size. Here every row is used, as the peer is given every row.
        every = {"rows": portfolio.rows, "weight": portfolio.exposure, "unit": np.arange(portfolio.rows)}
        design = replace(design_for(portfolio, spec.seed), **every)
        association(design, group_by(portfolio, portfolio.attributes["sex"]), FACTORS)
        seconds.append(perf_counter() - start)
    ours, theirs = float(np.median(seconds)), _peer(peer, book, "proxies")[0]["seconds"]
    work = "R², mutual information and partial correlation, 500,000 policies"
    yield Row(work, f"{ours:.2f} s", f"`detect_proxies`, {theirs:.0f} s", theirs / ours, 20, 50)


def kl_solver(policies: int = 200_000, sampled: int = 2_000) -> Iterator[Row]:
    """Every policy is a problem of its own, with 66 atoms, in random order."""
    rng = np.random.default_rng(3)
    cost = rng.lognormal(5.5, 0.4, (policies, 1)) * np.column_stack(
        [np.ones(policies), rng.uniform(1.1, 1.5, policies)]
    )
    chance, scales = rng.beta(3, 3, policies), np.r_[0, np.sort(rng.lognormal(0, 1, 32))]
    chances, shifts = np.r_[0.9, np.full(32, 0.1 / 32)], (cost - cost.mean(axis=1, keepdims=True))[:, None]
    propensity = np.column_stack([1 - chance, chance])
    atoms = scaled_losses(cost, propensity, shifts, scales / (scales @ chances), chances, Distortion.mean())
    p, centred = atoms.probability, atoms.loss - atoms.premium()[:, None]
    constraints = np.stack([atoms.shifts[:, 0], centred], axis=1) / cost[:, :1, None]
    p, constraints = np.ascontiguousarray(p), np.ascontiguousarray(constraints)
    found = tilt(p, constraints)
    ours = median(repeat(lambda: tilt(p, constraints), repeat=5, number=1)) / policies

    def gradient(eta: np.ndarray, p: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        q = p * np.exp(-eta @ t)
        q /= q.sum()
        mean = t @ q
        return mean, np.outer(mean, mean) - t * q @ t.T

    def one_by_one() -> list:
        with np.errstate(all="ignore"):
            return [root(gradient, np.zeros(2), (p[c], constraints[c]), jac=True) for c in range(sampled)]

    roots, theirs = one_by_one(), median(repeat(one_by_one, repeat=5, number=1)) / sampled
    converged = [c for c, answer in enumerate(roots) if answer.success]
    np.testing.assert_allclose(found.eta[converged], [roots[c].x for c in converged], atol=1e-4)
    against = f"`scipy.optimize.root`, {theirs * 1e6:.0f} µs"
    yield Row("KL solver, for each policy", f"{ours * 1e6:.2f} µs", against, theirs / ours, 100, 200)


def model_file(folder: Path) -> Iterator[Row]:
    """The same 300-tree, 31-leaf model, audited from its file and from a column of its scores."""
    book = pl.read_parquet(saved_book(folder, 1_000_000))
    table = book.select(FACTORS).to_pandas()
    learner = lightgbm.LGBMRegressor(objective="poisson", n_estimators=300, num_leaves=31, verbosity=-1)
    model = learner.fit(table[:200_000], book["current"][:200_000].to_numpy()).booster_
    model.save_model(folder / "model.txt")
    start = perf_counter()
    scores = model.predict(table)
    predict = perf_counter() - start
    book.with_columns(current=scores).write_parquet(path := folder / "scored.parquet")
    models = {name: {"column": name} for name in CANDIDATES}
    column = run(write_spec(path)).seconds
    file = run(write_spec(path, "_file", models=models | {"current": {"lightgbm": "model.txt"}})).seconds
    work = "Extra time for a LightGBM file over a price column, 1,000,000 policies"
    yield Row(
        work,
        f"{file - column:.1f} s",
        f"one `predict`, {predict:.1f} s",
        (file - column) / predict,
        2,
        1.2,
        ceiling=True,
    )


def start_up(folder: Path) -> Iterator[Row]:
    (bad := folder / "bad.yaml").write_text("portfolio: {path: book.parquet, factor: [age]}\n")
    # In turn, so that a slow spell on the machine falls on all three alike.
    turns = [
        (timed("-c", "import typer"), command("--help"), command("run", bad, status=2)) for _ in range(21)
    ]
    bare, *others = (median(timing.seconds for timing in column) for column in zip(*turns, strict=True))
    for work, ours in zip(["`--help`", "A bad spec"], others, strict=True):
        yield Row(work, f"{ours:.2f} s", f"`import typer`, {bare:.2f} s", ours / bare, 4, 2, ceiling=True)


def postcode_join() -> Iterator[Row]:
    found = time_join()
    work, against = "Postcode join, 1,000,000 policies", f"read and bare join, {found['bare']:.2f} s"
    yield Row(work, f"{found['ours']:.2f} s", against, found["ratio"], 2, None, ceiling=True)
