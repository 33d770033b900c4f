"""Findings, conclusions and actions."""

from collections import ChainMap
from typing import Any

from fairaudit.results.checks import CHECKS, STAGES
from fairaudit.results.codes import Reason, Status
from fairaudit.results.corrections import CORRECTIONS
from fairaudit.results.statements import Action, Conclusion
from fairaudit.results.tables.table import Table

TESTS = ChainMap[str, Any](CHECKS, CORRECTIONS, dict.fromkeys(STAGES))
TABLES = (
    Table(
        name="findings",
        row="Check, attribute and `subject` (a price, factor or segment)",
        labels="stage check attribute subject status group signals reason beyond_chance follows same_as",
        count=None,
        additive="",
        figures="value± money uncapped p more_data",
        note="`value` is for the `group` that decides it. `status`: `green`, `amber`, `red`, "
        "`insufficient`, `not_tested`, or empty where the figure is only shown. `uncapped`: the "
        "value with no cap on claims. `p`: before the allowance for other findings, and "
        "`beyond_chance` if under 5%. `more_data`: the multiple of this book that would settle "
        "it. `signals`: the measures that flagged a factor. `reason`: why it was not tested or "
        "not cleared"
        ". `follows`: a share that goes closely with this one, and whose flag it repeats. "
        "`same_as`: the price paid, where its own finding says the same. "
        "A row with either is not counted again",
        core="stage check attribute subject value low high status",
        codes={"stage": STAGES, "check": TESTS, "status": tuple(Status), "reason": tuple(Reason)},
    ),
    Table(
        name="conclusions",
        row="Statement on page one, and each attribute or factor that it names",
        labels="number topic code attribute status check subject group against step",
        count=None,
        additive="",
        figures="value± money",
        note="Rows that share a `number` are one statement. `topic`: `headline`; for each attribute `who`, "
        "`claims`, `source` and `chart`; then `renewal`, `advice` and `scope`. A `who` row has its "
        "attribute's worst status. `money` is what `group` pays above `against`, or a part of that",
        core="attribute code status",
        codes={"code": tuple(Conclusion), "status": tuple(Status), "check": TESTS},
    ),
    Table(
        name="actions",
        row="Action, and each attribute that it names",
        labels="number code attribute subject status check owner due",
        count=None,
        additive="",
        figures="value money",
        note="Rows that share a `number` are one action, and the most urgent come first. `owner` and "
        "`due` are from `justifications`",
        core="code attribute subject status owner due",
        codes={"code": tuple(Action), "status": tuple(Status), "check": TESTS},
    ),
)
