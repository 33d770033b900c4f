"""Times the product, and rewrites the figures in docs/speed.md: python -m benchmarks.speed"""

import argparse
import compileall
import os
import sysconfig
import tempfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import fairaudit
from benchmarks.page import hardware, rewrite
from benchmarks.peer import add_peer_option, peer_python
from benchmarks.speed import paths, remedy, targets
from benchmarks.speed.books import saved_book, write_spec
from benchmarks.speed.timing import Timing, run

PAGE = Path(__file__).resolve().parents[2] / "docs/speed.md"


def _target(row: targets.Row) -> str:
    def shown(figure: float) -> str:
        return f"{figure:.4g}{row.unit}" if not row.unit else f"{figure:.3g}{row.unit}"

    line = f"| {row.work} | {row.ours} | {row.against} | {shown(row.figure)} |"
    limits = {"must": row.must, "aim": row.aim}
    print(
        line,
        *(f"{n} {shown(t)}: {'met' if row.reaches(t) else 'missed'}" for n, t in limits.items() if t),
        flush=True,
    )
    return line


def _cost(timing: Timing) -> str:
    return f"{timing.seconds:.1f} s, {timing.gigabytes:.1f} GB"


def _targets(folder: Path, peer: Path) -> list[str]:
    rows = chain(
        targets.small_book(folder, peer),
        targets.large_book(folder, peer),
        targets.stacked_book(folder),
        targets.more_levels(folder),
        targets.start_up(folder),
        targets.postcode_join() if paths.DATA.exists() else [],
    )
    return _table(rows)


def _remedy(folder: Path, cvxpy: Path | None) -> list[str]:
    python = peer_python(cvxpy, {"cvxpy": "1.10.0"})
    return _table(chain(remedy.against_cvxpy(folder, python), remedy.with_ladder(folder)))


def _table(rows: Iterable[targets.Row]) -> list[str]:
    return [
        "| Work | fairaudit | Against | Figure |",
        "|---" * 4 + "|",
        *map(_target, rows),
    ]


def _paths(folder: Path) -> list[str]:
    lines = ["| Work | " + " | ".join(f"{size:,} policies" for size in paths.SIZES) + " |", "|---|---|---|"]
    lines += [f"| {name} | {' | '.join(map(_cost, row))} |" for name, row in paths.by_size(folder).items()]
    return [
        *lines,
        "",
        "| Work | Time, peak memory |",
        "|---|---|",
        *(f"| {n} | {_cost(t)} |" for n, t in paths.single(folder)),
    ]


def _compile_as_pip_does() -> None:
    """The peer has its bytecode. Other installers make none, and Python may be told not to keep any."""
    for folder in (sysconfig.get_path("purelib"), *fairaudit.__path__):
        compileall.compile_dir(folder, quiet=2, workers=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", choices=["targets", "front", "huge", "remedy", "paths"], help="time one table alone"
    )
    parser.add_argument("--cvxpy-python", type=Path, help="a Python that has cvxpy (default: install it)")
    add_peer_option(parser)
    options = parser.parse_args()
    _compile_as_pip_does()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        run(write_spec(saved_book(folder, 5_000)))  # compiles what a first run would
        tables = {
            "targets": lambda: _targets(folder, peer_python(options.peer_python)),
            "front": lambda: _table(targets.front(folder, peer_python(options.peer_python))),
            "huge": lambda: _table(targets.huge_books(folder)),
            "remedy": lambda: _remedy(folder, options.cvxpy_python),
            "paths": lambda: _paths(folder),
        }
        for name in [options.only] if options.only else tables:
            lines = tables[name]()
            block = "\n".join([f"Measured on {os.cpu_count()} cores: {hardware()}.", "", *lines])
            PAGE.write_text(rewrite(PAGE.read_text("utf-8"), {name: block}), "utf-8")


main()
