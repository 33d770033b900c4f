"""Gives each row of a book its area's figures, and counts the rows that have none."""

from typing import Any

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.geography.census import Census, read_census
from fairaudit.portfolio.geography.deprivation import read_deprivation
from fairaudit.portfolio.geography.lsoa import LSOA, area_code, edition, overlaps, read_bridge
from fairaudit.portfolio.geography.postcodes import (
    AREA_CODES,
    POSTCODE,
    POSTCODE_AREAS,
    Lookup,
    locate,
    nation,
    read_lookup,
    unspaced,
)
from fairaudit.spec.schema import Spec

REASONS = (
    "matched",
    "scotland",
    "northern_ireland",
    "islands",
    "malformed",
    "missing",
    "unknown",
    "no_census",
)
ADD_BRIDGE = "Give ONS's 2011 to 2021 LSOA lookup as geography.bridge"


def join_geography(
    frame: pl.DataFrame, spec: Spec
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame], dict[str, Any]]:
    """Adds `lsoa`, `minority_share` and `deprivation`, null where unmatched, keeping the row order.

    A Census by MSOA also adds `msoa`. Returns the frame, the table `geography_match` and the facts.
    """
    geography = spec.geography
    assert geography is not None

    def place(key: str) -> str:
        return spec.where("geography", key)

    census = read_census(geography.census, geography.groups, place("census"), place("groups"))
    bridge = read_bridge(geography.bridge, place("bridge")) if geography.bridge else None
    lookup = None
    if geography.lookup:
        lookup = read_lookup(geography.lookup, place("lookup"), with_msoa=census.level == "MSOA")
    counts = _counts_by_lsoa(census, lookup, bridge, place("census"))

    if geography.lsoa:
        source = "lsoa"
        rows = frame.select(given=area_code(geography.lsoa), lsoa=area_code(geography.lsoa))
    else:
        assert geography.postcode and lookup
        source = "postcode"
        given = unspaced(geography.postcode).str.strip_chars().str.to_uppercase()
        rows = frame.lazy().select(given=given).collect()
        rows = rows.with_columns(lsoa=locate(rows["given"], lookup, place("lookup")))
    codes = rows["lsoa"].unique()
    codes = codes.filter(codes.str.contains(LSOA))
    if geography.lsoa:
        year = geography.lsoa_year or edition(geography.lsoa, codes)
    else:
        year = lookup.year if lookup else None
    if bridge is None:
        _refuse_old_codes(year, codes, counts["code"], place("lsoa" if geography.lsoa else "lookup"))

    areas = _shares(codes, counts, bridge)
    bridged = not areas["lsoa"].is_in(counts["code"].implode()).all() or year == 2011
    if geography.deprivation:
        index, index_year = read_deprivation(geography.deprivation, geography, spec)
        # An index that has none of the codes new in 2021, where the book has some, is the older edition.
        if index_year is None and edition("", codes) == 2021:
            index_year = 2011
        if bridge is None and index_year == 2011:
            cause = f"{geography.deprivation.name} is on 2011 LSOA codes and the policies are on 2021 codes."
            raise InputError(Problem(place("deprivation"), cause, f"{ADD_BRIDGE}, or use the 2025 index."))
        parts = overlaps(codes, index["code"], bridge).join(index, left_on="part", right_on="code")
        means = parts.group_by("lsoa").agg(pl.col("deprivation").sort().mean())
        areas = areas.join(means, on="lsoa", how="left")

    rows = rows.join(areas, on="lsoa", how="left", maintain_order="left")
    policy = frame[spec.portfolio.id] if spec.portfolio.id else None
    match = _match_table(rows, policy, POSTCODE if source == "postcode" else LSOA)
    if not match["policies"][0]:
        missed = ", ".join(f"{reason} {count:,}" for reason, count, _ in match.rows()[1:])
        remedy = "Check the column, and that the files cover the book's part of England and Wales."
        raise InputError(Problem(place(source), f"No policy matches a Census area ({missed}).", remedy))

    deprivation_rate = None
    if geography.deprivation:
        deprivation_rate = _policies(rows["deprivation"].is_not_null(), policy) / match["policies"].sum()
    facts = {
        "match_rate": match["share"][0],
        "groups": census.groups,
        "level": census.level,
        "bridged": bridged,
        "deprivation_match_rate": deprivation_rate,
    }
    added = rows.drop("given").with_columns(pl.when(pl.col("minority_share").is_not_null()).then("lsoa"))
    return frame.with_columns(added), {"geography_match": match}, {"geography": facts}


