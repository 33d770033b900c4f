"""What the declaration of a table states."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from fairaudit.results.declared import Undeclared


def _with_intervals(names: str) -> list[str]:
    columns = []
    for name in names.split():
        stem = name.removesuffix("±")
        ends = () if stem == name else ("low", "high")
        columns += [stem, *(end if stem == "value" else f"{stem}_{end}" for end in ends)]
    return columns


@dataclass(frozen=True, kw_only=True)
class Table:
    """Columns are names parted by spaces. `x±` has an interval, and `x*` stands for any ending.

    `count` and `additive` have no default, so that disclosure is never skipped by omission.
    """

    name: str
    row: str  # for the manual: what there is a row for
    labels: str  # say which cell a row is, or describe it in words; never blanked
    count: str | None  # the row's policies; None where no row is a cell of the book
    additive: str  # add up over the rows, and so would give a blanked cell away
    figures: str  # every other number
    note: str = ""  # for the manual: the columns whose names do not explain them
    within: str = ""  # the labels within which the rows divide up one total
    crossed: bool = False  # cells are crossed two ways, so each row has two margins
    core: str = ""  # come first, in this order, since users' scripts rely on them
    codes: Mapping[str, Collection[str]] = field(default_factory=dict)  # the values that a label can take

    @cached_property
    def columns(self) -> list[str]:
        counted = [self.count, "suppressed", "rounded"] if self.count else []
        return [*self.labels.split(), *counted, *_with_intervals(f"{self.additive} {self.figures}")]

    def require(self, columns: Iterable[str]) -> None:
        for column in columns:
            if column not in self.columns and not any(fnmatchcase(column, c) for c in self.columns):
                raise Undeclared(f"the table '{self.name}' declares no column '{column}'")

    def require_codes(self, column: str, values: Iterable[object]) -> None:
        for value in values if column in self.codes else ():
            if value is not None and value not in self.codes[column]:
                raise Undeclared(f"'{value}' is not a {column} in the table '{self.name}'")
