import json
from pathlib import Path
from typing import Any

import polars as pl
import pytest
import xlsxwriter

from fairaudit.errors import InputError
from fairaudit.portfolio.geography import join_geography
from fairaudit.portfolio.geography.census import minority_counts
from fairaudit.portfolio.geography.counts import read_counts
from fairaudit.portfolio.load import load_portfolio
from fairaudit.spec.loader import parse_spec

REAL = Path(__file__).resolve().parents[3] / "shared" / "data" / "geography"
needs_real_data = pytest.mark.skipif(not REAL.is_dir(), reason="../shared/data/geography is absent")

ASIAN = "Asian, Asian British or Asian Welsh"
BLACK = "Black, Black British, Black Welsh, Caribbean or African"
BROAD = [ASIAN, BLACK, "Mixed or Multiple ethnic groups", "White", "Other ethnic group"]
# A made-up town. In 2021 SPLIT became NORTH and SOUTH, while EAST and WEST became MERGED.
KEPT, SPLIT, EAST, WEST = "E01000001", "E01000002", "E01000003", "E01000004"
NORTH, SOUTH, MERGED = "E01040001", "E01040002", "E01040003"
AREAS = {
    KEPT: ("Exton 001A", [10, 0, 0, 90, 0]),
    NORTH: ("Exton 001B", [20, 20, 10, 50, 0]),
    SOUTH: ("Exton 002A", [10, 10, 5, 270, 5]),
    MERGED: ("Exton 002B", [100, 40, 10, 40, 10]),
}
LOOKUP_2011 = {"EX1 1AA": KEPT, "EX1 1AB": SPLIT, "EX11 1AA": EAST, "E1 1AA": WEST}
LOOKUP_2021 = {"EX1 1AA": KEPT, "EX1 1AB": NORTH, "EX11 1AA": MERGED, "E1 1AA": SOUTH}
ELSEWHERE = {"TD1 1AA": "S01000001", "IM1 1AA": "M99999999", "EX9 9ZZ": "", "CF1 1AA": "W01000001"}
LINKS = [(KEPT, KEPT), (SPLIT, NORTH), (SPLIT, SOUTH), (EAST, MERGED), (WEST, MERGED)]
RANK = "Index of Multiple Deprivation (IMD) Rank (where 1 is most deprived)"


def nomis_export() -> str:
    headings = "".join(f',"{group}","%"' for group in ["Total: All usual residents", *BROAD])
    rows = [
        f'"{code} : {name}"' + "".join(f",{n},{100 * n / sum(counts):.1f}" for n in [sum(counts), *counts])
        for code, (name, counts) in AREAS.items()
    ]
    top = ['"TS021 - Ethnic group"', '"Date :","2021"', "", f'"2021 super output area"{headings}', ""]
    return "\n".join([*top, *rows, "", '"","Counts have been perturbed."'])


def bulk_table(areas: dict[str, tuple[str, list[int]]]) -> pl.DataFrame:
    rows = []
    for code, (name, counts) in areas.items():
        groups = {"Total: All usual residents": sum(counts), **dict(zip(BROAD, counts, strict=True))}
        groups |= {f"{ASIAN}: Indian": counts[0] - 4, f"{ASIAN}: Pakistani": 4}
        groups |= {"White: Roma": 2, "White: Other White": counts[3] - 2}
        place = {"date": 2021, "geography": name, "geography code": code}
        rows.append(place | {f"Ethnic group: {group}": count for group, count in groups.items()})
    return pl.DataFrame(rows)


