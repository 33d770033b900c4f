"""Takes out of an export each label that few policies hold, and all that was learnt about it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fairaudit.corrections.tariff import Tariff
from fairaudit.export.record import Levels
from fairaudit.fitting.learner import Learner
from fairaudit.fitting.propensity import Propensity
from fairaudit.portfolio.book import Coding
from fairaudit.stats.additive import Additive
from fairaudit.stats.arrays import Codes

Merges = Mapping[str, Codes]  # by factor, the code that each level takes: its own, or Unknown's


def kept_levels(coding: Coding, merged: Codes) -> Levels:
    codes = np.unique(merged)
    return Levels(replace(coding, labels=tuple(coding.labels[code] for code in codes)), codes)


def _additive(fit: Additive, factors: Sequence[str], merges: Merges) -> Additive:
    own = [effect.take(merges[name]) for effect, name in zip(fit.effects, factors, strict=False)]
    return replace(fit, effects=(*own, *fit.effects[len(own) :]))  # any others are of pairs of factors


def merged_learner(learner: Learner, merges: Merges) -> Learner:
    return replace(learner, tables=tuple(_additive(fit, learner.factors, merges) for fit in learner.tables))


def _propensity(fitted: Propensity, merges: Merges) -> Propensity:
    return replace(
        fitted,
        coarse=tuple(each.take(merges[n]) for each, n in zip(fitted.coarse, fitted.factors, strict=True)),
        fits=tuple(tuple(_additive(fit, fitted.factors, merges) for fit in fold) for fold in fitted.fits),
    )


def merged_tariff(tariff: Tariff, merges: Merges) -> Tariff:
    cells = tariff.cell_map
    return replace(
        tariff,
        base=tariff.base and merged_learner(tariff.base, merges),
        cell_map=cells
        and replace(cells, propensities=tuple(_propensity(p, merges) for p in cells.propensities)),
        refits={name: merged_learner(refit, merges) for name, refit in tariff.refits.items()},
    )
