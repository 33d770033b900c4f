"""A command's wall time and peak memory, from process start."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

# A process starts with its parent's peak memory as its own, so each command gets a small parent.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
ended = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print([ended, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss])
"""


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    gigabytes: float


def timed(*arguments: object, status: int = 0, repeats: int = 1, **variables: str) -> Timing:
    """The median of `repeats` runs of Python with these arguments."""

    def once() -> Timing:
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            [sys.executable, "-c", LAUNCHER, *command],
            capture_output=True,
            text=True,
            env=os.environ | variables,
        )
        ended, seconds, peak = json.loads(done.stdout)
        if ended != status:
            raise RuntimeError(f"{command} gave status {ended}:\n{done.stderr}")
        return Timing(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9)

    return median_low(once() for _ in range(repeats))


def command(*arguments: object, status: int = 0, repeats: int = 1, **variables: str) -> Timing:
    return timed("-m", "fairaudit", *arguments, status=status, repeats=repeats, **variables)


def pack_of(spec: Path) -> Path:
    return spec.with_suffix(".pack")


def run(spec: Path, *options: object, **variables: str) -> Timing:
    return command("run", spec, "--out", pack_of(spec), "--overwrite", *options, **variables)


def stage_seconds(spec: Path) -> dict[str, float]:
    return json.loads((pack_of(spec) / "manifest.json").read_text())["seconds"]
