"""The Pareto stage: from the candidates to the pick."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fairaudit.checks.book import AuditedBook
from fairaudit.checks.measure import Fits
from fairaudit.corrections.correct import Corrected
from fairaudit.corrections.rating_basis import Adjustments
from fairaudit.corrections.second_audit import Alternative
from fairaudit.corrections.table_fit import distance
from fairaudit.results.codes import Reason
from fairaudit.results.corrections import BLIND
from fairaudit.results.records import Evidence, NotTested, gather, untested
from fairaudit.selection.candidates import Candidate, as_candidate, candidates_for
from fairaudit.selection.front import asked_weights, pareto
from fairaudit.selection.move_limit import MoveLimit
from fairaudit.selection.pick_tables import pick_tables
from fairaudit.selection.scoring import Scoring
from fairaudit.selection.stability import pick_scores, resamples, stability


@dataclass(frozen=True)
class Choice:
    evidence: Evidence = field(default_factory=Evidence)
    pick: Alternative | None = None


def why_not(book: AuditedBook) -> Iterator[NotTested]:
    losses = book.audited.losses
    if losses is None or not losses.held_out(book.portfolio).actual.sum() > 0:
        yield NotTested("pareto", Reason.no_claims)


def choose(book: AuditedBook, fits: Fits, corrected: Corrected, keep: bool) -> Choice:
    """With `keep`, the front is still drawn, but the pick is the audited price."""
    spec, audited, basis = book.spec, fits.audited, corrected.basis
    candidates, left_out = candidates_for(spec, book.scored | {audited.name: audited}, corrected.prices)
    current, rng = as_candidate(audited), book.generator("pareto")
    limit = MoveLimit(basis.price, spec.remedy.max_move) if basis and spec.remedy.max_move else None
    if limit:  # the price that moves nobody is always open, so that some blend is within the limit
        candidates.setdefault(BLIND if BLIND in corrected.prices else audited.name, Candidate(limit.start))
    if keep:
        candidates[audited.name] = current
    if obstacles := [*why_not(book)] or ([] if candidates else [NotTested("pareto", Reason.no_candidates)]):
        return Choice(untested(*obstacles))
    scoring = _scoring(book, fits)
    front = pareto(scoring, (audited.name, current), candidates, spec, keep, limit, rng)
    left_out = {name: why for name, why in left_out.items() if name not in candidates}
    draws, names = resamples(rng), list(front.weights)
    parts = [front.evidence, stability(front, draws, rng), Evidence(facts={"left_out": left_out})]
    blend = front.sums.weights[front.pick]
    price, direct = front.book.price(blend), any(candidates[name].needs_protected for name in front.blend)
    if direct or basis is None:
        parts.append(pick_scores(front.book, blend, names, draws))
        return Choice(gather(parts), Alternative(audited.price if keep else price, 1.0, direct))
    tables = {name: each.adjustments for name, each in corrected.prices.items()} | {
        audited.name: Adjustments()
    }
    tabled = pick_tables(basis, price, [tables.get(name) for name in front.blend], book.permitted, limit)
    off = distance(tabled.price[: basis.rows], price[: basis.rows])
    parts.append(Evidence(facts={"pick_distance": off._asdict()}))
    parts.append(pick_scores(scoring.blends([Candidate(tabled.price)]), np.ones(1), names, draws))
    return Choice(gather(parts), Alternative(tabled.price, 1.0, False, tabled.adjustments))


def _scoring(book: AuditedBook, fits: Fits) -> Scoring:
    portfolio, audited, settings = book.portfolio, book.audited, book.spec.pareto
    assert audited.losses
    return Scoring(
        portfolio,
        book.attributes,
        audited.losses.held_out(portfolio),
        float(portfolio.exposure @ audited.values),
        fits.sensitivity.estimate,
        settings.tolerance,
        fits.neighbours if "lipschitz" in asked_weights(settings) else None,
    )
