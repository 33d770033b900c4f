"""Clean-up that also runs when a scheduler or a closed terminal stops the process."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")]

_pending: list[tuple[int, Callable[[], None]]] = []  # with its process, which a forked child is not


def _stop(number: int, _frame: object) -> None:
    """Cleans up here and now: an exception would be lost if it arose in a C library's callback."""
    with ExitStack() as steps:
        steps.callback(os._exit, 128 + number)  # a container's first process ignores the signal
        steps.callback(signal.raise_signal, number)
        steps.callback(signal.signal, number, signal.SIG_DFL)
        for process, clean_up in _pending:
            if process == os.getpid():
                steps.callback(clean_up)


@contextmanager
def cleaned_up(clean_up: Callable[[], None]) -> Iterator[None]:
    """Calls `clean_up` however the block ends. A signal that the caller handles or ignores stays theirs."""
    with ExitStack() as steps:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                if signal.getsignal(number) == signal.SIG_DFL:
                    steps.callback(signal.signal, number, signal.signal(number, _stop))
        _pending.append(entry := (os.getpid(), clean_up))
        steps.callback(_pending.remove, entry)
        steps.callback(clean_up)
        yield
