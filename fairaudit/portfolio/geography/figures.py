"""Each small area's shares and deprivation, whatever the level and edition of the files that give them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.geography.census import minority_counts
from fairaudit.portfolio.geography.counts import read_counts
from fairaudit.portfolio.geography.deprivation import read_deprivation
from fairaudit.portfolio.geography.lsoa import LAST_ZONE_OF_2011, LSOA, edition, overlaps
from fairaudit.portfolio.geography.postcodes import Lookup
from fairaudit.portfolio.geography.shares import ShareCounts, chosen_counts
from fairaudit.spec.published import PUBLISHED
from fairaudit.spec.schema import GeographySpec, Spec

NATIONS = {"E": "England", "W": "Wales", "S": "Scotland"}
ADD_BRIDGE = f"Give {PUBLISHED['bridge']} as geography.bridge"


@dataclass(frozen=True)
class Areas:
    """The book's own areas, and the files that relate them to others."""

    codes: pl.Series
    year: int | None  # the edition of those in England and Wales
    place: str  # the key that gave them
    lookup: Lookup | None
    bridge: pl.DataFrame | None


def read_shares(geography: GeographySpec, spec: Spec) -> dict[str, list[ShareCounts]]:
    shares = {}
    if geography.census:
        place, remedy = spec.where("geography", "census"), f"Use {PUBLISHED['census']}."
        shares["minority_share"] = [
            minority_counts(
                read_counts(path, place, remedy), geography.groups, spec.where("geography", "groups")
            )
            for path in geography.census
        ]
    for name, share in geography.shares.items():
        place, remedy = spec.where("geography", "shares", name, "table"), f"Use {PUBLISHED['shares']}."
        tables = [read_counts(path, place, remedy) for path in share.table]
        shares[name] = chosen_counts(tables, share.groups, spec.where("geography", "shares", name, "groups"))
    return shares


def nations(codes: pl.Series) -> list[str]:
    letters = set(codes.str.head(1).unique())
    return [name for letter, name in NATIONS.items() if letter in letters]


def share_by_area(name: str, files: Sequence[ShareCounts], areas: Areas) -> pl.DataFrame:
    """`lsoa`, the share, and `msoa` where a file is by those. A split area pools the counts of its parts."""
    each = [_by_lsoa(file, areas) for file in files]
    _refuse_overlap(files, (counts["code"] for counts in each))
    counts = pl.concat(each, how="diagonal")
    _refuse_other_edition(areas, counts["code"], files[0].table.place)
    parts = overlaps(areas.codes, counts["code"], areas.bridge).join(counts, left_on="part", right_on="code")
    share = (pl.col("members").sum() / pl.col("residents").sum()).alias(name)
    if "msoa" not in parts.columns:
        return parts.group_by("lsoa").agg(share)
    return parts.unique(["lsoa", "msoa"]).group_by("lsoa").agg(share, pl.col("msoa").min())


def _by_lsoa(file: ShareCounts, areas: Areas) -> pl.DataFrame:
    """The counts that stand for each LSOA `code`: its own, or those of its `msoa`."""
    counts, lookup, bridge = _with_empty_areas_filled(file.areas), areas.lookup, areas.bridge
    if file.table.level == "LSOA":
        return counts
    msoas = counts.rename({"code": "msoa"})
    if lookup and "msoa" in lookup.table.columns:
        return lookup.table.select("msoa", code="lsoa").unique().join(msoas, on="msoa")
    if bridge is not None and bridge["name"].count() and msoas["name"].count():
        # An LSOA is named after its MSOA, with a letter added. 2011 MSOA codes would miss those redrawn.
        return bridge.select(code="lsoa21", name=pl.col("name").str.head(-1)).unique().join(msoas, on="name")
    remedy = "Use the table by LSOA, a lookup with msoa21cd, or a bridge with LSOA21NM."
    raise file.table.refuse("is by MSOA, and no file gives each LSOA's MSOA.", remedy)


def _with_empty_areas_filled(counts: pl.DataFrame) -> pl.DataFrame:
    """An area that was cleared by Census day pools the areas numbered either side, which lie beside it."""
    if (counts["residents"] > 0).all():
        return counts
    held = pl.when(pl.col("residents") > 0).then(pl.col("residents", "members"))
    beside = held.forward_fill().fill_null(0) + held.backward_fill().fill_null(0)
    return counts.sort("code").with_columns(held.otherwise(beside)).filter(pl.col("residents") > 0)


def _refuse_overlap(files: Sequence[ShareCounts], codes: Iterable[pl.Series]) -> None:
    seen: list[tuple[ShareCounts, pl.Series]] = []
    for file, own in zip(files, codes, strict=True):
        for other, theirs in seen:
            if len(both := own.filter(own.is_in(theirs.implode()))):
                cause = f"overlaps {other.table.path.name} in {len(both):,} areas, such as {both.sort()[0]}."
                raise file.table.refuse(cause, "Give one file for each part of the country.")
        seen.append((file, own))


def _refuse_other_edition(areas: Areas, known: pl.Series, place: str) -> None:
    """Policies in redrawn areas would otherwise go unmatched, with nothing said."""
    absent = areas.codes.filter(~areas.codes.is_in(known.implode()))
    zones, theirs = (codes.filter(codes.str.starts_with("S")) for codes in (absent, known))
    if len(zones) and len(theirs) and not set(zones > LAST_ZONE_OF_2011) <= set(theirs > LAST_ZONE_OF_2011):
        cause = f"Scotland's table has zones such as {theirs[0]}, and the policies {zones.sort()[0]}."
        remedy = "One is of 2011 and the other of 2022. Export the table on the policies' edition."
        raise InputError(Problem(place, cause, remedy))
    if areas.bridge is not None or not (
        areas.codes.str.contains(LSOA).any() and known.str.contains(LSOA).any()
    ):
        return
    if areas.year == 2011:
        cause = (
            "These are 2011 LSOA codes and the Census uses 2021 codes, "
            "so policies in every area redrawn since would go unmatched."
        )
        raise InputError(Problem(areas.place, cause, f"{ADD_BRIDGE}, or use 2021 codes."))
    if areas.year is None and len(absent := absent.filter(absent.str.contains(LSOA))):
        example = absent.sort()[0]
        cause = f"These may be 2011 LSOA codes: the 2021 Census lacks {len(absent):,}, such as {example}."
        raise InputError(Problem(areas.place, cause, f"{ADD_BRIDGE}, or set geography.lsoa_year to 2021."))


def deprivation_by_area(areas: Areas, geography: GeographySpec, spec: Spec) -> tuple[pl.DataFrame, list[str]]:
    """`lsoa` and `deprivation`, and the nations that the index covers."""
    assert geography.deprivation
    index, year = read_deprivation(geography.deprivation, geography, spec)
    # An index that has none of the codes new in 2021, where the book has some, is the older edition.
    if areas.bridge is None and (year == 2011 or (year is None and edition("", areas.codes) == 2021)):
        cause = f"{geography.deprivation.name} is on 2011 LSOA codes and the policies are on 2021 codes."
        remedy = f"{ADD_BRIDGE}, or use the 2025 index."
        raise InputError(Problem(spec.where("geography", "deprivation"), cause, remedy))
    parts = overlaps(areas.codes, index["code"], areas.bridge).join(index, left_on="part", right_on="code")
    return parts.group_by("lsoa").agg(pl.col("deprivation").sort().mean()), nations(index["code"])
