"""The results as the templates see them: lists of rows that can be narrowed and ordered."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import polars as pl


class Rows(list[SimpleNamespace]):
    def where(self, **wanted: Any) -> "Rows":
        """A list or tuple matches any of its members."""
        allowed = {name: v if isinstance(v, list | tuple) else [v] for name, v in wanted.items()}
        return Rows(row for row in self if all(getattr(row, name) in v for name, v in allowed.items()))

    def one(self, **wanted: Any) -> SimpleNamespace | None:
        return next(iter(self.where(**wanted)), None)

    def having(self, name: str) -> "Rows":
        return Rows(row for row in self if getattr(row, name, None) is not None)

    def column(self, name: str) -> list[Any]:
        return [getattr(row, name) for row in self]

    def distinct(self, name: str) -> list[Any]:
        return list(dict.fromkeys(value for value in self.column(name) if value is not None))

    def largest(self, name: str, count: int | None = None, centre: float = 0) -> "Rows":
        """Furthest from `centre` first."""
        return Rows(sorted(self.having(name), key=lambda row: -abs(getattr(row, name) - centre))[:count])

    def shortened(self, count: int, name: str, centre: float = 0) -> "Rows":
        """At most `count` rows, still in order: the reference group, and those furthest from `centre`."""
        if len(self) <= count:
            return self
        kept = [*(row for row in self if getattr(row, "reference", False)), *self.largest(name, None, centre)]
        chosen = list(dict.fromkeys(map(id, kept)))[:count]
        return Rows(row for row in self if id(row) in chosen)


class Tables(dict[str, Rows]):
    """Each table's rows. One that the run did not make has none."""

    def __init__(self, frames: Mapping[str, pl.DataFrame]) -> None:
        super().__init__({n: Rows(SimpleNamespace(**row) for row in f.to_dicts()) for n, f in frames.items()})

    def __missing__(self, name: str) -> Rows:
        return Rows()
