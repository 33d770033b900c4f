"""From a file to a pack: real books, books as people save them, and input that is odd or wrong."""

import copy
import json
from functools import reduce
from operator import getitem
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import fairaudit
from fairaudit.commands.demo import copy_sample
from fairaudit.pack.stored import read_review
from tests.runs import TARIFF, cli, small_book, small_spec, snapshot, write_audit

REAL_BOOKS = Path(__file__).parents[2] / "shared/data/books"
SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.mark.skipif(not REAL_BOOKS.is_dir(), reason="The real books are not beside the repository.")
@pytest.mark.parametrize("name", ["ausprivauto0405", "beMTPL97", "eudirectlapse", "freMTPL2freq_2017"])
def test_init_then_run_on_a_real_book(tmp_path, name):
    book = REAL_BOOKS / f"{name}.parquet"
    cli("init", book, "--out", tmp_path / "spec.yaml")
    cli("run", tmp_path / "spec.yaml", "--no-pdf", "--out", tmp_path / "pack")
    result = read_review(tmp_path / "pack").result
    assert result.facts["rows"] >= 0.99 * pl.scan_parquet(book).select(pl.len()).collect().item()
    assert result.findings.filter(check="price_gap")["value"].is_between(0.2, 5).all(ignore_nulls=False)
    assert result.tables["proxies"].height > 0
    assert_sound(result.findings)


def test_the_sample_as_csv_and_xlsx_gives_the_clean_figures(tmp_path):
    spec = copy_sample("motor", tmp_path)
    book, text = pl.read_parquet(tmp_path / "motor.parquet").head(3_000), spec.read_text()
    book.write_parquet(tmp_path / "motor.parquet")
    body = book.write_csv(separator=";", decimal_comma=True)
    (tmp_path / "motor.csv").write_text(f"Motor extract £\nRun on 1 July\n\n{body}", encoding="cp1252")
    with xlsxwriter.Workbook(tmp_path / "motor.xlsx") as workbook:
        (sheet := workbook.add_worksheet()).write(0, 0, "Motor extract")
        book.write_excel(workbook, sheet, position="A3")
    runs = {}
    for suffix in ("parquet", "csv", "xlsx"):
        spec.write_text(text.replace("motor.parquet", f"motor.{suffix}"))
        runs[suffix] = fairaudit.run(spec).tables
    for name, clean in runs.pop("parquet").items():
        for saved in runs.values():
            assert_frame_equal(saved[name], clean, check_exact=True)


def assert_sound(findings):
    green = findings.filter(status="green")
    assert green.drop_nulls(["value", "low", "high"]).height == green.height


def assert_pack_or_refusal(spec):
    pack = spec.with_name("pack")
    done = cli("run", spec, "--no-pdf", "--out", pack, "--export", spec.with_name("export"), status=(0, 2))
    assert pack.exists() == (done.exit_code == 0)
    if done.exit_code:
        assert done.stderr.strip()
        return
    assert_sound(read_review(pack).result.findings)
    for name, data in snapshot(pack).items():
        assert b"POL00" not in data, name
        assert bytes(spec.parent) not in data, name
    assert not {"nan", "inf"} & set((pack / "evidence.md").read_text(encoding="utf-8").split())


ROW = pl.int_range(pl.len())
ODDITIES = {
    "no claims": {"count": 0, "amount": 0.0},
    "one claim": {"count": (ROW == 0).cast(int), "amount": (ROW == 0) * 900.0},
    "one huge claim": {"count": pl.col("count") + (ROW == 0), "amount": pl.col("amount") + (ROW == 0) * 1e9},
    "all claim alike": {"count": 1, "amount": 400.0},
    "recoveries": {"amount": pl.when(ROW % 3 == 0).then(-pl.col("amount")).otherwise("amount")},
    "claims in one group": {name: pl.col(name) * (pl.col("gender") == "M") for name in ("count", "amount")},
    "constant price": {"price": 400.0, "premium": 500.0},
    "missing prices": {"price": pl.when(ROW % 200 == 199).then(float("nan")).otherwise("price")},
    "no prices": {"price": float("nan")},
    "null factor": {"zone": pl.lit(None, pl.String)},
    "null number": {"age": pl.lit(None, pl.Float64)},
    "constant factors": {"job": pl.lit("clerk"), "zone": pl.lit("city"), "age": 40},
    "a level a row": {"zone": ROW.cast(pl.String) + "z"},
    "perfect proxy": {"zone": pl.col("gender")},
    "tiny group": {"gender": pl.when(ROW < 3).then(pl.lit("X")).otherwise("gender")},
    "tiny reference": {"gender": pl.when(ROW < 3).then(pl.lit("F")).otherwise(pl.lit("M"))},
    "one group": {"origin": pl.lit("A")},
    "twin attributes": {"origin": pl.col("gender")},
    "mostly unknown": {"origin": pl.when(ROW % 20 == 0).then("origin")},
    "only renewals": {"tenure": pl.col("tenure") + 1},
    "only new business": {"tenure": 0},
    "no tenure": {"tenure": pl.lit(None, pl.Float64)},
    "no enbp": {"enbp": pl.lit(None, pl.Float64)},
    "few policies": {"policy": "POL00" + (ROW % 12).cast(pl.String)},
}
FULL = {
    "protected": {"gender": {"reference": "F"}, "origin": {}},
    "renewal": {"tenure": "tenure", "enbp": "enbp"},
}


