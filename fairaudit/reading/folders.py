"""Folders as data platforms write them: which parts are current, and what the folders' names hold."""

import filecmp
import json
import os
import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.spec.paths import DELTA_LOG, top_folder
from fairaudit.spec.suggest import listing

Partition = dict[str, str | None]
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
COPY = r"(?i)^copy of |(?<=.)([ _-]+(copy|backup|old))?( ?\(\d+\)| \d+)?$"
STREAM_LOG = "_spark_metadata"
# Tables that keep superseded rows beside current ones, by a file or folder that marks each.
VERSIONED = {
    "Iceberg": "metadata/*.metadata.json",
    "Hudi": ".hoodie",
    "transactional Hive": "delta_[0-9]*_[0-9]*[0-9]/bucket_*",
}


def delta_table(path: Path, files: Sequence[Path]) -> pl.LazyFrame | None:
    """The current version of the Delta table that the files lie in, if they lie in one."""
    roots = [folder for folder in _folders(path, files) if os.path.isdir(folder / DELTA_LOG)]
    if not roots:
        return None
    place, root = str(path), roots[0]
    remedy = f"Give the table's own folder, {root}, and pick rows with portfolio.filter."
    if not all(file.is_relative_to(root) for file in files):
        raise InputError(Problem(place, "It holds a Delta table among other files.", remedy))
    if find_spec("deltalake") is None:
        cause = "It is a Delta table, and reading its current version needs the package deltalake."
        raise InputError(Problem(place, cause, "Run `pip install 'fairaudit-cli[delta]'`."))
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        table = DeltaTable(root)
        # This also keeps out a log that names files elsewhere, as a shallow clone's does.
        found = {file.resolve() for file in files}
        if absent := [uri for uri in table.file_uris() if not found & {Path(uri), Path(unquote(uri))}]:
            cause = f"It lacks current parts of the Delta table, such as {listing([Path(absent[0]).name])}."
            raise InputError(Problem(place, cause, "Copy the whole table." if path == root else remedy))
        return pl.scan_delta(table, credential_provider=None)
    except DeltaError as error:
        cause = f"The Delta table cannot be read: {str(error).splitlines()[0][:300].rstrip('.')}."
        raise InputError(Problem(place, cause, "Export its current version as Parquet.")) from error


def committed_parts(path: Path, files: Sequence[Path]) -> list[Path]:
    """Without the parts that are empty, or that a writer's own log shows as replaced or never committed."""
    dropped: set[Path] = set()
    for folder in _folders(path, files):
        for name, marker in VERSIONED.items():
            if any(folder.glob(marker)):
                cause = f"{folder} is a table in {name} format, whose files may hold superseded rows."
                raise InputError(Problem(str(path), cause, "Export its current version as Parquet."))
        try:
            dropped |= _uncommitted(folder, files) | _unlogged(folder, files)
        except (ValueError, KeyError, TypeError) as error:
            cause = "Spark's record of the committed parts cannot be read."
            raise InputError(Problem(str(folder), cause, "Copy or write the table again.")) from error
    kept = [file for file in files if file not in dropped]
    filled = [file for file in kept if file.stat().st_size]
    _refuse_copies(filled)
    return filled or kept


def _refuse_copies(files: Sequence[Path]) -> None:
    """A part beside its copy, which a file manager names by adding to the part's own name."""
    parts = set(files)
    for file in files:
        part = file.with_name(re.sub(COPY, "", file.stem) + file.suffix)
        if part != file and part in parts and filecmp.cmp(part, file, shallow=False):
            cause = f"It is a copy of {part.name}, so its rows would count twice."
            raise InputError(Problem(str(file), cause, "Move it out of the folder."))


def partition_values(path: Path, files: Sequence[Path]) -> dict[Path, Partition]:
    """For each file, the text of the `key=value` folders that lie between the path and it."""
    root = top_folder(path)
    values: dict[Path, Partition] = {}
    for file in files:
        pairs = [part.split("=", 1) for part in file.relative_to(root).parts[:-1] if "=" in part]
        values[file] = {unquote(k): None if v == NULL_PARTITION else unquote(v) for k, v in pairs}
        if odd := sorted(values[file].keys() ^ values[files[0]].keys()):
            cause = f"It is not partitioned as {files[0]} is: they differ in {listing(odd)}."
            raise InputError(Problem(str(file), cause, "Remove the part that is left from another write."))
    return values


def _folders(path: Path, files: Sequence[Path]) -> list[Path]:
    """Each folder whose markers govern the files. A file that is named outright is read as it is."""
    if os.path.isfile(path):
        return []
    top = top_folder(path)
    # The path may point into a table: at a partition, or at Iceberg's data folder.
    while "=" in top.name or top.name == "data":
        top = top.parent
    return sorted({parent for file in files for parent in file.parents if parent.is_relative_to(top)})


def _uncommitted(folder: Path, files: Sequence[Path]) -> set[Path]:
    """Databricks marks each write with `_started_<id>`, and lists what it replaced in `_committed_<id>`."""
    logs = {log.name.removeprefix("_committed_"): log for log in folder.glob("_committed_*")}
    unfinished = {marker.name.removeprefix("_started_") for marker in folder.glob("_started_*")} - set(logs)
    if not logs and not unfinished:
        return set()
    commits = {write: json.loads(log.read_bytes()) for write, log in logs.items()}
    dropped = {folder / name for commit in commits.values() for name in commit["removed"]}
    for file in files:
        if file.parent == folder and (found := re.search(r"-tid-(\d+)-", file.name)):
            retried = found[1] in commits and file.name not in commits[found[1]]["added"]
            if retried or found[1] in unfinished:
                dropped.add(file)
    return dropped


def _unlogged(folder: Path, files: Sequence[Path]) -> set[Path]:
    """A Spark stream logs each part that it commits, as a line of JSON under a line with its version."""
    if not os.path.isdir(folder / STREAM_LOG):
        return set()
    logs = [log for log in (folder / STREAM_LOG).iterdir() if re.fullmatch(r"\d+(\.compact)?", log.name)]
    entries = [json.loads(line) for log in logs for line in log.read_bytes().splitlines()[1:]]
    names = {unquote(entry["path"]).rpartition("/")[2] for entry in entries}
    return {file for file in files if file.is_relative_to(folder) and file.name not in names}
