from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks.validation import books
from fairaudit.errors import InputError


def gaps_with(premium: pl.Expr, **settings: object) -> dict[str, dict[str, float]]:
    book = books.planted(np.random.default_rng(0), 5000)
    broker = (pl.col("id") % 4 < pl.when(pl.col("gender") == "M").then(3).otherwise(1)).alias("broker")
    frame = book.frame.with_columns(broker).with_columns(premium=premium)
    spec = book.spec | {"protected": {"gender": {"reference": "F", **settings}}}
    rows = replace(book, frame=frame, spec=spec).audit("outcomes").tables["gaps"]
    men = frame.filter(gender="M")
    mean = np.average(men["premium"], weights=men["exposure"])
    return {
        r["basis"]: r | {"mean": mean} for r in rows.filter(price="charged_premium", group="M").to_dicts()
    }


def test_a_loading_is_recovered_exactly_at_equal_cost() -> None:
    found = gaps_with(pl.col("price") ** 1.1 * pl.when(pl.col("gender") == "M").then(1.03).otherwise(1))
    assert found["equal_cost"]["value"] == pytest.approx(1.03)
    assert found["equal_cost"]["money"] == pytest.approx(found["raw"]["mean"] * 0.03 / 1.03, rel=1e-5)
    assert found["raw"]["value"] > 1.1


def test_a_fixed_expense_makes_no_gap_at_equal_cost() -> None:
    assert gaps_with(pl.col("price") + 150)["equal_cost"]["value"] == pytest.approx(1, abs=1e-4)


def test_controls_take_out_a_channels_loading() -> None:
    found = gaps_with(pl.col("price") * (1.2 + 0.12 * pl.col("broker")), controls=["broker"])
    assert found["equal_cost"]["low"] < 1.1**0.5 < found["equal_cost"]["high"]
    assert found["controlled"]["value"] == pytest.approx(1)


def test_a_control_with_thousands_of_levels_is_refused() -> None:
    book = books.fair_postcode(np.random.default_rng(1), 3000)
    with pytest.raises(InputError, match="limit of 500 for a control"):
        replace(book, spec=book.spec | {"protected": {"gender": {"controls": ["postcode"]}}}).audit(
            "outcomes"
        )


def test_with_no_premium_of_its_own_the_adjusted_gap_is_not_tested() -> None:
    book = books.planted(np.random.default_rng(2), 1000)
    found = replace(book, frame=book.frame.with_columns(premium=pl.col("price").round(2))).audit("outcomes")
    assert found.findings.filter(check="adjusted_gap")["reason"].to_list() == ["no_distinct_cost"]


def test_clustering_widens_a_shares_interval() -> None:
    book = books.areas(np.random.default_rng(3), 40_000, slope=0.1)
    loose = replace(book, spec=book.spec | {"protected": {"share": {"kind": "share"}}})
    wide, narrow = (
        b.audit("outcomes").tables["share_slopes"].filter(basis="equal_cost") for b in (book, loose)
    )
    assert wide["low"].item() < np.exp(0.01) < wide["high"].item()
    assert (wide["high"] - wide["low"]).item() > 3 * (narrow["high"] - narrow["low"]).item()
