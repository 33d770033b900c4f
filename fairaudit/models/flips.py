"""Each policy's price with a protected attribute changed, and nothing else."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from fairaudit.models.checks import check_positive
from fairaudit.models.compose import Composite
from fairaudit.models.interface import Model
from fairaudit.portfolio.book import Attribute, Portfolio
from fairaudit.spec.parts import partial
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Floats


def flip_ranges(
    attribute: Attribute,
    spec: Spec,
    models: Mapping[str, Model],
    prices: Mapping[str, Floats],
    portfolio: Portfolio,
) -> dict[str, tuple[Floats, Floats]]:
    """The lowest and highest price over the attribute's groups, for each model that takes it.

    `models` lists each composite after its parts, as `compose` does.
    """
    takers: list[str] = []
    for name, model in models.items():
        entry = spec.models[name]
        if attribute.name in (*model.inputs, *entry.flipped) or set(entry.parts) & set(takers):
            takers.append(name)
    if not takers:
        return {}
    ranges = {name: (prices[name].copy(), prices[name].copy()) for name in takers}
    perils = partial(spec.models) - {next(iter(spec.models))}
    for group in range(attribute.size):
        others = attribute.codes != group
        if group == attribute.unknown or not others.any():
            continue
        changed = pl.lit(attribute.examples[group]).alias(attribute.name)
        flipped: dict[str, Floats] = {}
        for name in takers:
            model, entry = models[name], spec.models[name]
            price = flipped[name] = prices[name].copy()
            if attribute.name in entry.flipped:
                price[others] = portfolio.column(entry.flipped[attribute.name])[others]
            elif isinstance(model, Composite):
                price[:] = model.combine([flipped.get(part, prices[part]) for part in entry.parts])
            else:
                rows = portfolio.frame.select(pl.col(list(set(model.inputs)))).filter(others)
                price[others] = model.predict(rows.with_columns(changed))
            subject = f"With '{attribute.name}' changed, the model"
            check_positive(price, portfolio, spec.where("models", name), subject, nil=name in perils)
            low, high = ranges[name]
            np.minimum(low, price, out=low)
            np.maximum(high, price, out=high)
    return ranges
