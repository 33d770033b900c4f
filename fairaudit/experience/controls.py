"""The regression terms that hold expected cost, or a column of the book, equal."""

from collections.abc import Iterable

import numpy as np

from fairaudit.portfolio.book import Portfolio
from fairaudit.stats.arrays import Floats
from fairaudit.stats.regression import Term, spline

KNOTS = 10  # about one for each decile; a control with no more levels than this gets a dummy for each


def cost_terms(portfolio: Portfolio, cost: Floats | None) -> list[Term]:
    return [] if cost is None else [spline(np.log(cost), portfolio.exposure)]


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
