from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from benchmarks.validation import books
from benchmarks.validation.books import Book
from fairaudit.stats.direct_effect import poisson_fit

REAL = Path(__file__).resolve().parents[3] / "shared" / "data" / "books"
needs_real_data = pytest.mark.skipif(not REAL.is_dir(), reason=f"no public books in {REAL}")
EXPOSURE = pl.col("exposure")
MEAN_PRICE = (pl.col("price") * EXPOSURE).sum() / EXPOSURE.sum()


@pytest.fixture(scope="module")
def book() -> Book:
    return books.planted(np.random.default_rng(0), 20_000)


def test_group_figures_are_weighted_by_exposure(book: Book) -> None:
    tables = book.audit("outcomes").tables
    due, paid = ((pl.col(name) * EXPOSURE).sum() for name in ("price", "premium"))
    claims = pl.col("amount").sum()
    expected = book.frame.group_by("gender").agg(mean=MEAN_PRICE, ae=claims / due, ratio=claims / paid)
    means, ae, ratio = expected.sort("gender").drop("gender").to_numpy().T
    groups = tables["groups"]
    assert groups["price_ratio"].to_numpy() == pytest.approx(means / means[0])
    assert groups["price_gap"].to_numpy() == pytest.approx(means - means[0])
    assert groups["ae"].to_numpy() == pytest.approx(ae)
    assert tables["premium_groups"]["loss_ratio"].to_numpy() == pytest.approx(ratio)
    assert tables["disparity"]["disparate_impact"][0] == pytest.approx(means[0] / means[1])
    free = book.frame.filter(claims=0).group_by("gender").agg(MEAN_PRICE).sort("gender")["price"]
    odds = tables["equalised_odds"].filter(price="price", outcome="no_claim", group="M")
    assert odds["price_ratio"].item() == pytest.approx(free[1] / free[0])
    cells = tables["multicalibration"].filter(price="price", group="M")
    assert (cells.height, cells["actual"].sum()) == (10, pytest.approx(groups["actual"][1]))


def test_unknown_and_tiny_groups_are_shown_but_set_no_ratio(book: Book) -> None:
    number = pl.col("id")
    frame = book.frame.with_columns(
        gender=pl.when(number < 50).then(pl.lit("X")).when(number >= 1000).then("gender"),
        price=pl.when(number < 50).then(300.0).when(number < 1000).then(900.0).otherwise(100.0),
    )
    result = replace(book, frame=frame).audit("outcomes")
    ratios = dict(result.tables["groups"].select("group", "price_ratio").rows())
    assert ratios == pytest.approx({"F": 1, "M": 1, "X": 3, "Unknown": 9})
    assert result.tables["disparity"]["disparate_impact"][0] == pytest.approx(1)
    assert result.findings.filter(check="price_gap", subject="price").select("group", "status").row(0) == (
        "X",
        "red",
    )


def test_pairs_keep_their_thin_cells(book: Book) -> None:
    spec = book.spec | {"protected": {"gender": {}, "age": {"bands": [80]}}}
    frame = book.frame.head(5000)
    pairs = replace(book, frame=frame, spec=spec).audit("outcomes").tables["pairs"].filter(price="price")
    assert pairs["status"].to_list() == [None, "insufficient"] * 2
    old_men = frame.filter(age=80, gender="M").select(MEAN_PRICE).item()
    assert pairs["book_ratio"][3] == pytest.approx(old_men / frame.select(MEAN_PRICE).item())


def test_a_price_wrong_in_opposite_ways_fails_only_multicalibration() -> None:
    rng = np.random.default_rng(1)
    male, dear = rng.random((2, 40_000)) < 0.5
    wrong = np.where(male == dear, 1.6, 0.4)
    made = books.by_gender(rng, male, {}, frequency=5 * wrong, counts=True)
    frame = made[0].with_columns(price=0.6 + 0.001 * pl.Series(dear))
    found = dict(Book(frame, made[1]).audit("outcomes").findings.select("check", "status").rows())
    assert (found["calibration"], found["multicalibration"]) == ("green", "red")


def test_the_cap_does_not_bias_a_group_with_larger_claims() -> None:
    # One cap for all gives them 0.86.
    found = books.fair_severity(np.random.default_rng(2), 500_000).audit("outcomes")
    assert found.tables["groups"].filter(group="M")["relative_ae"].item() == pytest.approx(1, abs=0.07)


def test_without_claims_calibration_is_not_tested(book: Book) -> None:
    spec = book.spec | {"portfolio": {"factors": ["age"]}, "renewal": None}
    found = replace(book, spec=spec).audit("outcomes").findings.filter(check="calibration")
    assert found.select("status", "reason").rows() == [("not_tested", "no_claims")]


@needs_real_data
def test_belgian_frequencies_by_sex() -> None:
    frame = pl.read_parquet(REAL / "beMTPL97.parquet").with_columns(one=1.0)
    spec = {
        "portfolio": {"exposure": "expo", "claim_count": "nclaims", "factors": ["coverage"]},
        "protected": {"sex": {}},
        "models": {"flat": {"column": "one", "predicts": "frequency"}},
    }
    groups = Book(frame, spec).audit("outcomes").tables["groups"]
    assert dict(groups.select("group", "ae").rows()) == pytest.approx(
        {"female": 0.148242, "male": 0.136008}, abs=5e-7
    )


@needs_real_data
def test_published_australian_frequency_coefficient() -> None:
    frame = pl.read_parquet(REAL / "ausprivauto0405.parquet")
    dummies = frame.select("DrivAge", "VehAge").to_dummies(drop_first=True).to_numpy()
    regressors = sm.add_constant(np.c_[frame["Gender"] == "Male", dummies] * 1.0)
    claims, exposure = frame["ClaimNb"].to_numpy() * 1.0, frame["Exposure"].to_numpy()
    beta, covariance = poisson_fit(regressors, claims, exposure, 1.0, np.zeros(regressors.shape[1]))
    assert (beta[1], covariance[1, 1] ** 0.5) == pytest.approx((-0.01632, 0.02888), abs=5e-6)
