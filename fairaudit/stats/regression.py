"""Weighted least squares on dummies and linear splines, with jackknife intervals for contrasts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairaudit.stats.arrays import Codes, Floats, chunks
from fairaudit.stats.compiled import compiled
from fairaudit.stats.estimate import BLOCKS, Estimate, jackknife
from fairaudit.stats.ranks import EDGE_ROWS, quantiles
from fairaudit.stats.ties import tied_levels

# Of the total weight. Each term has its own intercept, so the normal equations are singular without it.
# It shrinks the effect of a group with a share s of the weight by RIDGE / s.
RIDGE = 1e-11
# A contrast is not identified where the ridge supplies more than this part of its precision. The part is
# near 1 if the controls fix the group, and 1e-5 for ten policies in ten million, the least that is judged.
RIDGE_PART = 1e-4
# The jackknife keeps the normal equations of each block: 32 MB for this many columns, and it grows as their
# square. A wider regression is solved once, sparsely, and its jackknife is the linear approximation.
DENSE_COLUMNS = 200
TOLERANCE, ITERATIONS = 1e-10, 2000  # of conjugate gradients, which crossed controls satisfy in under 100
# One factorisation serves every contrast, and is quicker than iterating for each. At most it takes 200 MB.
MANY_CONTRASTS, FACTORED_COLUMNS = 20, 5000


class Term(NamedTuple):
    """`size` columns. A whole position is a dummy; a fractional one is split between its neighbours."""

    position: Floats | Codes
    size: int


def spline(values: Floats, weight: Floats, knots: int = 12) -> Term:
    """A linear spline, with knots at both ends and at weighted quantiles from 1% to 99%.

    >>> spline(np.array([0.0, 5, 20]), np.ones(3), knots=2)
    Term(position=array([0.  , 0.25, 1.  ]), size=2)
    """
    inner = quantiles(values[:EDGE_ROWS], weight[:EDGE_ROWS], np.linspace(0.01, 0.99, knots))
    at = tied_levels(np.r_[values.min(), inner, values.max()])[0]
    return Term(np.interp(values, at, np.arange(len(at))), len(at))


@compiled()
def _add_moments(
    position: Floats, y: Floats, weight: Floats, block: Codes, moments: Floats, column: Codes, value: Floats
) -> None:
    """`column` and `value` are room for one row's entries, two for each term."""
    for row in range(len(y)):
        used = 0
        for term in range(len(position)):
            whole = int(position[term, row])
            part = position[term, row] - whole
            column[used], value[used] = whole, 1 - part
            column[used + 1], value[used + 1] = whole + 1, part
            used += 2 if part > 0 else 1
        for a in range(used):
            scaled = weight[row] * value[a]
            moments[block[row], column[a], -1] += scaled * y[row]
            for b in range(used):
                moments[block[row], column[a], column[b]] += scaled * value[b]


def contrasts(
    y: Floats, weight: Floats, block: Codes, terms: Sequence[Term], contrast: Floats, blocks: Any = BLOCKS
) -> Estimate:
    """Each row c of `contrast` times the first term's coefficients; NaN where it is not identified.

    The estimate is c'(X'WX)⁻¹X'Wy, weighted least squares (Aitken, 1935), and its interval is the block
    jackknife's. Here a group pays 5% more at equal cover, though it also buys the dearer cover more often:

    >>> row = np.arange(1200)
    >>> group, cover = row % 2, (row % 6 > 2).astype(int)
    >>> log_price, terms = 0.05 * group + 0.4 * cover, [Term(group, 2), Term(cover, 2)]
    >>> contrasts(log_price, np.ones(1200), row // 12, terms, np.array([[-1.0, 1]])).value.round(6)
    array([0.05])
    """
    size, ridge = sum(term.size for term in terms), RIDGE * weight.sum()
    wanted = np.zeros((size, len(contrast)))
    wanted[: terms[0].size] = contrast.T
    mean = y[:EDGE_ROWS].mean()
    if size > DENSE_COLUMNS:
        return _sparse_contrasts(y - mean, weight, block, terms, wanted, blocks)
    moments = np.zeros((BLOCKS, size, size + 1))
    scratch = np.empty(2 * len(terms), np.int64), np.empty(2 * len(terms))
    for rows in chunks(len(y)):
        _add_moments(_positions(terms, rows), y[rows] - mean, weight[rows], block[rows], moments, *scratch)

    def solve(sums: Floats) -> Floats:
        inverse = np.linalg.solve(sums[..., :-1] + ridge * np.eye(size), wanted)
        return (inverse * sums[..., -1:]).sum(axis=1) * _identified(inverse, wanted, ridge)

    return jackknife(solve, moments, blocks=blocks)


