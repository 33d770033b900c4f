import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fairaudit
from tests.runs import cli, small_book, small_spec, write_audit


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_a_frame_gives_the_files_figures_and_writes_nothing(tmp_path, monkeypatch, library):
    from_file = fairaudit.run(write_audit(tmp_path / "files"), only=["outcomes"])
    monkeypatch.chdir(tmp_path)
    book = small_book() if library == "polars" else small_book().to_pandas()
    done = fairaudit.run(small_spec({"path": None}), book, only=["outcomes"])
    assert_frame_equal(done.tables["groups"], from_file.tables["groups"], check_exact=True)
    assert_frame_equal(done.prices(), from_file.prices())
    assert done.pack is None
    assert [path.name for path in tmp_path.iterdir()] == ["files"]


def test_a_pack_of_a_frame_claims_no_file(tmp_path):
    done = fairaudit.run(
        write_audit(tmp_path), small_book(500), tmp_path / "pack", only=["renewal"], pdf=False
    )
    assert done.facts["policies"] == 500
    assert json.loads((done.pack / "manifest.json").read_text())["inputs"] == {}
    assert "book.parquet" not in (done.pack / "spec.yaml").read_text()
    assert "frame in memory" in cli("verify", done.pack, "--recompute", status=2).stderr


def test_bad_input_raises_with_its_problems():
    with pytest.raises(fairaudit.InputError) as raised:
        fairaudit.run(small_spec({"factors": ["jobs"]}), small_book(100))
    assert "'job'" in raised.value.problems[0].remedy


def test_a_column_named_like_a_pattern_is_refused_by_name():
    book = pl.DataFrame({"^a$": [1, 2] * 20, "sex": ["F", "M"] * 20, "price": 100.0})
    spec = {"portfolio": {"factors": ["^a$"]}, "protected": {"sex": {}}, "models": {"m": {"column": "price"}}}
    with pytest.raises(fairaudit.InputError, match="would be read as a pattern"):
        fairaudit.run(spec, book)
