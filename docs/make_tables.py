"""Writes docs/tables.md from the declarations. From the project's root: python docs/make_tables.py"""

from pathlib import Path

from fairaudit.results.tables import SECTIONS
from fairaudit.results.tables.table import Table

HEAD = """# The tables

<!-- Written by docs/make_tables.py from fairaudit/results/tables/. Edit those, not this page. -->

[The pack's files](pack-files.md#tables) explains the columns that tables share. A column marked ± has a 95%
interval."""


def _row(table: Table) -> str:
    names = f"{table.labels} {table.count or ''} {table.additive} {table.figures}".split()
    columns = ", ".join(f"`{name}`".replace("±`", "` ±") for name in names)
    return f"| `{table.name}` | {table.row} | {columns} | {table.note} |"


def page() -> str:
    lines = [HEAD]
    for section in SECTIONS:
        lines += ["", f"## {section.__doc__.rstrip('.')}", ""]
        lines += [
            "| Table | A row for each | Columns | Notes |",
            "|---|---|---|---|",
            *map(_row, section.TABLES),
        ]
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    Path(__file__).with_name("tables.md").write_text(page(), encoding="utf-8", newline="\n")
