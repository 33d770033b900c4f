"""Prices and attributes, each less what the factors tell of it: double machine learning.

The model is log price = g(x) + θ D + noise (Robinson, 1988). Fixed effects take out all that is additive
in g. Boosted trees then learn its interactions, and those of the attribute, each on one half of the book
for use on the other (Chernozhukov and others, 2018). Their predictions join the regression as controls, so
an error in θ needs both fits to miss the same thing.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import numpy as np

from fairaudit.experience.groups import Groups
from fairaudit.fitting.alike import Alike, basis, hold_equal, membership
from fairaudit.fitting.boosting import WIDEST, boost, booster, features
from fairaudit.fitting.sample import Sample
from fairaudit.portfolio.book import Factor
from fairaudit.stats.arrays import Codes, Flags, Floats, totals
from fairaudit.stats.estimate import SIGNIFICANCE
from fairaudit.stats.fixed_effects import FixedEffects
from fairaudit.stats.interactions import find_interactions
from fairaudit.stats.maps import smoothed

FEWEST_TREE_ROWS, TREE_ROWS, CHECK_ROWS = 400, 40_000, 8_000  # of each half
# A residual spread, or a gap, of a fifth of the 0.5% at which `direct_use` turns amber.
IMMATERIAL = 0.001
MOST_ROUNDS = 3  # each cuts a false gap by a factor of twenty or more in the validation study's books
MOST_PROPENSITIES = 6  # for an attribute: those of its largest groups
FEWEST_AREAS = 200  # with fewer, two halves of the areas are too unalike to learn from each other
# Two numbers may be a map if each has more bands than a vehicle group, and their table explains this part of
# what the factors leave of the prices. Trees cope with a slighter one.
FINE, MAP_GAIN, MAP_ROWS = 52, 0.02, 10_000  # so many rows are enough to show it
MAP_UNLEARNT = 1  # a smoother takes out about half of a false gap, though far less of the variance


class _Trees:
    """Boosted trees on the factors, each half of the sample predicted from the other."""

    def __init__(
        self, sample: Sample, factors: Sequence[Factor], controls: Sequence[Floats], half: Flags
    ) -> None:
        self.weight, self.half = sample.weight, half
        self.codes = [factor.codes[sample.rows] for factor in factors]
        self.shapes = [(factor.coding.size, factor.coding.ordered) for factor in factors]
        self.matrix = np.column_stack([features(self.codes, self.shapes), *controls])
        self.nominal = [j for j, (size, ordered) in enumerate(self.shapes) if size <= WIDEST and not ordered]

    def predict(self, residual: Floats, additive: Floats, effects: FixedEffects) -> Floats:
        """`additive` is what the `effects` took out of the `residual`.

        As a feature it lets the trees bend it, as a fixed expense or a least premium does. A wide factor
        enters by its part of it.
        """
        matrix, predicted = np.column_stack([self.matrix, additive]), np.zeros(len(residual))
        wide = [j for j, (size, _) in enumerate(self.shapes) if size > WIDEST]
        tables = effects.effects(additive) if wide else []
        for j in wide:
            matrix[:, j] = tables[j].take(self.codes[j])

        found, _ = find_interactions(self.codes, self.shapes, residual[None], self.weight)

        def across(side: bool) -> None:
            seen, unseen = np.flatnonzero(self.half == side)[:TREE_ROWS], np.flatnonzero(self.half != side)
            start = np.zeros(len(residual))
            # A chequerboard of four factors or more has more cells than a tree has leaves.
            for cell in (each.cells(self.codes) for each in found if len(each.factors) > 3):
                start += _credible_means(cell, residual, self.weight, seen).take(cell)
            rows, predicted[unseen] = np.r_[seen, unseen[:CHECK_ROWS]], start[unseen]
            y, weight, check = residual[rows], self.weight[rows], np.arange(len(seen), len(rows))
            if trees := boost(matrix[rows], self.nominal, y, weight, start[rows], check, "regression", found):
                predicted[unseen] += booster(trees).predict(matrix[unseen], num_threads=1)

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(across, (False, True)))
        return predicted


def _credible_means(cell: Codes, values: Floats, weight: Floats, rows: Codes) -> Floats:
    """Each cell's mean over `rows`, drawn towards nil as if it had one more row there."""
    sums, mass = (totals(cell[rows], each[rows], cell.max() + 1) for each in (weight * values, weight))
    return sums / (mass + weight.mean())


