"""Scope and data."""

from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="reconciliation",
        row="`reason`: `file` (the total), `filtered`, `zero_exposure`, `bad_exposure`, `bad_price` "
        "or `audited`",
        labels="reason",
        count="policies",
        additive="rows exposure premium claim_count claim_amount",
        figures="",
        note="`premium` is earned over the exposure",
        exact="rows policies",
        total="file",
    ),
    Table(
        name="reconciliation_groups",
        row="Attribute, group and reason",
        labels="attribute group reason",
        count="policies",
        additive="rows exposure premium claim_count claim_amount",
        figures="",
        within="attribute reason",
    ),
    Table(
        name="geography_match",
        row="[Reason](geography.md) for matching an area or not",
        labels="reason",
        count="policies",
        additive="share",
        figures="",
    ),
    Table(
        name="models",
        row="Model",
        labels="model predicts fitted_here takes_protected",
        count=None,
        additive="",
        figures="mean check_error",
        note="`check_error`: the largest relative difference from `check_column`",
    ),
)
