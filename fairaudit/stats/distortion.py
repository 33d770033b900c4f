"""Distortion premiums on finite loss distributions, their Gateaux sensitivities, and the KL problems.

The premium is rho = E[Y gamma(rank of Y)] (Wang, 1996). The sensitivities and the marginal premium follow
Huang and Pesenti (2025), and the KL problems Miao and Pesenti (2026).

The examples take two cells in which men, half of the book, cost 150 and women 100:

>>> cost, propensity = np.full((2, 2), [100.0, 150]), np.array([[0.2, 0.8], [0.8, 0.2]])
>>> shifts = centred_shift(cost, cost, np.full(2, 0.5), np.arange(2))[:, None]
>>> noise = np.array([0.0, 2]), np.full(2, 0.5)
>>> atoms = scaled_losses(cost, propensity, shifts, *noise, Distortion.mean())

Under the mean the premium is the unaware price, and the marginal premium the discrimination-free one:

>>> print(atoms.premium(), atoms.sensitivity(scaled=True).ravel().round(6))
[140. 110.] [ 15. -15.]
>>> marginal_premium(atoms.premium(), atoms.sensitivity(scaled=True)).round(6)
array([125., 125.])

Balance in each cell holds a KL price to the unaware one. Balance over the book frees it:

>>> print(kl_cell(atoms).premium.round(4), kl_book(atoms, np.ones(2)).premium.round(4))
[140. 110.] [125. 125.]
>>> kl_barycentre(atoms, np.ones(1), np.ones(2)).premium.round(4)
array([125., 125.])

Expected shortfall at 50% is the mean of the worse half of the losses:

>>> scaled_losses(cost, propensity, shifts, *noise, Distortion.shortfall(0.5)).premium().round(6)
array([280., 220.])
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import rel_entr

from fairaudit.stats.arrays import Codes, Flags, Floats, divide
from fairaudit.stats.tilting import Tilt, tilt

FLOOR = 0.05  # of the premium: first-order terms can overshoot when the effects are very large
# Of the book's expected loss. What is left joins the residual that the pack's certificate reports.
BALANCE, ITERATIONS = 1e-9, 40


@dataclass(frozen=True)
class Distortion:
    """gamma as a step function of the rank: `heights[s]` from `edges[s]` to `edges[s + 1]`."""

    edges: Floats
    heights: Floats

    @classmethod
    def steps(cls, breaks: list[float], weights: list[float]) -> "Distortion":
        edges = np.r_[0.0, breaks, 1.0]
        return cls(edges, np.array(weights) / (np.diff(edges) @ weights))

    @classmethod
    def mean(cls) -> "Distortion":
        return cls.steps([], [1])

    @classmethod
    def shortfall(cls, alpha: float, loading: float = 1.0) -> "Distortion":
        """(1 - loading) x the mean + loading x expected shortfall."""
        return cls.steps([alpha], [1 - loading, 1 - loading + loading / (1 - alpha)])


@dataclass(frozen=True)
class Atoms:
    """Each cell's joint distribution of the loss and the attributes, with every atom on one step of gamma."""

    probability: Floats  # cells x atoms
    loss: Floats  # cells x atoms
    shifts: Floats  # cells x attributes x atoms: each W
    scale: Floats  # atoms: Y / h
    step: Floats  # steps x atoms, of 0 and 1
    distortion: Distortion

    @property
    def gamma(self) -> Floats:
        return self.distortion.heights @ self.step

    def premium(self, measure: Floats | None = None) -> Floats:
        return np.asarray((self.probability if measure is None else measure) * self.loss @ self.gamma)

    def sensitivity(self, measure: Floats | None = None, scaled: bool = False) -> Floats:
        """S = E[W gamma], or S* = E[W (Y/h) gamma] if `scaled`: cells x attributes."""
        weight = (
            (self.probability if measure is None else measure) * self.gamma * (self.scale if scaled else 1)
        )
        return np.asarray(np.einsum("cia,ca->ci", self.shifts, weight))


def centred_shift(cost: Floats, relativity: Floats, shares: Floats, level: Codes) -> Floats:
    """W: `cost` (cells x combinations of groups) less its mean over one attribute at the book's shares.

    `relativity` is that attribute's factor in the cost, cells x its groups; `level` its group in each
    combination.
    """
    return np.asarray(cost * (1 - (relativity @ shares)[:, None] / relativity[:, level]))


def marginal_premium(premium: Floats, sensitivity: Floats) -> Floats:
    """rho less each attribute's S*, given as cells x attributes."""
    return np.maximum(premium - sensitivity.sum(axis=1), FLOOR * premium)


def step_shares(probability: Floats, loss: Floats, distortion: Distortion) -> Floats:
    """Each atom's probability on each step: cells x steps x atoms. Tied losses share a step pro rata."""
    if len(distortion.heights) == 1:
        return probability[:, None]
    order = np.argsort(loss, axis=1)
    ranked, mass = np.take_along_axis(loss, order, 1), np.take_along_axis(probability, order, 1)
    rises, ends = np.diff(ranked, axis=1) > 0, np.ones((len(loss), 1), bool)
    top = mass.cumsum(axis=1)
    low = np.maximum.accumulate(np.where(np.hstack([ends, rises]), top - mass, 0), axis=1)
    high = np.minimum.accumulate(np.where(np.hstack([rises, ends]), top, 2)[:, ::-1], axis=1)[:, ::-1]
    edges = distortion.edges[:, None]
    overlap = np.minimum(high[:, None], edges[1:]) - np.maximum(low[:, None], edges[:-1])
    overlap[overlap < 1e-13] = 0
    shares = np.empty_like(overlap)
    np.put_along_axis(shares, order[:, None], overlap * divide(mass, high - low, 0)[:, None], 2)
    return shares


