"""Where a run may write. No output may harm an input, another output or anyone's own files."""

from collections.abc import Iterable, Mapping
from itertools import permutations
from pathlib import Path

from fairaudit.errors import InputError, Problem
from fairaudit.files.manifest import MANIFEST, Kind, contents, read_manifest
from fairaudit.spec.suggest import listing

ROW_FORMATS = (".parquet", ".pq", ".csv")
DESKTOP_LITTER = (".DS_Store", "Thumbs.db")


def _is_sealed(folder: Path) -> bool:
    """Other programs write a manifest.json too."""
    return (folder / MANIFEST).is_file() and any(
        (folder / name).is_file() for name in ("results.json", "export.json")
    )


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
        elif sealed := next((p for p in path.parents if _is_sealed(p)), None):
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
    """Only an empty folder is ever replaced or, with `overwrite`, one that holds our own files alone."""
    place, elsewhere = str(folder), "Name a new or empty folder."
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / MANIFEST).is_file():
        cause = f"This holds files, and is no {kind}." if folder.is_dir() else "This is a file."
        raise InputError(Problem(place, cause, elsewhere))
    manifest = read_manifest(folder, kind)
    if not overwrite:
        remedy = "Name another folder, or pass --overwrite to replace it."
        raise InputError(Problem(place, f"An earlier {kind} is here.", remedy))
    added = [
        n for n, f in contents(folder).items() if n not in manifest.outputs and f.name not in DESKTOP_LITTER
    ]
    if added:
        cause = f"Replacing this {kind} would lose files that are no part of it: {listing(added, 5)}."
        raise InputError(Problem(place, cause, "Move them out, or name another folder."))
