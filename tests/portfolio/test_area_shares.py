"""Scotland, and shares from any table of counts."""

from pathlib import Path

import polars as pl
import pytest

from fairaudit.errors import InputError
from fairaudit.portfolio.geography.counts import read_counts
from fairaudit.spec.loader import load_spec
from tests.portfolio.test_geography import (
    AREAS,
    KEPT,
    MERGED,
    NORTH,
    REAL,
    REAL_FILES,
    census,
    join,
    needs_real_data,
    town,  # noqa: F401
)
from tests.runs import cli

SCOTLAND = "scotland_uv201_ethnic_group_dz11.csv"
ASIAN = "Asian, Asian Scottish or Asian British"
HEADINGS = [
    *("All People", "White: Total", "White: White Scottish", "Other White", "Mixed or multiple ethnic group"),
    *(
        f"{ASIAN}: Total",
        f"{ASIAN}: Pakistani, Pakistani Scottish or Pakistani British",
        f"{ASIAN}: Other Asian",
    ),
    *("African: Total", "African: Other African", "Caribbean or Black: Total"),
    *("Caribbean or Black: Black, Black Scottish or Black British", "Other ethnic groups: Total"),
]
ZONES = {
    "S01000001": [200, 150, 140, 10, 5, 25, 20, 5, 10, 10, 6, 2, 4],
    "S01000002": [0] * 13,
    "S01000003": [300, 300, 300] + ["-"] * 10,
}
BOOK = {"lsoa": [KEPT, *ZONES]}
LIMITED = ["Day-to-day activities limited a lot", "Day-to-day activities limited a little"]


@pytest.fixture
def britain(town: Path) -> Path:  # noqa: F811
    top = [
        "SuperWEB2(tm)",
        "",
        '"Table UV201"',
        "",
        ",".join(f'"{h}"' for h in ["Ethnic Group", *HEADINGS]) + ",",
    ]
    rows = [f'"{code}",{",".join(map(str, counts))},' for code, counts in ZONES.items()]
    (town / "scotland.csv").write_text(
        "\n".join([*top, '"Data Zone 2011",', *rows, "", '"INFO","Perturbed"'])
    )
    faiths = {"Total: All usual residents": 100, "Christian": [60, 50, 40, 30], "Muslim": [0, 10, 20, 30]}
    faiths |= {"No religion": 40}
    pl.DataFrame(
        {"geography code": list(AREAS)} | {f"Religion: {k}": v for k, v in faiths.items()}
    ).write_csv(town / "religion.csv")
    disabled = {"total_residents": 100, "Disabled under the Equality Act": [20, 30, 10, 5]}
    disabled |= {"A lot": [5, 10, 1, 2], "A little": [15, 20, 9, 3], "Not disabled": [80, 70, 90, 95]}
    pl.DataFrame({"lsoa21_code": list(AREAS)} | disabled).write_csv(town / "disability.csv")
    scottish = {"All people": 200, LIMITED[0]: 20, LIMITED[1]: 30, "Not limited": 150}
    pl.DataFrame({"dz11_code": list(ZONES)} | scottish).write_csv(town / "limited.csv")
    return town


@pytest.mark.parametrize(
    ("groups", "share"), [(None, 0.25), (["Black"], 0.08), (["Pakistani"], 0.1), (["Other White"], 0.05)]
)
def test_scotlands_groups_map_to_the_broad_ones(britain, groups, share):
    frame, _, facts = join(britain, BOOK, lsoa="lsoa", census=["bulk.csv", "scotland.csv"], groups=groups)
    assert frame["minority_share"][1] == share
    assert facts["shares"]["minority_share"]["nations"] == ["England", "Scotland"]


def test_a_zone_with_no_residents_pools_its_neighbours(britain):
    frame, _, _ = join(britain, BOOK, lsoa="lsoa", census="scotland.csv")
    assert frame["minority_share"].to_list() == [None, 50 / 200, 50 / 500, 0]


def test_each_table_gives_the_groups_that_it_has(britain):
    shares = {
        "muslim_share": {"table": "religion.csv", "groups": ["muslim"]},
        "disabled": {
            "table": ["disability.csv", "limited.csv"],
            "groups": ["Disabled under the Equality Act", *LIMITED],
        },
    }
    frame, match, facts = join(britain, {"lsoa": [NORTH, MERGED, "S01000001"]}, lsoa="lsoa", shares=shares)
    assert frame.select("muslim_share", "disabled").rows() == [(0.1, 0.3), (0.3, 0.05), (None, 0.25)]
    assert [each["match_rate"] for each in facts["shares"].values()] == [2 / 3, 2 / 3, 1]
    assert match.rows() == [("matched", 3, 1)]