@settings(SEEDED, max_examples=20)
@given(
    rows=st.sampled_from([400, 60, 25, 11, 2, 1]),
    oddities=st.lists(st.sampled_from(list(ODDITIES)), min_size=1, max_size=3, unique=True),
    factors=st.sampled_from([["job", "zone", "age"], ["zone"], ["age", "gender"]]),
    model=st.sampled_from([{"column": "price"}, {"fit": "gbm"}, {"rating_table": "tariff.csv"}]),
    measure=st.sampled_from(["mean", "es"]),
)
def test_odd_books(tmp_path_factory, rows, oddities, factors, model, measure):
    book = small_book(400).head(rows)
    for name in oddities:
        book = book.with_columns(**ODDITIES[name])
    keys = {**FULL, "models": {"current": model}, "sensitivity": {"principle": {"measure": measure}}}
    portfolio = {"premium": "premium", "factors": factors}
    assert_pack_or_refusal(write_audit(tmp_path_factory.mktemp("book"), book, portfolio, **keys))


def keys_of(section, key=()):
    for name, value in section.items() if isinstance(section, dict) else enumerate(section):
        yield (*key, name)
        if isinstance(value, dict | list):
            yield from keys_of(value, (*key, name))


SPEC = small_spec(
    {"premium": "premium", "expected_cost": "price", "categorical": ["zone"], "filter": "age > 0"},
    protected={
        "gender": {"reference": "F", "controls": ["zone"]},
        "age": {"bands": [30, 60], "cluster": "zone"},
    },
    models={"current": {"rating_table": "tariff.csv", "predicts": "cost"}, "rival": {"column": "price"}},
    renewal={"tenure": "tenure", "enbp": "enbp", "by": ["zone"], "new_business_tenure": 0},
    sensitivity={"principle": {"measure": "es", "alpha": 0.9, "loading": 0.1}, "segments": ["job"]},
    correction={"priorities": {"gender": 1, "age": 1}},
    pareto={
        "population": 8,
        "generations": 2,
        "candidates": ["current", "rival", "marginal"],
        "weights": {"accuracy": 1, "group": 1, "lipschitz": 1},
    },
    thresholds={"price_gap": {"amber": 0.05, "red": 0.1}},
    justifications={"job": {"reason": "Risk.", "review_by": "2027-01-01"}},
)
DROPPED = object()
COLUMNS = ["age", "gender", "zone", "price", "exposure", "count", "tenure"]
VALUES = [DROPPED, None, *COLUMNS, 0, 1, -1, 1e-9, 1e300, True, "", "*", "frequency", [], {}, ["job"], "\0"]


@settings(SEEDED, max_examples=25)
@given(key=st.sampled_from(list(keys_of(SPEC))), value=st.sampled_from(VALUES))
def test_mutated_specs(tmp_path_factory, key, value):
    spec, file = copy.deepcopy(SPEC), write_audit(tmp_path_factory.mktemp("spec"), small_book(300))
    section = reduce(getitem, key[:-1], spec)
    if value is DROPPED:
        del section[key[-1]]
    else:
        section[key[-1]] = value
    file.write_text(json.dumps(spec))
    assert_pack_or_refusal(file)


CELLS = ["", "0", "-1", "1e308", "1e-300", "nan", "base", "job", "age", "gender", "clerk", "30", '"', "a,b"]


@settings(SEEDED, max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 4), st.sampled_from(CELLS)), min_size=1, max_size=2)
)
def test_mutated_rating_tables(tmp_path_factory, edits):
    models = {"current": {"rating_table": "tariff.csv"}}
    spec = write_audit(tmp_path_factory.mktemp("table"), small_book(300), models=models)
    rows = [line.split(",") for line in TARIFF.splitlines()]
    for row, column, cell in edits:
        rows[row][column] = cell
    spec.with_name("tariff.csv").write_text("\n".join(map(",".join, rows)))
    assert_pack_or_refusal(spec)
