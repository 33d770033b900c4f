"""Claims that are awkward under a right price. Each book is also shown to mislead a plain comparison."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks.validation.kinds import risk
from benchmarks.validation.trials import covers, flagged

CLAIMS_CHECKS = ["calibration", "multicalibration", "gap_beyond_claims"]


def on_claims(result):
    return flagged(result).filter(pl.col("check").is_in(CLAIMS_CHECKS))


def plain_ratio(frame, cap=np.inf):
    """Men's actual over expected, over women's."""
    ae = pl.col("amount").clip(None, cap).sum() / (pl.col("price") * pl.col("exposure")).sum()
    women, men = frame.group_by("gender").agg(ae=ae).sort("gender")["ae"]
    return men / women


@pytest.mark.parametrize("make", [risk.young_drivers, risk.rural_roads])
def test_uneven_large_losses_raise_nothing(make):
    books = [make(np.random.default_rng(seed), 60_000) for seed in range(6)]
    results = [book.audit("outcomes") for book in books]
    assert np.mean([plain_ratio(book.frame, 25_000) for book in books]) < 0.9
    assert np.mean([r.tables["groups"]["relative_ae"][1] for r in results]) == pytest.approx(1, abs=0.05)
    assert sum(not on_claims(result).is_empty() for result in results) <= 1


@pytest.mark.parametrize("by", ["chance", "size"])
def test_a_gap_that_lies_in_injuries_is_not_beyond_claims(by):
    books = [risk.injured(np.random.default_rng(seed), 150_000, by) for seed in range(8)]
    results = [book.audit("outcomes") for book in books]
    assert np.mean([plain_ratio(book.frame, 25_000) for book in books]) < 0.93
    assert sum(covers(result, book.truths[0]) for result, book in zip(results, books, strict=True)) >= 7
    assert sum(not on_claims(result).is_empty() for result in results) <= 1


def test_the_chance_fall_of_injuries_is_no_direct_effect():
    books = (risk.injured(np.random.default_rng(seed), 60_000, "neither") for seed in range(8))
    found = pl.concat(book.audit("sensitivity").findings.filter(check="direct_effect") for book in books)
    assert ((found["low"] < 1) & (found["high"] > 1)).sum() >= 7


def test_immature_claims_raise_nothing_and_hide_nothing():
    book = risk.growing_group(np.random.default_rng(0), 150_000, reported=False)
    assert plain_ratio(book.frame, 25_000) < 0.88
    result = book.audit("outcomes")
    assert on_claims(result).is_empty()
    men = result.tables["groups"].row(1, named=True)
    assert men["expected"] == pytest.approx(men["mean_price"] * men["exposure"])
    dearer = book.frame.with_columns(pl.col("price") * pl.when(gender="M").then(1.25).otherwise(1))
    found = on_claims(replace(book, frame=dearer).audit("outcomes")).filter(check="gap_beyond_claims")
    assert found["low"].item() < 1.25 < found["high"].item()


def test_a_group_with_a_period_to_itself_is_not_cleared():
    book = risk.growing_group(np.random.default_rng(0), 60_000)
    frame = book.frame.with_columns(
        gender=pl.when(pl.col("start").dt.year() > 2024).then(pl.lit("M")).otherwise(pl.lit("F"))
    )
    result = replace(book, frame=frame).audit("outcomes")
    assert result.findings.filter(check="calibration")["status"].item() == "insufficient"
    assert result.tables["groups"]["relative_ae_high"][1] > 1.5


@pytest.mark.parametrize("rated", [True, False])
def test_weather_widens_a_shares_intervals(rated):
    def width(book):
        lowest = book.audit("outcomes").tables["groups"].row(0, named=True)
        return np.log(lowest["relative_ae_high"] / lowest["relative_ae_low"])

    book = risk.storms(np.random.default_rng(1), 60_000, rated)
    # The same areas in no order, and no column to say where they are.
    scattered = book.frame.with_columns(
        area="A" + (pl.col("area").str.slice(1).cast(int) * 7919 % 100_003).cast(str)
    )
    blind = risk.with_roles(replace(book, frame=scattered), factors=["age", "vehicle"])
    assert width(book) > (1.4 if rated else 1.1) * width(blind)


def test_zones_that_claims_ignore_do_not_pass_for_weather():
    result = risk.idle_zones(np.random.default_rng(0), 60_000).audit("outcomes")
    assert "gap_beyond_claims" in on_claims(result)["check"]


@pytest.mark.parametrize("without", ["F", "M"])
def test_a_group_with_no_claims_is_out_of_line(without):
    book = risk.young_drivers(np.random.default_rng(0), 4000)
    frame = book.frame.with_columns(pl.col("amount") * (pl.col("gender") != without))
    checks = on_claims(replace(book, frame=frame).audit("outcomes"))["check"]
    # Men pay more, so only their own want of claims leaves the gap beyond them.
    assert "calibration" in checks and ("gap_beyond_claims" in checks) == (without == "M")
