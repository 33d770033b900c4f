"""How strongly a factor goes with an attribute.

`targets` has a row for each thing predicted: one for a number or a two-group attribute, and an indicator
for each group otherwise. Weights are exposure. `block` is each row's jackknife block.
"""

from collections.abc import Sequence

import numpy as np

from fairaudit.stats.additive import shrink
from fairaudit.stats.arrays import Codes, Floats, cross, divide, totals
from fairaudit.stats.estimate import BLOCKS, Estimate, jackknife
from fairaudit.stats.ranks import mid_ranks
from fairaudit.stats.ties import TIE

# Level means cost next to nothing, so they take more folds than a model's fit, and each sees 80% of the rows.
ENCODING_FOLDS = 5


def _level_means(
    cell: Codes, size: int, ordered: bool, weighted: Floats, mass: Floats, noise: float
) -> Floats:
    """Each row's shrunk level mean, from the other folds."""
    sums = totals(cell, weighted, ENCODING_FOLDS * size).reshape(ENCODING_FOLDS, size)
    other_sums, other_mass = sums.sum(axis=0) - sums, mass.sum(axis=0) - mass
    means = [shrink(m / noise, s / noise, ordered)[0] for s, m in zip(other_sums, other_mass, strict=True)]
    return np.concatenate(means).take(cell)


def screen(
    codes: Sequence[Codes] | Codes,
    shapes: Sequence[tuple[int, bool]],
    targets: Floats,
    weight: Floats,
    unit: Codes,
    block: Codes,
) -> tuple[Estimate, Floats, Floats]:
    """Each factor's out-of-fold R² and partial correlation, and the R² of each pair added together.

    A factor enters as its out-of-fold level means of the target (Micci-Barreca, 2001), so levels are never
    read as ordered codes. The partial correlation is that of these means with the target, given all the
    others: -Ω_jy / √(Ω_jj Ω_yy), with Ω the inverse of their correlation matrix (Yule, 1907).

    Men are 90% of one trade and 10% of the other, so R² is 0.8²:

    >>> row = np.arange(1000)
    >>> male, weight, block = row % 2, np.ones(1000), row // 10
    >>> trade = male ^ (block % 10 == 0)
    >>> r2, partial, _ = screen([trade], [(2, False)], male[None] * 1.0, weight, row, block)
    >>> print(r2.value.round(2), partial.round(2))
    [0.64] [0.8]
    """
    count, units = len(shapes), int(np.count_nonzero(np.diff(unit))) + 1
    fold, root = unit % ENCODING_FOLDS, np.sqrt(weight)
    gain, spread = np.zeros((BLOCKS, count)), np.zeros((BLOCKS, 1))
    moments, encoded = np.zeros((count + 1, count + 1)), np.empty((count + 1, len(weight)))
    for target in targets:
        centred = target - weight @ target / weight.sum()
        weighted = weight * centred
        total = weighted @ centred
        if total < 1e-12:
            continue
        # A policy's rows can cancel, as when it turns 25 halfway. That makes them no surer than lone rows.
        noise = float(max((totals(unit, weighted) ** 2).sum(), weighted @ weighted) / weight.sum())
        spread[:, 0] += totals(block, weighted * centred, BLOCKS)
        for j, (size, ordered) in enumerate(shapes):
            cell = cross(fold, codes[j], size)
            mass = totals(cell, weight, ENCODING_FOLDS * size).reshape(ENCODING_FOLDS, size)
            between = divide(totals(codes[j], weighted, size) ** 2, mass.sum(axis=0), 0).sum()
            left = units - np.count_nonzero(mass.sum(axis=0))
            within = np.clip((1 - between / total) * units / left, 1e-4, 1) if left > 10 else 1.0
            means = _level_means(cell, size, ordered, weighted, mass, noise * within)
            gain[:, j] += totals(block, means * (2 * weighted - weight * means), BLOCKS)
            np.multiply(means, root, out=encoded[j])
        encoded[-1] = centred * root
        moments += encoded @ encoded.T
    scale = np.sqrt(np.diag(moments))
    correlation = divide(moments, np.outer(scale, scale), 0)
    np.fill_diagonal(correlation, 1 + 1e-4)  # keeps duplicate factors invertible
    precision = np.linalg.inv(correlation)
    partial = -precision[-1, :-1] / np.sqrt(precision[-1, -1] * np.diag(precision)[:-1])
    r, shared = np.maximum(correlation[-1, :-1], 0), correlation[:-1, :-1]
    together = (r**2 + r[:, None] ** 2 - 2 * np.outer(r, r) * shared) / (1 + 1e-3 - shared**2)
    np.fill_diagonal(together, r**2)
    return at_least_zero(jackknife(np.divide, gain, spread)), np.clip(partial, 0, 1), together.clip(0, 1)


def at_least_zero(estimate: Estimate) -> Estimate:
    return estimate.through(lambda figure: np.maximum(figure, 0))


def r_squared(targets: Floats, predicted: Floats, weight: Floats, block: Codes) -> Estimate:
    """1 - Σ w (y - prediction)² / Σ w (y - mean)², summed over the targets (Efron, 1978); at least nil.

    >>> row = np.arange(1000)
    >>> male, weight, block = row % 2, np.ones(1000), row // 10
    >>> r_squared(male[None], 0.25 + 0.5 * male[None], weight, block).value
    array([0.75])
    """
    spread = ((targets - (targets @ weight / weight.sum())[:, None]) ** 2).sum(axis=0)
    gain = spread - ((targets - predicted) ** 2).sum(axis=0)
    return at_least_zero(jackknife(np.divide, *(totals(block, weight * a, BLOCKS) for a in (gain, spread))))


