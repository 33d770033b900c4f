"""Every later version must open a pack and an export in format 1."""

from pathlib import Path

import polars as pl
import pytest

from tests.runs import cli

HERE = Path(__file__).parent


def test_the_pack_verifies_and_selects():
    assert "2 of 2" in cli("verify", HERE / "pack").stdout
    assert "the same blend" in cli("select", HERE / "pack", "--weights", "0.5,0.3,0.2").stdout


def test_the_pack_compares_with_one_of_today(finished_run):
    for packs in ((HERE / "pack", finished_run / "pack"), (finished_run / "pack", HERE / "pack")):
        assert "gaps that both reviews measured" in cli("compare", *packs).stdout


@pytest.mark.parametrize("method", ["selected", "discrimination_free", "reweighted"])
def test_the_export_gives_the_prices_that_it_gave(tmp_path, method):
    cli("apply", HERE / "export", HERE / "policies.csv", "--out", tmp_path / "out.csv", "--method", method)
    expected = pl.read_csv(HERE / "policies.csv")[method].to_list()
    assert pl.read_csv(tmp_path / "out.csv")["selected"].to_list() == pytest.approx(expected, rel=1e-9)
