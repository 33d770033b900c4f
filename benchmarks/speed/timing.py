"""A command's wall time and peak memory, from process start."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low
from time import perf_counter


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    gigabytes: float


def timed(*arguments: object, status: int = 0, repeats: int = 1, **variables: str) -> Timing:
    """The median of `repeats` runs of Python with these arguments."""

    def once() -> Timing:
        command, start = [sys.executable, *map(str, arguments)], perf_counter()
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(
            command, stdout=quiet, stderr=quiet if status else None, env=os.environ | variables
        )
        _, ended, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ended)
        if process.returncode != status:
            raise subprocess.CalledProcessError(process.returncode, command)
        return Timing(
            perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        )

    return median_low(once() for _ in range(repeats))


def command(*arguments: object, status: int = 0, repeats: int = 1, **variables: str) -> Timing:
    return timed("-m", "fairaudit", *arguments, status=status, repeats=repeats, **variables)


def pack_of(spec: Path) -> Path:
    return spec.with_suffix(".pack")


def run(spec: Path, *options: object, repeats: int = 1, **variables: str) -> Timing:
    return command("run", spec, "--out", pack_of(spec), "--overwrite", *options, repeats=repeats, **variables)


def stage_seconds(spec: Path) -> dict[str, float]:
    return json.loads((pack_of(spec) / "manifest.json").read_text())["seconds"]
