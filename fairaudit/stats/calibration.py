"""From each group's score to probabilities that match the groups' shares at every level of the score."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from fairaudit.stats.additive import shrink
from fairaudit.stats.arrays import Codes, Floats, divide, totals
from fairaudit.stats.convergence import not_converged
from fairaudit.stats.ties import TIE

TOLERANCE, ITERATIONS = 1e-8, 100  # of the largest step in the slope or an offset
# Out of fold, scores that are all noise run against the truth, and scores that fix the group would take an
# endless slope. Credibility has shrunk them once already, so a slope outside these bounds means one of those.
SLOPES = 0.0, 2.0
BINS = 40  # of equal width, over each group's scores
WIDEST_BEND = 3  # the most by which a bin multiplies or divides a probability


@dataclass(frozen=True)
class Calibration:
    slope: float
    offsets: Floats
    ranges: Floats  # groups x 2: the lowest and highest score
    bends: Floats  # groups x bins

    def bins(self, scores: Floats) -> Codes:
        low, high = self.ranges.T[:, :, None]
        place = (scores - low + TIE) * (BINS / np.maximum(high - low, 1e3 * TIE))
        return np.asarray(place.clip(0, BINS - 1).astype(np.intp))

    def probabilities(self, scores: Floats) -> Floats:
        """Groups x rows, as `scores` is."""
        bend = np.take_along_axis(self.bends, self.bins(scores), axis=1) if self.bends.any() else 0
        return np.asarray(softmax(self.slope * scores + self.offsets[:, None] + bend, axis=0))


def _slope_and_offsets(scores: Floats, group: Codes, weight: Floats) -> tuple[float, Floats]:
    """Maximum likelihood by Newton's method, with the slope held at a bound that it would pass."""
    weight, count = weight / weight.sum(), len(scores)
    shares, centre = np.maximum(totals(group, weight, count), TIE), scores @ weight
    centred = scores - centre[:, None]
    observed = np.r_[weight @ centred[group, np.arange(len(group))], shares]
    slope, offsets = 1.0, centre.copy()
    for _ in range(ITERATIONS):
        probability = softmax(slope * centred + offsets[:, None], axis=0)
        scored = probability * centred
        means = np.vstack([scored.sum(axis=0), probability])
        squares = np.diag(np.r_[(scored * centred).sum(axis=0) @ weight, probability @ weight])
        squares[0, 1:] = squares[1:, 0] = scored @ weight
        information, gradient = squares - means * weight @ means.T, observed - means @ weight
        information[1:, 1:] += np.outer(shares, shares)  # a shift in every offset changes nothing
        information += TIE * np.eye(count + 1)
        step = np.linalg.solve(information, gradient)
        step[0] = np.clip(slope + step[0], *SLOPES) - slope
        step[1:] = np.linalg.solve(information[1:, 1:], gradient[1:] - information[1:, 0] * step[0])
        longest = max(abs(step[0]), float(abs(step[1:] * np.sqrt(shares)).max()))
        step /= max(abs(step).max(), 1)
        slope, offsets = slope + float(step[0]), offsets + step[1:]
        if longest < TOLERANCE:
            break
    else:
        not_converged("The propensity's calibration", ITERATIONS)
    return slope, offsets - slope * centre


def calibrate(scores: Floats, group: Codes, weight: Floats, unit: Codes) -> Calibration:
    """P(d) ∝ exp(slope x score_d + offset_d + bend_d), from groups x rows of out-of-fold scores.

    The slope and offsets are Platt's (1999) scaling. The bend is for a truth that is not logistic: in each
    bin of a group's score, the log of its actual over expected members, shrunk by credibility. Rows that
    share a `unit` count as one. Scores that overstate odds of 3 to 1:

    >>> row = np.arange(800)
    >>> group, score = (row % 8 > 3) ^ (row % 4 == 0), np.where(row % 8 > 3, 2.0, -2.0)
    >>> scores = np.array([-score, score]) / 2
    >>> calibrate(scores, group.astype(int), np.ones(800), row).probabilities(scores)[1, [0, 4]].round(4)
    array([0.25, 0.75])
    """
    ranges = np.column_stack([scores.min(axis=1), scores.max(axis=1)])
    straight = Calibration(*_slope_and_offsets(scores, group, weight), ranges, np.zeros((len(scores), BINS)))
    if not straight.slope:
        return straight
    bends = []
    for g, (bins, probability) in enumerate(
        zip(straight.bins(scores), straight.probabilities(scores), strict=True)
    ):
        expected, excess = weight * probability, weight * ((group == g) - probability)
        dispersion = max(float(divide((totals(unit, excess) ** 2).sum(), expected.sum(), 0)), TIE)
        # One more level than there are bins, since `shrink` keeps the last for Unknown.
        information, score = (totals(bins, each, BINS + 1) / dispersion for each in (expected, excess))
        bends.append(1 + shrink(information, score, ordered=True)[0][:BINS])
    return replace(straight, bends=np.log(np.clip(bends, 1 / WIDEST_BEND, WIDEST_BEND)))
