"""From the audit's estimators to an export's records, less all that was learnt about a rare label."""

from collections.abc import Mapping

import numpy as np

from fairaudit.corrections.tariff import TablesOut
from fairaudit.export.format_2 import StoredAxis, StoredTable, StoredTerm
from fairaudit.export.stored_models import StoredCoding, StoredEffects, StoredFit, StoredLevels
from fairaudit.fitting.learner import Learner
from fairaudit.portfolio.book import Coding
from fairaudit.stats.additive import Additive
from fairaudit.stats.arrays import Codes

Merges = Mapping[str, Codes]  # by factor, the code that each level takes: its own, or Unknown's


def stored_levels(coding: Coding, merged: Codes) -> StoredLevels:
    codes = np.unique(merged)
    labels = tuple(coding.labels[code] for code in codes)
    return StoredLevels(StoredCoding(coding.name, labels, coding.edges), codes)


def stored_fit(learner: Learner, merges: Merges) -> StoredFit:
    def stored(fit: Additive) -> StoredEffects:
        pairs = zip(fit.effects, learner.factors, strict=True)
        return StoredEffects(fit.intercept, tuple(effect.take(merges[name]) for effect, name in pairs))

    tables = tuple(map(stored, learner.tables))
    return StoredFit(learner.factors, learner.shapes, tables, learner.trees, learner.scale)


def stored_table(tables: TablesOut) -> StoredTable:
    """A term that no longer varies joins the base, so that its factor is not needed to quote."""
    basis, adjustments = tables.basis, tables.adjustments
    whole = adjustments.applied_to(basis.table) if basis.table else adjustments
    base, terms = whole.base, []
    for term in whole.terms:
        least, most = np.nanmin(term.relativities), np.nanmax(term.relativities)
        if np.isclose(least, most, rtol=1e-9):
            base *= float(least)
            continue
        axes = tuple(StoredAxis(axis.column, tuple(axis.levels), tuple(axis.edges)) for axis in term.axes)
        terms.append(StoredTerm(axes, term.relativities))
    return StoredTable(None if basis.table else tables.multiplies, base, tuple(terms))