@pytest.fixture
def town(tmp_path: Path) -> Path:
    (tmp_path / "nomis.csv").write_text(nomis_export())
    bulk_table(AREAS).write_csv(tmp_path / "bulk.csv")
    msoas = {
        "E02000001": ("Exton 001", [30, 20, 10, 140, 0]),
        "E02000002": ("Exton 002", [110, 50, 15, 310, 15]),
    }
    bulk_table(msoas).write_csv(tmp_path / "msoa.csv")
    for year, lookup in (("11", LOOKUP_2011), ("21", LOOKUP_2021)):
        rows = list((lookup | ELSEWHERE).items())
        pl.DataFrame(rows, ["pcds", f"lsoa{year}cd"], orient="row").write_csv(tmp_path / f"lookup{year}.csv")
    bridge = [(old, new, AREAS[new][0]) for old, new in LINKS]
    pl.DataFrame(bridge, ["LSOA11CD", "LSOA21CD", "LSOA21NM"], orient="row").write_csv(
        tmp_path / "bridge.csv"
    )
    for year, codes in ((2011, [KEPT, SPLIT, EAST, WEST]), (2021, list(AREAS))):
        index = {f"LSOA code ({year})": codes, "Income Rank": [1, 2, 3, 4], RANK: [4, 3, 2, 1]}
        pl.DataFrame(index).write_csv(tmp_path / f"imd{year}.csv")
    return tmp_path


def join(folder: Path, book: dict[str, Any] | None = None, **keys: Any) -> tuple[pl.DataFrame, Any, Any]:
    frame = pl.DataFrame(book or {"postcode": list(LOOKUP_2021)})
    source = {} if "lsoa" in keys else {"postcode": "postcode", "lookup": "lookup21.csv"}
    portfolio = {"factors": ["x"], "premium": "premium", "id": "id" if "id" in frame.columns else None}
    spec = parse_spec(
        {"portfolio": portfolio, "geography": {"census": "nomis.csv", **source, **keys}}, folder
    )
    joined, tables, facts = join_geography(frame, spec)
    return joined, tables["geography_match"], facts["geography"]


def shares(folder: Path, book: dict[str, Any] | None = None, **keys: Any) -> list[float | None]:
    return join(folder, book, **keys)[0]["minority_share"].to_list()


@pytest.mark.parametrize("census", ["nomis.csv", "bulk.csv"])
def test_share_is_every_group_but_white(town: Path, census: str) -> None:
    frame, _, facts = join(town, census=census)
    assert frame["lsoa"].to_list() == list(LOOKUP_2021.values())
    assert frame["minority_share"].to_list() == [0.1, 0.5, 0.8, 0.1]
    assert json.loads(json.dumps(facts)) == {
        "match_rate": 1.0,
        "groups": [group for group in BROAD if group != "White"],
        "level": "LSOA",
        "by_msoa": [],
        "bridged": False,
        "shares": {"minority_share": {"nations": ["England"], "groups": facts["groups"], "match_rate": 1.0}},
        "deprivation_match_rate": None,
    }


def test_reads_the_ons_layout_with_a_row_for_each_group(town: Path) -> None:
    rows = [
        (code, name, f"{group}: Any" if group in BROAD else group, count)
        for code, (name, counts) in AREAS.items()
        for group, count in zip([*BROAD, "Does not apply"], [*counts, 0], strict=True)
    ]
    area = "Lower layer Super Output Areas"
    columns = [f"{area} Code", area, "Ethnic group (20 categories)", "Observation"]
    pl.DataFrame(rows, columns, orient="row").write_csv(town / "ons.csv")
    assert shares(town, census="ons.csv") == [0.1, 0.5, 0.8, 0.1]


def test_postcodes_match_in_any_case_or_spacing(town: Path) -> None:
    spellings = ["ex11aa", " EX1  1AA\t", "Ex1\u00a01aA", "E X 1 1 A A", "ex111aa", "e11aa"]
    assert join(town, {"postcode": spellings})[0]["lsoa"].to_list() == [KEPT] * 4 + [MERGED, SOUTH]


@pytest.mark.parametrize(
    "columns", [["PCD7", "LSOA21CD"], ["pcd", "lsoa21"], ["Postcode", "LSOA code (2021)"]]
)
def test_lookup_columns_go_by_any_of_their_names(town: Path, columns: list[str]) -> None:
    lookup = pl.DataFrame([("e1\u00a0 1aa", f" {NORTH}")], columns, orient="row").with_columns(
        lsoa11=pl.lit(SPLIT)
    )
    lookup.write_csv(town / "other.csv")
    assert shares(town, lookup="other.csv") == [None, None, None, 0.5]


