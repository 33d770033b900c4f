"""The smallest change to a tariff's relativities that holds the gaps between groups within limits."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize, root

from fairaudit.stats.arrays import Codes, Flags, Floats, divide, totals

# The optimality residual at which the search stops. In log price, so a ten-thousandth of a per cent.
TOLERANCE = 1e-6
# A search that compares values stops anywhere within its tolerance, as the last bits fall. Newton's method
# then takes the residual down to rounding, so that every machine gives the same tariff.
POLISHED, NEWTON_STEPS = 1e-13, 6
FIRST_PRECISION, NEAR = 3e-4, 1e-4  # asked of the first round; and the residual at which Newton is tried
NEWTON_GAIN = 1e-4  # asked of each step. Slopes by differences cannot give all that SciPy would ask
ROUNDS, STEPS = 30, 500  # updates of the multipliers, and L-BFGS-B's iterations in each
# A constraint's first penalty, over the objective's curvature along it. Each round then cuts the error in
# its multiplier about as many times.
STIFFNESS = 100.0
# The most divergence paid for a unit of log gap; the usual margin is under 1. A target still missed at this
# price is out of reach: from relativities 0.2 off their mean, any higher one gains 0.2² / (4 x 20) = 0.05%.
DEAREST = 20.0
# Under a limit on the move, a level's room is the lesser of two lengths. A norm of this order rounds that
# corner, from the inside, and gives up at most log(2) / 100 = 0.7% of the room.
CORNER = 100
DENSE = 4  # a sparse matrix takes about so many times as long for each entry as a dense one


@dataclass(frozen=True)
class TariffCells:
    """A book summed by each combination of the levels that may change. All tables' levels are in one list."""

    levels: sparse.csr_array  # cells x levels, with a one for each table
    premium: sparse.csr_array  # (the book, then each group) x cells: shares of its premium
    contrasts: Floats  # gaps x rows of `premium`: 1 for the group, and -1 for its reference
    table: Codes  # of each level
    to_mean: Floats  # the change in each level's log relativity that would take it to its table's mean
    unknown: Codes  # levels that share one go the same share of that way
    noise: Floats  # gaps x levels: the part of each gap's slope that is chance

    @cached_property
    def weight(self) -> Floats:
        """Each level's share of the book's premium."""
        return np.asarray(self.premium[[0]].toarray()[0] @ self.levels)

    @cached_property
    def slopes(self) -> Floats:
        """Gaps x levels: how fast each log gap moves with each log relativity, before any change."""
        return np.asarray(self.contrasts @ (self.premium @ self.levels).toarray())

    @cached_property
    def operators(self) -> tuple[Any, Any, Any, Any]:
        """`levels` and `premium`, and then their transposes, each in the layout that multiplies quickest."""
        premium = (
            self.premium.toarray() if DENSE * self.premium.nnz > np.prod(self.premium.shape) else self.premium
        )
        return self.levels, premium, self.levels.T.tocsr(), premium.T


@dataclass(frozen=True)
class Limits:
    low: Floats  # on the change in each log gap
    high: Floats
    firm: Flags  # which of them must hold; the rest are targets, which may be out of reach
    allowance: float = 0.0  # by which a gap may pass its limits once the noise is taken out
    move: Floats | None = None  # the least and most change in log price, for any combination of levels
    drift: Floats | float = 0.0  # where the cells are a sample: the change in the book's gaps, less theirs


@dataclass(frozen=True)
class LeastChange:
    change: Floats  # in each level's log relativity
    base: float  # in the log base rate, to keep the book's total
    gaps: Floats  # the change in each log gap
    credible_gaps: Floats  # the same, to be expected on other policies
    divergence: float  # over the book's premium
    residual: float  # of the Karush-Kuhn-Tucker conditions
    point: Floats  # with the multipliers, a start for a similar problem
    multipliers: Floats

    @property
    def converged(self) -> bool:
        return self.residual <= TOLERANCE


