"""Recognises the downloaded geography files in a folder, by what they hold and not by their names."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.geography.census import ethnic_groups
from fairaudit.portfolio.geography.counts import AreaCounts, read_counts
from fairaudit.portfolio.geography.deprivation import overall_index
from fairaudit.portfolio.geography.lsoa import area_column, plain
from fairaudit.portfolio.geography.postcodes import POSTCODE_COLUMNS
from fairaudit.reading.table import WORKBOOKS, open_table

SUFFIXES = (".csv", ".parquet", *WORKBOOKS)
MOST_FILES = 500  # ONS's postcode directory unzips to about 200
# For each share: its characteristic, and its headings in each kind of table.
SHARES = {
    "muslim_share": ("religion", [["Muslim"]]),
    "disabled_share": (
        "disability",
        [
            ["Disabled under the Equality Act"],
            ["Day-to-day activities limited a lot", "Day-to-day activities limited a little"],
        ],
    ),
}


@dataclass
class Downloads:
    files: dict[str, list[Path]] = field(default_factory=dict)  # by key of `geography`, or by share
    groups: dict[str, list[str]] = field(default_factory=dict)  # by share
    old_codes: bool = False  # the lookup or the index is on 2011 codes, and so needs the bridge


def recognise(folder: Path) -> Downloads:
    """Where several files would do, the newest edition is taken, then the finest, then the largest."""
    files = sorted(f for f in folder.rglob("*") if f.suffix.lower() in SUFFIXES and f.name[0] not in ".~")
    if not 0 < len(files) <= MOST_FILES:
        cause = (
            f"It holds {len(files):,} tables, and the limit is {MOST_FILES}."
            if files
            else "No table is here."
        )
        raise InputError(Problem(str(folder), cause, "Name the folder of unzipped downloads."))
    best: dict[tuple[str, str], tuple[tuple[bool, int], Path, list[str]]] = {}
    for file in files:
        for key, nation, better, groups in _uses(file):
            rank = (better, file.stat().st_size if key != "lookup" else _rows(file))
            if (key, nation) not in best or rank > best[key, nation][0]:
                best[key, nation] = rank, file, groups
    found = Downloads()
    for (key, _), ((better, _), file, groups) in sorted(best.items()):
        found.files.setdefault(key, []).append(file)
        found.groups[key] = list(dict.fromkeys([*found.groups.get(key, []), *groups]))
        found.old_codes |= key in ("lookup", "deprivation") and not better
    return found


def _rows(file: Path) -> int:
    table = open_table(file, records=False)
    return table.scan(table.columns[:1]).collect().height


def _uses(file: Path) -> Iterator[tuple[str, str, bool, list[str]]]:
    """The key that a file serves, its nation, whether it is of the better kind, and its groups."""
    try:
        columns = open_table(file, records=False).columns
        old, new = (area_column(columns, "lsoa", year) is not None for year in (2011, 2021))
        if (old or new) and set(map(plain, columns)) & set(POSTCODE_COLUMNS):
            yield "lookup", "", new, []
        elif old and new:
            yield "bridge", "", True, []
        elif overall_index(columns):
            yield "deprivation", "", not old, []
        else:
            yield from _census_uses(read_counts(file, str(file), ""))
    except InputError:
        return  # the downloads come with notes, and with tables for other kinds of area


def _census_uses(table: AreaCounts) -> Iterator[tuple[str, str, bool, list[str]]]:
    nation, fine = "S" if table.areas["code"][0].startswith("S") else "EW", table.level == "LSOA"
    if len({group.broad for group in ethnic_groups(table)}) > 1:
        yield "census", nation, fine, []
    headings = {plain(heading): heading for heading in table.headings}
    for name, (_, choices) in SHARES.items():
        for groups in [each for each in choices if set(map(plain, each)) <= set(headings)][:1]:
            yield name, nation, fine, groups
