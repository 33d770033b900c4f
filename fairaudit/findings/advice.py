"""What page one says of changing the price, and of what that would cost."""

from collections.abc import Iterator, Mapping
from typing import Any

from fairaudit.findings.statement import Statement, state
from fairaudit.results.codes import FLAGGED
from fairaudit.results.corrections import LEAST_CHANGE, LOADING, SELECTED
from fairaudit.results.statements import Conclusion
from fairaudit.results.view import Tables
from fairaudit.spec.schema import Spec

SAME_PRICE = 0.001  # a mean move below this share of the price is under 50p on a typical premium
ADVISED = {
    "direct_use": Conclusion.remove_direct_use,
    "proxy_effect": Conclusion.remove_proxy_effect,
    "beyond_claims": Conclusion.reprice_beyond_claims,
    "follows_risk": Conclusion.follows_risk,
    "unsettled": Conclusion.risk_unsettled,
}


def has_choice(t: Tables, facts: Mapping[str, Any]) -> bool:
    return any(name != facts["audited"] for name in t.candidates.where(candidate=True).column("name"))


def advice(t: Tables, facts: Mapping[str, Any], spec: Spec) -> Iterator[Statement]:
    if not t.findings.where(status=FLAGGED):
        yield state(Conclusion.no_change)
        return
    advised = facts.get("recommendation", {})
    if code := ADVISED.get(advised.get("reason")):
        yield [state(code, attribute=name)[0] for name in advised["attributes"] or [None]]
    yield from list(_cost(t, facts, advised.get("method"))) or [state(Conclusion.not_costed)]
    chosen = t.corrections.one(method=SELECTED)
    if chosen and spec.pareto.weights and has_choice(t, facts):
        same = chosen.mean_move < SAME_PRICE * facts["prices"][0]["mean"]
        yield state(Conclusion.keep_price if same else Conclusion.pick_moves, money=chosen.moved_total)


def _cost(t: Tables, facts: Mapping[str, Any], method: str | None) -> Iterator[Statement]:
    """Of the recommended price; where there is none, of the least change that would bring the gaps in."""
    tariffs = {row.method: row for row in t.remedy if row.tables}
    other = method if method not in (LEAST_CHANGE, LOADING) and t.corrections.one(method=method) else None
    name = next((each for each in (method, LOADING, LEAST_CHANGE) if each in tariffs), None)
    if name and not other:
        code = Conclusion.tariff_meets_limits if tariffs[name].met else Conclusion.tariff_narrows
        check = "adjusted_gap" if name == LOADING else "price_gap"
        yield [state(code, check=check, subject=factor)[0] for factor in facts[name]["factors"]]
    if moves := t.corrections.one(method=other or name):
        yield state(
            Conclusion.money_moves, subject=moves.method, money=moves.moved_total, value=moves.large_moves
        )
        if moves.gini_change_high is not None:
            before = moves.gini - moves.gini_change
            clear = moves.gini_change_high < 0 < before
            lost = state(Conclusion.accuracy_falls, value=-moves.gini_change / before) if clear else None
            yield lost or state(Conclusion.accuracy_holds)
    elif moves := t.dislocation_extremes.one(
        method=name
    ):  # a change to the premium leaves the model as it is
        yield state(Conclusion.premiums_move, subject=name, value=moves.mean_size)
