"""Tells a whole number that is really a label, such as a postcode, from one that is a quantity.

Cut into bands, such a label would lose all that it says about the price and the attribute, and pass. Read
as labels, a quantity would lose its order, and a new value would have no price.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from fairaudit.errors import Problem, Problems
from fairaudit.portfolio.book import Attribute, Factor
from fairaudit.portfolio.encode import BINS, QUANTILE_ROWS
from fairaudit.reading.typed import QUANTITY, named_as
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Codes, Floats, totals

CODE = r"post ?code|zip\w*|code|id|region|district|sector|area|zone|territory|make|model|occupation|trade"
FEWEST_REPEATS = 3  # policies for each value; fewer may be one customer in several years
LONG_TAIL, SPARSE = 20, 5  # the largest value over the median; the mean gap between values
SMALLEST_JUMP, CLEAR = 0.01, 6  # a share of the variance, and standard errors
TREND = 0.3  # a price's correlation with the values' order: three standard errors, at 100 values in no order


def codes_among(
    frame: pl.DataFrame,
    factors: Mapping[str, Factor],
    attributes: Mapping[str, Attribute],
    policy: Codes | None,
    spec: Spec,
) -> list[str]:
    """The banded factors that are labels. Asks where a factor acts as one but does not look like one."""
    banded = [name for name, f in factors.items() if f.coding.ordered and f.coding.size > BINS // 2]
    settled = {*attributes, *spec.portfolio.numeric}
    rows, codes, problems = _first_rows(policy, frame.height), [], Problems()
    for name in (name for name in banded if name not in settled and not named_as(name, QUANTITY)):
        values = frame[name][rows].to_numpy()
        known, values = rows[~np.isnan(values)], values[~np.isnan(values)]
        if len(values) <= BINS or (values % 1).any():
            continue
        distinct, level = np.unique(values, return_inverse=True)
        sparse = np.ptp(distinct) > SPARSE * len(distinct)
        # A long, thin tail marks a quantity, such as a town's density, even where each value names one place.
        if sparse and distinct[-1] > LONG_TAIL * np.median(values) > 0:
            continue
        prices = [np.log(frame[column][known].to_numpy()) for _, column in spec.price_columns()]
        if not any(_jumps(level, witness) for witness in [*prices, *_memberships(attributes, known)]):
            continue
        if not named_as(name, CODE) and any(_trends(level, price) for price in prices):
            continue
        if named_as(name, CODE) or (distinct[0] in (0, 1) and not sparse):
            codes.append(name)
        else:
            cause = f"'{name}' may be a quantity or a code: the price or a group jumps between its values."
            remedy = "List it in portfolio.numeric if it is a quantity, or else in portfolio.categorical."
            problems.append(Problem(spec.where("portfolio", "factors"), cause, remedy))
    problems.refuse()
    return codes


def _first_rows(policy: Codes | None, rows: int) -> Codes:
    """One row for each policy in a random sample."""
    if policy is None:
        return np.arange(min(rows, QUANTILE_ROWS))
    return np.flatnonzero(np.diff(policy[:QUANTILE_ROWS], prepend=-1))


def _memberships(attributes: Mapping[str, Attribute], rows: Codes) -> list[Floats]:
    found: list[Floats] = []
    for attribute in attributes.values():
        codes = attribute.codes[rows]
        nominal = attribute.kind == "category"
        found += [1.0 * (codes == g) for g in range(attribute.size)] if nominal else [codes.astype(float)]
    return found


def _trends(level: Codes, log_price: Floats) -> bool:
    means = totals(level, log_price) / np.bincount(level)
    return bool(np.ptp(means) > 1e-9 and abs(np.corrcoef(means, np.arange(len(means)))[0, 1]) > TREND)


def _jumps(level: Codes, witness: Floats) -> bool:
    """Whether the witness jumps from one value to the next, by more than it varies at one value."""
    count = np.bincount(level)
    repeated = count > 1
    if repeated.sum() <= BINS or count.mean() < FEWEST_REPEATS:
        return False
    size = count[repeated]
    weight = 1 / (1 / size[1:] + 1 / size[:-1])
    centred = witness - witness.mean()
    sums, squares = totals(level, centred)[repeated], totals(level, centred**2)[repeated]
    noise = (squares - sums**2 / size) / (size * (size - 1))
    # Each has mean nil along a smooth curve, and otherwise twice the variance between values.
    jumps = weight * (np.diff(sums / size) ** 2 - noise[1:] - noise[:-1])
    material = jumps.sum() / weight.sum() / 2 > SMALLEST_JUMP * centred.var()
    return bool(material and jumps.mean() > CLEAR * jumps.std() / np.sqrt(len(jumps)))
