"""How far each price owes to an attribute: outright, and through the factors that stand in for it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.checks.book import AuditedBook
from fairaudit.experience.groups import Groups, count_policies
from fairaudit.experience.prices import Price
from fairaudit.fitting.best_estimate import BestEstimate, fit_best_estimate
from fairaudit.fitting.blind import Base
from fairaudit.fitting.cells import Cells, build_cells
from fairaudit.fitting.design import Design
from fairaudit.fitting.effect_regression import PRICE
from fairaudit.fitting.effect_shape import find_modifiers
from fairaudit.fitting.loss_distribution import LossDistribution, loss_distribution
from fairaudit.fitting.propensity import Predictability, Propensity, unexplained_gap, with_price
from fairaudit.models.interface import Scored
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.codes import Reason
from fairaudit.results.records import Evidence, Measurement, NotTested, gather, table, untested
from fairaudit.stats.arrays import Codes, Floats, divide, totals
from fairaudit.stats.blends import lipschitz
from fairaudit.stats.direct_effect import demographic_unfairness, proxy_discrimination
from fairaudit.stats.estimate import Estimate
from fairaudit.stats.ranks import band, band_edges, quantiles

# With fewer, the log of even a frequency's direct effect has a 95% interval wider than ±0.9.
FEWEST_CLAIMS = 20


@dataclass(frozen=True)
class Sensitivity:
    """The fit for the attributes that are to be corrected; None as far as the book did not allow it."""

    evidence: Evidence
    cells: Cells | None = None
    estimate: BestEstimate | None = None
    distribution: LossDistribution | None = None
    reason: Reason = Reason.no_identified_attribute

    @property
    def columns(self) -> dict[str, Floats]:
        return self.distribution.by_policy(self.estimate) if self.estimate and self.distribution else {}


def lack_of_claims(price: Price) -> Reason | None:
    if price.losses is None:
        return Reason.no_claims
    return Reason.few_claims if np.count_nonzero(price.losses.actual > 0) < FEWEST_CLAIMS else None


def why_not(book: AuditedBook) -> Iterator[NotTested]:
    price, blind, model = book.audited, book.design.blind, book.scored[book.audited.name]
    for groups in book.attributes:
        reason = Reason.rated if groups.name in blind else lack_of_claims(price)
        if reason := reason if set(blind) - {groups.name} else Reason.no_factors:
            yield NotTested("proxy_effect", reason, groups.name, price.name)
    for groups in book.corrected:
        if groups.name not in model.flips:
            reason = Reason.blind_model if model.model.explain_rows else Reason.column_not_flipped
            yield NotTested("flip", reason, groups.name, price.name)


def sensitivity(book: AuditedBook, base: Base, predictability: Mapping[str, Predictability]) -> Sensitivity:
    price, rng = book.audited, book.generator("sensitivity")
    parts, identified = [untested(*(c for c in why_not(book) if c.check == "proxy_effect"))], []
    for groups in book.attributes:
        found = predictability.get(groups.name)
        parts.append(_overlap(groups, price, found))
        if found and found.identified:
            identified.append(groups)
        else:
            parts.append(untested(NotTested("proxy_effect", Reason.not_identified, groups.name, price.name)))

    def analyse(together: list[Groups]) -> Sensitivity:
        return _analyse(book, base, together, [predictability[g.name].propensity for g in together], rng)

    corrected = [groups for groups in identified if groups.attribute.corrected]
    main = analyse(corrected) if corrected else Sensitivity(Evidence())
    parts += [main.evidence, *(analyse([g]).evidence for g in identified if not g.attribute.corrected)]
    return replace(main, evidence=gather(parts))


def _analyse(
    book: AuditedBook,
    base: Base,
    together: list[Groups],
    propensities: list[Propensity],
    rng: np.random.Generator,
) -> Sensitivity:
    """The best estimate for attributes that are fitted together, and all that follows from it."""
    design, price, lack = book.design, book.audited, lack_of_claims(book.audited)
    losses = None if lack else price.losses
    propensities = [with_price(design, g, p, base.price) for g, p in zip(together, propensities, strict=True)]
    pairs = list(zip(together, propensities, strict=True))
    modifiers = [find_modifiers(design, g, p, base.price, losses) if losses else [] for g, p in pairs]
    cells = build_cells(design, together, propensities, modifiers, base.price)
    if cells is None or losses is None:
        reason = lack or Reason.many_combinations
        skipped = (NotTested("proxy_effect", reason, g.name, price.name) for g in together)
        return Sensitivity(untested(*skipped), cells, reason=reason)
    estimate, each = fit_best_estimate(cells, losses), range(len(together))
    distribution = loss_distribution(estimate, losses, book.spec.sensitivity.principle)
    measured = [
        *(_effects(estimate, distribution, i, price, rng) for i in each),
        *(_by_segment(book.portfolio, estimate, distribution, i) for i in each),
        *(_discrimination(design, estimate, i, price) for i in each),
        *(_by_group(g, unexplained_gap=unexplained_gap(design, g, p, price.values)) for g, p in pairs),
    ]
    return Sensitivity(gather(measured), cells, estimate, distribution)


def _figures(attribute: str, **figures: float) -> Evidence:
    """Rows of the sensitivity table that belong to no one group."""
    unset = {"group": None, "policies": None, "low": np.nan, "high": np.nan}
    rows = table(attribute=attribute, measure=list(figures), value=np.array(list(figures.values())), **unset)
    return Evidence(
        {"sensitivity": rows.select("attribute", "measure", "group", "policies", "value", "low", "high")}
    )


def _by_group(groups: Groups, **figures: Estimate) -> Evidence:
    return gather(
        Evidence({"sensitivity": groups.table(measure=m, **e.columns())}) for m, e in figures.items()
    )


def _overlap(groups: Groups, price: Price, found: Predictability | None) -> Evidence:
    figures = {"uf": demographic_unfairness(price.values, groups.weight, groups.codes)}
    if found is None:
        return _figures(groups.name, **figures)
    figures |= {"propensity_r2": float(found.r2.value[0]), "without_overlap": found.without_overlap}
    own = Estimate(found.own_propensity, *np.full((3, groups.size), np.nan))
    return gather([_figures(groups.name, **figures), _by_group(groups, mean_propensity=own)])


def _effects(
    estimate: BestEstimate, distribution: LossDistribution, i: int, price: Price, rng: np.random.Generator
) -> Evidence:
    groups, products = estimate.cells.groups[i], estimate.products(price.values)
    money, means = estimate.effect_in_money(i, products, rng), groups.means(price.values)
    effect = money.through(lambda amount: amount / means)
    gateaux = estimate.group_error(i, estimate.group_means(i, distribution.sensitivity[:, i]))
    total, direct = estimate.cells.base_total, estimate.direct[i]
    overall = _figures(
        groups.name,
        pass_through=estimate.pass_through(products, i),
        mean_absolute_sensitivity=total @ abs(distribution.sensitivity[:, i]) / groups.weight.sum(),
        risk_premium=total @ distribution.premium / groups.weight.sum(),
        varies_with_price=float(estimate.kept[i][PRICE]),
        varies_with_factors=float(estimate.kept[i][PRICE + 1 :].any()),
    )
    by_group = _by_group(
        groups, direct_effect=direct, proxy_effect=effect, proxy_money=money, sensitivity=gateaux
    )
    checks = (
        groups.measurement("proxy_effect", price.name, groups.judged, effect, money=money.value),
        groups.measurement("direct_effect", price.name, groups.compared, direct),
    )
    return gather([overall, by_group, Evidence(checks=checks)])


def _by_segment(
    portfolio: Portfolio, estimate: BestEstimate, distribution: LossDistribution, i: int
) -> Evidence:
    cells, exposure = estimate.cells, portfolio.exposure
    money = cells.base * distribution.sensitivity[:, i].take(cells.cell)
    fifths = band(cells.base, band_edges(cells.base, exposure, 5))
    segments = {"price_band": (fifths, tuple(str(k + 1) for k in range(fifths.max() + 1)))}
    segments |= {n: (f.codes, f.coding.labels) for n, f in portfolio.segments.items()}
    parts = []
    for name, (codes, labels) in segments.items():
        mass, policies = totals(codes, exposure, len(labels)), count_policies(portfolio, codes, len(labels))
        rows = table(
            attribute=cells.groups[i].name,
            segment=name,
            level=labels,
            policies=policies,
            mean=divide(totals(codes, exposure * money, len(labels)), mass),
            mean_absolute=divide(totals(codes, exposure * abs(money), len(labels)), mass),
        )
        parts.append(Evidence({"sensitivity_segments": rows.filter(policies > 0)}))
    low, high = quantiles(money, exposure, np.array([0.05, 0.95]))
    return gather([*parts, _figures(cells.groups[i].name, sensitivity_p5=low, sensitivity_p95=high)])


def _discrimination(design: Design, estimate: BestEstimate, i: int, price: Price) -> Evidence:
    """PD from the whole book, and its residual's variance shared out by factor on the fitting sample."""
    cells, weight = estimate.cells, estimate.cells.groups[i].weight
    cost = estimate.relativities[i] * estimate.others[i].sum(axis=1, keepdims=True)
    mixed = cells.sums(cells.base * price.values) @ cost
    moments = np.block(
        [[cost.T * estimate.base_squares @ cost, mixed[:, None]], [mixed, weight @ price.values**2]]
    )
    means = np.r_[cells.base_total @ cost, weight @ price.values] / weight.sum()
    covariance = moments / weight.sum() - np.outer(means, means)
    pd, v = proxy_discrimination(covariance * (covariance[-1, -1] > 1e-12 * means[-1] ** 2))
    first = slice(design.rows)
    residual = price.values[first] - cells.base[first] * (cost @ v).take(cells.cell[first])
    residual -= design.weight @ residual / design.weight.sum()
    shares = [_explained(design.codes[name][first], residual, design.weight) for name in design.codes]
    rows = table(attribute=cells.groups[i].name, factor=list(design.codes), pd=pd * np.array(shares))
    return gather([_figures(cells.groups[i].name, pd=pd), Evidence({"pd_attribution": rows})])


