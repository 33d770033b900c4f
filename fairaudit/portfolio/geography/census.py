"""Ethnic group: table TS021 for England and Wales, and UV201 for Scotland, in TS021's five broad groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.geography.counts import PERTURBED, AreaCounts
from fairaudit.portfolio.geography.lsoa import plain
from fairaudit.portfolio.geography.shares import ShareCounts
from fairaudit.spec.suggest import did_you_mean

BROAD_GROUPS = {
    "Asian": "Asian, Asian British or Asian Welsh",
    "Black": "Black, Black British, Black Welsh, Caribbean or African",
    "Mixed": "Mixed or Multiple ethnic groups",
    "White": "White",
    "Other": "Other ethnic group",
}
# Scotland has six sections, two of which make up TS021's Black.
SCOTTISH_SECTIONS = {
    "Asian, Asian Scottish or Asian British": "Asian",
    "African": "Black",
    "Caribbean or Black": "Black",
    "Mixed or multiple ethnic group": "Mixed",
    "Other ethnic groups": "Other",
}
SECTIONS = {plain(full): short for short, full in BROAD_GROUPS.items()}
SECTIONS |= {plain(full): short for full, short in SCOTTISH_SECTIONS.items()}
# Scotland's detailed groups that TS021 has under another name.
SAME_DETAIL = {"White Irish": "Irish", "Gypsy/ Traveller": "Gypsy or Irish Traveller"}


@dataclass(frozen=True)
class EthnicGroup:
    broad: str  # a key of BROAD_GROUPS
    detail: str = ""

    @property
    def label(self) -> str:
        return f"{self.broad}: {self.detail}" if self.detail else BROAD_GROUPS[self.broad]

    @property
    def spellings(self) -> tuple[str, ...]:
        if self.detail:
            return self.detail, self.label, f"{BROAD_GROUPS[self.broad]}: {self.detail}"
        return self.broad, self.label


def ethnic_groups(table: AreaCounts) -> dict[EthnicGroup, list[str]]:
    """The headings that add up to each group. A section's subtotal stands for its details."""
    sections: dict[str, dict[str, str]] = {}
    for heading in table.headings:
        section, _, detail = ("White: Other White" if heading == "Other White" else heading).partition(":")
        if plain(section) in SECTIONS:
            sections.setdefault(plain(section), {})[_detail(detail.strip())] = heading
    groups: dict[EthnicGroup, list[str]] = {}
    for section, details in sections.items():
        broad = groups.setdefault(EthnicGroup(SECTIONS[section]), [])
        broad += [details[""]] if "" in details else details.values()
        groups |= {EthnicGroup(SECTIONS[section], d): [heading] for d, heading in details.items() if d}
    if "african" in sections:  # TS021's African is the whole of Scotland's section
        african = sections["african"]
        groups[EthnicGroup("Black", "African")] = [african[""]] if "" in african else [*african.values()]
        groups.pop(EthnicGroup("Black", "Other African"), None)
    return groups


def _detail(text: str) -> str:
    """`Indian, Indian Scottish or Indian British` is Indian."""
    return (
        "" if plain(text) == "total" else SAME_DETAIL.get(text, re.sub(r"^(\w+), \1 Scottish.*", r"\1", text))
    )


def minority_counts(table: AreaCounts, chosen: Sequence[str] | None, place: str) -> ShareCounts:
    offered = ethnic_groups(table)
    for broad, full in BROAD_GROUPS.items():
        if EthnicGroup(broad) not in offered:
            raise table.refuse(f"has no column for the group '{full}'.")
    counts = {broad: table.count(*offered[EthnicGroup(broad)]) for broad in BROAD_GROUPS}
    added = sum(counts.values(), start=counts["White"] * 0)
    residents = table.count(table.total_heading) if table.total_heading else added
    if (wrong := (added - residents).abs() > PERTURBED * residents).any():
        code = table.areas["code"].filter(wrong)[0]
        raise table.refuse(f"has ethnic groups that do not add up to its total of residents, as for {code}.")
    if chosen is None:
        labels = [full for broad, full in BROAD_GROUPS.items() if broad != "White"]
        return ShareCounts(table, labels, residents, residents - counts["White"])
    groups = _choose(chosen, list(offered), table.path.name, place)
    members = table.count(*(heading for group in groups for heading in offered[group]))
    return ShareCounts(table, [group.label for group in groups], residents, members)


def _choose(chosen: Sequence[str], offered: list[EthnicGroup], file: str, place: str) -> list[EthnicGroup]:
    # A broad group's name comes first: Scotland also has a detailed group called Black.
    ordered = sorted(offered, key=lambda group: not group.detail)
    by_spelling = {plain(spelling): group for group in ordered for spelling in group.spellings}
    if unknown := [name for name in chosen if plain(name) not in by_spelling]:
        names = [group.spellings[0] for group in offered]
        raise InputError(
            *(Problem(place, f"{file} has no group '{name}'.", did_you_mean(name, names)) for name in unknown)
        )
    groups = dict.fromkeys(by_spelling[plain(name)] for name in chosen)
    # A broad group's count already holds its detailed groups.
    return [group for group in groups if not (group.detail and EthnicGroup(group.broad) in groups)]
