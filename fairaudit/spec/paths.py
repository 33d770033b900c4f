"""The files that a spec names."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from fairaudit.spec.schema import Key, Spec

S = TypeVar("S", bound=BaseModel)


# Markers, checksums, lock files and unfinished writes. A partition's name may start with `_`.
NOT_DATA = re.compile(
    r"^(\.|_[^=]*$|~\$|thumbs\.db$|desktop\.ini$)|(\.(tmp|temp|crc|inprogress|crdownload|partial|part)|~"
    r"|\._copying_|\$folder\$)$",
    re.IGNORECASE,
)
DELTA_LOG = "_delta_log"


def top_folder(path: Path) -> Path:
    """The path if it is a folder, or else the last folder before its file or pattern."""
    # os.path answers False for a name that the system refuses, where pathlib raises.
    return next((folder for folder in (path, *path.parents) if os.path.isdir(folder)), Path())


def expand(path: Path) -> list[Path]:
    """The data files behind a file, folder or glob, sorted; none if it matches nothing.

    Only `*`, `**` and `?` make a pattern. Brackets are part of a name, as in `Q1 [final]`.
    """
    if os.path.isfile(path):
        return [path]
    root = top_folder(path)
    pattern = Path("*") if root == path else path.relative_to(root)
    if "\0" in str(pattern):
        return []
    names = glob.glob(str(pattern).replace("[", "[[]"), root_dir=root, recursive=True)
    entries = [
        root / name
        for name in names
        if not any(NOT_DATA.search(part) and part not in pattern.parts for part in Path(name).parts)
    ]
    return sorted(
        {file for entry in entries if entry != path and os.path.exists(entry) for file in expand(entry)}
    )


def delta_log(path: Path) -> list[Path]:
    """The files that say which parts of a Delta table are current. None for any other path."""
    return expand(top_folder(path) / DELTA_LOG) if not os.path.isfile(path) else []


def relative(file: Path, folder: Path) -> str:
    # Windows has no relative path between drives.
    return Path(os.path.relpath(file, folder) if file.drive == folder.drive else file).as_posix()


def map_paths(section: S, change: Callable[[Path], Path]) -> S:
    """A copy with every path changed."""

    def changed(value: object) -> object:
        if isinstance(value, dict):
            return {name: changed(item) for name, item in value.items()}
        if isinstance(value, list):
            return [changed(item) for item in value]
        if isinstance(value, BaseModel):
            return map_paths(value, change)
        return change(value) if isinstance(value, Path) else value

    return section.model_copy(update={name: new for name, old in section if (new := changed(old)) != old})


def input_paths(spec: Spec) -> Iterator[tuple[Key, Path]]:
    """Each path that the run reads, with its key. An earlier pack is compared with, and is no input."""

    def walk(value: object, key: Key) -> Iterator[tuple[Key, Path]]:
        if isinstance(value, Path):
            yield key, value
        elif isinstance(value, list):
            for place, item in enumerate(value):
                yield from walk(item, (*key, place))
        elif isinstance(value, BaseModel | dict):
            for name, item in dict(value).items():
                yield from walk(item, (*key, name))

    return ((key, path) for key, path in walk(spec, ()) if key != ("previous",))
