"""Text that the machine's fonts cannot draw: where it came from, and what to do about it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.render.formats import listing
from fairaudit.spec.schema import Spec

MOST_PLACES = 10
FONT = "Install a font that has them, such as Noto Sans for that script"
NO_PDF = "Or add --no-pdf: the HTML and the Markdown keep the text."


class Text(NamedTuple):
    place: str
    words: str
    change: str = "reword it"


def _strings(value: Any, key: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, Mapping | list | tuple):
        for name, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _strings(item, (*key, name))


def sure_to_print(spec: Spec, groups: Mapping[str, Collection[str]]) -> Iterator[Text]:
    """What is known once the book is read. `groups` holds each attribute's."""
    for key, words in _strings({"title": spec.title, "firm": spec.firm}):
        yield Text(spec.where(*key), words)
    for attribute, names in groups.items():
        settings, place = spec.protected.get(attribute), spec.where("protected", attribute)
        given = {name.casefold(): label for name, label in settings.group_labels.items()} if settings else {}
        for name in names:
            yield Text(place, given.get(name.casefold(), name), "name the group otherwise in `group_labels`")


def may_print(spec: Spec, tables: Mapping[str, pl.DataFrame]) -> Iterator[Text]:
    for key, words in _strings(spec.model_dump(mode="json")):
        yield Text(spec.where(*key), words)
    for name, rows in tables.items():
        for row in rows.select(pl.col(pl.String)).unique(maintain_order=True).iter_rows(named=True):
            column = row.get("factor") or row.get("attribute")
            place = f"Column '{column}'" if column else f"The table {name}"
            yield from (Text(place, words, "rename it in the book") for words in row.values() if words)


def refuse_undrawn(undrawn: set[str], texts: Iterable[Text]) -> None:
    """Names the first text that holds each letter. Any other letter is from a template."""
    left, problems = set(undrawn), []
    for text in (*texts, Text("report", "".join(sorted(left)), "change the template")) if left else ():
        if left.intersection(text.words):
            letters = [f"U+{ord(letter):04X}" for letter in dict.fromkeys(text.words) if letter in undrawn]
            cause = f"No font on this machine can draw {listing(letters, 4)} in {text.words[:60]!r}."
            problems.append(Problem(text.place, cause, f"{FONT}, or {text.change}. {NO_PDF}"))
            left.difference_update(text.words)
    if problems:
        raise InputError(*problems[:MOST_PLACES])