class _Lagrangian:
    """The augmented Lagrangian, in variables scaled so that the divergence has about unit curvature.

    Each variable is the share of its room that a level takes. The constraints are the gaps, and the gaps
    less their noise. A limit on the move adds two variables for each table, its largest rise and fall,
    which cut its levels' room; and two constraints, on their sums.
    """

    def __init__(self, cells: TariffCells, limits: Limits) -> None:
        self.cells, self.gaps = cells, len(cells.contrasts)
        self.levels, self.premium, *self.transposed = cells.operators
        tables = 0 if limits.move is None else int(cells.table.max()) + 1
        self.end = cells.table + tables * (cells.to_mean < 0)  # which of the added variables holds each level
        widest = np.inf if limits.move is None else float(np.ptp(limits.move))
        ends = np.full(2 * tables, widest / max(2 * tables, 1))
        room = self._room(ends)[0]
        scale = np.sqrt(totals(cells.unknown, cells.weight * room**2))
        self.unknowns, self.per_unit = len(scale), divide(1, scale, 0).take(cells.unknown)
        reach = [np.sum(totals(cells.unknown, slope * room * self.per_unit) ** 2) for slope in cells.slopes]
        price, penalty = np.where(limits.firm, np.inf, DEAREST), STIFFNESS / np.maximum(reach, 0.01)
        parts: list[tuple[Floats | float, ...]] = [
            (limits.low - limits.drift, limits.high - limits.drift, price, penalty),
            (limits.low - limits.allowance, limits.high + limits.allowance, price, penalty),
        ]
        if limits.move is not None:
            parts.append((*limits.move, np.inf, np.full(2, STIFFNESS)))
        self.low, self.high, self.price, self.penalty = np.hstack([np.broadcast_arrays(*p) for p in parts])
        self.start = np.r_[0 * scale, ends]
        self.bounds = Bounds(np.r_[0 * scale, ends * 1e-3], np.r_[scale, np.full(len(ends), widest)])

    def _room(self, ends: Floats) -> tuple[Floats, Floats]:
        """How far each level may go, and how that grows with its table's end."""
        way = self.cells.to_mean
        if not len(ends):
            return way, way
        end = ends.take(self.end)
        less, more = np.minimum(abs(way), end), np.maximum(abs(way), end)
        # Further apart than this, the power is below rounding, and slow to work out.
        power = np.maximum(less / more, 0.6) ** CORNER
        room = np.sign(way) * less * (1 + power) ** (-1 / CORNER)
        return room, room / end * np.where(end < more, 1, power) / (1 + power)

    def _state(self, change: Floats, ends: Floats) -> tuple[Floats, Floats, Floats]:
        """Each cell's growth; each premium's log growth; and the constraints."""
        growth = np.expm1(self.levels @ change)
        grown = np.log1p(self.premium @ growth)
        gaps = self.cells.contrasts @ grown
        moves = ends.reshape(2, -1).sum(axis=1) * [1, -1] - grown[0] if len(ends) else ends
        return growth, grown, np.concatenate([gaps, gaps - self.cells.noise @ change, moves])

    def _forces(self, values: Floats, multipliers: Floats) -> tuple[Floats, float]:
        """The next multipliers, and the penalty of which they are the slopes."""
        shifted = values + multipliers / self.penalty
        excess = shifted - shifted.clip(self.low, self.high)
        forces = (self.penalty * excess).clip(-self.price, self.price)
        return forces, float(forces @ (excess - forces / self.penalty / 2))

    def __call__(self, point: Floats, multipliers: Floats) -> tuple[float, Floats]:
        return self._evaluate(point, multipliers)[:2]

    def _evaluate(self, point: Floats, multipliers: Floats) -> tuple[float, Floats, Floats]:
        """The value, its slopes, and the next multipliers."""
        cells, ends = self.cells, point[self.unknowns :]
        share, (room, widening) = point.take(cells.unknown) * self.per_unit, self._room(ends)
        growth, grown, values = self._state(change := share * room, ends)
        forces, penalty = self._forces(values, multipliers)
        on_book, credible, on_moves = forces[: self.gaps], *np.split(forces[self.gaps :], [self.gaps])
        by_premium = (on_book + credible) @ cells.contrasts
        by_premium[0] += 1 - on_moves.sum()
        by_cell = self.transposed[1] @ (by_premium / np.exp(grown)) * (1 + growth)
        by_level = self.transposed[0] @ by_cell - cells.weight - credible @ cells.noise
        slope = totals(cells.unknown, by_level * room * self.per_unit)
        if len(ends):
            by_end = totals(self.end, by_level * share * widening, len(ends))
            slope = np.concatenate([slope, by_end + np.repeat(on_moves * [1, -1], len(ends) // 2)])
        return grown[0] - cells.weight @ change + penalty, slope, forces

    def round(self, point: Floats, multipliers: Floats, precision: float) -> tuple[LeastChange, Floats]:
        """Minimise at these multipliers, and update them. Also gives how far each constraint is out."""
        options = {
            "gtol": precision * abs(multipliers).max(initial=1),
            "ftol": 0,
            "maxiter": STEPS,
            "maxls": 50,
        }
        point = minimize(self, point, (multipliers,), "L-BFGS-B", True, bounds=self.bounds, options=options).x
        return self.assess(point, multipliers)

    def polished(self, found: LeastChange) -> LeastChange:
        """The Karush-Kuhn-Tucker conditions solved by Newton-Krylov (Knoll and Keyes, 2004), if it gains."""
        count, low, high = len(found.point), self.bounds.lb, self.bounds.ub

        def conditions(both: Floats) -> Floats:
            point, multipliers = both[:count], both[count:] * self.penalty
            slope, forces = self._evaluate(point, multipliers)[1:]
            return np.r_[point - (point - slope).clip(low, high), (multipliers - forces) / self.penalty]

        start = np.r_[found.point, found.multipliers / self.penalty]
        inner = {"method": "gmres", "inner_maxiter": 40, "inner_rtol": NEWTON_GAIN}
        options = {"fatol": POLISHED, "maxiter": NEWTON_STEPS, "line_search": None, "jac_options": inner}
        with np.errstate(all="ignore"), suppress(ValueError):  # a step that is nil or not finite
            both = root(conditions, start, method="krylov", options=options).x
            better, _ = self.assess(both[:count].clip(low, high), both[count:] * self.penalty)
            return better if better.residual < found.residual else found
        return found

    def assess(self, point: Floats, multipliers: Floats) -> tuple[LeastChange, Floats]:
        slope, ends = self(point, multipliers)[1], point[self.unknowns :]
        stationarity = abs(point - (point - slope).clip(self.bounds.lb, self.bounds.ub)).max()
        change = point.take(self.cells.unknown) * self.per_unit * self._room(ends)[0]
        _, grown, values = self._state(change, ends)
        forces, _ = self._forces(values, multipliers)
        errors = abs(forces - multipliers) / self.penalty
        # Slopes grow with the multipliers, so stationarity is measured against them.
        residual = float(max(stationarity / abs(forces).max(initial=1), errors.max(initial=0)))
        gaps, credible = values[: 2 * self.gaps].reshape(2, -1)
        divergence = float(grown[0] - self.cells.weight @ change)
        return LeastChange(change, -grown[0], gaps, credible, divergence, residual, point, forces), errors


def _centred(cells: TariffCells, found: LeastChange) -> LeastChange:
    """The same prices, with each table's mean change as near nil as its levels' bounds allow.

    A constant can pass between a table and the base, and the search leaves it wherever rounding led.
    """
    change, base = found.change.copy(), found.base
    held = totals(cells.unknown, cells.weight).take(cells.unknown) > 0
    for table in np.unique(cells.table[held]):
        own = held & (cells.table == table)
        ends = np.sort([-change[own], cells.to_mean[own] - change[own]], axis=0)
        shift = np.clip(-cells.weight[own] @ change[own], min(ends[0].max(), 0), max(ends[1].min(), 0))
        change[own] += shift
        base -= shift
    return replace(found, change=change, base=base)


def least_change(cells: TariffCells, limits: Limits, start: LeastChange | None = None) -> LeastChange:
    """Minimise the Poisson divergence Σ e (q - p - p log(q / p)) of q = p exp(b + Σ_j β_j[x_j]) from p.

    The base b keeps the total Σ e p. Each β lies between 0 and `to_mean`, and each log gap changes within
    its limits. Solved by the method of multipliers (Hestenes, 1969; Rockafellar, 1973, for inequalities),
    with L-BFGS-B for the bounds (Byrd, Lu, Nocedal and Zhu, 1995).

    Two levels, each held by one group, lie 0.2 apart in log price. To halve that, each goes half way:

    >>> cells = TariffCells(
    ...     levels=sparse.csr_array(np.eye(2)), premium=sparse.csr_array([[0.5, 0.5], [1, 0], [0, 1]]),
    ...     contrasts=np.array([[0.0, 1, -1]]), table=np.array([0, 0]), to_mean=np.array([-0.1, 0.1]),
    ...     unknown=np.arange(2), noise=np.zeros((1, 2)),
    ... )
    >>> found = least_change(cells, Limits(np.array([-0.3]), np.array([-0.1]), firm=np.array([False])))
    >>> found.change.round(3), found.converged
    (array([-0.05,  0.05]), True)
    """
    lagrangian = _Lagrangian(cells, limits)
    point = start.point if start else lagrangian.start
    multipliers = start.multipliers if start else np.zeros(len(lagrangian.low))
    before, precision, untried = np.full(len(multipliers), np.inf), FIRST_PRECISION, True
    for _ in range(ROUNDS):
        found, errors = lagrangian.round(point, multipliers, max(precision, TOLERANCE / 2))
        if found.converged or (untried and found.residual < NEAR):
            polished, untried = lagrangian.polished(found), False
            if found.converged or polished.residual < 100 * POLISHED:
                return _centred(cells, polished)
        # Multipliers that are still far out are not worth a precise minimum.
        precision = min(found.residual / 10, 3 * FIRST_PRECISION)
        # A constraint that has not come four times nearer needs a stiffer penalty (Bertsekas, 1982).
        lagrangian.penalty[(errors > before / 4) & (errors > TOLERANCE)] *= 10
        point, multipliers, before = found.point, found.multipliers, errors
    return found


def with_noise(cells: TariffCells, squares: Floats, variances: Floats) -> TariffCells:
    """The same cells, with the part of each gap's slope in each level that would not recur on new policies.

    A level's slope is its weight times its mean of d = 1{group} / P(group) - 1{reference} / P(reference),
    with all weights in premium. That mean earns the credibility Z = τ² / (τ² + σ² v) against a line in the
    level's relativity (Bühlmann and Straub, 1970; Hachemeister, 1975), and the rest is noise. Here v is the
    level's `squares`, the sum of its policies' squared shares of the book, over its own share squared.
    `variances` are those of d, 1 / P(group) + 1 / P(reference).
    """
    slopes = cells.slopes
    noise = np.zeros_like(slopes)
    for table in range(int(cells.table.max()) + 1):
        own = np.flatnonzero((cells.table == table) & (cells.weight > 0))
        weight = cells.weight[own]
        means, v = slopes[:, own] / weight, squares[own] / weight**2
        line = np.column_stack([np.ones(len(own)), cells.to_mean[own]]) * np.sqrt(weight)[:, None]
        off = means - (line @ np.linalg.lstsq(line, (means * np.sqrt(weight)).T)[0]).T / np.sqrt(weight)
        within = np.maximum(variances - means**2 @ weight, 0) / max(weight @ (1 - v), TOLERANCE)
        between = np.maximum(off**2 @ weight - within * (weight @ v) * max(1 - 2 / len(own), 0), 0)
        error = within[:, None] * v
        chance = off * divide(error, error + between[:, None], 0)
        # A change to all of a table's levels alike moves no price, and so has no noise.
        noise[:, own] = weight * (chance - (chance @ weight)[:, None])
    return replace(cells, noise=noise)
