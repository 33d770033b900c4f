"""Proxies."""

from fairaudit.results.codes import Status
from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="proxies",
        row="Attribute and factor",
        labels="attribute factor group status signals pattern passed_on",
        count=None,
        additive="",
        figures="r2± mutual_information± partial_correlation shap_score± price_impact± money group_share",
        note="`mutual_information` is in nats. `price_impact`: the part of the log price gap that it "
        "carries, for the `group` most affected. `pattern` is the diagnosis. `passed_on`, for a "
        "flagged factor that carries no clear gap: `nil`, `little` or `unsettled`",
        core="attribute factor r2 mutual_information partial_correlation shap_score price_impact status",
        codes={"status": tuple(Status)},
    ),
    Table(
        name="joint_proxies",
        row="Attribute, for all factors together",
        labels="attribute group",
        count=None,
        additive="",
        figures="r2± price_impact± money",
    ),
    Table(
        name="proxy_pairs",
        row="Attribute, and strong pair of factors",
        labels="attribute factor other_factor group",
        count=None,
        additive="",
        figures="r2 added_r2 interaction_r2 price_impact",
        note="`added_r2`: beyond the better of the two",
    ),
    Table(
        name="gap_split",
        row="Attribute, group and `part`: a `factor`, a `permitted` one, the attribute's `own` term, an "
        "`unlisted` model input, the `period` or the `remainder`",
        labels="attribute group part factor",
        count="policies",
        additive="",
        figures="value± money",
        note="`value` is on the log scale. It and `money` each sum to the group's gap",
        within="attribute factor part",
    ),
    Table(
        name="factor_levels",
        row="Attribute, flagged factor, level and group",
        labels="attribute factor level group",
        count="policies",
        additive="actual expected",
        figures="relative_ae± relative_ae_uncapped",
        within="attribute factor",
        crossed=True,
        reweighted=True,  # by a correction that changes this factor's table
        ratios="relative_ae± relative_ae_uncapped",
    ),
    Table(
        name="factor_profiles",
        row="Attribute, flagged factor and level, if it has ten policies",
        labels="attribute factor level price group",
        count="policies",
        additive="",
        figures="relativity mix",
        exact="relativity",
        note="`relativity`: in the audited price or, where that has no table for the factor, in the `price` "
        "paid. It is an additive fit unless the price is one rating table. `mix`: the level's exposure in "
        "`group`, or its mean of an area share. `policies`: to the nearest ten",
        within="attribute factor",
    ),
    Table(
        name="within_factor",
        row="Attribute, flagged factor and group",
        labels="attribute group factor judged",
        count="policies",
        additive="",
        figures="relative_ae±",
        note="After each level's price is put right",
        within="attribute factor",
        ratios="relative_ae±",
    ),
)
