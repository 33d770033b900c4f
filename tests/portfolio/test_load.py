import dataclasses
import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fairaudit import limits
from fairaudit.errors import InputError
from fairaudit.portfolio.book import Coding
from fairaudit.portfolio.encode import encode
from fairaudit.portfolio.load import book_columns, load_policies, load_portfolio
from fairaudit.portfolio.order import mix
from fairaudit.reading.table import read_table
from fairaudit.spec.loader import parse_spec

REAL = Path(__file__).parents[3] / "shared/data/books"
ROWS = 400


def make_book():
    rng = np.random.default_rng(1)
    claims = np.r_[np.zeros(150, int), rng.poisson(0.3, ROWS - 150)]  # zeros first, to defeat type guessing
    return pl.DataFrame(
        {
            "id": np.arange(ROWS) + 1,
            "exposure": rng.uniform(0.1, 1, ROWS).round(2),
            "claims": claims,
            "paid": (claims * rng.uniform(100, 3000, ROWS)).round(2),
            "price": rng.uniform(200, 2000, ROWS).round(2),
            "age": rng.integers(18, 90, ROWS),
            "value": rng.integers(900, 40000, ROWS),
            "district": rng.choice(["Ynys Môn", "Leeds", "St Ives, East", "007"], ROWS),
            "group": rng.integers(1, 15, ROWS),
            "gender": rng.choice(["F", "M"], ROWS, p=[0.3, 0.7]),
            "share": rng.uniform(0.01, 0.9, ROWS).round(3),
            "start": [date(2026, 1, 1) + timedelta(int(days)) for days in rng.integers(0, 365, ROWS)],
        }
    )


BOOK = make_book()
ROLES = {
    "id": "id",
    "exposure": "exposure",
    "claim_count": "claims",
    "claim_amount": "paid",
    "premium": "price",
    "date": "start",
    "factors": ["age", "value", "district", "group"],
    "categorical": ["group"],
}
PROTECTED = {"gender": {}, "age": {"bands": [25, 35, 65]}, "share": {"kind": "share", "cluster": "district"}}


def make_spec(protected=None, top=None, **roles):
    data = {"portfolio": ROLES | roles, "protected": PROTECTED | (protected or {}), **(top or {})}
    return parse_spec(data, Path())


def load(book=BOOK, inputs=None, **settings):
    if isinstance(book, Path):
        return load_portfolio(make_spec(path=book, **settings), inputs)
    return load_portfolio(make_spec(**settings), inputs, book)


def edited(book=BOOK, **columns):
    """The book with the first values of some columns replaced."""
    return book.with_columns(
        pl.Series(name, [*values, *book[name][len(values) :]], strict=False)
        for name, values in columns.items()
    )


def content(portfolio):
    """All but where the rows came from, as plain data that compares to the bit."""

    def plain(value):
        if isinstance(value, pl.DataFrame):
            return str(value.schema), value.rows()
        if isinstance(value, np.ndarray):
            return value.dtype.str, value.tobytes()
        if dataclasses.is_dataclass(value):
            value = vars(value)
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items() if not key.startswith("source")}
        return value

    return plain(portfolio)


def save_csv(path, book=BOOK, encoding="utf-8", above="", newline="\n", **options):
    path.write_bytes((above + book.write_csv(**options)).replace("\n", newline).encode(encoding))


def save_money(path, encoding):
    pounds = pl.col("price", "paid", "value").map_elements(lambda x: f"£{x:,.2f}", pl.String)
    save_csv(path, BOOK.with_columns(pounds), encoding)


def save_workbook(path):
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet("Notes").write("A1", "Extracted for the audit")
        sheet = workbook.add_worksheet("Book")
        sheet.write("A1", "Motor book")
        BOOK.write_excel(workbook, sheet, position="B4")


def save_spark(path):
    BOOK.write_parquet(path, partition_by=["gender", "district"], mkdir=True)
    (path / "_SUCCESS").touch()
    (path / ".part.crc").write_text("x")


def save_parts(path):
    path.mkdir()
    BOOK.head(100).write_parquet(path / "a.parquet")
    BOOK.tail(-100).cast({"age": pl.Int8}).select(reversed(BOOK.columns)).write_parquet(path / "b.parquet")


