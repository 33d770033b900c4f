"""P(d|x): the probability of each group given the rating factors, calibrated and out of fold.

This is the propensity score (Rosenbaum and Rubin, 1983). Each group's log odds are a credibility-weighted
table for each factor, and for each set of factors that the screen finds.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from fairaudit.experience.groups import Groups
from fairaudit.fitting.design import FOLDS, LEVEL_ROWS, Design
from fairaudit.fitting.learner import by_fold
from fairaudit.portfolio.book import Attribute
from fairaudit.stats.additive import Additive, fit_additive
from fairaudit.stats.arrays import Codes, Floats, divide, totals
from fairaudit.stats.association import imbalance, r_squared
from fairaudit.stats.calibration import Calibration, calibrate
from fairaudit.stats.estimate import Estimate
from fairaudit.stats.interactions import Interaction, find_interactions
from fairaudit.stats.ranks import band, band_edges, quantiles

# At this R² the factors all but fix the group: its effect has ten times the variance that it would have
# with no proxy, and rests on the few policies that the fit gets wrong. The bands of a number lose their
# overlap sooner than the groups of a label do.
DETERMINED = {"category": 0.9, "bands": 0.8, "share": 0.8}
CERTAIN = 0.99  # a policy whose own group is this probable has next to no counterpart in another
# Shares have a long upper tail, so the top fifth is cut again at the book's 90th and 96th percentiles.
TAIL_CUTS = np.array([0.5, 0.8])
# The price joins the factors if it predicts a group beyond them by this many standard errors, and by as
# much as a quarter of the 1% at which a proxy effect is amber by default.
CLEAR_PRICE, MATERIAL_PRICE = 3, 0.0025
PRICE_BANDS = 50
SHARED_ROWS, FEWEST_ROWS = 600_000, 50_000


@dataclass(frozen=True)
class Tables:
    """Each group's score from the factors."""

    codes: Mapping[str, Codes]  # the factors, over the whole book
    interactions: Sequence[Interaction]
    fits: tuple[tuple[Additive, ...], ...]  # for each fold, each group against the rest (one for two groups)

    def terms(self, rows: slice) -> list[Codes]:
        columns = [codes[rows] for codes in self.codes.values()]
        return [*columns, *(each.cells(columns) for each in self.interactions)]

    def scores(self, rows: slice, fold: Codes | None) -> Floats:
        def score(k: int, terms: Sequence[Codes]) -> Floats:
            logits = np.array([fit.predict(terms) for fit in self.fits[k]])
            if len(logits) == 1:
                return np.vstack([-logits, logits]) / 2
            # This is SciPy's log_expit, in a third of its time.
            return np.asarray(np.minimum(logits, 0) - np.log1p(np.exp(-abs(logits))))

        return by_fold(score, self.terms(rows), None if fold is None else fold[rows])


@dataclass(frozen=True)
class Propensity:
    grades: Attribute  # what it predicts: the attribute's groups, or finer ones for a share
    group: Codes  # of each grade
    tables: Tables
    calibration: Calibration

    @property
    def factors(self) -> tuple[str, ...]:
        return tuple(self.tables.codes)

    def predict(self, rows: slice, fold: Codes | None) -> Floats:
        """Grades x rows."""
        return self.calibration.probabilities(self.tables.scores(rows, fold))

    def of_groups(self, of_grades: Floats) -> Floats:
        return np.add.reduceat(of_grades, np.unique(self.group, return_index=True)[1])


@dataclass(frozen=True)
class Predictability:
    """How well all the factors together tell one attribute."""

    propensity: Propensity
    r2: Estimate
    gains: Floats  # factors x factors: the R² that a pair's cross adds
    own_propensity: Floats  # each group's mean propensity for itself
    without_overlap: float  # the exposure share whose own group is CERTAIN
    identified: bool


def targets(attribute: Attribute, weight: Floats) -> tuple[Floats, Floats]:
    """What a proxy would predict, on the first rows; and their weights, nil where the group is unknown."""
    codes = attribute.codes[: len(weight)]
    known = [g for g in range(attribute.size) if g != attribute.unknown]
    weight = weight * (codes != attribute.unknown)
    if attribute.values is not None:
        return np.nan_to_num(attribute.values[None, : len(weight)]), weight
    return np.array([codes == g for g in (known[1:] if len(known) == 2 else known)], float), weight


def _graded(attribute: Attribute, weight: Floats) -> tuple[Attribute, Codes]:
    """The attribute with the top fifth of a share in three grades, and each grade's group."""
    group, top = np.arange(attribute.size), attribute.size - 1 - (attribute.unknown is not None)
    rows = np.flatnonzero(attribute.codes[: len(weight)] == top)
    if attribute.kind != "share" or attribute.values is None or not len(rows):
        return attribute, group
    edges = np.unique(quantiles(attribute.values[rows], weight[rows], TAIL_CUTS))
    edges = edges[edges < attribute.values[rows].max()]
    group = np.insert(group, top, [top] * len(edges))
    codes = np.where(attribute.codes > top, attribute.codes + len(edges), attribute.codes)
    codes += band(attribute.values, edges) * (attribute.codes == top)
    labels, unknown = tuple(attribute.labels[g] for g in group), attribute.unknown and len(group) - 1
    return replace(attribute, labels=labels, codes=codes, unknown=unknown), group


