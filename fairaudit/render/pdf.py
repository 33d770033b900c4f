"""The HTML as a PDF."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import date
from io import StringIO
from pathlib import Path
from types import ModuleType

from fairaudit.errors import InputError, MachineError, Problem

NO_PANGO = """The PDF needs the Pango library, which is not on this machine.
  Debian, Ubuntu: sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0
  macOS:          brew install pango
  Windows:        in MSYS2, pacman -S mingw-w64-x86_64-pango
Or add --no-pdf, which writes everything else."""


def load_weasyprint() -> ModuleType:
    try:
        with redirect_stdout(StringIO()):  # it prints its own advice
            import weasyprint
    except OSError as error:
        raise MachineError(NO_PANGO) from error
    return weasyprint


@contextmanager
def _dated(as_of: date) -> Iterator[None]:
    """Embedded fonts are stamped with the time, unless this variable gives another."""
    name = "SOURCE_DATE_EPOCH"
    callers = os.environ.get(name)
    os.environ[name] = str(max((as_of - date(1970, 1, 1)).days, 0) * 86400)
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update({} if callers is None else {name: callers})


def write_pdf(html: str, path: Path, as_of: date) -> None:
    weasyprint = load_weasyprint()
    fetcher = weasyprint.URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)
    with _dated(as_of):
        try:
            weasyprint.HTML(string=html, url_fetcher=fetcher).write_pdf(path)
        except weasyprint.urls.FatalURLFetchingError as error:
            cause = f"The logo or a template links to something outside the pack ({str(error)[:200]})."
            raise InputError(Problem("report", cause, "Embed it as a data: URL, or remove it.")) from None
