"""The HTML as a tagged PDF/A. These calls are made in a `Worker`, whose process is theirs to change."""

import os
import zlib
from datetime import date
from types import ModuleType
from typing import Any, NamedTuple

from fairaudit.errors import InputError, MachineError, Problem

NO_PANGO = """The PDF needs the Pango library, which is not on this machine.
  Debian, Ubuntu: sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0
  macOS:          brew install pango
  Windows, or with no admin rights, install fairaudit in this environment:
                  conda create -y -n fairaudit -c conda-forge python=3.12 pip pango fonts-conda-forge
Or add --no-pdf, which writes everything else."""
PROFILE = "pdf/a-2a"
# WeasyPrint sets much up on first use: this has a picture with text, bold type and a line that must break.
WARM_UP = """<p style="width:0">a <b>b</b><img alt="c" src="data:image/svg+xml,<svg><text>c</text></svg>">"""


class Printed(NamedTuple):
    pdf: bytes
    undrawn: set[str]  # the letters that no font has, which show as empty boxes


def load_weasyprint() -> ModuleType:
    try:
        import weasyprint
    except OSError as error:
        raise MachineError(NO_PANGO) from error
    return weasyprint


def warm_up() -> None:
    """The slow start: the libraries, and the machine's list of fonts."""
    print_pdf(WARM_UP, date.min)


def _deflate_once(_: object, pdf: Any) -> None:
    """Left alone, a stream is deflated twice at the slowest level: for the file, and for its identifier."""
    for stream in pdf.objects:
        if getattr(stream, "compress", False):
            stream.compress = False
            content = stream.data.partition(b"\nstream\n")[2].removesuffix(b"\nendstream")
            stream.stream, stream.extra["Filter"] = [zlib.compress(content)], "/FlateDecode"


def print_pdf(html: str, as_of: date) -> Printed:
    weasyprint = load_weasyprint()
    # Embedded fonts are stamped with the time, unless this variable gives another.
    os.environ["SOURCE_DATE_EPOCH"] = str(max((as_of - date(1970, 1, 1)).days, 0) * 86400)
    fetcher = weasyprint.URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)
    try:
        document = weasyprint.HTML(string=html, url_fetcher=fetcher).render()
        pdf = document.write_pdf(pdf_variant=PROFILE, finisher=_deflate_once)
    except weasyprint.urls.FatalURLFetchingError as error:
        cause = f"The logo or a template links to something outside the pack ({str(error)[:200]})."
        raise InputError(Problem("report", cause, "Embed it as a data: URL, or remove it.")) from None
    return Printed(pdf, {chr(code) for font in document.fonts.values() for code in font.missing})
