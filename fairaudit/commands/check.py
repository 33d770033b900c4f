"""`fairaudit check`: every reason that a run would stop, all at once, and what it will not test."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairaudit.audit import foresee
from fairaudit.checks.book import load_book
from fairaudit.checks.scope import unlisted_levels
from fairaudit.clock import Clock
from fairaudit.commands.run import previous_review
from fairaudit.corrections.correct import basis_for
from fairaudit.corrections.scenarios import scenarios
from fairaudit.errors import Problems
from fairaudit.findings.statuses import judge
from fairaudit.fitting.design import Design
from fairaudit.fitting.reference_models import claims_to_fit
from fairaudit.models.interface import Scored
from fairaudit.portfolio.book import Portfolio
from fairaudit.render.documents import check_report
from fairaudit.render.press import Press
from fairaudit.results.records import untested
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Floats


@dataclass(frozen=True)
class FactorReading:
    name: str
    span: list[str] | None  # a number's lowest and highest values; None for labels
    levels: int
    unknown: int  # rows
    inferred: bool  # whole numbers that were taken for codes


@dataclass(frozen=True)
class Checked:
    portfolio: Portfolio
    findings: pl.DataFrame  # those that are certain not to be tested
    unlisted: list[dict[str, object]]

    @property
    def factors(self) -> list[FactorReading]:
        return [_reading(self.portfolio, name) for name in self.portfolio.factors]


def _reading(portfolio: Portfolio, name: str) -> FactorReading:
    factor, span = portfolio.factors[name], None
    last = factor.coding.size - 1
    if factor.coding.ordered and last:
        values = portfolio.column(name)
        span = [f"{end:,.10g}" for end in (np.nanmin(values), np.nanmax(values))]
    unknown = int(np.count_nonzero(factor.codes == last))
    return FactorReading(name, span, last, unknown, name in portfolio.facts["read_as_labels"])


@dataclass(frozen=True)
class _Unfitted:
    """Holds a `fit:` model's place with a flat price, so that models built on it can be scored."""

    rate: float
    inputs: tuple[str, ...] = ()
    explain_rows: int = 1

    def predict(self, frame: pl.DataFrame) -> Floats:
        return np.full(frame.height, self.rate)

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        return {}


def _flat_models(spec: Spec, portfolio: Portfolio, design: Design) -> dict[str, Scored]:
    unfitted = {}
    for name, entry in spec.models.items():
        if entry.fit:
            losses = claims_to_fit(name, spec, portfolio, design)
            model = _Unfitted(float(losses.actual.sum() / losses.volume.sum()))
            unfitted[name] = Scored(name, model, entry.predicts, model.predict(portfolio.frame))
    return unfitted


def check_run(spec: Spec, press: Press, allow_pickle: bool) -> Checked:
    problems = Problems()
    with problems.gathered():
        book = load_book(spec, None, allow_pickle, Clock(), _flat_models)
        if spec.scenarios:
            scenarios(basis_for(book, book.audited.values), spec)
    with problems.gathered():
        previous_review(spec)
    with problems.gathered():
        if problems:  # the user's own come before the machine's
            check_report(spec)
        else:
            press.check()
            press.check_fonts({groups.name: groups.attribute.labels for groups in book.attributes})
    problems.refuse()
    findings = judge(untested(*foresee(book)), spec.thresholds, book.permitted)
    return Checked(book.portfolio, findings, unlisted_levels(book.scored))