def _positions(terms: Sequence[Term], rows: slice) -> Floats:
    starts = np.cumsum([0] + [term.size for term in terms])
    return np.array([t.position[rows] + s for t, s in zip(terms, starts, strict=False)], dtype=float)


def _identified(inverse: Floats, wanted: Floats, ridge: float) -> Floats:
    """1 for each contrast, or NaN for one that the data leave open, so that only the ridge holds it up."""
    return np.where(ridge * (inverse * wanted).sum(axis=-2) > RIDGE_PART * (wanted**2).sum(axis=0), np.nan, 1)


def _sparse_contrasts(
    y: Floats, weight: Floats, block: Codes, terms: Sequence[Term], wanted: Floats, blocks: Any
) -> Estimate:
    """Leaving out block b moves a contrast by about c'(X'WX)⁻¹X_b'W_b e_b (Liang and Zeger, 1986)."""
    from scipy import sparse
    from scipy.sparse.linalg import cg

    size, ridge = len(wanted), RIDGE * weight.sum()

    def design(rows: slice) -> Any:
        part, whole = np.modf(_positions(terms, rows).T)
        values, columns = np.hstack([1 - part, part]), np.hstack([whole, whole + 1]).astype(np.int32)
        used = values > 0
        ends = np.r_[0, used.sum(axis=1).cumsum()]
        return sparse.csr_array((values[used], columns[used], ends), shape=(len(part), size))

    normal, moments = ridge * sparse.eye_array(size, format="csr"), np.zeros(size)
    for rows in chunks(len(y)):
        x = design(rows)
        normal, moments = normal + (x.T * weight[rows]) @ x, moments + x.T @ (weight[rows] * y[rows])
    scaling = sparse.diags_array(1 / normal.diagonal())

    def solve(right: Floats) -> Floats:
        """NaN if it does not converge, which marks equations that are all but singular."""
        solution, failed = cg(normal, right, rtol=TOLERANCE, maxiter=ITERATIONS, M=scaling)
        return np.full(size, np.nan) if failed else np.asarray(solution)

    rights = np.column_stack([moments, wanted])
    if wanted.shape[1] > MANY_CONTRASTS and size <= FACTORED_COLUMNS:
        solved = np.linalg.solve(normal.toarray(), rights)
    else:
        solved = np.column_stack([solve(right) for right in rights.T])
    coefficients, inverse = solved[:, 0], solved[:, 1:]
    scores = np.zeros((BLOCKS, size))
    for rows in chunks(len(y)):
        x = design(rows)
        residual = weight[rows] * (y[rows] - x @ coefficients)
        by_block = sparse.csr_array(
            (residual, (block[rows], np.arange(len(residual)))), (BLOCKS, len(residual))
        )
        scores += (by_block @ x).toarray()
    # Residuals understate the errors by the share of the rows that the columns have used up.
    used = np.count_nonzero(normal.diagonal() > 2 * ridge) - len(terms) + 1
    spare = np.sqrt(len(y) / (len(y) - used)) if used < len(y) else np.nan
    value = coefficients @ wanted * _identified(inverse, wanted, ridge)
    return jackknife(lambda moves: value + moves - moves[0], spare * scores @ inverse, blocks=blocks)
