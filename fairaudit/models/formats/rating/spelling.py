"""Finds a tariff's row that was meant for a level of the book, and misses it by its spelling."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterator

from fairaudit.models.formats.rating.bands import parse_band

SHORTEST_WORD = 4  # in anything shorter, one letter makes another code: Zone A and Zone B, BMW and BMC


def _words(level: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", level.casefold().replace("&", " and "))
    plain = "".join(letter for letter in plain if not unicodedata.combining(letter))
    return [word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+|[<>=+*]|-$", plain)]


def _forms(level: str) -> list[Hashable]:
    """What stays the same whatever the accents, the punctuation, or the way that a band is typed."""
    words = _words(level)
    joined = "".join(f" {word} " if word.isdigit() else word for word in words)
    return [form for form in (joined, parse_band(level)) if form]


def _listed(level: str) -> list[Hashable]:
    """The forms of each name in a row such as `East, West`, which rates neither."""
    names = re.split(r"[,;/|]", level)
    return [form for name in names if len(names) > 1 and re.search(r"[^\W\d]", name) for form in _forms(name)]


def _shortened(level: str) -> Iterator[Hashable]:
    """Two levels that are one slip apart have one of these in common."""
    words = _words(level)
    yield "".join(words)
    if all(word.isalpha() for word in words):
        yield tuple(sorted(words))
    for n, word in enumerate(words):
        if word.isalpha() and len(word) >= SHORTEST_WORD:
            for cut in range(len(word)):
                yield "".join([*words[:n], word[:cut], word[cut + 1 :], *words[n + 1 :]])


def _one_slip(first: str, second: str) -> bool:
    if re.findall(r"\d+", first) != re.findall(r"\d+", second):
        return False
    first, second = "".join(_words(first)), "".join(_words(second))
    # East and West both shorten to `est`.
    changed = sum(a != b for a, b in zip(first, second, strict=False))
    return len(first) != len(second) or changed <= 1 or sorted(first) == sorted(second)


def near_misses(
    labels: Collection[str], levels: Collection[str], unused: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Each of the book's unlisted `labels` with the level that it may be.

    Other punctuation is enough. A letter's difference counts only for a level that no policy has.

    >>> list(near_misses(["North East", "North West"], ["North-East"], ["North-East"]))
    [('North East', 'North-East')]
    """
    alike = {form: level for level in levels for form in _forms(level)}
    alike = {form: level for level in unused for form in _listed(level)} | alike
    slips = {form: level for level in unused for form in _shortened(level)}
    for label in labels:
        found = [alike[form] for form in _forms(label) if form in alike]
        if slips and not found:
            found = [slips[f] for f in _shortened(label) if f in slips and _one_slip(label, slips[f])]
        if found:
            yield label, found[0]
