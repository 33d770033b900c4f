"""The command line. Each command imports what it needs when it runs, so that help answers at once."""

import gc
import os

from fairaudit.cli import imports
from fairaudit.cli.commands import app
from fairaudit.cli.streams import prepare_streams


def main() -> None:
    prepare_streams()
    imports.own_process = True
    # The audit keeps BLAS to one thread. Its others would only spin, once for NumPy and once for SciPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and page layout make millions of lasting objects, which the collector would keep rescanning.
    gc.disable()
    try:
        app(prog_name="fairaudit")
    finally:
        gc.freeze()  # nor is there any point in a last sweep before exit
