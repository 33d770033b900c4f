"""From the audit's estimators to an export's records, less all that was learnt about a rare label."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairaudit.corrections.tariff import Tariff
from fairaudit.export.format_1 import BlendedTariff, StoredCells, StoredPropensity, StoredRule, StoredTree
from fairaudit.export.stored_models import StoredCoding, StoredEffects, StoredFit, StoredLevels
from fairaudit.fitting.cells import CellMap
from fairaudit.fitting.learner import Learner
from fairaudit.fitting.propensity import Propensity
from fairaudit.portfolio.book import Coding
from fairaudit.stats.additive import Additive
from fairaudit.stats.arrays import Codes

Merges = Mapping[str, Codes]  # by factor, the code that each level takes: its own, or Unknown's


def stored_levels(coding: Coding, merged: Codes) -> StoredLevels:
    codes = np.unique(merged)
    labels = tuple(coding.labels[code] for code in codes)
    return StoredLevels(StoredCoding(coding.name, labels, coding.edges), codes)


def _effects(fit: Additive, factors: Sequence[str], merges: Merges) -> StoredEffects:
    own = [effect.take(merges[name]) for effect, name in zip(fit.effects, factors, strict=False)]
    return StoredEffects(fit.intercept, (*own, *fit.effects[len(own) :]))  # any others are of pairs


def stored_fit(learner: Learner, merges: Merges) -> StoredFit:
    tables = tuple(_effects(fit, learner.factors, merges) for fit in learner.tables)
    return StoredFit(learner.factors, learner.shapes, tables, learner.trees, learner.scale)


def _propensity(fitted: Propensity, merges: Merges) -> StoredPropensity:
    coarse = tuple(each.take(merges[n]) for each, n in zip(fitted.coarse, fitted.factors, strict=True))
    fits = tuple(tuple(_effects(fit, fitted.factors, merges) for fit in fold) for fold in fitted.fits)
    return StoredPropensity(fitted.factors, coarse, fitted.pairs, fits, fitted.slope, fitted.offsets)


def _cells(cells: CellMap, merges: Merges) -> StoredCells:
    propensities = tuple(_propensity(each, merges) for each in cells.propensities)
    tree = StoredTree(cells.partition.axes, cells.partition.cuts)
    return StoredCells(propensities, cells.spread, tree, cells.leaves, cells.price_edges)


def stored_tariff(tariff: Tariff, merges: Merges) -> BlendedTariff:
    return BlendedTariff(
        tariff.audited,
        stored_fit(tariff.base, merges) if tariff.base else None,
        _cells(tariff.cell_map, merges) if tariff.cell_map else None,
        {name: StoredRule(rule.relativity, rule.flat) for name, rule in tariff.cell_rules.items()},
        {name: stored_fit(refit, merges) for name, refit in tariff.refits.items()},
        tariff.blend,
    )