WAREHOUSE = {"id": pl.Float64, "price": pl.Decimal(10, 2), "age": pl.Int8, "group": pl.Float32}
SAVES = {
    "plain.parquet": BOOK.write_parquet,
    "types.parquet": BOOK.cast({**WAREHOUSE, "gender": pl.Categorical, "start": pl.Datetime}).write_parquet,
    "text.parquet": BOOK.cast(pl.String).write_parquet,
    "spark": save_spark,
    "parts": save_parts,
    "plain.csv": save_csv,
    "bom.csv": lambda path: save_csv(path, encoding="utf-8-sig", newline="\r\n"),
    "mac.csv": lambda path: save_csv(path, newline="\r"),
    "unicode.txt": lambda path: save_csv(path, encoding="utf-16", separator="\t"),
    "european.csv": lambda path: save_csv(
        path, encoding="cp1252", separator=";", decimal_comma=True, date_format="%d.%m.%Y"
    ),
    "pounds.csv": lambda path: save_money(path, "utf-8"),
    "windows.csv": lambda path: save_money(path, "cp1252"),
    "titles.csv": lambda path: save_csv(path, above="Motor book,,\nRun by,Pricing\n\n", newline="\n,,\n"),
    "header.csv": lambda path: save_csv(path, BOOK.rename(lambda name: f" {name.title()} ")),
    "spaces.csv": lambda path: save_csv(
        path, BOOK.select(pl.format(" {} ", n).alias(n) for n in BOOK.columns)
    ),
    "pandas.csv": lambda path: BOOK.cast({"id": float, "group": float}).to_pandas().to_csv(path),
    "book.xlsx": save_workbook,
}


@pytest.mark.parametrize("name", SAVES)
def test_each_way_of_saving_gives_the_same_portfolio(tmp_path, name):
    SAVES[name](tmp_path / name)
    for id_column in ("id", None):
        portfolio = load(tmp_path / name, id=id_column)
        assert content(portfolio) == content(load(id=id_column))
    assert portfolio.facts["source"] == name


def test_a_pandas_frame_gives_the_same_portfolio():
    assert content(load(BOOK.to_pandas().set_index("id"))) == content(load())
    banded = BOOK.to_pandas().assign(district=lambda book: pd.cut(book["age"], [0, 30, 100]))
    assert load(banded).factors["district"].coding.labels == ("(0, 30]", "(30, 100]", "Unknown")


def test_a_workbook_that_drops_last_digits_keeps_the_order(tmp_path):
    book = BOOK.with_columns(pl.col("exposure") / 3)
    book.write_excel(tmp_path / "book.xlsx")
    assert np.array_equal(load(tmp_path / "book.xlsx", id=None).source_row, load(book, id=None).source_row)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "a,b\n1,\0\n", "not text"),
        ("a.csv", "a,a\n1,2\n", "More than one column is named 'a'"),
        ("a.csv", "a,b\n" + "1,2\n" * 9 + "St Ives, East,2\n", "Data row 10 has more cells"),
        ("a.csv", 'a,b\n"1,2\n3,4\n', "quote mark on line 2"),
        ("a.parquet", "PAR1 cut short", "cannot be read"),
        ("a.xlsx", "a,b", "cannot be read"),
    ],
)
def test_a_broken_file_names_its_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


def test_a_row_of_totals_is_not_a_policy(tmp_path):
    save_csv(tmp_path / "book.csv", pl.concat([BOOK, BOOK.select(pl.sum("price"))], how="diagonal"))
    with pytest.raises(InputError, match="row of totals"):
        load(tmp_path / "book.csv", exposure=None)


def test_a_workbook_of_several_tables_needs_a_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        BOOK.head(50).write_excel(workbook, "Old")
        BOOK.write_excel(workbook, "New")
    with pytest.raises(InputError, match="Several sheets"):
        load(tmp_path / "book.xlsx")
    assert load(tmp_path / "book.xlsx", sheet="New").rows == ROWS