def scaled_losses(
    cost: Floats,
    propensity: Floats,
    shifts: Floats,
    scales: Floats,
    probabilities: Floats,
    distortion: Distortion,
) -> Atoms:
    """The distribution of Y = h e.

    `cost` and `propensity` are cells x groups, and `shifts` cells x attributes x groups.
    """
    cells, steps = len(cost), len(distortion.heights)
    loss = (cost[:, :, None] * scales).reshape(cells, -1)
    shares = step_shares((propensity[:, :, None] * probabilities).reshape(cells, -1), loss, distortion)
    step, atom = np.nonzero(shares.any(axis=0))
    group, scale = np.divmod(atom, len(scales))
    member = (step == np.arange(steps)[:, None]).astype(float)
    return Atoms(shares[:, step, atom], loss[:, atom], shifts[:, :, group], scales[scale], member, distortion)


def _constraints(atoms: Atoms, attributes: list[int], balance: bool) -> Floats:
    """Zero sensitivity, balance, and each step keeping its probability so that the ranks hold under Q."""
    mean = (atoms.probability * atoms.loss).sum(axis=1, keepdims=True)
    steps = atoms.step[1:] - np.diff(atoms.distortion.edges)[1:, None]
    shifts = atoms.shifts[:, attributes] * atoms.gamma
    shifts[abs(shifts) < 1e-12 * mean[:, None]] = 0
    parts = [shifts, np.broadcast_to(steps, (len(mean), *steps.shape))]
    return np.concatenate([*parts, (atoms.loss - mean)[:, None]] if balance else parts, axis=1)


@dataclass(frozen=True)
class Solution:
    """A row for each cell."""

    measure: Floats  # Q
    premium: Floats
    sensitivity: Floats  # S under Q
    divergence: Floats  # KL(Q||P), summed over the atoms
    solved: Flags
    residual: Floats
    duality_gap: Floats


def _solution(atoms: Atoms, start: Floats, found: Tilt) -> Solution:
    """`start` is the measure that `found` was tilted from."""
    q = found.measure
    gap = abs(rel_entr(q, start).sum(axis=1) - found.divergence)
    divergence = rel_entr(q, atoms.probability).sum(axis=1)
    return Solution(q, atoms.premium(q), atoms.sensitivity(q), divergence, found.solved, found.residual, gap)


def kl_cell(atoms: Atoms) -> Solution:
    """In each cell, minimise KL(Q||P) with every sensitivity nil and the expected loss kept."""
    every = list(range(atoms.shifts.shape[1]))
    return _solution(atoms, atoms.probability, tilt(atoms.probability, _constraints(atoms, every, True)))


def _over_book(atoms: Atoms, prior: Floats, attributes: list[int], exposure: Floats) -> Solution:
    """The measure nearest to `prior` with these attributes' sensitivities nil and the book's loss kept.

    One multiplier on the loss, shared by the cells, balances all those that have a solution.
    """
    constraints = _constraints(atoms, attributes, False)
    start, found = prior, tilt(prior, constraints)
    weight = exposure * found.solved

    def moment(measure: Floats, power: int = 1) -> float:
        return float(weight @ (measure * atoms.loss**power).sum(axis=1))

    if not weight.any():
        return _solution(atoms, start, found)
    target, multiplier = moment(atoms.probability), 0.0
    excess = moment(found.measure) - target
    slope = moment(found.measure, 2) - weight @ (found.measure * atoms.loss).sum(axis=1) ** 2
    low, high, longest = -np.inf, np.inf, 3 / atoms.loss.max()
    for _ in range(ITERATIONS):  # the secant method, kept inside its bracket
        if abs(excess) < BALANCE * target:
            break
        low, high = (multiplier, high) if excess > 0 else (low, multiplier)
        trial = multiplier + np.clip(excess / max(slope, 1e-300), -longest, longest)
        trial = trial if low < trial < high else (low + high) / 2
        start = prior * np.exp(np.clip(-trial * atoms.loss, -300, 300))
        start /= start.sum(axis=1, keepdims=True)
        found = tilt(start, constraints)
        left = moment(found.measure) - target
        slope = (excess - left) / (trial - multiplier) if trial != multiplier else slope
        multiplier, excess, longest = trial, left, 2 * longest
    solution = _solution(atoms, start, found)
    return replace(solution, residual=np.maximum(solution.residual, abs(excess) / target))


def kl_book(atoms: Atoms, exposure: Floats) -> Solution:
    """Minimise the book's KL(Q||P) with every sensitivity nil in each cell, and its expected loss kept."""
    return _over_book(atoms, atoms.probability, list(range(atoms.shifts.shape[1])), exposure)


def geometric_mean(measures: list[Floats], priorities: Floats) -> Floats:
    mixed = np.prod([q**priority for q, priority in zip(measures, priorities, strict=True)], axis=0)
    return np.asarray(mixed / mixed.sum(axis=1, keepdims=True))


def kl_barycentre(atoms: Atoms, priorities: Floats, exposure: Floats) -> Solution:
    """Minimise sum_i priority_i KL(Q||Q_i), where Q_i answers attribute i alone. Each balances the book."""
    wanted = np.flatnonzero(priorities)
    singles = [_over_book(atoms, atoms.probability, [int(i)], exposure) for i in wanted]
    prior = geometric_mean([single.measure for single in singles], priorities[wanted])
    solved = np.all([single.solved for single in singles], axis=0)
    solution = _over_book(atoms, prior, [], exposure * solved)
    return replace(solution, solved=solved & solution.solved)
