"""What one worker does: audits a drawn book, or has the peer audit a few."""

import tempfile
from functools import cache
from pathlib import Path

from benchmarks.peer import run_peer
from benchmarks.validation.kinds import families
from benchmarks.validation.trials import JUDGED, Draw, Trial, flagged


@cache
def _trials() -> dict[str, Trial]:
    """A worker is sent a trial's key, so that a trial may hold functions that cannot be pickled."""
    return {trial.key: trial for trials in families().values() for trial in trials}


def ours(key: str, draw: int) -> Draw:
    return _trials()[key].run(draw)


def peers(key: str, draws: int, python: Path) -> dict[str, int]:
    """How many of the trial's first books the peer flags, and how many we do."""
    drawn, request = [_trials()[key].book(draw) for draw in range(draws)], []
    with tempfile.TemporaryDirectory() as folder:
        for n, book in enumerate(drawn):
            book.frame.write_parquet(path := f"{folder}/{n}.parquet")
            roles, (attribute,) = book.spec["portfolio"], book.spec["protected"]
            outcome = roles.get("claim_amount", roles["claim_count"])
            request.append(
                {"path": path, "attribute": attribute, "factors": roles["factors"], "outcome": outcome}
            )
        verdicts = run_peer(python, Path(__file__).with_name("peer_script.py"), request, Path(folder))
    flags = {n: sum(v[n] in ("amber", "red") for v in verdicts) for n in ("overall", "calibration", "parity")}
    return flags | {
        "factors": sum(bool(verdict["factors"]) for verdict in verdicts),
        "ours": sum(not flagged(book.audit(*JUDGED)).is_empty() for book in drawn),
        "draws": draws,
    }
