"""`--prices`, `--export` and `apply`."""

import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fairaudit
from fairaudit.export.apply import apply_export
from fairaudit.export.record import read_export
from fairaudit.export.rows import write_rows
from tests.runs import RARE, TARIFF, cli, small_book, snapshot, write_audit


def test_prices_keep_the_files_rows(finished_run):
    book, prices = (pl.read_parquet(finished_run / f"{name}.parquet") for name in ("book", "prices"))
    methods = pl.read_csv(finished_run / "pack/tables/corrections.csv")["method"]
    assert {*methods, "tariff", "own", "selected", "sensitivity_gender"} <= set(prices.columns)
    assert prices["policy"].equals(book["policy"])
    assert set(prices.drop("policy", "enbp_excess", "enbp_breach").row(7)) == {None}
    audited = book["exposure"] > 0
    assert prices["current"].filter(audited).equals(book["price"].filter(audited))
    breach = pl.when(book["tenure"] > 0).then(pl.col("premium") > pl.col("enbp"))
    assert prices["enbp_breach"].equals(book.select(breach).to_series())
    assert prices["enbp_breach"].any()


def test_with_no_pick_selected_is_null_and_batches_join_up(tmp_path, monkeypatch):
    spec = write_audit(tmp_path, portfolio={"id": None, "filter": "age > 30"})
    done = fairaudit.run(spec, only=["renewal"])
    monkeypatch.setattr("fairaudit.stats.arrays.CHUNK", 300)
    prices = done.prices()
    assert prices["selected"].null_count() == 2_000
    assert prices["current"].equals(
        small_book().select(pl.when(pl.col("age") > 30).then("price")).to_series()
    )
    for name, read in (("p.parquet", pl.read_parquet), ("p.csv", pl.read_csv)):
        write_rows(prices.iter_slices(300), tmp_path / name)
        assert read(tmp_path / name)["current"].equals(prices["current"])


def assert_at_the_packs_distance(folder, prices, distances):
    book = pl.read_parquet(folder / "book.parquet")
    book.drop("gender", "origin", "count", "amount", "exposure").write_parquet(folder / "new.parquet")
    assert read_export(folder / "export").methods == distances["method"].to_list()
    for method, mean in distances.select("method", "mean").rows():
        quotes = apply_export(folder / "export", folder / "new.parquet", method).prices
        assert quotes["policy"].equals(book["policy"])
        assert (quotes["selected"] / prices[method] - 1).abs().mean() == pytest.approx(mean, abs=1e-9), method


def test_apply_is_as_far_from_the_pack_as_the_pack_says(own_run):
    distances = pl.read_csv("pack/tables/export_distance.csv")
    assert "selected" in distances["method"]
    assert_at_the_packs_distance(own_run, pl.read_parquet("prices.parquet"), distances)


def test_fitted_models_products_and_blends_are_exported(tmp_path):
    models = {
        "mix": {"blend": {"cost": 0.7, "tariff": 0.3}},
        "cost": {"product": ["frequency", "severity"]},
        "frequency": {"fit": "gbm", "predicts": "frequency"},
        "severity": {"fit": "glm", "predicts": "severity"},
        "tariff": {"rating_table": "tariff.csv"},
    }
    done = fairaudit.run(write_audit(tmp_path, models=models), export=tmp_path / "export")
    (tmp_path / "tariff.csv").unlink()
    assert_at_the_packs_distance(tmp_path, done.prices(), done.tables["export_distance"])


