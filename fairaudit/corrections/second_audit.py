"""Each alternative price put through the audit again: what it costs, whom it moves and what it leaves."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from fairaudit.corrections.impact import UNMOVED, Impact
from fairaudit.corrections.rating_basis import Adjustments
from fairaudit.experience.groups import Groups
from fairaudit.experience.losses import calibrations
from fairaudit.experience.prices import Price
from fairaudit.fitting.best_estimate import BestEstimate
from fairaudit.fitting.loss_distribution import LossDistribution
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.records import SMALLEST_CELL, Evidence, gather, table
from fairaudit.stats.arrays import Codes, Floats, divide, totals
from fairaudit.stats.blends import WORKERS
from fairaudit.stats.ranks import band, band_edges, group_unfairness, poisson_deviance


class Alternative(NamedTuple):
    price: Floats
    balance: float
    needs_protected: bool
    adjustments: Adjustments | None = None  # where it is a table already


def second_audit(
    portfolio: Portfolio,
    attributes: list[Groups],
    audited: Price,
    alternatives: Mapping[str, Alternative],
    estimate: BestEstimate | None,
    distribution: LossDistribution | None,
) -> Evidence:
    exposure, impact = portfolio.exposure, Impact(portfolio, audited)
    held = impact.held

    def audit(method: str) -> Evidence:
        price, balance, needs_protected, _ = alternatives[method]
        change = price - audited.values
        side = (change > UNMOVED * audited.values).view(np.uint8) + (change >= -UNMOVED * audited.values)
        change *= exposure
        deciles = band(price, band_edges(price, exposure, 10))
        parts, compared, mean_prices = [], [], {}
        for groups in attributes:
            means, ratio = groups.ratio(price)
            mean_prices[groups.name] = means
            if groups.attribute.corrected:
                compared.append(means[groups.sizeable])
            columns = {"mean_price": means, **ratio.columns("price_ratio"), **_winners(groups, side, change)}
            checks = []
            if audited.losses:
                overall, by_band = calibrations(portfolio, audited.losses, price, groups, deciles)
                columns |= overall.estimate.columns("relative_ae")
                checks = [overall.measurement("calibration", method)]
                checks.append(by_band.measurement("multicalibration", method))
            parts.append(
                Evidence({"correction_groups": groups.table(method=method, **columns)}, checks=tuple(checks))
            )
        left = (
            _left(estimate, distribution, method, price, mean_prices)
            if estimate and distribution
            else Evidence()
        )
        effects = left.tables.get("correction_sensitivity")
        deviance = poisson_deviance(held.actual, price * held.volume) / held.volume.sum() if held else np.nan
        row = table(
            method=method,
            balance=balance,
            **impact.accuracy(price),
            deviance=deviance,
            needs_protected=needs_protected,
            group_unfairness=float(group_unfairness(compared)),
            proxy_effect=np.nan if effects is None else abs(effects["proxy_effect"].to_numpy()).max(),
            sensitivity=np.nan if effects is None else effects["sensitivity"].sum(),
            **impact.moves(price),
        )
        return gather([Evidence({"corrections": row}), left, *parts])

    with ThreadPoolExecutor(WORKERS) as pool:
        return gather(pool.map(audit, alternatives))


def _winners(groups: Groups, side: Codes, change: Floats) -> dict[str, Floats]:
    cell = 3 * groups.codes.astype(np.uint16) + side
    mass, money = (totals(cell, values, 3 * groups.size).reshape(-1, 3) for values in (groups.weight, change))
    shares = mass / mass.sum(axis=1, keepdims=True)
    means = np.where(shares * groups.policies[:, None] >= SMALLEST_CELL, divide(money, mass), np.nan)
    return {
        "mean_change": money.sum(axis=1) / mass.sum(axis=1),
        "winners": shares[:, 0],
        "mean_saving": -means[:, 0],
        "losers": shares[:, 2],
        "mean_rise": means[:, 2],
    }


def _left(
    estimate: BestEstimate,
    distribution: LossDistribution,
    method: str,
    price: Floats,
    means: Mapping[str, Floats],
) -> Evidence:
    """The proxy effect and the sensitivity that a price still passes on."""
    products, parts = estimate.products(price), []
    for i, groups in enumerate(estimate.cells.groups):
        passed = estimate.pass_through(products, i)
        effects = (passed * estimate.group_means(i, estimate.proxying(i)) / means[groups.name])[groups.judged]
        row = table(
            method=method,
            attribute=groups.name,
            pass_through=passed,
            proxy_effect=effects[abs(effects).argmax()] if len(effects) else 0.0,
            sensitivity=passed
            * estimate.cells.base_total
            @ abs(distribution.sensitivity[:, i])
            / groups.weight.sum(),
        )
        parts.append(Evidence({"correction_sensitivity": row}))
    return gather(parts)
