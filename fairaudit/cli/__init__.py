"""The command line. Each command imports what it needs when it runs, so that help answers at once."""

import gc
import io
import sys

from fairaudit.cli.commands import app


def main() -> None:
    # Windows gives a redirected stream a code page, which lacks the minus sign and many users' letters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    # Imports and page layout make millions of lasting objects, which the collector would keep rescanning.
    gc.disable()
    try:
        app(prog_name="fairaudit")
    finally:
        gc.freeze()  # nor is there any point in a last sweep before exit
