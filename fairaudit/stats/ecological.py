"""From a share of each area, or each person's probability, to the gap between people."""

import numpy as np

from fairaudit.stats.arrays import Codes, Floats, totals
from fairaudit.stats.estimate import BLOCKS, Estimate, jackknife


def person_gaps(share: Floats, price: Floats, weight: Floats, block: Codes) -> tuple[Estimate, Estimate]:
    """Members' mean price against others', as ratios and as differences. Each is [weighted, linear].

    With b the share and y the price, the weighted estimator compares Σ b y / Σ b with Σ (1 - b) y / Σ (1 - b)
    (Chen and others, 2019). The linear one compares the least squares line of y on b at 1 and at 0, which
    is Goodman's (1953) ecological regression. The first is right where the price follows only the area, and
    the second where it follows only the person. Where it follows both, in one direction, they bound the
    truth (Elzayn and others, 2023).

    Areas of 20% and 60% pay 102 and 106. If the price follows the person, members pay 110 against 100:

    >>> share, price = np.tile([0.2, 0.6], 100), np.tile([102.0, 106], 100)
    >>> ratio, money = person_gaps(share, price, np.ones(200), np.arange(200) // 2)
    >>> print(ratio.value.round(3), money.value.round(2))
    [1.016 1.1  ] [ 1.67 10.  ]
    """
    moments = (weight, weight * share, weight * share**2, weight * price, weight * share * price)
    sums = [totals(block, values, BLOCKS) for values in moments]

    def means(w: Floats, b: Floats, bb: Floats, y: Floats, by: Floats) -> tuple[Floats, Floats]:
        slope = (w * by - b * y) / (w * bb - b**2)
        intercept = (y - slope * b) / w
        return np.stack([by / b, intercept + slope], 1), np.stack([(y - by) / (w - b), intercept], 1)

    blocks = np.count_nonzero(sums[0])
    # A line that falls below nil at either end has no logarithm, and so gives no ratio.
    ratio = jackknife(lambda *s: np.subtract(*np.log(means(*s))), *sums, blocks=blocks).through(np.exp)
    return ratio, jackknife(lambda *s: np.subtract(*means(*s)), *sums, blocks=blocks)
