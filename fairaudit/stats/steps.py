"""Where an effect differs from its mean: a few steps along a number, or some levels of a label."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from fairaudit.stats.additive import shrink
from fairaudit.stats.arrays import Codes, Floats, divide, totals

# The chi-squared that a step must gain. Noise gives that somewhere along 100 levels about one time in 70.
STEP_COST = 12.0
# No step is cut on a standard error above 0.25, or about 60 claims in two equal groups. On fewer, one large
# claim would pass for a step.
LEAST_INFORMATION = 16.0
FALSE_STARTS = 0.01  # the share of books with a constant effect in which some label is taken to change it
MOST_TABLES = 4


def steps(information: Floats, score: Floats) -> tuple[Floats, float]:
    """The best step function through levels in order, and its chi-squared less the cost of its steps.

    A level's raw effect is score / information. The steps maximise Σ (Σ score)² / Σ information over the
    runs between them, less STEP_COST for each: optimal partitioning (Jackson and others, 2005).

    >>> raw = np.array([0.1, -0.1, 1.1, 0.9, 1.0, 0.0])
    >>> steps(np.full(6, 50.0), 50 * raw)[0].round(6)
    array([0., 0., 1., 1., 1., 0.])
    """
    held, scored = np.r_[0, information.cumsum()], np.r_[0, score.cumsum()]
    best, start = np.r_[STEP_COST, np.zeros(len(score))], np.zeros(len(held), np.intp)
    for end in range(1, len(held)):
        run = held[end] - held[:end]
        gains = best[:end] + divide((scored[end] - scored[:end]) ** 2, run, 0) - STEP_COST
        gains[run < LEAST_INFORMATION] = -np.inf
        start[end] = gains.round(6).argmax()  # an empty level ties
        best[end] = gains[start[end]]
    effect, end = np.zeros(len(score)), len(score)
    while end:
        first = int(start[end])
        effect[first:end] = divide(scored[end] - scored[first], held[end] - held[first], 0)
        end = first
    return effect, float(best[-1] - divide(scored[-1] ** 2, held[-1], 0))


def _levels(information: Floats, score: Floats, tests: int) -> tuple[Floats, float]:
    """Credibility-weighted effects, and by how much their chi-squared passes its critical value."""
    used = information >= LEAST_INFORMATION
    if used.sum() < 2:
        return np.zeros(len(score)), 0.0
    excess = (score[used] ** 2 / information[used]).sum() - chdtri(used.sum(), FALSE_STARTS / tests)
    return shrink(information, score, ordered=False)[0], float(excess)


def varying_effect(
    codes: Sequence[Codes],
    shapes: Sequence[tuple[int, bool]],
    information: Floats,
    score: Floats,
    trend: Floats,
) -> dict[int, Floats]:
    """A table for each factor with which the effect clearly varies, from each row's score and information.

    The factor with the most evidence goes in first, and the others are tried on what it leaves. Numbers
    share STEP_COST's allowance for chance, so with k of them a first step must gain 2 log k more. A straight
    line in `trend` competes with the factors, and is taken out but not given.
    """
    tables: dict[int, Floats] = {}
    sums = [totals(column, information, size) for column, (size, _) in zip(codes, shapes, strict=True)]
    trend = trend - divide(information @ trend, information.sum(), 0)
    numbers = sum(ordered for _, ordered in shapes)

    def tried(j: int) -> tuple[Floats, float]:
        scores = totals(codes[j], score, shapes[j][0])
        if not shapes[j][1]:
            return _levels(sums[j], scores, len(shapes) - numbers)
        effect, gain = steps(sums[j][:-1], scores[:-1])
        return np.r_[effect, 0], gain - 2 * np.log(numbers)  # Unknown has no place in the order

    for _ in range(MOST_TABLES):
        score = score - information * float(divide(score.sum(), information.sum(), 0))
        found = [tried(j) for j in range(len(shapes))]
        j = int(np.round([gain for _, gain in found], 6).argmax())
        if not found[j][1] > 1e-6:
            break
        slope = float(divide(trend @ score, information @ trend**2, 0))
        if slope * (trend @ score) > found[j][1] + STEP_COST:
            score = score - information * slope * trend
            continue
        tables[j], score = tables.get(j, 0) + found[j][0], score - information * found[j][0].take(codes[j])
    return tables
