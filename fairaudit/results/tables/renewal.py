"""Renewal pricing."""

from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="tenure",
        row="Tenure band",
        labels="tenure side",
        count="policies",
        additive="exposure enbp_breaches enbp_excess",
        figures="mean_premium mean_cost margin± raw_gap± adjusted_gap±",
        note="The gaps are against the reference tenure, or else the lowest, and `adjusted_gap` is at equal "
        "expected cost. `margin` is on the premium less tax. `side`, in `renewal_gaps`: `base` (new "
        "business, or the reference tenure), `later` or `neither`",
        means="mean_premium mean_cost",
        ratios="margin± raw_gap±",
        exact="adjusted_gap±",
        tally="enbp_breaches enbp_excess",
        core="tenure policies mean_premium mean_cost margin enbp_breaches enbp_excess",
    ),
    Table(
        name="tenure_segments",
        row="Breakdown (`by`), level and tenure",
        labels="by level tenure side",
        count="policies",
        additive="exposure enbp_breaches enbp_excess",
        figures="mean_premium mean_cost margin",
        within="by",
        crossed=True,
        means="mean_premium mean_cost",
        ratios="margin",
        tally="enbp_breaches enbp_excess",
    ),
    Table(
        name="renewal_gaps",
        row="Breakdown and level",
        labels="by level",
        count="policies",
        additive="",
        figures="raw_gap± adjusted_gap± money margin_slope± disparity±",
        note="Renewals against new business. `margin_slope` is for a year of tenure. `disparity`, for "
        "an attribute: its adjusted gap over the reference group's",
        within="by",
        means="money",
        ratios="raw_gap±",
        exact="adjusted_gap± margin_slope± disparity±",
        follows={"tenure": "side", "tenure_segments": "side"},
    ),
    Table(
        name="enbp",
        row="Run",
        labels="",
        count=None,
        additive="",
        figures="tested untested breaches share excess",
        note="Renewals, one for each policy term, and their total `excess`: to one significant figure, under "
        "three breaches",
    ),
    Table(
        name="enbp_years",
        row="Year of renewal",
        labels="year",
        count="policies",
        additive="tested enbp_breaches enbp_excess",
        figures="",
        tally="enbp_breaches enbp_excess",
    ),
    Table(
        name="enbp_bands",
        row="Size of excess, `above` one amount and `up_to` the next",
        labels="above up_to",
        count=None,
        additive="",
        figures="breaches",
    ),
)
