"""Copies a sample book, its models and its spec into a folder, from which the spec then runs."""

from pathlib import Path

from fairaudit.errors import InputError, Problem
from fairaudit.files.staging import staged_file
from fairaudit.resources import resource
from fairaudit.spec.loader import input_files, load_spec


def copy_sample(book: str, folder: Path) -> Path:
    """Gives the spec's path. A file that is already there is kept, and must be the same as ours."""
    shipped = resource("configs") / f"{book}.yaml"
    files = {folder / file.name: file.read_bytes() for file in input_files(load_spec(shipped))}
    files[folder / shipped.name] = shipped.read_bytes().replace(b"../sample_data/", b"")
    taken = [f for f, ours in files.items() if f.exists() and not (f.is_file() and f.read_bytes() == ours)]
    if taken := [folder] if folder.is_file() else taken:
        cause = "Another file is here, and the demo would replace it."
        raise InputError(*(Problem(str(file), cause, "Name a new folder.") for file in taken))
    for file, content in files.items():
        if not file.exists():
            with staged_file(file) as draft:
                draft.write_bytes(content)
    return folder / shipped.name
