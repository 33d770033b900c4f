"""The price gap raw, at equal expected cost, and with the firm's controls; and its slope on an area share."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from fairaudit.checks.book import AuditedBook
from fairaudit.experience.controls import control_terms, cost_terms, dilution, less
from fairaudit.experience.groups import Groups
from fairaudit.experience.prices import Price
from fairaudit.results.codes import Reason
from fairaudit.results.records import Evidence, Measurement, NotTested, gather, table, untested
from fairaudit.stats.arrays import Flags, Floats, divide, totals
from fairaudit.stats.estimate import Estimate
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
            parts.append(_gaps(book, groups, price, log_price, bases))
            if groups.attribute.kind == "share" and groups.attribute.values is not None:
                parts.append(_slopes(groups, groups.attribute.values, price, log_price, bases))
    return gather(parts)


def _held_equal(groups: Groups, log_price: Floats, held: list[Term]) -> Estimate:
    terms = [Term(groups.codes, groups.size), *held]
    against = np.eye(groups.size) - np.eye(groups.size)[groups.attribute.reference]
    return contrasts(log_price, groups.weight, groups.block, terms, against, groups.blocks)


def _money(means: Floats, ratio: Estimate) -> Floats:
    """What the group pays, less what it would on the reference group's terms."""
    return means - divide(means, ratio.value)


def at_equal_cost(
    groups: Groups, price: Price, means: Floats, chosen: Flags, held: list[Term]
) -> tuple[Estimate, Measurement]:
    assert price.cost is not None
    gap = _held_equal(groups, np.log(price.values), held)
    made = groups.against_reference(
        dilution(price.values, price.cost, groups.weight, groups.codes, groups.size)
    )
    ratio = gap.through(np.exp)
    check = groups.measurement("adjusted_gap", price.name, chosen, ratio, money=_money(means, ratio))
    return ratio, replace(check, undiluted=less(gap, made).through(np.exp)[chosen])


def _gaps(
    book: AuditedBook, groups: Groups, price: Price, log_price: Floats, bases: Mapping[str, list[Term]]
) -> Evidence:
    (means, ratio), parts = book.raw_gap(groups, price), []
    for basis, held in bases.items():
        if basis == "equal_cost":
            ratio, check = at_equal_cost(groups, price, means, groups.compared, held)
            parts.append(Evidence(checks=(check,)))
        elif held:
            ratio = _held_equal(groups, log_price, held).through(np.exp)
        rows = groups.table(price=price.name, basis=basis, **ratio.columns(), money=_money(means, ratio))
        parts.append(Evidence({"gaps": rows}))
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