@pytest.mark.parametrize(
    ("postcode", "reason"),
    [
        ("TD1 1AA", "scotland"),
        ("G1 1AA", "scotland"),
        ("GL1 1AA", "unknown"),
        ("EX9 9ZZ", "unknown"),
        ("BT1 1AA", "northern_ireland"),
        ("IM1 1AA", "islands"),
        ("JE2 3AB", "islands"),
        ("EX1", "malformed"),
        ("0EX1 1AA", "malformed"),
        (" ", "missing"),
        (None, "missing"),
        ("CF1 1AA", "no_census"),
    ],
)
def test_a_miss_stays_in_with_its_reason(town: Path, postcode: str | None, reason: str) -> None:
    frame, match, _ = join(town, {"postcode": [postcode, "EX1 1AA"]})
    assert frame.select("lsoa", "minority_share").rows() == [(None, None), (KEPT, 0.1)]
    assert match.rows() == [("matched", 1, 0.5), (reason, 1, 0.5)]


def test_rows_that_share_an_id_are_one_policy(town: Path) -> None:
    book = {"id": [1, 1, 1, 2, None, None], "postcode": ["EX1 1AA"] * 3 + ["?"] * 3}
    assert join(town, book)[1].rows() == [("matched", 1, 0.25), ("malformed", 3, 0.75)]


def test_bridge_pools_a_split_and_shares_a_merge(town: Path) -> None:
    frame, _, facts = join(town, lookup="lookup11.csv", bridge="bridge.csv")
    assert frame["minority_share"].to_list() == [0.1, 80 / 400, 0.8, 0.8]
    assert facts["bridged"] is True


def test_a_book_of_lsoa_codes_needs_no_lookup(town: Path) -> None:
    frame, match, _ = join(
        town, {"lsoa": [f" {NORTH.lower()}", "S01000001", "95AA01S1", "Exton"]}, lsoa="lsoa"
    )
    assert frame["lsoa"].to_list() == [NORTH, None, None, None]
    assert match["reason"].to_list() == ["matched", "scotland", "northern_ireland", "malformed"]


def test_lsoa_codes_that_may_be_of_2011_need_a_bridge_or_a_year(town: Path) -> None:
    book = {"area": [KEPT, SPLIT]}
    with pytest.raises(InputError, match=f"may be 2011 LSOA codes.*{SPLIT}"):
        join(town, book, lsoa="area")
    assert shares(town, book, lsoa="area", bridge="bridge.csv") == [0.1, 0.2]
    assert shares(town, book, lsoa="area", lsoa_year=2021) == [0.1, None]


def test_census_by_msoa_goes_through_the_lookup_or_the_bridge(town: Path) -> None:
    msoas = ["E02000001"] * 2 + ["E02000002"] * 2
    lookup = {"pcds": list(LOOKUP_2021), "lsoa21cd": list(LOOKUP_2021.values()), "msoa21cd": msoas}
    pl.DataFrame(lookup).write_csv(town / "other.csv")
    frame, _, facts = join(town, census="msoa.csv", lookup="other.csv")
    assert frame["minority_share"].to_list() == [0.3, 0.3, 0.38, 0.38]
    assert (frame["msoa"].to_list(), facts["level"]) == (msoas, "MSOA")
    bridged = shares(town, census="msoa.csv", lookup="lookup11.csv", bridge="bridge.csv")
    assert bridged == [0.3, 250 / 700, 0.38, 0.38]


