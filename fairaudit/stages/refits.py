"""Corrections that fit the model again: reweighted, without the proxies, and orthogonal to the attributes."""

from collections.abc import Sequence

import numpy as np

from fairaudit.models.cells import Cells
from fairaudit.models.learner import fit_learner
from fairaudit.models.prices import Price
from fairaudit.models.tariff import Correction
from fairaudit.portfolio.book import Portfolio
from fairaudit.portfolio.design import Design
from fairaudit.portfolio.grouping import Groups, joint_levels
from fairaudit.results.records import Evidence, NotTested, gather, table
from fairaudit.stats.arrays import Floats, cross, totals
from fairaudit.stats.ranks import gini

STAGE = "correction"
METHODS = ("reweighted", "without_proxies", "orthogonal")
HEAVIEST = 20.0  # a weight is clipped here, so that a few unusual policies do not set the price


def refits(
    portfolio: Portfolio,
    design: Design,
    corrected: list[Groups],
    price: Price,
    cells: Cells | None,
    red: set[str],
) -> tuple[dict[str, Correction], Evidence]:
    """`red` holds the factors found red."""
    if not design.blind:
        return {}, Evidence(checks=tuple(NotTested(STAGE, method, "no_factors") for method in METHODS))
    exposure, losses = portfolio.exposure, price.losses
    claims, volume = (losses.capped, losses.volume) if losses else (price.values * exposure, exposure)
    total = float(exposure @ price.values)

    def refit(factors: Sequence[str], importance: Floats | None = None) -> Correction:
        learner, fitted = fit_learner(design, factors, claims, volume, 1.0, importance)
        scale = total / float(exposure @ fitted)
        return Correction(fitted * scale, learner.drift, learner.scaled(scale))

    corrections, parts = {}, []
    if cells:
        chance = cells.propensity.take(cross(cells.cell, cells.joint, len(cells.shares)))
        weights = cells.shares.take(cells.joint) / chance
        corrections["reweighted"] = refit(design.blind, np.minimum(weights, HEAVIEST))
        parts.append(_weights(exposure, weights))
    else:
        parts.append(Evidence(checks=(NotTested(STAGE, "reweighted", "no_identified_attribute"),)))
    kept = [name for name in design.blind if name not in red]
    if kept and len(kept) < len(design.blind):
        corrections["without_proxies"] = refit(kept)
        parts.append(Evidence(facts={"dropped_factors": [name for name in design.blind if name in red]}))
    else:
        parts.append(
            Evidence(checks=(NotTested(STAGE, "without_proxies", "no_red_factor" if kept else "all_red"),))
        )

    # The log price is a sum over the factors, so taking the groups' means out of it takes them out of each.
    plain, (joint, _) = refit(design.blind).price, joint_levels([groups.attribute for groups in corrected])
    log_price = np.log(plain)
    means = totals(joint, exposure * log_price) / totals(joint, exposure)
    projected = plain * np.exp(exposure @ log_price / exposure.sum() - means).take(joint)
    reached = float(exposure @ projected)
    corrections["orthogonal"] = Correction(projected * total / reached, reached / total)
    if losses:
        held = losses.held_out(portfolio)
        parts.append(Evidence(facts={"plain_refit_gini": gini(plain, held.volume, held.actual)}))
    return corrections, gather(parts)


def _weights(exposure: Floats, weights: Floats) -> Evidence:
    used = exposure * np.minimum(weights, HEAVIEST)
    row = table(
        effective_share=used.sum() ** 2 / (used @ used) / (exposure.sum() ** 2 / (exposure @ exposure)),
        effective_rows=used.sum() ** 2 / (used @ used),
        clipped_at=HEAVIEST,
        clipped_share=exposure @ (weights > HEAVIEST) / exposure.sum(),
    )
    return Evidence({"reweighting": row})
