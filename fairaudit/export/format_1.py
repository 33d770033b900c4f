"""The prices of a format 1 export: rules by cell of the propensities, refits, and a blend of them.

Firms hold such exports, so what this file computes never changes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, softmax

from fairaudit.export.stored_models import Array, StoredEffects, StoredFit
from fairaudit.stats.arrays import Codes, Floats, chunks

PAIR_LEVELS = 10  # of each factor in a pair


@dataclass(frozen=True)
class StoredPropensity:
    factors: tuple[str, ...]
    coarse: tuple[Array, ...]  # each factor's levels, merged down for use in a pair
    pairs: tuple[tuple[int, int], ...]
    fits: tuple[tuple[StoredEffects, ...], ...]  # by fold, each group against the rest (one for two groups)
    slope: float
    offsets: Array

    def predict(self, codes: Mapping[str, Codes], rows: slice) -> Floats:
        """Groups x rows."""
        terms = [codes[name][rows] for name in self.factors]
        terms += [self.coarse[a][terms[a]] * PAIR_LEVELS + self.coarse[b][terms[b]] for a, b in self.pairs]
        logits = np.array([[fit.predict(terms) for fit in fold] for fold in self.fits])
        scores = np.hstack([-logits, logits]) / 2 if logits.shape[1] == 1 else log_expit(logits)
        return np.asarray(softmax(self.slope * scores.mean(axis=0) + self.offsets[:, None], axis=0))


@dataclass(frozen=True)
class StoredTree:
    axes: tuple[Array, ...]  # for each depth, the coordinate on which each node splits
    cuts: tuple[Array, ...]

    def leaves(self, points: Floats) -> Codes:
        node, rows = np.zeros(points.shape[1], np.intp), np.arange(points.shape[1])
        for axis, cut in zip(self.axes, self.cuts, strict=True):
            node = 2 * node + (points[axis[node], rows] > cut[node])
        return node


@dataclass(frozen=True)
class StoredCells:
    propensities: tuple[StoredPropensity, ...]
    spread: Array  # by which each group's propensity is divided
    partition: StoredTree
    leaves: Array  # those that held policies
    price_edges: Array

    def locate(self, codes: Mapping[str, Codes], base: Floats) -> Codes:
        cell = np.searchsorted(self.price_edges, base)
        for rows in chunks(len(base)):
            points = np.vstack([each.predict(codes, rows) for each in self.propensities])
            found = self.partition.leaves(points / self.spread[:, None])
            leaf = np.maximum(np.searchsorted(self.leaves, found, "right") - 1, 0)
            cell[rows] += leaf * (len(self.price_edges) + 1)
        return cell


@dataclass(frozen=True)
class StoredRule:
    """The base price times its cell's relativity, plus a flat amount that never takes off over 99%."""

    relativity: Array
    flat: float


@dataclass(frozen=True)
class BlendedTariff:
    audited: str
    base: StoredFit | None  # None where the audited model is itself the base
    cell_map: StoredCells | None
    cell_rules: dict[str, StoredRule]
    refits: dict[str, StoredFit]
    blend: dict[str, float]  # the weights of `selected`

    def _parts(self, method: str) -> dict[str, float]:
        return self.blend if method == "selected" else {method: 1.0}

    def models_for(self, method: str) -> list[str]:
        """The firm's models whose prices go into it."""
        parts = [part for part in self._parts(method) if part not in self.refits]
        names = [self.audited if p in self.cell_rules else p for p in parts if not self._on_refit(p)]
        return list(dict.fromkeys(names))

    def _on_refit(self, part: str) -> bool:
        return part in self.cell_rules and self.base is not None

    def factors_for(self, method: str) -> set[str]:
        """The factors that the tariff's own fits read."""
        parts = self._parts(method)
        fits: list[StoredFit | StoredPropensity] = [self.refits[p] for p in parts if p in self.refits]
        if self.cell_map and parts.keys() & self.cell_rules.keys():
            fits += [*self.cell_map.propensities, *filter(None, [self.base])]
        return {factor for fit in fits for factor in fit.factors}

    def price(self, method: str, codes: Mapping[str, Codes], models: Mapping[str, Floats]) -> Floats:
        parts = self._parts(method)
        prices = {**models, **{p: self.refits[p].predict(codes) for p in parts if p in self.refits}}
        if self.cell_map and (ruled := parts.keys() & self.cell_rules.keys()):
            base = self.base.predict(codes) if self.base else models[self.audited]
            cell = self.cell_map.locate(codes, base)
            for part in ruled:
                scaled = base * self.cell_rules[part].relativity.take(cell)
                prices[part] = np.maximum(scaled + self.cell_rules[part].flat, scaled / 100)
        return np.asarray(sum(weight * prices[part] for part, weight in parts.items()))
