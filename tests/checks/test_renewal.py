from pathlib import Path

import numpy as np
import polars as pl
import pytest

from benchmarks.validation.books import Book
from fairaudit.results.records import AuditResult

REAL = Path(__file__).resolve().parents[3] / "shared" / "data" / "books"
TENURE, COST, ID = pl.col("tenure"), pl.col("cost"), pl.col("id")


def renewals(
    premium: pl.Expr, enbp: pl.Expr | None = None, copies: int = 1, **settings: object
) -> AuditResult:
    """500 policies at each tenure from 0 to 11, whose risk falls as they stay."""
    rng, number = np.random.default_rng(0), np.arange(6000)
    cost = (rng.lognormal(6, 0.4, 6000) * 0.95 ** (number % 12)).round(2)
    frame = pl.DataFrame(
        {"id": number, "tenure": number % 12, "cost": cost, "sex": rng.choice(["F", "M"], 6000)}
    )
    frame = frame.with_columns(premium=premium, channel=pl.Series(rng.choice(["Direct", "Broker"], 6000)))
    if enbp is not None:
        frame, settings = frame.with_columns(enbp=enbp), settings | {"enbp": "enbp"}
    spec = {
        "portfolio": {"id": "id", "premium": "premium", "expected_cost": "cost", "factors": ["channel"]},
        "protected": {"sex": {}},
        "renewal": {"tenure": "tenure", "by": ["channel"], **settings},
    }
    return Book(pl.concat([frame] * copies), spec).audit("renewal")


def test_price_walking_is_found_exactly() -> None:
    result = renewals(1.3 * COST * 1.02 ** TENURE.clip(0, 10))
    rows, walk = result.tables["tenure"], 1.02 ** np.arange(11)
    assert rows["policies"].to_list() == [500] * 10 + [1000]
    assert rows["adjusted_gap"].to_numpy() == pytest.approx(walk)
    assert rows["margin"].to_numpy() == pytest.approx(1 - 1 / (1.3 * walk))
    assert set(result.findings.filter(check="renewal_gap")["status"]) == {"red"}
    assert result.findings.filter(attribute="sex")["status"].to_list() == ["green"]  # it falls on both alike


def test_margin_slope_is_in_points_a_year() -> None:
    result = renewals(COST / (0.8 - 0.01 * TENURE.clip(0, 10)))
    assert result.tables["renewal_gaps"]["margin_slope"].to_numpy() == pytest.approx(0.01)


def test_a_penalty_on_one_group_is_pinned_on_it() -> None:
    result = renewals(COST * (1.25 + 0.1 * ((TENURE > 0) & (pl.col("sex") == "F"))))
    assert result.tables["renewal_gaps"].filter(by="sex")["adjusted_gap"].to_list() == pytest.approx(
        [1.08, 1]
    )
    uneven = result.findings.row(by_predicate=pl.col("attribute") == "sex", named=True)
    assert uneven["status"] == "red"
    assert uneven["value"] == pytest.approx(1.08 if uneven["group"] == "F" else 1 / 1.08)


def test_a_change_in_risk_mix_alone_raises_nothing() -> None:
    result = renewals(60 + 1.2 * COST, enbp=pl.col("premium"))
    assert result.tables["renewal_gaps"]["raw_gap"][0] < 0.85
    assert set(result.findings.filter(stage="renewal")["status"]) == {"green"}


@pytest.mark.parametrize("copies", [1, 2])
def test_enbp_breaches_are_counted_to_the_penny(copies: int) -> None:
    # Policy 0 is new business, 4 is over by less than half a penny, and 5 is under.
    over = ID.replace_strict(
        {0: 50.0, 1: 0.01, 2: 5, 3: 123.45, 4: 0.004, 5: -3}, default=0, return_dtype=pl.Float64
    )
    result = renewals((1.3 * COST).round(2), pl.col("premium") - over, copies)
    assert result.tables["enbp"].select("tested", "breaches", "excess").row(0) == (5500, 3, 128.46)
    assert result.tables["tenure"]["enbp_excess"].to_list() == [0, 0.01, 5, 123.45] + [0] * 7
    assert result.tables["enbp_bands"]["breaches"].to_list() == [1, 1, 0, 0, 0, 0, 1]
    assert result.findings.filter(check="enbp")["status"].item() == "red"


@pytest.mark.parametrize(
    ("enbp", "status"), [(None, "not_tested"), (pl.when(ID != 1).then("premium"), "insufficient")]
)
def test_a_renewal_with_no_enbp_is_never_passed(enbp: pl.Expr | None, status: str) -> None:
    assert renewals(1.3 * COST, enbp).findings.filter(check="enbp")["status"].item() == status


def test_a_book_of_renewals_only_tests_tenure_nil_too() -> None:
    result = renewals((1.3 * COST).round(2), pl.col("premium") - (ID == 0), new_business_tenure=None)
    assert result.tables["enbp"].select("tested", "breaches").row(0) == (6000, 1)
    assert result.findings.filter(check="renewal_gap")["reason"].to_list() == ["no_new_business"]


@pytest.mark.skipif(not REAL.is_dir(), reason=f"no public books in {REAL}")
def test_eudirectlapse_ratios() -> None:
    spec = {
        "portfolio": {"premium": "prem_final", "expected_cost": "prem_pure", "factors": ["polholder_age"]},
        "protected": {"polholder_gender": {}},
        "renewal": {"tenure": "policy_age", "new_business_tenure": None},
    }
    rows = Book(pl.read_parquet(REAL / "eudirectlapse.parquet"), spec).audit("renewal").tables["tenure"]
    paid, owed = (rows[name] * rows["exposure"] for name in ("mean_premium", "mean_cost"))
    assert (paid[0] / owed[0], paid[8:].sum() / owed[8:].sum()) == pytest.approx(
        (1.057450, 1.031827), abs=5e-7
    )