def test_every_absent_column_is_named_at_once():
    with pytest.raises(InputError) as caught:
        load(exposure="exposur", factors=["distrct"])
    assert [(problem.place, problem.remedy) for problem in caught.value.problems] == [
        ("spec (portfolio.factors)", "Did you mean 'district'?"),
        ("spec (portfolio.exposure)", "Did you mean 'exposure'?"),
    ]


def test_book_columns_follow_the_spec_and_add_geography():
    spec = make_spec(top={"geography": {"lsoa": "area", "census": "census.csv"}})
    columns = book_columns(spec, BOOK.rename({"age": "AGE"}))
    assert columns == [*BOOK.columns, "lsoa", "minority_share"]


@pytest.mark.parametrize(
    ("limit", "value", "settings"),
    [
        ("ROWS", 100, {}),
        ("COLUMNS", 5, {}),
        ("LEVELS", 3, {}),
        ("GROUPS", 3, {"protected": {"district": {}}}),
        ("SEGMENT_LEVELS", 3, {"top": {"sensitivity": {"segments": ["group"]}}}),
    ],
)
def test_limits(tmp_path, monkeypatch, limit, value, settings):
    BOOK.write_parquet(tmp_path / "book.parquet")
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"past the limit of {value}"):
        load(tmp_path / "book.parquet", **settings)


REPEATED = pl.concat([BOOK, BOOK.head(50), BOOK.head(80).with_columns(pl.col("price") * (1 + 1e-12))])


@pytest.mark.parametrize(
    "ids",
    [
        pl.col("id"),
        pl.format("policy number {}", "id"),
        pl.when(pl.col("id") % 3 > 0).then("id"),
        pl.lit(None),
    ],
)
def test_shuffling_the_file_changes_nothing(ids):
    book = edited(REPEATED.with_columns(id=ids), price=[None], exposure=[0.5, 0.0])
    shuffled = book.sample(fraction=1, shuffle=True, seed=3)
    portfolio = load(shuffled)
    assert content(portfolio) == content(load(book))
    assert portfolio.premium.tolist() == shuffled["price"].gather(portfolio.source_row).to_list()
    assert portfolio.source_ids.equals(shuffled["id"])


def test_the_order_is_pinned():
    assert mix(np.zeros(1, np.uint64))[0] == 0xE220A8397B1DCDAF  # splitmix64's first output from seed 0
    books = [load(), load(BOOK.with_columns(id=pl.format("policy number {}", "id"))), load(id=None)]
    assert [each.source_row[:3].tolist() for each in books] == [
        [52, 183, 132],
        [300, 280, 194],
        [296, 158, 309],
    ]
    assert not np.array_equal(load(top={"seed": 1}).source_row, books[0].source_row)


def test_rows_that_share_an_id_are_one_policy_and_identical_rows_without_one_are_scattered():
    portfolio = load(REPEATED)
    assert np.array_equal(np.diff(portfolio.policy), np.diff(portfolio.column("id")) != 0)
    assert (portfolio.policy[-1] + 1, portfolio.facts["repeated_ids"]) == (ROWS, 80)
    assert portfolio.tables["reconciliation"]["policies"].to_list() == [ROWS, ROWS]
    unnamed = load(REPEATED, id=None)
    assert unnamed.policy is None
    assert np.count_nonzero(np.diff(unnamed.column("value")) == 0) < 5


def test_factor_codes():
    portfolio = load(edited(age=[None, float("nan")], district=[None, "unknown"]))
    age, value, district, group = portfolio.factors.values()
    assert district.coding.labels == ("007", "Leeds", "St Ives, East", "Ynys Môn", "Unknown")
    assert np.count_nonzero(district.codes == 4) == np.count_nonzero(age.codes == age.coding.size - 1) == 2
    ages = portfolio.column("age")
    assert np.array_equal(age.codes[ages > 0], np.digitize(ages[ages > 0], age.coding.edges))
    assert np.bincount(value.codes).min() >= 10
    assert np.array_equal(value.codes, np.digitize(portfolio.column("value"), value.coding.edges))
    assert group.coding.labels[:3] == ("1", "10", "11")
    assert portfolio.period.coding.labels == ("2026-Q1", "2026-Q2", "2026-Q3", "2026-Q4", "Unknown")