def _explained(codes: Codes, residual: Floats, weight: Floats) -> float:
    """The share of the residual's variance that lies between levels, beyond chance."""
    mass = totals(codes, weight)
    share = divide(divide(totals(codes, weight * residual) ** 2, mass, 0).sum(), weight @ residual**2, 0)
    return float(
        np.clip(1 - (1 - share) * len(codes) / max(len(codes) - int(np.count_nonzero(mass)), 1), 0, 1)
    )


def flip_test(book: AuditedBook, inferred: Scored) -> Evidence:
    """The exposure whose price moves when only the attribute does. `inferred` has the surrogate's flips."""
    audited, tolerance = book.scored[inferred.name], book.spec.pareto.tolerance
    skipped, parts = {c.attribute: c for c in why_not(book) if c.check == "flip"}, []
    for groups in book.corrected:
        if groups.name not in inferred.flips:
            parts.append(untested(skipped[groups.name]))
            continue
        low, high = inferred.flips[groups.name]
        move = np.maximum(np.log(high / audited.price), np.log(audited.price / low))
        share, moving = (groups.weight @ (move > least) / groups.weight.sum() for least in (tolerance, 1e-9))
        mean_move = groups.weight @ move / groups.weight.sum()
        parts.append(_figures(groups.name, flip_share=share, flip_any_share=moving, flip_mean_move=mean_move))
        if groups.name in audited.flips:
            # Any move at all is rating on the attribute, however far inside the tolerance.
            counted = Estimate(*np.array([[moving], [moving], [moving], [0.0]]))
            parts.append(Evidence(checks=(Measurement("flip", groups.name, audited.name, [""], counted),)))
        else:
            parts.append(untested(NotTested("flip", Reason.column_follows, groups.name, audited.name)))
    return gather(parts)


def individual_fairness(price: Price, neighbours: tuple[Codes, Codes, Floats] | None) -> Evidence:
    if neighbours is None:
        return Evidence()
    first, second, distance = neighbours
    median, high, most = (
        float(lipschitz(price.values[first], price.values[second], distance, level))
        for level in (0.5, 0.95, 1)
    )
    return Evidence({"lipschitz": table(pairs=len(first), median=median, p95=high, maximum=most)})
