"""Runs a script against the peer library, in a virtual environment that is the peer's own.

The peer pins libraries that we also use, so it is never installed beside fairaudit.
"""

import argparse
import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from typing import Any

NAME, VERSION = "insurance-fairness", "1.2.2"
CACHE = Path(__file__).resolve().parents[1] / ".peer_cache" / VERSION


def add_peer_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--peer-python",
        type=Path,
        help=f"a Python that has {NAME} {VERSION} (default: install it under {CACHE.parent.name}/)",
    )


def peer_python(given: Path | None = None) -> Path:
    """The interpreter that has the peer: the one given, or else one made on first use."""
    python = given or CACHE / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if given is None and _installed(python) != VERSION:
        venv.create(CACHE, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "-q", f"{NAME}[pareto]=={VERSION}"], check=True)
    if (found := _installed(python)) != VERSION:
        sys.exit(f"{python} has {f'version {found}' if found else 'no copy'} of {NAME}; {VERSION} is needed.")
    return python.absolute()


def _installed(python: Path) -> str:
    if not python.exists():
        return ""
    ask = f"from importlib.metadata import version; print(version({NAME!r}))"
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
