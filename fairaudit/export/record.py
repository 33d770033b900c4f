"""export.json: what it takes to price a new policy, as plain data."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from fairaudit.corrections.tariff import Tariff
from fairaudit.errors import InputError, Problem
from fairaudit.files.manifest import FORMAT, differences, read_manifest, read_versioned
from fairaudit.fitting.learner import Learner
from fairaudit.portfolio.book import Coding
from fairaudit.spec.schema import ModelSpec
from fairaudit.stats.arrays import Stored

EXPORT = "export.json"


@dataclass(frozen=True)
class Levels:
    coding: Coding  # without the labels that few policies held
    codes: Stored  # for each level that is left, the code by which the learners know it


@dataclass(frozen=True)
class ExportedModel:
    entry: ModelSpec  # its file's path leads from the export's folder
    inputs: tuple[str, ...]  # the columns that it reads itself, and not through its parts
    learner: Learner | None = None  # of a `fit:` model


@dataclass(frozen=True, kw_only=True)
class Export:
    format: int = FORMAT
    id: str | None
    methods: list[str]  # the prices that it can give
    needs_protected: list[str]  # those that the audit gave, and that no export can
    numeric: list[str]  # the columns that the audit read as numbers; the rest are labels
    factors: dict[str, Levels]
    models: dict[str, ExportedModel]
    tariff: Tariff


def dump_export(export: Export, folder: Path) -> None:
    (folder / EXPORT).write_bytes(TypeAdapter(Export).dump_json(export))


def read_export(folder: Path) -> Export:
    altered = differences(folder, read_manifest(folder, "export"))
    remedy = "Restore it from a copy, or export again."
    if problems := [
        Problem(str(folder / n), f"This file is {s}.", remedy) for n, s in altered.items() if s != "extra"
    ]:
        raise InputError(*problems)
    return TypeAdapter(Export).validate_python(read_versioned(folder / EXPORT, "export"))
