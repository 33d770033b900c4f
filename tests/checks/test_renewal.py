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
    assert result.tables["tenure"]["enbp_excess"].to_list() == [None] * 11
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


def test_later_renewals_are_compared_with_the_reference_tenure() -> None:
    premium = COST * pl.when(TENURE == 0).then(1.0).when(TENURE == 1).then(1.3).otherwise(1.3 * 1.01)
    result = renewals(premium, pl.col("premium") - (ID == 1), reference_tenure=1)
    assert result.tables["renewal_gaps"]["adjusted_gap"].to_numpy() == pytest.approx(1.01)
    assert result.tables["tenure"]["adjusted_gap"][:3].to_list() == pytest.approx([1 / 1.3, 1, 1.01])
    assert set(result.findings.filter(check="renewal_gap")["status"]) == {"green"}
    assert result.tables["enbp"]["breaches"].item() == 1  # a first renewal still answers to its ENBP


def three_years(**roles: object) -> AuditResult:
    """600 policies renew each July. 20 are 10 over their ENBP from 2024, and all change car each February."""
    terms = pl.DataFrame({"id": range(600)}).join(pl.DataFrame({"year": [2023, 2024, 2025]}), how="cross")
    rows = pl.concat(
        terms.with_columns(start=pl.date(pl.col("year") + later, month, 1), years=years, car=later)
        for later, month, years in ((0, 7, 0.59), (1, 2, 0.41))
    ).with_columns(tenure=(pl.col("year") - 2022 + ID % 12).clip(1, 10), sex=ID % 2, cost=400.0 + ID)
    over = 10.0 * ((ID < 20) & (pl.col("year") > 2023))
    rows = rows.with_columns(premium=1.4 * COST).with_columns(enbp=pl.col("premium") - over)
    spec = {
        "portfolio": {"id": "id", "date": "start", "exposure": "years", "factors": ["car"]}
        | {"premium": "premium", "expected_cost": "cost", **roles},
        "protected": {"sex": {}},
        "renewal": {"tenure": "tenure", "enbp": "enbp"},
    }
    return Book(rows, spec).audit("renewal")


def test_each_term_is_one_renewal_in_the_year_that_it_renewed() -> None:
    result = three_years()
    assert result.tables["enbp"].select("tested", "breaches", "excess").row(0) == (1800, 40, 400)
    years = result.tables["enbp_years"].select("year", "tested", "enbp_breaches", "enbp_excess")
    assert years.rows() == [("2023", 600, 0, 0), ("2024", 600, 20, 200), ("2025", 600, 20, 200)]
    assert result.facts["years"] == 3


def test_tax_is_no_part_of_the_margin() -> None:
    tables = three_years(premium_tax=0.12).tables
    for name, column in (("tenure", "margin"), ("tenure", "margin_low"), ("tenure_segments", "margin")):
        assert tables[name][column].drop_nulls().to_numpy() == pytest.approx(1 - 1.12 / 1.4)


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


def test_a_book_with_no_attribute_passes_through_the_other_stages() -> None:
    frame = pl.DataFrame({"tenure": np.arange(400) % 4, "car": np.arange(400) % 7, "premium": 300.0})
    spec = {"portfolio": {"premium": "premium", "factors": ["car"]}, "renewal": {"tenure": "tenure"}}
    assert Book(frame, spec).audit("outcomes", "proxies", "renewal").tables["tenure"].height == 4
