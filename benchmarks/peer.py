"""Runs a script against the peer library, in a virtual environment that is the peer's own.

The peer pins libraries that we also use, so it is never installed beside fairaudit.
"""

import argparse
import json
import os
import subprocess
import sys
import venv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

NAME, VERSION = "insurance-fairness", "1.2.2"
PINS = {f"{NAME}[pareto]": VERSION}
CACHE = Path(__file__).resolve().parents[1] / ".peer_cache"


def add_peer_option(parser: argparse.ArgumentParser, pins: Mapping[str, str] = PINS) -> None:
    wanted = ", ".join(f"{name} {version}" for name, version in pins.items())
    parser.add_argument(
        "--peer-python", type=Path, help=f"a Python that has {wanted} (default: install under {CACHE.name}/)"
    )


def peer_python(given: Path | None = None, pins: Mapping[str, str] = PINS) -> Path:
    """The interpreter that has these versions: the one given, or else one made on first use."""
    folder = CACHE / "-".join(pins.values())
    python = given or folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if given is None and any(_installed(python, name) != version for name, version in pins.items()):
        venv.create(folder, with_pip=True, clear=True)
        wanted = [f"{name}=={version}" for name, version in pins.items()]
        subprocess.run([python, "-m", "pip", "install", "-q", *wanted], check=True)
    for name, version in pins.items():
        if (found := _installed(python, name)) != version:
            sys.exit(
                f"{python} has {f'version {found}' if found else 'no copy'} of {name}; {version} is needed."
            )
    return python.absolute()


def _installed(python: Path, name: str) -> str:
    if not python.exists():
        return ""
    ask = f"from importlib.metadata import version; print(version({name.partition('[')[0]!r}))"
    return subprocess.run([python, "-c", ask], capture_output=True, text=True).stdout.strip()


def run_peer(python: Path, script: Path, request: Any, folder: Path) -> Any:
    """Gives `script` the request as JSON on standard input, and reads JSON from its last line of output.

    It runs in `folder`, since CatBoost leaves files where it works.
    """
    done = subprocess.run(
        [python, "-I", script.resolve()],
        input=json.dumps(request),
        stdout=subprocess.PIPE,
        text=True,
        cwd=folder,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])
