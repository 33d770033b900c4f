"""Corrections that adjust each group's price outright. They need the attribute to quote."""

import numpy as np

from fairaudit.corrections.tariff import Correction
from fairaudit.experience.groups import Groups, joint_levels
from fairaudit.experience.losses import Losses
from fairaudit.experience.prices import Price
from fairaudit.fitting.design import FOLDS, Design
from fairaudit.results.records import Evidence
from fairaudit.stats.arrays import Codes, Floats, cross, divide, totals
from fairaudit.stats.ranks import band, band_edges
from fairaudit.stats.transport import barycentre_prices, barycentre_range

PRIOR_SPREAD = 0.1  # how far a cell's true A/E is taken to lie from 1, before its claims are seen


def adjustments(
    design: Design, corrected: list[Groups], price: Price
) -> tuple[dict[str, Correction], Evidence]:
    exposure, losses = corrected[0].weight, price.losses

    def balanced(adjusted: Floats) -> tuple[Floats, float]:
        balance = float(exposure @ adjusted / (exposure @ price.values))
        return adjusted / balance, balance

    joint, _ = joint_levels([groups.attribute for groups in corrected])
    moved, balance = balanced(barycentre_prices(price.values, exposure, joint))
    transport = Correction(moved, balance, flips=lambda: barycentre_range(price.values, moved, joint))
    if losses is None:
        return {"transport": transport}, Evidence()
    deciles = band(price.values, band_edges(price.values, exposure, 10))
    adjusted, ratios = _multicalibrated(design, corrected, price.values, deciles, losses)
    credible, drift = balanced(adjusted)

    def flips() -> tuple[Floats, Floats]:
        low, high = (np.prod([end(r, axis=2) for r in ratios], axis=0) / drift for end in (np.min, np.max))
        return price.values * low[design.fold, deciles], price.values * high[design.fold, deciles]

    return {"multicalibrated": Correction(credible, drift, flips=flips), "transport": transport}, Evidence()


def _multicalibrated(
    design: Design, corrected: list[Groups], price: Floats, deciles: Codes, losses: Losses
) -> tuple[Floats, list[Floats]]:
    """For each attribute in turn, the credibility-weighted A/E of group and decile in the other folds.

    Gives the price, and each attribute's ratios: folds x deciles x groups.
    """
    ratios = []
    for groups in corrected:
        size = 10 * groups.size
        cell = cross(design.fold, cross(deciles, groups.codes, groups.size), size)
        actual, expected = (
            totals(cell, v, FOLDS * size).reshape(FOLDS, -1) for v in (losses.capped, price * losses.volume)
        )
        actual, expected = np.maximum(actual.sum(axis=0) - actual, 0), expected.sum(axis=0) - expected
        expected *= divide(actual.sum(axis=1), expected.sum(axis=1), 0)[:, None]
        prior = losses.by_group(price, groups, capped=True).dispersion / PRIOR_SPREAD**2
        ratios.append(divide(actual + prior, expected + prior, 1).reshape(FOLDS, 10, -1))
        price = price * ratios[-1].take(cell)
    return price, ratios