def _pointwise(codes: Codes, size: int, group: Codes, groups: int, weight: Floats) -> Floats:
    cell = cross(codes, group, groups)
    mass = totals(cell, weight, size * groups).reshape(size, groups)
    ratio = divide(mass * mass.sum(), np.outer(mass.sum(axis=1), mass.sum(axis=0)), 1)
    return np.asarray(np.log(np.where(mass > 0, ratio, 1)).take(cell))


def mutual_information(
    codes: Sequence[Codes] | Codes,
    sizes: Sequence[int],
    group: Codes,
    weight: Floats,
    unit: Codes,
    block: Codes,
) -> Estimate:
    """Σ p(x,d) log(p(x,d) / (p(x) p(d))) in nats (Shannon, 1948), less its value by chance.

    That is what the same factor scores once each policy is given another policy's group. It takes out the
    small-sample bias even where most levels hold a handful of policies. Rows must be in random order, with
    each unit's rows together. A factor that gives away one of two equal groups scores log 2:

    >>> row, male = np.arange(10_000), np.random.default_rng(0).integers(2, size=10_000)
    >>> mutual_information([male], [2], male, np.ones(10_000), row, row % BLOCKS).value.round(2)
    array([0.69])
    """
    starts = np.r_[True, np.diff(unit) != 0]
    shuffled = np.roll(group[starts], starts.sum() // 2)[starts.cumsum() - 1]
    groups, sums = int(group.max()) + 1, np.zeros((BLOCKS, len(sizes)))
    for j, size in enumerate(sizes):
        observed, baseline = (_pointwise(codes[j], size, g, groups, weight) for g in (group, shuffled))
        sums[:, j] = totals(block, weight * (observed - baseline), BLOCKS)
    return at_least_zero(jackknife(np.divide, sums, totals(block, weight, BLOCKS)[:, None]))


def imbalance(values: Floats, group: Codes, propensity: Floats, weight: Floats, block: Codes) -> Estimate:
    """Σ w (D - P) (value - mean) / Σ w D for each group: its mean excess, less what its propensity implies.

    If the propensity is right, that is nil for any function of the factors: the balancing property of
    Rosenbaum and Rubin (1983). Here it misses that men, half of the book, pay 10% more:

    >>> row = np.arange(1000)
    >>> imbalance(0.1 * (row % 2), row % 2, np.full((2, 1000), 0.5), np.ones(1000), row // 10).value
    array([-0.05,  0.05])
    """
    weighted, size = weight * (values - weight @ values / weight.sum()), len(propensity)
    own, mass = (
        totals(cross(block, group, size), each, BLOCKS * size).reshape(-1, size)
        for each in (weighted, weight)
    )
    implied = np.column_stack([totals(block, weighted * each, BLOCKS) for each in propensity])
    return jackknife(np.divide, own - implied, mass, blocks=np.count_nonzero(mass, axis=0))


def shap_score(
    contributions: Floats, attribute: Floats | Codes, nominal: bool, weight: Floats, block: Codes
) -> Estimate:
    """For each row of `contributions`: |Spearman| with the attribute, or the correlation ratio.

    Spearman's (1904) is the correlation of the weighted mid-ranks. For a `nominal` attribute, Pearson's
    (1905) ratio is √(variance between groups / total variance).

    >>> row = np.arange(1000)
    >>> male, weight, block = row % 2, np.ones(1000), row // 10
    >>> shap_score(np.array([-0.1 * male, row // 2 % 2]), male, False, weight, block).value.round(2)
    array([1., 0.])
    """
    varies = np.ptp(contributions, axis=1) > TIE
    x = contributions if nominal else np.array([mid_ranks(c, weight) for c in contributions])
    x = (x - (x @ weight / weight.sum())[:, None]) * varies[:, None]

    def by_block(values: Floats) -> Floats:
        return np.array([totals(block, weight * v, BLOCKS) for v in values]).T

    if not nominal:
        y = mid_ranks(attribute.astype(float), weight)[None] - 0.5
        sums = by_block(x * y), by_block(x**2), by_block(y**2)
        found = jackknife(lambda xy, xx, yy: divide(xy, np.sqrt(xx * yy), 0), *sums)
        ends = np.sort(np.where(found.value < 0, -1, 1) * np.array([found.low, found.high]), axis=0)
        return Estimate(abs(found.value), ends[0].clip(0, 1), ends[1].clip(0, 1), found.p)
    groups = int(attribute.max()) + 1
    cell = cross(block, attribute.astype(np.intp), groups)
    by_group = np.stack(
        [totals(cell, weight * v, BLOCKS * groups).reshape(BLOCKS, groups) for v in x], axis=1
    )
    mass = totals(cell, weight, BLOCKS * groups).reshape(BLOCKS, 1, groups)

    def ratio(sums: Floats, mass: Floats, squares: Floats) -> Floats:
        return np.sqrt(divide(divide(sums**2, mass, 0).sum(axis=2), squares, 0))

    return jackknife(ratio, by_group, mass, by_block(x**2)).through(lambda figure: figure.clip(0, 1))
