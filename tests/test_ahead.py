"""Work begun on a second thread gives what it would have given in its turn."""

from threading import Event, get_ident

import pytest

from fairaudit import ahead as module
from fairaudit.ahead import working_ahead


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