def test_a_stored_coding_gives_new_policies_the_audit_s_codes(tmp_path):
    portfolio = load()
    SAVES["european.csv"](tmp_path / "new.csv")
    new = load_policies(tmp_path / "new.csv", ["age", "value"], ["district", "group"], ["id", "absent"])
    assert new["id"].equals(BOOK["id"])
    for name, factor in portfolio.factors.items():
        coding = Coding(**json.loads(json.dumps(dataclasses.asdict(factor.coding))))
        assert np.array_equal(encode(coding, new[name])[portfolio.source_row], factor.codes)
    assert encode(portfolio.factors["district"].coding, pl.Series([" LEEDS", "Hull", None])).tolist() == [
        1,
        4,
        4,
    ]


def test_letter_case_is_merged_for_the_audit_and_kept_for_a_model():
    book = edited(district=["LEEDS", " leeds "], gender=["f", *["n/a"] * 10])
    portfolio, scored = load(book), load(book, inputs={"premium": ["district"]})
    assert portfolio.frame["district"].n_unique() == 4
    assert scored.frame["district"].n_unique() == 6
    assert scored.factors["district"].coding == load().factors["district"].coding
    assert portfolio.attributes["gender"].labels == ("F", "M", "Unknown")
    assert portfolio.facts["merged_levels"] == {"district": 2, "gender": 1}


def test_attribute_groups():
    portfolio = load(
        edited(gender=[None] * 300, district=[None, None]), protected={"age": {"bands": [10, 25, 35, 65]}}
    )
    gender, age, share = portfolio.attributes.values()
    assert (gender.labels[gender.reference], gender.unknown, gender.examples) == ("M", 2, ("F", "M", None))
    assert age.labels == ("10 to 24", "25 to 34", "35 to 64", "65 and over")
    assert np.array_equal(age.codes, np.digitize(age.values, [25, 35, 65]))
    assert np.digitize(age.examples, [25, 35, 65]).tolist() == [0, 1, 2, 3]
    assert share.reference == 0
    assert np.bincount(share.codes, portfolio.exposure) / portfolio.exposure.sum() == pytest.approx(
        0.2, abs=0.01
    )
    assert sorted(np.bincount(share.cluster) == 1) == [False] * 4 + [True] * 2


def test_tied_shares_are_pooled():
    portfolio = load(edited(share=[0.02] * 300 + [0.3] * 50 + [0.4] * 50))
    assert portfolio.attributes["share"].labels == ("Q1 (2%)", "Q2 (30% to 40%)")


def test_a_reference_is_found_by_label_or_number():
    wanted = {"gender": "f", "age": 70, "share": "Q5"}
    portfolio = load(protected={name: PROTECTED[name] | {"reference": wanted[name]} for name in wanted})
    assert [each.reference for each in portfolio.attributes.values()] == [0, 3, 4]


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (pl.col("exposure") * 365, {}, "exposure_unit: days"),
        (pl.col("exposure") * 12, {}, "exposure_unit: months"),
        (pl.col("exposure"), {"exposure_unit": "days"}, "looks like years"),
        (pl.col("exposure") * 0, {}, "Every row has zero exposure"),
        (pl.col("price") * float("nan"), {}, "400 of 400 rows"),
        (pl.col("share") * 100, {}, "divide it by 100"),
        (pl.col("share"), {"protected": {"share": {}}}, "kind: share"),
        (pl.col("age"), {"protected": {"age": {}}}, "Add bands"),
        (pl.col("age"), {"protected": {"age": {"bands": [100]}}}, "only the group 'under 100'"),
        (pl.lit("F").alias("gender"), {}, "only the group 'F'"),
        (pl.col("age"), {"protected": {"gender": {"reference": "Female"}}}, "Choose from 'F', 'M'"),
        (pl.concat_list("age"), {}, "type List"),
    ],
)
def test_mix_ups(change, settings, message):
    with pytest.raises(InputError, match=message):
        load(BOOK.with_columns(change), **settings)


def test_exposure_in_days_becomes_years():
    portfolio = load(BOOK.with_columns(pl.col("exposure") * 365.25), exposure_unit="days")
    assert portfolio.exposure == pytest.approx(load().exposure)


