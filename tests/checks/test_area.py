"""Audits through `geography`, on Leicester's real postcodes and the real Census."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from benchmarks.validation.books import Book
from fairaudit.portfolio.geography import join_geography
from fairaudit.results.records import AuditResult
from fairaudit.spec.loader import parse_spec

REAL = Path(__file__).resolve().parents[3] / "shared" / "data" / "geography"
pytestmark = pytest.mark.skipif(not REAL.is_dir(), reason=f"no geography files in {REAL}")
ROWS = 20_000


def leicester(
    risk: float, loading: float, census: str = "ts021_lsoa_nomis_query.csv"
) -> tuple[AuditResult, pl.DataFrame]:
    """`risk` and `loading` are slopes of the log cost, and of the log premium over it, on the share."""
    files = {
        "lookup": "ons_postcode_may22_LE_only.csv",
        "bridge": "lookup_lsoa11_lsoa21_ltla22.parquet",
        "census": census,
    }
    spec = {
        "portfolio": {"premium": "premium", "expected_cost": "cost", "factors": ["rooms"]},
        "geography": {"postcode": "postcode", **{key: str(REAL / name) for key, name in files.items()}},
    }
    rng = np.random.default_rng(0)
    lookup = pl.read_csv(REAL / files["lookup"], infer_schema=False, encoding="utf8-lossy")
    # Homes only: the postcodes of large users crowd into a few areas.
    postcodes = lookup.filter(usertype="0")["pcds"]
    frame = pl.DataFrame({"postcode": postcodes.gather(rng.integers(len(postcodes), size=ROWS))})
    placed = join_geography(frame, parse_spec(spec, Path()))[0]
    share, area = placed["minority_share"].fill_null(0).to_numpy(), placed["lsoa"].rank("dense").fill_null(0)
    rooms = rng.integers(1, 6, ROWS)
    cost = 150 * np.exp(0.2 * rooms + risk * share + rng.normal(0, 0.2, ROWS))
    noise = rng.normal(0, 0.02, ROWS)[area.to_numpy()] + rng.normal(0, 0.05, ROWS)
    frame = frame.with_columns(rooms=rooms, cost=cost, premium=1.4 * cost * np.exp(loading * share + noise))
    return Book(frame, spec).audit("outcomes"), placed


def test_a_planted_loading_is_recovered_within_its_interval() -> None:
    result, placed = leicester(risk=0.3, loading=0.15)
    slope = result.tables["share_slopes"].filter(basis="equal_cost").row(0, named=True)
    assert 1.01 < slope["low"] < np.exp(0.015) < slope["high"] < 1.02
    shares, fifth = placed["minority_share"].drop_nulls().sort(), placed["minority_share"].count() // 5
    gap = result.tables["gaps"].filter(basis="equal_cost").row(4, named=True)
    assert gap["low"] < np.exp(0.15 * (shares.tail(fifth).mean() - shares.head(fifth).mean())) < gap["high"]
    assert result.findings.filter(check="adjusted_gap").select("status", "group").row(0) == (
        "red",
        gap["group"],
    )


def test_area_differences_that_are_all_risk_leave_only_a_raw_gap() -> None:
    found = dict(leicester(risk=0.3, loading=0)[0].findings.select("check", "status").rows())
    assert (found["price_gap"], found["adjusted_gap"]) == ("red", "green")


def test_a_census_by_msoa_is_clustered_by_msoa() -> None:
    result, placed = leicester(risk=0, loading=0, census="census2021-ts021-msoa.csv")
    areas = placed["msoa"].drop_nulls().n_unique() + placed["msoa"].null_count()
    assert result.facts["attributes"][0]["clusters"] == areas < placed["lsoa"].n_unique()
