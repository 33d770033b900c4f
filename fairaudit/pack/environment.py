"""The sandbox in which templates run, and the one place where users' text is escaped."""

import re
from functools import partial
from typing import Any

from jinja2 import ChoiceLoader, FileSystemLoader, PrefixLoader, StrictUndefined, Undefined
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from fairaudit.pack import formats
from fairaudit.resources import resource
from fairaudit.spec.schema import Spec

# An underscore between two letters is plain text, and column names are full of them.
MARKUP = re.compile(r"[\\`*\[\]<>|#$&~]|(?<![^\W_])_|_(?![^\W_])|^[-+=](?=[-+= ]|$)")
LIST_NUMBER = re.compile(r"^(\d+)(?=[.)] )")


def _as_markdown(value: Any) -> Markup:
    """A macro's output is already Markdown. Anything else is text. Either way it goes on one line."""
    if isinstance(value, Undefined):
        str(value)  # raises, naming what is undefined
    line = re.sub(
        r"[\x00-\x20\x7f\x85\u2028\u2029]+", " ", formats.BLANK if value is None else str(value)
    ).strip()
    if isinstance(value, Markup):
        return Markup(re.sub(r" (?=[.,](?: |$))", "", line))
    return Markup(LIST_NUMBER.sub(r"\1\\", MARKUP.sub(r"\\\g<0>", line)))


def environment(spec: Spec, markdown: bool = True) -> SandboxedEnvironment:
    """A firm's template takes the place of ours, which it can still reach as `default/NAME`."""
    shipped = FileSystemLoader(resource("templates"))
    own = [FileSystemLoader(spec.report.templates)] if spec.report.templates else []
    sandbox = SandboxedEnvironment(
        loader=ChoiceLoader([*own, shipped, PrefixLoader({"default": shipped})]),
        undefined=StrictUndefined,
        autoescape=True,
        finalize=_as_markdown if markdown else None,
        line_statement_prefix="%%",
        extensions=["jinja2.ext.do"],
        keep_trailing_newline=True,
    )
    names = ("number", "percent", "change", "gap", "tiny", "day", "listing", "counted")
    sandbox.filters |= {name: getattr(formats, name) for name in names}
    sandbox.filters["money"] = partial(formats.money, currency=spec.currency)
    return sandbox
