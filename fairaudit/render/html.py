"""The Markdown as HTML: its conventions become classes, and its pictures go inside the file."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from mimetypes import guess_type

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from fairaudit.render.columns import Cell, column_shares

STATUS_MARKS = {"■": "red", "▲": "amber", "●": "green", "○": "insufficient", "◊": "untested"}
LONG_TABLE = 1400  # letters; a shorter table is kept on one page
LONG_WORD = 28  # letters; a cell with a longer word may break it


@dataclass(frozen=True)
class Page:
    cover: Markup  # whatever comes before the first section
    body: Markup
    contents: list[tuple[str, str]]  # each section's anchor and heading


def data_uri(name: str, content: bytes) -> str:
    return f"data:{guess_type(name)[0]};base64,{b64encode(content).decode()}"


def _text(inline: Token) -> str:
    return "".join(child.content for child in inline.children or [])


def _lead_with_spaces(children: list[Token]) -> None:
    """Where only the space before bold text overflows a line, WeasyPrint ends that line after one word."""
    for before, opening, bold in zip(children, children[1:], children[2:], strict=False):
        plain = opening.type == "strong_open" and not opening.attrs and before.type == bold.type == "text"
        if plain and before.content.endswith(" "):
            before.content, bold.content = before.content[:-1], f" {bold.content}"


def _dress(
    opening: Token, inline: Token, files: Mapping[str, bytes], descriptions: Mapping[str, str]
) -> None:
    children = [child for child in inline.children or [] if child.type != "text" or child.content]
    for child, following in zip(children, [*children[1:], None], strict=False):
        if child.type == "strong_open" and following and following.content[:1] in STATUS_MARKS:
            child.attrSet("class", f"status {STATUS_MARKS[following.content[:1]]}")
        # A line may not break between a sign and its currency.
        child.content = re.sub(r"(?<=[+\u2212])(?=[£€$]\d)", "\N{WORD JOINER}", child.content)
        if child.type == "image" and (name := str(child.attrGet("src"))) in files:
            child.attrSet("src", data_uri(name, files[name]))
            child.children = [
                *(child.children or []),
                Token("text", "", 0, content=f" {descriptions[name]}."),
            ]
            opening.attrSet("class", "figure")
    _lead_with_spaces(children)
    text = _text(inline)
    if opening.type == "paragraph_open" and children and children[0].type == "strong_open":
        kind = "caption" if re.match(r"Table \d", text) else "verdict" if text[:1] in STATUS_MARKS else "lead"
        opening.attrSet("class", kind)
    if opening.tag in ("td", "th") and any(len(word) > LONG_WORD for word in text.split()):
        opening.attrJoin("class", "long")
    # WeasyPrint works out a class once, but a style attribute for each cell.
    if side := str(opening.attrs.pop("style", "")).removeprefix("text-align:"):
        opening.attrJoin("class", side)


def _measure(table: list[Token], in_appendix: bool) -> None:
    """Fixes the columns of a table of figures, or of a long one in an appendix."""
    cells = [(opening, inline) for opening, inline in pairwise(table) if inline.type == "inline"]
    heads = [opening for opening, _ in cells if opening.tag == "th"]
    figures = ["right" in str(head.attrGet("class")) for head in heads]
    columns: list[list[Cell]] = [[] for _ in heads]
    for k, (opening, inline) in enumerate(cells):
        head, column = opening.tag == "th", k % len(heads)
        columns[column].append(
            Cell(_text(inline), head or "**" in inline.content, head or not figures[column])
        )
    long = in_appendix and table[0].attrGet("class") == "long"
    # One with numbers only in its first column is a list, and the style may set the widths of those.
    if (any(figures[1:]) or long) and (shares := column_shares(columns)):
        table[0].attrSet("style", "table-layout:fixed")
        for opening, share in zip(heads, shares, strict=True):
            opening.attrSet("style", f"box-sizing:border-box;width:{share:.2%}!important")


def to_page(
    markdown: str, files: Mapping[str, bytes], descriptions: Mapping[str, str], our_style: bool
) -> Page:
    """Each of `files` is a chart, whose description joins its alternative text.

    Tables can be measured only in `our_style`, since a firm's may set them in any font.
    """
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens, lines, contents = parser.parse(markdown), markdown.split("\n"), []
    for opening, inline in pairwise(tokens):
        if inline.type == "inline":
            _dress(opening, inline, files, descriptions)
        if opening.type == "heading_open" and opening.tag == "h2":
            anchor = re.sub(r"[^\w-]", "", _text(inline).lower().replace(" ", "-"))
            opening.attrs = {
                "id": anchor,
                "class": "appendix" if anchor.startswith("appendix") else "section",
            }
            contents.append((anchor, _text(inline)))
        if opening.type == "table_open" and sum(map(len, lines[slice(*opening.map or [0])])) > LONG_TABLE:
            opening.attrSet("class", "long")
    edges = [k for k, token in enumerate(tokens) if token.tag == "table"] if our_style else []
    appendices = next((k for k, t in enumerate(tokens) if t.attrGet("class") == "appendix"), len(tokens))
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        _measure(tokens[start:end], start > appendices)
    first = next((k for k, token in enumerate(tokens) if token.tag == "h2"), 0)
    cover, body = (
        Markup(parser.renderer.render(part, parser.options, {})) for part in (tokens[:first], tokens[first:])
    )
    return Page(cover, body, contents)
