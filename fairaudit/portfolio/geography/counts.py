"""A published table of counts by small area: its areas, its total and a column for each group."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.geography.lsoa import plain
from fairaudit.reading.table import open_table, reading
from fairaudit.reading.values import to_number

AREA = r"(?i)^\s*([EWS]0[12]\d{6})\b"
PEOPLE = "residents|people|persons|population|households|categories"
TOTAL = rf"(total|all)(all)?(usual)?({PEOPLE})?|residents|population"
DESCRIBES_AREA = r"^date$|geograph|outputarea|datazone|^(lsoa|msoa|dz|area)\d*(nm|name|cd|code)?$"
# The Census offices perturb each cell. In Scotland's smallest zones the groups miss their total by 2.1%.
PERTURBED = 0.03


@dataclass(frozen=True)
class AreaCounts:
    path: Path
    place: str  # the key that names the file
    remedy: str
    areas: pl.DataFrame  # code, name
    cells: pl.DataFrame  # text, under each heading without its table's topic
    partition: bool  # the layout has every category once, so that their sum is the total

    def refuse(self, cause: str, remedy: str | None = None) -> InputError:
        return InputError(Problem(self.place, f"{self.path.name} {cause}", remedy or self.remedy))

    @cached_property
    def level(self) -> Literal["LSOA", "MSOA"]:
        """Scotland's data zones count as LSOAs, as they do in ONS's lookup."""
        levels = self.areas["code"].str.slice(1, 2).unique().to_list()
        if len(levels) > 1:
            raise self.refuse("mixes LSOAs with MSOAs, which overlap.")
        if levels == ["02"] and self.areas["code"].str.starts_with("S").any():
            raise self.refuse("is by intermediate zone.", "Export Scotland's table by data zone.")
        return "LSOA" if levels == ["01"] else "MSOA"

    @cached_property
    def total_heading(self) -> str | None:
        return next((name for name in self.cells.columns if re.fullmatch(TOTAL, plain(name))), None)

    @property
    def headings(self) -> list[str]:
        return [name for name in self.cells.columns if name != self.total_heading]

    def count(self, *headings: str) -> pl.Series:
        """The sum of those columns."""
        columns = []
        for heading in headings:
            cells = self.cells[heading].replace("-", "0")  # Scotland's table builder writes nil as a dash
            cells = cells.str.replace(r"^(\d{1,2})\.(\d{3})$", "$1$2") if _in_thousands(cells) else cells
            columns.append(to_number(cells, str(self.path), decimal=".", strict=False))
            if (bad := ~(columns[-1] >= 0).fill_null(False)).any():
                raise self.refuse(f"has no count under '{heading}' for {self.areas['code'].filter(bad)[0]}.")
        return sum(columns[1:], start=columns[0])


def _in_thousands(cells: pl.Series) -> bool:
    """Whether a point marks thousands, as in 1.475 residents. No count of people has a fraction."""
    return cells.str.contains(r"^(\d{1,3}|[1-9]\d?\.\d{3})$").all()


def read_counts(path: Path, place: str, remedy: str) -> AreaCounts:
    source = open_table(path, records=False)
    with reading(source.place):
        # Nomis follows each count with a rounded column, and names them all "%".
        table = source.scan([name for name in source.columns if plain(name)]).cast(pl.String).collect()
    code = next((column.name for column in table if column.head(100).str.contains(AREA).any()), None)
    if code is None:
        cause = f"{path.name} has no column of LSOA, MSOA or data zone codes, such as E01000001."
        raise InputError(Problem(place, cause, remedy))
    # An export ends with notes, and may add totals for larger areas.
    rows = table.filter(pl.col(code).str.contains(AREA))
    wide = _widen(rows, code)
    areas = wide.select(code=pl.col(code).str.extract(AREA).str.to_uppercase(), name=_name(wide, code))
    headings = [name for name in wide.columns if name != code and not re.search(DESCRIBES_AREA, plain(name))]
    cells = wide.select(headings).rename(_without_topic(headings))
    counts = AreaCounts(path, place, remedy, areas, cells, partition=wide is not rows)
    if (twice := areas["code"].is_duplicated()).any():
        raise counts.refuse(f"lists {areas['code'].filter(twice)[0]} more than once.")
    return counts


def _widen(table: pl.DataFrame, code: str) -> pl.DataFrame:
    """ONS's own download has a row for each area and group; Nomis has a column for each group."""
    group = next((name for name in table.columns if re.search(r"\d+categories$", plain(name))), "")
    if not group or "Observation" not in table.columns or table.select(code, group).is_duplicated().any():
        return table
    names = [name for name in table.columns if plain(name).endswith("outputareas") and name != code]
    return table.pivot(group, index=[code, *names], values="Observation")


def _name(table: pl.DataFrame, code: str) -> pl.Expr:
    """The area's name, from Nomis's `code : name` or from a column of its own."""
    cells = [code, *(name for name in table.columns if re.search("geography|outputarea", plain(name)))]
    return pl.coalesce(pl.col(cell).str.extract(r"([^:\s][^:]* \d{3}[A-Z]?)\s*$") for cell in cells)


def _without_topic(headings: list[str]) -> dict[str, str]:
    """The bulk download starts every heading with its table's topic, as in `Religion: Muslim`."""
    short = [re.sub(r"(?i);\s*measures:\s*value\s*$", "", heading) for heading in headings]
    if len(short) > 1 and all(":" in name for name in short) and len({n.split(":")[0] for n in short}) == 1:
        short = [name.partition(":")[2].strip() for name in short]
    return dict(zip(headings, short, strict=True)) if len(set(short)) == len(short) else {}
