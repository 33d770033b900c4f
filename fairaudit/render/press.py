"""Makes a run's documents, with the slow parts in a second process: some before they are needed."""

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fairaudit.render.pdf import Printed, print_pdf, warm_up
from fairaudit.render.worker import Worker
from fairaudit.spec.schema import Spec

if TYPE_CHECKING:
    from fairaudit.results.records import AuditResult


class Press:
    """Open it before the numerical libraries are imported, so that both cores import at once."""

    def __init__(self, spec: Spec, pdf: bool, worker: Worker) -> None:
        self._spec, self._worker, self.makes_pdf = spec, worker, pdf
        self._warm = worker.submit(warm_up) if pdf else None
        self._compiled: Future[dict[str, Any]] | None = None
        self._printed: Future[Printed] | None = None

    def compile_ahead(self) -> None:
        from fairaudit.render import environment, names

        if not environment.COMPILED:
            self._compiled = self._worker.submit(environment.compile_ours, names.FILTERS)

    def check(self) -> None:
        """Whatever would stop the documents being written, before the long work."""
        from fairaudit.render.documents import check_report

        check_report(self._spec)
        if self._warm:
            self._warm.result()

    def check_fonts(self, groups: Mapping[str, Collection[str]]) -> None:
        """Prints any unusual letters on a page of their own, in the firm's style, which may bring a font."""
        from fairaudit.render.documents import specimen
        from fairaudit.render.undrawn import refuse_undrawn, sure_to_print

        texts = list(sure_to_print(self._spec, groups))
        if self.makes_pdf and (unusual := [text.words for text in texts if not text.words.isascii()]):
            trial = self._worker.submit(print_pdf, specimen(self._spec, unusual), self._spec.as_of)
            refuse_undrawn(trial.result().undrawn, texts)

    def documents(self, result: "AuditResult", provenance: Mapping[str, Any]) -> dict[str, bytes]:
        """All but the PDF, which is begun."""
        from fairaudit.render.documents import HTML, render_documents
        from fairaudit.render.environment import COMPILED

        if self._compiled:
            COMPILED.update(self._compiled.result())
        files = render_documents(result, self._spec, provenance)
        if self.makes_pdf:
            self._printed = self._worker.submit(print_pdf, files[HTML].decode(), self._spec.as_of)
        return files

    def pdf(self, result: "AuditResult") -> bytes:
        from fairaudit.render.undrawn import may_print, refuse_undrawn

        assert self._printed, "the documents come first"
        printed = self._printed.result()
        refuse_undrawn(printed.undrawn, may_print(self._spec, result.tables))
        return printed.pdf


@contextmanager
def open_press(spec: Spec, pdf: bool) -> Iterator[Press]:
    with Worker() as worker:
        yield Press(spec, pdf, worker)