@pytest.mark.parametrize("attributes", [["gender"], ["gender", "origin"]])
@pytest.mark.parametrize("rated", [False, True])
def test_twins_get_one_price_from_every_blind_correction(tmp_path, attributes, rated):
    first = small_book(1_500)
    other = {"gender": {"M": "F", "F": "M"}, "origin": {"A": "B", "B": "A"}}
    twins = first.head(300).with_columns(
        pl.col("policy") + "-twin", *(pl.col(name).replace(other[name]) for name in attributes)
    )
    spec = write_audit(
        tmp_path,
        pl.concat([first, twins]),
        {"factors": ["job", "zone", "age", *attributes[:rated]]},
        protected={name: {} for name in attributes},
        models={"current": {"rating_table": "tariff.csv"}},
    )
    (tmp_path / "tariff.csv").write_text(TARIFF + "gender,F,,,1\ngender,M,,,1.2\n" * rated)
    done = fairaudit.run(spec, prices=tmp_path / "prices.parquet", export=tmp_path / "export")
    prices = pl.read_parquet(tmp_path / "prices.parquet")
    assert prices["current"].head(300).equals(prices["current"].tail(300)) != rated
    blind = done.tables["corrections"].filter(~pl.col("needs_protected"), pl.col("method") != "current")[
        "method"
    ]
    assert {"discrimination_free", "marginal", "kl_cell", "kl_book", "reweighted", "selected"} <= set(blind)
    pl.read_parquet(tmp_path / "book.parquet").drop(attributes).write_parquet(tmp_path / "blind.parquet")
    for method in blind:
        applied, unaware = (
            apply_export(tmp_path / "export", tmp_path / name, method).prices["selected"]
            for name in ("book.parquet", "blind.parquet")
        )
        assert applied.equals(unaware)
        for price in (prices[method], applied):
            np.testing.assert_allclose(price.head(300), price.tail(300), rtol=1e-12, err_msg=method)


def test_an_export_holds_no_id_and_nothing_of_a_rare_level(finished_run):
    export, text = read_export(finished_run / "export"), (finished_run / "export/export.json").read_text()
    assert RARE not in text
    assert "POL00" not in text
    tables = [file.read_text() for file in (finished_run / "export/tables").rglob("*.csv")]
    assert len(tables) == len(export.methods)
    assert not any(RARE in table for table in tables)


def test_apply_reads_csv_in_any_case_and_counts_unseen_levels(own_run):
    Path("new.csv").write_text(
        "JOB,zone,age,price\nclerk,city,40,9\n CLERK ,City,40,9\npilot,moon,40,9\ncook,sun,40,9\n"
    )
    done = cli("apply", "export", "new.csv", "--out", "out.csv", "--method", "reweighted")
    prices = pl.read_csv("out.csv")["selected"]
    assert prices[0] == prices[1] != prices[2] == prices[3]
    assert "They get its default" in done.stderr
    assert "zone 2" in done.stderr


@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        (lambda book: book.drop("price"), "--method marginal", "'price'"),
        (lambda book: book.with_columns(price=None), "--method marginal", "data row 1"),
        (lambda book: book.with_columns(age=pl.lit("old")), "--method reweighted", "age"),
        (lambda book: book.clear(), "", "no rows"),
        (lambda book: book, "--method transport", "needs a protected attribute"),
        (lambda book: book, "--method margnal", "'marginal'"),
        (lambda book: book, "--out new.parquet", "an input"),
        (lambda book: book, "--out export/out.csv", "an input"),
    ],
)
def test_apply_refuses_and_writes_nothing(own_run, change, options, said):
    change(small_book(50)).write_parquet("new.parquet")
    before = snapshot(own_run)
    assert (
        said in cli("apply", "export", "new.parquet", "--out", "out.csv", *options.split(), status=2).stderr
    )
    assert snapshot(own_run) == before


def test_an_altered_export_is_refused(own_run):
    stored = json.loads(Path("export/export.json").read_bytes())
    Path("export/export.json").write_text(json.dumps({**stored, "id": None}))
    assert "changed" in cli("apply", "export", "book.parquet", "--out", "out.csv", status=2).stderr
    assert "no export" in cli("apply", "pack", "book.parquet", "--out", "out.csv", status=2).stderr


def test_a_pick_that_needs_an_attribute_is_not_exported(tmp_path):
    done = fairaudit.run(
        write_audit(tmp_path, pareto={"candidates": ["transport"]}), export=tmp_path / "export"
    )
    assert "needs a protected attribute" in done.warnings[0]
    said = cli("apply", tmp_path / "export", "unread.csv", "--out", tmp_path / "out.csv", status=2).stderr
    assert "needs a protected attribute" in said
    assert "'marginal'" in said


def test_a_pickle_is_refused_before_it_is_opened(tmp_path, monkeypatch):
    spec = write_audit(tmp_path, models={"current": {"sklearn": "model.pkl"}})
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(None))
    monkeypatch.chdir(tmp_path)
    assert "never holds" in cli("run", spec, "--allow-pickle", "--export", "export", status=2).stderr
    assert "--allow-pickle" in cli("run", spec, "--no-pdf", status=2).stderr
