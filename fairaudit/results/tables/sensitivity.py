"""Sensitivity."""

from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="sensitivity",
        row="Attribute, [measure](pack-files.md#sensitivity-measures) and, for some, group",
        labels="attribute measure group",
        count="policies",
        additive="",
        figures="value±",
        within="attribute measure",
        core="attribute measure group value low high",
    ),
    Table(
        name="sensitivity_segments",
        row="Attribute, segment and level",
        labels="attribute segment level",
        count="policies",
        additive="",
        figures="mean mean_absolute",
        note="The sensitivity, in money",
        within="attribute segment",
        means="mean mean_absolute",
    ),
    Table(
        name="pd_attribution",
        row="Attribute and factor",
        labels="attribute factor",
        count=None,
        additive="",
        figures="pd",
        note="The factor's part of PD",
    ),
    Table(
        name="lipschitz",
        row="Run",
        labels="",
        count=None,
        additive="",
        figures="pairs median p95 maximum",
        note="Near `pairs` of policies, and their price difference over their distance",
    ),
)
