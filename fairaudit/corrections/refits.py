"""Corrections that fit the price again: reweighted, without the proxies, and orthogonal to the attributes.

A refit's noise is as large as its correction, so none is used as a price. Each is a change: the audited
price times the corrected refit over a plain one, on the same folds and claims, in which most noise cancels.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

import numpy as np

from fairaudit.corrections.rating_basis import RatingBasis, Tabled
from fairaudit.corrections.table_fit import fit_adjustments
from fairaudit.corrections.tariff import Correction
from fairaudit.experience.groups import Groups, joint_levels
from fairaudit.experience.prices import Price
from fairaudit.fitting.cells import Cells
from fairaudit.fitting.design import Design
from fairaudit.fitting.learner import Learner, fit_learner, paid_counts
from fairaudit.results.codes import Reason
from fairaudit.results.records import Evidence, NotTested, gather, table, untested
from fairaudit.stats.arrays import Codes, Floats, cross, totals

GROUP = ""  # no column has this name, so the groups can take it as one more factor
HEAVIEST = 20.0  # a weight is clipped here, so that a few unusual policies do not set the price


def refits(
    basis: RatingBasis,
    design: Design,
    corrected: list[Groups],
    price: Price,
    cells: Cells | None,
    red: Collection[str],
) -> tuple[dict[str, Correction], Evidence]:
    """`red` holds the factors found red."""
    portfolio, losses = basis.portfolio, price.losses
    exposure = portfolio.exposure
    claims, volume = (losses.capped, losses.volume) if losses else (price.values * exposure, exposure)
    counts = paid_counts(portfolio, price.predicts) if losses else None
    # Two sets of trees never split alike, so their noise would not cancel.
    fit = partial(fit_learner, claims=claims, volume=volume, total=1.0, counts=counts, trees=False)
    plain, unexplained = fit(design, design.blind)
    np.divide(basis.price, unexplained, out=unexplained)
    total = float(exposure @ basis.price)

    corrections, parts = {}, []
    if cells:
        propensity = cells.propensity.take(cross(cells.cell, cells.joint, len(cells.shares)))
        weights = cells.shares.take(cells.joint) / propensity
        learner, changed = fit(design, design.blind, importance=np.minimum(weights, HEAVIEST))
        changed *= unexplained
        changed *= total / (exposure @ changed)
        corrections["reweighted"] = Correction(changed, learner.drift / plain.drift)
        parts.append(_weights(exposure, weights))
    else:
        parts.append(untested(NotTested("reweighted", Reason.no_identified_attribute)))
    dropped = [name for name in basis.factors if name in red]
    if 0 < len(dropped) < len(basis.factors):
        corrections["without_proxies"] = Correction.of(_without(basis, dropped, design.permitted))
        parts.append(Evidence(facts={"dropped_factors": dropped}))
    else:
        parts.append(
            untested(NotTested("without_proxies", Reason.all_red if dropped else Reason.no_red_factor))
        )
    joint, _ = joint_levels([groups.attribute for groups in corrected])
    corrections["orthogonal"] = _orthogonal(design, joint, fit, unexplained, exposure, total)
    return corrections, gather(parts)


def _without(basis: RatingBasis, dropped: list[str], permitted: Collection[str]) -> Tabled:
    """Those tables are made flat, and the others take up what they can of the difference.

    They are fitted to the audited price. The claims' noise would leave some of each dropped factor in.
    """
    changes, pairs = basis.weakened(dict.fromkeys(dropped, 0.0))
    flat = replace(basis, price=basis.changed(changes, pairs).price)
    for term in fit_adjustments(flat, basis.price, [*dropped, *permitted]).terms:
        name = term.axes[0].column
        changes[name] = changes.get(name, 0) + np.nan_to_num(np.log(term.relativities))
    return basis.changed(changes, pairs)


def _orthogonal(
    design: Design,
    joint: Codes,
    fit: Callable[..., tuple[Learner, Floats]],
    unexplained: Floats,
    exposure: Floats,
    total: float,
) -> Correction:
    """A fit on factors less their group means, by way of the Frisch-Waugh theorem.

    Such a fit has the coefficients of one that controls for the group. And the log price is a sum over
    the factors, so taking the groups' means out of it takes them out of each factor. `unexplained` is the
    audited price over its plain refit.
    """
    mass = totals(joint, exposure)
    aware = replace(
        design, codes={**design.codes, GROUP: joint}, shapes={**design.shapes, GROUP: (len(mass), False)}
    )
    learner, _ = fit(aware, (*design.blind, GROUP))
    alike = {**design.codes, GROUP: np.full_like(joint, mass.argmax())}
    price = learner.predict(alike, design.quoting_fold)
    price *= unexplained
    means = totals(joint, exposure * np.log(price)) / mass
    shift = np.exp(mass @ means / mass.sum() - means)
    balance = float(exposure @ (price * shift.take(joint)) / (exposure @ price))
    price *= shift.take(joint)
    price *= total / (exposure @ price)

    def flips() -> tuple[Floats, Floats]:
        common = price / shift.take(joint)
        return common * shift.min(), common * shift.max()

    return Correction(price, balance, flips)


def _weights(exposure: Floats, weights: Floats) -> Evidence:
    used = exposure * np.minimum(weights, HEAVIEST)
    row = table(
        effective_share=used.sum() ** 2 / (used @ used) / (exposure.sum() ** 2 / (exposure @ exposure)),
        effective_rows=used.sum() ** 2 / (used @ used),
        clipped_at=HEAVIEST,
        clipped_share=exposure @ (weights > HEAVIEST) / exposure.sum(),
    )
    return Evidence({"reweighting": row})
