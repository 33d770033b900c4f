"""The study's tables, from the trials' records."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from benchmarks.validation.tally import Rate, Record
from benchmarks.validation.trials import Score, Trial

Results = Sequence[tuple[Trial, Record]]
FALSE_ALARMS, COVERAGE = (0.0, 0.05), (0.93, 0.97)
PEER = {
    "overall": "Peer: overall",
    "calibration": "Peer: calibration",
    "parity": "Peer: price parity",
    "factors": "Peer: any factor",
    "ours": "fairaudit: any finding",
}


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) if rows else "Not run."


def _marked(text: object, verdict: str) -> str:
    return str(text) if verdict == "met" else f"**{text}**"


def _rates(by_size: Iterable[tuple[int, Rate]], target: tuple[float, float]) -> list[str]:
    """The hits at each size, their rate over all sizes, and how that stands to the target."""
    cells = list(by_size)
    total = sum((rate for _, rate in cells), Rate())
    each = "; ".join(f"{_marked(rate, rate.against(*target))} at {size:,}" for size, rate in cells)
    return [each, total.in_full(), _marked(total.against(*target), total.against(*target))]


def _pooled(kinds: Iterable[list[tuple[int, Rate]]], target: tuple[float, float]) -> list[str]:
    total = sum((rate for cells in kinds for _, rate in cells), Rate())
    return [str(total), *_rates([(0, total)], target)[1:]]


def _alarms(results: Results) -> str:
    kinds, faults = defaultdict(list), defaultdict(Counter)
    for trial, record in results:
        if record["false_flags"] is not None:
            kinds[trial.name].append((trial.policies, Rate(record["false_flags"], record["draws"])))
            faults[trial.name].update(record["at_fault"])
    rows = [
        [name, *_rates(cells, FALSE_ALARMS), ", ".join(f"`{c}` {n}" for c, n in faults[name].most_common())]
        for name, cells in kinds.items()
    ]
    rows += [["All", *_pooled(kinds.values(), FALSE_ALARMS), ""]] if rows else []
    return _table(["Book", "Books with a false flag", "Rate", "Target", "Checks at fault"], rows)


def _coverage(results: Results) -> str:
    kinds = defaultdict(list)
    for trial, record in results:
        for interval, hits in record["covered"].items():
            kinds[trial.name, interval].append((trial.policies, Rate(hits, record["draws"])))
    rows = [[*names, *_rates(cells, COVERAGE)] for names, cells in kinds.items()]
    rows += [["All", "", *_pooled(kinds.values(), COVERAGE)]] if rows else []
    return _table(["Book", "Interval", "Covered", "Rate", "Target"], rows)


def _score(score: Score, found: Record, draws: int) -> list[str]:
    if counted := "hits" in found:
        rate = Rate(found["hits"], draws)
        mean, shown = rate.hits / draws, f"{rate}, {rate.in_full()}"
    else:
        mean, shown = found["mean"], f"{found['mean']:.3g} ± {found['error']:.2g} in {draws} draws"
    bounds = {"at least": score.at_least, "at most": score.at_most}
    wanted = [f"{side} {b:{'.0%' if counted else 'g'}}" for side, b in bounds.items() if b is not None]
    low = score.at_least is not None and mean < score.at_least
    high = score.at_most is not None and mean > score.at_most
    verdict = "too low" if low else "too high" if high else "met"
    return [shown, f"{' and '.join(wanted)}: {_marked(verdict, verdict)}" if wanted else ""]


def _scores(results: Results) -> str:
    rows = [
        [
            trial.name,
            f"{trial.policies:,}",
            score.name,
            *_score(score, found, found.get("draws", record["draws"])),
        ]
        for trial, record in results
        for score in trial.scores
        if (found := record["scores"].get(score.name)) and found.get("draws") != 0
    ]
    return _table(["Book", "Policies", "Measure", "Result", "Target"], rows)


def _peer(results: Results) -> str:
    rows = [
        [trial.name, f"{trial.policies:,}", *(Rate(peer[name], peer["draws"]) for name in PEER)]
        for trial, record in results
        if (peer := record.get("peer"))
    ]
    return _table(["Book", "Policies", *PEER.values()], rows)


def _run(results: Results) -> str:
    books, seconds = (sum(record[name] for _, record in results) for name in ("draws", "seconds"))
    machines = " and ".join(sorted({record["hardware"] for _, record in results}))
    return f"These {books:,} audits took {seconds / 60:.1f} minutes of processor time on {machines}."


def figures(results: Results) -> dict[str, str]:
    """The text of each of the page's blocks."""
    kinds = {trial.name: trial.about for trial, _ in results if trial.about}
    return {
        "run": _run(results),
        "books": _table(["Book", "What is in it"], list(kinds.items())),
        "alarms": _alarms(results),
        "coverage": _coverage(results),
        "scores": _scores(results),
        "peer": _peer(results),
    }
