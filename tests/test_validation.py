"""A seeded slice of the validation study, and the properties that every figure must have."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.page import rewrite
from benchmarks.validation import books
from benchmarks.validation.__main__ import PAGE
from benchmarks.validation.books import Book
from benchmarks.validation.jobs import ours
from benchmarks.validation.page import figures
from benchmarks.validation.tally import Rate, tally
from benchmarks.validation.trials import JUDGED, Trial, trials

TRIALS = trials(Path())
KEYS = ["check", "attribute", "subject"]


def test_false_alarms_and_coverage() -> None:
    chosen = [trial for trial in TRIALS if trial.policies == 5000]
    rates = tally(hit for trial in chosen for draw in range(5) for hit in ours(trial, draw))
    alarms, covered = (
        sum((r for k, r in rates.items() if k[0] == kind), Rate()) for kind in ("alarm", "coverage")
    )
    assert (alarms.draws, alarms.against(0, 0.05)) == (35, "met")
    assert (covered.draws, covered.against(0.93, 1)) == (100, "met")


@pytest.mark.parametrize("trial", [t for t in TRIALS if t.kind == "power"], ids=lambda trial: trial.name)
def test_what_is_planted_is_found(trial: Trial) -> None:
    assert trial.run(0)["power", trial.name]


@pytest.mark.parametrize("trial", [t for t in TRIALS if t.kind == "thin"], ids=lambda trial: trial.policies)
def test_a_thin_book_is_never_green(trial: Trial) -> None:
    assert trial.run(0) == {("thin", "green"): False, ("thin", "open"): True}


def test_a_proxy_that_a_thin_book_hides_is_not_cleared() -> None:
    # In this draw the propensity finds next to nothing, so the proxy effect looks tightly nil.
    book = next(trial for trial in TRIALS if trial.policies == 300).book(40)
    found = book.audit("sensitivity").findings.filter(check="proxy_effect").row(0, named=True)
    assert (found["status"], found["more_data"] > 1) == ("insufficient", True)


def test_the_page_marks_a_missed_target_and_keeps_its_prose() -> None:
    rates = {("alarm", "Bad", 10): Rate(30, 200), ("coverage", "Good", 10): Rate(186, 200)}
    page = rewrite(PAGE.read_text("utf-8"), figures(rates))
    assert "| Bad | **30/200** | 15.0% (10.4 to 20.7) | **too high** |" in page
    assert "| Good | 186/200 | 93.0% (88.5 to 96.1) | met |" in page
    assert "## Thin books" in page


@pytest.fixture(scope="module", params=[0, 1])
def book(request: pytest.FixtureRequest) -> Book:
    rng = np.random.default_rng(request.param)
    return books.areas(rng, 8000, slope=0.2) if request.param else books.planted(rng, 8000)


@pytest.mark.parametrize("id_", ["id", None])
def test_row_order_changes_nothing(book: Book, id_: str | None) -> None:
    book = replace(book, spec=book.spec | {"portfolio": book.spec["portfolio"] | {"id": id_}})
    first = book.audit(*JUDGED)
    second = replace(book, frame=book.frame.sample(fraction=1, shuffle=True, seed=1)).audit(*JUDGED)
    for name, rows in first.tables.items():
        assert_frame_equal(rows, second.tables[name], rel_tol=1e-9, abs_tol=1e-9)


def renamed(frame: pl.DataFrame) -> pl.DataFrame:
    """Every label but the attribute's, in a new sort order."""
    labels = pl.selectors.string() - pl.selectors.by_name("gender", require_all=False)
    return frame.with_columns((labels.as_expr().str.slice(1).cast(int) * 7919 % 1009).cast(str) + "n")


def split(frame: pl.DataFrame) -> pl.DataFrame:
    """Two halves of each row, with the claims in the first."""
    half = frame.with_columns(pl.col("exposure") / 2)
    return pl.concat([half, half.with_columns(pl.col("claims", "amount") * 0)])


@pytest.mark.parametrize("change", [renamed, split])
def test_level_names_and_split_rows_move_no_figure_beyond_its_error(
    book: Book, change: Callable[..., pl.DataFrame]
) -> None:
    before, after = (b.audit(*JUDGED) for b in (book, replace(book, frame=change(book.frame))))
    assert_frame_equal(*(r.tables["groups"].select("policies", "price_ratio", "ae") for r in (before, after)))
    both = before.findings.join(after.findings, on=KEYS, nulls_equal=True).drop_nulls("value")
    assert both.height == before.findings["value"].count() > 10
    for row in both.to_dicts():
        width = row["high"] - row["low"]
        assert row["value_right"] == pytest.approx(row["value"], abs=width / 4), row
        assert row["high_right"] - row["low_right"] == pytest.approx(width, rel=0.3), row
