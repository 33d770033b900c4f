"""Each factor's contribution to the log of the audited price.

A contribution has two parts: a table by level, which is applied to every row, and what the factor's
SHAP values add to that on a sample. The tables carry most of it, so little sampling error is left.
In an additive model a factor's SHAP value is its table, centred (Lundberg and Lee, 2017).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fairaudit.experience.groups import Groups
from fairaudit.fitting.boosting import BOOSTING_ROWS, WIDEST, boost, booster, features
from fairaudit.fitting.design import Design
from fairaudit.models.explain import checked_contributions
from fairaudit.models.interface import Model, Scored
from fairaudit.portfolio.book import Portfolio
from fairaudit.portfolio.encode import make_factor
from fairaudit.stats.additive import fit_additive
from fairaudit.stats.arrays import Codes, Floats, divide
from fairaudit.stats.estimate import ROUNDING

PERIOD = " period"  # stands among the factors, whose names have no leading space
# At this R² the tables leave 7% of the log price's deviation, and trees are not worth fitting. Nor are
# trees that explain no more than that worth their SHAP values.
ADDITIVE_ENOUGH = 0.995
SURROGATE_SHAP_ROWS = 5_000
FEWEST_SHAP_ROWS = 50  # for each group, however many groups share the sample
# Odds of a reliability of 0.9. A factor that tells so much of a missing input may be blamed in its place,
# and an attribute that tells so much of all that the factors leave is itself the input.
SAME_THING = 9
BORROWING = 2  # a margin, since a factor may go with the attribute by more than the missing input
# A table is kept if its deviation passes NOISE_ERRORS standard errors of the mean residual, which noise in
# a factor of under 17 levels does not reach on average, and SMALLEST_TABLE, a penny in £100.
NOISE_ERRORS, SMALLEST_TABLE = 4, 1e-4


@dataclass(frozen=True)
class Explanation:
    tables: Mapping[str, tuple[Codes, Floats]]  # a column's codes over the book, and each level's effect
    fidelity: float | None  # the surrogate's R² on the log price; None where the model explains itself
    rows: Codes = field(default_factory=lambda: np.zeros(0, np.intp))
    weight: Floats = field(default_factory=lambda: np.zeros(0))  # exposure, over the sampling rate
    residuals: Mapping[str, Floats] = field(default_factory=dict)
    direct: tuple[str, ...] = ()  # attributes that a price column follows even at equal factors
    # For a factor: the multiple of such an attribute's own part that it may owe to an input that is missing.
    borrowed: Mapping[str, float] = field(default_factory=dict)

    def contribution(self, name: str, rows: Codes) -> Floats:
        """The factor's table plus its SHAP residual, at `rows`: the sampled ones, if there are any.

        >>> cover = np.array([0, 1, 1]), np.array([-0.2, 0.1])
        >>> Explanation({"cover": cover}, fidelity=1.0).contribution("cover", np.arange(3))
        array([-0.2,  0.1,  0.1])
        """
        codes, effect = self.tables.get(name, (None, None))
        table = np.zeros(len(rows)) if codes is None or effect is None else effect.take(codes[rows])
        return table + self.residuals.get(name, 0)


def stratified_rows(portfolio: Portfolio, groups: list[Groups], count: int) -> tuple[Codes, Floats]:
    """About `count` rows, half of them shared evenly between the groups, and their weights."""
    limit = np.full(
        portfolio.rows, min(count if count >= portfolio.rows else count // 2, portfolio.rows), np.int32
    )
    each = max(count // 2 // max(sum(g.size for g in groups), 1), FEWEST_SHAP_ROWS)
    for g in groups:
        # The rows are in random order, so a rare group is covered by reading further down the book.
        depth = np.minimum(each * portfolio.rows / np.maximum(g.policies, 1), portfolio.rows).astype(np.int32)
        np.maximum(limit, depth.take(g.codes), out=limit)
    rows = np.flatnonzero(np.arange(portfolio.rows, dtype=np.int32) < limit)
    return rows, portfolio.exposure[rows] * portfolio.rows / limit[rows]


def _tables(
    columns: Mapping[str, Codes], shapes: list[tuple[int, bool]], y: Floats, weight: Floats
) -> tuple[dict[str, Floats], Floats, float]:
    """Effects by level, the residuals, and their variance allowing for the levels fitted."""
    matrix = np.array([codes[: len(y)] for codes in columns.values()], np.int32)
    fit, freedom = fit_additive(matrix, shapes, y, weight, "normal")
    residual = y - fit.predict(matrix)
    variance = weight @ residual**2 / weight.sum() / max(1 - freedom / len(y), 0.02)
    return dict(zip(columns, fit.effects, strict=True)), residual, float(variance)


def _own_contributions(
    portfolio: Portfolio, groups: list[Groups], model: Model
) -> tuple[Codes, Floats, dict[str, Floats]] | None:
    """Some rows, their weights and the model's own SHAP values, if it has any that add up to its price."""
    if not model.explain_rows:
        return None
    rows, sample_weight = stratified_rows(portfolio, groups, model.explain_rows)
    shap = checked_contributions(model, portfolio.frame[rows])
    return None if shap is None else (rows, sample_weight, shap)


