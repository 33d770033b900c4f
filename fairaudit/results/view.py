"""The results as the templates and the conclusions read them: rows that can be narrowed and ordered."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from types import SimpleNamespace
from typing import Any

import polars as pl

from fairaudit.results.tables import TABLES
from fairaudit.results.tables.table import Table

Row = SimpleNamespace


class Rows(list[Row]):
    """Asking for a column or a code that the table does not declare raises, even where it has no rows."""

    def __init__(self, table: Table, rows: Iterable[Row] = ()) -> None:
        super().__init__(rows)
        self._table = table

    def where(self, **wanted: Any) -> "Rows":
        """A list or tuple matches any of its members."""
        allowed = {name: v if isinstance(v, list | tuple) else [v] for name, v in wanted.items()}
        self._table.require(allowed)
        for name, values in allowed.items():
            self._table.require_codes(name, values)
        return self._of(row for row in self if all(getattr(row, name) in v for name, v in allowed.items()))

    def one(self, **wanted: Any) -> Row | None:
        return next(iter(self.where(**wanted)), None)

    def having(self, name: str) -> "Rows":
        self._table.require([name])
        return self._of(row for row in self if getattr(row, name, None) is not None)

    def column(self, name: str) -> list[Any]:
        self._table.require([name])
        return [getattr(row, name) for row in self]

    def distinct(self, name: str) -> list[Any]:
        return list(dict.fromkeys(value for value in self.column(name) if value is not None))

    def largest(self, name: str, count: int | None = None, centre: float = 0) -> "Rows":
        """Furthest from `centre` first."""
        return self._of(sorted(self.having(name), key=lambda row: -abs(getattr(row, name) - centre))[:count])

    def shortened(self, count: int, name: str, centre: float = 0) -> "Rows":
        """At most `count` rows, still in order: the reference group, and those furthest from `centre`."""
        if len(self) <= count:
            return self
        kept = [*(row for row in self if getattr(row, "reference", False)), *self.largest(name, None, centre)]
        chosen = list(dict.fromkeys(map(id, kept)))[:count]
        return self._of(row for row in self if id(row) in chosen)

    def together(self, name: str) -> list[Row]:
        """The first of each run of rows that share a value, with the whole run as its `rows`."""
        runs = (self._of(run) for _, run in groupby(self, lambda row: getattr(row, name)))
        return [Row(**vars(run[0]), rows=run) for run in runs]

    def _of(self, rows: Iterable[Row]) -> "Rows":
        return Rows(self._table, rows)


class Tables:
    """Each table's rows, as an attribute of its name. A declared table that the run did not make has none."""

    def __init__(self, frames: Mapping[str, pl.DataFrame]) -> None:
        self._frames = frames

    def __getattr__(self, name: str) -> Rows:
        if name not in TABLES:
            raise AttributeError(f"no table is declared as '{name}'")
        made = self._frames[name].to_dicts() if name in self._frames else ()
        setattr(self, name, rows := Rows(TABLES[name], (Row(**row) for row in made)))
        return rows