def test_up_to_one_row_in_a_hundred_is_set_aside():
    assert load(edited(price=[None, 0.0, -1.0, float("inf")])).rows == ROWS - 4
    with pytest.raises(InputError, match="5 of 400 rows: data row 1 has no number"):
        load(edited(price=[None] * 5))


def test_the_reconciliation_adds_up_by_reason_and_by_group():
    book = edited(
        age=[99, 40, 40, 40, 40, 40],
        gender=["X", None],
        exposure=[1.0, 0.0, -0.5, 1.0],
        price=[1.0, 1.0, 1.0, None],
        claims=[1, 1, 1, 1, None, 1, 1],
        paid=[5.0, 5.0, 5.0, 5.0, None, -20.0, 0.0],
    )
    portfolio = load(book, filter="age < 99")
    table, groups = portfolio.tables["reconciliation"], portfolio.tables["reconciliation_groups"]
    reasons = ["file", "filtered", "zero_exposure", "bad_exposure", "bad_price", "audited"]
    assert table.select("reason", "rows").rows() == list(zip(reasons, [400, 1, 1, 1, 1, 396], strict=True))
    totals = book.select("exposure", pl.col("price") * pl.col("exposure"), "claims", "paid").sum()
    assert table.row(0)[3:] == pytest.approx(totals.row(0))
    assert table["claim_amount"][-1] == pytest.approx(portfolio.claim_amount.sum())
    for part in groups.partition_by("attribute"):
        assert_frame_equal(
            part.drop("attribute", "group").group_by("reason", maintain_order=True).sum(), table[1:]
        )
    assert groups["group"][:2].to_list() == ["Other (not audited)", "Unknown"]
    assert portfolio.frame["gender"].dtype == pl.Enum(["F", "M"])
    assert [portfolio.facts[key] for key in ("null_claims", "negative_claims", "claims_without_amount")] == [
        1,
        1,
        1,
    ]


def test_a_measure_that_the_book_lacks_is_null():
    assert load(claim_amount=None).tables["reconciliation"]["claim_amount"].to_list() == [None, None]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (
            "AGE >= 30 AND district IN ('Leeds', 'Select')",
            (pl.col("age") >= 30) & (pl.col("district") == "Leeds"),
        ),
        ("start >= '2026-07-01'", pl.col("start").dt.month() > 6),
        ("start BETWEEN '2026-02-01' AND '2026-02-28'", pl.col("start").dt.month() == 2),
        ("start >= DATE '2026-07-01'", pl.col("start").dt.month() > 6),
    ],
)
def test_the_filter(tmp_path, condition, expected):
    SAVES["european.csv"](tmp_path / "book.csv")
    portfolio = load(tmp_path / "book.csv", filter=condition, date=None)
    assert sorted(portfolio.frame["id"]) == BOOK.filter(expected)["id"].to_list()


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("id IN (SELECT id FROM read_csv('book.csv'))", "cannot hold a query or read a file"),
        ("id IN (SELECT 1)", "cannot hold a query"),
        ("age >", "not a SQL condition"),
        ("age + 1", "not true or false"),
        ("COLUMNS('a.*') > 1", "not true or false"),
        ("district > 3", "cannot be applied"),
        ("agee > 3", "Did you mean 'age'"),
        ("age > 200", "No row passes"),
    ],
)
def test_a_bad_filter(condition, message):
    with pytest.raises(InputError, match=message):
        load(filter=condition)


def test_undated_claims_are_shared_by_exposure_between_like_rows(tmp_path):
    (tmp_path / "claims.csv").write_text("policy,paid\n1,100\n1,300\n3,\n9999,50\nX1,5\n")
    claims = {"path": tmp_path / "claims.csv", "id": "policy", "amount": "paid"}
    book = edited(pl.concat([BOOK[:1], BOOK[:1], BOOK[2:]]), exposure=[0.25, 0.75])
    portfolio = load(book, claims=claims, claim_count=None, claim_amount=None)
    first = np.argsort(portfolio.source_row)[:4]
    assert portfolio.claim_count[first].tolist() == [0.5, 1.5, 1, 0]
    assert portfolio.claim_amount[first].tolist() == [100, 300, 0, 0]
    assert [portfolio.facts[key] for key in ("orphan_claims", "orphan_amount", "null_claims")] == [2, 55, 1]
    with pytest.raises(InputError, match="None of its 5 claims"):
        load(book.with_columns(id=pl.format("P{}", "id")), claims=claims, claim_amount=None)


