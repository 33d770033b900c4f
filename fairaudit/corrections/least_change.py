"""The least-change tariff: which gaps to close and how far, with which tables, and what was reached."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fairaudit.checks.book import AuditedBook
from fairaudit.checks.tails import with_tail
from fairaudit.corrections.gap_closing import ALLOWANCE, Closed, GapProblem
from fairaudit.corrections.impact import Impact
from fairaudit.corrections.ladder import ladders
from fairaudit.corrections.rating_basis import RatingBasis, Tabled, book_basis
from fairaudit.experience.groups import Groups, group_by
from fairaudit.experience.prices import Price
from fairaudit.findings.diagnosis import flagged_factors
from fairaudit.portfolio.encode import UNKNOWN
from fairaudit.results.codes import FLAGGED
from fairaudit.results.corrections import LEAST_CHANGE, LOADING
from fairaudit.results.records import Evidence, gather, table
from fairaudit.stats.arrays import Flags, Floats
from fairaudit.stats.convergence import not_converged
from fairaudit.stats.least_change import ROUNDS

INSIDE_AMBER = 0.9  # the default target, as a share of the amber threshold
CARRIES = 0.1  # of the amber threshold: the part of a gap from which a table is worth changing for it


@dataclass(frozen=True)
class Remedy:
    basis: RatingBasis
    tabled: Tabled
    evidence: Evidence
    ladders: list[Callable[[], Evidence]]  # yet to be worked out


@dataclass(frozen=True)
class _Aims:
    """One entry for each gap."""

    flagged: Flags  # the audit flags its attribute, and this group's gap is clear of chance
    target: Floats  # NaN where there is none
    limit: Floats  # for a gap with no target: it may not widen into a flag


def _judged(book: AuditedBook) -> Iterator[Groups]:
    """The groups on which the audit judges a price: each attribute's, and then its tail alone."""
    for groups in book.attributes:
        attribute = groups.attribute
        if attribute.permitted or not groups.shown[attribute.reference]:
            continue
        yield groups
        if tailed := with_tail(book.portfolio, groups):
            sides = np.full(tailed.size, 2, np.uint8)
            sides[[attribute.reference, -1]] = 0, 1
            labels = (attribute.labels[attribute.reference], tailed.attribute.labels[-1], UNKNOWN)
            alone = replace(attribute, labels=labels, codes=sides.take(tailed.codes), reference=0, unknown=2)
            yield group_by(book.portfolio, alone)


def _aims(book: AuditedBook, problem: GapProblem, flagged: Sequence[str], amber: float) -> _Aims:
    basis, gaps = problem.basis, abs(np.expm1(problem.before))
    measured = basis.price if basis.cost is None else basis.price / basis.cost
    clear = [
        (g.ratio(measured)[1].p[g.compared] < 0.05) & (g.name in flagged and g.attribute.corrected)
        for g in problem.attributes
    ]
    shown = np.concatenate([np.zeros(0, bool), *clear])
    asked = np.array([book.spec.remedy.targets.get(g.name, np.nan) for g in problem.attributes])[
        problem.attribute
    ]
    target = np.where(np.isnan(asked) & shown, INSIDE_AMBER * amber, asked)
    # Holding a wide gap exactly would bend the tables to offset noise, so it has a little room.
    room = np.where(gaps < amber, np.minimum((amber - gaps) / 2, ALLOWANCE), ALLOWANCE)
    return _Aims(shown, target, np.maximum(INSIDE_AMBER * amber, gaps + room))


def _carriers(problem: GapProblem, gaps: Flags, amber: float) -> list[str]:
    """The tables that hold a part of any of those gaps, the largest first."""
    parts = {name: problem.carried(name)[gaps].max() for name in problem.factors if gaps.any()}
    return sorted((name for name in parts if parts[name] >= CARRIES * amber), key=lambda name: -parts[name])


def _default_factors(
    problem: GapProblem, to_close: Flags, blamed: Sequence[tuple[str, str]], amber: float
) -> list[str]:
    """The flagged factors; or, for a gap that none is flagged for, those that carry it."""
    chosen: set[str] = set()
    for attribute in set(problem.names[to_close]):
        flagged = {name for each, name in blamed if each == attribute and name in problem.factors}
        chosen |= flagged or set(_carriers(problem, to_close & (problem.names == attribute), amber))
    return [name for name in problem.factors if name in chosen]


