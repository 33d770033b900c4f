"""Census table TS021: residents and the chosen ethnic groups' count, by area."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.geography.lsoa import plain
from fairaudit.reading.table import open_table, reading
from fairaudit.reading.values import to_number
from fairaudit.spec.suggest import did_you_mean

AREA = r"(?i)^\s*([EW]0[12]\d{6})\b"
BROAD_GROUPS = {
    "Asian": "Asian, Asian British or Asian Welsh",
    "Black": "Black, Black British, Black Welsh, Caribbean or African",
    "Mixed": "Mixed or Multiple ethnic groups",
    "White": "White",
    "Other": "Other ethnic group",
}
DOWNLOAD = "Download table TS021 by LSOA or MSOA, with every ethnic group."


@dataclass(frozen=True)
class Census:
    areas: pl.DataFrame  # code, name, residents, minority
    groups: list[str]
    level: Literal["LSOA", "MSOA"]


@dataclass(frozen=True)
class EthnicGroup:
    broad: str  # a key of BROAD_GROUPS
    detail: str = ""

    @property
    def label(self) -> str:
        return f"{self.broad}: {self.detail}" if self.detail else BROAD_GROUPS[self.broad]

    @property
    def spellings(self) -> tuple[str, ...]:
        if self.detail:
            return self.detail, self.label, f"{BROAD_GROUPS[self.broad]}: {self.detail}"
        return self.broad, self.label


def read_census(path: Path, chosen: Sequence[str] | None, place: str, groups_place: str) -> Census:
    def refuse(cause: str) -> InputError:
        return InputError(Problem(place, f"{path.name} {cause}", DOWNLOAD))

    source = open_table(path, records=False)
    with reading(source.place):
        # Nomis follows each count with a rounded column, and names them all "%".
        table = source.scan([name for name in source.columns if plain(name)]).cast(pl.String).collect()
    code = next((column.name for column in table if column.head(100).str.contains(AREA).any()), None)
    if code is None:
        raise refuse("has no column of LSOA or MSOA codes, such as E01000001.")
    # Nomis ends its export with notes, and may add totals for larger areas.
    table = _widen(table.filter(pl.col(code).str.contains(AREA)), code)
    areas = table.select(code=pl.col(code).str.extract(AREA).str.to_uppercase(), name=_name(table, code))
    if areas["code"].is_duplicated().any():
        raise refuse(f"lists {areas['code'].filter(areas['code'].is_duplicated())[0]} more than once.")
    levels = areas["code"].str.slice(1, 2).unique().to_list()
    if len(levels) > 1:
        raise refuse("mixes LSOAs with MSOAs.")

    def count(heading: str) -> pl.Series:
        counts = to_number(table[heading], str(path), decimal=".", strict=False)
        if (bad := ~(counts >= 0).fill_null(False)).any():
            raise refuse(f"has no count under '{heading}' for {areas['code'].filter(bad)[0]}.")
        return counts

    counts = {group: count(heading) for heading in table.columns if (group := _group(heading))}
    for broad in BROAD_GROUPS:
        details = [values for group, values in counts.items() if group.broad == broad]
        if not details:
            raise refuse(f"has no column for the group '{BROAD_GROUPS[broad]}'.")
        if EthnicGroup(broad) not in counts:
            counts[EthnicGroup(broad)] = _total(details)
    residents = _total([counts[EthnicGroup(broad)] for broad in BROAD_GROUPS])
    for heading in table.columns:
        if "allusualresidents" in plain(heading) and ((residents / count(heading) - 1).abs() > 0.01).any():
            raise refuse("has ethnic groups that do not add up to its total of residents.")

    groups = _choose(chosen, list(counts), groups_place)
    areas = areas.with_columns(residents=residents, minority=_total([counts[group] for group in groups]))
    return Census(
        areas.filter(pl.col("residents") > 0),
        [group.label for group in groups],
        "LSOA" if levels == ["01"] else "MSOA",
    )


def _total(counts: list[pl.Series]) -> pl.Series:
    return sum(counts[1:], start=counts[0])


def _widen(table: pl.DataFrame, code: str) -> pl.DataFrame:
    """ONS's own download has a row for each area and group; Nomis has a column for each group."""
    group = next(
        (name for name in table.columns if re.fullmatch(r"ethnicgroup\d+categories", plain(name))), ""
    )
    if not group or "Observation" not in table.columns or table.select(code, group).is_duplicated().any():
        return table
    names = [name for name in table.columns if plain(name).endswith("outputareas") and name != code]
    return table.pivot(group, index=[code, *names], values="Observation")


def _name(table: pl.DataFrame, code: str) -> pl.Expr:
    """The area's name, from Nomis's `code : name` or from a column of its own."""
    cells = [code, *(name for name in table.columns if re.search("geography|outputarea", plain(name)))]
    return pl.coalesce(pl.col(cell).str.extract(r"([^:\s][^:]* \d{3}[A-Z]?)\s*$") for cell in cells)


def _group(heading: str) -> EthnicGroup | None:
    label = re.sub(r"(?i)^\s*ethnic group:|;\s*measures:\s*value\s*$", "", heading)
    broad, _, detail = label.partition(":")
    short = next((short for short, full in BROAD_GROUPS.items() if plain(full) == plain(broad)), None)
    return EthnicGroup(short, detail.strip()) if short else None


def _choose(chosen: Sequence[str] | None, offered: list[EthnicGroup], place: str) -> list[EthnicGroup]:
    if chosen is None:
        return [EthnicGroup(broad) for broad in BROAD_GROUPS if broad != "White"]
    by_spelling = {plain(spelling): group for group in offered for spelling in group.spellings}
    if unknown := [name for name in chosen if plain(name) not in by_spelling]:
        names = [group.spellings[0] for group in offered]
        raise InputError(
            *(
                Problem(place, f"The Census file has no group '{name}'.", did_you_mean(name, names))
                for name in unknown
            )
        )
    groups = dict.fromkeys(by_spelling[plain(name)] for name in chosen)
    # A broad group's count already holds its detailed groups.
    return [group for group in groups if not (group.detail and EthnicGroup(group.broad) in groups)]
