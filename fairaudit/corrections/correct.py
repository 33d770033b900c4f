"""The correction stage: makes every alternative price that the book allows."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from fairaudit.checks.book import AuditedBook
from fairaudit.checks.measure import Fits
from fairaudit.checks.sensitivity import lack_of_claims
from fairaudit.corrections.adjustments import adjustments
from fairaudit.corrections.cost import cost_corrections
from fairaudit.corrections.refits import refits
from fairaudit.corrections.tariff import Correction
from fairaudit.results.codes import Reason
from fairaudit.results.corrections import CORRECTIONS, family
from fairaudit.results.records import Evidence, NotTested, gather, untested


@dataclass(frozen=True)
class Corrected:
    evidence: Evidence = field(default_factory=Evidence)
    prices: dict[str, Correction] = field(default_factory=dict)


def why_not(book: AuditedBook) -> Iterator[NotTested]:
    if not book.corrected:
        yield NotTested("correction", Reason.nothing_to_correct)
        return
    if reason := lack_of_claims(book.audited) if book.design.blind else Reason.no_identified_attribute:
        yield from (NotTested(method, reason) for method in family("cost"))
    elif len(book.corrected) == 1:
        yield NotTested("kl_barycentre", Reason.one_attribute)
    if not book.design.blind:
        yield from (NotTested(method, Reason.no_factors) for method in family("refit"))
    if book.audited.losses is None:
        yield NotTested("multicalibrated", Reason.no_claims)


def correct(book: AuditedBook, fits: Fits, red: Collection[str]) -> Corrected:
    """`red` holds the factors that are red for an attribute that is open to correction."""
    foreseen = untested(*why_not(book))
    if not book.corrected:
        return Corrected(foreseen)
    fit, made = fits.sensitivity, []
    if fit.estimate and fit.distribution:
        made.append(cost_corrections(fit.estimate, fit.distribution, book.spec.correction))
    else:
        made.append(({}, untested(*(NotTested(method, fit.reason) for method in family("cost")))))
    if book.design.blind:
        made.append(refits(book.portfolio, book.design, book.corrected, book.audited, fit.cells, set(red)))
    made.append(adjustments(book.design, book.corrected, book.audited))
    prices = {CORRECTIONS[name].name: each for some, _ in made for name, each in some.items()}
    return Corrected(gather([foreseen, *(evidence for _, evidence in made)]), prices)
