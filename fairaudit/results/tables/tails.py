"""The top of an area share, or of a banded number."""

from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="tails",
        row="Share or banded attribute, and price, for its very highest values",
        labels="attribute price group",
        count="policies",
        additive="",
        figures="mean_price price_ratio± price_gap adjusted_gap± claims_ratio±",
        note="As `groups`. `adjusted_gap` is at equal expected cost. The top group includes these policies",
        within="attribute price",
        means="mean_price",
        ratios="price_ratio± claims_ratio±",
    ),
)
