"""Actual over expected, with intervals that hold for heavy-tailed claims.

A group's own variance is too small just when it has had no large claim, so the dispersion is pooled
and a group earns its own only as its claims mount up. Totals of amounts have a gamma distribution, and
totals of counts a quasi-Poisson one. An interval is the set of true ratios that the test would not reject.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, gammainc, ndtri, stdtr, stdtrit

from fairaudit.stats.arrays import Codes, Floats, cross, divide, in_order, totals
from fairaudit.stats.estimate import SIGNIFICANCE, Z95, Estimate

# The usual large-loss threshold. Of lognormal claims with a log deviation of 1.5, the top 1% hold a fifth
# of the cost and three quarters of the second moment.
CAP_QUANTILE = 0.99
# Claims at which a group's own dispersion gets half the weight: Bühlmann's k. From n capped claims its
# log has a variance of about 6 / n, so this expects groups' true dispersions to differ by about 14%.
HALF_CREDIBLE = 300
# Standard errors by which a group's claims must differ in size before that is allowed for. A group
# like the rest passes one time in 80, so an attribute with four groups does one time in 20.
CLEAR = 2.5
TOLERANCE = 1e-12  # of an interval's ends, on a scale from 0 to 1


class Doubt(NamedTuple):
    """Uncertainty in what was expected, such as from a fitted load, which many cells share."""

    moves: Floats  # errors x strata x groups: what one standard deviation of each adds to the log of it
    freedom: float = np.inf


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
    doubts: tuple[Doubt, ...] = ()

    @property
    def dispersion(self) -> float:
        """φ = Σ residual² / Σ actual: the variance of claims over their mean (Wedderburn, 1974)."""
        return float(divide(self.squares.sum(), np.maximum(self.actual, 0).sum()))


def claim_scales(amounts: Floats, group: Codes, expected: Floats) -> Floats:
    """Each group's typical claim over the book's: a ratio of geometric means, which large claims barely move.

    A group has no scale of its own until its difference from the rest is clear. With m its mean log claim
    less the book's, and z that in standard errors, the scale is exp(m max(1 - (CLEAR / z)⁴, 0)): a
    steeper form of the non-negative garrote (Breiman, 1995).

    But few claims, if they are large, can add up to a right price, and a few dozen seldom make their size
    clear. So the scale rises to the size that the group's `expected` cost implies, as far as the 95%
    interval of m allows. Otherwise intervals would be narrowest just where large claims had stayed away.

    >>> amounts = np.tile([500.0, 2000, 2000, 8000], 100)  # the second group's are four times the first's
    >>> claim_scales(amounts, np.tile([0, 0, 1, 1], 100), np.array([1.0, 4])).round(2)
    array([0.5, 2. ])
    """
    logs, groups = np.log(amounts) - np.log(amounts).mean(), len(expected)
    claims = np.bincount(group, minlength=groups)
    means = divide(totals(group, logs, groups), claims, 0)
    within = ((logs - means[group]) ** 2).sum() / max(len(logs) - np.count_nonzero(claims), 1)
    variance = divide(within * (1 - claims / len(logs)), claims, 0)
    clear = means * np.maximum(1 - divide(CLEAR**2 * variance, means**2, 1) ** 2, 0)
    implied = np.log(np.where(claims * expected > 0, divide(expected, claims), 1))
    implied -= claims @ implied / len(logs)
    return np.asarray(np.exp(np.maximum(clear, np.minimum(implied, means + Z95 * np.sqrt(variance)))))


def experience(
    actual: Floats, expected: Floats, cell: Codes, shape: tuple[int, int], unit: Codes | None, counts: bool
) -> Experience:
    """`cell` indexes `shape`. Rows that share a `unit` (a policy or an area) are not independent."""
    size = shape[0] * shape[1]
    claimed = np.flatnonzero(actual != 0)
    observed, predicted = totals(cell[claimed], actual[claimed], size), totals(cell, expected, size)
    residual = divide(-observed, predicted, 0).take(cell)
    residual *= expected
    residual[claimed] += actual[claimed]
    powers = residual**2
    squares = totals(cell, powers, size)
    if unit is not None:
        member = cross(unit, cell, size)
        if (int(unit.max()) + 1) * size <= 4 * len(cell):
            pairs: Codes = np.flatnonzero(np.bincount(member))
            powers = totals(member, residual)[pairs] ** 2
        else:
            order, member = in_order(member)
            starts = np.r_[True, member[1:] != member[:-1]]
            pairs, powers = member[starts], totals(starts.cumsum(), residual.take(order))[1:] ** 2
        units = np.bincount(held := pairs % size, minlength=size)
        clustered = totals(held, powers, size) * divide(units, units - 1, 1)
        squares = clustered if clustered.sum() > squares.sum() else squares
    freedom = max(float(divide(2 * powers.sum() ** 2, powers @ powers, 1)), 1)
    claims = np.bincount(cell[claimed], minlength=size).astype(float)
    observed, predicted, claims, squares = (a.reshape(shape) for a in (observed, predicted, claims, squares))
    return Experience(observed, predicted, claims, squares, freedom, counts)


def _credible(
    sums: Experience, squares: Floats, actual: Floats, claims: Floats, scale: Floats | float
) -> Floats:
    """Each cell's dispersion: pooled x (own / pooled)^Z, with Z = n / (n + k) for n claims (Bühlmann, 1967).

    Dispersion is in proportion to the size of claims, so it is pooled at a common size.
    """
    pooled = scale * divide((sums.squares / sums.scale).sum(), np.maximum(sums.actual, 0).sum())
    own = divide(squares, np.maximum(actual, 0) * pooled, 1)
    return pooled * own ** (claims / (claims + HALF_CREDIBLE))


def _invert(
    below: Callable[[Floats], Floats], null: Floats, freedom: Floats | float
) -> tuple[Floats, Floats, Floats]:
    """The ends of the interval, by bisection, and the p-value of the parameter `null`.

    `below` is the probability of a result under the one observed, and falls as the parameter goes from
    0 to 1. It may never reach a tail, as with no claims, and that end of the interval is then 0 or 1.
    """
    tail = np.broadcast_to(stdtrit(freedom, SIGNIFICANCE / 2), null.shape)
    target = np.stack([-tail, tail])
    low, high = np.zeros((2, *null.shape)), np.ones((2, *null.shape))
    while (high - low).max(initial=0) > TOLERANCE:
        middle = (low + high) / 2
        above = ndtri(below(middle)) > target
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    p = 2 * stdtr(freedom, -abs(ndtri(below(null))))
    ends = np.where(np.isnan(p), np.nan, low)
    return ends[0], ends[1], p


def over_expected(sums: Experience) -> Estimate:
    """Each cell's actual over expected, A / E.

    With φ the dispersion and r the true ratio, a total of amounts is gamma with mean r E and variance
    φ r E. For counts, r E / φ is gamma with shape A / φ + 1/2, which is Jeffreys' interval (Cai, 2005).

    Thirty Poisson claims where twenty were expected:

    >>> claims = np.array([[30.0]])
    >>> found = over_expected(Experience(claims, np.array([[20.0]]), claims, claims, 1e9, counts=True))
    >>> print(found.value, found.low.round(2), found.high.round(2))
    [[1.5]] [[1.03]] [[2.11]]
    """
    actual = np.maximum(sums.actual, 0)
    dispersion = _credible(sums, sums.squares, actual, sums.claims, sums.scale)
    mean_claim = sums.scale * divide((actual / sums.scale).sum(), sums.claims.sum())

    def below(odds: Floats) -> Floats:
        mean = sums.expected * odds / (1 - odds)
        if sums.counts:
            return np.asarray(1 - gammainc(actual / dispersion + 0.5, mean / dispersion))
        return np.maximum(gammainc(mean / dispersion, actual / dispersion), np.exp(-mean / mean_claim) / 2)

    with np.errstate(all="ignore"):
        low, high, p = _invert(below, np.where(sums.expected > 0, 0.5, np.nan), sums.freedom)
        return Estimate(divide(sums.actual, sums.expected), low / (1 - low), high / (1 - high), p)


def doubt_variance(expected: Floats, doubt: Doubt) -> Floats:
    """What a doubt adds to the variance of the log of each cell's claims over the rest of its stratum's."""
    moved = doubt.moves * expected
    others = divide(
        moved.sum(axis=2, keepdims=True) - moved, expected.sum(axis=1, keepdims=True) - expected, 0
    )
    return np.asarray(((doubt.moves - others) ** 2).sum(axis=0))


def over_stratum(sums: Experience) -> Estimate:
    """Each cell's actual over expected, as a ratio to that of its whole stratum: (A / ΣA) / (E / ΣE).

    Given the stratum's total, a cell's share of it has a beta distribution, of size ΣA / φ. For counts the
    interval is Jeffreys' for a proportion (Brown, Cai and DasGupta, 2001). Each doubt about E adds
    its variance, and the degrees of freedom are Satterthwaite's (1946).

    A group with 30% of the claims, and 20% of those expected:

    >>> claims, expected = np.array([[30.0, 70]]), np.array([[50.0, 200]])
    >>> found = over_stratum(Experience(claims, expected, claims, claims, 1e9, counts=True))[0, 0]
    >>> print(found.value.round(2), found.low.round(2), found.high.round(2))
    [1.5] [1.08] [1.97]
    """

    def rest(cells: Floats) -> Floats:
        return np.maximum(cells.sum(axis=1, keepdims=True) - cells, 0)

    actual = np.maximum(sums.actual, 0)
    total, claims = actual + rest(actual), sums.claims + rest(sums.claims)
    actual_share, expected_share = (
        divide(actual, total),
        divide(sums.expected, sums.expected + rest(sums.expected)),
    )
    expected_share = np.where((expected_share > 0) & (expected_share < 1), expected_share, np.nan)
    own = _credible(sums, sums.squares, actual, sums.claims, sums.scale)
    others_scale = divide(rest(sums.expected * sums.scale), rest(sums.expected), 1)
    others = _credible(sums, rest(sums.squares), rest(actual), rest(sums.claims), others_scale)
    size = divide(total, own * (1 - expected_share) + others * expected_share)
    precision = size * expected_share * (1 - expected_share)
    added = [(doubt_variance(sums.expected, doubt) * precision, doubt.freedom) for doubt in sums.doubts]
    widening = 1 + sum(part for part, _ in added)
    size, freedom = size / widening, widening**2 / (1 / sums.freedom + sum(part**2 / f for part, f in added))

    def below(share: Floats) -> Floats:
        if sums.counts:
            return np.asarray(1 - betainc(actual_share * size + 0.5, (1 - actual_share) * size + 0.5, share))
        # The gamma distribution has no atom at zero, but a small group may well have no claim.
        none, every = np.exp(-claims * share) / 2, np.exp(-claims * (1 - share)) / 2
        return np.asarray(np.clip(betainc(share * size, (1 - share) * size, actual_share), none, 1 - every))

    with np.errstate(all="ignore"):
        low, high, p = _invert(below, expected_share, freedom)
    return Estimate(actual_share / expected_share, low / expected_share, high / expected_share, p)


def over_reference(sums: Experience, reference: int) -> Estimate:
    """Each group's actual over expected, as a ratio to the reference group's. `sums` has one stratum.

    The ratio is (A / E) / (A_ref / E_ref). Its interval is that of the group's share of the pair's claims,
    as in the conditional test of two Poisson rates (Przyborowski and Wilenski, 1940).

    >>> claims, years = np.array([[100.0, 60]]), np.array([[1000.0, 400]])
    >>> found = over_reference(Experience(claims, years, claims, claims, 1e9, counts=True), 0)
    >>> print(found.value.round(2), found.low.round(2), found.high.round(2))
    [1.  1.5] [1.   1.09] [1.   2.06]
    """

    def beside(cells: Floats) -> Floats:
        """A stratum for each group, in which it stands beside the reference."""
        return np.stack(np.broadcast_arrays(cells[..., 0, :], cells[..., 0, [reference]]), axis=-1)

    pairs = replace(
        sums,
        actual=beside(sums.actual),
        expected=beside(sums.expected),
        claims=beside(sums.claims),
        squares=beside(sums.squares),
        scale=beside(np.broadcast_to(sums.scale, sums.actual.shape)),
        doubts=tuple(Doubt(beside(doubt.moves), doubt.freedom) for doubt in sums.doubts),
    )
    share = divide(pairs.expected[:, 0], pairs.expected.sum(axis=1))

    def to_reference(over: Floats) -> Floats:
        left = (
            1 - over * share
        )  # the reference's part of the pair's claims, which may be nil but for rounding
        return divide(over * (1 - share), np.where(left < 2 * TOLERANCE, 0, left), np.inf)

    ratio = over_stratum(pairs)[:, 0].through(to_reference)
    return Estimate(*(np.where(np.arange(len(share)) == reference, 1, a) for a in vars(ratio).values()))
