"""Cells of policies with near-equal propensities, direct effects and base prices.

Every sensitivity and correction is a policy's base price times a figure that depends on its cell alone,
so each is worked out once for a cell.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from fairaudit.experience.groups import Groups, joint_levels
from fairaudit.fitting.design import Design
from fairaudit.fitting.effect_shape import Curve, Modifier, curve_for
from fairaudit.fitting.propensity import Propensity
from fairaudit.stats.arrays import Codes, Floats, chunks, cross, divide, totals
from fairaudit.stats.direct_effect import joint_propensity
from fairaudit.stats.partition import partition
from fairaudit.stats.ranks import band, band_edges

PRICE_BANDS = 6
PARTITION_ROWS = 100_000
MOST_JOINT_LEVELS = 2_000
DEEPEST, MOST_ENTRIES, FEWEST_ROWS = 12, 3e6, 16  # halvings; cells x combinations; rows in a leaf
LEAST_PROPENSITY = 1e-4  # of the group's share: with none, averaging over the groups has nothing to stand on


@dataclass(frozen=True)
class Cells:
    """A cell is a leaf of the partition in one price band. A grade is a group, or part of a share's."""

    groups: list[Groups]
    curves: list[Curve]
    group_of_grade: list[Codes]
    leaves: Codes  # those that hold policies, by their places in the tree
    base: Floats  # each row's price, blind to the attributes
    cell: Codes
    joint: Codes  # each row's combination of grades
    levels: Codes  # attributes x combinations
    shares: Floats  # of each combination in the book
    propensity: Floats  # cells x combinations
    modifiers: list[Floats]  # for each attribute, cells x the scores with which its effect varies
    exposure: Floats  # of each cell
    base_total: Floats  # its sum of exposure x base

    @property
    def size(self) -> int:
        return len(self.exposure)

    @property
    def bands(self) -> int:
        return self.size // len(self.leaves)

    @property
    def mean_base(self) -> Floats:
        """That of its price band, for an empty cell."""
        paid, covered = (
            each.reshape(-1, self.bands).sum(axis=0) for each in (self.base_total, self.exposure)
        )
        bands = np.resize(divide(paid, covered, 1), self.size)
        return np.where(self.exposure > 0, divide(self.base_total, self.exposure), bands)

    def member(self, attribute: int) -> Floats:
        """Combinations x that attribute's grades, of 0 and 1."""
        return np.eye(len(self.group_of_grade[attribute]))[self.levels[attribute]]

    def sums(self, values: Floats) -> Floats:
        return totals(self.cell, self.groups[0].weight * values, self.size)


def _leaves(
    points: Callable[[slice], Floats], spread: Floats, exposure: Floats, depth: int
) -> tuple[Codes, Codes, Floats]:
    """The leaves that hold policies, each row's leaf, and each leaf's sums of exposure x `points`."""
    sample = slice(min(PARTITION_ROWS, len(exposure)))
    tree, found = partition(points(sample) / spread, exposure[sample], depth)
    leaves = np.unique(found)
    # A policy outside the sample may reach a leaf that none inside did. It joins the one before.
    places = np.maximum(np.searchsorted(leaves, np.arange(1 << depth), "right") - 1, 0)

    def place(rows: slice) -> tuple[Codes, Floats]:
        own = points(rows)
        leaf = places.take(tree.leaves(own / spread))
        return leaf.astype(np.uint16), np.array([totals(leaf, c * exposure[rows], len(leaves)) for c in own])

    with ThreadPoolExecutor(4) as pool:
        parts, sums = zip(*pool.map(place, chunks(len(exposure))), strict=True)
    return leaves, np.concatenate(parts), np.sum(sums, axis=0)


def build_cells(
    design: Design,
    groups: list[Groups],
    propensities: Sequence[Propensity],
    modifiers: Sequence[Sequence[Modifier]],
    base: Floats,
) -> Cells | None:
    """None where the attributes have too many combinations to estimate."""
    exposure = groups[0].weight
    joint, levels = joint_levels([propensity.grades for propensity in propensities])
    if levels.shape[1] > MOST_JOINT_LEVELS:
        return None
    curves = [curve_for(*pair) for pair in zip(groups, propensities, strict=True)]
    shares, scores = np.concatenate([curve.shares for curve in curves]), [m for ms in modifiers for m in ms]
    # Over the deviation of its indicator, a small group's propensity counts as much as a large one's.
    spread = np.r_[np.sqrt(shares * (1 - shares)), np.full(len(scores), 0.5)][:, None]

    def points(rows: slice) -> Floats:
        predicted = [propensity.predict(rows, design.quoting_fold) for propensity in propensities]
        return np.vstack([*predicted, *(modifier.score(rows) for modifier in scores)])

    most = min(MOST_ENTRIES / PRICE_BANDS / levels.shape[1], max(len(base) / FEWEST_ROWS, 2))
    depth = min(8 + 2 * (len(spread) - len(groups)), DEEPEST, int(np.log2(most)))
    leaves, leaf, sums = _leaves(points, spread, exposure, depth)
    edges = band_edges(base, exposure, PRICE_BANDS)
    mass, bands = totals(leaf, exposure, len(leaves)), len(edges) + 1
    means, joint_shares = divide(sums, mass, 0).T, totals(joint, exposure) / exposure.sum()
    probability = np.maximum(means[:, : len(shares)], LEAST_PROPENSITY * shares)
    marginals = np.split(probability, np.cumsum([len(curve.shares) for curve in curves])[:-1], axis=1)
    scored = np.repeat(means[:, len(shares) :], bands, axis=0)
    cell = cross(leaf, band(base, edges), bands).astype(np.uint16)
    propensity = np.repeat(joint_propensity(marginals, levels, joint_shares, mass), bands, axis=0)
    return Cells(
        groups=groups,
        curves=curves,
        group_of_grade=[each.group for each in propensities],
        leaves=leaves,
        base=base,
        cell=cell,
        joint=joint,
        levels=levels,
        shares=joint_shares,
        propensity=propensity,
        modifiers=np.split(scored, np.cumsum([len(each) for each in modifiers])[:-1], axis=1),
        exposure=totals(cell, exposure, len(propensity)),
        base_total=totals(cell, exposure * base, len(propensity)),
    )
