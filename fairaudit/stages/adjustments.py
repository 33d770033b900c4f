"""Corrections that adjust each group's price outright. They need the attribute to quote."""

import numpy as np

from fairaudit.models.prices import Price
from fairaudit.models.tariff import Correction
from fairaudit.portfolio.design import FOLDS, Design
from fairaudit.portfolio.grouping import Groups, joint_levels
from fairaudit.portfolio.losses import Losses
from fairaudit.results.records import Evidence, NotTested
from fairaudit.stats.arrays import Floats, cross, divide, totals
from fairaudit.stats.ranks import band, band_edges
from fairaudit.stats.transport import barycentre_prices

STAGE = "correction"
METHODS = ("multicalibrated", "transport")
PRIOR_SPREAD = 0.1  # how far a cell's true A/E is taken to lie from 1, before its claims are seen


def adjustments(
    design: Design, corrected: list[Groups], price: Price
) -> tuple[dict[str, Correction], Evidence]:
    exposure = corrected[0].weight

    def balanced(adjusted: Floats) -> Correction:
        balance = float(exposure @ adjusted / (exposure @ price.values))
        return Correction(adjusted / balance, balance)

    joint, _ = joint_levels([groups.attribute for groups in corrected])
    transport = {"transport": balanced(barycentre_prices(price.values, exposure, joint))}
    if price.losses is None:
        return transport, Evidence(checks=(NotTested(STAGE, "multicalibrated", "no_claims"),))
    credible = balanced(_multicalibrated(design, corrected, price.values, price.losses))
    return {"multicalibrated": credible, **transport}, Evidence()


def _multicalibrated(design: Design, corrected: list[Groups], price: Floats, losses: Losses) -> Floats:
    """For each attribute in turn, the credibility-weighted A/E of group and decile in the other folds."""
    deciles = band(price, band_edges(price, corrected[0].weight, 10))
    for groups in corrected:
        size = 10 * groups.size
        cell = cross(design.fold, cross(deciles, groups.codes, groups.size), size)
        actual, expected = (
            totals(cell, v, FOLDS * size).reshape(FOLDS, -1) for v in (losses.capped, price * losses.volume)
        )
        actual, expected = np.maximum(actual.sum(axis=0) - actual, 0), expected.sum(axis=0) - expected
        expected *= divide(actual.sum(axis=1), expected.sum(axis=1), 0)[:, None]
        prior = losses.by_group(price, groups, capped=True).dispersion / PRIOR_SPREAD**2
        price = price * divide(actual + prior, expected + prior, 1).take(cell)
    return price
