"""Direct use and segments."""

from fairaudit.results.codes import FLAGGED
from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="direct_use",
        row="Attribute, group, and price that came as a column",
        labels="attribute group price",
        count="policies",
        additive="",
        figures="value± money",
        note="`value`: the price over the reference group's, between policies alike on every listed factor. "
        "`money`: what that adds for each policy-year",
        within="attribute price",
        exact="value±",
    ),
    Table(
        name="segments",
        row="Flagged part of the book, and the group that is loaded in it",
        labels="attribute group price basis rule conditions status",
        count="policies",
        additive="",
        figures="value± money total excess± excess_money book_share p",
        note="`rule`: a SQL condition for `portfolio.filter`, which is the spec's own filter and the "
        "segment's `conditions`. It selects every group, `book_share` of the exposure; `policies` counts "
        "this group's. `value`: the group's price over the reference group's, at `equal_factors` or "
        "`equal_cost` (`basis`). `money` is that for each policy-year, and `total` for the group's policies "
        "in a year. `excess`: the part of it that the rest of the book does not share, which sets the status",
        core="attribute group price rule policies value low high money status",
        codes={"status": FLAGGED, "basis": ("equal_factors", "equal_cost")},
    ),
)
