"""An attribute's effect on claims at equal rating factors, and the prices that follow from it."""

import numpy as np
from scipy.optimize import brentq, nnls
from scipy.special import softmax

from fairaudit.stats.arrays import Codes, Floats, divide, totals


def joint_propensity(marginals: list[Floats], levels: Codes, shares: Floats, exposure: Floats) -> Floats:
    """Cells x joint levels, by proportional fitting to each cell's marginals and to the book's shares.

    `levels` is attributes x joint levels. The attributes keep the same odds ratios in every cell.
    """
    joint = np.tile(shares, (len(exposure), 1))
    members = [np.eye(m.shape[1])[level] for m, level in zip(marginals, levels, strict=True)]
    for sweep in range(30):
        if sweep < 15:
            for marginal, member in zip(marginals, members, strict=True):
                joint *= divide(marginal, joint @ member, 1) @ member.T
        joint *= shares / (exposure @ joint / exposure.sum())
        joint /= joint.sum(axis=1, keepdims=True)
    return joint


def poisson_fit(
    regressors: Floats, actual: Floats, expected: Floats, dispersion: float, prior: Floats
) -> tuple[Floats, Floats]:
    """Quasi-Poisson coefficients and covariance, with `expected` as offset.

    `prior` is each coefficient's precision: weak, but it keeps a group with no claims finite.
    """
    penalty, beta = np.diag(prior * dispersion), np.zeros(regressors.shape[1])
    for _ in range(50):
        mean = expected * np.exp(regressors @ beta)
        information = regressors.T * mean @ regressors + penalty
        step = np.linalg.solve(information, (actual - mean) @ regressors - penalty @ beta)
        reach = abs(regressors @ step).max()
        beta += step / max(reach, 1)
        if reach < 1e-10:
            break
    return beta, dispersion * np.linalg.inv(information)


def pass_through(price: Floats, unaware: Floats, fair: Floats, exposure: Floats, squares: Floats) -> float:
    """The slope through the origin of price - A on U - A, unclipped, from sums by cell.

    A policy's U and A are its base price b times its cell's `unaware` and `fair`. `price` has the sums
    of b x price, with the price scaled to b's total, and `squares` those of b², by exposure; `exposure`
    has each cell's share of the total of b.
    """
    unaware, fair = unaware / (exposure @ unaware), fair / (exposure @ fair)
    gap = unaware - fair
    if abs(gap).max() < 1e-10 * fair.max():
        return 0.0
    return float(gap @ (price - fair * squares) / (gap**2 @ squares))


def kl_shares(shares: Floats, mean_cost: Floats, target: float) -> Floats:
    """The shares nearest to the book's, p_d exp(b E[h(X,d)]), under which A(x) totals `target`."""
    spread = np.ptp(mean_cost)
    if spread < 1e-12 * target or not mean_cost.min() < target < mean_cost.max():
        return shares

    def tilted(b: float) -> Floats:
        return np.asarray(softmax(np.log(shares) + b * mean_cost / spread))

    return tilted(brentq(lambda b: tilted(b) @ mean_cost - target, -1e9, 1e9, xtol=1e-13, maxiter=200))


def rebalanced(
    cost: Floats, shares: Floats, base: Floats, exposure: float, total: float, method: str
) -> tuple[Floats, float]:
    """A(x) brought to `total`: each cell's multiple of its base price, and a flat amount a year.

    `cost` is cells x groups, in multiples of the base price; `base` is each cell's total of that price.
    """
    fair = cost @ (kl_shares(shares, base @ cost, total) if method == "kl" else shares)
    if method == "additive":
        return fair, float(total - base @ fair) / exposure
    return fair * total / (base @ fair), 0.0


def demographic_unfairness(price: Floats, weight: Floats, group: Codes) -> float:
    """UF = Var(E[price|D]) / Var(price) (Lindholm and others); nil for a flat price."""
    mean = weight @ price / weight.sum()
    spread = weight * (price - mean)
    between, whole = (
        divide(totals(group, spread) ** 2, totals(group, weight), 0).sum(),
        spread @ (price - mean),
    )
    return float(between / whole) if whole > 1e-20 * mean**2 * weight.sum() else 0.0


def proxy_discrimination(covariance: Floats) -> tuple[float, Floats]:
    """PD = min Var(price - v.h) / Var(price) over v >= 0 with sum v <= 1 (Lindholm and others).

    `covariance` is that of h(x,d) for each d, then the price. Gives PD and v.
    """
    groups = len(covariance) - 1
    if not covariance[-1, -1] > 0:
        return 0.0, np.zeros(groups)
    strength, axes = np.linalg.eigh(covariance / covariance[-1, -1])
    root = (axes * np.sqrt(np.maximum(strength, 0))).T
    # A slack weight and one heavy row turn "sum v <= 1" into plain non-negative least squares.
    design = np.block([[root[:, :-1], np.zeros((groups + 1, 1))], [np.full((1, groups + 1), 1e5)]])
    weights = nnls(design, np.r_[root[:, -1], 1e5], maxiter=100 * groups)[0][:-1]
    return float(((root[:, -1] - root[:, :-1] @ weights) ** 2).sum()), weights