@pytest.mark.parametrize(
    ("groups", "share", "labels"),
    [
        (["black"], 0.2, [BLACK]),
        (["Pakistani", "White: Roma"], 0.06, ["Asian: Pakistani", "White: Roma"]),
        (["Indian", "Asian", ASIAN], 0.2, [ASIAN]),
    ],
)
def test_chosen_groups_count_once(town: Path, groups: list[str], share: float, labels: list[str]) -> None:
    frame, _, facts = join(town, {"postcode": ["EX1 1AB"]}, census="bulk.csv", groups=groups)
    assert (frame["minority_share"].item(), facts["groups"]) == (share, labels)


@pytest.mark.parametrize(
    ("lookup", "index", "expected"),
    [
        ("lookup21.csv", "imd2021.csv", [0.125, 0.375, 0.875, 0.625]),
        ("lookup11.csv", "imd2011.csv", [0.125, 0.375, 0.625, 0.875]),
        ("lookup11.csv", "imd2021.csv", [0.125, 0.5, 0.875, 0.875]),
        ("lookup21.csv", "imd2011.csv", [0.125, 0.375, 0.75, 0.375]),
    ],
)
def test_deprivation_crosses_the_bridge_either_way(
    town: Path, lookup: str, index: str, expected: Any
) -> None:
    frame, _, facts = join(town, lookup=lookup, deprivation=index, bridge="bridge.csv")
    assert (frame["deprivation"].to_list(), facts["deprivation_match_rate"]) == (expected, 1.0)


@pytest.mark.parametrize(
    ("column", "values", "keys", "expected"),
    [
        ("IMD_score", [5.0, 60.0], {}, [0.25, 0.75]),
        ("IMD_decile", [10, 1], {}, [0.05, 0.95]),
        ("poverty", [2, 1], {"deprivation_column": "poverty", "deprivation_measure": "rank"}, [0.25, 0.75]),
    ],
)
def test_one_is_the_most_deprived(town: Path, column: str, values: Any, keys: Any, expected: Any) -> None:
    pl.DataFrame({"area": [KEPT, NORTH], column: values}).write_parquet(town / "imd.parquet")
    frame, _, facts = join(town, deprivation="imd.parquet", **keys)
    assert frame["deprivation"].to_list() == pytest.approx([*expected, None, None])
    assert facts["deprivation_match_rate"] == 0.5


