"""Which price is audited, which is charged, and which is the expected cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.experience.capping import losses_for
from fairaudit.experience.losses import Losses
from fairaudit.experience.perils import peril_losses
from fairaudit.models.interface import Scored
from fairaudit.portfolio.book import Portfolio
from fairaudit.spec.schema import Predicts, Spec
from fairaudit.stats.arrays import Floats

CHARGED = "charged_premium"
HALF_PENNY = 0.0051  # the most that rounding to the penny moves a price, with room for binary fractions
SAME_WITHIN = 1e-3  # of the price: half a penny is no rounding of a small figure, such as a frequency


@dataclass(frozen=True)
class Price:
    name: str
    values: Floats
    predicts: Predicts
    losses: Losses | None  # the claims that it should match
    cost: Floats | None  # the expected cost, where that is something other than this price
    tax: float = 0.0  # the rate of premium tax that it includes

    @property
    def net(self) -> Floats:
        """What the firm keeps, from which margins and loss ratios are worked out."""
        return self.values / (1 + self.tax) if self.tax else self.values


def _same(first: Floats, second: Floats) -> bool:
    """To the penny, since a stored column is often a model's score rounded."""
    return first is second or bool(np.all(abs(first - second) <= np.minimum(HALF_PENNY, SAME_WITHIN * first)))


def prices_for(spec: Spec, portfolio: Portfolio, scored: Mapping[str, Scored]) -> list[Price]:
    """The audited price, and then the charged premium if that is different."""
    named = spec.portfolio.expected_cost or next((n for n, m in scored.items() if m.predicts == "cost"), None)
    cost = None if named is None else scored[named].price if named in scored else portfolio.column(named)

    def price(name: str, values: Floats, predicts: Predicts, losses: Losses | None) -> Price:
        distinct = cost is not None and predicts == "cost" and not _same(cost, values)
        tax = spec.portfolio.premium_tax
        taxed = tax and portfolio.premium is not None and _same(portfolio.premium, values)
        return Price(name, values, predicts, losses, cost if distinct else None, tax if taxed else 0.0)

    first = next(iter(scored.values()))
    # One peril's cost, audited alone, answers only for that peril's claims.
    peril = first.predicts == "cost" and portfolio.peril_claims is not None and spec.models[first.name].peril
    own = (
        peril_losses(portfolio, peril, first.price)
        if peril
        else losses_for(portfolio, first.predicts, first.price)
    )
    audited = price(first.name, first.price, first.predicts, own)
    if portfolio.premium is None or _same(portfolio.premium, first.price):
        return [audited]
    if audited.predicts == "cost" and not peril:
        losses = audited.losses and audited.losses.levelled(portfolio.premium, portfolio.attributes.values())
    else:
        losses = losses_for(portfolio, "cost", portfolio.premium)
    return [audited, price(CHARGED, portfolio.premium, "cost", losses)]


def steps_for(spec: Spec, portfolio: Portfolio, prices: Sequence[Price]) -> list[Price]:
    """The prices between the audited one and the charged premium, in order, each named by its column."""
    return [
        replace(prices[-1], name=step, values=portfolio.column(step)) for step in spec.portfolio.price_steps
    ]
