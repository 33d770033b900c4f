"""Tells a book's prices apart: the totals, the perils that sum to one, and the steps between them."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, permutations

import numpy as np
import polars as pl

from fairaudit.drafting.names import (
    CLAIM,
    ENBP,
    FINAL_PRICE,
    HISTORY,
    MODELLED,
    OTHER_PRICE,
    PERIL,
    PRICE,
    PROPERTY,
    QUANTITY,
    STEP,
    WHOLE_PRICE,
)
from fairaudit.drafting.profile import Column
from fairaudit.stats.arrays import Floats

FEWEST_ROWS = 20
FOLLOWS = 0.8  # the correlation of logs from which a column moves with a price
PENNY = 0.01
MOST_ORDERED = 7  # steps whose 5,040 orders are all tried; more keep the file's order


def is_price(column: Column) -> bool:
    priced = column.named(PRICE) or (column.named(MODELLED) and column.named(CLAIM))
    of_property = column.named(PROPERTY) and not column.named(rf"\w*premiums?|prem|{MODELLED}")
    # A few words under such a name describe the price, as "monthly" does; many are prices gone wrong.
    return priced and not of_property and (column.numbers is not None or len(column.levels) > 20)


def is_annual_price(column: Column) -> bool:
    rate = column.named(r"freq\w*|sev|severity|count")
    return (
        is_price(column)
        and column.quantile(0.05) > 5
        and not rate
        and not column.named(f"{OTHER_PRICE}|{ENBP}")
    )


def is_cost(column: Column) -> bool:
    return is_annual_price(column) and column.named(rf"{MODELLED}|costs?")


def is_money(column: Column) -> bool:
    """Whether it could be a price, whatever its name: pounds and pence, of many values."""
    pennies = column.numbers is not None and not column.whole and len(column.levels) > 20
    return pennies and column.within(0, np.inf) and not column.named(QUANTITY)


def is_peril(column: Column) -> bool:
    """Whether it is named like one peril's price: `PremTPLM`, or a bare `glass`."""
    named = is_price(column) or (is_money(column) and column.named(f"^({PERIL})$"))
    other = column.named(rf"{OTHER_PRICE}|{ENBP}|{QUANTITY}|freq\w*|sev|severity|count")
    observed = column.named(CLAIM) and not column.named(MODELLED)
    return named and column.named(PERIL) and column.numbers is not None and not (other or observed)


def peril_name(column: Column) -> str:
    """`cost_AD` gives `ad`."""
    return " ".join(re.sub(rf"\b({MODELLED}|{PRICE})\b", "", column.words).split()) or column.words


def whole_price(candidates: Sequence[Column]) -> Column:
    """The one named like the last price or a total; failing that the largest, which is no part of another."""
    for words in (FINAL_PRICE, WHOLE_PRICE):
        if named := [column for column in candidates if column.named(words)]:
            return named[0]
    return max(candidates, key=lambda column: column.quantile(0.5))


def parts_of(total: Column, columns: Sequence[Column]) -> list[Column]:
    """The columns that sum to `total` on nearly every row, if two or more do."""
    smaller = [
        column
        for column in columns
        if (is_peril(column) or is_money(column))
        and not column.named(f"{OTHER_PRICE}|{STEP}")
        and np.mean(_values(column) <= _values(total)) > 0.99
    ]
    if len(smaller) < 2:
        return []
    # Least squares finds parts whatever their names. Names settle it where the columns are collinear.
    slopes = np.linalg.lstsq(np.column_stack([_values(c) for c in smaller]), _values(total))[0]
    fitted = [column for column, slope in zip(smaller, slopes, strict=True) if abs(slope - 1) < 0.1]
    for parts in (fitted, [column for column in smaller if is_peril(column)]):
        missed = abs(sum(map(_values, parts)) - _values(total))
        if len(parts) > 1 and np.mean(missed <= PENNY * len(parts)) > 0.99:
            return parts
    return []


def summed(parts: Sequence[Column]) -> Column:
    return Column("sum", parts[0].labels, pl.Series(np.sum([_values(part) for part in parts], axis=0)))


def steps_between(cost: Column, premium: Column, columns: Sequence[Column]) -> list[Column]:
    """The prices on the way from cost to premium, in the order that makes the steps smallest."""
    low, high = 0.9 * cost.quantile(0.5), 1.5 * premium.quantile(0.5)
    left = [
        column
        for column in columns
        if (is_price(column) or is_money(column) or column.named(STEP))
        and (column.named(STEP) or not (is_cost(column) or column.named(OTHER_PRICE)))
        and not (column.named(f"{ENBP}|{PERIL}|earned") or _is_history(column))
        and low < column.quantile(0.5) < high
        and column.quantile(0.005) > 0
        and follows(column, premium)
    ]
    spread = cache(_spread)

    def length(steps: Sequence[Column]) -> float:
        # Rounded, so that the file's order settles a tie.
        return round(sum(spread(*pair) ** 2 for pair in pairwise([cost, *steps, premium])), 6)

    return list(min(permutations(left), key=length)) if len(left) <= MOST_ORDERED else left


def follows(column: Column, price: Column) -> bool:
    ours, theirs = _logs(column, price)
    varies = len(ours) >= FEWEST_ROWS and np.ptp(ours) and np.ptp(theirs)
    return bool(varies and np.corrcoef(ours, theirs)[0, 1] > FOLLOWS)


def _is_history(column: Column) -> bool:
    """`after_discount` is a step, though a discount is also a customer's history."""
    return column.named(HISTORY) and not column.named("discount|ncd|ncb|bonus")


def _values(column: Column) -> Floats:
    return (
        np.zeros(len(column.labels)) if column.numbers is None else column.numbers.fill_null(0.0).to_numpy()
    )


def _logs(first: Column, second: Column) -> tuple[Floats, Floats]:
    ours, theirs = _values(first), _values(second)
    both = (ours > 0) & (theirs > 0)
    return np.log(ours[both]), np.log(theirs[both])


def _spread(first: Column, second: Column) -> float:
    return float(np.subtract(*_logs(first, second)).std())
