import shutil

import polars as pl
import pytest

from tests.runs import cli, small_book, write_audit


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A folder with book.parquet, audit.yaml, pack, export and prices.parquet. Not to be changed."""
    folder = tmp_path_factory.mktemp("run")
    set_aside = pl.when(pl.int_range(pl.len()) == 7).then(0.0).otherwise("exposure")
    spec = write_audit(
        folder,
        small_book().with_columns(exposure=set_aside),
        {"premium": "premium"},
        protected={"gender": {"reference": "F"}, "origin": {}},
        models={
            "current": {"column": "price"},
            "tariff": {"rating_table": "tariff.csv"},
            "own": {"fit": "glm"},
        },
        renewal={"tenure": "tenure", "enbp": "enbp"},
    )
    outputs = ["--out", folder / "pack", "--prices", folder / "prices.parquet", "--export", folder / "export"]
    (folder / "summary.txt").write_bytes(cli("run", spec, "--no-pdf", *outputs).stdout.encode())
    return folder


@pytest.fixture
def own_run(finished_run, tmp_path, monkeypatch):
    """A copy of that folder to change, as the current folder."""
    shutil.copytree(finished_run, tmp_path / "run")
    monkeypatch.chdir(tmp_path / "run")
    return tmp_path / "run"
