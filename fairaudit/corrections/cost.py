"""Corrections built on the best-estimate cost: the discrimination-free, marginal and KL prices."""

import numpy as np

from fairaudit.corrections.tariff import Correction
from fairaudit.fitting.best_estimate import BestEstimate
from fairaudit.fitting.loss_distribution import LossDistribution
from fairaudit.results.codes import Reason
from fairaudit.results.records import Evidence, NotTested, gather, table, untested
from fairaudit.spec.schema import CorrectionSpec
from fairaudit.stats.arrays import Floats, divide
from fairaudit.stats.direct_effect import rebalanced
from fairaudit.stats.distortion import Solution, kl_barycentre, kl_book, kl_cell, marginal_premium

CERTIFIED = 1e-6  # the largest residual and duality gap with which minimality is stated


def cost_corrections(
    estimate: BestEstimate, distribution: LossDistribution, settings: CorrectionSpec
) -> tuple[dict[str, Correction], Evidence]:
    cells = estimate.cells
    total = cells.base_total.sum()

    def balanced(relativity: Floats) -> Correction:
        reached = float(cells.base_total @ relativity)
        price = cells.base * (relativity * total / reached).take(cells.cell)
        return Correction(price, reached / float(cells.base_total @ distribution.premium))

    marginal = marginal_premium(distribution.premium, distribution.sensitivity)
    corrections = {
        "discrimination_free": _discrimination_free(estimate, settings),
        "marginal": balanced(marginal),
    }
    solutions = {
        "kl_cell": kl_cell(distribution.atoms),
        "kl_book": kl_book(distribution.atoms, distribution.exposure),
    }
    names = [groups.name for groups in cells.groups]
    priorities = np.array([settings.priorities.get(name, 0.0) for name in names])
    priorities = priorities / priorities.sum() if priorities.any() else np.full(len(names), 1 / len(names))
    parts = [Evidence(facts={"priorities": dict(zip(names, priorities.tolist(), strict=True))})]
    # Balance in each cell holds a price to U; balance over the book leaves it near A.
    like = {"kl_cell": estimate.unaware, "kl_book": estimate.fair}
    if len(names) > 1:
        solutions["kl_barycentre"] = kl_barycentre(distribution.atoms, priorities, distribution.exposure)
        like["kl_barycentre"] = priorities @ [estimate.prices(i)[1] for i in range(len(names))]
    else:
        parts.append(untested(NotTested("kl_barycentre", Reason.one_attribute)))
    for method, solution in solutions.items():
        premium = distribution.spread(solution.premium, like[method])
        corrections[method] = balanced(np.where(solution.solved[distribution.pool], premium, marginal))
        parts.append(_certificate(method, solution, distribution, names))
    return corrections, gather(parts)


def _discrimination_free(estimate: BestEstimate, settings: CorrectionSpec) -> Correction:
    cells, base = estimate.cells, estimate.cells.base_total
    total, years = base.sum(), cells.exposure.sum()
    relativity, flat = rebalanced(estimate.cost, cells.shares, base, years, total, settings.rebalance)
    scaled = cells.base * relativity.take(cells.cell)
    # A flat reduction could take a very small price below nil.
    return Correction(
        np.maximum(scaled + flat, scaled / 100) if flat else scaled, base @ estimate.fair / total
    )


def _certificate(
    method: str, solution: Solution, distribution: LossDistribution, attributes: list[str]
) -> Evidence:
    held = distribution.exposure > 0
    solved, weight = solution.solved & held, distribution.exposure * solution.solved
    residual, gap = (
        a[solved].max() if solved.any() else np.nan for a in (solution.residual, solution.duality_gap)
    )
    row = table(
        method=method,
        cells=int(held.sum()),
        unsolved_cells=int((held & ~solved).sum()),
        solved_share=weight.sum() / distribution.exposure.sum(),
        residual=residual,
        duality_gap=gap,
        certified=bool(max(residual, gap) < CERTIFIED),
        mean_kl=divide(weight @ solution.divergence, weight.sum()),
        mean_move=divide(weight @ abs(solution.premium - distribution.atoms.premium()), weight.sum()),
    )
    before, after = (
        divide(weight @ abs(s), weight.sum())
        for s in (distribution.atoms.sensitivity(), solution.sensitivity)
    )
    left = table(method=method, attribute=attributes, before=before, after=after)
    return Evidence({"kl_certificates": row, "kl_sensitivity": left})
