"""Whether a price gap is wider than the gap in claims."""

from dataclasses import replace

import numpy as np

from fairaudit.experience.losses import Calibration
from fairaudit.results.records import Measurement
from fairaudit.stats.arrays import Flags, Floats, divide
from fairaudit.stats.estimate import Estimate


def beyond_claims(found: Calibration, price: str, chosen: Flags, means: Floats, gap: Estimate) -> Measurement:
    """A group's price ratio over its claims ratio, both against the reference group.

    That is the reference group's A/E over the group's own, so only the claims bring any error. The test
    has one side, since the prices alone say who pays more, and the question is whether they pay too much.
    `means` and `gap` are the groups' mean prices and their ratio.
    """
    groups, ae = found.groups, found.against_reference
    value, low, high = (divide(1, figure, np.inf) for figure in (ae.value, ae.high, ae.low))
    wider = (ae.value < 1) == (gap.value > 1)
    beyond = Estimate(value, low, high, np.where(wider, ae.p / 2, 1 - ae.p / 2))
    measured = groups.measurement(
        "gap_beyond_claims",
        price,
        chosen,
        beyond,
        money=means * (1 - ae.value),  # what the group pays, less what it would at the reference's A/E
        uncapped=divide(found.uncapped[groups.attribute.reference], found.uncapped, np.inf),
    )
    return replace(measured, part_of=gap[chosen])
