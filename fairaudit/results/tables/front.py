"""The front."""

from fairaudit.results.tables.table import Table

TABLES = (
    Table(
        name="pareto",
        row="Blend on the front",
        labels="selected",
        count=None,
        additive="",
        figures="weight_* gini group_unfairness counterfactual_unfairness lipschitz closeness to_ideal "
        "to_worst",
        note="A weight for each candidate. `lipschitz` only where it is weighted. An audited price with no "
        "flag is `selected`, and has a row even if a blend beats it",
        core="weight_* gini group_unfairness counterfactual_unfairness closeness selected",
    ),
    Table(
        name="candidates",
        row="Price",
        labels="name candidate needs_protected",
        count=None,
        additive="",
        figures="scale gini group_unfairness counterfactual_unfairness lipschitz weight",
        note="`candidate` is false for an audited price that is only shown. `scale` balances it. "
        "`weight`: in the pick",
    ),
    Table(
        name="topsis",
        row="Objective",
        labels="objective separates",
        count=None,
        additive="",
        figures="weight scale norm pick ideal worst",
        note="`separates` is false if it is left out because the blends do not differ on it. `scale` is a "
        "material difference, and `norm` the classical scale. The last three are scaled and weighted",
    ),
    Table(
        name="pick",
        row="Objective, for the pick as its tables price it",
        labels="objective",
        count=None,
        additive="",
        figures="value±",
    ),
    Table(
        name="stability",
        row="`test`: `classical`, `min_max`, `nearby_weights` or `resampling`",
        labels="test",
        count=None,
        additive="",
        figures="trials same_pick median_move p90_move gini_p5 gini_p95 group_unfairness_p5 "
        "group_unfairness_p95",
    ),
    Table(
        name="blend_surface",
        row="Candidate, and half-and-half pair",
        labels="",
        count=None,
        additive="",
        figures="weight_* gini group_unfairness counterfactual_unfairness lipschitz",
        note="As the search scores them",
    ),
)
