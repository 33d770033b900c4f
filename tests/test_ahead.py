"""Work begun on a second thread gives what it would have given in its turn."""

from pathlib import Path
from threading import Event, get_ident

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fairaudit import ahead as module
from fairaudit.ahead import working_ahead
from fairaudit.audit import run_audit
from fairaudit.spec.loader import load_spec


def test_work_is_done_once_on_the_other_thread():
    calls, begun = [], Event()

    def work():
        calls.append(get_ident())
        begun.set()
        return 7

    with working_ahead(100) as ahead:
        result = ahead.begin(work)
        assert begun.wait(60)
        assert (result(), result()) == (7, 7)
    assert len(calls) == 1 and calls[0] != get_ident()


def test_work_that_is_still_queued_is_done_by_whoever_needs_it():
    free = Event()
    with working_ahead(100) as ahead:
        ahead.begin(lambda: free.wait(60))
        assert ahead.begin(get_ident)() == get_ident()
        free.set()


def test_an_error_is_raised_where_the_result_is_needed():
    with working_ahead(100) as ahead:
        result = ahead.begin(lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            result()


def test_a_large_book_takes_one_step_at_a_time():
    calls = []
    with working_ahead(module.MOST_POLICIES + 1) as ahead:
        result = ahead.begin(lambda: calls.append(get_ident()))
        assert not calls
        result()
    assert calls == [get_ident()]


def test_an_audit_is_the_same_to_the_bit_with_no_second_thread(monkeypatch):
    spec = load_spec(Path(__file__).resolve().parents[1] / "configs" / "motor.yaml")
    book = pl.read_parquet(spec.portfolio.path).head(10_000)
    beside = run_audit(spec, book).result
    monkeypatch.setattr(module, "MOST_POLICIES", 0)
    in_turn = run_audit(spec, book).result
    assert "ladder" in beside.tables and list(beside.tables) == list(in_turn.tables)
    for name, rows in beside.tables.items():
        assert_frame_equal(rows, in_turn.tables[name], check_exact=True)
