"""The distribution of the loss in each cell, Y = h e, and the premiums that a distortion puts on it."""

from dataclasses import dataclass

import numpy as np

from fairaudit.experience.losses import Losses
from fairaudit.fitting.best_estimate import BestEstimate
from fairaudit.spec.schema import Principle
from fairaudit.stats.arrays import Codes, Floats, cross, divide, totals
from fairaudit.stats.distortion import Atoms, Distortion, centred_shift, scaled_losses

# Severity quantiles, closer together in the tail.
SEVERITY_EDGES = np.array([0, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.87, 0.92, 0.96, 0.98, 0.995, 1])
MOST_ATOMS = 250_000


@dataclass(frozen=True)
class LossDistribution:
    """Where the attributes have many combinations, neighbouring cells share one distribution: a `pool`.

    Figures on the pools are in money; `spread` takes them back to multiples of each cell's base price.
    """

    atoms: Atoms
    pool: Codes  # of each cell
    share: Floats  # each cell's part in its pool
    exposure: Floats  # of each pool
    base: Floats  # each pool's mean base price
    premium: Floats  # rho for each cell, over its base price
    sensitivity: Floats  # S*: cells x attributes, likewise

    def pooled(self, by_cell: Floats) -> Floats:
        return totals(self.pool, self.share * by_cell) * self.base

    def by_policy(self, estimate: BestEstimate) -> dict[str, Floats]:
        """Each policy's S* in money, for each attribute."""
        cells, columns = estimate.cells, self.sensitivity.T
        return {
            f"sensitivity_{g.name}": cells.base * s.take(cells.cell)
            for g, s in zip(cells.groups, columns, strict=True)
        }

    def spread(self, by_pool: Floats, like: Floats) -> Floats:
        """Within a pool, the figure follows the cells' `like`."""
        return np.asarray((by_pool / self.pooled(like))[self.pool] * like)


def distortion_for(principle: Principle) -> Distortion:
    if principle.measure == "es":
        return Distortion.shortfall(principle.alpha, principle.loading)
    return (
        Distortion.steps(principle.breaks, principle.weights)
        if principle.measure == "distortion"
        else Distortion.mean()
    )


def noise(losses: Losses, rate: Floats) -> tuple[Floats, Floats]:
    """The values of e and their probabilities: an atom at zero, and the mean between severity quantiles.

    This is discretisation that keeps the mean (Gerber, 1982). If one policy in ten has a claim, and all are
    of one size, then e is 0 or 10:

    >>> claims = np.tile([1000.0] + [0] * 9, 10)
    >>> values, probabilities = noise(Losses(claims, claims, np.ones(100), None), np.full(100, 100.0))
    >>> print(np.unique(values.round(6)), probabilities[0])
    [ 0. 10.] 0.9
    """
    claimed = np.flatnonzero(losses.actual > 0)
    sizes = np.sort(losses.actual[claimed] / rate[claimed])
    places = np.linspace(0, 1, len(sizes) + 1)
    means = np.diff(np.interp(SEVERITY_EDGES, places, np.r_[0, sizes.cumsum()])) / np.diff(SEVERITY_EDGES)
    frequency = min(len(claimed) / losses.volume.sum(), 1 - 1e-6)
    values, probabilities = np.r_[0, means], np.r_[1 - frequency, frequency * np.diff(SEVERITY_EDGES)]
    return values / (values @ probabilities), probabilities


def loss_distribution(estimate: BestEstimate, losses: Losses, principle: Principle) -> LossDistribution:
    cells, bands = estimate.cells, estimate.cells.bands
    scales, probabilities = noise(losses, cells.base)
    merge = max(int(np.ceil(np.log2(estimate.cost.size * len(scales) / MOST_ATOMS))), 0)
    branch = np.unique(cells.leaves >> merge, return_inverse=True)[1]
    pool = cross(np.repeat(branch, bands), np.resize(np.arange(bands), cells.size), bands)
    mass = cells.base_total + 1e-9 * cells.base_total.mean()  # an empty cell still has a figure
    share = mass / totals(pool, mass)[pool]

    def pooled(by_cell: Floats) -> Floats:
        return np.array([totals(pool, share * column) for column in by_cell.T]).T

    exposure = totals(pool, cells.exposure)
    base = np.where(
        exposure > 0, divide(totals(pool, cells.base_total), exposure), totals(pool, share * cells.mean_base)
    )
    cost = pooled(estimate.cost) * base[:, None]
    shifts = [
        centred_shift(cost, pooled(relativity), terms.shares, level)
        for relativity, terms, level in zip(estimate.relativities, estimate.terms, cells.levels, strict=True)
    ]
    propensity = pooled(cells.propensity)
    atoms = scaled_losses(
        cost, propensity, np.stack(shifts, axis=1), scales, probabilities, distortion_for(principle)
    )
    loading = (atoms.premium() / (cost * propensity).sum(axis=1))[pool]
    # To first order, S* varies within a pool as U - A does.
    plain = np.column_stack([np.subtract(*estimate.prices(i)) for i in range(len(shifts))])
    pool_plain = np.column_stack([(w * propensity).sum(axis=1) for w in shifts]) / base[:, None]
    within = (plain - pool_plain[pool]) * loading[:, None]
    sensitivity = (atoms.sensitivity(scaled=True) / base[:, None])[pool] + within
    return LossDistribution(atoms, pool, share, exposure, base, estimate.unaware * loading, sensitivity)
