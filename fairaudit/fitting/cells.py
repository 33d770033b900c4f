"""Cells of policies with near-equal propensities and base prices.

Every sensitivity and correction is a policy's base price times a figure that depends on its cell alone.
So each is worked out once for a cell, and a table of those figures can price new policies.
"""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from fairaudit.experience.groups import Groups, joint_levels
from fairaudit.fitting.design import Design
from fairaudit.fitting.propensity import Propensity
from fairaudit.stats.arrays import Codes, Floats, chunks, cross, divide, totals
from fairaudit.stats.direct_effect import joint_propensity
from fairaudit.stats.partition import Partition, partition
from fairaudit.stats.ranks import band, band_edges

PRICE_BANDS = 6
PARTITION_ROWS = 100_000
MOST_JOINT_LEVELS = 2_000


@dataclass(frozen=True)
class CellMap:
    propensities: tuple[Propensity, ...]
    spread: Floats  # of each group's indicator, so that a small group's propensity counts as much
    partition: Partition
    leaves: Codes  # those that hold policies
    price_edges: Floats

    @property
    def bands(self) -> int:
        return len(self.price_edges) + 1

    def probabilities(self, codes: Mapping[str, Codes], rows: slice, fold: Codes | None) -> Floats:
        return np.vstack([propensity.predict(codes, rows, fold) for propensity in self.propensities])

    def leaf(self, probabilities: Floats) -> Codes:
        found = self.partition.leaves(probabilities / self.spread[:, None])
        places = np.searchsorted(self.leaves, np.arange(1 << len(self.partition.axes)), "right") - 1
        return np.maximum(places, 0).take(found)

    def locate(self, codes: Mapping[str, Codes], base: Floats) -> Codes:
        """The cells of new policies."""
        leaf = np.concatenate(
            [self.leaf(self.probabilities(codes, rows, None)) for rows in chunks(len(base))]
        )
        return cross(leaf, band(base, self.price_edges), self.bands)


@dataclass(frozen=True)
class Cells:
    map: CellMap
    groups: list[Groups]
    base: Floats  # each row's price, blind to the attributes
    cell: Codes
    joint: Codes  # each row's combination of groups
    levels: Codes  # attributes x combinations
    shares: Floats  # of each combination in the book
    propensity: Floats  # cells x combinations
    exposure: Floats  # of each cell
    base_total: Floats  # its sum of exposure x base

    @property
    def size(self) -> int:
        return len(self.exposure)

    def member(self, attribute: int) -> Floats:
        """Combinations x that attribute's groups, of 0 and 1."""
        return np.eye(self.groups[attribute].size)[self.levels[attribute]]

    def sums(self, values: Floats) -> Floats:
        return totals(self.cell, self.groups[0].weight * values, self.size)


def build_cells(
    design: Design, groups: list[Groups], propensities: list[Propensity], base: Floats
) -> Cells | None:
    """None where the attributes have too many combinations to estimate."""
    exposure = groups[0].weight
    joint, levels = joint_levels([g.attribute for g in groups])
    if levels.shape[1] > MOST_JOINT_LEVELS:
        return None
    shares = np.concatenate([g.shares for g in groups])
    spread, sample = np.sqrt(shares * (1 - shares)), slice(min(PARTITION_ROWS, len(base)))
    points = np.vstack([p.predict(design.codes, sample, design.quoting_fold) for p in propensities])
    finest = 8 + 2 * (len(shares) - len(groups))
    depth = min(
        finest, 12, int(np.log2(3e6 / PRICE_BANDS / levels.shape[1])), int(np.log2(max(len(base) / 16, 2)))
    )
    tree, found = partition(points / spread[:, None], exposure[sample], depth)
    cell_map = CellMap(
        tuple(propensities), spread, tree, np.unique(found), band_edges(base, exposure, PRICE_BANDS)
    )
    count = len(cell_map.leaves)

    def place(rows: slice) -> tuple[Codes, Floats]:
        probabilities = cell_map.probabilities(design.codes, rows, design.quoting_fold)
        leaf = cell_map.leaf(probabilities)
        return leaf.astype(np.uint16), np.array(
            [totals(leaf, c * exposure[rows], count) for c in probabilities]
        )

    with ThreadPoolExecutor(4) as pool:
        leaves, sums = zip(*pool.map(place, chunks(len(base))), strict=True)
    leaf = np.concatenate(leaves)
    mass = totals(leaf, exposure, count)
    # No group is ever ruled out, or averaging over the groups would have nothing to stand on.
    means = np.maximum(divide(np.sum(sums, axis=0), mass, 0), 1e-4 * shares[:, None])
    marginals = [m.T for m in np.split(means, np.cumsum([g.size for g in groups])[:-1])]
    joint_shares = totals(joint, exposure) / exposure.sum()
    propensity = np.repeat(joint_propensity(marginals, levels, joint_shares, mass), cell_map.bands, axis=0)
    cell = cross(leaf, band(base, cell_map.price_edges), cell_map.bands).astype(np.uint16)
    by_cell = (totals(cell, values, len(propensity)) for values in (exposure, exposure * base))
    return Cells(cell_map, groups, base, cell, joint, levels, joint_shares, propensity, *by_cell)
