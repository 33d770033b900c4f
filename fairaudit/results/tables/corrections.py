"""Corrections."""

from fairaudit.results.checks import CHECKS
from fairaudit.results.codes import Status
from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="corrections",
        row="Correction, scenario and whole-price model, and `selected`",
        labels="method needs_protected",
        count=None,
        additive="",
        figures="balance gini deviance gini_change± group_unfairness proxy_effect sensitivity winners "
        "losers large_moves mean_move moved_total",
        note="`balance`: its total before rebalancing, as a ratio. `proxy_effect` and `sensitivity` "
        "are what is left. `winners` and `losers`: the exposure that moves by over 1%; "
        "`large_moves`, by over 10%",
        core="method balance gini deviance needs_protected",
    ),
    Table(
        name="correction_groups",
        row="Attribute, group and method",
        labels="attribute group method",
        count="policies",
        additive="",
        figures="mean_price price_ratio± mean_change winners mean_saving losers mean_rise relative_ae±",
        within="attribute method",
        means="mean_price",
        ratios="price_ratio± relative_ae±",
    ),
    Table(
        name="correction_sensitivity",
        row="Method and attribute",
        labels="method attribute",
        count=None,
        additive="",
        figures="pass_through proxy_effect sensitivity",
    ),
    Table(
        name="second_audit",
        row="Method, calibration check and attribute",
        labels="method check attribute group status targeted new",
        count=None,
        additive="",
        figures="value±",
        note="`targeted`: the attribute was corrected for. `new`: flagged, and worse than under the "
        "audited price",
        codes={"check": CHECKS, "status": tuple(Status)},
    ),
    Table(
        name="kl_certificates",
        row="KL method",
        labels="method certified",
        count=None,
        additive="",
        figures="cells unsolved_cells solved_share residual duality_gap mean_kl mean_move",
    ),
    Table(
        name="kl_sensitivity",
        row="KL method and attribute",
        labels="method attribute",
        count=None,
        additive="",
        figures="before after",
        note="The mean absolute sensitivity",
    ),
    Table(
        name="reweighting",
        row="Run",
        labels="",
        count=None,
        additive="",
        figures="effective_share effective_rows clipped_at clipped_share",
        note="`clipped_at`: the largest weight",
    ),
    Table(
        name="export_distance",
        row="Method that can be exported",
        labels="method",
        count=None,
        additive="",
        figures="mean p95",
        note="The relative difference of the exported price from the pack's, on up to 10,000 rows",
    ),
)
