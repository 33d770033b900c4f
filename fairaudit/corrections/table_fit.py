"""Rating tables fitted to the change that any price makes, and how near they come to it."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from fairaudit.corrections.rating_basis import Adjustments, Levels, RatingBasis
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.stats.arrays import Floats, divide, totals

# Sweeps stop once none moves the log price by this much on average. What they leave is in the distance.
SETTLED, SWEEPS = 1e-6, 30


class Distance(NamedTuple):
    """Of one price from another, as a share of that other."""

    mean: float
    p95: float


def distance(price: Floats, wanted: Floats) -> Distance:
    off = abs(price / wanted - 1)
    return Distance(float(off.mean()), float(np.quantile(off, 0.95)))


def _step(levels: Levels, effect: Floats, wanted: Floats, fitted: Floats) -> Floats:
    """The log change that matches each level's total. Rare levels share a line in their present effect."""
    step, rare = np.log(divide(wanted, fitted, 1)), levels.rare
    if levels.policies[rare].sum() < SMALLEST_CELL:
        return np.where(rare, 0, step)
    line = np.column_stack([np.ones(len(effect)), effect])[rare]
    if np.count_nonzero(levels.policies[rare]) < SMALLEST_CELL:  # a slope would fit a few levels outright
        line = line[:, :1]
    root = np.sqrt(fitted[rare])
    step[rare] = line @ np.linalg.lstsq(line * root[:, None], step[rare] * root)[0]
    return step


def fit_adjustments(basis: RatingBasis, price: Floats, untouched: Collection[str] = ()) -> Adjustments:
    """The adjustments to the basis that come nearest to `price`. `untouched` factors do not change.

    They match its premium in each level of each table: the method of marginal totals (Bailey, 1963), which
    minimises the Poisson divergence.
    """
    sample = slice(basis.rows)
    names = [name for name in basis.factors if name not in untouched]
    fitted, wanted = (basis.portfolio.exposure[sample] * each[sample] for each in (basis.price, price))
    base = float(wanted.sum() / fitted.sum())
    fitted *= base
    slots = {name: basis.levels(name).slots[sample].astype(np.intp) for name in names}
    targets = {name: totals(slots[name], wanted, basis.axes[name].size) for name in names}
    changes = {name: np.zeros(basis.axes[name].size) for name in names}
    effects = {name: basis.effect(name) for name in names}
    for _ in range(SWEEPS):
        moved = 0.0
        for name in sorted(names, key=lambda name: basis.axes[name].size):
            sums = totals(slots[name], fitted, len(changes[name]))
            step = _step(basis.levels(name), effects[name], targets[name], sums)
            fitted *= np.exp(step).take(slots[name])
            changes[name] += step
            moved = max(moved, abs(step) @ sums / sums.sum())
        if moved < SETTLED:
            break
    # Each table keeps its mean, and the base takes up the rest.
    means = {n: float(np.average(c, weights=basis.levels(n).exposure)) for n, c in changes.items()}
    centred = {n: c - means[n] for n, c in changes.items() if np.ptp(c[basis.rates(n)]) > 10 * SETTLED}
    return basis.adjustments(centred, base * float(np.exp(sum(means.values()))))
