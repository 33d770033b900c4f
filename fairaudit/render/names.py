"""People's words for the book's columns and groups: the spec's own, or else those of words/names.yaml."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fairaudit.results.view import Tables
from fairaudit.spec.characteristics import characteristic_of
from fairaudit.spec.schema import AttributeSpec, Spec

FILTERS = ("label", "group", "people", "conditions")  # the methods of `Names` that a template can use
FIFTH, TAIL = re.compile(r"Q(\d) \((.*)\)"), re.compile(r"Top (\d+%)")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class Names:
    """Each method gives plain text, which a template escapes and a chart draws as it is."""

    spec: Spec
    t: Tables
    words: Mapping[str, Any]

    def label(self, name: str | None) -> str | None:
        """An attribute, factor, model, step or other column."""
        if name is None:
            return None
        return self._given(name) or (name if name in self._clashing else self._standard(name))

    def group(self, group: str | None, attribute: str) -> str | None:
        """A group in a table or a chart, where its attribute is already named."""
        if group is None:
            return None
        if own := self._own(group, attribute):
            return capital(own)
        if (place := self._place(group, attribute)) and (fifth := FIFTH.fullmatch(group)):
            return f"{capital(self.words['fifths'][place])} ({fifth[2]})"
        return group

    def people(self, group: str, attribute: str, again: bool = False) -> str:
        """A group in a sentence. `again` is for the second of two, as in "than those with fewest"."""
        if own := self._own(group, attribute):
            return own
        settings, label = self._settings(attribute), self.label(attribute)
        if place := self._place(group, attribute):
            kind, counted = self._share(attribute)
            tail = TAIL.fullmatch(group)
            key = f"{place}_again" if again and place in ("lowest", "highest") else place
            phrase = self.words[kind].get(key) or self.words[kind]["between"]
            fifth = self.words["fifths"].get(place)
            return str(phrase.format(counted=counted, label=label, fifth=fifth, tail=tail and tail[1]))
        aged = settings.bands and characteristic_of(attribute, settings.characteristic) == "age"
        kind = "unknown" if group == "Unknown" else "age" if aged else "band" if settings.bands else "group"
        return str(self.words["people"][f"{kind}_again" if again else kind].format(label=label, group=group))

    def conditions(self, rule: str) -> str:
        """A segment's SQL condition, as near to words as it will go."""

        def word(found: re.Match[str]) -> str:
            text, column, sign = found.groups()
            if text is not None:
                return "“" + text.replace("''", "'") + "”"
            return str(
                self.words["conditions"][sign] if sign else self.label(column.strip('"').replace('""', '"'))
            )

        signs = "|".join(sorted(self.words["conditions"], key=len, reverse=True))
        pattern = rf"""'((?:[^']|'')*)'|(?!(?:{signs})(?!\w))("(?:[^"]|"")*"|[^\W\d]\w*)|({signs})"""
        return re.sub(pattern, word, rule)

    def _settings(self, name: str) -> AttributeSpec:
        return self.spec.protected.get(name) or AttributeSpec()

    def _given(self, name: str) -> str | None:
        return self._settings(name).label or self.spec.labels.get(name)

    def _standard(self, name: str) -> str:
        """`driver_age` and `DriverAge` read "Driver age". Anything that is not such a name is left alone."""
        if name in self.words["labels"]:
            return str(self.words["labels"][name])
        if name in self.spec.protected and (counted := name.removesuffix("_share")) != name:
            return capital(self.words["share_label"].format(counted=counted.replace("_", " ")))
        if not re.fullmatch(r"[^\W_]+(_[^\W_]+)*", name):
            return name
        parts = re.split(r"_|(?<=[a-z]{2})(?=[A-Z][a-z])", name)
        known = self.words["abbreviations"]
        return capital(" ".join(p.upper() if p.lower() in known or p.isupper() else p.lower() for p in parts))

    @cached_property
    def _clashing(self) -> set[str]:
        """Columns that would read alike keep their own names."""
        columns = {*self.spec.portfolio.factors, *self.spec.protected}
        shown = [self._given(name) or self._standard(name) for name in columns]
        return {name for name, label in zip(columns, shown, strict=True) if shown.count(label) > 1}

    def _groups(self, attribute: str) -> list[str]:
        rows = self.t.reconciliation_groups.where(attribute=attribute, reason="audited")
        return [group for group in rows.distinct("group") if group != "Unknown"]

    def _own(self, group: str, attribute: str) -> str | None:
        settings = self._settings(attribute)
        given = {name.casefold(): label for name, label in settings.group_labels.items()}
        if own := given.get(group.casefold()) or given.get(FIFTH.sub(r"Q\1", group).casefold()):
            return own
        if characteristic_of(attribute, settings.characteristic) != "sex":
            return None
        # Only where the other sex is there too: M alone may stand for anything.
        sexes = [self.words["sexes"].get(each.casefold()) for each in self._groups(attribute)]
        found = [word for word in sexes if word]
        return self.words["sexes"].get(group.casefold()) if len(found) == len(set(found)) == 2 else None

    def _place(self, group: str, attribute: str) -> str | None:
        if self._settings(attribute).kind == "category":
            return None
        if not (fifth := FIFTH.fullmatch(group)):
            return "tail" if TAIL.fullmatch(group) else None
        return (
            "lowest"
            if fifth[1] == "1"
            else "highest"
            if [group] == self._groups(attribute)[-1:]
            else fifth[1]
        )

    def _share(self, attribute: str) -> tuple[str, str]:
        """The set of phrases that fits a share, and what it counts."""
        settings, counted = self._settings(attribute), attribute.removesuffix("_share").replace("_", " ")
        if settings.kind == "probability":
            return "probability", counted
        if attribute == "deprivation":
            return "deprivation", counted
        if not attribute.endswith("_share"):
            return "area", counted
        return "residents", capital(counted) if settings.characteristic == "religion" else counted
