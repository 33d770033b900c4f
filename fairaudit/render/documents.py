"""Results in, documents out: Markdown from the templates, and HTML from that."""

import re
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jinja2 import Environment, TemplateError
from markupsafe import Markup
from ruamel.yaml import YAMLError

from fairaudit.errors import InputError, Problem
from fairaudit.render.charts import Charts
from fairaudit.render.environment import environment, register
from fairaudit.render.html import Page, data_uri, to_page
from fairaudit.render.names import FILTERS, Names
from fairaudit.render.words import require_words
from fairaudit.results.checks import CHECKS
from fairaudit.results.corrections import CORRECTIONS
from fairaudit.results.declared import Undeclared
from fairaudit.results.records import AuditResult
from fairaudit.results.view import Tables
from fairaudit.spec.schema import Spec, Thresholds

HTML = "evidence.html"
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


def names_for(sandbox: Environment, spec: Spec, tables: Tables) -> Names:
    return Names(spec, tables, register(sandbox, "words/names.yaml"))


def check_report(spec: Spec) -> None:
    """The firm's own logo and templates."""
    if spec.report.logo and spec.report.logo.suffix.lower() not in LOGO_TYPES:
        cause = f"'{spec.report.logo.name}' is not a picture that the pack can show."
        raise InputError(Problem(spec.where("report", "logo"), cause, "Give a PNG, JPEG or SVG file."))
    if spec.report.templates:
        sandbox = environment(spec)
        sandbox.filters |= dict.fromkeys(FILTERS, str)  # compiling needs only their names
        with _firm_templates(spec):
            register(sandbox, "citations.yaml")
            for file in sorted(spec.report.templates.rglob("*.j2")):
                sandbox.get_template(file.relative_to(spec.report.templates).as_posix())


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
            "citations": register(sandbox, "citations.yaml"),
            "default_thresholds": Thresholds(),
            **more,
        }
        names = names_for(sandbox, spec, tables)
        sandbox.filters |= {name: getattr(names, name) for name in FILTERS}
        require_words(sandbox)
        text = sandbox.get_template(template).render()
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)).strip() + "\n"


def _as_html(page: Page, spec: Spec) -> str:
    logo = spec.report.logo and data_uri(spec.report.logo.name, spec.report.logo.read_bytes())
    with _firm_templates(spec):
        shell = environment(spec, markdown=False).get_template("evidence.html.j2")
        return shell.render(page=page, spec=spec, logo=logo)


def specimen(spec: Spec, texts: Iterable[str]) -> str:
    """The HTML of a report that holds only `texts`."""
    return _as_html(Page(Markup(), Markup("<p>{}</p>").format(" ".join(texts)), []), spec)


def render_documents(result: AuditResult, spec: Spec, provenance: Mapping[str, Any]) -> dict[str, bytes]:
    """Each file, by its path in the pack."""
    charts = Charts(spec.report.colour, spec.report.accent, spec.currency)
    markdown = render_text("evidence.md.j2", result, spec, chart=charts, provenance=provenance)
    our_style = not (spec.report.templates and (spec.report.templates / "style.css.j2").exists())
    html = _as_html(to_page(markdown, charts.files, charts.descriptions, our_style), spec)
    return {**charts.files, "evidence.md": markdown.encode(), HTML: html.encode()}
