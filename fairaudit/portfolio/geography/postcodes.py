"""Postcodes: their LSOAs from ONS's lookup, and why one has none."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.geography.lsoa import area_column, authority_column, plain
from fairaudit.reading.table import open_table, reading

POSTCODE_COLUMNS = ("pcds", "pcd7", "pcd8", "pcd", "pcd2", "postcode")
POSTCODE = r"^([A-Z]{1,2}\d[A-Z\d]?|GIR|NPT)\d[A-Z]{2}$"
# For postcodes that the lookup does not place. TD is left out because it straddles the border.
POSTCODE_AREAS = {
    "scotland": r"^(AB|DD|DG|EH|FK|G|HS|IV|KA|KW|KY|ML|PA|PH|ZE)\d",
    "northern_ireland": r"^BT\d",
    "islands": r"^(GY|IM|JE)\d",
}
# ONS's stand-ins for an LSOA outside England and Wales.
AREA_CODES = {"scotland": r"^S\d{8}$", "northern_ireland": r"^(N\d{8}|95\w{6})$", "islands": r"^[LM]9{8}$"}


@dataclass(frozen=True)
class Lookup:
    table: pl.DataFrame  # key, lsoa and, where asked for and present, the 2021 msoa
    year: int
    authorities: pl.DataFrame  # each lsoa's authority, where the lookup gives them


def unspaced(column: str) -> pl.Expr:
    """Spaces carry nothing, since the inward part is always the last three characters."""
    text = pl.col(column).cast(pl.String)
    for space in " \u00a0":  # literals, which are several times as fast as a pattern
        text = text.str.replace_all(space, "", literal=True)
    return text


def _key(postcode: pl.Expr) -> pl.Expr:
    """In base 36 a postcode, in either case, is a number of its own, and numbers join faster than text."""
    return postcode.str.to_integer(base=36, strict=False).alias("key")


def read_lookup(path: Path, place: str, *, with_msoa: bool) -> Lookup:
    source = open_table(path, records=False)
    columns = source.columns
    by_plain_name = {plain(name): name for name in columns}
    postcode = next((by_plain_name[name] for name in POSTCODE_COLUMNS if name in by_plain_name), None)
    year = 2021 if area_column(columns, "lsoa", 2021) else 2011
    lsoa = area_column(columns, "lsoa", year)
    if postcode is None or lsoa is None:
        lacks = "postcode column (pcds, pcd7 or pcd8)" if lsoa else "LSOA column (lsoa21cd or lsoa11cd)"
        raise InputError(Problem(place, f"{path.name} has no {lacks}.", "Use ONS's postcode lookup."))
    wanted = {postcode: "postcode", lsoa: "lsoa"}
    if with_msoa and year == 2021 and (msoa := area_column(columns, "msoa", 2021)):
        wanted[msoa] = "msoa"
    if authority := authority_column(columns):
        wanted[authority] = "authority"
    with reading(source.place):
        rows = source.scan(list(wanted)).rename(wanted).cast(pl.String)
        codes = pl.exclude("postcode", "authority").str.strip_chars()
        table = rows.with_columns(_key(unspaced("postcode")), codes).drop("postcode").collect()
    named = table if authority else table.clear().with_columns(authority=pl.lit(None, pl.String))
    authorities = named.group_by("lsoa").agg(pl.col("authority").first().str.strip_chars())
    return Lookup(table.drop("authority", strict=False), year, authorities)


def locate(postcodes: pl.Series, lookup: Lookup, place: str) -> pl.Series:
    """The lookup's LSOA for each unspaced, upper-case postcode, in order, or null."""
    postcode = pl.col("postcode")
    rows = postcodes.to_frame("postcode").lazy().with_row_index()
    keyed = rows.filter(postcode.str.contains(POSTCODE)).select("index", _key(postcode)).collect()
    # An inner join hashes the shorter side, where a left join would hash the whole lookup.
    found = keyed.join(lookup.table.select("key", "lsoa"), on="key")
    position = pl.repeat(None, len(postcodes), dtype=pl.UInt32, eager=True)
    position.scatter(found["index"], pl.int_range(found.height, dtype=pl.UInt32, eager=True))
    if (
        position.count() < found.height
        and (twice := found.unique().filter(pl.col("index").is_duplicated())).height
    ):
        cause = f"The lookup puts {postcodes[twice['index']].sort()[0]} in more than one LSOA."
        raise InputError(Problem(place, cause, "Use one release of the lookup."))
    return found["lsoa"].gather(position)


def nation(column: str, patterns: dict[str, str]) -> pl.Expr:
    """The place outside England and Wales whose pattern the column fits, or null."""
    return pl.coalesce(
        pl.when(pl.col(column).str.contains(pattern)).then(pl.lit(name)) for name, pattern in patterns.items()
    )