def _report(method: str, problem: GapProblem, aims: _Aims, closed: Closed) -> Evidence:
    found, gaps = closed.solution, problem.labels
    if found and not found.converged:
        not_converged("The search for the least-change tariff", ROUNDS)
    summary = table(
        method=method,
        met=bool(np.isnan(closed.nearest).all()),
        tables=len(closed.tabled.adjustments.terms),
        divergence=2 * found.divergence if found else 0.0,
        residual=found.residual if found else 0.0,
        converged=found.converged if found else True,
    )
    by_gap = table(
        method=[method] * len(gaps),
        attribute=[attribute for attribute, _ in gaps],
        group=[group for _, group in gaps],
        before=np.expm1(problem.before),
        target=aims.target,
        after=closed.gaps,
        expected=closed.expected,
        nearest=closed.nearest,
        binds=closed.binds,
    )
    return Evidence(
        {"remedy": summary} | ({"remedy_gaps": by_gap.cast({"binds": pl.String})} if gaps else {})
    )


def _remedy(
    method: str,
    book: AuditedBook,
    basis: RatingBasis,
    before: Price,
    flagged: Sequence[str],
    blamed: Sequence[tuple[str, str]],
    amber: float,
) -> Remedy:
    settings, open_to_change = (
        book.spec.remedy,
        [name for name in basis.factors if name not in book.permitted],
    )
    every = GapProblem(basis, list(_judged(book)), open_to_change)
    aims = _aims(book, every, flagged, amber)
    to_close = abs(np.expm1(every.before)) > aims.target
    usual = _default_factors(every, to_close | aims.flagged, blamed, amber)
    named = [name for name in open_to_change if name in (settings.factors or usual)]
    problem, firm = replace(every, factors=named), np.isnan(aims.target)
    closed = problem.close(np.where(firm, aims.limit, aims.target), firm, settings.max_move)
    others = replace(every, factors=[name for name in open_to_change if name not in named])
    # The ladder is the record of what was possible, so the firm's choice of tables does not narrow it.
    wider = [name for name in open_to_change if name in named or name in usual]
    rungs = ladders(
        "ladder" if method == LEAST_CHANGE else "loading_ladder",
        problem if wider == named else replace(every, factors=wider),
        aims.flagged,
        aims.limit,
        Impact(book.portfolio, before),
        book.paid,
    )
    facts = {
        "factors": named,
        "unrated": [name for name in settings.factors or () if name not in open_to_change],
        "could_help": _carriers(others, ~np.isnan(closed.nearest), amber),
        "ladder_factors": wider,
    }
    evidence = gather([_report(method, problem, aims, closed), Evidence(facts={method: facts})])
    return Remedy(basis, closed.tabled, evidence, rungs)


def _flagged(findings: pl.DataFrame, check: str, price: Price) -> list[str]:
    rows = findings.filter(pl.col("status").is_in(FLAGGED), check=check, subject=price.name)
    return rows["attribute"].to_list()


def least_change(book: AuditedBook, basis: RatingBasis, findings: pl.DataFrame) -> Remedy:
    """With no gap flagged and no target set, it changes nothing."""
    flagged, amber = _flagged(findings, "price_gap", book.audited), book.spec.thresholds.price_gap.amber
    return _remedy(LEAST_CHANGE, book, basis, book.audited, flagged, flagged_factors(findings), amber)


def least_change_to_loading(book: AuditedBook, findings: pl.DataFrame) -> Remedy | None:
    """The same for the premium's loading over expected cost, where the gap at equal cost is flagged.

    A loading on the attribute itself has to come out. Tables could only offset it, by rating on its proxies.
    """
    paid, corrected = book.paid, {groups.name for groups in book.corrected}
    added = set(_flagged(findings, "direct_use", paid))
    if paid is not book.audited:
        added -= {
            name for check in ("direct_use", "flip") for name in _flagged(findings, check, book.audited)
        }
    flagged = [name for name in _flagged(findings, "adjusted_gap", paid) if name in corrected - added]
    if paid.cost is None or not flagged:
        return None
    basis = book_basis(book.portfolio, book.design, paid.values, cost=paid.cost)
    return _remedy(LOADING, book, basis, paid, flagged, [], book.spec.thresholds.adjusted_gap.amber)
