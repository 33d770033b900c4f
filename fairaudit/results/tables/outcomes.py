"""Outcomes."""

from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="groups",
        row="Attribute and group, for the audited price",
        labels="attribute group reference judged",
        count="policies",
        additive="exposure actual expected",
        figures="mean_price price_ratio± price_gap ae± relative_ae± relative_ae_uncapped claims_ratio± "
        "gini price_p10 price_p25 price_p50 price_p75 price_p90",
        note="`price_gap` is in money. `claims_ratio`: capped claims against the reference group's. "
        "`price_p10` and the rest are percentiles",
        within="attribute",
        core="attribute group policies exposure mean_price price_ratio actual expected ae ae_low ae_high",
    ),
    Table(
        name="premium_groups",
        row="Attribute and group, for the charged premium",
        labels="attribute group reference judged",
        count="policies",
        additive="exposure actual premium",
        figures="mean_price price_ratio± price_gap loss_ratio± relative_ae± relative_ae_uncapped "
        "claims_ratio± gini price_p10 price_p25 price_p50 price_p75 price_p90",
        note="As `groups`",
        within="attribute",
    ),
    Table(
        name="gaps",
        row="Attribute, group, price and `basis`: `raw`, `equal_cost` or `controlled`",
        labels="attribute group price basis",
        count="policies",
        additive="",
        figures="value± money",
        note="`value` is a ratio to the reference group",
        within="attribute price basis",
    ),
    Table(
        name="share_slopes",
        row="Area share, price and basis",
        labels="attribute price basis",
        count=None,
        additive="",
        figures="value± money",
        note="`value` is the price ratio for ten points more of the share",
    ),
    Table(
        name="disparity",
        row="Attribute and price",
        labels="attribute price",
        count=None,
        additive="",
        figures="disparate_impact± theil theil_between",
        note="`disparate_impact`: the lowest group mean over the highest",
    ),
    Table(
        name="multicalibration",
        row="Attribute, price, price decile (`band`) and group",
        labels="attribute price band group",
        count="policies",
        additive="actual expected",
        figures="relative_ae± relative_ae_uncapped",
        within="attribute price",
        crossed=True,
    ),
    Table(
        name="equalised_odds",
        row="Attribute, price, group and `outcome`: `no_claim`, `smaller_claim` or `larger_claim`",
        labels="attribute price outcome group",
        count="policies",
        additive="",
        figures="price_ratio±",
        within="attribute price",
        crossed=True,
    ),
    Table(
        name="pairs",
        row="Price, and group crossed with an `other_group` of an `other` attribute",
        labels="attribute other price group other_group status",
        count="policies",
        additive="actual expected",
        figures="relative_ae± relative_ae_uncapped mean_price book_ratio±",
        note="`book_ratio`: over the book's mean. `status` is `insufficient` for a thin cell",
        within="attribute other price",
        crossed=True,
    ),
)
