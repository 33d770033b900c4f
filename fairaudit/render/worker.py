"""A second Python process, which works while this one audits.

`multiprocessing` would not do. Where it spawns, it runs the caller's script again, and its children outlive a
parent that is killed. This one imports only what it is asked to call, and ends when its input closes.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO, Self, TypeVar

from fairaudit.errors import MachineError

T = TypeVar("T")
START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Worker:
    """Makes its calls in turn. The process starts with the first, and is ended with the `with` block."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._calls = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.kill()
            self._calls.shutdown(cancel_futures=True)
            with suppress(OSError), self._process:  # closes the pipes, where a request may lie unsent
                pass

    def submit(self, function: Callable[..., T], *arguments: Any) -> "Future[T]":
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-c", START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # the font libraries' chatter would break a JSON log
        )
        return self._calls.submit(self._call, pickle.dumps((function, arguments)))

    def _call(self, request: bytes) -> Any:
        assert self._process and self._process.stdin and self._process.stdout
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            value, error = pickle.loads(pickle.load(self._process.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            self._process.kill()
            raise MachineError(
                f"The process that sets the report ({sys.executable}) stopped, with status "
                f"{self._process.wait()}. It may have run out of memory. Run again, or add --no-pdf."
            ) from None
        if error:
            raise error
        return value


def _answer(request: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(request)
        return pickle.dumps((function(*arguments), None))
    except Exception as error:  # noqa: BLE001
        trace = f"In the second process:\n{traceback.format_exc()}"
        error.add_note(trace)
        with suppress(Exception):  # not every library's error can be pickled and read back
            pickle.loads(answer := pickle.dumps((None, error)))
            return answer
        return pickle.dumps((None, RuntimeError(trace)))


def _listen(requests: BinaryIO, queue: "SimpleQueue[bytes]") -> None:
    """However the parent ends, its end of the pipe closes."""
    try:
        while True:
            queue.put(pickle.load(requests))
    finally:
        os._exit(0)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    gc.disable()  # layout makes millions of lasting objects, and this process is short-lived
    # The pipes move aside, so that no library prints into one, or waits on the other as it loads.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for standard in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)
    queue: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(requests, queue), daemon=True).start()
    while True:
        pickle.dump(_answer(queue.get()), answers)
        answers.flush()
