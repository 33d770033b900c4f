"""The pack's data files, `verify` and `select`."""

import csv
import io
import json
import runpy
from dataclasses import replace
from datetime import date
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fairaudit.files.manifest import read_manifest, seal
from fairaudit.pack.stored import read_review, tidy
from fairaudit.pack.tables import as_csv, as_workbook
from fairaudit.results.records import AuditResult
from fairaudit.results.tables import TABLES
from fairaudit.review.select import select
from tests.runs import cli, small_book, snapshot


def test_each_format_holds_the_same_figures(finished_run):
    pack = finished_run / "pack"
    tables, workbook = read_review(pack).result.tables, openpyxl.load_workbook(pack / "tables.xlsx")
    assert workbook.sheetnames == list(tables)
    for name, rows in tables.items():
        assert pl.read_csv(pack / f"tables/{name}.csv", schema=rows.schema).equals(rows), name
        header, *cells = workbook[name].values
        assert list(header) == rows.columns
        assert_frame_equal(pl.DataFrame(cells, rows.schema, orient="row"), rows, rel_tol=1e-14, abs_tol=0)
    for name, rows in tables.items():
        core = TABLES[name].core.removeprefix("weight_* ").split()
        assert [c for c in rows.columns if not c.startswith("weight_")][: len(core)] == core


def test_the_manuals_tables_are_those_declared():
    docs = Path(__file__).parents[2] / "docs"
    page = runpy.run_path(str(docs / "make_tables.py"))["page"]()
    assert (docs / "tables.md").read_text(encoding="utf-8") == page, "Run: python docs/make_tables.py"


def test_a_pack_holds_no_policy_id_or_machine_path(finished_run):
    files = snapshot(finished_run / "pack")
    assert not [
        name for name, data in files.items() if b"POL00" in data or bytes(finished_run.parent) in data
    ]
    assert b"path: ../book.parquet" in files["spec.yaml"]


def test_text_stays_text_and_numbers_stay_numbers():
    labels = ["=1+1", "+A1", "-2+3", "@x", "\t=1", " =1", "-1", "007", "http://x.example", "A|B", "Łŵ"]
    rows = pl.DataFrame({"level": labels, "value": -1.5})
    written = list(csv.reader(io.StringIO(as_csv(rows).decode())))[1:]
    assert written == [[f"'{label}" if n < 6 else label, "-1.5"] for n, label in enumerate(labels)]
    sheet = openpyxl.load_workbook(io.BytesIO(as_workbook({"levels": rows}, date(2026, 1, 1)))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(label, "s") for label in labels]


def test_what_is_not_finite_is_stored_as_null():
    result = tidy(
        AuditResult(
            {"pick": pl.DataFrame({"value": [1.0, float("nan"), float("inf")]})}, {"f": [float("nan")]}
        )
    )
    assert (result.tables["pick"]["value"].to_list(), result.facts) == ([1.0, None, None], {"f": [None]})


def test_verify_names_each_difference(own_run):
    Path("pack/evidence.md").write_text("All green.")
    Path("pack/tables/groups.csv").unlink()
    Path("pack/figures/new.svg").touch()
    small_book(seed=2).write_parquet("book.parquet")
    said = cli("verify", "pack", "--recompute", status=3).stdout
    for line in ("changed: evidence.md", "missing: tables/groups.csv", "extra: figures/new.svg"):
        assert line in said
    assert "changed input: ../book.parquet" in said


def test_an_archived_pack_verifies_without_its_book(own_run):
    Path("book.parquet").unlink()
    assert "not checked: ../book.parquet" in cli("verify", "pack").stdout
    assert "book.parquet" in cli("verify", "pack", "--recompute", status=2).stderr


def test_a_moved_pack_recomputes(own_run):
    before = snapshot(own_run)
    assert "every figure again" in cli("verify", "pack", "--recompute").stdout
    assert snapshot(own_run) == before


def test_recompute_finds_an_edit_that_was_sealed_again(own_run):
    cli("run", "audit.yaml", "--no-pdf", "--only", "outcomes", "--out", "new")
    stored = json.loads(Path("new/results.json").read_bytes())
    stored["tables"]["groups"][1]["price_ratio"] *= 1 + 1e-7
    Path("new/results.json").write_text(json.dumps(stored))
    Path("new/tables/findings.csv").write_text("status\ngreen\n")
    seal(Path("new"), read_manifest(Path("new")))
    cli("verify", "new")
    said = cli("verify", "new", "--recompute", status=3).stdout
    assert "groups, row 2, price_ratio" in said
    assert "findings.csv does not match" in said


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "There is no"),
        ("{", "cannot be read"),
        ("[]", "not written by"),
        ('{"format": 2}', "later"),
        ('{"format": 1}', "damaged"),
    ],
)
def test_what_is_not_a_pack_is_refused(tmp_path, content, said):
    for name in ("manifest.json", "results.json") if content else ():
        (tmp_path / name).write_text(content)
    for command in (["verify"], ["select", "--weights", "1,1,1"], ["compare", tmp_path]):
        assert said in cli(*command, tmp_path, status=2).stderr


def test_select_picks_again_and_changes_nothing(own_run):
    result, before = read_review(Path("pack")).result, snapshot(own_run)
    front = result.tables["pareto"]
    assert select(result, [5, 3, 2], "").pick == pytest.approx(front.filter("selected").row(0, named=True))
    assert select(result, [1, 0, 0], "").pick["gini"] == front["gini"].max()
    assert select(result, [0, 1, 0], "").pick["group_unfairness"] == front["group_unfairness"].min()
    assert "the same blend" in cli("select", "pack", "--weights", "0.5,0.3,0.2").stdout
    assert snapshot(own_run) == before


def test_select_gives_no_weight_to_an_objective_that_does_not_separate(finished_run):
    result = read_review(finished_run / "pack").result
    topsis = result.tables["topsis"].with_columns(separates=pl.col("objective") != "accuracy")
    chosen = select(replace(result, tables={**result.tables, "topsis": topsis}), [99, 1, 0], "")
    assert chosen.idle == ["accuracy"]
    assert chosen.pick["group_unfairness"] == result.tables["pareto"]["group_unfairness"].min()


@pytest.mark.parametrize("weights", ["1,1", "1,1,1,1", "a,b,c", "0,0,0", "1,-1,1", "1,nan,1", "inf,1,1", ""])
def test_select_refuses_bad_weights(finished_run, weights):
    assert "--weights" in cli("select", finished_run / "pack", f"--weights={weights}", status=2).stderr
