"""The large-loss load: what a cap takes from the claims of each kind of policy, over what it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from fairaudit.stats.arrays import Codes, Floats, divide, totals
from fairaudit.stats.direct_effect import poisson_fit
from fairaudit.stats.estimate import SIGNIFICANCE

# Large losses for each level of a factor, the usual least for a chi-squared test. With fewer than this in
# the whole book, the load is taken to be flat.
FEWEST_LARGE = 5
MOST_BANDS, MOST_TABLES = 10, 3
# Prior standard deviations of the two slopes. At 1.5, twice the price may well mean three times the
# load, as with young drivers, and at two deviations eight times. The tables' slope is near 1.
PRICE_PRIOR, TABLES_PRIOR = 1.5, 1.0
# The prior for a group's load beyond what the fit has found: the chance that it differs, and the standard
# deviation of the log of its excess if it does. Young drivers' is some three times that of others.
DIFFERS, DIFFERENCE = 0.3, 1.0
# That chance rises to 1 between these values of Hill's index, the mean of log(amount / cap). Lognormal
# claims with a log deviation of 1.5 give 0.5. A heavier tail is a peril apart, such as injury.
TAIL_INDEX = (0.55, 0.65)
# Excesses differ by more than their roots' sums do, since the largest losses differ most: by about the first
# power in a light tail, and the second where one group's injuries, at ten times the cap, are the larger.
IN_MONEY = (1.25, 1.5)
WIDEST_PRICES = (0.01, 0.99)  # quantiles, beyond which the load stops following the price


@dataclass(frozen=True)
class Load:
    """log(excess / capped) = a + b log price + c (sum of the tables)."""

    tables: dict[int, Floats]  # for each column that was chosen, the effect of each level
    prices: tuple[float, float]  # the range of the log price
    coefficients: Floats
    root: Floats  # rows of independent one-standard-deviation errors in the coefficients

    def terms(self, log_price: Floats, columns: Sequence[Codes]) -> Floats:
        score = sum((table.take(columns[j]) for j, table in self.tables.items()), np.zeros(len(log_price)))
        return np.array([np.ones(len(log_price)), log_price.clip(*self.prices) - np.mean(self.prices), score])

    def factor(self, log_price: Floats, columns: Sequence[Codes]) -> Floats:
        """Expected claims over expected capped claims."""
        return np.asarray(1 + np.exp(self.coefficients @ self.terms(log_price, columns)))

    def errors(self, log_price: Floats, columns: Sequence[Codes]) -> Floats:
        """Errors x policies: how far each moves the log of the factor."""
        return np.asarray(
            self.root @ self.terms(log_price, columns) * (1 - 1 / self.factor(log_price, columns))
        )


def large_loss_load(
    amounts: Floats,
    cap: float,
    log_price: Floats,
    columns: Sequence[Codes],
    shapes: Sequence[tuple[int, bool]],
) -> Load | None:
    """A quasi-Poisson fit of each claim's excess over the cap, with its capped amount as the offset.

    Spreading the excess back over the capped claims is the usual treatment of large losses (Werner and
    Modlin, 2016). The load always follows the price, since a right price is higher where large losses are
    likelier, and it follows those of `columns` that clearly matter. `shapes` has each one's levels, and
    whether they are ordered. The dispersion, Σ (amount² - capped²) / Σ excess, counts twice the covariance
    of the excess with the capped claims, so that the two errors can be added as if independent.

    One young driver's claim in ten is 50 times the usual size, which is the cap:

    >>> young = np.arange(2000) % 2
    >>> amounts = np.where(np.arange(2000) % 20 == 1, 50.0, 1)
    >>> load = large_loss_load(amounts, 1, np.zeros(2000), [young], [(2, False)])
    >>> load.factor(np.zeros(2), [np.array([0, 1])]).round(1)
    array([1. , 5.9])
    """
    capped = np.minimum(amounts, cap)
    excess = amounts - capped
    if np.count_nonzero(excess) < FEWEST_LARGE:
        return None
    low, high = np.quantile(log_price, WIDEST_PRICES)
    tables = _tables(np.log(amounts / capped), capped, columns, shapes)
    centre = np.array([np.log(excess.sum() / capped.sum()), 0, 1])
    terms = Load(tables, (low, high), centre, np.zeros(0)).terms(log_price, columns)
    dispersion = (amounts @ amounts - capped @ capped) / excess.sum()
    precision = np.array([0, PRICE_PRIOR**-2, TABLES_PRIOR**-2])
    moved, covariance = poisson_fit(terms.T, excess, capped * np.exp(centre @ terms), dispersion, precision)
    return Load(tables, (low, high), centre + moved, np.linalg.cholesky(covariance).T.astype(float))


def group_load(
    amounts: Floats, cap: float, factor: Floats, group: Codes, groups: int
) -> tuple[Floats, Floats]:
    """Each group's load over its fitted `factor`; and the standard error of the log of that.

    A dozen large losses cannot show that they fall unevenly, nor that they do not. So the log ratio θ of a
    group's excess to the rest's has a spike and slab prior (Mitchell and Beauchamp, 1988), and is taken at
    its posterior mean. The error is its posterior deviation, times the excess's share of the cost. The
    likelihood is that of the group's share of Σ (√(amount / cap) - 1), which no one loss decides.

    Many large losses that fall evenly leave almost no error:

    >>> amounts, group = np.tile([1.0, 1, 1, 1, 1.5], 20_000), np.arange(100_000) % 2
    >>> np.round(group_load(amounts, 1, np.full(100_000, 1.1), group, 2), 3)
    array([[1., 1.],
           [0., 0.]])
    """
    capped = np.minimum(amounts, cap)
    log_excess, excess = np.log(amounts / capped), totals(group, capped * (factor - 1), groups)
    hill = log_excess[log_excess > 0].mean()
    differs, in_money = (np.interp(hill, TAIL_INDEX, ends) for ends in ((DIFFERS, 1), IN_MONEY))
    roots = np.sqrt(amounts / capped) - 1
    share, seen = excess / excess.sum(), totals(group, roots, groups)
    theta = np.linspace(-4, 4, 401)[:, None] * DIFFERENCE
    fit = seen * theta - seen.sum() * np.log1p(share * np.expm1(theta))
    fit *= roots.sum() / (roots @ roots)
    slab = np.exp(-((theta / DIFFERENCE) ** 2) / 2)
    weight = differs * slab / slab.sum() * np.exp(fit - (best := fit.max(axis=0)))
    weight /= weight.sum(axis=0) + (1 - differs) * np.exp(-best)
    mean, square = ((weight * (in_money * theta) ** k).sum(axis=0) for k in (1, 2))
    # The contrast between two groups is that of both, so each takes only the rest's share of it.
    moved, kept = excess * np.exp(mean * (1 - share)), totals(group, capped, groups)
    error = np.sqrt(np.maximum(square - mean**2, 0) * (1 - share))
    return divide(kept + moved, kept + excess, 1), error * divide(moved, kept + moved, 0)


def _tables(
    log_excess: Floats, capped: Floats, columns: Sequence[Codes], shapes: Sequence[tuple[int, bool]]
) -> dict[int, Floats]:
    """Forward selection by deviance, each table with Bühlmann's (1967) credibility.

    It works on log(amount / cap), as Hill's (1975) estimator does, so that no one loss chooses a factor.
    """
    most = int(np.count_nonzero(log_excess)) // FEWEST_LARGE
    bands = {j: _bands(codes, *shapes[j], most) for j, codes in enumerate(columns)}
    banded = {j: band.take(columns[j]) for j, band in bands.items() if band is not None and band.any()}
    dispersion, level = log_excess @ log_excess / log_excess.sum(), SIGNIFICANCE / max(len(banded), 1)
    fitted, tables = capped * log_excess.sum() / capped.sum(), dict[int, Floats]()
    while banded and len(tables) < MOST_TABLES:
        tests = {j: _test(totals(c, log_excess), totals(c, fitted), dispersion) for j, c in banded.items()}
        best = min(tests, key=lambda j: tests[j][0])
        p, relativity = tests[best]
        if p >= level:
            break
        fitted = fitted * relativity.take(banded.pop(best))
        fitted *= log_excess.sum() / fitted.sum()
        tables[best] = np.log(relativity).take(np.asarray(bands[best]), mode="clip")
    return tables


def _bands(codes: Codes, size: int, ordered: bool, most: int) -> Codes | None:
    """A band for each level; None for labels that are too many for the large losses to tell apart."""
    claims = np.bincount(codes, minlength=size)
    if ordered:
        return ((claims.cumsum() - claims / 2) / (len(codes) + 1) * min(most, MOST_BANDS)).astype(np.intp)
    return np.arange(size) if np.count_nonzero(claims) <= most else None


def _test(actual: Floats, expected: Floats, dispersion: float) -> tuple[float, Floats]:
    """The p-value of equal rates, and each band's credible relativity."""
    freedom = max(int(np.count_nonzero(expected)) - 1, 1)
    deviance = 2 * xlogy(actual, divide(actual, expected, 1)).sum() / dispersion
    weight = expected.sum() - expected @ expected / expected.sum()
    prior = weight / max(deviance - freedom, 1)
    return float(chdtrc(freedom, deviance)), divide(actual + prior, expected + prior, 1)