@pytest.mark.parametrize(
    ("table", "groups", "message"),
    [
        ("religion.csv", ["Moslem"], r"shares.s.groups\).*no group 'Moslem'.*Did you mean 'Muslim'"),
        (["disability.csv", "limited.csv"], ["A lot"], "limited.csv has no group 'A lot'"),
        ("disability.csv", ["Disabled under the Equality Act", "A little"], "subtotal.*count twice"),
        ("scotland.csv", ["White: Total", "Other White"], "subtotal.*count twice"),
        (["religion.csv", "religion.csv"], ["Muslim"], f"overlaps religion.csv in 4 areas, such as {KEPT}"),
        ("imd2021.csv", ["Income Rank"], "no column of totals"),
    ],
)
def test_a_share_that_cannot_be_counted_is_refused(britain, table, groups, message):
    with pytest.raises(InputError, match=message):
        join(britain, shares={"s": {"table": table, "groups": groups}})


def test_percentages_beside_a_total_of_residents_are_refused(britain):
    table = pl.DataFrame({"code": list(AREAS), "Total": 1_500, "Muslim": 10, "Others": 90})
    table.write_csv(britain / "percent.csv")
    with pytest.raises(InputError, match="holds percentages"):
        join(britain, shares={"s": {"table": "percent.csv", "groups": ["Muslim"]}})


def test_a_point_in_a_count_marks_thousands(britain):
    pl.DataFrame({"code": list(AREAS), "Total": "1.500", "Sikh": 1}).write_csv(britain / "points.csv")
    assert read_counts(britain / "points.csv", "", "").count("Total").unique().to_list() == [1_500]


def test_tables_that_overlap_across_levels_or_editions_are_refused(britain):
    with pytest.raises(InputError, match=r"msoa\.csv overlaps nomis\.csv"):
        join(britain, census=["nomis.csv", "msoa.csv"], bridge="bridge.csv")
    with pytest.raises(InputError, match="One is of 2011 and the other of 2022"):
        join(britain, {"lsoa": ["S01013500"]}, lsoa="lsoa", census="scotland.csv")


def test_init_writes_the_section_and_check_names_what_is_missing(britain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    postcodes = ["EX1 1AA", "EX1 1AB", "EX11 1AA", "E1 1AA", "TD1 1AA"] * 40
    book = {"postcode": postcodes, "vehicle_group": [1, 2] * 100, "premium": [300.5 + n for n in range(200)]}
    pl.DataFrame(book).write_parquet(folder / "book.parquet")
    cli("init", folder / "book.parquet", "--geography", britain, "--out", folder / "spec.yaml")
    found = load_spec(folder / "spec.yaml").geography
    assert (found.lookup.name, found.deprivation.name) == ("lookup21.csv", "imd2021.csv")
    assert [file.name for file in found.census] == ["bulk.csv", "scotland.csv"]
    assert [file.name for file in found.shares["disabled_share"].table] == ["disability.csv", "limited.csv"]
    said = " ".join(cli("check", folder / "spec.yaml", "--no-pdf").stdout.split())
    assert "muslim_share covers England, and has a figure for 80.0% of policies" in said
    for year in (11, 21):
        (britain / f"lookup{year}.csv").unlink()
    cli("init", folder / "book.parquet", "--geography", britain, "--out", folder / "short.yaml")
    said = cli("check", folder / "short.yaml", status=2).output
    assert "geography.lookup" in said and "geoportal.statistics.gov.uk" in said


@needs_real_data
def test_every_scottish_postcode_gets_a_share():
    counts = census(REAL / SCOTLAND)
    assert (counts.residents.sum(), (counts.residents - counts.members).sum()) == (5_439_618, 5_051_999)
    lookup = "ons_postcode_oa11_lsoa11_may22.parquet"
    scottish = pl.scan_parquet(REAL / lookup).filter(pl.col("lsoa11cd").str.starts_with("S"))
    book = scottish.select(postcode="pcds").collect().to_dict()
    frame = join(REAL, book, lookup=lookup, census=[REAL_FILES["census"], SCOTLAND])[0]
    assert frame["minority_share"].is_between(0, 1).sum() == frame.height == 226_845
    assert frame["local_authority"].n_unique() == 32
