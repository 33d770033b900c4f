"""The chosen blend as rating tables, which are what the pack reports and the export holds."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from scipy.optimize import brentq

from fairaudit.corrections.rating_basis import Adjustments, RatingBasis, Tabled, columns_of
from fairaudit.corrections.table_fit import fit_adjustments
from fairaudit.selection.move_limit import MoveLimit
from fairaudit.stats.arrays import Floats

PRECISION = 1e-6  # of the share of a change that is kept, where the whole would break the move limit


def pick_tables(
    basis: RatingBasis,
    price: Floats,
    parts: Sequence[Adjustments | None],
    permitted: Collection[str],
    limit: MoveLimit | None,
) -> Tabled:
    """`parts` holds the tables of each price in the blend, or None for one that has none."""
    # A permitted factor's change is fitted and then discarded. Left out of the fit, it would pass to the
    # factors that go with it.
    terms = [t for t in _nearest(basis, price, parts).terms if not set(columns_of(t)) & set(permitted)]

    def scaled(share: float) -> Tabled:
        return basis.balanced([replace(term, relativities=term.relativities**share) for term in terms])

    whole = basis.balanced(terms)
    if limit is None or limit.allows(whole.price):
        return whole
    return scaled(
        max(brentq(lambda s: limit.excess(scaled(s).price), 0, 1, xtol=PRECISION) - 2 * PRECISION, 0)
    )


def _nearest(basis: RatingBasis, price: Floats, parts: Sequence[Adjustments | None]) -> Adjustments:
    tables = [part for part in parts if part]
    if len(tables) < len(parts):
        return fit_adjustments(basis, price)
    if len(tables) == 1:
        return tables[0]
    changed = {name for part in tables for term in part.terms for name in columns_of(term)}
    return fit_adjustments(basis, price, set(basis.factors) - changed)
