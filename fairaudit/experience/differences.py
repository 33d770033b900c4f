"""A group against the reference group: in money, and within each part of the book."""

import numpy as np

from fairaudit.experience.groups import Groups
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.stats.arrays import Codes, Floats, cross, divide, totals
from fairaudit.stats.estimate import BLOCKS, Estimate, jackknife


def money_gap(groups: Groups, amounts: Floats) -> Estimate:
    """Each group's mean amount less the reference group's. Parts of a price have gaps that sum to its own."""
    sums = groups.sums(groups.weight * amounts)
    return jackknife(
        lambda s, w: groups.against_reference(s / w), sums, groups.exposure, blocks=groups.blocks
    )


def ratio_within(groups: Groups, price: Floats, strata: Codes, policies: Codes) -> tuple[Floats, Estimate]:
    """`Groups.ratio` in each stratum. The results, like `policies`, are flat over strata and then groups."""
    count, reference = len(policies) // groups.size, [groups.attribute.reference]
    cell = cross(groups.cell, strata, count)
    sums, exposure = (
        totals(cell, values, BLOCKS * len(policies)).reshape(BLOCKS, -1, count).transpose(0, 2, 1)
        for values in (groups.weight * price, groups.weight)
    )
    occupied = np.count_nonzero(exposure, axis=0)
    shown = np.where(policies.reshape(count, -1)[:, reference] < SMALLEST_CELL, np.nan, 1)
    blocks = np.minimum(occupied, occupied[:, reference]).ravel()
    gap = jackknife(
        lambda s, w: groups.against_reference(np.log(s / w)) * shown, sums, exposure, blocks=blocks
    )
    return divide(sums.sum(axis=0), exposure.sum(axis=0)).ravel(), gap.through(np.exp)
