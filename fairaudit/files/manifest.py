"""manifest.json, which seals a pack or an export: the SHA-256 of every file in it, and of every input."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from fairaudit.errors import InputError, Problem

MANIFEST = "manifest.json"
FORMAT = 1  # of packs and manifests
Kind = Literal["pack", "export"]
# What file managers, archivers and office programs leave in a folder that someone only looked at.
LITTER = re.compile(
    r"\.DS_Store|\._.+|\.localized|Icon\r|(eh)?thumbs(_vista)?\.db(:encryptable)?|desktop\.ini|\.directory"
    r"|.+[:\uf03a]Zone\.Identifier|~\$.+|\.~lock\..+#",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = FORMAT
    kind: Kind
    version: str
    libraries: dict[str, str]
    seed: int
    stages: list[str]
    frame: bool = False  # the book was a frame in memory, and so has no file or hash
    spec_sha256: str | None = None  # of the spec as its author wrote it
    inputs: dict[str, str] = field(default_factory=dict)  # by path from the folder
    outputs: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)


def sha256(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def contents(folder: Path) -> dict[str, Path]:
    """Every file but the manifest and litter, by its name in the manifest."""
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if not file.is_dir()}
    return {n: files[n] for n in sorted(files) if n != MANIFEST and not LITTER.fullmatch(files[n].name)}


def is_vacant(folder: Path) -> bool:
    """Absent, or a folder with nothing in it but litter."""
    if not folder.is_dir():
        return not folder.exists()
    return all(entry.is_file() and LITTER.fullmatch(entry.name) for entry in folder.iterdir())


def is_sealed(folder: Path) -> bool:
    """Other programs write a manifest.json too."""
    return (folder / MANIFEST).is_file() and any(
        (folder / name).is_file() for name in ("results.json", "export.json")
    )


def seal(folder: Path, manifest: Manifest) -> None:
    outputs = {name: sha256(file) for name, file in contents(folder).items()}
    text = json.dumps({**vars(manifest), "outputs": outputs}, indent=1)
    (folder / MANIFEST).write_bytes(f"{text}\n".encode())


def read_versioned(file: Path, kind: str, latest: int = FORMAT) -> dict[str, Any]:
    """A JSON file of a pack or an export, in a format that this version knows."""
    remedy = f"Name the folder of a whole {kind}, as `fairaudit run` wrote it."
    try:
        data = json.loads(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(Problem(str(file.parent), f"There is no {file.name} here.", remedy)) from None
    except (ValueError, PermissionError, IsADirectoryError) as error:
        raise InputError(Problem(str(file), f"It cannot be read: {error}.", remedy)) from error
    if not isinstance(data, dict) or "format" not in data:
        raise InputError(Problem(str(file), "It was not written by fairaudit.", remedy))
    if data["format"] not in range(1, latest + 1):
        cause = f"It is in format {data['format']}, and this version reads up to format {latest}."
        raise InputError(Problem(str(file), cause, "Install a later version of fairaudit."))
    return data


def read_manifest(folder: Path, kind: Kind | None = None) -> Manifest:
    try:
        manifest = TypeAdapter(Manifest).validate_python(read_versioned(folder / MANIFEST, kind or "pack"))
    except ValidationError as error:
        cause = f"It is damaged at '{error.errors()[0]['loc'][0]}'."
        raise InputError(Problem(str(folder / MANIFEST), cause, "Restore it from a copy.")) from error
    if kind not in (None, manifest.kind):
        remedy = f"Name the folder that `fairaudit run {'--out' if kind == 'pack' else '--export'}` wrote."
        raise InputError(Problem(str(folder), f"This is a fairaudit {manifest.kind}, and no {kind}.", remedy))
    return manifest


def differences(folder: Path, manifest: Manifest) -> dict[str, str]:
    """Each file that is not as it was sealed: `changed`, `missing` or `extra`."""
    found, sealed = contents(folder), manifest.outputs
    states = {name: "extra" for name in found if name not in sealed}
    for name, digest in sealed.items():
        if LITTER.fullmatch(Path(name).name):
            continue
        if name not in found or not found[name].is_file():
            states[name] = "missing"
        elif sha256(found[name]) != digest:
            states[name] = "changed"
    return dict(sorted(states.items()))


def peoples_work(folder: Path) -> list[str]:
    """The files that someone has added or changed since the seal, which no run could make again."""
    return [name for name, state in differences(folder, read_manifest(folder)).items() if state != "missing"]


def input_differences(folder: Path, manifest: Manifest) -> dict[str, str]:
    """Each input that is not as it was read: `changed`, or `absent`."""
    files = {name: Path(os.path.normpath(folder.resolve() / name)) for name in manifest.inputs}
    return {
        name: "changed" if file.is_file() else "absent"
        for name, file in files.items()
        if not file.is_file() or sha256(file) != manifest.inputs[name]
    }
