"""The files that a spec names."""

import glob
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from fairaudit.spec.schema import Key, Spec

S = TypeVar("S", bound=BaseModel)


def expand(path: Path) -> list[Path]:
    """The files behind a file, folder or glob, sorted; none if it matches nothing.

    Names that start with `_` or `.` are left out: Spark and Hive keep markers and checksums under them.
    """
    # os.path answers False for a name that the system refuses, where pathlib raises.
    if os.path.isfile(path):
        return [path]
    if os.path.isdir(path):
        entries = [path / name for name in glob.glob("*", root_dir=path)]
    else:
        # Brackets in the folders that lead to the pattern are part of their names.
        root = next((parent for parent in path.parents if os.path.isdir(parent)), Path())
        pattern = str(path.relative_to(root))
        matches = glob.glob(pattern, root_dir=root, recursive=True) if "\0" not in pattern else []
        entries = [root / name for name in matches if root / name != path]
    visible = [entry for entry in entries if not entry.name.startswith("_") and os.path.exists(entry)]
    return sorted({file for entry in visible for file in expand(entry)})


def relative(file: Path, folder: Path) -> str:
    # Windows has no relative path between drives.
    return Path(os.path.relpath(file, folder) if file.drive == folder.drive else file).as_posix()


def map_paths(section: S, change: Callable[[Path], Path]) -> S:
    """A copy with every path changed."""

    def changed(value: object) -> object:
        if isinstance(value, dict):
            return {name: changed(item) for name, item in value.items()}
        if isinstance(value, BaseModel):
            return map_paths(value, change)
        return change(value) if isinstance(value, Path) else value

    return section.model_copy(update={name: new for name, old in section if (new := changed(old)) != old})


def input_paths(spec: Spec) -> Iterator[tuple[Key, Path]]:
    """Each path that the run reads, with its key. An earlier pack is compared with, and is no input."""

    def walk(value: object, key: Key) -> Iterator[tuple[Key, Path]]:
        if isinstance(value, Path):
            yield key, value
        elif isinstance(value, BaseModel | dict):
            for name, item in dict(value).items():
                yield from walk(item, (*key, name))

    return ((key, path) for key, path in walk(spec, ()) if key != ("previous",))
