"""The road from the audited model to the premium: at which step a gap arises, and through which factors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fairaudit.checks.book import AuditedBook
from fairaudit.experience.controls import cost_terms
from fairaudit.experience.differences import money_gap
from fairaudit.experience.groups import Groups, policy_blocks
from fairaudit.experience.prices import CHARGED, Price, steps_for
from fairaudit.fitting.attribution import Explanation, explain_price
from fairaudit.fitting.gap_split import split_gap, split_table
from fairaudit.models.formats.column import ColumnModel
from fairaudit.models.interface import Scored
from fairaudit.results.records import Evidence, gather
from fairaudit.stats.arrays import Floats
from fairaudit.stats.regression import Term, contrasts

COST = ""  # stands for expected cost among the factors, none of which can have this name


def price_steps(book: AuditedBook) -> Evidence:
    """A step's `money` is the gap after it less the gap before it, so the steps sum to the premium's gap."""
    steps = steps_for(book.spec, book.portfolio, book.prices)
    if not steps:
        return Evidence()
    parts, before = [], None
    for price in (book.audited, *steps, replace(book.paid, name=CHARGED)):
        held = cost_terms(book.portfolio, before)
        parts += [_step(groups, price, before, held) for groups in book.attributes]
        before = price.values
    return gather(parts)


def _step(groups: Groups, price: Price, before: Floats | None, held: list[Term]) -> Evidence:
    means, ratio = groups.ratio(price.values)
    added = money_gap(groups, price.values if before is None else price.values - before)
    columns = {"mean_price": means, **ratio.columns("price_ratio"), **added.columns("money")}
    if before is not None:
        # A loading in proportion widens a gap in money, and a flat fee narrows it as a ratio, though both
        # treat everyone alike. Only at an equal price coming in does a step show what it does to a group.
        against = np.eye(groups.size) - np.eye(groups.size)[groups.attribute.reference]
        terms, change = [Term(groups.codes, groups.size), *held], np.log(price.values / before)
        own = contrasts(change, groups.weight, groups.block, terms, against, groups.blocks)
        columns |= own.through(np.exp).columns("step_gap")
    return Evidence({"price_steps": groups.table(step=price.name, **columns)})


def premium_splits(book: AuditedBook, followed: Sequence[str]) -> Evidence:
    """The premium's gap by factor; and the same gap as expected cost, and each factor's loading over it."""
    paid, parts = book.paid, []
    if not book.attributes:
        return Evidence()
    if paid is not book.audited:
        explanation = _explained(book, paid.values, followed)
        parts += [Evidence({"premium_gap_split": rows}) for rows in _splits(book, explanation)]
        parts.append(Evidence(facts={"premium_fidelity": explanation.fidelity}))
    if paid.cost is not None:
        usual = _usual_premium(book, paid.values, paid.cost)
        loading = _explained(book, paid.values / usual, followed)
        cost = np.arange(book.portfolio.rows, dtype=np.int32), np.log(usual)
        is_cost = pl.col("factor") == COST
        for rows in _splits(book, replace(loading, tables={**loading.tables, COST: cost})):
            part = pl.when(is_cost).then(pl.lit("expected_cost")).otherwise("part")
            named = rows.with_columns(part=part, factor=pl.when(~is_cost).then("factor"))
            parts.append(Evidence({"loading_split": named}))
    return gather(parts)


def _usual_premium(book: AuditedBook, premium: Floats, cost: Floats) -> Floats:
    """The premium at each expected cost, to a constant multiple: a spline, as in the gap at equal cost.

    A flat fee or a floor is a larger share of a small cost. Against the bare cost, it would pass for a
    loading on every factor that lowers the risk.
    """
    portfolio, held = book.portfolio, [Term(groups.codes, groups.size) for groups in book.attributes]
    [curve] = cost_terms(portfolio, cost)
    knots, loading = np.eye(curve.size), np.log(premium / cost)
    blocks, against = policy_blocks(portfolio), knots - knots[curve.size // 2]
    heights = contrasts(loading, portfolio.exposure, blocks, [curve, *held], against).value
    return cost * np.exp(np.interp(curve.position, np.arange(curve.size), np.nan_to_num(heights)))


def _explained(book: AuditedBook, values: Floats, followed: Sequence[str]) -> Explanation:
    column = Scored(CHARGED, ColumnModel(CHARGED, ""), "cost", values)
    return explain_price(book.portfolio, book.design, book.attributes, column, followed, book.paid.values)


def _splits(book: AuditedBook, explanation: Explanation) -> list[pl.DataFrame]:
    return [
        split_table(book.design, groups, split_gap(book.design, groups, book.paid.values, explanation))
        for groups in book.attributes
    ]
