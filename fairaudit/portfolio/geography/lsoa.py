"""LSOA codes, and the bridge between their 2011 and 2021 editions."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.reading.table import read_table

LSOA = r"^[EW]01\d{6}$"
SMALL_AREA = r"^[EWS]01\d{6}$"  # an LSOA, or one of Scotland's data zones
# An unchanged area kept its code in 2021 and a redrawn one took a new code, numbered on from these.
LAST_OF_2011 = {"E": "E01033768", "W": "W01001958"}
LAST_ZONE_OF_2011 = "S01013481"  # every data zone took a new code in 2022


def plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def area_code(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.strip_chars().str.to_uppercase()


def area_column(columns: Sequence[str], area: str, year: int, part: str = "cd|code|") -> str | None:
    """The column among `LSOA21CD`, `lsoa21`, `lsoa21_code`, `LSOA code (2021)` and the like."""
    edition = f"(20)?{year % 100}"
    # ONS's portal turns the byte-order mark on the first heading into "F_".
    pattern = f"f?{area}({edition}({part})|({part}){edition})"
    return next((name for name in columns if re.fullmatch(pattern, plain(name))), None)


def authority_column(columns: Sequence[str]) -> str | None:
    """The local authority's name, such as `ladnm`, `LAD22NM` or `ltla22_name`; failing that, its code."""
    patterns = (r"(lad|ltla|localauthority)\d*(nm|name)", r"(lad|ltla)\d*(cd|code)|(os)?laua")
    return next((name for each in patterns for name in columns if re.fullmatch(each, plain(name))), None)


def edition(column: str, codes: pl.Series) -> int | None:
    """2011 or 2021, where the codes or the column's name tell."""
    if any((codes.str.starts_with(nation) & (codes > last)).any() for nation, last in LAST_OF_2011.items()):
        return 2021
    return next((year for year in (2011, 2021) if area_column([column], "lsoa", year)), None)


def read_bridge(path: Path, place: str) -> pl.DataFrame:
    """A row for each pair of overlapping areas: `lsoa11`, `lsoa21` its `name` and `authority`."""
    table = read_table(path)
    old, new = (area_column(table.columns, "lsoa", year) for year in (2011, 2021))
    if old is None or new is None or table.is_empty():
        cause = f"{path.name} does not hold both 2011 and 2021 LSOA codes."
        raise InputError(Problem(place, cause, "Use ONS's exact fit lookup, with LSOA11CD and LSOA21CD."))
    names = {
        "name": area_column(table.columns, "lsoa", 2021, "nm|name"),
        "authority": authority_column(table.columns),
    }
    return table.select(
        lsoa11=area_code(old),
        lsoa21=area_code(new),
        **{
            key: (pl.col(name) if name else pl.lit(None)).cast(pl.String).str.strip_chars()
            for key, name in names.items()
        },
    ).unique(["lsoa11", "lsoa21"], maintain_order=True)


def overlaps(codes: pl.Series, known: pl.Series, bridge: pl.DataFrame | None) -> pl.DataFrame:
    """Pairs each `lsoa` of `codes` with each `part` of `known` that covers the same ground."""
    pairs = pl.DataFrame({"lsoa": codes, "part": codes})
    if bridge is None:
        return pairs
    links = pl.concat(
        [bridge.select(lsoa="lsoa11", part="lsoa21"), bridge.select(lsoa="lsoa21", part="lsoa11")]
    )
    found = pl.col("lsoa").is_in(known.implode())
    return pl.concat([pairs.filter(found), links.filter(~found, pl.col("lsoa").is_in(codes.implode()))])
