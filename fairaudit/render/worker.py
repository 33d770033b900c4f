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
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from queue import SimpleQueue
from shutil import rmtree
from threading import Thread
from typing import Any, BinaryIO, Self, TypeVar

from fairaudit.errors import MachineError
from fairaudit.files.termination import cleaned_up

T = TypeVar("T")
START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"


class Worker:
    """Makes its calls in turn. The process starts with the first, and is ended with the `with` block."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._calls, self._ending = ThreadPoolExecutor(1), ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.close()
        self._calls.shutdown(cancel_futures=True)
        with suppress(OSError), self._process or nullcontext():  # closes the pipes, with whatever lies unsent
            pass

    def _start(self) -> None:
        """It has a temporary folder of its own, since WeasyPrint unpacks a firm's fonts to disk."""
        scratch = tempfile.mkdtemp(prefix="fairaudit-")
        self._ending.enter_context(cleaned_up(partial(self._end, scratch)))
        self._process = subprocess.Popen(
            [sys.executable, "-c", START, scratch, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # the font libraries' chatter would break a JSON log
        )

    def _end(self, scratch: str) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        rmtree(scratch, ignore_errors=True)

    def submit(self, function: Callable[..., T], *arguments: Any) -> "Future[T]":
        if not self._process:
            self._start()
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


def _listen(requests: BinaryIO, queue: "SimpleQueue[bytes]", scratch: str) -> None:
    """Even a parent that is killed outright closes its end of the pipe."""
    try:
        while True:
            queue.put(pickle.load(requests))
    finally:
        rmtree(scratch, ignore_errors=True)
        os._exit(0)


def serve(scratch: str) -> None:
    tempfile.tempdir = scratch
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    gc.disable()  # layout makes millions of lasting objects, and this process is short-lived
    # The pipes move aside, so that no library prints into one, or waits on the other as it loads.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for standard in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)
    queue: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(requests, queue, scratch), daemon=True).start()
    while True:
        pickle.dump(_answer(queue.get()), answers)
        answers.flush()
