"""Standard output and error, set up so that neither can change the exit status."""

import errno
import io
import sys
from typing import Any, TextIO


class _Pipe(io.FileIO):
    """Its reader may leave early, as `head` does. The rest then goes nowhere, and the command carries on."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows gives the second
                raise
            return len(data)


def _redirected(stream: TextIO) -> TextIO:
    # Windows gives a redirected stream a code page, which lacks the minus sign and many users' letters.
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, encoding="utf-8", errors="replace", line_buffering=True)


def prepare_streams() -> None:
    out, error = sys.__stdout__, sys.__stderr__
    if out and sys.stdout is out:
        out.reconfigure(encoding="utf-8", errors="replace")
        sys.stdout = out if out.isatty() else _redirected(out)
    if error and sys.stderr is error and not error.isatty():
        sys.stderr = _redirected(error)
