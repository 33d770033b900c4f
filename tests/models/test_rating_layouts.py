"""Rating tables as firms keep them: each layout, typed bands, slips of spelling, and writing back."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from fairaudit.errors import InputError
from fairaudit.models.formats.rating.bands import parse_band, settle_bands
from fairaudit.models.formats.rating.read import read_rating_table
from fairaudit.models.formats.rating.write import write_rating_table

BASE = 0.1234567890123456
POLICIES = pl.DataFrame({"age": [17.0, 24.5, 25, 80, None], "fuel": ["=EV", "Oil", "=EV", "Oil", "Oil"]})
PRICES = BASE * np.array([2 * 1.1 * 1.5, 2, 1.1, 1.25 * 0.9, 1.4])
AGES = [["17-24", 2], ["25 to 74", 1], ["75+", 1.25], ["Unknown", 1.4]]
FUELS = [["=EV", 1.1], ["Oil", 1]]
SHEETS = {
    "Read me": [["Motor tariff"], ["Version 3"]],
    "Base": [["Own damage"], ["Base rate", BASE]],
    "Age": [["Driver's age"], [], ["Band", "Exposure", "Relativity"], *([a, 900, r] for a, r in AGES)],
    "fuel": [*FUELS, [], ["Agreed in March."]],
    "age x fuel": [["Pairs"], [None, "=EV", "Oil"], ["Under 25", 1.5, 1], ["25-74", 1, 1], [">=75", 1, 0.9]],
}
LONG = [
    ["factor", "level", "factor_2", "level_2", "relativity"],
    ["base", None, None, None, BASE],
    *(["age", level, None, None, value] for level, value in AGES),
    *(["fuel", level, None, None, value] for level, value in FUELS),
    ["age", "17-24", "fuel", "=EV", 1.5],
    ["fuel", "Oil", "age", "75 and over", 0.9],
]


def side_by_side(scale=float):
    fuels = [[None, level, scale(value)] for level, value in FUELS] + [[], []]
    grid = [["age", "17-24", 1.5, 1], [None, "25-74", 1, 1], [None, "75+", 1, 0.9]]
    return [
        ["Base", None, scale(BASE)],
        *[[]] * 4,
        ["age", None, None, "fuel"],
        *([level, scale(value), *fuel] for (level, value), fuel in zip(AGES, fuels, strict=True)),
        *[[]] * 3,
        [None, None, "fuel"],
        [None, None, "=EV", "Oil"],
        *([*row[:2], *map(scale, row[2:])] for row in grid),
        [],
        ["Orthogonal Polynomial Equations"],
        ["age", 0.3, 0.2],
    ]


LAYOUTS = {
    "sheets.xlsx": SHEETS,
    "long.xlsx": {"Tariff": [["2026 rates"], [], *LONG]},
    "long.csv": LONG,
    "wide.xlsx": {"Model": side_by_side()},
    "wide.csv": [["Motor, 2026"], *side_by_side()],
    "logs.xlsx": {"Model": side_by_side(lambda value: float(np.log(value)))},
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="tariff.xlsx", columns=("age", "fuel")):
        if isinstance(content, dict):
            with xlsxwriter.Workbook(tmp_path / name, {"strings_to_formulas": False}) as book:
                for title, rows in content.items():
                    sheet = book.add_worksheet(title)
                    for n, row in enumerate(rows):
                        sheet.write_row(n, 0, row, book.add_format({"bold": True}))
        else:
            lines = (";".join("" if cell is None else str(cell) for cell in row) for row in content)
            (tmp_path / name).write_text("\n".join(lines), "utf-8")
        return read_rating_table(tmp_path / name, columns, "spec")

    return read


@pytest.fixture
def rate(read):
    """A table that gives the factor's nth level the price n."""

    def rate(levels):
        rows = [["age", level, n] for n, level in enumerate(levels, 1)]
        return read([["factor", "level", "relativity"], ["base", None, 1], *rows], "tariff.csv")

    return rate


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_prices(read, name):
    file = read(LAYOUTS[name], name)
    np.testing.assert_allclose(file.predict(POLICIES), PRICES, rtol=1e-14)
    assert bool(file.readings(POLICIES).doubts) == name.startswith(("wide", "logs"))


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_changed_table_goes_back_into_its_layout(read, tmp_path, name):
    table = read(LAYOUTS[name], name).on(POLICIES)
    age, *others = table.terms
    assert age.axes[0].labels == ("", "17-24", "25 to 74", "75+", "", "Unknown")
    milder = replace(age, relativities=np.sqrt(age.relativities))
    path = tmp_path / f"new{table.source.suffix}"
    write_rating_table(replace(table, base=2 * BASE, terms=[milder, *others]), path)
    again = read_rating_table(path, POLICIES.columns, "spec").on(POLICIES)
    expected = 2 * PRICES / np.sqrt([2, 2, 1, 1.25, 1.4])
    np.testing.assert_allclose(again.predict(POLICIES), expected, rtol=1e-14)
    assert path.suffix == name[name.index(".") :]
    cells = [[(o.entry.where, o.entry.sides) for o in each.source.origins] for each in (table, again)]
    assert cells[0] == cells[1]
    if path.suffix == ".csv":
        assert ";=" not in path.read_text()
    else:
        found = [
            c for sheet in openpyxl.load_workbook(path) for row in sheet for c in row if c.value == "=EV"
        ]
        assert found and all(cell.data_type == "s" and cell.font.b for cell in found)