def _fit_tables(
    design: Design, factors: Sequence[str], grades: Attribute, rows: int
) -> tuple[Tables, Floats]:
    """Also gives the R² that each pair of factors adds."""
    weight, shapes = design.weight[:rows], [design.shapes[name] for name in factors]
    tables = Tables({name: design.codes[name] for name in factors}, (), ())
    interactions, gains = find_interactions(tables.terms(slice(rows)), shapes, *targets(grades, weight))
    tables, unit = replace(tables, interactions=interactions), design.unit[:rows] if design.shared else None
    terms = np.array(tables.terms(slice(rows)), np.int32)
    shapes += [(each.size, False) for each in interactions]

    def fit(fold: int) -> tuple[Additive, ...]:
        seen = weight * (design.fold[:rows] != fold)
        seen = seen if seen.any() else weight
        members = (grades.codes[:rows] == g for g in ([1] if grades.size == 2 else range(grades.size)))
        return tuple(fit_additive(terms, shapes, 1.0 * each, seen, "binomial", unit)[0] for each in members)

    with ThreadPoolExecutor(FOLDS) as pool:
        return replace(tables, fits=tuple(pool.map(fit, range(FOLDS)))), gains


def _fitting_rows(design: Design, groups: Groups) -> int:
    """Each group is a fit of its own, so many groups share out the rows, unless a wide factor needs them."""
    widest = max(design.shapes[name][0] for name in design.blind)
    return min(design.rows, max(SHARED_ROWS // groups.size, FEWEST_ROWS, LEVEL_ROWS * widest))


def fit_propensity(design: Design, groups: Groups) -> Predictability | None:
    """None where no factor is left to predict the attribute from."""
    factors = [name for name in design.blind if name != groups.name]
    if not factors:
        return None
    rows = _fitting_rows(design, groups)
    weight, block, group = design.weight[:rows], groups.block[:rows], groups.codes[:rows]
    grades, group_of_grade = _graded(groups.attribute, design.weight)
    tables, gains = _fit_tables(design, factors, grades, rows)
    scores, grade = tables.scores(slice(rows), design.fold), grades.codes[:rows]
    calibration = calibrate(scores, grade, weight, design.unit[:rows])
    propensity = Propensity(grades, group_of_grade, tables, calibration)
    probability, (wanted, known) = calibration.probabilities(scores), targets(grades, weight)

    mass = totals(grade, known, grades.size)
    means = np.array([divide(totals(grade, known * t, grades.size), mass, 0) for t in wanted])
    r2 = r_squared(wanted, divide(means @ probability, (mass > 0) @ probability, 0), known, block)
    # Group means cannot follow a number within its bands, so they are judged on what they could reach.
    attainable = r_squared(wanted, means[:, grade], known, block).value[0]
    identified = groups.name not in design.blind and bool(r2.value[0] < DETERMINED[grades.kind] * attainable)
    own = propensity.of_groups(probability)[group, np.arange(rows)]
    mean_own = divide(totals(group, weight * own, groups.size), totals(group, weight, groups.size))
    without_overlap = float(weight @ (own > CERTAIN) / weight.sum())
    return Predictability(propensity, r2, gains, mean_own, without_overlap, identified)


def unexplained_gap(design: Design, groups: Groups, propensity: Propensity, price: Floats) -> Estimate:
    """How far the log price still predicts D - P: a proxy that the propensity misses, or direct use."""
    rows = slice(_fitting_rows(design, groups))
    probability = propensity.of_groups(propensity.predict(rows, design.fold))
    return imbalance(
        np.log(price[rows]), groups.codes[rows], probability, design.weight[rows], groups.block[rows]
    )


def _with_price_terms(design: Design, base: Floats) -> Design:
    """Two more factors: bands of the log price, and of what no table of one factor explains of it."""
    log_price, shapes = np.log(base), [design.shapes[name] for name in design.blind]
    table, _ = fit_additive(
        design.matrix(design.blind), shapes, log_price[: design.rows], design.weight, "normal"
    )
    joint = log_price - table.predict([design.codes[name] for name in design.blind])
    # No column's name starts with a space.
    bands = {
        name: band(values, band_edges(values[: design.rows], design.weight, PRICE_BANDS))
        for name, values in {" price": log_price, " joint": joint.round(4)}.items()
    }
    more = dict.fromkeys(bands, (PRICE_BANDS + 1, True))
    return replace(
        design,
        blind=(*design.blind, *bands),
        codes={**design.codes, **bands},
        shapes={**design.shapes, **more},
    )


def with_price(design: Design, groups: Groups, propensity: Propensity, base: Floats) -> Propensity:
    """The propensity, fitted again with the blind price `base` among its factors if that knows more.

    A price that proxies has found the attribute in the factors, by whatever interaction. But one with a
    slight direct loading gives the attribute away, and then the first fit stands.
    """
    gap = unexplained_gap(design, groups, propensity, base)
    clear = (gap.p < 2 * ndtr(-CLEAR_PRICE)) & (abs(gap.value) >= MATERIAL_PRICE)
    again = fit_propensity(_with_price_terms(design, base), groups) if clear[groups.shown].any() else None
    return again.propensity if again and again.identified else propensity
