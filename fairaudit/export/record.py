"""export.json: what it takes to price a new policy, as plain data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from fairaudit.errors import InputError, Problem
from fairaudit.export.format_1 import BlendedTariff
from fairaudit.export.format_2 import TabledTariff
from fairaudit.export.stored_models import StoredLevels, StoredModel
from fairaudit.files.manifest import differences, read_manifest, read_versioned
from fairaudit.spec.schema import ModelSpec

EXPORT = "export.json"
FORMAT = 2


@dataclass(frozen=True, kw_only=True)
class Export:
    format: int = FORMAT
    id: str | None
    methods: list[str]  # the prices that it can give
    needs_protected: list[str]  # those that the audit gave, and that no export can
    needs_blind_price: tuple[str, ...] = ()  # those with tables, and no price here for them to multiply
    numeric: list[str]  # the columns that the audit read as numbers; the rest are labels
    factors: dict[str, StoredLevels]
    models: dict[str, StoredModel]
    tariff: TabledTariff | BlendedTariff  # the second is format 1's


def with_parts(names: Iterable[str], entries: Mapping[str, ModelSpec]) -> list[str]:
    """The models, each after those that it is built from."""
    return list(dict.fromkeys(n for name in names for n in (*with_parts(entries[name].parts, entries), name)))


def dump_export(export: Export, folder: Path) -> None:
    (folder / EXPORT).write_bytes(TypeAdapter(Export).dump_json(export))


def read_export(folder: Path) -> Export:
    altered = differences(folder, read_manifest(folder, "export"))
    remedy = "Restore it from a copy, or export again."
    if problems := [
        Problem(str(folder / n), f"This file is {s}.", remedy) for n, s in altered.items() if s != "extra"
    ]:
        raise InputError(*problems)
    return TypeAdapter(Export).validate_python(read_versioned(folder / EXPORT, "export", FORMAT))
