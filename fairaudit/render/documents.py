"""Results in, documents out: Markdown from the templates, HTML from that, and the PDF from the HTML."""

import re
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from jinja2 import Environment, TemplateError
from ruamel.yaml import YAML, YAMLError

from fairaudit.errors import InputError, Problem
from fairaudit.render.environment import environment
from fairaudit.render.html import data_uri, to_page
from fairaudit.render.names import FILTERS, Names
from fairaudit.render.pdf import load_weasyprint, write_pdf
from fairaudit.render.words import require_words
from fairaudit.results.checks import CHECKS
from fairaudit.results.corrections import CORRECTIONS
from fairaudit.results.declared import Undeclared
from fairaudit.results.records import AuditResult
from fairaudit.results.view import Tables
from fairaudit.spec.schema import Spec, Thresholds

LOGO_TYPES = (".png", ".jpg", ".jpeg", ".svg")


@contextmanager
def _firm_templates(spec: Spec) -> Iterator[None]:
    """A fault in the firm's own template is bad input. One in ours is a bug, and is left to show as one."""
    try:
        yield
    except (TemplateError, YAMLError, Undeclared, TypeError, ValueError, ArithmeticError) as error:
        if not spec.report.templates:
            raise
        frames = [
            f
            for f in traceback.extract_tb(error.__traceback__)
            if spec.report.templates in Path(f.filename).parents
        ]
        if not frames and not isinstance(error, TemplateError | YAMLError):
            raise
        place = (
            f"{Path(frames[-1].filename).name}:{frames[-1].lineno}"
            if frames
            else spec.where("report", "templates")
        )
        remedy = "Correct the template, or remove it to use the standard one."
        raise InputError(Problem(place, f"The template fails: {error}.", remedy)) from error


def _register(sandbox: Environment, file: str) -> Any:
    assert sandbox.loader
    return YAML(typ="safe").load(sandbox.loader.get_source(sandbox, file)[0])


def names_for(sandbox: Environment, spec: Spec, tables: Tables) -> Names:
    return Names(spec, tables, _register(sandbox, "words/names.yaml"))


def check_report(spec: Spec, pdf: bool) -> None:
    """Whatever would stop the documents being written, before the long work."""
    if spec.report.logo and spec.report.logo.suffix.lower() not in LOGO_TYPES:
        cause = f"'{spec.report.logo.name}' is not a picture that the pack can show."
        raise InputError(Problem(spec.where("report", "logo"), cause, "Give a PNG, JPEG or SVG file."))
    if spec.report.templates:
        sandbox = environment(spec)
        sandbox.filters |= dict.fromkeys(FILTERS, str)  # compiling needs only their names
        with _firm_templates(spec):
            _register(sandbox, "citations.yaml")
            for file in sorted(spec.report.templates.rglob("*.j2")):
                sandbox.get_template(file.relative_to(spec.report.templates).as_posix())
    if pdf:
        load_weasyprint()


def render_text(template: str, result: AuditResult, spec: Spec, **more: Any) -> str:
    numbers: Counter[str] = Counter()

    def next_number(kind: str) -> int:
        numbers[kind] += 1
        return numbers[kind]

    sandbox, tables = environment(spec), Tables(result.tables)
    sandbox.globals |= {
        "t": tables,
        "facts": result.facts,
        "spec": spec,
        "checks": CHECKS,
        "corrections": CORRECTIONS,
        "next_number": next_number,
    }
    with _firm_templates(spec):
        sandbox.globals |= {
            "citations": _register(sandbox, "citations.yaml"),
            "default_thresholds": Thresholds(),
            **more,
        }
        names = names_for(sandbox, spec, tables)
        sandbox.filters |= {name: getattr(names, name) for name in FILTERS}
        require_words(sandbox)
        text = sandbox.get_template(template).render()
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)).strip() + "\n"


def render_documents(
    result: AuditResult,
    spec: Spec,
    folder: Path,
    provenance: Mapping[str, Any],
    pdf: bool,
    step: Callable[[str], AbstractContextManager[None]],
) -> None:
    with step("documents"):
        from fairaudit.render.charts import Charts

        charts = Charts(spec.report.colour, spec.report.accent, spec.currency)
        markdown = render_text("evidence.md.j2", result, spec, chart=charts, provenance=provenance)
        logo = spec.report.logo and data_uri(spec.report.logo.name, spec.report.logo.read_bytes())
        with _firm_templates(spec):
            shell = environment(spec, markdown=False).get_template("evidence.html.j2")
            html = shell.render(page=to_page(markdown, charts.files), spec=spec, logo=logo)
        (folder / "figures").mkdir(exist_ok=True)
        for name, content in {
            **charts.files,
            "evidence.md": markdown.encode(),
            "evidence.html": html.encode(),
        }.items():
            (folder / name).write_bytes(content)
    if pdf:
        with step("pdf"):
            write_pdf(html, folder / "evidence.pdf", spec.as_of)
