import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairaudit.portfolio.cut_points import with_safe_cuts
from fairaudit.portfolio.encode import encode, make_factor
from tests.runs import cli, small_book, snapshot, write_audit


def safe(values, policy=None):
    series = pl.Series("x", values, pl.Float64)
    factor = with_safe_cuts(make_factor(series), series, policy)
    assert (encode(factor.coding, series) == factor.codes).all()
    return factor


def test_a_lone_value_joins_its_neighbour():
    coding = safe([12_345] + [100] * 20 + [7] + [250] * 20 + [None]).coding
    assert (coding.edges, coding.labels) == ((250,), ("under 250", "250 and over", "Unknown"))


def test_a_cut_at_a_rare_value_moves_to_a_round_number():
    coding = safe([100] * 20 + [2_345 + n for n in range(10)]).coding
    assert (coding.edges, coding.labels) == ((1_000,), ("100", "1000 and over", "Unknown"))


def test_common_values_keep_their_levels_and_one_policy_is_never_common():
    values = [25] * 10 + [75] * 12
    assert safe(values).coding.labels == ("25", "75", "Unknown")
    assert safe(values, np.r_[np.arange(10), np.full(12, 10)]).coding.edges == ()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 999), st.integers(10, 3_000), st.sampled_from([1e-6, 1, 1e9]))
def test_every_band_of_a_continuous_factor_has_ten_policies_and_no_cut_is_a_value(seed, rows, scale):
    values = np.random.default_rng(seed).normal(0, scale, rows)
    factor = safe(values)
    assert np.bincount(factor.codes).min() >= 10
    assert not set(factor.coding.edges) & set(values)


@pytest.mark.parametrize("model", [{"column": "price"}, {"fit": "glm"}])
def test_a_lone_value_is_in_no_export_or_pack(tmp_path, model):
    insured = (
        pl.when(pl.int_range(pl.len()) == 5).then(2_345_678).otherwise(100_000 * (1 + pl.col("age") % 4))
    )
    book = small_book().with_columns(insured=insured, price=pl.col("price") * (insured / 1e5) ** 0.2)
    columns = {"factors": ["job", "insured"], "numeric": ["insured"]}
    spec = write_audit(tmp_path, book, columns, models={"current": model})
    out = tmp_path / "out"
    cli("run", spec, "--no-pdf", "--only", "correction", "--out", out / "pack", "--export", out / "export")
    assert [name for name, content in snapshot(out).items() if b"2345678" in content] == []
