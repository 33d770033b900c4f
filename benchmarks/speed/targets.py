"""The work that has a target: each a ratio, with both sides timed in this run."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import polars as pl

from benchmarks.geography import time_join
from benchmarks.peer import run_peer
from benchmarks.speed.books import (
    CANDIDATES,
    FACTORS,
    full_book,
    full_spec,
    make_book,
    saved_book,
    write_spec,
    write_stack,
)
from benchmarks.speed.front import compare_fronts
from benchmarks.speed.timing import command, run, timed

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


def _side_by_side(book: Path, peer: Path, runs: int, evaluations: int = 0) -> tuple[float, dict, float]:
    """Our median of `runs` before the peer's and as many after, so that no one slow spell decides it."""
    spec = full_spec(book)
    ours = [run(spec).seconds for _ in range(runs)]
    found, theirs = _peer(peer, book, "workflow", evaluations)
    return median(ours + [run(spec).seconds for _ in range(runs)]), found, theirs


def small_book(folder: Path, peer: Path) -> Iterator[Row]:
    spec = full_spec(book := full_book(folder, 50_000))
    ours, _, theirs = _side_by_side(book, peer, 4)
    yield Row("Whole run, 50,000 policies", f"{ours:.1f} s", f"peer, {theirs:.0f} s", theirs / ours, 15, 25)
    cold = run(spec, NUMBA_CACHE_DIR=str(folder / "numba")).seconds
    later = f"a later one, {ours:.1f} s"
    yield Row("The first run after install", f"{cold:.1f} s", later, cold / ours, 1.5, 1.2, ceiling=True)


def front(folder: Path, peer: Path) -> Iterator[Row]:
    mine, peers = compare_fronts(folder, peer)
    yield Row("Hypervolume of the front", f"{mine:.4f}", f"peer, {peers:.4f}", mine / peers, 0.995, 1, "")


def large_book(folder: Path, peer: Path) -> Iterator[Row]:
    ours, found, spent = _side_by_side(full_book(folder, 1_000_000), peer, 2, 100)
    theirs = spent + found["owed"]
    against = f"peer, {theirs:,.0f} s ({found['owed']:,.0f} s of it extrapolated)"
    yield Row("Whole run, 1,000,000 policies", f"{ours:.1f} s", against, theirs / ours, 150, 300)


def huge_books(folder: Path) -> Iterator[Row]:
    ten, fifty = (run(full_spec(full_book(folder, size))) for size in (10_000_000, 50_000_000))
    for size, timing, must, aim in (("10,000,000", ten, 3.5, 2.5), ("50,000,000", fifty, 16, 10)):
        yield Row(f"Peak memory, {size} policies", "", "", timing.gigabytes, must, aim, " GB", ceiling=True)
    work, against = "Whole run, 50,000,000 policies", f"10,000,000, {ten.seconds:.0f} s"
    yield Row(work, f"{fifty.seconds:.0f} s", against, fifty.seconds / ten.seconds, 5, None, ceiling=True)


def more_levels(folder: Path, policies: int = 20_000) -> Iterator[Row]:
    """Five columns to break renewals down by, which are also the attribute's controls."""
    rng, book, timings = np.random.default_rng(4), make_book(policies), []
    names = [f"s{k}" for k in range(5)]
    for levels in (20, 200):
        columns = {
            name: "L" + pl.Series(rng.integers(levels, size=policies)).cast(pl.String) for name in names
        }
        path = folder / f"levels{levels}.parquet"
        book.with_columns(**columns, tenure=rng.geometric(0.3, policies) - 1).write_parquet(path)
        spec = full_spec(
            path, protected={"sex": {"controls": names}}, renewal={"tenure": "tenure", "by": names}
        )
        timings.append(run(spec))
    few, many = timings
    work = "200 levels in each of five `renewal.by` and `controls` columns"
    yield Row(
        work,
        f"{many.seconds:.1f} s",
        f"20, {few.seconds:.1f} s",
        many.seconds / few.seconds,
        2,
        1.2,
        ceiling=True,
    )
    memory = f"{many.gigabytes:.2f} GB", f"20, {few.gigabytes:.2f} GB", many.gigabytes / few.gigabytes
    yield Row("Its peak memory", *memory, 1.5, 1.1, ceiling=True)


def stacked_book(folder: Path, rows: int = 1_000_000) -> Iterator[Row]:
    specs = write_spec(saved_book(folder, rows)), write_stack(folder, rows)
    # In turn, so that a slow spell on the machine falls on both alike.
    turns = [[run(spec).seconds for spec in specs] for _ in range(2)]
    plain, ours = (median(column) for column in zip(*turns, strict=True))
    work = f"Whole run, {rows:,} rows over three years, with three perils and a file of dated claims"
    yield Row(work, f"{ours:.1f} s", f"a plain book, {plain:.1f} s", ours / plain, 1.5, None, ceiling=True)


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
    work, against = (
        "Postcode join with three shares, 1,000,000 policies",
        f"read and bare join, {found['bare']:.2f} s",
    )
    yield Row(work, f"{found['ours']:.2f} s", against, found["ratio"], 2.5, None, ceiling=True)
