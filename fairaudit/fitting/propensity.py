"""P(d|x): the probability of each group given the rating factors, calibrated and out of fold."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_expit, softmax

from fairaudit.experience.groups import Groups
from fairaudit.fitting.design import FOLDS, Design
from fairaudit.fitting.learner import by_fold
from fairaudit.portfolio.book import Attribute
from fairaudit.stats.additive import Additive, fit_additive
from fairaudit.stats.arrays import Codes, Floats, divide, totals
from fairaudit.stats.association import interaction_gains, r_squared
from fairaudit.stats.estimate import Estimate

COARSE = 10  # levels of each factor in a pair
MOST_PAIRS, SMALLEST_GAIN = 4, 0.003
# At this R² the factors all but fix the group, so its effect cannot be told from theirs. The bands of
# a number lose their overlap sooner than the groups of a label do.
DETERMINED = {"category": 0.9, "bands": 0.8, "share": 0.8}


@dataclass(frozen=True)
class Propensity:
    factors: tuple[str, ...]
    coarse: tuple[Codes, ...]  # each factor's levels, merged down for use in a pair
    pairs: tuple[tuple[int, int], ...]
    fits: tuple[tuple[Additive, ...], ...]  # for each fold, each group against the rest (one for two groups)
    slope: float
    offsets: Floats

    def terms(self, columns: Sequence[Codes] | Codes) -> list[Codes]:
        crosses = [self.coarse[a][columns[a]] * COARSE + self.coarse[b][columns[b]] for a, b in self.pairs]
        return [*columns, *crosses]

    def scores(self, codes: Mapping[str, Codes], rows: slice, fold: Codes | None) -> Floats:
        def score(k: int, terms: Sequence[Codes]) -> Floats:
            logits = np.array([fit.predict(terms) for fit in self.fits[k]])
            return np.vstack([-logits, logits]) / 2 if len(logits) == 1 else np.asarray(log_expit(logits))

        terms = self.terms([codes[name][rows] for name in self.factors])
        return by_fold(score, terms, None if fold is None else fold[rows])

    def predict(self, codes: Mapping[str, Codes], rows: slice, fold: Codes | None) -> Floats:
        """Groups x rows."""
        return np.asarray(
            softmax(self.slope * self.scores(codes, rows, fold) + self.offsets[:, None], axis=0)
        )


@dataclass(frozen=True)
class Predictability:
    """How well all the factors together tell one attribute."""

    propensity: Propensity
    r2: Estimate
    gains: Floats  # factors x factors: the R² that a pair's cross adds
    own_propensity: Floats  # each group's mean propensity for itself
    without_overlap: float  # the exposure share whose own group has a propensity above 99%
    identified: bool


def targets(attribute: Attribute, weight: Floats) -> tuple[Floats, Floats]:
    """What a proxy would predict, on the first rows; and their weights, nil where the group is unknown."""
    codes = attribute.codes[: len(weight)]
    known = [g for g in range(attribute.size) if g != attribute.unknown]
    weight = weight * (codes != attribute.unknown)
    if attribute.values is not None:
        return np.nan_to_num(attribute.values[None, : len(weight)]), weight
    return np.array([codes == g for g in (known[1:] if len(known) == 2 else known)], float), weight


def _coarsen(codes: Codes, shape: tuple[int, bool], weight: Floats) -> Codes:
    mass = totals(codes, weight, shape[0])
    if shape[1] and shape[0] > COARSE:
        return np.minimum((mass.cumsum() - mass / 2) / mass.sum() * COARSE, COARSE - 1).astype(np.int32)
    return np.minimum(np.argsort(np.argsort(-mass, kind="stable")), COARSE - 1).astype(np.int32)


def _calibrate(scores: Floats, group: Codes, weight: Floats) -> tuple[float, Floats]:
    """One slope and an offset for each group, by maximum likelihood on the out-of-fold scores."""
    shares = np.maximum(totals(group, weight, len(scores)), 1e-9 * weight.sum())
    own = weight @ scores[group, np.arange(len(group))]
    slope, offsets = 1.0, np.zeros(len(scores))
    centre = scores @ weight / weight.sum()
    for sweep in range(12):
        probability = softmax(slope * scores + offsets[:, None], axis=0)
        if sweep % 2 == 0 or sweep > 8:
            offsets = offsets + np.log(shares / np.maximum(probability @ weight, 1e-300))
            continue
        centred = scores - centre[:, None]
        mean = (probability * centred).sum(axis=0)
        curvature = weight @ ((probability * centred**2).sum(axis=0) - mean**2)
        step = float(divide(own - shares @ centre - weight @ mean, curvature, 0))
        moved = float(np.clip(slope + np.clip(step, -0.5, 0.5), 0, 2))
        slope, offsets = moved, offsets - (moved - slope) * centre
    return slope, offsets


def fit_propensity(design: Design, groups: Groups) -> Predictability | None:
    """None where no factor is left to predict the attribute from."""
    attribute, factors = groups.attribute, tuple(name for name in design.blind if name != groups.name)
    if not factors:
        return None
    shapes, sample = [design.shapes[name] for name in factors], design.matrix(factors)
    # Each group is a fit of its own, so many groups share out the rows, unless a wide factor needs them.
    rows = min(design.rows, max(600_000 // attribute.size, 50_000, 20 * max(size for size, _ in shapes)))
    sample, weight, group = sample[:, :rows], design.weight[:rows], attribute.codes[:rows]
    wanted, known = targets(attribute, weight)
    coarse = tuple(_coarsen(column, shape, weight) for column, shape in zip(sample, shapes, strict=True))
    few = slice(max(10_000, min(50_000, 20_000_000 // len(factors) ** 2)))
    merged = np.array([levels[column[few]] for levels, column in zip(coarse, sample, strict=True)], np.intp)
    gains = interaction_gains(merged, COARSE, wanted[:, few], known[few])
    best = np.argsort(-gains, axis=None, kind="stable")[:MOST_PAIRS]
    pairs = tuple((int(k) // len(gains), int(k) % len(gains)) for k in best if gains.flat[k] >= SMALLEST_GAIN)
    propensity = Propensity(factors, coarse, pairs, (), 1.0, np.zeros(attribute.size))
    terms, shapes = np.array(propensity.terms(sample), np.int32), shapes + [(COARSE**2, False)] * len(pairs)
    unit = design.unit[:rows] if design.shared else None

    def fit(fold: int) -> tuple[Additive, ...]:
        seen = weight * (design.fold[:rows] != fold)
        seen = seen if seen.any() else weight
        sides = [1] if attribute.size == 2 else range(attribute.size)
        return tuple(
            fit_additive(terms, shapes, 1.0 * (group == g), seen, "binomial", unit)[0] for g in sides
        )

    with ThreadPoolExecutor(FOLDS) as pool:
        propensity = replace(propensity, fits=tuple(pool.map(fit, range(FOLDS))))
    scores = propensity.scores(design.codes, slice(rows), design.fold)
    slope, offsets = _calibrate(scores, group, weight)
    probability = softmax(slope * scores + offsets[:, None], axis=0)
    own, mass = probability[group, np.arange(rows)], totals(group, known, attribute.size)
    group_means = np.array([divide(totals(group, known * t, attribute.size), mass, 0) for t in wanted])
    predicted = divide(group_means @ probability, (mass > 0) @ probability, 0)
    r2 = r_squared(wanted, predicted, known, groups.block[:rows])
    # Group means cannot follow a number within its bands, so they are judged on what they could reach.
    attainable = r_squared(wanted, group_means[:, group], known, groups.block[:rows]).value[0]
    identified = groups.name not in design.blind and bool(
        r2.value[0] < DETERMINED[attribute.kind] * attainable
    )
    own_propensity = divide(
        totals(group, weight * own, attribute.size), totals(group, weight, attribute.size)
    )
    calibrated = replace(propensity, slope=slope, offsets=offsets)
    return Predictability(
        calibrated, r2, gains, own_propensity, float(weight @ (own > 0.99) / weight.sum()), identified
    )
