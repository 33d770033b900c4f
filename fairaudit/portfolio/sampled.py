"""The first policies of a large book, which are a random sample of it, as a book of their own."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from fairaudit.portfolio.book import Portfolio
from fairaudit.stats.arrays import Codes

T = TypeVar("T")
GROUP_ROWS = 100  # a rare group is followed down the book until it has so many, so that none goes missing


def first_policies(portfolio: Portfolio, rows: int) -> Codes:
    """The places of about so many rows, with no policy cut short."""
    kept = np.arange(portfolio.rows) < rows
    for attribute in portfolio.attributes.values():
        for group in np.flatnonzero(
            np.bincount(attribute.codes[:rows], minlength=attribute.size) < GROUP_ROWS
        ):
            kept[np.flatnonzero(attribute.codes == group)[:GROUP_ROWS]] = True
    if (policy := portfolio.policy) is not None:
        kept = (np.bincount(policy[kept], minlength=policy[-1] + 1) > 0)[policy]
    return np.flatnonzero(kept)


def at_rows(value: T, rows: Codes, whole: int) -> T:
    """A copy in which each array or frame with an entry for all `whole` rows keeps only these."""
    cut: Any = value
    if isinstance(value, np.ndarray | pl.DataFrame):
        cut = value[rows] if len(value) == whole else value
    elif isinstance(value, dict):
        cut = {name: at_rows(item, rows, whole) for name, item in value.items()}
    elif isinstance(value, tuple) and value and isinstance(value[0], np.ndarray):
        cut = tuple(at_rows(item, rows, whole) for item in value)
    elif is_dataclass(value) and not isinstance(value, type):
        parts = {f.name: getattr(value, f.name) for f in fields(value) if f.init}
        changed = {name: new for name, old in parts.items() if (new := at_rows(old, rows, whole)) is not old}
        cut = replace(value, **changed) if changed else value
    return cut


def sampled(portfolio: Portfolio, rows: Codes) -> Portfolio:
    """Its `years` shrink with it, so that a total a year is still the whole book's."""
    part = at_rows(replace(portfolio, offered=None, peril_claims=None), rows, portfolio.rows)
    policy, term = (
        None if c is None else np.unique(c, return_inverse=True)[1] for c in (part.policy, part.term)
    )
    claims = portfolio.peril_claims
    if claims is not None:
        claims = claims.filter(pl.col("row").is_in(pl.Series(rows, dtype=claims["row"].dtype).implode()))
        claims = claims.with_columns(
            pl.Series("row", np.searchsorted(rows, claims["row"]), claims["row"].dtype)
        )
    years = portfolio.years * float(part.exposure.sum() / portfolio.exposure.sum())
    return replace(part, policy=policy, term=term, peril_claims=claims, years=years)
