"""The price gap raw, at equal expected cost, and with the firm's controls; and its slope on an area share."""

from collections.abc import Iterator, Mapping

import numpy as np

from fairaudit.checks.book import AuditedBook
from fairaudit.experience.controls import control_terms, cost_terms
from fairaudit.experience.groups import Groups
from fairaudit.experience.prices import Price
from fairaudit.results.codes import Reason
from fairaudit.results.records import Evidence, NotTested, gather, table, untested
from fairaudit.stats.arrays import Floats, divide, totals
from fairaudit.stats.regression import Term, contrasts


def why_not(book: AuditedBook) -> Iterator[NotTested]:
    if book.paid.cost is None:
        for groups in book.attributes:
            yield NotTested("adjusted_gap", Reason.no_distinct_cost, groups.name, book.paid.name)


def gaps(book: AuditedBook) -> Evidence:
    portfolio, parts = book.portfolio, [untested(*why_not(book))]
    for price in book.prices:
        log_price, at_cost = np.log(price.values), cost_terms(portfolio, price.cost)
        for groups in book.attributes:
            bases: dict[str, list[Term]] = {"raw": []}
            if at_cost:
                bases["equal_cost"] = at_cost
            if controls := book.spec.protected[groups.name].controls:
                bases["controlled"] = at_cost + control_terms(portfolio, controls)
            parts.append(_gaps(groups, price, log_price, bases))
            if groups.attribute.kind == "share" and groups.attribute.values is not None:
                parts.append(_slopes(groups, groups.attribute.values, price, log_price, bases))
    return gather(parts)


def _gaps(groups: Groups, price: Price, log_price: Floats, bases: Mapping[str, list[Term]]) -> Evidence:
    means, raw = groups.ratio(price.values)
    against = np.eye(groups.size) - np.eye(groups.size)[groups.attribute.reference]
    parts = []
    for basis, held in bases.items():
        ratio = raw
        if held:
            terms = [Term(groups.codes, groups.size), *held]
            ratio = contrasts(log_price, groups.weight, groups.block, terms, against, groups.blocks).through(
                np.exp
            )
        # What the group pays, less what it would on the reference group's terms.
        money = means - divide(means, ratio.value)
        rows = groups.table(price=price.name, basis=basis, **ratio.columns(), money=money)
        gap = groups.measurement("adjusted_gap", price.name, groups.compared, ratio, money=money)
        parts.append(Evidence({"gaps": rows}, checks=(gap,) if basis == "equal_cost" else ()))
    return gather(parts)


def _slopes(
    groups: Groups, share: Floats, price: Price, log_price: Floats, bases: Mapping[str, list[Term]]
) -> Evidence:
    weight, position = groups.weight * ~np.isnan(share), np.nan_to_num(share)
    mean, blocks = weight @ price.values / weight.sum(), np.count_nonzero(totals(groups.block, weight))
    parts = []
    for basis, held in bases.items():
        terms = [Term(position, 2), *held]
        slope = contrasts(log_price, weight, groups.block, terms, np.array([[-0.1, 0.1]]), blocks).through(
            np.exp
        )
        money = mean * (slope.value - 1)
        rows = table(attribute=groups.name, price=price.name, basis=basis, **slope.columns(), money=money)
        parts.append(Evidence({"share_slopes": rows}))
    return gather(parts)
