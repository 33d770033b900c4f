"""The Pareto stage: from the candidates to the pick."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from fairaudit.checks.book import AuditedBook
from fairaudit.checks.measure import Fits
from fairaudit.corrections.second_audit import Alternative
from fairaudit.corrections.tariff import Correction
from fairaudit.results.codes import Reason
from fairaudit.results.records import Evidence, NotTested, gather, untested
from fairaudit.selection.candidates import as_candidate, candidates_for
from fairaudit.selection.front import pareto, stability


@dataclass(frozen=True)
class Choice:
    evidence: Evidence = field(default_factory=Evidence)
    blend: dict[str, float] = field(default_factory=dict)
    pick: Alternative | None = None


def why_not(book: AuditedBook) -> Iterator[NotTested]:
    losses = book.audited.losses
    if losses is None or not losses.held_out(book.portfolio).actual.sum() > 0:
        yield NotTested("pareto", Reason.no_claims)


def choose(book: AuditedBook, fits: Fits, corrections: Mapping[str, Correction]) -> Choice:
    spec, audited, losses = book.spec, fits.audited, book.audited.losses
    candidates, left_out = candidates_for(spec, book.scored | {audited.name: audited}, corrections)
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
    return Choice(evidence, front.blend, Alternative(front.price, 1.0, direct))
