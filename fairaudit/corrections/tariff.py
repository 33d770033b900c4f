"""Everything needed to put a correction, or the chosen blend, on a new policy. It reads no attribute."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from fairaudit.experience.groups import count_policies
from fairaudit.fitting.cells import CellMap, Cells
from fairaudit.fitting.learner import Learner
from fairaudit.portfolio.book import Factor, Portfolio
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.stats.arrays import Codes, Floats, Stored


@dataclass(frozen=True)
class CellRule:
    """The base price times its cell's relativity, plus a flat amount."""

    relativity: Stored
    flat: float = 0.0

    def price(self, base: Floats, cell: Codes) -> Floats:
        scaled = base * self.relativity.take(cell)
        # A flat reduction could take a very small price below nil.
        return np.maximum(scaled + self.flat, scaled / 100) if self.flat else scaled


@dataclass(frozen=True)
class Correction:
    price: Floats  # balanced to the total of the price that it corrects
    balance: float  # its total over that one's, before that
    rule: CellRule | Learner | None = None  # None where it needs a protected attribute to quote
    # For those: each row's lowest and highest price over the groups. Few runs ask, so it waits until then.
    flips: Callable[[], tuple[Floats, Floats]] | None = None


@dataclass(frozen=True)
class Tariff:
    audited: str
    base: Learner | None  # None where the audited model is itself the base
    cell_map: CellMap | None
    cell_rules: dict[str, CellRule]
    refits: dict[str, Learner]
    blend: dict[str, float]  # the chosen weights, each times the scale that balances its candidate

    def models_for(self, name: str) -> list[str]:
        """The firm's models whose prices go into `name`."""
        if name == "selected":
            return list(dict.fromkeys(model for part in self.blend for model in self.models_for(part)))
        if name in self.cell_rules:
            return [] if self.base else [self.audited]
        return [] if name in self.refits else [name]

    def prices(
        self, names: list[str], codes: Mapping[str, Codes], models: Mapping[str, Floats]
    ) -> dict[str, Floats]:
        parts = {part for name in names for part in (self.blend if name == "selected" else [name])}
        prices = {
            **models,
            **{name: refit.predict(codes) for name, refit in self.refits.items() if name in parts},
        }
        if self.cell_map and parts & self.cell_rules.keys():
            base = self.base.predict(codes) if self.base else models[self.audited]
            cell = self.cell_map.locate(codes, base)
            prices |= {
                name: rule.price(base, cell) for name, rule in self.cell_rules.items() if name in parts
            }
        if "selected" in names:
            prices["selected"] = np.sum(
                [weight * prices[part] for part, weight in self.blend.items()], axis=0
            )
        return {name: prices[name] for name in names}


def tariff_for(
    audited: str,
    base: Learner | None,
    cells: Cells | None,
    corrections: Mapping[str, Correction],
    blend: dict[str, float],
) -> Tariff:
    rules = {name: c.rule for name, c in corrections.items() if isinstance(c.rule, CellRule)}
    refits = {name: c.rule for name, c in corrections.items() if isinstance(c.rule, Learner)}
    return Tariff(audited, base, cells.map if cells and rules else None, rules, refits, blend)


def without_small_levels(portfolio: Portfolio, factor: Factor) -> Codes:
    """Each level's code in an export. A label that few policies hold could point to them, so is unknown."""
    size = factor.coding.size
    small = count_policies(portfolio, factor.codes, size) < SMALLEST_CELL
    return np.where(small & (not factor.coding.ordered), size - 1, np.arange(size))
