"""The least-change tariff against cvxpy, and with its ladder as the book grows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from timeit import repeat

import numpy as np
import polars as pl
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.peer import run_peer
from benchmarks.speed.targets import Row
from benchmarks.tabled_books import Market
from fairaudit.checks.book import AuditedBook, load_book
from fairaudit.clock import Clock
from fairaudit.corrections.correct import basis_for
from fairaudit.corrections.gap_closing import GapProblem
from fairaudit.corrections.least_change import least_change
from fairaudit.spec.loader import parse_spec
from fairaudit.stats import least_change as solver

MARKET, TARGET = Market(jobs=16, areas=3_000), 0.02


def _book(folder: Path, policies: int) -> AuditedBook:
    book = MARKET.draw(policies)
    claims = np.random.default_rng(0).poisson(book["price"] * book["exposure"] / 3_000) * 3_000.0
    spec = parse_spec(MARKET.spec(folder, portfolio={"claim_amount": "claims"}), folder)
    return load_book(spec, book.with_columns(claims=claims), False, Clock())


@threadpool_limits.wrap(1, "blas")  # as in a run
def against_cvxpy(folder: Path, python: Path, policies: int = 200_000) -> Iterator[Row]:
    book = _book(folder, policies)
    problem = GapProblem(basis_for(book, book.audited.values), book.attributes, ["job", "area"])
    aims = np.full(2, TARGET), np.zeros(2, bool)
    ours = median(repeat(lambda: replace(problem).close(*aims), number=1, repeat=5))
    cells, low, high = problem.cells, np.log1p(-TARGET) - problem.before, np.log1p(TARGET) - problem.before
    for name in ("levels", "premium"):
        sparse.save_npz(folder / name, getattr(cells, name))
    request = {name: getattr(cells, name).tolist() for name in ("contrasts", "to_mean", "unknown")}
    request |= {"low": low.tolist(), "high": high.tolist()}
    found = run_peer(python, Path(__file__).with_name("cvxpy_work.py"), request, folder)
    work, theirs = f"Least change, {policies:,} policies and {MARKET.areas:,} levels", found["seconds"]
    yield Row(
        work, f"{ours:.2f} s", f"cvxpy, {theirs:.1f} s in {found['solves']} solves", theirs / ours, 10, 50
    )
    plain = solver.least_change(replace(cells, noise=0 * cells.noise), solver.Limits(low, high, aims[1]))
    mine, best = 2 * plain.divergence, 2 * found["divergence"]
    work = "Its divergence, without credibility"
    yield Row(work, f"{mine:.4%}", f"cvxpy, {best:.4%}", mine / best, 1.05, None, "", ceiling=True)


@threadpool_limits.wrap(1, "blas")
def with_ladder(folder: Path, small: int = 50_000, large: int = 1_000_000) -> Iterator[Row]:
    flags = {"check": ["price_gap"] * 2 + ["factor"] * 2, "attribute": ["sex", "origin"] * 2}
    findings = pl.DataFrame(flags | {"subject": ["current", "current", "job", "area"], "status": "red"})

    def seconds(policies: int) -> float:
        book = _book(folder, policies)

        def work() -> int:
            remedy = least_change(book, basis_for(book, book.audited.values), findings)
            return sum(ladder().tables["ladder"].height for ladder in remedy.ladders)

        assert work() == 8
        return median(repeat(work, number=1, repeat=3))

    first, second = seconds(small), seconds(large)
    yield Row(
        f"With a ladder for two attributes, {small:,} policies", "", "", first, 1, None, " s", ceiling=True
    )
    work, against = f"The same, {large:,} policies", f"{small:,}, {first:.2f} s"
    yield Row(work, f"{second:.1f} s", against, second / first, large / small, None, ceiling=True)
