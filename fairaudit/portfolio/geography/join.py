"""Gives each row of a book its area's figures, and counts the rows that have none."""

from typing import Any

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.columns import AUTHORITY
from fairaudit.portfolio.geography.figures import (
    Areas,
    deprivation_by_area,
    nations,
    read_shares,
    share_by_area,
)
from fairaudit.portfolio.geography.lsoa import LSOA, SMALL_AREA, area_code, edition, read_bridge
from fairaudit.portfolio.geography.postcodes import (
    AREA_CODES,
    POSTCODE,
    POSTCODE_AREAS,
    locate,
    nation,
    read_lookup,
    unspaced,
)
from fairaudit.portfolio.geography.shares import ShareCounts
from fairaudit.spec.schema import GeographySpec, Spec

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


def join_geography(
    frame: pl.DataFrame, spec: Spec, audited: pl.Series | None = None
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame], dict[str, Any]]:
    """Adds `lsoa`, each share and `deprivation`, null where unmatched, keeping the row order.

    It adds `msoa` where a table is by those, and the local authority where a file names it. Returns the
    frame, the table `geography_match` and the facts, both of which count the `audited` rows alone.
    """
    geography = spec.geography
    assert geography is not None
    shares = read_shares(geography, spec)
    by_msoa = [name for name, files in shares.items() if any(f.table.level == "MSOA" for f in files)]
    rows, areas = _locate(frame, geography, spec, bool(by_msoa))
    figures, covered = _figures(shares, areas, geography, spec)
    names = [name for name in figures.columns if name in covered]
    rows = rows.join(figures, on="lsoa", how="left", maintain_order="left")
    rows = rows.with_columns(matched=pl.any_horizontal(pl.col(names).is_not_null()))

    counted = rows.with_columns(policy=frame[spec.portfolio.id]) if spec.portfolio.id else rows
    counted = counted if audited is None else counted.filter(audited)
    scotland = any("Scotland" in each for each in covered.values())
    match = _match_table(counted, SMALL_AREA if geography.lsoa else POSTCODE, scotland)
    if not match["policies"][0]:
        missed = ", ".join(f"{reason} {count:,}" for reason, count, _ in match.rows()[1:])
        place = spec.where("geography", "lsoa" if geography.lsoa else "postcode")
        remedy = "Check the column, and that the files cover the book's part of Great Britain."
        raise InputError(Problem(place, f"No policy matches a Census area ({missed}).", remedy))

    rates = {
        name: _policies(counted, counted[name].is_not_null()) / match["policies"].sum() for name in names
    }
    groups = {n: list(dict.fromkeys(g for f in files for g in f.groups)) for n, files in shares.items()}
    facts = {
        "match_rate": match["share"][0],
        "groups": groups.get("minority_share", []),
        "level": "MSOA" if by_msoa else "LSOA",
        "by_msoa": by_msoa,
        "bridged": areas.bridge is not None and _bridged(areas),
        "deprivation_match_rate": rates.get("deprivation"),
        "shares": {
            n: {"nations": covered[n], "groups": groups.get(n, []), "match_rate": rates[n]} for n in names
        },
    }
    places = [name for name in ("lsoa", "msoa", AUTHORITY) if name in rows.columns]
    places = [name for name in places if name != AUTHORITY or name not in frame.columns]
    added = rows.select(pl.when("matched").then(pl.col(places)), *names)
    return frame.with_columns(added), {"geography_match": match}, {"geography": facts}


def _locate(
    frame: pl.DataFrame, geography: GeographySpec, spec: Spec, with_msoa: bool
) -> tuple[pl.DataFrame, Areas]:
    """Each row's area as `given` and as an `lsoa`, and the book's areas."""
    bridge = read_bridge(geography.bridge, spec.where("geography", "bridge")) if geography.bridge else None
    place = spec.where("geography", "lookup")
    lookup = read_lookup(geography.lookup, place, with_msoa=with_msoa) if geography.lookup else None
    if geography.lsoa:
        rows = frame.select(given=area_code(geography.lsoa), lsoa=area_code(geography.lsoa))
    else:
        assert geography.postcode and lookup
        given = unspaced(geography.postcode).str.strip_chars().str.to_uppercase()
        rows = frame.lazy().select(given=given).collect()
        rows = rows.with_columns(lsoa=locate(rows["given"], lookup, place))
    codes = rows["lsoa"].unique()
    codes = codes.filter(codes.str.contains(SMALL_AREA))
    if not geography.lsoa:
        return rows, Areas(codes, lookup.year if lookup else None, place, lookup, bridge)
    year = geography.lsoa_year or edition(geography.lsoa, codes)
    return rows, Areas(codes, year, spec.where("geography", "lsoa"), lookup, bridge)


