"""Plants a loading in a segment, and sees which tool recovers it. Rewrites the tables in docs/segments.md."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.page import hardware, rewrite
from benchmarks.peer import add_peer_option, peer_python, run_peer
from benchmarks.segments.contest import BANDS, SHAPES, Entry, contest

PINS = {"aif360": "0.6.1", "divexplorer": "0.2.6", "pysubgroup": "0.9.0"}
PAGE = Path(__file__).resolve().parents[2] / "docs" / "segments.md"
OURS, FALSE_ALARMS, RECOVERED = "fairaudit", 0.05, 0.8
LOADINGS = (1.1, 1.06)
INPUTS = {"margin": "the book", "gap": "our residuals"}
Tool = tuple[str, str]  # its name, and what it was given


def play(python: Path, policies: int, shape: str, loading: float, draws: int) -> dict[Tool, list[Entry]]:
    seed = [policies, list(SHAPES).index(shape), round(100 * loading)]
    books = [contest(np.random.default_rng([*seed, draw]), policies, shape, loading) for draw in range(draws)]
    entries = {
        (OURS, "margin"): [book.ours for book in books],
        (OURS, "gap"): [book.searched for book in books],
    }
    runs = [(peer, given, book) for given in INPUTS for peer in BANDS for book in books]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        jobs = [book.job(peer, given, folder / f"{n}.csv") for n, (peer, given, book) in enumerate(runs)]
        answers = run_peer(python, Path(__file__).with_name("peer_script.py"), jobs, folder)
    for (peer, given, book), answer in zip(runs, answers, strict=True):
        entries.setdefault((peer, given), []).append(book.entry(peer, answer))
    return entries


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def recovery(python: Path, policies: int, draws: int) -> str:
    """A peer gives no verdict, so it is granted the cutoff that 5% of the innocent books pass."""
    innocent = play(python, policies, "cell", 1.0, 2 * draws)
    kinds = [(shape, loading) for loading in LOADINGS for shape in SHAPES]
    loaded, rows = [play(python, policies, *kind, draws) for kind in kinds], []
    for tool, entries in innocent.items():
        scores = [entry.score for entry in entries]
        cutoff = (
            0 if tool == (OURS, "margin") else np.quantile(scores, 1 - FALSE_ALARMS, method="inverted_cdf")
        )
        found = [[entry.overlap * (entry.score > cutoff) for entry in kind[tool]] for kind in loaded]
        cells = [f"{np.mean(np.array(each) >= RECOVERED):.0%}" for each in [*found, np.concatenate(found)]]
        alarms = f"{sum(score > cutoff for score in scores)}/{len(scores)}"
        rows.append([tool[0], INPUTS[tool[1]], alarms, *cells, f"{np.mean(found):.2f}"])
    kinds_named = [f"{loading - 1:.0%}, {shape}" for shape, loading in kinds]
    table = _table(["Tool", "Given", "False alarms", *kinds_named, "All", "Mean overlap"], rows)
    return f"{table}\n\nEach kind has {draws} books of {policies:,} policies."


def timing(python: Path, policies: int, draws: int) -> str:
    entries = play(python, policies, "ranges and sets", LOADINGS[0], draws)
    seconds = {tool: np.median([entry.seconds for entry in each]) for tool, each in entries.items()}
    rows = [
        [name, INPUTS[given], f"{spent:.2f}", f"{spent / seconds[OURS, given]:.1f}x"]
        for (name, given), spent in sorted(seconds.items(), key=lambda each: each[0][1], reverse=True)
    ]
    run = f"The median of {draws} books of {policies:,} policies, on {hardware()}."
    return f"{_table(['Tool', 'Given', 'Processor seconds', 'Over ours'], rows)}\n\n{run}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.segments", description=__doc__)
    parser.add_argument("what", choices=["recovery", "timing"])
    parser.add_argument("--policies", type=int, help="default: 20,000 for recovery, and 200,000 for timing")
    parser.add_argument("--draws", type=int, help="books of each kind (default: 20, and 5 for timing)")
    parser.add_argument("--no-save", action="store_true", help="leave the page as it is")
    add_peer_option(parser, PINS)
    options = parser.parse_args()
    run, policies, draws = (recovery, 20_000, 20) if options.what == "recovery" else (timing, 200_000, 5)
    text = run(peer_python(options.peer_python, PINS), options.policies or policies, options.draws or draws)
    print(text)
    if not options.no_save:
        PAGE.write_text(rewrite(PAGE.read_text("utf-8"), {options.what: text}), "utf-8")


if __name__ == "__main__":
    main()
