"""Begins work on a second thread before it is needed, since most of an audit leaves a core idle."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

T = TypeVar("T")
MOST_POLICIES = 2_000_000  # past this, two steps' working columns at once would set the run's peak memory


@dataclass(frozen=True)
class Ahead:
    """The work must draw no shared random numbers and change no shared data, so that timing moves nothing."""

    thread: ThreadPoolExecutor | None = None  # with none, work waits until it is needed

    def begin(self, work: Callable[[], T]) -> Callable[[], T]:
        """Gives a function that returns the result, or raises the error. If not yet begun, it does the work.

        >>> with working_ahead(policies=1000) as ahead:
        ...     total = ahead.begin(lambda: sum(range(101)))
        ...     total()
        5050
        """
        begun = self.thread and self.thread.submit(work)
        return cache(lambda: begun.result() if begun and not begun.cancel() else work())


@contextmanager
def working_ahead(policies: int) -> Iterator[Ahead]:
    thread = ThreadPoolExecutor(1)
    try:
        yield Ahead(thread if policies <= MOST_POLICIES else None)
    finally:
        thread.shutdown(cancel_futures=True)
