"""A seeded slice of the validation study, and the properties that every figure must have."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.validation import books
from benchmarks.validation.__main__ import main
from benchmarks.validation.books import Book
from benchmarks.validation.kinds import basic, families
from benchmarks.validation.page import figures
from benchmarks.validation.tally import Rate, tally
from benchmarks.validation.trials import JUDGED, Draw, Score, Trial

KEYS = ["check", "attribute", "subject"]


def test_false_alarms_and_coverage() -> None:
    """The seeds are fixed, so the slice is held to 5% itself, with no allowance for sampling error."""
    records = [tally([t.run(draw) for draw in range(9)]) for t in basic.CORRECT if t.policies == 5000]
    alarms = [record["false_flags"] for record in records]
    assert sum(alarms) <= 0.05 * 9 * len(records) and max(alarms) <= 1, [r["at_fault"] for r in records]
    records += [tally([t.run(draw) for draw in range(4)]) for t in basic.COVERED if t.policies == 5000]
    covered = sum((Rate(hits, r["draws"]) for r in records for hits in r["covered"].values()), Rate())
    assert covered.draws > 100 and covered.against(0.93, 1) == "met"


@pytest.mark.parametrize("trial", [*basic.POWER, *basic.THIN], ids=lambda trial: trial.key)
def test_what_is_planted_is_found_and_a_thin_book_is_left_open(trial: Trial) -> None:
    assert list(trial.run(0).scores.values()) == [True]


def test_a_proxy_that_a_thin_book_hides_is_not_cleared() -> None:
    # In this draw the propensity finds next to nothing, so the proxy effect looks tightly nil.
    book = next(trial for trial in basic.THIN if trial.policies == 300).book(40)
    found = book.audit("sensitivity").findings.filter(check="proxy_effect").row(0, named=True)
    assert (found["status"], found["more_data"] > 1) == ("insufficient", True)


def test_no_two_trials_share_a_record() -> None:
    keys = [trial.key for trials in families().values() for trial in trials]
    assert len(keys) == len(set(keys))


def test_only_the_flags_that_a_book_earns_are_true() -> None:
    trial = Trial("Loaded", books.planted, 5000, 1, ("outcomes",), true_flags=())
    result = trial.book(0).audit("outcomes")
    assert "price_gap" in trial.false_flags(result)
    assert "price_gap" not in replace(trial, true_flags=["price_gap"]).false_flags(result)
    elsewhere = replace(trial, true_flags=[{"check": "price_gap", "attribute": "age"}])
    assert "price_gap" in elsewhere.false_flags(result)


def test_the_page_marks_each_missed_target() -> None:
    scores = [Score("Found", max, at_least=0.9), Score("Error", max, at_most=0.2)]
    draws = [
        Draw(1, ["joint"] * (n < 30), {"Gap": n < 186}, {"Found": n < 170, "Error": 0.1}) for n in range(200)
    ]
    page = figures([(Trial("Bad", books.planted, 10, 200, scores=scores), tally(draws) | {"hardware": ""})])
    assert "| Bad | **30/200** at 10 | 15.0% (10.4 to 20.7) | **too high** | `joint` 30 |" in page["alarms"]
    assert "| Bad | Gap | 186/200 at 10 | 93.0% (88.5 to 96.1) | met |" in page["coverage"]
    assert "at least 90%: **too low**" in page["scores"] and "at most 0.2: met" in page["scores"]


def test_partial_runs_add_up_to_one_page(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("os.environ", {})
    page = tmp_path / "page.md"
    options = ["--policies", "5000", "--workers", "1", "--results", str(tmp_path), "--page", str(page)]
    for kind, draws in [("claim counts", "2"), ("area loading", "2"), ("claim counts", "1")]:
        main([kind, "--draws", draws, *options])
    text = page.read_text("utf-8")
    assert "These 3 audits" in text and "| Claim counts | 0/1 at 5,000 |" in text
    assert "| Area loading | Clustered share gap |" in text and "## Coverage" in text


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
    # Where no segment is loaded, the search settles on one by chance, and new names can make it another.
    for row in both.filter(pl.col("check") != "segment_gap").to_dicts():
        width = row["high"] - row["low"]
        assert row["value_right"] == pytest.approx(row["value"], abs=width / 4), row
        assert row["high_right"] - row["low_right"] == pytest.approx(width, rel=0.3), row
