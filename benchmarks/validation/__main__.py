"""Runs the validation study, or a part of it, and rewrites the figures in docs/validation.md."""

import argparse
import os
import sys
import traceback
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from math import ceil
from multiprocessing import get_context
from pathlib import Path

from benchmarks.page import hardware, rewrite
from benchmarks.peer import NAME, add_peer_option, peer_python
from benchmarks.validation.jobs import ours, peers
from benchmarks.validation.kinds import basic, families
from benchmarks.validation.page import figures
from benchmarks.validation.tally import Record, load, store, tally
from benchmarks.validation.trials import Trial

PAGE = Path(__file__).resolve().parents[2] / "docs" / "validation.md"
RESULTS = Path(__file__).with_name("results")
PEER_DRAWS = 5
PEER_TRIALS = {t.key for t in basic.POWER} | {t.key for t in basic.CORRECT if t.policies == 20_000}


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.validation", description=__doc__)
    parser.add_argument("kinds", nargs="*", help="families, or parts of books' names (default: all)")
    parser.add_argument("--policies", type=int, help="only the trials of this size")
    parser.add_argument("--scale", type=float, default=1, help="a multiple of each trial's draws")
    parser.add_argument("--draws", type=int, help="this many draws of each trial")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--no-save", action="store_true", help="only print the figures")
    parser.add_argument("--results", type=Path, default=RESULTS, help="where each family's records are kept")
    parser.add_argument("--page", type=Path, default=PAGE, help="where to write the page")
    parser.add_argument("--peer", action="store_true", help=f"run {NAME} too")
    add_peer_option(parser)
    return parser.parse_args(arguments)


def chosen(family: str, trial: Trial, options: argparse.Namespace) -> bool:
    named = any(kind == family or kind.lower() in trial.name.lower() for kind in options.kinds)
    return (named or not options.kinds) and options.policies in (None, trial.policies)


def measure(trial: Trial, options: argparse.Namespace, pool: Executor, python: Path | None) -> Record:
    draws = options.draws or ceil(trial.draws * options.scale)
    record: Record = {"hardware": hardware()}
    if python and trial.key in PEER_TRIALS:
        record["peer"] = peers(trial.key, min(PEER_DRAWS, draws), python)
    each = map if options.workers == 1 else pool.map
    record |= tally(list(each(ours, [trial.key] * draws, range(draws))))
    print(f"{trial.key}: {draws} draws, {record['seconds']} s", file=sys.stderr)
    return record


def save(every: Mapping[str, list[Trial]], family: str, key: str, record: Record, folder: Path) -> None:
    """Replaces one trial's record, but keeps the peer's. A trial that no longer exists loses its own."""
    kept = load(folder, family)
    kept[key] = kept.get(key, {}) | record
    store(folder, family, {trial.key: kept[trial.key] for trial in every[family] if trial.key in kept})


def main(arguments: Sequence[str] | None = None) -> None:
    options, every = parse(arguments), families()
    wanted = [(name, t) for name, trials in every.items() for t in trials if chosen(name, t, options)]
    if not wanted:
        sys.exit(f"No trial matches. The families are {', '.join(every)}.")
    python = peer_python(options.peer_python) if options.peer or options.peer_python else None
    # The workers inherit these, and each keeps to one core.
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    results, failed = [], []
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        for family, trial in wanted:
            if not trial.available:
                print(f"{trial.key}: left out, for want of its data", file=sys.stderr)
                continue
            try:
                results.append((trial, measure(trial, options, pool, python)))
            except Exception:  # noqa: BLE001 (the other trials are still worth their minutes)
                traceback.print_exc()
                failed.append(trial.key)
                continue
            if not options.no_save:
                save(every, family, trial.key, results[-1][1], options.results)
    print(*(text for name, text in figures(results).items() if name != "books"), sep="\n\n")
    if not options.no_save:
        kept = {family: load(options.results, family) for family in every}
        results = [(t, kept[name][t.key]) for name in every for t in every[name] if t.key in kept[name]]
        options.page.write_text(rewrite(PAGE.read_text("utf-8"), figures(results)), "utf-8")
    if failed:
        sys.exit(f"These trials failed, and keep any earlier record: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