def equal_factors(
    sample: Sample,
    factors: Sequence[Factor],
    attributes: Sequence[Groups],
    prices: Mapping[str, Floats],
    blind: Sequence[Floats] = (),
) -> Alike:
    """`blind` holds prices that are known to read no attribute, and so may be held equal too."""
    logs = {name: np.log(price[sample.rows]) for name, price in prices.items()}
    controls = [np.log(price[sample.rows]) for price in blind]
    held = [(factor.codes[sample.rows], factor.coding.size) for factor in factors]
    alike = hold_equal(sample, held, attributes, logs, controls)
    # Trees that saw an area would learn its share by heart, from any factor that is measured by area.
    units = [u for g in attributes if np.count_nonzero(np.bincount(u := sample.units(g))) >= FEWEST_AREAS]
    half = sample.part(min(units, key=np.max, default=sample.policy), 0.5)
    if not factors:
        return alike
    if min(half.sum(), (~half).sum()) < FEWEST_TREE_ROWS:
        return replace(alike, too_few=True)
    trees, bases = _Trees(sample, factors, controls, half), np.vstack([basis(g, sample) for g in attributes])
    members = (member for g in attributes if g.attribute.corrected for member in _members(g, sample))
    alike = _with_maps(alike, trees, chain(logs.values(), members))
    for name, log_price in logs.items():
        alike = _with_interactions(alike, trees, alike.prices[name], log_price, bases)
    for groups in attributes:
        if groups.attribute.corrected and _open_to_doubt(alike, groups):
            alike = _with_propensities(alike, trees, groups)
    return alike


def _with_maps(alike: Alike, trees: _Trees, columns: Iterable[Floats]) -> Alike:
    """Where the prices follow two fine numbers together, each of `columns` is smoothed over those.

    A map of latitude and longitude has far more hills than trees have leaves, and a share follows them too.
    """
    fine = [j for j, (size, _) in enumerate(trees.shapes) if size > FINE]
    numbers = {j for j in fine if trees.shapes[j][1]}
    if len(numbers) < 2:
        return alike
    mixes = np.array([alike.residual(price, alike.bases + alike.controls) for price in alike.prices.values()])
    codes, shapes = [trees.codes[j][:MAP_ROWS] for j in fine], [trees.shapes[j] for j in fine]
    residuals, weight = mixes @ alike.columns[:, :MAP_ROWS], trees.weight[:MAP_ROWS]
    found, _ = find_interactions(codes, shapes, residuals, weight, pairs_only=True)
    pairs = [{fine[k] for k in each.factors} for each in found if each.gain >= MAP_GAIN]
    if not (axes := next((pair for pair in pairs if pair <= numbers), None)):
        return alike
    # A district's effect is part of the map too.
    spatial, (first, second) = set().union(*(p for p in pairs if p & axes)), sorted(axes)
    for column in columns:
        effects = enumerate(alike.effects.effects(column))
        place = column - sum(effect.take(trees.codes[j]) for j, effect in effects if j not in spatial)
        alike = alike.with_control(smoothed(trees.codes[first], trees.codes[second], place, trees.weight))
    return replace(alike, most_unlearnt=MAP_UNLEARNT)


def _with_interactions(alike: Alike, trees: _Trees, price: int, log_price: Floats, bases: Floats) -> Alike:
    """The trees learn the price less the attributes' part. If that part then moves, they learn again."""
    earlier, last = alike.controls, None
    for _ in range(MOST_ROUNDS):
        residual = alike.residual(price, alike.bases + alike.controls)
        left, gaps = alike.spread(residual), -residual[alike.bases]
        moved = np.zeros(len(residual))
        moved[alike.bases] = 0 if last is None else gaps - last
        # A move much smaller than the noise would teach the trees nothing new.
        if left < IMMATERIAL or (last is not None and alike.spread(moved) < left / 2):
            break
        # Each round starts afresh: trees that learnt the other half's errors would meet their own rows.
        residual[alike.controls] = 0
        additive = log_price - gaps @ bases - residual @ alike.columns
        learnt = trees.predict(alike.residual(residual, earlier) @ alike.columns, additive, alike.effects)
        if not learnt.any():
            break
        alike, last = alike.with_control(learnt), gaps
    return alike


def _open_to_doubt(alike: Alike, groups: Groups) -> bool:
    """Whether some price shows a gap, and has a residual in which a missed interaction could lie."""
    chosen = groups.compared
    return any(
        ((abs(gap.value) > IMMATERIAL) & (gap.p * chosen.sum() < SIGNIFICANCE) & chosen).any()
        and alike.spread(alike.residual(alike.prices[name], alike.bases + alike.controls)) > IMMATERIAL
        for name, gap in alike.gaps(groups).items()
    )


def _members(groups: Groups, sample: Sample) -> Iterator[Floats]:
    """The `membership` of each of the largest groups, or of a share's top fifth."""
    compared = np.flatnonzero(groups.compared)
    largest = compared[np.argsort(-groups.shares[compared], kind="stable")[:MOST_PROPENSITIES]]
    for g in compared[-1:] if groups.attribute.kind == "share" else largest:
        yield membership(groups, sample, int(g))


def _with_propensities(alike: Alike, trees: _Trees, groups: Groups) -> Alike:
    for member in _members(groups, alike.sample):
        residual = alike.effects.within(member)
        learnt = trees.predict(residual, member - residual, alike.effects)
        alike = alike.with_control(learnt) if learnt.any() else alike
    return alike
