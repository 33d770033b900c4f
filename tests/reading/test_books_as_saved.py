"""Each way that a file can mislead gives the clean book's figures, or a message that names the cause."""

import json
import uuid
from datetime import date
from pathlib import Path

import fastexcel
import numpy as np
import openpyxl
import polars as pl
import pytest
import xlsxwriter
from deltalake import DeltaTable, write_deltalake

from fairaudit.errors import InputError
from fairaudit.models.checks import check_scale
from fairaudit.models.formats.features import Feature, encode
from fairaudit.models.formats.rating_table import Axis
from fairaudit.portfolio.load import load_portfolio
from fairaudit.reading import folders
from fairaudit.reading.table import read_table
from fairaudit.reading.totals import refuse_sums
from fairaudit.reading.typed import by_content
from fairaudit.reading.values import to_date, to_id, to_number
from fairaudit.spec.loader import input_files, parse_spec

ROWS = 240
RNG = np.random.default_rng(0)
BOOK = pl.DataFrame(
    {
        "id": [f"P{n:04}" for n in range(ROWS)],
        "sex": ["F", "M"] * (ROWS // 2),
        "area": ["01", "07", "10"] * (ROWS // 3),
        "price": RNG.uniform(600, 1200, ROWS).round(2),
        "note": [None, "std", "std", "std"] * (ROWS // 4),
    }
)
LINES = BOOK.write_csv().splitlines()
TOTAL = BOOK["price"].sum()
SUMS = dict(BOOK.group_by("sex").agg(pl.col("price").sum().round(2)).rows())


def spec_for(path=None, top=None, **roles):
    book = {"path": path, "id": "id", "premium": "price", "factors": ["area"]} | roles
    return parse_spec({"portfolio": book, "protected": {"sex": {}}, **(top or {})}, Path())


def load(book, **roles):
    if isinstance(book, Path):
        return load_portfolio(spec_for(book, **roles))
    return load_portfolio(spec_for(**roles), None, book)


def assert_clean(book, **roles):
    portfolio = load(book, **roles)
    assert (portfolio.source_rows, portfolio.rows) == (ROWS, ROWS)
    assert portfolio.premium.sum() == pytest.approx(TOTAL)
    assert portfolio.factors["area"].coding.labels == ("01", "07", "10", "Unknown")


def saved(folder, lines, name="book.csv"):
    (folder / name).write_text("\n".join(lines) + "\n")
    return folder / name


def sheet(folder, rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def inserted(at, *lines):
    return [*LINES[:at], *lines, *LINES[at:]]


def noted(notes):
    return [line.rpartition(",")[0] + f",{notes[n]}" if n in notes else line for n, line in enumerate(LINES)]


HARMLESS = {
    "footer": [*LINES, "", "Source: pricing warehouse, March 2026", "(240 rows affected)", "END"],
    "note between rows": inserted(100, "Renewals follow,,,,"),
    "note at the side": inserted(100, ",,,,checked to here"),
    "a note about totals": [*LINES, "Totals exclude tax,,,,"],
    "repeated header": inserted(100, LINES[0]),
    "rule": inserted(1, "--,---,----,-----,----"),
    "units": inserted(1, ",,,GBP,"),
    "inches": noted({5: '17" wheels', 90: '18" wheels', 91: 'says "hello'}),
    "escaped quotes": noted({5: r'"a \" b, c"', 90: r'"d \" e"'}),
    "address": noted({5: '"1 High St,\nLeeds,\nLS1 1AA"'}),
    "a rule and a trailer": [*LINES, "-----", "240 rows selected."],
    "total loss": noted({5: "Total loss"}),
    "a separator ends each row": [LINES[0], *(f"{line}," for line in LINES[1:])],
    "blanks left off": [line.rstrip(",") for line in LINES],
    "a footer with commas": [*LINES, "Notes: motor, all areas, net of tax, unaudited, draft, in pounds"],
    "spaces, as from R": [
        '"id" "sex" "area" "price"',
        *(f'"{n}" "{i}" "{s}" "{a}" {price}' for n, (i, s, a, price, _) in enumerate(BOOK.rows(), 1)),
    ],
    "row names": [LINES[0], *(f'"{n}",{line}' for n, line in enumerate(LINES[1:], 1))],
}


@pytest.mark.parametrize("name", HARMLESS)
@pytest.mark.parametrize("id_column", ["id", None])
def test_what_is_not_a_policy_is_skipped_and_no_policy_is_lost(tmp_path, name, id_column):
    assert_clean(saved(tmp_path, HARMLESS[name]), id=id_column)


THOUSANDS = [LINES[0], *(f"{i},{s},{a},{price:,.2f}," for i, s, a, price, _ in BOOK.rows())]
MISLEADING = {
    "total on top": (inserted(1, f"Total,,,{TOTAL},"), "Data row 1, 'Total', is a row of totals"),
    "subtotal": (inserted(50, "F Total,F,,123.45,"), "Data row 50, 'F Total'"),
    "full subtotal": (inserted(50, "Subtotal,F,01,123.45,x"), "Data row 50, 'Subtotal'"),
    "average": ([*LINES, "Average,,,900.10,"], "'Average', is a row of totals"),
    "trailer": ([*LINES, "Rows,240"], "'Rows', is a row of totals"),
    "bare total": ([*LINES, f",,,{TOTAL:.0f},"], "total of the rows above"),
    "stray quotes": (noted({30: '"std', 150: 'std"'}), "line 31 .* down to line 151"),
    "stray quotes on neighbours": (noted({30: '"std', 31: 'std"'}), "line 31 .* down to line 32"),
    "one stray quote": (noted({200: '"std'}), "line 201 .* down to line 241"),
    "ditto marks": (noted({30: '"', 40: '"'}), "line 31 .* down to line 41"),
    "split numbers": (THOUSANDS, "split one number"),
    "split numbers, blanks left off": ([line.rstrip(",") for line in THOUSANDS], "split one number"),
    "every number split": (
        [LINES[0], *(f"{i},{s},{a},{price + 600:,.0f}," for i, s, a, price, _ in BOOK.rows())],
        "line 2, the comma of '1,582'",
    ),
    "decimal commas": ([LINES[0], *(f"P{n},F,A,{700 + n},25," for n in range(20))], "'700,25'"),
    "full average": ([*LINES, "Average,F,01,900.10,x"], "'Average', is a row of totals"),
    "split label": (inserted(9, "P9,F,St Ives, East,700,"), "Data row 9 has more cells"),
    "split and padded": (
        [f"{line}," for line in LINES] + ["P9,F,01,1,250.00,std"],
        "Data row 241 has more cells",
    ),
    "lost cell": (inserted(9, "P9,F,700,12"), "Data row 9 has 4 of the header's 5"),
    "cut short": ([*LINES, "P9,F,01,7"], "Data row 241 has 4 of"),
    "short header": ([LINES[0], *(f"{n},{line}x" for n, line in enumerate(LINES[1:]))], "Every row has more"),
    "error as a label": (inserted(9, "P9,#REF!,01,700,"), "'sex': Data row 9 holds the spreadsheet error"),
}


@pytest.mark.parametrize("name", MISLEADING)
def test_a_misleading_csv_names_the_place_and_the_cause(tmp_path, name):
    lines, message = MISLEADING[name]
    with pytest.raises(InputError, match=message):
        load(saved(tmp_path, lines))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_level_may_be_called_total_but_a_row_may_not(tmp_path, suffix):
    odd = pl.DataFrame({"id": ["P9"], "area": ["Total"], "price": [900.0]})
    put(path := tmp_path / f"book.{suffix}", pl.concat([BOOK, odd], how="diagonal"))
    assert load(path).rows == ROWS + 1
    put(path, pl.concat([BOOK, odd.drop("id")], how="diagonal"))
    with pytest.raises(InputError, match="Data row 241, 'Total'"):
        load(path)


@pytest.mark.parametrize("last", ["Total,3000", ",3000"])
def test_a_total_in_a_claims_file_is_no_orphan_claim(tmp_path, last):
    path = saved(tmp_path, ["id,paid", *(f"P{n % 5:04},100" for n in range(30)), last], "claims.csv")
    with pytest.raises(InputError, match="Delete each row of totals"):
        load(BOOK, claims={"path": path, "amount": "paid"})


def blocks(size, above=False):
    parts = np.split(BOOK["price"].to_numpy(), ROWS // size)
    return np.concatenate([np.r_[p.sum(), p] if above else np.r_[p, p.sum()] for p in parts])


@pytest.mark.parametrize(
    ("values", "row"),
    [
        (blocks(ROWS), ROWS + 1),
        (blocks(60), 61),
        (blocks(3), 4),
        (blocks(60, above=True), 184),
        (np.r_[BOOK["price"], sorted(SUMS.values())], ROWS + 2),
        (np.r_[TOTAL, list(SUMS.values()), BOOK["price"]], 1),
    ],
)
def test_totals_with_no_label_are_found_by_their_sums(values, row):
    with pytest.raises(InputError, match=f"data row {row}, 'price' is .*: the total of"):
        refuse_sums(pl.Series("price", values), "book")


def test_real_prices_pass_for_neither_totals_nor_placeholders():
    rng = np.random.default_rng(1)
    for spread in np.repeat([0.3, 0.8, 1.2], 15):
        assert load(BOOK.with_columns(price=rng.lognormal(6, spread, ROWS).round())).rows == ROWS


@pytest.mark.parametrize(("value", "rows"), [(999999, 1), (9999, 30), (85_000, 2), (0.01, 20), (4.5, 1)])
def test_a_placeholder_price_is_named(value, rows):
    book = BOOK.with_columns(BOOK["price"].clone().scatter(range(6, 6 + rows), value))
    with pytest.raises(InputError, match=f"'price' is {value:,} in data row 7"):
        load(book)
    assert load(book, filter="price BETWEEN 100 AND 2000").rows == ROWS - rows


def test_thousands_that_a_spreadsheet_has_already_misread_are_named():
    misread = pl.when(pl.col("price") >= 1000).then(pl.col("price") / 1000).otherwise("price")
    with pytest.raises(InputError, match="next lowest is 60"):
        load(BOOK.with_columns(price=misread))


def test_one_huge_claim_is_not_blamed_on_the_model():
    portfolio = load(BOOK.with_columns(paid=np.r_[5e7, [3000.0] * 39, [0.0] * 200]), claim_amount="paid")
    check_scale(np.full(ROWS, 500.0), "cost", portfolio, "model")
    with pytest.raises(InputError, match="given as a cost"):
        check_scale(np.full(ROWS, 0.15), "cost", portfolio, "model")


@pytest.mark.parametrize(
    ("separator", "add", "form"), [(";", 0, "{}"), (",", 0, "{}"), (";", 1000, "{}"), (",", 1000, "{} €")]
)
def test_a_point_that_may_mark_thousands_is_asked_about(tmp_path, separator, add, form):
    whole = BOOK["price"].round() + add
    written = pl.Series([form.format(f"{price:,.0f}".replace(",", ".")) for price in whole])
    BOOK.with_columns(price=written).write_csv(path := tmp_path / "book.csv", separator=separator)
    with pytest.raises(InputError, match="could mark thousands or decimals"):
        load(path)
    assert load(path, decimal=",").premium.sum() == whole.sum()


def test_points_that_are_plainly_decimal_are_read():
    assert to_number(pl.Series(["300", "1.050", "1.200"])).to_list() == [300, 1.05, 1.2]
    assert to_number(pl.Series(["300", "400", "500", "1.050", "0.125"])).sum() == 1201.175


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("#REF!", "error #REF! in cell F4"),
        ("#NAME?", "error #NAME. in cell F4"),
        ("=1+2", "no saved value in cell F4"),
    ],
)
def test_a_broken_cell_is_named_where_it_is_used(tmp_path, cell, message):
    book = BOOK.with_columns(paid=pl.lit(10))
    rows = [book.columns, *map(list, book.rows()), ["Prepared by Pricing"]]
    rows[3][5], rows[4][5] = cell, "#N/A"
    assert_clean(path := sheet(tmp_path, rows))
    with pytest.raises(InputError, match=message):
        load(path, claim_amount="paid")


@pytest.mark.parametrize("saved_value", [0, 7])
def test_formulas_count_only_if_they_were_calculated(tmp_path, saved_value):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        page = workbook.add_worksheet()
        for n, row in enumerate([[*BOOK.columns, "paid"], *BOOK.rows()]):
            page.write_row(n, 0, row)
            if n:
                page.write_formula(n, 5, "=3+4", None, saved_value)
    if saved_value:
        assert load(path, claim_amount="paid").claim_amount.sum() == 7 * ROWS
    else:
        with pytest.raises(InputError, match="no saved value in cell F2"):
            load(path, claim_amount="paid")


def test_a_sheet_s_own_numbers_ignore_the_decimal_mark(tmp_path):
    BOOK.with_columns(exposure=pl.lit(1.125)).write_excel(tmp_path / "book.xlsx")
    assert set(load(tmp_path / "book.xlsx", exposure="exposure", decimal=",").exposure) == {1.125}


@pytest.mark.parametrize("corner", ["A1", "A4", "C3"])
@pytest.mark.parametrize("note", ["A250", "J250"])
def test_a_note_under_a_long_sheet_moves_no_column(tmp_path, corner, note):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        workbook.add_worksheet("Notes").write_column("A1", ["A note"] * 300)
        BOOK.write_excel(workbook, sheet := workbook.add_worksheet("Book"), position=corner)
        sheet.write(note, "Taken from the warehouse")
    assert_clean(tmp_path / "book.xlsx")


def test_a_long_sheet_is_parsed_once(tmp_path, monkeypatch):
    BOOK.write_excel(tmp_path / "book.xlsx")
    heights, load_sheet = [], fastexcel.ExcelReader.load_sheet

    def counted(*arguments, **keywords):
        heights.append((sheet := load_sheet(*arguments, **keywords)).total_height)
        return sheet

    monkeypatch.setattr(fastexcel.ExcelReader, "load_sheet", counted)
    assert_clean(tmp_path / "book.xlsx")
    assert sum(height >= ROWS for height in heights) == 1


def test_na_is_missing_unless_it_is_asked_for_by_name():
    book = BOOK.with_columns(area=pl.Series(["NA", "NULL", "EU"] * 80), id=pl.Series(["NA", "NULL"] * 120))
    portfolio = load(book)
    assert (portfolio.factors["area"].coding.labels, portfolio.policy) == (("EU", "Unknown"), None)
    assert load(book, filter="area IS NULL").rows == 160
    assert load(book, filter="area IN ('XX', 'NA')").rows == 80
    frame = pl.DataFrame({"area": ["EU", "NA", "NULL"]}, {"area": portfolio.frame["area"].dtype})
    assert encode(frame, [Feature("area", ["NA", "EU"])], "").to_series().to_list() == [1, 0, None]
    axis = Axis("area", ("NA", "EU"))
    assert axis.slots(frame, "").tolist() == [1, 0, axis.missing]


def test_ids_as_r_and_warehouses_write_them():
    assert to_id(pl.Series(["2999", "3e3", "NA", "1.5e7", "4,000"])).to_list() == [
        2999,
        3000,
        None,
        15e6,
        4000,
    ]
    assert to_id(pl.Series(["3e3", "3f2"])).to_list() == ["3e3", "3f2"]
    ids = [uuid.UUID(bytes=RNG.bytes(16)) for _ in range(ROWS)]
    portfolio = load(BOOK.with_columns(id=pl.Series([each.bytes for each in ids])))
    assert portfolio.source_ids.to_list() == list(map(str, ids))


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("03/02/2025 09:30", "%d/%m/%Y %H:%M"),
        ("03/02/2025", "%d/%m/%Y %H:%M"),
        ("03/02/2025 09:30", "%d/%m/%Y"),
        ("2/3/25 9:30 PM", "%m/%d/%y %I:%M %p"),
        ("20250203093000", "%Y%m%d%H%M%S"),
        ("03FEB2025:09:30:00", None),
        ("45691", None),
        (45691.75, None),
    ],
)
def test_dates_with_a_time_or_as_day_numbers(value, written):
    assert to_date(pl.Series([value]), written=written)[0] == date(2025, 2, 3)


@pytest.mark.parametrize("days", [(45658, 45900), (20250101, 20250831), ("01JAN2025", "31AUG2025")])
@pytest.mark.parametrize(
    "condition",
    [
        "start >= '2025-07-01'",
        "'2025-07-01' < start",
        "CAST(start AS DATE) > '2025-07-01'",
        "start > made",
        "start > TIMESTAMP '2025-07-01 00:00:00'",
        "start BETWEEN '2025-07-01' AND '2025-12-31'",
    ],
)
def test_a_filter_compares_dates_as_dates(days, condition):
    book = BOOK.with_columns(start=pl.Series([days[0]] * 100 + [days[1]] * 140))
    assert load(book.with_columns(made=date(2025, 7, 1)), filter=condition, date="made").rows == 140


def test_a_date_is_never_compared_with_a_plain_number():
    with pytest.raises(InputError, match="compares it with a number"):
        load(BOOK.with_columns(start=date(2025, 1, 1)), filter="start >= 2025-07-01")
    with pytest.raises(InputError, match="is not a date"):
        load(BOOK.with_columns(start=23742), filter="start >= '2025-07-01'")


@pytest.fixture
def delta(tmp_path):
    path = tmp_path / "written"
    for book in (BOOK.with_columns(price=1.0), pl.concat([BOOK, BOOK.head(9).with_columns(id=pl.lit("X"))])):
        write_deltalake(path, book.to_arrow(), mode="overwrite", partition_by="area")
    DeltaTable(path).delete("id = 'X'")
    BOOK.drop("area").write_parquet(path / "area=01/uncommitted.parquet")
    return path.rename(tmp_path / "Q1 [final]")


def test_a_delta_table_is_read_at_its_current_version(delta):
    assert_clean(delta)
    assert_clean(delta / "**/*.parquet")
    assert sum(file.suffix == ".json" for file in input_files(spec_for(delta))) == 3
    with pytest.raises(InputError, match="Give the table's own folder"):
        read_table(delta / "area=07")


def test_a_delta_table_needs_the_extra(delta, monkeypatch):
    monkeypatch.setattr(folders, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"fairaudit-cli\[delta\]"):
        read_table(delta)


def put(path, book=BOOK):
    path.parent.mkdir(parents=True, exist_ok=True)
    (book.write_csv if path.suffix == ".csv" else book.write_parquet)(path)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("pattern", ["", "**/*.{}", "*/*"])
def test_partitions_are_text_and_unfinished_parts_are_left_out(tmp_path, suffix, pattern):
    root = tmp_path / "sex=X" / "Q1 [final]"
    for (area,), part in BOOK.group_by("area"):
        put(root / f"area={area}" / f"part[0].{suffix}", part.drop("area"))
    for junk in ("_temporary/0/area=01/p.{}", ".staging/p.{}", "area=01/~$p.{}", "area=01/p.{}._COPYING_"):
        put(root / junk.format(suffix))
    (root / f"area=01/empty.{suffix}").touch()
    assert_clean(root / pattern.format(suffix))
    assert load(root / pattern.format(suffix), filter="area IN ('07', '10')").rows == 160


def test_partition_names_are_decoded(tmp_path):
    for name in ("St%20Ives%2FEast", "__HIVE_DEFAULT_PARTITION__"):
        put(tmp_path / f"town={name}/p.parquet", BOOK.head(1))
    assert read_table(tmp_path)["town"].to_list() == ["St Ives/East", None]


def test_only_what_spark_committed_is_read(tmp_path):
    old, new, failed = (f"part-0-tid-{write}-a.parquet" for write in (1, 2, 3))
    for name in (old, new, failed):
        put(tmp_path / "batch" / name)
        put(tmp_path / "stream" / name)
    (tmp_path / "batch/_committed_2").write_text(json.dumps({"added": [new], "removed": [old]}))
    (tmp_path / "batch/_started_3").touch()
    (tmp_path / "stream/_spark_metadata").mkdir()
    (tmp_path / "stream/_spark_metadata/0").write_text("v1\n" + json.dumps({"path": f"file:/out/{new}"}))
    assert_clean(tmp_path / "batch")
    assert_clean(tmp_path / "stream/*.parquet")


@pytest.mark.parametrize(
    ("marker", "name"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")]
)
def test_other_versioned_tables_are_refused(tmp_path, marker, name):
    put(tmp_path / "data/p.parquet")
    put(tmp_path / marker)
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / "data/*.parquet")


def lumpy(name, values, slope):
    """A book whose sex mix jumps from each value of a factor to the next."""
    rng = np.random.default_rng(2)
    level = rng.integers(len(values), size=6000)
    male = rng.random(6000) < rng.choice([0.1, 0.9], len(values))[level]
    price = 400 * np.exp(slope * level / len(values) + rng.normal(0, 0.1, 6000))
    return pl.DataFrame({name: values[level], "sex": np.where(male, "M", "F"), "price": price})


LIST_PRICES = np.arange(5000, 35000, 100)


@pytest.mark.parametrize(
    ("name", "values", "slope", "roles", "ordered"),
    [
        ("VehValue", LIST_PRICES, 0, {}, True),
        ("x", LIST_PRICES, 1, {}, True),
        ("x", LIST_PRICES, 0, {"numeric": ["x"]}, True),
        ("postcode", LIST_PRICES, 1, {}, False),
        ("x", np.arange(300), 0, {}, False),
    ],
)
def test_a_quantity_stays_one_and_a_code_becomes_labels(name, values, slope, roles, ordered):
    portfolio = load(lumpy(name, values, slope), id=None, factors=[name], **roles)
    assert portfolio.factors[name].coding.ordered == ordered


def test_a_factor_that_could_be_either_is_asked_about():
    with pytest.raises(InputError, match=r"portfolio\.numeric"):
        load(lumpy("x", LIST_PRICES, 0), id=None, factors=["x"])
    assert load(BOOK, numeric=["area"]).factors["area"].coding.labels == ("1", "7", "10", "Unknown")


def test_words_and_padding_do_not_turn_a_quantity_into_labels():
    assert by_content(pl.Series("value", [f"{n:06}" for n in LIST_PRICES])).sum() == LIST_PRICES.sum()
    for values, word in (
        ([*map(str, LIST_PRICES), *["POA"] * 50], "POA"),
        ([f"{n}cc" for n in LIST_PRICES], "cc"),
    ):
        with pytest.raises(InputError, match=f"{word}' in data row"):
            by_content(pl.Series("engine_size", values))
