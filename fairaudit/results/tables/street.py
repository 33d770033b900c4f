"""Years, perils and the street price."""

from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="years",
        row="Attribute, group and the `year` in which the rows start",
        labels="attribute group year",
        count="policies",
        additive="exposure actual expected",
        figures="mean_price price_ratio± mean_premium premium_ratio± relative_ae± relative_ae_uncapped",
        note="`mean_price` is the audited price's, and `mean_premium` the charged premium's. Each ratio is "
        "to the reference group in that year, and `relative_ae` to the whole book in that year",
        within="attribute",
        crossed=True,
        means="mean_price mean_premium",
        ratios="price_ratio± premium_ratio± relative_ae± relative_ae_uncapped",
        core="attribute group year policies exposure mean_price price_ratio actual expected",
    ),
    Table(
        name="perils",
        row="Attribute, group and peril",
        labels="attribute group peril",
        count="policies",
        additive="actual expected",
        figures="mean_price money± relative_ae± relative_ae_uncapped",
        note="`money`: its part of the group's gap in the audited price. A peril that only the claims name "
        "has `actual` alone",
        within="attribute peril",
        means="mean_price",
        ratios="relative_ae± relative_ae_uncapped",
        core="attribute group peril mean_price money actual expected relative_ae",
    ),
    Table(
        name="price_steps",
        row="Attribute, group and `step`: the audited model, each price step, then `charged_premium`",
        labels="attribute group step",
        count="policies",
        additive="",
        figures="mean_price price_ratio± money± step_gap±",
        note="`price_ratio`: after the step. `money`: what it adds to the gap. `step_gap`: the ratio after "
        "it, between policies that came to it at the same price",
        within="attribute step",
        means="mean_price",
        ratios="price_ratio±",
        exact="step_gap±",
        core="attribute group step price_ratio money",
    ),
    Table(
        name="premium_gap_split",
        row="Attribute, group and `part`, for the charged premium",
        labels="attribute group part factor",
        count="policies",
        additive="",
        figures="value± money",
        note="As `gap_split`",
        within="attribute factor part",
    ),
    Table(
        name="loading_split",
        row="Attribute, group and `part`, for the premium's loading over expected cost",
        labels="attribute group part factor",
        count="policies",
        additive="",
        figures="value± money",
        note="As `gap_split`. With the part `expected_cost`, the rows sum to the premium's gap",
        within="attribute factor part",
    ),
)
