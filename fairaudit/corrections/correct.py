"""The correction stage: makes every alternative price that the book allows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from fairaudit.ahead import Ahead
from fairaudit.checks.book import AuditedBook
from fairaudit.checks.measure import Fits
from fairaudit.checks.sensitivity import lack_of_claims
from fairaudit.corrections.adjustments import adjustments
from fairaudit.corrections.cost import cost_corrections
from fairaudit.corrections.least_change import Remedy, least_change, least_change_to_loading
from fairaudit.corrections.rating_basis import RatingBasis, rating_basis
from fairaudit.corrections.refits import refits
from fairaudit.corrections.scenarios import factor_drops, scenarios
from fairaudit.corrections.tariff import Correction
from fairaudit.findings.diagnosis import flagged_factors
from fairaudit.fitting.blind import Base
from fairaudit.results.codes import Reason, Status
from fairaudit.results.corrections import BLIND, CORRECTIONS, LEAST_CHANGE, LOADING, family
from fairaudit.results.records import Evidence, NotTested, gather, untested
from fairaudit.stats.arrays import Floats


@dataclass(frozen=True)
class Corrected:
    evidence: Evidence = field(default_factory=Evidence)
    prices: dict[str, Correction] = field(default_factory=dict)
    basis: RatingBasis | None = None  # of every price that is a table
    loading: Remedy | None = None  # corrects the premium, and so is no alternative to the audited price
    ladders: Sequence[Callable[[], Evidence]] = ()  # begun on the second thread

    def moving(self, audited: Floats) -> list[str]:
        """The corrections that change any price."""
        names = [name for name, each in self.prices.items() if not np.array_equal(each.price, audited)]
        return [*names, LOADING] if self.loading and self.loading.tabled.adjustments.terms else names


def why_not(book: AuditedBook) -> Iterator[NotTested]:
    if not book.corrected:
        yield NotTested("correction", Reason.nothing_to_correct)
        return
    if reason := lack_of_claims(book.audited) if book.design.blind else Reason.no_identified_attribute:
        yield from (NotTested(method, reason) for method in family("cost"))
    elif len(book.corrected) == 1:
        yield NotTested("kl_barycentre", Reason.one_attribute)
    if not book.design.blind:
        yield from (NotTested(method, Reason.no_factors) for method in (LEAST_CHANGE, *family("refit")))
    if book.audited.losses is None:
        yield NotTested("multicalibrated", Reason.no_claims)


def basis_for(book: AuditedBook, blind: Floats) -> RatingBasis:
    model = book.scored[book.audited.name].model
    return rating_basis(book.portfolio, book.design, model, book.audited.values, blind)


def correct(book: AuditedBook, fits: Fits, findings: pl.DataFrame) -> Corrected:
    foreseen, spec = untested(*why_not(book)), book.spec
    if not (book.corrected or spec.scenarios or spec.remedy.targets):
        return Corrected(foreseen)
    basis = basis_for(book, fits.base.start)
    what_ifs = scenarios(basis, spec)  # first, since a level may be misspelt
    by_tables = fits.ahead.begin(partial(_by_tables, book, fits.ahead, basis, findings))
    estimated = _estimated(book, fits, basis, findings) if book.corrected else []
    tabled = by_tables()
    prices, parts = dict(tabled.prices), [foreseen, tabled.evidence]
    if book.design.blind and fits.audited.flips:
        prices[BLIND] = Correction.of(basis.balanced(()))
    for some, evidence in estimated:
        prices |= {CORRECTIONS[name].name: each for name, each in some.items()}
        parts.append(evidence)
    prices |= {name: Correction.of(each) for name, each in what_ifs.items()}
    return replace(tabled, evidence=gather(parts), prices=prices)


def _by_tables(book: AuditedBook, ahead: Ahead, basis: RatingBasis, findings: pl.DataFrame) -> Corrected:
    """What changing the rating tables can do. It rests on none of the audit's own fits."""
    named = {groups.name: groups for groups in book.attributes}
    drops = factor_drops(basis, named, flagged_factors(findings), book.audited)
    if not book.design.blind:
        return Corrected(drops, basis=basis)
    remedy, loading = least_change(book, basis, findings), least_change_to_loading(book, findings)
    ladders = [ahead.begin(each) for each in remedy.ladders + (loading.ladders if loading else [])]
    evidence = gather([drops, remedy.evidence, loading.evidence if loading else Evidence()])
    return Corrected(evidence, {LEAST_CHANGE: Correction.of(remedy.tabled)}, basis, loading, ladders)


def _from_start(correction: Correction, base: Base, book: AuditedBook) -> Correction:
    """The change that a correction makes to the estimators' price, made to the firm's own."""
    if base.start is base.price:
        return correction
    price, exposure = correction.price * base.start / base.price, book.portfolio.exposure
    return replace(correction, price=price * (exposure @ correction.price) / (exposure @ price))


def _estimated(
    book: AuditedBook, fits: Fits, basis: RatingBasis, findings: pl.DataFrame
) -> list[tuple[dict[str, Correction], Evidence]]:
    """The corrections that rest on the audit's own fits."""
    names = [groups.name for groups in book.corrected]
    red = {factor for attribute, factor in flagged_factors(findings, [Status.red]) if attribute in names}
    fit, made = fits.sensitivity, []
    if fit.estimate and fit.distribution:
        prices, evidence = cost_corrections(fit.estimate, fit.distribution, book.spec.correction)
        made.append(({name: _from_start(each, fits.base, book) for name, each in prices.items()}, evidence))
    else:
        made.append(({}, untested(*(NotTested(method, fit.reason) for method in family("cost")))))
    if book.design.blind:
        made.append(refits(basis, book.design, book.corrected, book.audited, fit.cells, red))
    made.append(adjustments(book.design, book.corrected, book.audited))
    return made
