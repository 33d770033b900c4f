"""Reruns a pack from its own spec, to see whether its figures come out again."""

from collections.abc import Callable
from pathlib import Path

from fairaudit.commands.run import run
from fairaudit.errors import InputError, Problem
from fairaudit.files.manifest import read_manifest
from fairaudit.pack.stored import read_review
from fairaudit.review.verify import differing_figures


def recompute(pack: Path, allow_pickle: bool, on_step: Callable[[str], None]) -> list[str]:
    """Each figure that differs. Nothing is written."""
    manifest, stored = read_manifest(pack, "pack"), read_review(pack).result
    if manifest.frame:
        cause = "This pack was made from a frame in memory, which it does not hold."
        remedy = "Verify it without --recompute, or audit the book from a file."
        raise InputError(Problem(str(pack), cause, remedy))
    again = run(pack / "spec.yaml", only=manifest.stages, allow_pickle=allow_pickle, on_step=on_step)
    return differing_figures(pack, stored, again.result)
