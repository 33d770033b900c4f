"""Last-bit changes to the inputs move no figure beyond its last digits, so a pack recomputes anywhere."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fairaudit.audit import run_audit
from fairaudit.review.verify import differing_figures
from fairaudit.spec.loader import load_spec

CONFIGS = Path(__file__).resolve().parents[1] / "configs"
MONEY_AND_TIME = "exposure|cost|price|premium|enbp|amount"


@pytest.mark.parametrize("sample", ["motor", "home"])
def test_last_bits_of_prices_and_exposures_change_no_figure(sample, tmp_path):
    spec, rng = load_spec(CONFIGS / f"{sample}.yaml"), np.random.default_rng(0)
    book = pl.read_parquet(spec.portfolio.path).head(15_000)
    columns = book.select(pl.selectors.float() & pl.selectors.matches(MONEY_AND_TIME))
    disturbed = book.with_columns(
        c * (1 + np.finfo(float).eps * pl.Series(rng.integers(-1, 2, len(c)))) for c in columns
    )
    assert columns.width > 2 and not disturbed.equals(book)
    assert differing_figures(tmp_path, *(run_audit(spec, each).result for each in (book, disturbed))) == []