def test_reads_the_ministrys_workbook(town: Path) -> None:
    with xlsxwriter.Workbook(town / "imd.xlsx") as workbook:
        workbook.add_worksheet("Notes").write_column(0, 0, ["English Indices of Deprivation", "Notes"])
        pl.read_csv(town / "imd2021.csv").write_excel(workbook, "IMD")
    assert join(town, deprivation="imd.xlsx")[0]["deprivation"].to_list() == [0.125, 0.375, 0.875, 0.625]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"lookup": "lookup11.csv"}, r"geography.lookup\).*2011 LSOA codes.*geography.bridge"),
        ({"deprivation": "imd2011.csv"}, r"geography.deprivation\).*2011 LSOA codes.*geography.bridge"),
        ({"census": "bulk.csv", "groups": ["Pakistan"]}, "Did you mean 'Pakistani'"),
        ({"census": "msoa.csv"}, "no file gives each LSOA's MSOA"),
        ({"census": "imd2021.csv"}, "no column for the group"),
        ({"lookup": "bridge.csv"}, "no postcode column"),
        ({"bridge": "lookup11.csv"}, "both 2011 and 2021"),
        ({"deprivation": "bulk.csv"}, "Name one in deprivation_column"),
        ({"deprivation": "imd2021.csv", "deprivation_column": "Income Rnk"}, "Did you mean 'Income Rank'"),
        ({"lsoa": "postcode"}, r"No policy matches a Census area \(malformed 4\)"),
        ({"lsoa": "postcode", "lsoa_year": 2001}, "2011 or 2021"),
    ],
)
def test_a_wrong_file_or_key_is_refused(town: Path, keys: dict[str, Any], message: str) -> None:
    with pytest.raises(InputError, match=message):
        join(town, **keys)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("nomis.csv", ",90,", ",x,", f"no count under 'White' for {KEPT}"),
        ("nomis.csv", ",90,", ",900,", "do not add up"),
        ("nomis.csv", NORTH, KEPT, f"lists {KEPT} more than once"),
        ("nomis.csv", NORTH, "E02000001", "mixes LSOAs with MSOAs"),
        ("lookup21.csv", "EX1 1AB", "EX1 1AA", "EX11AA in more than one LSOA"),
        ("imd2021.csv", ",1,4", ",1,0", f"does not give one rank.*{KEPT}"),
    ],
)
def test_a_damaged_file_is_refused(town: Path, file: str, old: str, new: str, message: str) -> None:
    (town / file).write_text((town / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        join(town, deprivation="imd2021.csv")


REAL_FILES = {"census": "ts021_lsoa_nomis_query.csv", "bridge": "lookup_lsoa11_lsoa21_ltla22.parquet"}


def census(path: Path) -> Any:
    return minority_counts(read_counts(path, "census", ""), None, "groups")


@needs_real_data
def test_real_census_holds_every_resident() -> None:
    areas = census(REAL / REAL_FILES["census"]).areas
    assert (areas.height, areas["residents"].sum()) == (35_672, 59_597_576)
    msoas = census(REAL / "census2021-ts021-msoa.csv").areas
    for table in (areas, msoas):
        assert table["members"].sum() / table["residents"].sum() == pytest.approx(0.183, abs=5e-4)


@needs_real_data
def test_real_bridge_recovers_every_live_postcode() -> None:
    lookup = "ons_postcode_oa11_lsoa11_may22.parquet"
    live = pl.scan_parquet(REAL / lookup).filter(
        pl.col("doterm") == "", pl.col("lsoa11cd").str.contains("^[EW]")
    )
    book = live.select(postcode="pcd8", code="lsoa11cd").collect().to_dict()
    unbridged = join(REAL, book, lsoa="code", lsoa_year=2021, census=REAL_FILES["census"])[2]
    assert 1 - unbridged["match_rate"] == pytest.approx(0.059, abs=5e-4)
    frame, _, facts = join(REAL, book, lookup=lookup, **REAL_FILES)
    assert facts["match_rate"] == 1
    assert frame["lsoa"].equals(frame["code"])


@needs_real_data
def test_real_files_of_either_level_and_year_agree_on_leicester() -> None:
    lookup = "ons_postcode_may22_LE_only.csv"
    placed = pl.read_csv(REAL / lookup, infer_schema=False).filter(pl.col("lsoa11cd") != "")
    assert (placed["doterm"] != "").any()
    book, files = {"postcode": placed["pcd7"]}, {"lookup": lookup, **REAL_FILES}
    fine = join(REAL, book, **files, deprivation="imd2025_england_lsoa21.parquet")[0]
    files["census"] = "census2021-ts021-msoa.csv"
    coarse = join(REAL, book, **files, deprivation="imd2019_england_lsoa11.parquet")[0]
    for column in ("minority_share", "deprivation"):
        assert not fine[column].has_nulls() and not coarse[column].has_nulls()
        assert pl.select(pl.corr(fine[column], coarse[column])).item() > 0.9


def test_the_loader_audits_the_area_columns_with_misses_as_unknown(town: Path) -> None:
    postcodes = [*LOOKUP_2021, "G1 1AA"] * 20
    book = pl.DataFrame({"postcode": postcodes, "x": range(100), "premium": 300.0})
    files = {"lookup": "lookup21.csv", "census": "nomis.csv", "deprivation": "imd2021.csv"}
    keys = {
        "portfolio": {"factors": ["x"], "premium": "premium"},
        "geography": {"postcode": "postcode", **files},
    }
    portfolio = load_portfolio(parse_spec(keys, town), frame=book)
    assert portfolio.facts["geography"]["match_rate"] == 0.8
    for name in ("minority_share", "deprivation"):
        attribute = portfolio.attributes[name]
        assert (attribute.codes == attribute.unknown).sum() == 20
