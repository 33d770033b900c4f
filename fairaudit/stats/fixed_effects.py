"""Least squares with an effect for every level of every factor, and none of them shrunk.

A shrunk effect leaves part of its level in the residual, where it would pass for the effect of whatever
goes with that level. An unshrunk one leaves none, however thin the levels are.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from fairaudit.stats.arrays import Codes, Floats, cross, divide, totals
from fairaudit.stats.convergence import not_converged
from fairaudit.stats.estimate import BLOCKS, Estimate, jackknife
from fairaudit.stats.regression import RIDGE, RIDGE_PART

DENSE_LEVELS = 1_500  # so many are solved directly, in a few hundredths of a second
# Of each level's weight: factors share an intercept, so the equations are singular without it. Both this
# and the tolerance leave less of a price than stats.estimate.ROUNDING.
LEVEL_RIDGE, TOLERANCE, MOST_STEPS = 1e-9, 1e-8, 2_000


def indicators(codes: Sequence[Codes], sizes: Sequence[int]) -> csr_array:
    """Rows x levels, of 0 and 1: the factors' dummies, side by side."""
    starts = np.cumsum([0, *sizes], dtype=np.int32)
    places = np.column_stack([column + start for column, start in zip(codes, starts, strict=False)])
    ends = np.arange(0, places.size + 1, len(codes), dtype=np.int32)
    return csr_array((np.ones(places.size), places.ravel().astype(np.int32), ends), (len(places), starts[-1]))


class FixedEffects:
    """The within transformation, y - Z (Z'WZ)⁻¹ Z'W y, for the factors' dummies Z and weights W.

    A regression between columns so transformed has the coefficients of one that includes Z (Frisch and
    Waugh, 1933; Lovell, 1963). Conjugate gradients solve it, in one step unless a factor is very wide.

    >>> area, cover = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    >>> FixedEffects([area, cover], [2, 2], np.ones(4)).within(np.array([1.0, 2, 3, 8])).round(6)
    array([ 1., -1., -1.,  1.])
    """

    def __init__(self, codes: Sequence[Codes], sizes: Sequence[int], weight: Floats) -> None:
        codes, sizes = [np.zeros(len(weight), np.uint8), *codes], [1, *sizes]
        self.order = np.argsort(sizes, kind="stable")
        codes, sizes = [codes[j] for j in self.order], [sizes[j] for j in self.order]
        self.weight, self.dummies, self.starts = weight, indicators(codes, sizes), np.cumsum([0, *sizes])
        mass = self.dummies.T @ weight
        self.ridge = np.where(mass > 0, LEVEL_RIDGE * mass, 1.0)
        self.diagonal = mass + self.ridge
        narrow = int(np.searchsorted(self.starts, DENSE_LEVELS, "right")) - 1
        gram = np.diag(self.diagonal[: self.starts[narrow]])

        def pair(a: int, b: int) -> Floats:
            crossed = cross(codes[a], codes[b], sizes[b])
            return totals(crossed, weight, sizes[a] * sizes[b]).reshape(sizes[a], sizes[b])

        for a, b in combinations(range(narrow), 2):
            gram[self._levels(a), self._levels(b)] = pair(a, b)
        self.cholesky, self.blocks = cho_factor(gram, check_finite=False), None
        # With one wide factor the whole of Z'WZ may be smaller than Z, and so quicker to multiply by.
        if narrow == len(sizes) - 1 and len(gram) * self.starts[-1] < 4 * self.dummies.nnz:
            self.blocks = gram + np.triu(gram, 1).T, np.vstack([pair(a, narrow) for a in range(narrow)])

    def _levels(self, place: int) -> slice:
        return slice(self.starts[place], self.starts[place + 1])

    def _normal(self, effects: Floats) -> Floats:
        if self.blocks:
            gram, crossed = self.blocks
            narrow, wide = np.split(effects, [len(gram)])
            return np.r_[gram @ narrow + crossed @ wide, narrow @ crossed + self.diagonal[len(gram) :] * wide]
        return np.asarray(self.dummies.T @ (self.weight * (self.dummies @ effects)) + self.ridge * effects)

    def _precondition(self, sums: Floats) -> Floats:
        dense = len(self.cholesky[0])
        solved = cho_solve(self.cholesky, sums[:dense], check_finite=False)
        return np.concatenate([solved, sums[dense:] / self.diagonal[dense:]])

    def _solve(self, y: Floats) -> Floats:
        shape = (len(self.ridge),) * 2
        normal, guess = (LinearOperator(shape, f, dtype=float) for f in (self._normal, self._precondition))
        sums = self.dummies.T @ (self.weight * y)
        effects, failed = cg(normal, sums, rtol=TOLERANCE, maxiter=MOST_STEPS, M=guess)
        if failed:
            not_converged("The fit of the factors' effects", MOST_STEPS)
        return np.asarray(effects)

    def within(self, y: Floats) -> Floats:
        centred = y - self.weight @ y / self.weight.sum()
        return np.asarray(centred - self.dummies @ self._solve(centred))

    def effects(self, y: Floats) -> list[Floats]:
        """Each factor's effect by level, up to a constant."""
        solved = self._solve(y - self.weight @ y / self.weight.sum())
        return [solved[self._levels(place)] for place in np.argsort(self.order)[1:]]


def block_moments(columns: Floats, weight: Floats, block: Codes) -> Floats:
    """Blocks x columns x columns: the weighted sums of products."""
    order, root = np.argsort(block, kind="stable"), np.sqrt(weight)
    blocks = np.split(order, np.cumsum(np.bincount(block, minlength=BLOCKS))[:-1])
    return np.array([(part := columns.take(rows, axis=1) * root[rows]) @ part.T for rows in blocks])


def coefficients(
    moments: Floats, regressors: Sequence[int], outcomes: Sequence[int], weight: float
) -> Floats:
    """Replicates x regressors x outcomes, from all the blocks and then less each; NaN where not identified.

    `moments` are `block_moments`, and `weight` is their total weight.
    """
    ridge, total = RIDGE * weight, moments.sum(axis=0)

    def solve(sums: Floats) -> Floats:
        sums = sums.take(regressors, axis=0)
        inverse = np.linalg.inv(sums.take(regressors, axis=1) + ridge * np.eye(len(sums)))
        unidentified = ridge * inverse.diagonal()[:, None] > RIDGE_PART
        return np.where(unidentified, np.nan, inverse.T @ sums.take(outcomes, axis=1))

    return np.array([solve(total), *(solve(total - block) for block in moments)])


def slopes(replicates: Floats, retained: Any = 1.0, blocks: Any = BLOCKS) -> Estimate:
    """Some `coefficients`, with their intervals.

    The jackknife does not refit fixed effects, which have absorbed all but the share `retained` of the noise.
    So its variance is divided by that share, as in HC2 (MacKinnon and White, 1985).

    >>> x = np.tile([-1.0, 1], 200)
    >>> moments = block_moments(np.array([x, 0.03 * x]), np.ones(400), np.arange(400) // 4)
    >>> slopes(coefficients(moments, [0], [1], 400)).value.round(6)
    array([0.03])
    """
    return jackknife(lambda: widened(replicates, retained), blocks=blocks)


def widened(replicates: Floats, retained: Any) -> Floats:
    """Jackknife replicates, the first from all the data, with their variance divided by `retained`."""
    moved = divide(replicates[1:] - replicates[0], np.sqrt(np.maximum(retained, 0)))
    return np.concatenate([replicates[:1], replicates[0] + moved])
