"""Areas."""

from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="person_gaps",
        row="Area share or probability, and price",
        labels="attribute price",
        count=None,
        additive="",
        figures="weighted± linear± weighted_money± linear_money± money_low money_high mean_share",
        note="The [gap between people](geography.md#from-areas-to-people), by each estimator, as a ratio and "
        "in money. `money_low` to `money_high` spans both intervals",
    ),
    Table(
        name="share_overlaps",
        row="Share, group, and `other` share that goes closely with it",
        labels="attribute group other",
        count="policies",
        additive="",
        figures="correlation price_ratio value±",
        note="`value`: the `price_ratio` of the price paid, with the other share held equal",
        within="attribute other",
        exact="correlation value±",
        ratios="price_ratio",
    ),
    Table(
        name="local_authorities",
        row="Flagged share, and local `authority` that adds most to its gap; the rest are `Elsewhere`",
        labels="attribute group authority",
        count="policies",
        additive="share money",
        figures="price_gap",
        note="`share` of the group's exposure. `price_gap`: its mean there, less the reference group's. "
        "`money` is their product, and sums to the group's gap",
        within="attribute group",
    ),
)
