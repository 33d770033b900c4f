"""Models made of other models: frequency times severity, sums of perils, and blends."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairaudit.models.explain import logarithmic_mean
from fairaudit.models.interface import Model, Scored
from fairaudit.spec.schema import ModelSpec
from fairaudit.stats.arrays import Floats


def _added(contributions: Iterable[Mapping[str, Floats]]) -> dict[str, Floats]:
    total: dict[str, Floats] = {}
    for part in contributions:
        for name, values in part.items():
            total[name] = total.get(name, 0.0) + values
    return total


@dataclass(frozen=True)
class Composite:
    parts: Sequence[Model]
    weights: Sequence[float] | None = None  # ones for a sum, shares for a blend, None for a product

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.parts for name in part.inputs))

    @property
    def explain_rows(self) -> int:
        return min(part.explain_rows for part in self.parts)

    def combine(self, prices: Sequence[Floats]) -> Floats:
        """Its price from its parts' prices."""
        if self.weights is None:
            return np.asarray(math.prod(prices))
        return np.asarray(sum(weight * price for weight, price in zip(self.weights, prices, strict=True)))

    def predict(self, frame: pl.DataFrame) -> Floats:
        return self.combine([part.predict(frame) for part in self.parts])

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        explained = [part.contributions(frame) for part in self.parts]
        if self.weights is None:
            return _added(explained)
        # Sums and blends add in money. The logarithmic mean takes each part's contributions into money,
        # and their total back to the log scale, with no remainder (the log-mean Divisia index).
        prices = [part.predict(frame) for part in self.parts]
        bases = [price / np.exp(sum(part.values())) for price, part in zip(prices, explained, strict=True)]
        whole = logarithmic_mean(self.combine(prices), self.combine(bases))
        shares = [
            weight * logarithmic_mean(price, base) / whole
            for weight, price, base in zip(self.weights, prices, bases, strict=True)
        ]
        return _added(
            {name: share * values for name, values in part.items()}
            for share, part in zip(shares, explained, strict=True)
        )


def part_weights(entry: ModelSpec) -> list[float] | None:
    if entry.sum:
        return [1.0] * len(entry.sum)
    return [weight / sum(entry.blend.values()) for weight in entry.blend.values()] if entry.blend else None


def peril_prices(entry: ModelSpec, price: Floats, parts: Sequence[Scored]) -> dict[str, Floats]:
    """Each peril's part of a price. A term of a sum that names no peril goes by its model's name."""
    if entry.peril:
        return {entry.peril: price}
    weights = part_weights(entry)
    if weights is None:
        split = next((part for part in parts if part.perils), None)
        others = math.prod(part.price for part in parts if part is not split)
        return {peril: values * others for peril, values in split.perils.items()} if split else {}
    if entry.blend and not all(part.perils for part in parts):
        return {}
    perils: dict[str, Floats] = {}
    for weight, part in zip(weights, parts, strict=True):
        for name, values in (part.perils or {part.name: part.price}).items():
            peril = next((known for known in perils if known.casefold() == name.casefold()), name)
            # The usual term is shared with its own model, and not copied.
            weighted = values if weight == 1 else weight * values
            perils[peril] = perils[peril] + weighted if peril in perils else weighted
    return perils


def compose(spec_models: Mapping[str, ModelSpec], leaves: Mapping[str, Model]) -> dict[str, Model]:
    """The leaves, and every composite whose parts are all at hand, each after its parts."""
    models = dict(leaves)
    while ready := [
        (name, model)
        for name, model in spec_models.items()
        if name not in models and model.parts and all(part in models for part in model.parts)
    ]:
        for name, model in ready:
            models[name] = Composite([models[part] for part in model.parts], part_weights(model))
    return models
