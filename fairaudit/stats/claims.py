"""Actual over expected, with intervals that hold for heavy-tailed claims.

A group's own variance is too small just when it has had no large claim, so the dispersion is pooled
and a group earns its own only as its claims mount up. Totals of amounts follow a gamma law, and totals
of counts a quasi-Poisson one. An interval is the set of true ratios that the test would not reject.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, gammainc, ndtri, stdtr, stdtrit

from fairaudit.stats.arrays import Codes, Floats, cross, divide, totals
from fairaudit.stats.estimate import Estimate

CAP_QUANTILE = 0.99
HALF_CREDIBLE = 300  # claims at which a group's own dispersion gets half the weight
CLEAR = 2.5  # standard errors by which a group's claims must differ in size before that is allowed for


@dataclass(frozen=True)
class Experience:
    """Sums with a row for each stratum (such as a price band) and a column for each group."""

    actual: Floats
    expected: Floats
    claims: Floats  # rows with a claim
    squares: Floats  # of each independent unit's residual
    freedom: float  # of the pooled dispersion
    counts: bool
    scale: Floats | float = 1.0  # the size of each cell's claims against the book's

    @property
    def dispersion(self) -> float:
        """Variance over mean."""
        return float(divide(self.squares.sum(), np.maximum(self.actual, 0).sum()))


def claim_scales(amounts: Floats, group: Codes, groups: int) -> Floats:
    """Each group's typical claim over the book's: a ratio of geometric means, which large claims barely move.

    A group has no scale of its own until its difference from the rest is clear.
    """
    logs = np.log(amounts) - np.log(amounts).mean()
    claims = np.bincount(group, minlength=groups)
    means = divide(totals(group, logs, groups), claims, 0)
    within = ((logs - means[group]) ** 2).sum() / max(len(logs) - np.count_nonzero(claims), 1)
    doubt = divide(CLEAR**2 * within * (1 - claims / len(logs)), claims * means**2, 1)
    return np.asarray(np.exp(means * np.maximum(1 - doubt**2, 0)))


def experience(
    actual: Floats, expected: Floats, cell: Codes, shape: tuple[int, int], unit: Codes | None, counts: bool
) -> Experience:
    """`cell` indexes `shape`. Rows that share a `unit` (a policy or an area) are not independent."""
    size = shape[0] * shape[1]
    claimed = np.flatnonzero(actual != 0)
    observed, due = totals(cell[claimed], actual[claimed], size), totals(cell, expected, size)
    residual = actual - expected * divide(observed, due, 0).take(cell)
    powers = residual**2
    squares = totals(cell, powers, size)
    if unit is not None:
        member = cross(unit, cell, size)
        if (int(unit.max()) + 1) * size <= 4 * len(cell):
            pairs = np.flatnonzero(np.bincount(member))
            powers = totals(member, residual)[pairs] ** 2
        else:
            pairs, member = np.unique(member, return_inverse=True)
            powers = totals(member, residual) ** 2
        units = np.bincount(pairs % size, minlength=size)
        clustered = totals(pairs % size, powers, size) * divide(units, units - 1, 1)
        squares = clustered if clustered.sum() > squares.sum() else squares
    freedom = max(float(divide(2 * powers.sum() ** 2, powers @ powers, 1)), 1)
    claims = np.bincount(cell[claimed], minlength=size).astype(float)
    observed, due, claims, squares = (a.reshape(shape) for a in (observed, due, claims, squares))
    return Experience(observed, due, claims, squares, freedom, counts)


def _credible(
    book: Experience, squares: Floats, actual: Floats, claims: Floats, scale: Floats | float
) -> Floats:
    """Dispersion is in proportion to the size of claims, so it is pooled at a common size."""
    pooled = scale * divide((book.squares / book.scale).sum(), np.maximum(book.actual, 0).sum())
    own = divide(squares, np.maximum(actual, 0) * pooled, 1)
    return pooled * own ** (claims / (claims + HALF_CREDIBLE))


def _invert(below: Callable[[Floats], Floats], null: Floats, freedom: float) -> tuple[Floats, Floats, Floats]:
    """`below` is the chance of a result under the one seen. It falls as its argument goes from 0 to 1."""
    tail = stdtrit(freedom, 0.025)
    target = np.reshape([-tail, tail], (2,) + (1,) * null.ndim)
    low, high = np.zeros((2, *null.shape)), np.ones((2, *null.shape))
    for _ in range(36):
        middle = (low + high) / 2
        above = ndtri(below(middle)) > target
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    p = 2 * stdtr(freedom, -abs(ndtri(below(null))))
    ends = np.where(np.isnan(p), np.nan, low)
    return ends[0], ends[1], p


def over_expected(book: Experience) -> Estimate:
    """Each cell's actual over expected."""
    actual = np.maximum(book.actual, 0)
    dispersion = _credible(book, book.squares, actual, book.claims, book.scale)
    mean_claim = book.scale * divide((actual / book.scale).sum(), book.claims.sum())

    def below(odds: Floats) -> Floats:
        mean = book.expected * odds / (1 - odds)
        if book.counts:
            return np.asarray(1 - gammainc(actual / dispersion + 0.5, mean / dispersion))
        return np.maximum(gammainc(mean / dispersion, actual / dispersion), np.exp(-mean / mean_claim) / 2)

    with np.errstate(all="ignore"):
        low, high, p = _invert(below, np.where(book.expected > 0, 0.5, np.nan), book.freedom)
        return Estimate(divide(book.actual, book.expected), low / (1 - low), high / (1 - high), p)