def _counts_by_lsoa(
    census: Census, lookup: Lookup | None, bridge: pl.DataFrame | None, place: str
) -> pl.DataFrame:
    """The counts that stand for each 2021 LSOA `code`: its own, or those of its `msoa`."""
    if census.level == "LSOA":
        return census.areas
    msoas = census.areas.rename({"code": "msoa"})
    if lookup and "msoa" in lookup.table.columns:
        return lookup.table.select("msoa", code="lsoa").unique().join(msoas, on="msoa")
    if bridge is not None and bridge["name"].count() and msoas["name"].count():
        # An LSOA is named after its MSOA, with a letter added. 2011 MSOA codes would miss those redrawn.
        return bridge.select(code="lsoa21", name=pl.col("name").str.head(-1)).unique().join(msoas, on="name")
    remedy = "Use the Census by LSOA, a lookup with msoa21cd, or a bridge with LSOA21NM."
    raise InputError(Problem(place, "The Census is by MSOA, and no file gives each LSOA's MSOA.", remedy))


def _refuse_old_codes(year: int | None, codes: pl.Series, known: pl.Series, place: str) -> None:
    if year == 2011:
        cause = (
            "These are 2011 LSOA codes and the Census uses 2021 codes, "
            "so policies in every area redrawn since would go unmatched."
        )
        raise InputError(Problem(place, cause, f"{ADD_BRIDGE}, or use 2021 codes."))
    if year is None and len(absent := codes.filter(~codes.is_in(known.implode()))):
        example = absent.sort()[0]
        cause = f"These may be 2011 LSOA codes: the 2021 Census lacks {len(absent):,}, such as {example}."
        raise InputError(Problem(place, cause, f"{ADD_BRIDGE}, or set geography.lsoa_year to 2021."))


def _shares(codes: pl.Series, counts: pl.DataFrame, bridge: pl.DataFrame | None) -> pl.DataFrame:
    """A 2011 area that was split takes the pooled counts of its parts."""
    parts = overlaps(codes, counts["code"], bridge).join(counts, left_on="part", right_on="code")
    share = (pl.col("minority").sum() / pl.col("residents").sum()).alias("minority_share")
    if "msoa" not in parts.columns:
        return parts.group_by("lsoa").agg(share)
    return parts.unique(["lsoa", "msoa"]).group_by("lsoa").agg(share, pl.col("msoa").min())


def _policies(rows: pl.Series, policy: pl.Series | None) -> int:
    """The policies among the flagged rows. A row with no id is a policy of its own."""
    if policy is None:
        return int(rows.sum())
    ids = policy.filter(rows)
    return ids.drop_nulls().n_unique() + ids.null_count()


def _match_table(rows: pl.DataFrame, policy: pl.Series | None, well_formed: str) -> pl.DataFrame:
    matched = rows["minority_share"].is_not_null()
    reasons = rows.filter(~matched).select(
        pl.coalesce(
            pl.when(pl.col("given").fill_null("") == "").then(pl.lit("missing")),
            pl.when(pl.col("lsoa").str.contains(LSOA)).then(pl.lit("no_census")),
            nation("lsoa", AREA_CODES),
            pl.when(~pl.col("given").str.contains(well_formed)).then(pl.lit("malformed")),
            nation("given", POSTCODE_AREAS),
            pl.lit("unknown"),
        )
    )
    missed = None if policy is None else policy.filter(~matched)
    policies = [
        _policies(matched, policy),
        *(_policies(reasons.to_series() == r, missed) for r in REASONS[1:]),
    ]
    return (
        pl.DataFrame({"reason": REASONS, "policies": policies})
        .with_columns(share=pl.col("policies") / pl.col("policies").sum())
        .filter((pl.col("policies") > 0) | (pl.col("reason") == "matched"))
    )
