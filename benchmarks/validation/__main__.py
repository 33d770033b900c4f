"""Runs the validation study and rewrites the figures in docs/validation.md."""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from math import ceil
from multiprocessing import get_context
from pathlib import Path

from benchmarks.page import hardware, rewrite
from benchmarks.peer import NAME, VERSION, add_peer_option, peer_python
from benchmarks.validation.jobs import ours, peers
from benchmarks.validation.page import figures
from benchmarks.validation.tally import tally
from benchmarks.validation.trials import trials

PAGE = Path(__file__).resolve().parents[2] / "docs" / "validation.md"
PEER_DRAWS = 5


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.validation", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a multiple of each trial's draws")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--page", type=Path, default=PAGE, help="where to write the page")
    parser.add_argument("--no-peer", action="store_true", help=f"leave out {NAME}")
    add_peer_option(parser)
    options = parser.parse_args()
    python = None if options.no_peer else peer_python(options.peer_python)
    # The workers inherit these, and each keeps to one core.
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    start, hits = time.perf_counter(), []
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(options.workers, get_context("spawn")) as pool,
    ):
        every = trials(Path(folder))
        jobs = [pool.submit(ours, t, draw) for t in every for draw in range(ceil(t.draws * options.scale))]
        compared = [t for t in every if t.kind == "power" or (t.kind == "alarm" and t.policies == 20_000)]
        if python:
            jobs += [pool.submit(peers, t, ceil(PEER_DRAWS * options.scale), python) for t in compared]
        try:
            for done, job in enumerate(jobs, 1):
                hits += job.result()
                if done % 250 == 0:
                    print(f"{done:,} of {len(jobs):,}", file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)
    minutes = (time.perf_counter() - start) / 60
    run = f"This run took {minutes:.0f} minutes with {options.workers} workers on {hardware()}."
    run += f" The peer is {NAME} {VERSION}." if python else ""
    blocks = {"run": run, **figures(tally(hits))}
    options.page.write_text(rewrite(PAGE.read_text("utf-8"), blocks), "utf-8")
    print(*blocks.values(), sep="\n\n")


if __name__ == "__main__":
    main()