def over_stratum(book: Experience) -> Estimate:
    """Each cell's actual over expected, as a ratio to that of its whole stratum."""

    def rest(cells: Floats) -> Floats:
        return np.maximum(cells.sum(axis=1, keepdims=True) - cells, 0)

    actual = np.maximum(book.actual, 0)
    total, claims = actual + rest(actual), book.claims + rest(book.claims)
    seen, due = divide(actual, total), divide(book.expected, book.expected + rest(book.expected))
    due = np.where((due > 0) & (due < 1), due, np.nan)
    own = _credible(book, book.squares, actual, book.claims, book.scale)
    others_scale = divide(rest(book.expected * book.scale), rest(book.expected), 1)
    others = _credible(book, rest(book.squares), rest(actual), rest(book.claims), others_scale)
    size = divide(total, own * (1 - due) + others * due)

    def below(share: Floats) -> Floats:
        if book.counts:
            return np.asarray(1 - betainc(seen * size + 0.5, (1 - seen) * size + 0.5, share))
        # The gamma law has no atom at zero, but a small group may well have no claim.
        none, every = np.exp(-claims * share) / 2, np.exp(-claims * (1 - share)) / 2
        return np.asarray(np.clip(betainc(share * size, (1 - share) * size, seen), none, 1 - every))

    with np.errstate(all="ignore"):
        low, high, p = _invert(below, due, book.freedom)
    return Estimate(seen / due, low / due, high / due, p)


def over_reference(book: Experience, reference: int, volume: Floats) -> Estimate:
    """Each group's claims for a unit of `volume`, over the reference group's. `book` has one stratum."""

    def beside(cells: Floats) -> Floats:
        return np.column_stack([cells.ravel(), np.full(cells.size, cells.flat[reference])])

    sums = {name: beside(getattr(book, name)) for name in ("actual", "claims", "squares")}
    pairs = Experience(expected=beside(volume), freedom=book.freedom, counts=book.counts, **sums)
    due = divide(volume, volume + volume[reference])
    ratio = over_stratum(pairs)[:, 0].through(
        lambda relative: divide(relative * (1 - due), 1 - relative * due)
    )
    return Estimate(*(np.where(np.arange(len(due)) == reference, 1, a) for a in vars(ratio).values()))
