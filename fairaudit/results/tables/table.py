"""What the declaration of a table states."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from fairaudit.results.declared import Undeclared


def with_intervals(names: str) -> list[str]:
    columns = []
    for name in names.split():
        stem = name.removesuffix("±")
        ends = () if stem == name else ("low", "high")
        columns += [stem, *(end if stem == "value" else f"{stem}_{end}" for end in ends)]
    return columns


@dataclass(frozen=True, kw_only=True)
class Table:
    """Columns are names parted by spaces. `x±` has an interval, and `x*` stands for any ending.

    `count` and `additive` have no default, so that disclosure is never skipped by omission. In a row that
    covers for a small cell, a figure is blank unless `means`, `ratios` or `exact` names it.
    """

    name: str
    row: str  # for the manual: what there is a row for
    labels: str  # say which cell a row is, or describe it in words; never blanked
    count: str | None  # the row's policies; None where no row is a cell of the book
    additive: str  # add up over the rows, and so would give a blanked cell away
    figures: str  # every other number
    note: str = ""  # for the manual: the columns whose names do not explain them
    within: str = ""  # the labels within which the rows divide up one total
    crossed: bool = False  # by the first two labels outside `within`, so each row has two margins
    reweighted: bool = False  # other tables sum these cells with other weights, so every row must cover
    means: str = ""  # of the figures: rounded in proportion to their size
    ratios: str = ""  # of the figures: rounded as a number near 1 is. The reference row's is exactly 1
    exact: str = ""  # never rounded: fitted, and so no sum over the row's policies
    percentiles: str = ""  # of the figures: each is one policy's. A name ends in its level, such as _p10
    tally: str = ""  # of the additive: a count of some of the row's policies, and then their totals
    total: str = ""  # the first label of a row that sums the others, and alone covers for a small one
    # By table, the label whose values these figures set apart. Cells that cover across them are not safe.
    follows: Mapping[str, str] = field(default_factory=dict)
    core: str = ""  # come first, in this order, since users' scripts rely on them
    codes: Mapping[str, Collection[str]] = field(default_factory=dict)  # the values that a label can take

    @cached_property
    def columns(self) -> list[str]:
        counted = [self.count, "suppressed", "rounded"] if self.count else []
        return [*self.labels.split(), *counted, *with_intervals(f"{self.additive} {self.figures}")]

    def require(self, columns: Iterable[str]) -> None:
        for column in columns:
            if column not in self.columns and not any(fnmatchcase(column, c) for c in self.columns):
                raise Undeclared(f"the table '{self.name}' declares no column '{column}'")

    def require_codes(self, column: str, values: Iterable[object]) -> None:
        for value in values if column in self.codes else ():
            if value is not None and value not in self.codes[column]:
                raise Undeclared(f"'{value}' is not a {column} in the table '{self.name}'")
