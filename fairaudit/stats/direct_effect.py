"""An attribute's effect on claims at equal rating factors, and the prices that follow from it."""

import numpy as np
from scipy.optimize import brentq, nnls
from scipy.special import softmax

from fairaudit.stats.arrays import Codes, Floats, chunks, divide, totals
from fairaudit.stats.convergence import not_converged

# Of the largest change in a fitted log mean. Newton's method squares the error, so what is left is rounding.
TOLERANCE, ITERATIONS = 1e-10, 50
# Proportional fitting stops when a sweep moves under this share of the exposure between groups.
RAKED, SWEEPS = 1e-5, 1000
FLAT = 1e-10  # prices that differ by less than this part of their size differ only by rounding
WIDE_ROWS = 2048  # of many columns, so many stay in the cache


def joint_propensity(marginals: list[Floats], levels: Codes, shares: Floats, exposure: Floats) -> Floats:
    """Cells x joint levels, by proportional fitting (Deming and Stephan, 1940).

    It is fitted to each cell's marginals and to the book's shares. `levels` is attributes x joint levels.
    The attributes keep the same odds ratios in every cell. Two that are unrelated multiply:

    >>> first, second = np.array([[0.8, 0.2], [0.2, 0.8]]), np.full((2, 2), 0.5)
    >>> levels = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
    >>> joint_propensity([first, second], levels, np.full(4, 0.25), np.ones(2)).round(6)
    array([[0.4, 0.4, 0.1, 0.1], [0.1, 0.1, 0.4, 0.4]])
    """
    joint = np.tile(shares, (len(exposure), 1))
    members = [np.eye(m.shape[1])[level] for m, level in zip(marginals, levels, strict=True)]
    weight = exposure / exposure.sum()
    # Fitted marginals need not add up to the book's shares exactly, so the shares have the last word.
    for margins in (list(zip(marginals, members, strict=True)), []):
        for _ in range(SWEEPS):
            before = joint.copy()
            for marginal, member in margins:
                joint *= divide(marginal, joint @ member, 1) @ member.T
            joint *= shares / (weight @ joint)
            joint /= joint.sum(axis=1, keepdims=True)
            if weight @ abs(joint - before).sum(axis=1) < RAKED:
                break
        else:
            not_converged("The joint propensity", SWEEPS)
    return joint


def _cross_products(x: Floats, weight: Floats) -> Floats:
    """X'WX. As a matrix times itself it is half the work."""
    root = np.sqrt(weight)[:, None]
    parts = (x[rows] * root[rows] for rows in chunks(len(x), WIDE_ROWS))
    return np.asarray(sum(part.T @ part for part in parts))


def poisson_fit(
    regressors: Floats,
    actual: Floats,
    expected: Floats,
    dispersion: float,
    prior: Floats,
    start: Floats | float = 0.0,
) -> tuple[Floats, Floats]:
    """Quasi-Poisson coefficients and covariance (Wedderburn, 1974), with `expected` as offset.

    Newton's method solves X'(actual - mean) = φ prior β, where mean = expected exp(Xβ) and φ is the
    dispersion. `prior` is each coefficient's precision: weak, but it keeps a group with no claims finite.

    >>> x, claims = np.array([[1.0, 0], [1, 1]]), np.array([100.0, 150])
    >>> beta, covariance = poisson_fit(x, claims, np.full(2, 100.0), 1.0, np.zeros(2))
    >>> print(np.exp(beta[1]).round(6), covariance[1, 1].round(4))  # the variance is 1/100 + 1/150
    1.5 0.0167
    """
    penalty, beta = np.diag(prior * dispersion), start + np.zeros(regressors.shape[1])
    for _ in range(ITERATIONS):
        mean = expected * np.exp(regressors @ beta)
        information = penalty + _cross_products(regressors, mean)
        step = np.linalg.solve(information, (actual - mean) @ regressors - penalty @ beta)
        largest = abs(regressors @ step).max()
        beta += step / max(largest, 1)
        if largest < TOLERANCE:
            break
    else:
        not_converged("The fit of the direct effects", ITERATIONS)
    return beta, dispersion * np.linalg.inv(information)


