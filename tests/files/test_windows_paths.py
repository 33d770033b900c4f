"""Packs and exports that were saved on Windows, with backslashes in their paths."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from fairaudit.files.manifest import read_manifest, seal
from fairaudit.spec.loader import load_spec
from tests.runs import cli

FORMAT_1 = Path(__file__).parents[1] / "format_1"


def as_on_windows(file, ours, theirs):
    text = file.read_text(encoding="utf-8")
    assert ours in text
    file.write_text(text.replace(ours, theirs), encoding="utf-8")
    seal(file.parent, read_manifest(file.parent))


def test_a_packs_spec_finds_its_inputs(tmp_path):
    copy = shutil.copytree(FORMAT_1, tmp_path.resolve() / "copy")
    as_on_windows(copy / "pack/spec.yaml", "../", "..\\")
    assert load_spec(copy / "pack/spec.yaml", need_files=False).portfolio.path == copy / "book.parquet"


def test_an_export_finds_its_models(tmp_path):
    export = shutil.copytree(FORMAT_1 / "export", tmp_path / "export")
    as_on_windows(export / "export.json", "models/", "models\\\\")
    cli("apply", export, FORMAT_1 / "policies.csv", "--out", tmp_path / "out.csv")
    expected = pl.read_csv(FORMAT_1 / "policies.csv")["selected"].to_list()
    assert pl.read_csv(tmp_path / "out.csv")["selected"].to_list() == pytest.approx(expected, rel=1e-9)
