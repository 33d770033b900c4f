"""Corrections that fit the model again: reweighted, without the proxies, and orthogonal to the attributes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fairaudit.corrections.tariff import Correction
from fairaudit.experience.groups import Groups, joint_levels
from fairaudit.experience.prices import Price
from fairaudit.fitting.cells import Cells
from fairaudit.fitting.design import Design
from fairaudit.fitting.learner import Learner, fit_learner, paid_counts
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.codes import Reason
from fairaudit.results.records import Evidence, NotTested, gather, table, untested
from fairaudit.stats.arrays import Codes, Floats, cross, totals
from fairaudit.stats.ranks import gini

GROUP = ""  # no column has this name, so the groups can take it as one more factor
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
    exposure, losses = portfolio.exposure, price.losses
    claims, volume = (losses.capped, losses.volume) if losses else (price.values * exposure, exposure)
    total, counts = float(exposure @ price.values), paid_counts(portfolio, price.predicts) if losses else None
    fit = partial(fit_learner, claims=claims, volume=volume, total=1.0, counts=counts)

    def refit(factors: Sequence[str], importance: Floats | None = None) -> Correction:
        learner, fitted = fit(design, factors, importance=importance)
        scale = total / float(exposure @ fitted)
        return Correction(fitted * scale, learner.drift)

    corrections, parts = {}, []
    if cells:
        propensity = cells.propensity.take(cross(cells.cell, cells.joint, len(cells.shares)))
        weights = cells.shares.take(cells.joint) / propensity
        corrections["reweighted"] = refit(design.blind, np.minimum(weights, HEAVIEST))
        parts.append(_weights(exposure, weights))
    else:
        parts.append(untested(NotTested("reweighted", Reason.no_identified_attribute)))
    kept = [name for name in design.blind if name not in red]
    if kept and len(kept) < len(design.blind):
        corrections["without_proxies"] = refit(kept)
        parts.append(Evidence(facts={"dropped_factors": [name for name in design.blind if name in red]}))
    else:
        parts.append(untested(NotTested("without_proxies", Reason.no_red_factor if kept else Reason.all_red)))

    joint, _ = joint_levels([groups.attribute for groups in corrected])
    corrections["orthogonal"] = _orthogonal(design, joint, fit, exposure, total)
    if losses:
        held, plain = losses.held_out(portfolio), refit(design.blind).price
        parts.append(Evidence(facts={"plain_refit_gini": gini(plain, held.volume, held.actual)}))
    return corrections, gather(parts)


def _orthogonal(
    design: Design, joint: Codes, fit: Callable[..., tuple[Learner, Floats]], exposure: Floats, total: float
) -> Correction:
    """A fit on factors less their group means, by way of the Frisch-Waugh theorem.

    Such a fit has the coefficients of one that controls for the group. And the log price is a sum over
    the factors, so taking the groups' means out of it takes them out of each factor.
    """
    mass = totals(joint, exposure)
    aware = replace(
        design, codes={**design.codes, GROUP: joint}, shapes={**design.shapes, GROUP: (len(mass), False)}
    )
    learner, _ = fit(aware, (*design.blind, GROUP))
    alike = {**design.codes, GROUP: np.full_like(joint, mass.argmax())}
    price = learner.predict(alike, design.quoting_fold)
    means = totals(joint, exposure * np.log(price)) / mass
    shift = np.exp(mass @ means / mass.sum() - means)
    balance = float(exposure @ (price * shift.take(joint)) / (exposure @ price))
    price *= total / (exposure @ price) / balance
    return Correction(
        price * shift.take(joint), balance, flips=lambda: (price * shift.min(), price * shift.max())
    )


def _weights(exposure: Floats, weights: Floats) -> Evidence:
    used = exposure * np.minimum(weights, HEAVIEST)
    row = table(
        effective_share=used.sum() ** 2 / (used @ used) / (exposure.sum() ** 2 / (exposure @ exposure)),
        effective_rows=used.sum() ** 2 / (used @ used),
        clipped_at=HEAVIEST,
        clipped_share=exposure @ (weights > HEAVIEST) / exposure.sum(),
    )
    return Evidence({"reweighting": row})