def pass_through(price: Floats, unaware: Floats, fair: Floats, exposure: Floats, squares: Floats) -> float:
    """The slope through the origin of price - A on U - A, unclipped, from sums by cell.

    A policy's U and A are its base price b times its cell's `unaware` and `fair`. `price` has the sums
    of b x price, with the price scaled to b's total, and `squares` those of b², by exposure; `exposure`
    has each cell's share of the total of b. U and A are the unaware and discrimination-free prices of
    Lindholm and others (2022). This price is halfway between them:

    >>> unaware, price = np.array([0.9, 1.1]), np.array([0.95, 1.05])
    >>> round(pass_through(price, unaware, np.ones(2), np.full(2, 0.5), np.ones(2)), 6)
    0.5
    """
    unaware, fair = unaware / (exposure @ unaware), fair / (exposure @ fair)
    gap = unaware - fair
    if abs(gap).max() < FLAT * fair.max():
        return 0.0
    return float(gap @ (price - fair * squares) / (gap**2 @ squares))


def kl_shares(shares: Floats, mean_cost: Floats, target: float) -> Floats:
    """The shares nearest to the book's, p_d exp(b E[h(X,d)]), under which A(x) totals `target`.

    Nearest is in Kullback-Leibler divergence (Lindholm and others, 2022).

    >>> kl_shares(np.full(2, 0.5), np.array([100.0, 200]), target=160).round(6)
    array([0.4, 0.6])
    """
    spread = np.ptp(mean_cost)
    if spread < 1e-12 * target or not mean_cost.min() < target < mean_cost.max():
        return shares

    def tilted(b: float) -> Floats:
        return np.asarray(softmax(np.log(shares) + b * mean_cost / spread))

    return tilted(brentq(lambda b: tilted(b) @ mean_cost - target, -1e9, 1e9, xtol=1e-13, maxiter=200))


def rebalanced(
    cost: Floats, shares: Floats, base: Floats, exposure: float, total: float, method: str
) -> tuple[Floats, float]:
    """A(x) = Σ p_d h(x,d) brought to `total`: each cell's multiple of its base price, and a flat amount.

    The three ways to do so are those of Lindholm and others (2022). `cost` is cells x groups, in multiples
    of the base price; `base` is each cell's total of that price. The flat amount is for a year.

    >>> cost, base = np.array([[0.9, 1.3], [0.6, 1.0]]), np.array([100.0, 100])
    >>> multiple, flat = rebalanced(cost, np.full(2, 0.5), base, 2, 200, "additive")
    >>> print(multiple.round(6), round(flat, 6))
    [1.1 0.8] 5.0
    """
    fair = cost @ (kl_shares(shares, base @ cost, total) if method == "kl" else shares)
    if method == "additive":
        return fair, float(total - base @ fair) / exposure
    return fair * total / (base @ fair), 0.0


def demographic_unfairness(price: Floats, weight: Floats, group: Codes) -> float:
    """UF = Var(E[price|D]) / Var(price) (Lindholm and others, 2024); nil for a flat price.

    >>> demographic_unfairness(np.array([100.0, 200, 200, 300]), np.ones(4), np.array([0, 0, 1, 1]))
    0.5
    """
    mean = weight @ price / weight.sum()
    spread = weight * (price - mean)
    between, whole = (
        divide(totals(group, spread) ** 2, totals(group, weight), 0).sum(),
        spread @ (price - mean),
    )
    return float(between / whole) if whole > (FLAT * mean) ** 2 * weight.sum() else 0.0


def proxy_discrimination(covariance: Floats) -> tuple[float, Floats]:
    """PD = min Var(price - v.h) / Var(price) over v >= 0 with sum v <= 1 (Lindholm and others, 2024).

    `covariance` is that of h(x,d) for each d, then the price. Gives PD and v. A price twice as steep in x
    as either group's cost leaves half its slope unexplained:

    >>> x = np.linspace(0, 1, 11)
    >>> round(proxy_discrimination(np.cov([x, 1 + x, 2 * x]))[0], 6)
    0.25
    """
    groups = len(covariance) - 1
    if not covariance[-1, -1] > 0:
        return 0.0, np.zeros(groups)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance / covariance[-1, -1])
    root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T
    # A slack weight and one heavy row turn "sum v <= 1" into plain non-negative least squares.
    design = np.block([[root[:, :-1], np.zeros((groups + 1, 1))], [np.full((1, groups + 1), 1e5)]])
    weights = nnls(design, np.r_[root[:, -1], 1e5], maxiter=100 * groups)[0][:-1]
    return float(((root[:, -1] - root[:, :-1] @ weights) ** 2).sum()), weights
