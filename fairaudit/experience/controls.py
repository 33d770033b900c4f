"""The regression terms that hold expected cost, or a column of the book, equal."""

from collections.abc import Iterable

import numpy as np

from fairaudit.portfolio.book import Portfolio
from fairaudit.stats.arrays import Codes, Floats, divide, totals
from fairaudit.stats.estimate import Z95, Estimate, normal
from fairaudit.stats.ranks import EDGE_ROWS
from fairaudit.stats.regression import Term, spline

KNOTS = 10  # about one for each decile; a control with no more levels than this gets a dummy for each


def cost_terms(portfolio: Portfolio, cost: Floats | None) -> list[Term]:
    return [] if cost is None else [spline(np.log(cost), portfolio.exposure)]


def dilution(price: Floats, cost: Floats, weight: Floats, codes: Codes, size: int) -> Floats:
    """For each group, the most that noise in the expected cost can have added to its log price at equal cost.

    Noise flattens the slope b of log price on log cost, which leaves part of a dearer group's cost to show
    as a loading. The true slope lies between b and the inverse of the reverse regression's (Frisch, 1934).
    With b* the nearest of those to 1, this is (b* - b) x the group's mean log cost. Where b* is 1, the gap
    that is left is that in log(price / cost). A flat charge also flattens the slope, but leaves b* near b.

    Price is twice the true cost, the second group's is 10% higher on the log scale, and the cost column is
    half noise. So a regression would find a loading of 5%:

    >>> group, risk, noise = np.indices((2, 2, 2)).reshape(3, -1)
    >>> true = np.exp(0.1 * group + 0.3 * risk)
    >>> np.diff(dilution(2 * true, true * np.exp(0.3 * noise), np.ones(8), group, 2)).round(6)
    array([0.05])
    """
    log_cost = np.log(cost)
    means = divide(totals(codes, weight * log_cost, size), totals(codes, weight, size), 0)
    codes, weight, y = codes[:EDGE_ROWS], weight[:EDGE_ROWS], np.log(price[:EDGE_ROWS])
    x = log_cost[:EDGE_ROWS] - means.take(codes)
    y -= divide(totals(codes, weight * y), totals(codes, weight), 0).take(codes)
    xx, xy, yy = weight @ x**2, weight @ (x * y), weight @ y**2
    slope = float(divide(xy, xx, 1))
    steepest = min(yy / xy, 1) if xy > 0 else 1
    return max(steepest - slope, 0) * means


def less(gap: Estimate, made: Floats) -> Estimate:
    """A log gap less a known amount, with the same error."""
    return normal(gap.value - made, (gap.high - gap.value) / Z95)


def control_terms(portfolio: Portfolio, names: Iterable[str]) -> list[Term]:
    terms = []
    for name in names:
        factor = portfolio.segments[name]
        size = factor.coding.size
        if not factor.coding.ordered or size <= KNOTS:
            terms.append(Term(factor.codes, size))
            continue
        values = portfolio.column(name)
        known = ~np.isnan(values)
        curve = spline(values[known], portfolio.exposure[known], KNOTS)
        position = np.full(portfolio.rows, float(curve.size))  # a column of its own for what is missing
        position[known] = curve.position
        terms.append(Term(position, curve.size + 1))
    return terms