def test_a_change_that_the_firms_rows_cannot_hold_is_not_dropped(read, tmp_path):
    table = read(LONG, "long.csv").on(POLICIES)
    pairs = replace(table.terms[2], relativities=table.terms[2].relativities * 1.1)
    with pytest.raises(ValueError, match="no cell for some relativities"):
        write_rating_table(replace(table, terms=[*table.terms[:2], pairs]), tmp_path / "new.csv")


@pytest.mark.parametrize(
    ("levels", "values", "prices"),
    [
        (["<25", "25\u201329", "30 - 74", "≥75"], [24.9, 25, 29.9, 30, 74.5, 75], [1, 2, 2, 3, 3, 4]),
        (["Up to 5,000", "£5,001-£10,000", "Over 10,000"], [5000, 5001, 10000, 10000.5], [1, 2, 2, 3]),
        (["Up to 5k", "5-10k", "10k-20k", "Over 20k"], [5000, 5001, 10000, 10001, 20000], [1, 2, 2, 3, 3]),
        (["Under 25", "25-30", "30-40"], [24, 25, 30, 40], [1, 2, 3, 3]),
        (["[17, 25)", "[25,30)", "[30, inf)"], [17, 25, 30], [1, 2, 3]),
        (["(-Inf,1e+03]", "(1e+03,2e+03]"], [1000, 1000.01, 2000], [1, 2, 2]),
        (["0", "1", "2-4 years", "5 or more"], [0, 1, 1.5, 4, 5], [1, 2, 2, 3, 4]),
        (["0", "Over 0"], [0, 0.001], [1, 2]),
        (["Under 1", "1", "2+"], [0.5, 1, 1.5, 2], [1, 2, 2, 3]),
        (["0-4.99", "5-9.99", "10+"], [4.995, 5, 10], [1, 2, 3]),
        (["0-1,000", "1,000.01-2,000"], [1000, 1000.01], [1, 2]),
        (["£100", "£250", "£1,000"], [1000, 100], [3, 1]),
        (["100", "250", "500+"], [100, 250, 900], [1, 2, 3]),
        (["-5 to -1", "0-3"], [-5, -1, 0, 3.5], [1, 1, 2, 2]),
        (["17-24", "25+"], ["24", "25"], [1, 2]),
        (["1-3", "2-4", "9+"], ["2-4", "9+"], [2, 3]),
    ],
)
def test_bands_as_people_type_them(rate, levels, values, prices):
    frame = pl.DataFrame({"age": values}, strict=False)
    assert rate(levels).predict(frame).tolist() == prices
    assert not rate(levels).readings(frame).doubts


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.integers(0, 99), min_size=2, max_size=6, unique=True).map(sorted))
def test_whole_numbers_that_follow_on_leave_no_gap(starts):
    inner = [f"{a}-{b - 1}" if b - 1 > a else str(a) for a, b in pairwise(starts)]
    bands = [parse_band(level) for level in (f"<{starts[0]}", *inner, f"{starts[-1]}+")]
    edges, doubtful = settle_bands(bands)
    assert [edges[band] for band in bands] == list(zip([-np.inf, *starts], [*starts, np.inf], strict=True))
    assert not doubtful


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        (["17-24", "26-29"], "No band covers 25 up to 26"),
        (["Under 25", "Over 25"], "No band covers 25"),
        (["17-26", "25-29"], "overlaps data row 2"),
        (["5", "5+"], "overlaps data row 2"),
        (["17-24", "2026-05-01"], "formatted as a date"),
        (["0-5.000", "5.001+"], "could mark thousands"),
    ],
)
def test_bands_that_do_not_fit_are_refused(rate, levels, message):
    with pytest.raises(InputError, match=message):
        rate(levels).predict(pl.DataFrame({"age": [20]}))


