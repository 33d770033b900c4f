"""The top of an area share."""

from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="tails",
        row="Area share and price, for the areas with the very highest share",
        labels="attribute price group",
        count="policies",
        additive="",
        figures="mean_price price_ratio± price_gap adjusted_gap± claims_ratio±",
        note="As `groups`. `adjusted_gap` is at equal expected cost. The top fifth includes these policies",
        within="attribute price",
        means="mean_price",
        ratios="price_ratio± claims_ratio±",
    ),
)