def explain_price(
    portfolio: Portfolio,
    design: Design,
    groups: list[Groups],
    audited: Scored,
    followed: Sequence[str] = (),
    part_of: Floats | None = None,
) -> Explanation:
    """`followed` names the attributes by which the price differs at equal factors.

    A loading is `part_of` a premium, and needs explaining only as closely as the premium would.
    """
    columns, shapes, weight = dict(design.codes), list(design.shapes.values()), design.weight
    own = _own_contributions(portfolio, groups, audited.model)
    if portfolio.period and not own:
        # Rates that rise over the years would otherwise be put down to whatever grew with them.
        columns[PERIOD] = portfolio.period.codes
        shapes.append((portfolio.period.coding.size, True))
    log_price = np.log(audited.price[: design.rows])
    effects, residual, unexplained = _tables(columns, shapes, log_price, weight)
    if own:
        rows, sample_weight, shap = own
        tables = {name: (columns[name], effects[name]) for name in shap if name in columns}
        extra = {
            name: s - (effects[name].take(columns[name][rows]) if name in columns else 0)
            for name, s in shap.items()
        }
        return Explanation(tables, None, rows, sample_weight, extra)

    read = [name for name in audited.model.inputs if name in portfolio.attributes]
    # A price that uses an attribute outright would otherwise be blamed on that attribute's proxies.
    direct = tuple(name for name in dict.fromkeys([*followed, *read]) if name not in columns)
    for name in direct:
        attribute = portfolio.attributes[name]
        # A price can follow a share or an age within its bands.
        fine = None if attribute.values is None else make_factor(portfolio.frame[name])
        columns[name] = fine.codes if fine else attribute.codes
        shapes.append((fine.coding.size, True) if fine else (attribute.size, False))
    if direct:
        more, residual, unexplained = _tables(columns, shapes, residual, weight)
        effects = {name: effect + effects.get(name, 0) for name, effect in more.items()}
    variance = float(np.cov(log_price, aweights=weight, ddof=0))
    # What the fit leaves in a factor that the price ignores is noise, which a scale-free score would rank.
    floor = max(SMALLEST_TABLE, NOISE_ERRORS * np.sqrt(unexplained / design.rows))
    sizes = {name: _spread(columns[name], e) for name, e in effects.items()}
    tables = {name: (columns[name], effect) for name, effect in effects.items() if sizes[name] > floor}
    fidelity = 1 - float(divide(unexplained, variance, 0)) if variance > ROUNDING**2 else 1.0
    whole = variance if part_of is None else max(variance, np.log(part_of[: design.rows]).var())
    if (1 - fidelity) * variance <= (1 - ADDITIVE_ENOUGH) * whole:
        return _with_borrowing(Explanation(tables, fidelity, direct=direct), variance)

    def matrix(rows: slice | Codes) -> Floats:
        built = features([codes[rows] for codes in columns.values()], shapes)
        for j, name in enumerate(columns):
            if shapes[j][0] > WIDEST:
                built[:, j] = effects[name].take(columns[name][rows])
        return built

    first = slice(min(design.rows, BOOSTING_ROWS))
    nominal = [j for j, (size, ordered) in enumerate(shapes) if size <= WIDEST and not ordered]
    sample, check = matrix(first), np.flatnonzero(design.unit[first] % 4 == 0)
    trees = boost(sample, nominal, residual[first], weight[first], np.zeros(len(sample)), check, "regression")
    left = residual[check] - (booster(trees).predict(sample[check], num_threads=1) if trees else 0)
    missed = float(divide(weight[check] @ left**2, weight[check] @ residual[check] ** 2, 1))
    if trees is None or (1 - fidelity) * (1 - missed) * variance <= (1 - ADDITIVE_ENOUGH) * whole:
        return _with_borrowing(Explanation(tables, max(fidelity, 0), direct=direct), variance)
    fidelity = 1 - (1 - fidelity) * missed
    rows, sample_weight = stratified_rows(portfolio, groups, SURROGATE_SHAP_ROWS)
    values = np.asarray(booster(trees).predict(matrix(rows), pred_contrib=True, num_threads=1)).T[:-1]
    shap = dict(zip(columns, values, strict=True))
    return _with_borrowing(Explanation(tables, max(fidelity, 0), rows, sample_weight, shap, direct), variance)


def _with_borrowing(explanation: Explanation, variance: float) -> Explanation:
    """How much of each factor's part of a gap may be that of an input that is missing.

    Suppose that the price follows an unlisted input, of which an unpriced factor is a noisy measure with
    reliability r (Fuller, 1987). The fit gives the factor r of the input's gap and of its variance, and
    leaves 1 - r of each to the attribute and the residual. So the factor has borrowed the attribute's own
    part, times the variance of its table over the residual's.
    """
    if not explanation.direct or explanation.fidelity is None:
        return explanation
    left, tables = (1 - explanation.fidelity) * variance, explanation.tables
    odds = {name: float(divide(_spread(*table) ** 2, left, np.inf)) for name, table in tables.items()}
    if sum(odds.get(name, 0) for name in explanation.direct) > SAME_THING:
        return explanation
    borrowed = {n: BORROWING * r for n, r in odds.items() if r <= SAME_THING and n not in explanation.direct}
    return replace(explanation, borrowed=borrowed)


def _spread(codes: Codes, effect: Floats) -> float:
    return float(effect.take(codes[:20_000]).std())
