"""The claims of each peril that the audited model prices."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.experience.capping import losses_for
from fairaudit.experience.losses import Losses
from fairaudit.portfolio.book import Portfolio
from fairaudit.portfolio.encode import UNKNOWN
from fairaudit.spec.schema import Spec
from fairaudit.spec.suggest import did_you_mean
from fairaudit.stats.arrays import Floats, totals


def unpriced_perils(portfolio: Portfolio, priced: Collection[str]) -> list[str]:
    """The perils that the claims name and no model does. Letter case does not count."""
    if portfolio.peril_claims is None:
        return []
    named = portfolio.peril_claims["peril"].unique().sort()
    known = {peril.lower() for peril in priced}
    return [peril for peril in named if peril.lower() not in known]


def peril_amounts(portfolio: Portfolio, peril: str) -> Floats | None:
    """Each row's claims for the peril; None where no claim names it."""
    if portfolio.peril_claims is None:
        return None
    own = portfolio.peril_claims.filter(pl.col("peril").str.to_lowercase() == peril.lower())
    return totals(own["row"].to_numpy(), own["amount"].to_numpy(), portfolio.rows) if own.height else None


def peril_losses(portfolio: Portfolio, peril: str, price: Floats) -> Losses | None:
    """Each peril has its own cap on large claims, since a large glass claim is a small injury claim."""
    own = replace(portfolio, claim_amount=peril_amounts(portfolio, peril))
    return losses_for(own, "cost", price)


def refuse_misspelt_perils(spec: Spec, portfolio: Portfolio) -> None:
    """A peril may have no claims, and a claim may have no model. Both at once is a difference in spelling."""
    stated = {name: model.peril for name, model in spec.models.items() if model.peril}
    spare = [peril for peril in unpriced_perils(portfolio, stated.values()) if peril != UNKNOWN]
    problems = [
        Problem(
            spec.where("models", name, "peril"),
            f"No claim has the peril '{peril}'.",
            did_you_mean(peril, spare),
        )
        for name, peril in stated.items()
        if spare and peril_amounts(portfolio, peril) is None
    ]
    if problems:
        raise InputError(*problems)
