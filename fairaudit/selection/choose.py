"""The Pareto stage: from the candidates to the pick."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from fairaudit.checks.book import AuditedBook
from fairaudit.checks.measure import Fits
from fairaudit.corrections.correct import Corrected
from fairaudit.corrections.second_audit import Alternative
from fairaudit.corrections.table_fit import fit_tables
from fairaudit.results.codes import Reason
from fairaudit.results.records import Evidence, NotTested, gather, untested
from fairaudit.selection.candidates import as_candidate, candidates_for
from fairaudit.selection.front import pareto, stability


@dataclass(frozen=True)
class Choice:
    evidence: Evidence = field(default_factory=Evidence)
    pick: Alternative | None = None


def why_not(book: AuditedBook) -> Iterator[NotTested]:
    losses = book.audited.losses
    if losses is None or not losses.held_out(book.portfolio).actual.sum() > 0:
        yield NotTested("pareto", Reason.no_claims)


def choose(book: AuditedBook, fits: Fits, corrected: Corrected) -> Choice:
    spec, audited, losses = book.spec, fits.audited, book.audited.losses
    candidates, left_out = candidates_for(spec, book.scored | {audited.name: audited}, corrected.prices)
    obstacles = [*why_not(book)] or ([] if candidates else [NotTested("pareto", Reason.no_candidates)])
    if obstacles or losses is None:
        return Choice(untested(*obstacles))
    current, rng = (audited.name, as_candidate(audited)), book.generator("pareto")
    front = pareto(
        book.portfolio, book.attributes, losses.held_out(book.portfolio), current, candidates,
        fits.sensitivity.estimate, fits.neighbours, spec.pareto, rng,
    )  # fmt: skip
    evidence = gather([front.evidence, stability(front, rng), Evidence(facts={"left_out": left_out})])
    direct = any(candidates[name].needs_protected for name in front.blend)
    if direct or corrected.basis is None:
        return Choice(evidence, Alternative(front.price, 1.0, direct))
    tabled, off = fit_tables(corrected.basis, front.price, book.permitted)
    near = Evidence(facts={"pick_distance": off._asdict()})
    return Choice(gather([evidence, near]), Alternative(tabled.price, 1.0, False, tabled.adjustments))