def _figures(
    shares: dict[str, list[ShareCounts]], areas: Areas, geography: GeographySpec, spec: Spec
) -> tuple[pl.DataFrame, dict[str, list[str]]]:
    """A row for each of the book's areas; and the nations that each figure covers."""
    parts = [share_by_area(name, files, areas) for name, files in shares.items()]
    covered = {n: nations(pl.concat(f.table.areas["code"] for f in files)) for n, files in shares.items()}
    if geography.deprivation:
        index, covered["deprivation"] = deprivation_by_area(areas, geography, spec)
        parts.append(index)
    if (authorities := _authorities(shares, areas)).height:
        parts.append(authorities)
    figures = areas.codes.to_frame("lsoa")
    for part in parts:
        figures = figures.join(
            part.drop(set(figures.columns) - {"lsoa"}, strict=False), on="lsoa", how="left"
        )
    if "msoa" in figures.columns:  # a table by data zone may stand beside one by MSOA
        figures = figures.with_columns(msoa=pl.coalesce("msoa", "lsoa"))
    return figures, covered


def _authorities(shares: dict[str, list[ShareCounts]], areas: Areas) -> pl.DataFrame:
    """Each area's local authority: from the lookup, else the bridge, else the start of the area's name."""
    sources = [areas.lookup.authorities] if areas.lookup else []
    if areas.bridge is not None:
        sources += [areas.bridge.select(lsoa=code, authority="authority") for code in ("lsoa21", "lsoa11")]
    if not any(source["authority"].count() for source in sources):
        authority = pl.col("name").str.replace(r" \d{3}[A-Z]?$", "")
        tables = (file.table.areas for files in shares.values() for file in files)
        sources += [table.select(lsoa="code", authority=authority) for table in tables]
    named = pl.concat([pl.DataFrame(schema={"lsoa": pl.String, "authority": pl.String}), *sources])
    return (
        named.filter(pl.col("authority") != "").unique("lsoa", keep="first").rename({"authority": AUTHORITY})
    )


def _bridged(areas: Areas) -> bool:
    assert areas.bridge is not None
    codes = areas.codes.filter(areas.codes.str.contains(LSOA))
    return bool(len(codes)) and (
        areas.year == 2011 or not codes.is_in(areas.bridge["lsoa21"].implode()).all()
    )


def _policies(rows: pl.DataFrame, flagged: pl.Series) -> int:
    """The policies among the flagged rows. A row with no id is a policy of its own."""
    if "policy" not in rows.columns:
        return int(flagged.sum())
    ids = rows["policy"].filter(flagged)
    return ids.drop_nulls().n_unique() + ids.null_count()


def _match_table(rows: pl.DataFrame, well_formed: str, scotland: bool) -> pl.DataFrame:
    """`scotland` says whether any table covers it."""
    missed = rows.filter(~pl.col("matched"))
    outside = {
        name: pattern for name, pattern in POSTCODE_AREAS.items() if name != "scotland" or not scotland
    }
    reasons = missed.select(
        pl.coalesce(
            pl.when(pl.col("given").fill_null("") == "").then(pl.lit("missing")),
            pl.when(pl.col("lsoa").str.contains(SMALL_AREA if scotland else LSOA)).then(pl.lit("no_census")),
            nation("lsoa", AREA_CODES),
            pl.when(~pl.col("given").str.contains(well_formed)).then(pl.lit("malformed")),
            nation("given", outside),
            pl.lit("unknown"),
        )
    ).to_series()
    policies = [_policies(rows, rows["matched"]), *(_policies(missed, reasons == r) for r in REASONS[1:])]
    return (
        pl.DataFrame({"reason": REASONS, "policies": policies})
        .with_columns(share=pl.col("policies") / pl.col("policies").sum())
        .filter((pl.col("policies") > 0) | (pl.col("reason") == "matched"))
    )
