"""Changes since the last review, with `previous:`."""

from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="status_changes",
        row="Finding whose status changed",
        labels="stage check attribute subject change old_status status old_group group repeat",
        count=None,
        additive="",
        figures="old_value value",
        note="`repeat`: in both reviews it says the same as another finding, and so is not counted",
    ),
    Table(
        name="gap_changes",
        row="Measure, attribute, subject and group in both reviews",
        labels="measure attribute subject group beyond_noise repeat",
        count=None,
        additive="",
        figures="old_value value change±",
    ),
    Table(
        name="mix_changes",
        row="Attribute and group",
        labels="attribute group old_group",
        count=None,
        additive="",
        figures="old_share share change",
        note="`old_group`: its label last time",
    ),
    Table(
        name="population_changes",
        row="Attribute",
        labels="attribute shift",
        count=None,
        additive="",
        figures="psi",
        note="The population stability index, and its `shift`: `little`, `moderate` or `large`",
    ),
    Table(
        name="pick_changes",
        row="Objective",
        labels="objective",
        count=None,
        additive="",
        figures="old_pick nearest new_pick shortfall",
        note="All on the new surface. `nearest` is a point of the front. `shortfall`: the old pick's, "
        "as a share of the range",
    ),
)
