"""The sandbox in which templates run, and the one place where users' text is escaped."""

import re
from collections.abc import Iterable
from copy import deepcopy
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, StrictUndefined, Template
from jinja2.bccache import Bucket, BytecodeCache
from jinja2.environment import TemplateModule
from jinja2.ext import Extension
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup
from ruamel.yaml import YAML

from fairaudit.render import formats
from fairaudit.resources import resource

if TYPE_CHECKING:
    from fairaudit.spec.schema import Spec

# An underscore between two letters is plain text, and column names are full of them.
MARKUP = re.compile(r"[\\`*\[\]<>|#$&~]|(?<![^\W_])_|_(?![^\W_])|^[-+=](?=[-+= ]|$)")
LIST_NUMBER = re.compile(r"^(\d+)(?=[.)] )")
SPACE = re.compile(r"[\x00-\x20\x7f\x85\u2028\u2029]+")
COMPILED: dict[str, Any] = {}  # each template's code and each register's entries, while this process lives


class Compiled(BytecodeCache):
    """Compiling a template takes far longer than filling it in. Jinja does it again if the source changes."""

    def __init__(self, markdown: bool) -> None:
        self.markdown = markdown

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(COMPILED.get(f"{bucket.key} {self.markdown}", b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        COMPILED[f"{bucket.key} {self.markdown}"] = bucket.bytecode_to_string()


class LineStatements(Extension):
    """A line that starts `%%` is a statement. Jinja's own kind eats the blank lines that Markdown needs."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return re.sub(r"(?m)^%%(.*\n?)", r"{%\1%}", source)


class Overlay(Template):
    """A firm's file of words or macros need hold only what it changes. Ours supplies the rest."""

    def make_module(self, *arguments: Any, **keywords: Any) -> TemplateModule:
        module, ours = super().make_module(*arguments, **keywords), resource("templates") / str(self.name)
        if ours.is_file() and not ours.samefile(str(self.filename)):
            standard = self.environment.get_template(f"default/{self.name}").make_module(
                *arguments, **keywords
            )
            for name, value in vars(standard).items():
                theirs = vars(module).setdefault(name, value)
                if isinstance(theirs, dict) and isinstance(value, dict):
                    setattr(module, name, value | theirs)
        return module


def _as_markdown(value: Any) -> Markup:
    """A macro's output is already Markdown. Anything else is text. Either way it goes on one line."""
    line = SPACE.sub(" ", formats.BLANK if value is None else str(value))
    if isinstance(value, Markup):
        return Markup(re.sub(r" (?=[.,](?: |$))", "", line.strip()))
    return Markup(LIST_NUMBER.sub(r"\1\\", MARKUP.sub(r"\\\g<0>", line)))


def environment(spec: "Spec", markdown: bool = True) -> SandboxedEnvironment:
    return _sandbox(spec.report.templates, spec.currency, markdown)


def register(sandbox: Environment, file: str) -> Any:
    """A YAML file among the templates."""
    assert sandbox.loader
    source = sandbox.loader.get_source(sandbox, file)[0]
    if source not in COMPILED:
        COMPILED[source] = YAML(typ="safe").load(source)
    return deepcopy(COMPILED[source])


def compile_ours(filters: Iterable[str]) -> dict[str, Any]:
    """Every standard template, for another process's `COMPILED`. Of `filters` it needs only the names."""
    for markdown in (True, False):
        sandbox = _sandbox(None, "", markdown)
        sandbox.filters |= dict.fromkeys(filters, str)
        for name in sandbox.list_templates(["j2"]):
            if name.endswith(".md.j2") == markdown and not name.startswith("default/"):
                sandbox.get_template(name)
    for name in sandbox.list_templates(["yaml"]):
        register(sandbox, name)
    return COMPILED


def _sandbox(templates: Path | None, currency: str, markdown: bool) -> SandboxedEnvironment:
    """A firm's template takes the place of ours, which it can still reach as `default/NAME`."""
    shipped = FileSystemLoader(resource("templates"))
    own = [FileSystemLoader(templates)] if templates else []
    sandbox = SandboxedEnvironment(
        loader=ChoiceLoader([*own, shipped, PrefixLoader({"default": shipped})]),
        undefined=StrictUndefined,
        autoescape=True,
        optimized=False,  # each template renders once, so folding its constants costs more than it saves
        finalize=_as_markdown if markdown else None,
        extensions=["jinja2.ext.do", LineStatements],
        keep_trailing_newline=True,
        bytecode_cache=Compiled(markdown),
    )
    sandbox.template_class = Overlay
    names = ("number", "percent", "change", "gap", "tiny", "roughly", "day", "month", "listing", "counted")
    sandbox.filters |= {name: getattr(formats, name) for name in names}
    sandbox.filters["date"] = date.fromisoformat
    sandbox.filters["money"] = partial(formats.money, currency=currency)
    return sandbox
