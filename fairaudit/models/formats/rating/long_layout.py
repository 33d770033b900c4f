"""The long layout: one relativity a row, under fixed headings."""

from fairaudit.errors import InputError, Problem
from fairaudit.models.formats.rating.entries import BASE, Entry, Layout, Typed, heading, refuse, typed, unused
from fairaudit.models.formats.rating.sheets import Sheet
from fairaudit.spec.suggest import listing, nearest

SIDE = ("factor", "level", "from", "to")
HEADINGS = (*SIDE, *(f"{name}_2" for name in SIDE), "relativity")
TITLE_ROWS = 50
HEAD_IT = "Use factor, level, from, to, factor_2, level_2, from_2, to_2 and relativity, each once."


def header_row(sheet: Sheet) -> int | None:
    for row in range(TITLE_ROWS):
        if {"factor", "relativity"} <= {heading(sheet.text(row, column)) for column in sheet.filled(row)}:
            return row
    return None


def _columns(sheet: Sheet, header: int, place: str) -> dict[str, int]:
    names = [heading(sheet.text(header, column)) for column in sheet.filled(header)]
    absent = [name for name in HEADINGS if name not in names]
    # Other columns are notes, but a misspelt heading would drop a band's edge or half an interaction.
    doubtful = [
        name
        for name in names
        if (
            names.count(name) > 1
            if name in HEADINGS
            else nearest(name, absent) or name.rstrip("_0123456789") in SIDE
        )
    ]
    if doubtful:
        raise InputError(Problem(place, f"A rating table cannot be headed {listing(doubtful)}.", HEAD_IT))
    return dict.fromkeys(absent, -1) | dict(zip(names, sheet.filled(header), strict=True))


def _side(sheet: Sheet, row: int, columns: dict[str, int], suffix: str) -> Typed:
    factor, level, low, high = (columns[name + suffix] for name in SIDE)
    return typed(sheet.text(row, factor), sheet.text(row, level), sheet.cell(row, low), sheet.cell(row, high))


def _is_base(side: Typed) -> bool:
    return heading(side.factor) in BASE and all(map(unused, side[1:]))


def long_layout(sheet: Sheet, header: int, place: str) -> Layout:
    columns, entries, problems = _columns(sheet, header, place), [], []
    width = len(sheet.rows[header])
    for number, row in enumerate(sheet.body(header + 1), 1):
        where = f"data row {number}"
        one, two = _side(sheet, row, columns, ""), _side(sheet, row, columns, "_2")
        sides = (one, two) if not all(map(unused, two)) else () if _is_base(one) else (one,)
        if sheet.filled(row)[-1] >= width:
            cause = f"It has more cells than the header's {width}."
            remedy = f"Put quotes round values that hold {sheet.separator!r}, and give each column a heading."
            problems.append(Problem(f"{place}, {where}", cause, remedy))
        elif any(unused(side.factor) or _is_base(side) for side in sides):
            remedy = "Name the factor on every row, and in each pair."
            problems.append(Problem(f"{place}, {where}", "It names no factor.", remedy))
        elif any("\n" in str(cell) and str(sheet.separator) in str(cell) for cell in sheet.rows[row]):
            cause = "A quoted cell runs over a line's end, and may have swallowed rows."
            problems.append(Problem(f"{place}, {where}", cause, "Look for a stray quote mark."))
        entries.append(Entry(where, sides, sheet, row, columns["relativity"]))
    refuse(problems)
    return Layout("long", entries)
