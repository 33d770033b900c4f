import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from fairaudit import __version__
from fairaudit.files.staging import staged_folder
from tests.runs import cli, small_book, snapshot, write_audit

QUICK = ("--no-pdf", "--only", "renewal")


def test_summary_counts_and_names_the_flags(finished_run):
    summary = (finished_run / "summary.txt").read_text(encoding="utf-8")
    findings = pl.read_csv(finished_run / "pack/tables/findings.csv")
    once = findings.filter(pl.col("same_as").is_null())
    assert f"Findings: {once.filter(status='red').height} red, " in summary
    assert "Red: Factor Job, by Gender" in summary
    assert "Renewals above the ENBP" in summary
    assert str(finished_run / "pack") in summary


def test_the_default_folder_and_a_quiet_log(own_run):
    done = cli("run", "audit.yaml", *QUICK)
    findings = pl.read_csv("packs/audit/tables/findings.csv")
    assert done.stderr == ""
    assert set(findings.filter(reason="not_run")["stage"]) == {
        "outcomes",
        "proxies",
        "sensitivity",
        "correction",
        "pareto",
    }
    assert not Path("packs/audit/evidence.pdf").exists()


def test_users_text_is_printed_as_it_is(tmp_path):
    title = "[bold]A|B[/x] **<b>** {{ x }} $x$ \\ Łŵ"
    spec = write_audit(tmp_path, title=title)
    assert cli("run", spec, *QUICK, "--out", tmp_path / "pack").stdout.startswith(title)


@pytest.mark.parametrize(("level", "status"), [("amber", 3), ("red", 0)])
def test_fail_on_still_writes_the_pack(tmp_path, level, status):
    book = small_book().with_columns(price=pl.when(gender="M").then(430.0).otherwise(400.0))
    spec = write_audit(tmp_path, book, {"claim_count": None, "claim_amount": None})
    options = ["--no-pdf", "--only", "outcomes", "--fail-on", level, "--log", "json"]
    done = cli("run", spec, "--out", tmp_path / "pack", *options, status=status)
    events = {line["event"]: line for line in map(json.loads, done.stderr.splitlines())}
    assert events["done"]["findings"]["amber"] == 1
    assert events["done"]["tripped"] == ("tripped" in events) == bool(status)
    assert "step" in events
    cli("verify", tmp_path / "pack")


def test_a_bad_spec_gives_every_problem_as_json(tmp_path):
    spec = write_audit(tmp_path, sead=1, currency=[])
    done = cli("run", spec, "--out", tmp_path / "pack", "--log", "json", status=2)
    problems = [json.loads(line) for line in done.stderr.splitlines()]
    assert len(problems) == 2
    assert any("seed" in problem["remedy"] for problem in problems)
    assert not (tmp_path / "pack").exists()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--out pack", "--overwrite"),
        ("--out new --export export", "An earlier export"),
        ("--out export --overwrite", "no pack"),
        ("--out summary.txt --overwrite", "is a file"),
        ("--out summary.txt/pack", "is a file"),
        ("--out notes --overwrite", "is no pack"),
        ("--out . --overwrite", "an input"),
        ("--out new --prices new/prices.parquet", "inside --out"),
        ("--out new --export new/export", "inside --out"),
        ("--out new/pack --export new", "inside --export"),
        ("--out new --prices pack/prices.parquet", "inside a pack"),
        ("--out new --prices book.parquet", "an input"),
        ("--out new --prices tariff-notes.csv", "--overwrite"),
        ("--out new --prices prices.xlsx", ".parquet or .csv"),
        ("--out new --export other --only outcomes", "no price to export"),
        ("--out new --only proxys", "proxies"),
    ],
)
def test_bad_outputs_are_refused_before_the_audit(own_run, monkeypatch, options, said):
    monkeypatch.setattr("fairaudit.audit.run_audit", None)
    Path("notes").mkdir()
    Path("notes/minutes.txt").write_text("Signed.")
    Path("tariff-notes.csv").write_text("Mine.")
    before = snapshot(own_run)
    assert said in cli("run", "audit.yaml", "--no-pdf", *options.split(), status=2).stderr
    assert {name: data for name, data in snapshot(own_run).items() if not name.endswith(".lock")} == {
        name: data for name, data in before.items() if not name.endswith(".lock")
    }


def test_prices_may_not_join_the_books_glob(tmp_path):
    spec = write_audit(tmp_path, portfolio={"path": "*.parquet"})
    outputs = ["--out", tmp_path / "pack", "--prices", tmp_path / "prices.parquet"]
    assert "an input" in cli("run", spec, *QUICK, *outputs, status=2).stderr


def test_overwrite_replaces_a_pack_but_not_a_users_file(own_run):
    Path("pack/minutes.txt").write_text("Signed.")
    assert "minutes.txt" in cli("run", "audit.yaml", *QUICK, "--out", "pack", "--overwrite", status=2).stderr
    Path("pack/minutes.txt").unlink()
    cli("run", "audit.yaml", *QUICK, "--out", "pack", "--overwrite")
    assert not Path("pack/tables/pareto.csv").exists()
    cli("verify", "pack")


