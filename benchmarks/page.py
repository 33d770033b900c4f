"""Writes measured figures between the markers of a docs page."""

import platform
import re
from collections.abc import Mapping
from pathlib import Path


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    chip = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), None)
    return f"{chip or platform.machine()}, {platform.system()}, Python {platform.python_version()}"


def rewrite(page: str, blocks: Mapping[str, str]) -> str:
    for name, text in blocks.items():
        between = re.search(rf"<!-- {name} -->\n(.*?)<!-- /{name} -->", page, re.DOTALL)
        if between is None:
            raise ValueError(f"The page has no markers for '{name}'.")
        page = f"{page[: between.start(1)]}\n{text}\n\n{page[between.end(1) :]}"
    return page
