"""The exported tables, given back as a model, are the pack's prices."""

import numpy as np
import openpyxl
import polars as pl
import pytest
from pytest import approx

import fairaudit
from benchmarks.tabled_books import AGES, Market, corrected, gap
from fairaudit.export.apply import apply_export
from fairaudit.models.load import load_model
from fairaudit.spec.schema import ModelSpec

MARKET = Market()
BOOK = MARKET.draw(8_000)
REMEDY = {"targets": {"sex": 0.02, "origin": 0.03}}
YOUNG_BUILDERS = "age,,,25,job,J5,,,1.3"


def exported(folder, spec, book=BOOK):
    done = fairaudit.run(spec, book, only=["correction"], export=folder / "export")
    return done, done.prices(), folder / "export/tables"


def priced(file, book=BOOK):
    return load_model(ModelSpec(rating_table=file), book.columns, "here").predict(book)


def applied(folder, method, book=BOOK):
    book.drop("sex", "origin").write_parquet(folder / "new.parquet")
    return apply_export(folder / "export", folder / "new.parquet", method).prices["selected"].to_numpy()


def same(first, second):
    np.testing.assert_allclose(first, second, rtol=1e-9)


def test_a_tariff_given_back_gives_the_packs_prices_and_meets_its_targets(tmp_path):
    spec = MARKET.spec(tmp_path, YOUNG_BUILDERS, remedy=REMEDY, scenarios={"no job": {"drop": ["job"]}})
    _, prices, tables = exported(tmp_path, spec)
    for method in ("least_change", "no job"):
        same(priced(tables / method / "tariff.csv"), prices[method])
        same(priced(tables / method / "adjustments.csv") * prices["current"].to_numpy(), prices[method])
        same(applied(tmp_path, method), prices[method])
    assert (
        BOOK.with_columns(new=prices["no job"]).group_by("area", "age").agg(pl.col("new").std())["new"].max()
        < 1e-9
    )
    sheets = openpyxl.load_workbook(tables / "least_change/changes.xlsx")
    assert sheets.sheetnames == ["Base", "job", "area"]
    assert [cell.value for cell in sheets["job"][2]][:2] == ["J0", approx(MARKET.job[0])]

    spec["models"]["current"]["rating_table"] = str(tables / "least_change/tariff.csv")
    again, repriced = corrected(spec, BOOK, tmp_path)
    gaps = again.result.findings.filter(check="price_gap")
    assert all(
        abs(value - 1) <= REMEDY["targets"][name] for name, value in gaps.select("attribute", "value").rows()
    )
    same(repriced["least_change"], prices["least_change"])


def test_a_table_that_rates_on_sex_stops_doing_so(tmp_path):
    more = "sex,F,,,,,,,1\nsex,M,,,,,,,1.1\nage,,,25,sex,M,,,1.2"
    _, prices, tables = exported(tmp_path, MARKET.spec(tmp_path, more, remedy=REMEDY))
    flipped = BOOK.with_columns(pl.col("sex").replace({"M": "F", "F": "M"}))
    same(priced(tables / "least_change/tariff.csv", flipped), prices["least_change"])
    same(
        priced(tables / "least_change/adjustments.csv") * prices["current"].to_numpy(), prices["least_change"]
    )
    same(applied(tmp_path, "least_change"), prices["least_change"])
    assert abs(gap(BOOK, prices["least_change"], "sex")) <= 0.02


def test_a_workbook_comes_back_as_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Base"
    book.active.append(["Base rate", 300])
    levels = {"job": zip(np.char.add("J", np.arange(6).astype(str)), MARKET.job, strict=True)}
    levels["area"] = zip(np.char.add("A", np.arange(8).astype(str)), MARKET.area, strict=True)
    levels["age"] = zip(["Under 25", "25-49", "50+"], AGES.values(), strict=True)
    for name, rows in levels.items():
        sheet = book.create_sheet(name)
        for row in (("Level", "Relativity"), *((str(level), float(value)) for level, value in rows)):
            sheet.append(row)
    book.save(tmp_path / "rates.xlsx")
    keys = {"models": {"current": {"rating_table": str(tmp_path / "rates.xlsx")}}}
    spec = MARKET.spec(tmp_path, scenarios={"older": {"merge": {"age": [["25-49", "50+"]]}}}, **keys)
    _, prices, tables = exported(tmp_path, spec)
    assert openpyxl.load_workbook(tables / "older/tariff.xlsx").sheetnames == book.sheetnames
    for method in ("least_change", "older"):
        for file in ("tariff.xlsx", "tariff.csv"):
            same(priced(tables / method / file), prices[method])


@pytest.mark.parametrize("kind", ["column", "perils", "boosted"])
def test_a_price_that_is_no_table_is_adjusted_by_one(tmp_path, kind):
    book = BOOK.with_columns(pl.col("job").replace({"J0": "=1+1"})) if kind == "column" else BOOK
    spec = MARKET.spec(tmp_path, remedy=REMEDY)
    if kind == "perils":
        (tmp_path / "glass.csv").write_text("factor,from,to,relativity\nbase,,,40\nage,,40,1.2\nage,40,,1\n")
        parts = {"damage": spec["models"]["current"], "glass": {"rating_table": str(tmp_path / "glass.csv")}}
        spec["models"] = {"current": {"sum": list(parts)}, **parts}
    elif kind == "boosted":
        import lightgbm

        rows = book.select(pl.col("job", "area").cast(pl.Categorical), "age").to_pandas()
        model = lightgbm.LGBMRegressor(
            objective="gamma", n_estimators=30, learning_rate=0.3, verbosity=-1, n_jobs=1
        )
        model.fit(rows, book["price"].to_numpy()).booster_.save_model(tmp_path / "model.txt")
        spec["models"] = {"current": {"lightgbm": str(tmp_path / "model.txt")}}
    else:
        spec["models"] = {"current": {"column": "price"}}
    _, prices, tables = exported(tmp_path, spec, book)
    same(
        priced(tables / "least_change/adjustments.csv", book) * prices["current"].to_numpy(),
        prices["least_change"],
    )
    same(applied(tmp_path, "least_change", book), prices["least_change"])
    assert not (tables / "least_change/tariff.csv").exists()
    assert ",=1+1" not in (tables / "least_change/adjustments.csv").read_text()
    for name, target in REMEDY["targets"].items():
        assert target - 0.005 < gap(book, prices["least_change"], name) <= target


def test_a_loading_in_the_premium_is_taken_out_of_the_premium(tmp_path):
    loading = pl.when(pl.col("job").is_in(["J4", "J5"])).then(1.6).otherwise(1.3)
    book = BOOK.with_columns(premium=pl.col("price") * loading)
    done, prices, tables = exported(tmp_path, MARKET.spec(tmp_path, portfolio={"premium": "premium"}), book)
    new = prices["least_change_loading"]
    assert (1 + gap(book, new, "sex")) / (1 + gap(book, book["price"], "sex")) == approx(1.018, abs=0.002)
    assert set(done.tables["relativities"].filter(method="least_change_loading")["factor"]) == {"job"}
    same(priced(tables / "least_change_loading/adjustments.csv") * book["premium"].to_numpy(), new)
    same(applied(tmp_path, "least_change_loading", book), new)
    assert done.tables["loading_ladder"].filter(attribute="sex").height == 4