@pytest.mark.parametrize("file", ["pack/evidence.md", "pack/tables.xlsx", "export/export.json"])
def test_overwrite_keeps_what_someone_has_filled_in(own_run, file):
    Path(file).write_bytes(signed := Path(file).read_bytes() + b" ")
    options = ["--no-pdf", "--out", "pack", "--export", "export", "--overwrite"]
    assert Path(file).name in cli("run", "audit.yaml", *options, status=2).stderr
    assert Path(file).read_bytes() == signed


def test_overwrite_keeps_a_pack_that_was_made_read_only(own_run):
    Path("pack/manifest.json").chmod(0o444)
    assert "read-only" in cli("run", "audit.yaml", *QUICK, "--out", "pack", "--overwrite", status=2).stderr


def test_litter_is_no_part_of_a_pack(own_run):
    for name in (".DS_Store", "tables/._groups.csv", "Desktop.ini", "~$tables.xlsx", ".~lock.tables.xlsx#"):
        Path("pack", name).write_text("view")
    cli("verify", "pack")
    cli("run", "audit.yaml", *QUICK, "--out", "pack", "--overwrite")
    Path("pack/.notes").write_text("Mine.")
    assert "extra: .notes" in cli("verify", "pack", status=3).stdout


def test_apply_replaces_only_its_own_output(own_run):
    apply = ["apply", "export", "book.parquet", "--method", "reweighted", "--out"]
    before = Path("prices.parquet").read_bytes()
    assert "--overwrite" in cli(*apply, "prices.parquet", status=2).stderr
    assert Path("prices.parquet").read_bytes() == before
    cli(*apply, "prices.parquet", "--overwrite")
    cli(*apply, "prices.parquet")
    assert pl.read_parquet("prices.parquet").columns == ["policy", "selected"]


@pytest.mark.parametrize(
    ("arguments", "status"), [("verify pack", 3), ("verify nowhere", 2), ("run --nonsense", 2), ("--help", 0)]
)
def test_a_closed_pipe_keeps_the_exit_status(own_run, arguments, status):
    Path("pack/evidence.md").write_text("Changed.")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fairaudit", *arguments.split()]
    with os.fdopen(writer, "w") as closed:
        assert subprocess.run(command, stdout=closed, stderr=closed, check=False).returncode == status


@pytest.mark.parametrize(("previous", "said"), [("pack", "an input"), ("nowhere", "(previous)")])
def test_the_previous_pack_must_be_readable_and_is_kept(own_run, previous, said):
    spec = write_audit(own_run, previous=previous)
    assert said in cli("run", spec, *QUICK, "--out", "pack", "--overwrite", status=2).stderr
    assert Path("pack/tables/pareto.csv").exists()


@pytest.mark.parametrize(
    ("fault", "said"),
    [(OSError(errno.ENOSPC, "No space left on device"), "free space"), (KeyError("x"), "fault in fairaudit")],
)
def test_a_late_failure_changes_no_output(own_run, monkeypatch, fault, said):
    def fail(*_):
        raise fault

    monkeypatch.setattr("fairaudit.files.manifest.seal", fail)
    before = snapshot(own_run)
    done = cli(
        "run", "audit.yaml", *QUICK, "--out", "pack", "--prices", "prices.parquet", "--overwrite", status=1
    )
    assert said in done.stderr
    assert snapshot(own_run) == before


def test_a_second_run_into_one_folder_is_refused(own_run):
    with staged_folder(own_run / "new", lambda: None):
        assert "Another run" in cli("run", "audit.yaml", *QUICK, "--out", "new", status=2).stderr


def test_a_rerun_gives_the_same_bytes_on_any_number_of_threads(tmp_path):
    spec = write_audit(tmp_path, small_book(4_000), models={"own": {"fit": "gbm"}})
    packs = []
    for threads in ("1", "4"):
        names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS")
        settings = {**os.environ, **dict.fromkeys(names, threads), "PYTHONHASHSEED": threads}
        command = [sys.executable, "-m", "fairaudit", "run", spec, "--out", tmp_path / threads]
        subprocess.run(command, env=settings, check=True, capture_output=True)
        packs.append(snapshot(tmp_path / threads))
    assert "evidence.pdf" in packs[0]
    assert [name for name in packs[0] if packs[0][name] != packs[1][name]] == ["manifest.json"]


@pytest.mark.parametrize(
    "arguments", [["--help"], ["run", "absent.yaml"], ["check", "absent.yaml"], ["schema"]]
)
def test_help_and_a_bad_spec_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "fairaudit", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "rich", "jinja2", "filelock"}


def test_version_and_schema():
    assert cli("--version").stdout == f"fairaudit {__version__}\n"
    assert "portfolio" in json.loads(cli("schema").stdout)["properties"]
