"""Where a run may write. No output may harm an input, another output or anyone's own files."""

import stat
from collections.abc import Iterable, Mapping
from itertools import permutations
from pathlib import Path

from fairaudit.errors import InputError, Problem
from fairaudit.files.manifest import MANIFEST, Kind, is_sealed, is_vacant, peoples_work, read_manifest
from fairaudit.spec.suggest import listing

ROW_FORMATS = (".parquet", ".pq", ".csv")


def _would_be_read(path: Path, source: Path) -> bool:
    """An input may be a folder or a glob, which the next run would find this output in."""
    return path.is_relative_to(source) or path.match(str(source))


def refuse_clashes(files: Mapping[str, Path], folders: Mapping[str, Path], inputs: Iterable[Path]) -> None:
    """`files` and `folders` are resolved, and keyed by the option that names each."""
    outputs, sources, problems = {**files, **folders}, [path.resolve() for path in inputs], []
    for (option, path), (other, outer) in permutations(outputs.items(), 2):
        if path.is_relative_to(outer):
            problems.append(Problem(option, f"{path} is inside {other}.", "Name a place outside it."))
    for option, path in outputs.items():
        if held := next((source for source in sources if source.is_relative_to(path)), None):
            problems.append(Problem(option, f"It would replace {held}, an input.", "Name another place."))
        elif outer_input := next((source for source in sources if _would_be_read(path, source)), None):
            problems.append(Problem(option, f"It is inside {outer_input}, an input.", "Name another place."))
        elif sealed := next((p for p in path.parents if is_sealed(p)), None):
            problems.append(
                Problem(option, f"It is inside a pack or export, {sealed}.", "Name another place.")
            )
        elif blocker := next((parent for parent in path.parents if parent.is_file()), None):
            problems.append(Problem(option, f"{blocker} is a file, not a folder.", "Name another place."))
        elif option in files and (path.is_dir() or path.suffix.lower() not in ROW_FORMATS):
            cause = f"{path} is {'a folder' if path.is_dir() else 'in no format that is written'}."
            problems.append(Problem(option, cause, "Name a file that ends in .parquet or .csv."))
        elif Path.cwd().is_relative_to(path):
            problems.append(Problem(option, "This is the current folder.", "Name a new folder inside it."))
    if problems:
        raise InputError(*problems)


def refuse_occupied(folder: Path, kind: Kind, overwrite: bool) -> None:
    """Only an empty folder is ever replaced or, with `overwrite`, one that is as a run left it."""
    place, elsewhere = str(folder), "Name a new or empty folder."
    if is_vacant(folder):
        return
    if not (folder / MANIFEST).is_file():
        cause = f"This holds files, and is no {kind}." if folder.is_dir() else "This is a file."
        raise InputError(Problem(place, cause, elsewhere))
    read_manifest(folder, kind)
    keep = f"Name another folder, or move this {kind} away."
    if work := peoples_work(folder):
        cause = f"Someone has filled in, signed or added to the {kind} that is here: {listing(work, 5)}."
        raise InputError(Problem(place, f"{cause} Not even --overwrite replaces it.", keep))
    if not (folder / MANIFEST).stat().st_mode & stat.S_IWUSR:
        raise InputError(Problem(place, f"The {kind} that is here has been made read-only.", keep))
    if not overwrite:
        remedy = "Name another folder, or pass --overwrite to replace it."
        raise InputError(Problem(place, f"An earlier {kind} is here.", remedy))
