"""Past a million rows, the alternatives are made on a sample and their tables are put on the whole book."""

import numpy as np
import polars as pl
import pytest

import fairaudit
from fairaudit import audit
from tests.runs import small_book, small_spec


@pytest.fixture(scope="module")
def runs():
    book = small_book(12_000)
    book = book.with_columns(
        policy=pl.col("policy").str.head(-1),  # ten rows to a policy
        origin=pl.when(pl.col("policy") < "POL000120").then(pl.lit("C")).otherwise("origin"),
    )
    spec = small_spec(
        protected={"gender": {"reference": "F"}, "origin": {}}, remedy={"targets": {"gender": 0.05}}
    )
    whole = fairaudit.run(spec, book)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(audit, "REMEDY_ROWS", 6_000)
        return book, whole, fairaudit.run(spec, book)


def test_the_findings_are_the_whole_books(runs):
    _, whole, sampled = runs
    assert 6_000 <= sampled.facts["remedy_rows"] < 6_300 < whole.facts["remedy_rows"]
    assert sampled.findings.filter(stage="outcomes").equals(whole.findings.filter(stage="outcomes"))
    assert "C" in sampled.tables["correction_groups"]["group"]


def test_every_policy_is_priced_and_the_packs_totals_are_the_whole_books(runs):
    book, _, sampled = runs
    new, old, years = (
        c.to_numpy() for c in (sampled.prices()["least_change"], book["price"], book["exposure"])
    )
    men = (book["gender"] == "M").to_numpy()
    gap = np.average(new[men], weights=years[men]) / np.average(new[~men], weights=years[~men])
    assert gap == pytest.approx(1.05, abs=0.02)
    assert years @ new == pytest.approx(years @ old, rel=0.005)
    stated = sampled.tables["corrections"].filter(method="least_change")["moved_total"].item()
    assert stated == pytest.approx(years @ np.maximum(new - old, 0) / sampled.facts["years"], rel=0.05)
