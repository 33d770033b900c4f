"""Whether a pack's figures are those that a rerun gives."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fairaudit.pack.tables import as_csv
from fairaudit.results.records import AuditResult

# One machine repeats to the bit. Another may add in another order, which moves a KL price by up to 1e-9 of
# itself. A mean change in price is a small difference of such prices.
RELATIVE, ABSOLUTE = 1e-8, 1e-8


def _differing(place: str, stored: Any, again: Any) -> Iterator[str]:
    if isinstance(stored, Mapping) and isinstance(again, Mapping):
        for name in {**stored, **again}:
            if name in stored and name in again:
                yield from _differing(f"{place}, {name}", stored[name], again[name])
            else:
                yield f"{place}, {name}: only in the {'pack' if name in stored else 'rerun'}"
    elif isinstance(stored, list) and isinstance(again, list):
        if len(stored) != len(again):
            yield f"{place}: {len(stored)} rows in the pack, {len(again)} in the rerun"
            return
        for number, pair in enumerate(zip(stored, again, strict=True), start=1):
            yield from _differing(f"{place}, row {number}", *pair)
    elif stored != again:
        figures = isinstance(stored, float) and isinstance(again, float)
        if not (figures and math.isclose(stored, again, rel_tol=RELATIVE, abs_tol=ABSOLUTE)):
            yield f"{place}: {stored!r} in the pack, {again!r} in the rerun"


def differing_figures(pack: Path, stored: AuditResult, again: AuditResult) -> list[str]:
    """The CSV files are held to results.json, so that editing one and its hash together still shows."""
    tables = ({name: rows.to_dicts() for name, rows in each.tables.items()} for each in (stored, again))
    found = [*_differing("tables", *tables), *_differing("facts", stored.facts, again.facts)]
    for name, rows in stored.tables.items():
        file = pack / "tables" / f"{name}.csv"
        if file.is_file() and file.read_bytes() != as_csv(rows):
            found.append(f"tables/{name}.csv does not match results.json")
    return found
