"""What one worker does: audits a drawn book, or has the peer audit a few."""

import tempfile
from pathlib import Path

from benchmarks.peer import run_peer
from benchmarks.validation.tally import Key
from benchmarks.validation.trials import JUDGED, Trial, any_alarm


def ours(trial: Trial, draw: int) -> list[tuple[Key, bool]]:
    return [((kind, name, trial.policies), hit) for (kind, name), hit in trial.run(draw).items()]


def peers(trial: Trial, draws: int, python: Path) -> list[tuple[Key, bool]]:
    """The peer's verdicts on the trial's first books, and ours on the same ones."""
    drawn, request = [trial.book(draw) for draw in range(draws)], []
    with tempfile.TemporaryDirectory() as folder:
        for n, book in enumerate(drawn):
            book.frame.write_parquet(path := f"{folder}/{n}.parquet")
            roles, (attribute,) = book.spec["portfolio"], book.spec["protected"]
            outcome = roles.get("claim_amount", roles["claim_count"])
            request.append(
                {"path": path, "attribute": attribute, "factors": roles["factors"], "outcome": outcome}
            )
        verdicts = run_peer(python, Path(__file__).with_name("peer_script.py"), request, Path(folder))
    hits = []
    for book, verdict in zip(drawn, verdicts, strict=True):
        flags = {f"peer_{n}": verdict[n] in ("amber", "red") for n in ("overall", "calibration", "parity")}
        flags |= {"peer_factor": bool(verdict["factors"]), "same_books": any_alarm(book.audit(*JUDGED))}
        hits += [((kind, trial.name, trial.policies), hit) for kind, hit in flags.items()]
    return hits
