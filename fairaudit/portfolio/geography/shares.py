"""A share of each area's residents: the chosen groups of any table of counts, over its total."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem, Problems
from fairaudit.portfolio.geography.counts import PERTURBED, AreaCounts
from fairaudit.portfolio.geography.lsoa import plain
from fairaudit.spec.suggest import did_you_mean, listing


@dataclass(frozen=True)
class ShareCounts:
    """What one file gives towards a share."""

    table: AreaCounts
    groups: list[str]
    residents: pl.Series
    members: pl.Series

    @property
    def areas(self) -> pl.DataFrame:
        members = self.members.clip(0, self.residents)  # perturbed counts can pass their total
        return self.table.areas.with_columns(residents=self.residents, members=members)


def chosen_counts(tables: Sequence[AreaCounts], chosen: Sequence[str], place: str) -> list[ShareCounts]:
    """The nations name their groups differently, so each table gives those of `chosen` that it has."""
    found = {name: _headings(tables, name) for name in chosen}
    offered = [heading for table in tables for heading in table.headings]
    files = listing([table.path.name for table in tables])
    Problems(
        Problem(place, f"There is no group '{name}' in {files}.", did_you_mean(name, offered))
        for name, headings in found.items()
        if not any(headings)
    ).refuse()
    named = [[name for name in chosen if found[name][k]] for k in range(len(tables))]
    for k, table in enumerate(tables):
        # Tables that share one group's name should share them all, or the share would differ by nation.
        alike = (name for other in named if set(other) & set(named[k]) for name in other)
        if lacking := [name for name in (alike if named[k] else chosen) if name not in named[k]]:
            remedy = f"Name its own groups too. {did_you_mean(lacking[0], table.headings)}"
            raise InputError(Problem(place, f"{table.path.name} has no group '{lacking[0]}'.", remedy))
    return [
        _counts(table, list(dict.fromkeys(str(found[name][k]) for name in named[k])), place)
        for k, table in enumerate(tables)
    ]


def _headings(tables: Sequence[AreaCounts], name: str) -> list[str | None]:
    """The group's heading in each table. Failing any whole heading, the last part of one will do."""
    whole = [next((h for h in t.headings if plain(h) == plain(name)), None) for t in tables]
    ends = [[h for h in t.headings if plain(h.rpartition(":")[2]) == plain(name)] for t in tables]
    return whole if any(whole) else [each[0] if len(each) == 1 else None for each in ends]


def _counts(table: AreaCounts, groups: list[str], place: str) -> ShareCounts:
    if table.total_heading is None and not table.partition:
        raise table.refuse("has no column of totals.", "Add one, headed Total or All people.")
    residents = table.count(*([table.total_heading] if table.total_heading else table.headings))
    _refuse_percentages(table, residents)
    for whole, part in permutations(groups, 2):
        if part.startswith(f"{whole.removesuffix(': Total')}:") or part in _parts(table, whole, residents):
            cause = f"In {table.path.name}, '{whole}' is a subtotal, so '{part}' would count twice."
            raise InputError(Problem(place, cause, "Name the subtotal or its parts, and not both."))
    members = table.count(*groups)
    if (over := members > residents * (1 + PERTURBED)).any():
        area = table.areas["code"].filter(over)[0]
        cause = f"In {table.path.name} they come to more than the total for {area}."
        raise InputError(Problem(place, cause, "Name groups that do not overlap, in a table of counts."))
    return ShareCounts(table, groups, residents, members)


def _refuse_percentages(table: AreaCounts, residents: pl.Series) -> None:
    """Beside a total that is a count, percentages would give shares far too small."""
    cells = table.cells.select(pl.col(table.headings).cast(pl.Float64, strict=False))
    hundred = (cells.sum_horizontal() / 100 - 1).abs() <= PERTURBED
    if (hundred & (residents > 200)).sum() * 2 > len(residents):
        raise table.refuse("holds percentages beside its totals.", "Give the table of counts.")


def _parts(table: AreaCounts, whole: str, residents: pl.Series) -> list[str]:
    """The run of columns, just after or just before one, that adds up to it in every area."""
    cells = table.cells.select(pl.col(table.headings).replace("-", "0").cast(pl.Float64, strict=False))
    counts = {column.name: column.fill_null(0).to_numpy() for column in cells}
    if np.sum(list(counts.values())) < residents.to_numpy().sum() * (1 + PERTURBED / 10):
        return []  # the columns divide up the total, so none holds another
    at, size, fits = table.headings.index(whole), counts[whole].sum(), []
    for run in (table.headings[at + 1 :], table.headings[:at][::-1]):
        left = counts[whole]
        for k, heading in enumerate(run):
            left = left - counts[heading]
            if abs(left.sum()) <= PERTURBED * size and abs(left).sum() <= size / 4:
                fits.append((abs(left).sum(), run[: k + 1]))
    return min(fits)[1] if fits else []
