"""What every stage starts from: the book, grouped and priced."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fairaudit.clock import Clock
from fairaudit.experience.groups import Groups, group_by
from fairaudit.experience.perils import refuse_misspelt_perils
from fairaudit.experience.prices import Price, prices_for
from fairaudit.fitting.design import Design, design_for
from fairaudit.fitting.reference_models import fit_models
from fairaudit.models.interface import Scored
from fairaudit.models.load import load_with_book
from fairaudit.models.score import score_models
from fairaudit.portfolio.book import Portfolio
from fairaudit.portfolio.columns import spent_columns
from fairaudit.portfolio.sampled import at_rows, first_policies, sampled
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Floats
from fairaudit.stats.estimate import Estimate


@dataclass(frozen=True)
class AuditedBook:
    spec: Spec
    portfolio: Portfolio
    design: Design
    attributes: list[Groups]
    scored: dict[str, Scored]
    prices: list[Price]  # the audited price first, and the one that customers pay last

    @property
    def audited(self) -> Price:
        return self.prices[0]

    @property
    def paid(self) -> Price:
        return self.prices[-1]

    @property
    def corrected(self) -> list[Groups]:
        return [groups for groups in self.attributes if groups.attribute.corrected]

    @property
    def permitted(self) -> list[str]:
        return [groups.name for groups in self.attributes if groups.attribute.permitted]

    @cached_property
    def _raw_gaps(self) -> dict[tuple[str, str], tuple[Floats, Estimate]]:
        return {(g.name, p.name): g.ratio(p.values) for g in self.attributes for p in self.prices}

    def raw_gap(self, groups: Groups, price: Price) -> tuple[Floats, Estimate]:
        """Each group's mean of one of `prices`, and its ratio to the reference group's."""
        return self._raw_gaps[groups.name, price.name]

    def first(self, rows: int) -> "AuditedBook":
        """A random sample of about so many rows, or the book itself if it has no more."""
        if self.portfolio.rows <= rows:
            return self
        kept = first_policies(self.portfolio, rows)
        portfolio, whole = sampled(self.portfolio, kept), self.portfolio.rows
        scored = at_rows(self.scored, kept, whole)
        attributes = [group_by(portfolio, attribute) for attribute in portfolio.attributes.values()]
        design, prices = design_for(portfolio, self.spec.seed), prices_for(self.spec, portfolio, scored)
        return AuditedBook(self.spec, portfolio, design, attributes, scored, prices)

    def generator(self, step: str) -> np.random.Generator:
        """Each step draws its own numbers, so that leaving one out changes no other."""
        return np.random.default_rng([self.spec.seed, zlib.crc32(step.encode())])


def load_book(
    spec: Spec,
    frame: Any,
    allow_pickle: bool,
    clock: Clock,
    fit: Callable[[Spec, Portfolio, Design], Mapping[str, Scored]] = fit_models,
) -> AuditedBook:
    """`fit` gives the spec's `fit:` models."""
    with clock.step("load"):
        models, portfolio = load_with_book(spec, frame, allow_pickle)
        refuse_misspelt_perils(spec, portfolio)
        design = design_for(portfolio, spec.seed)
        attributes = [group_by(portfolio, attribute) for attribute in portfolio.attributes.values()]
    with clock.step("models"):
        scored = score_models(spec, models, portfolio, fit(spec, portfolio, design))
        spent = spent_columns(spec, {name: each.model.inputs for name, each in scored.items()})
        portfolio = replace(
            portfolio, frame=pl.DataFrame([c for c in portfolio.frame if c.name not in spent])
        )
        return AuditedBook(spec, portfolio, design, attributes, scored, prices_for(spec, portfolio, scored))
