"""Each renewal against its equivalent new business price (ENBP)."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairaudit.portfolio.book import Factor
from fairaudit.results.records import Evidence, Measurement, table
from fairaudit.stats.arrays import Codes, Flags, Floats, count_units, divide, totals
from fairaudit.stats.estimate import Estimate

EXCESS_BANDS = np.array([0, 1, 5, 10, 25, 50, 100])
FEWEST_FOR_A_TOTAL = 3  # the total of one breach is that customer's, and of two tells each the other's


def enbp_excess(enbp: Floats, premium: Floats, renews: Flags) -> Floats:
    """How far each row is priced above its ENBP, both taken to the penny; NaN where it is not tested."""
    # The nudge rounds a half-penny up however its float happens to fall.
    pennies = np.floor(premium * 100 + 0.5 + 1e-6) - np.floor(enbp * 100 + 0.5 + 1e-6)
    return np.where(renews, np.maximum(pennies, 0) / 100, np.nan)


@dataclass(frozen=True)
class Offers:
    """One entry for each renewal, however many rows its term has."""

    row: Codes  # the term's first, of those that are audited if any is
    excess: Floats  # the most on any of its rows; NaN where none could be tested
    audited: int  # the rows from this one on are set aside

    def breaches(self, codes: Codes, size: int) -> dict[str, Floats | Codes]:
        """Their number and total at each level of `codes`, which may cover the audited rows alone."""
        over = (self.excess > 0) & (self.row < len(codes))
        level = codes[self.row[over]]
        return {
            "enbp_breaches": np.bincount(level, minlength=size),
            "enbp_excess": totals(level, self.excess[over], size).round(2),
        }


def offers(excess: Floats, due: Flags, term: Codes | None, start: pl.Series | None, audited: int) -> Offers:
    """`due` marks the rows that are renewals, or may be."""
    rows = np.flatnonzero(due)
    if term is None or not len(rows):
        return Offers(rows, excess[rows], audited)
    keys = {"term": term[rows], "aside": rows >= audited, "start": 0 if start is None else start.gather(rows)}
    order = pl.arg_sort_by(*keys, nulls_last=True, maintain_order=True)
    rows = rows[pl.DataFrame(keys).select(order).to_series()]
    first = np.flatnonzero(np.diff(term[rows], prepend=-1))
    return Offers(rows[first], np.fmax.reduceat(excess[rows], first), audited)


def enbp_test(found: Offers, price: str) -> Evidence:
    untested = int(np.isnan(found.excess).sum())
    tested, excess = len(found.excess) - untested, found.excess[found.excess > 0]
    share = len(excess) / tested if tested else np.nan
    total = round(float(excess.sum()), 2)
    if len(excess) < FEWEST_FOR_A_TOTAL:
        total = float(f"{total:.1g}")
    summary = table(tested=tested, untested=untested, breaches=len(excess), share=share, excess=total)
    size = np.searchsorted(EXCESS_BANDS, excess) - 1
    spread = table(
        above=EXCESS_BANDS,
        up_to=np.r_[EXCESS_BANDS[1:], np.nan],
        breaches=np.bincount(size, minlength=len(EXCESS_BANDS)),
    )
    # A count, not an estimate; but a renewal with no ENBP may be a breach too.
    counted = Estimate(
        *np.array([[share], [share], [divide(len(excess) + untested, tested + untested)], [0.0]])
    )
    check = Measurement("enbp", None, price, [""], counted, np.array([total]))
    facts = {"enbp_on_rows_set_aside": bool((found.excess[found.row >= found.audited] > 0).any())}
    return Evidence({"enbp": summary, "enbp_bands": spread}, facts, checks=(check,))


def enbp_years(found: Offers, year: Factor, policy: Codes | None) -> Evidence:
    rows, size = found.row[~np.isnan(found.excess)], year.coding.size
    if not len(rows):
        return Evidence()
    policies = count_units(None if policy is None else policy[rows], year.codes[rows], size)
    tested = np.bincount(year.codes[rows], minlength=size)
    years = table(
        year=year.coding.labels, policies=policies, tested=tested, **found.breaches(year.codes, size)
    )
    return Evidence({"enbp_years": years.filter(policies > 0)})
