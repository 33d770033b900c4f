"""What a run makes of a model that cannot explain itself, or does not name a level."""

import numpy as np
import polars as pl
import pytest

from fairaudit.checks.book import load_book
from fairaudit.checks.scope import unlisted_levels
from fairaudit.clock import Clock
from fairaudit.fitting.attribution import explain_price
from fairaudit.models.formats.rating_table import RatingTable
from fairaudit.spec.loader import parse_spec


@pytest.fixture
def audited(tmp_path):
    rows = "base,,300\narea,A,1\narea,(other),1.5\nsex,F,1\nsex,M,1.2"
    (tmp_path / "tariff.csv").write_text(f"factor,level,relativity\n{rows}\n")
    models = {"current": {"rating_table": "tariff.csv"}}
    spec = parse_spec(
        {"portfolio": {"factors": ["area"]}, "protected": {"sex": {}}, "models": models}, tmp_path
    )
    return load_book(spec, pl.DataFrame({"area": [*"AABB"] * 500, "sex": [*"FM"] * 1000}), False, Clock())


@pytest.mark.parametrize("scale", [1, 2])
def test_contributions_that_do_not_add_up_give_way_to_the_surrogate(audited, monkeypatch, scale):
    true = RatingTable.contributions
    monkeypatch.setattr(RatingTable, "contributions", lambda *a: {n: scale * c for n, c in true(*a).items()})
    found = explain_price(audited.portfolio, audited.design, audited.attributes, audited.scored["current"])
    rows = found.rows if len(found.rows) else np.arange(2000)
    assert (found.fidelity is None) == (scale == 1)
    assert np.ptp(found.contribution("area", rows)) == pytest.approx(np.log(1.5), rel=0.01)
    assert np.ptp(found.contribution("sex", rows)) == pytest.approx(np.log(1.2), rel=0.01)


def test_the_rows_that_fall_to_other_are_counted(audited):
    assert unlisted_levels(audited.scored) == [{"model": "current", "column": "area", "rows": 1000}]
