"""The rows that the ENBP test covers. It needs no cost and no exposure, so it takes those set aside too."""

import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.book import Offered
from fairaudit.portfolio.encode import period_factor
from fairaudit.portfolio.reconcile import Rows
from fairaudit.portfolio.set_aside import AUDITED, FILTERED
from fairaudit.portfolio.terms import day_numbers, policy_terms
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Codes, Floats

EARLY = 4 / 365.25  # 365 days over 365.25 falls short of a year, and so does a term of 52 weeks
LONGEST_TENURE = 70  # years, which over 1% of a book do not pass


def tenure_years(tenure: pl.Series) -> Floats:
    """NaN where it is unknown. Within a few days of an anniversary, it has reached it."""
    years = tenure.to_numpy()
    whole = np.ceil(years) + 0.0
    return np.where(years >= 0, np.where(whole - years <= EARLY, whole, years), np.nan)


def refuse_tenure_unit(tenure: pl.Series, spec: Spec) -> None:
    """In months or days, a policy's first year would pass for many renewals."""
    held = tenure.filter(tenure > 0).to_numpy()
    if len(held) and (np.mean(held > LONGEST_TENURE) > 0.01 or (np.ptp(held) and not (held % 12).any())):
        cause = f"'{tenure.name}' runs up to {held.max():g}, so it does not look like years."
        remedy = "Give years with the firm: divide months by 12, or days by 365.25."
        raise InputError(Problem(spec.where("renewal", "tenure"), cause, remedy))


def offered(rows: Rows, source_row: Codes, spec: Spec) -> Offered | None:
    book, renewal = spec.portfolio, spec.renewal
    if renewal is None or renewal.enbp is None:
        return None
    aside = np.flatnonzero((rows.reasons != AUDITED) & (rows.reasons != FILTERED))
    order = np.r_[np.flatnonzero(rows.reasons == AUDITED), aside]
    policy = None if rows.policy is None else rows.policy[order]
    tenure = tenure_years(rows.frame[renewal.tenure].gather(order))
    start = rows.frame[book.date].gather(order) if book.date else None
    # A model is not scored on the rows set aside.
    paid = book.premium or next(iter(spec.models.values())).column
    term = policy_terms(policy, None if start is None else day_numbers(start), tenure)
    enbp = _positive(rows.frame[renewal.enbp].gather(order))
    if term is not None and start is not None:
        factors = rows.frame.select(name for name in book.factors if name in rows.frame.columns)
        enbp[_carried_over(enbp, term, day_numbers(start), factors, order)] = np.nan
    return Offered(
        tenure=tenure,
        enbp=enbp,
        policy=policy,
        term=term,
        start=start,
        year=None if start is None else period_factor(start, "year"),
        aside_premium=_positive(rows.frame[paid].gather(aside)) if paid else np.full(len(aside), np.nan),
        aside_source_row=source_row[aside],
    )


def _carried_over(enbp: Floats, term: Codes, start: Floats, factors: pl.DataFrame, order: Codes) -> Codes:
    """The mid-term rows whose risk has changed and whose ENBP has not: it was the old risk's."""
    several = np.flatnonzero(np.bincount(term)[term] > 1)
    several = several[np.lexsort((start[several], term[several]))]
    opens = np.diff(term[several], prepend=-1) != 0
    first = several[opens][np.cumsum(opens) - 1]
    kept = (start[several] > start[first]) & (enbp[several] == enbp[first])
    later, first = several[kept], first[kept]
    changed = np.zeros(len(later), bool)
    for factor in factors:
        changed |= factor.gather(order[later]).ne_missing(factor.gather(order[first])).to_numpy()
    return later[changed]


def _positive(prices: pl.Series) -> Floats:
    values = prices.to_numpy()
    return np.where(values > 0, values, np.nan)
