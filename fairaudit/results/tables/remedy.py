"""The remedy."""

from fairaudit.results.tables.table import Table

BINDS = ("tables", "max_move", "other_gap")
IMPACT = "gini gini_change± winners losers large_moves mean_move moved_total"


def _ladder(name: str, row: str, note: str) -> Table:
    return Table(
        name=name,
        row=row,
        labels="attribute group step met",
        count=None,
        additive="",
        figures=f"gap_before target gap divergence {IMPACT} loss_ratio_before loss_ratio "
        "reference_loss_ratio",
        note=note,
        core="attribute step target gap gini_change mean_move moved_total",
    )


TABLES = (
    Table(
        name="remedy",
        row="Least-change tariff",
        labels="method met converged",
        count=None,
        additive="",
        figures="tables divergence residual",
        note="`met`: every target is. `tables`: how many change. `divergence`: twice the Poisson divergence "
        "from the present price, over its total. `residual`: of the conditions for an optimum",
    ),
    Table(
        name="remedy_gaps",
        row="Least-change tariff, attribute and group",
        labels="method attribute group binds",
        count=None,
        additive="",
        figures="before target after expected nearest",
        note="Gaps are ratios less 1. `expected`: on new policies. Where a target is out of reach, "
        "`nearest` is the least gap that the tables can leave, and `binds` why",
        codes={"binds": BINDS},
    ),
    _ladder(
        "ladder",
        "Flagged attribute and step towards no gap",
        "`step`: the share of the gap to close. Gaps are sizes, with no sign. `group` had the widest, and "
        "the loss ratios are its own. `large_moves`: the exposure that moves by over 10%",
    ),
    _ladder("loading_ladder", "The same, for the loading in the charged premium", "As `ladder`"),
    Table(
        name="factor_drops",
        row="Flagged factor and attribute",
        labels="factor attribute group rated",
        count=None,
        additive="",
        figures=f"price_ratio_before price_ratio {IMPACT}",
        note="The price with that factor's table flattened. `rated`: the price has such a table",
    ),
    Table(
        name="relativities",
        row="Method, factor and level that changes, if it has ten policies",
        labels="method factor level",
        count="policies",
        additive="exposure",
        figures="old new change mix_*",
        exact="old new change",
        note="Where the price is not one rating table, `old` is its additive fit. `mix_ATTRIBUTE`: the "
        "level's mean of an area share, or its exposure in the group that `facts.mix_groups` names",
        within="method factor",
        core="method factor level old new exposure",
    ),
    Table(
        name="dislocation",
        row="Method and band of change: over the book, where `attribute` is empty, and then by group",
        labels="method attribute group band low high",
        count="policies",
        additive="share",
        figures="",
        note="`share`: of the book's exposure, or the group's. An empty band has no row",
        within="method attribute",
        crossed=True,
        core="method band share",
    ),
    Table(
        name="dislocation_extremes",
        row="Method",
        labels="method",
        count=None,
        additive="",
        figures="mean_size large_moves rise fall rise_money fall_money",
        note="`mean_size`: of the relative change. Each rise and fall is one that ten policies reach",
    ),
    Table(
        name="dislocation_factors",
        row="Method, factor and level or fifth of its levels",
        labels="method factor level",
        count="policies",
        additive="",
        figures="change large_rises large_falls",
        exact="change large_rises large_falls",
        note="`change`: in the level's premium. `large_rises` and `large_falls`: its exposure that moves "
        "by over 10%. On up to a million rows",
        within="method factor",
    ),
)