def test_renewal_columns():
    book = BOOK.with_columns(tenure=pl.col("group") - 2, enbp=pl.col("paid"), test=pl.col("id") % 2)
    portfolio = load(
        book, holdout="test", top={"renewal": {"tenure": "tenure", "enbp": "enbp", "by": ["test"]}}
    )
    assert np.array_equal(np.isnan(portfolio.tenure), portfolio.frame["group"] == "1")
    assert np.array_equal(np.isnan(portfolio.offered.enbp), portfolio.claim_amount == 0)
    assert np.array_equal(portfolio.holdout, portfolio.segments["test"].codes == 1)
    assert portfolio.holdout.sum() == ROWS / 2


@pytest.mark.skipif(not REAL.is_dir(), reason="the real books are not in ../shared/data")
def test_the_french_book_joins_its_claims():
    book = {
        "path": "freMTPL2freq_2017.parquet",
        "id": "IDpol",
        "exposure": "Exposure",
        "claim_count": "ClaimNb",
        "claims": {"path": "freMTPL2sev_2017.parquet", "amount": "ClaimAmount"},
        "factors": ["Region"],
    }
    data = {"portfolio": book, "protected": {"DrivAge": {"bands": [25]}}, "models": {"ours": {"fit": "glm"}}}
    portfolio = load_portfolio(parse_spec(data, REAL))
    assert portfolio.rows == 678_013
    assert (portfolio.facts["orphan_claims"], portfolio.facts["claims_without_amount"]) == (195, 9_116)


QUICK = settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
CELLS = st.sampled_from(
    [None, "", " ", "NaN", "1,5", "£", "x", "Unknown", "1e400", 0, -1, 2**62, 0.5, 1e300, 1e-300, -0.0, True,
     float("nan"), float("inf"), date(2026, 1, 1), b"\xff", b"a", timedelta(1), [1]]
)  # fmt: skip


def assert_sound_or_refused(book, **settings):
    try:
        portfolio = load(book, **settings)
    except InputError as error:
        assert error.problems
        return
    assert np.isfinite([portfolio.exposure, portfolio.premium, portfolio.claim_amount]).all()
    assert min(portfolio.exposure.min(), portfolio.premium.min()) > 0
    assert all(each.codes.max() < each.coding.size for each in portfolio.factors.values())
    assert all(np.bincount(each.codes, minlength=each.size).all() for each in portfolio.attributes.values())
    json.dumps(portfolio.facts, allow_nan=False)


@QUICK
@given(st.sampled_from(BOOK.columns), CELLS, st.sampled_from([1, 200, ROWS]), st.sampled_from(["id", None]))
def test_a_mutated_book_is_sound_or_refused(column, value, rows, id_column):
    start, rest = pl.Series(column, [value] * rows), BOOK[column].slice(rows)
    if rows < ROWS and not (start.dtype.is_nested() or isinstance(value, bytes | timedelta)):
        kind = pl.Float64 if start.dtype.is_numeric() and rest.dtype.is_numeric() else pl.String
        start = pl.concat([start.cast(kind), rest.cast(kind)])
    assert_sound_or_refused(BOOK.head(len(start)).with_columns(start), id=id_column)


@QUICK
@given(
    st.integers(0, 400), st.integers(0, 30), st.lists(st.sampled_from(b'",;\n\r\t\0\xa3\xff 1-'), max_size=4)
)
def test_a_mutated_csv_is_sound_or_refused(tmp_path, at, cut, insert):
    text = BOOK.write_csv().encode()
    (tmp_path / "book.csv").write_bytes(text[:at] + bytes(insert) + text[at + cut :])
    assert_sound_or_refused(tmp_path / "book.csv")
