"""`init`, `check` and `demo`."""

import re
from pathlib import Path

import polars as pl
import pytest

import fairaudit
from fairaudit.commands.check import check_run
from fairaudit.commands.demo import copy_sample
from fairaudit.render.press import open_press
from tests.runs import cli, small_book, write_audit

NO_CLAIMS = {"claim_count": None, "claim_amount": None}
# These rest on a fit, so `check` cannot foresee them.
FITTED = {"no_candidates", "no_red_factor", "all_red", "not_identified", "no_identified_attribute"}


def test_init_never_overwrites(own_run):
    cli("init", "book.parquet")
    assert "guess" in Path("spec.yaml").read_text()
    Path("spec.yaml").write_text("mine")
    assert "--out" in cli("init", "book.parquet", status=2).stderr
    assert Path("spec.yaml").read_text() == "mine"


def test_init_elsewhere_writes_a_spec_that_checks(own_run):
    cli("init", "book.parquet", "--out", "specs/draft.yaml")
    assert "No problem found" in cli("check", "specs/draft.yaml", "--no-pdf").stdout


def test_check_gives_every_problem(tmp_path):
    spec = write_audit(tmp_path, portfolio={"factors": ["jobs", "zones"]}, previous="gone")
    said = cli("check", spec, status=2).stderr
    assert all(part in said for part in ("'job'", "'zone'", "(previous)"))


def test_check_scores_the_models(tmp_path):
    spec = write_audit(tmp_path, models={"current": {"rating_table": "tariff.csv", "check_column": "price"}})
    assert "differ from column 'price'" in cli("check", spec, status=2).stderr


def test_check_says_in_words_what_will_not_be_tested(tmp_path):
    said = cli("check", write_audit(tmp_path, portfolio=NO_CLAIMS), "--no-pdf").stdout
    assert re.search("Not tested: .*Claims against price.* There are no claims", said)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"portfolio": NO_CLAIMS, "renewal": {"tenure": "tenure"}},
        {"portfolio": {"filter": "count = 0 OR policy < 'POL000020'"}},
        {"portfolio": {"factors": ["gender"]}},
        {
            "models": {
                "own": {"fit": "glm"},
                "mix": {"blend": {"own": 0.5, "p": 0.5}},
                "p": {"column": "price"},
            }
        },
        {"protected": {"age": {"bands": [40], "permitted": "Claims."}}},
        {"protected": {"gender": {}, "origin": {}}, "models": {"t": {"rating_table": "tariff.csv"}}},
        {"portfolio": {"premium": "premium"}, "renewal": {"tenure": "tenure", "new_business_tenure": None}},
    ],
)
def test_check_agrees_with_the_run(tmp_path, monkeypatch, keys):
    done = fairaudit.run(write_audit(tmp_path, small_book(1_000), **keys))
    monkeypatch.setattr("fairaudit.fitting.learner.fit_additive", None)
    with open_press(done.spec, False) as press:
        findings = check_run(done.spec, press, False).findings
    foreseen = set(findings["stage", "check", "attribute", "subject", "reason"].rows())
    rows = done.findings.filter(pl.col("status") == "not_tested")
    # Either way a column cannot be flipped; the run adds whether it follows the attribute.
    rows = rows.with_columns(pl.col("reason").replace("column_follows", "column_not_flipped"))
    untested = set(rows.select("stage", "check", "attribute", "subject", "reason").rows())
    assert foreseen <= untested
    assert {row[-1] for row in untested - foreseen} <= FITTED


def test_demo_writes_a_spec_and_its_pack(tmp_path):
    assert "Red" in cli("demo", tmp_path, "--book", "home", "--no-pdf").stdout
    assert "Inputs that match: 1 of 1" in cli("verify", tmp_path / "packs/home").stdout
    assert "--overwrite" in cli("demo", tmp_path, "--book", "home", status=2).stderr


def test_the_motor_sample_is_whole_in_its_new_folder(tmp_path):
    assert "50,000 of 50,000" in cli("check", copy_sample("motor", tmp_path), "--no-pdf").stdout


def test_demo_keeps_a_users_file(tmp_path):
    (tmp_path / "motor.yaml").write_text("mine")
    assert "motor.yaml" in cli("demo", tmp_path, "--overwrite", status=2).stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