def test_a_shared_end_is_in_doubt_only_if_a_policy_is_on_it(rate):
    file = rate(["17-25", "25-30"])
    assert not file.readings(pl.DataFrame({"age": [24, 26]})).doubts
    assert "either could hold '25.0' (1 row)" in file.readings(pl.DataFrame({"age": [25]})).doubts[0].cause


def test_r_fills_unused_cells_and_whole_numbers_may_follow_on(read):
    rows = [
        ["factor", "level", "from", "to", "factor_2", "relativity"],
        ["base", "NA", "NA", "NA", "NA", 300],
        ["age", "NA", "-Inf", 24, "NA", 2],
        ["age", "NA", 25, "NA", "NA", 1],
        ["age", "NA", "NA", "NA", "NA", 3],
        ["fuel", "NA", "NA", "NA", "NA", 1.5],
    ]
    frame = pl.DataFrame({"age": [24, 25, None], "fuel": ["NA"] * 3})
    assert read(rows, "r.csv").predict(frame).tolist() == [900, 450, 1350]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Base": None}, "Add a sheet `Base`"),
        ({"Base": [[300], [400]]}, "2 numbers that could be the base rate"),
        ({"fuel": None, "Feul": FUELS}, "sheet 'Feul'.*Did you mean 'fuel'"),
        ({"fuel": [["Level", "Old relativity", "New relativity"], ["Oil", 1, 2]]}, "no one column"),
        ({"fuel": [["Level", "Relativity"], ["Oil", 1], ["=EV"]]}, "sheet 'fuel', cell B3 .* is empty"),
        ({"fuel": [["Level", "Relativity"], ["Oil", 1], ["=EV", "#REF!"]]}, "cell B3: '#REF!' is not a"),
    ],
)
def test_a_faulty_workbook_is_refused_at_its_cell(read, change, message):
    with pytest.raises(InputError, match=message):
        read({name: rows for name, rows in (SHEETS | change).items() if rows})


@pytest.mark.parametrize(
    "change",
    [
        {"Base": [["Base rate", BASE], ["Expenses", 1.2]]},
        {"age x fuel": [[None, "=EV", "Oil"], ["<25", 1.5, None], ["75+", None, 0.9]]},
    ],
)
def test_what_a_workbook_leaves_open_needs_proof(read, change):
    file = read(SHEETS | change)
    np.testing.assert_allclose(file.predict(POLICIES), PRICES)
    assert len(file.readings(POLICIES).doubts) == 1


@pytest.mark.parametrize(
    ("level", "label", "stops"),
    [
        ("North-East", "North East", True),
        ("Northeast", "North East", True),
        ("Citroen", "Citroën", True),
        ("Teachers", "Teacher", True),
        ("Plumebr", "Plumber", True),
        ("Yorks & Humber", "Yorks and Humber", True),
        ("London, Inner", "Inner London", True),
        ("17 to 24", "17-24", True),
        ("Area 01", "Area 1", True),
        ("North East", "North West", False),
        ("Group A", "Group B", False),
        ("District 11", "District 12", False),
        ("Northampton", "Southampton", False),
    ],
)
def test_a_near_spelling_does_not_fall_to_other(rate, level, label, stops):
    readings = rate([level, "(other)"]).readings(pl.DataFrame({"age": [label, label, "Elsewhere"]}))
    assert (bool(readings.doubts), readings.unlisted) == (stops, {"age": 3})


def test_a_near_spelling_does_not_drop_out_of_an_interaction(read):
    rows = [*LONG[:8], ["fuel", "(other)", None, None, 1], ["age", "17-24", "fuel", "Oil.", 1.5]]
    assert "rates fuel 'Oil.'" in read(rows, "tariff.csv").readings(POLICIES).doubts[-1].cause
    rows[-1][3] = "Diesel"
    assert "'Diesel', which no policy has" in read(rows, "tariff.csv").readings(POLICIES).doubts[0].cause
