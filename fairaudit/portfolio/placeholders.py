"""Numbers that stand for no number, such as a premium of 999999. One of them can reverse a group's gap."""

import re

import numpy as np
import polars as pl

from fairaudit.errors import Problem, Problems
from fairaudit.portfolio.set_aside import AUDITED, FILTERED
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Codes, Floats

# Real prices thin out by small steps. These are steps from one price to the next, as multiples.
STEP_UP, STEP_DOWN, STEP_TO_NINES = 10, 50, 2
FEW = 0.02  # a larger share of the rows, at several prices, is another product
MOST_STAND_INS, FEWEST_PRICES = 3, 20  # but not so few prices, far above a book that has this many
NINES = r"9{3,}(\.9+)?"
NO_AGE, YOUNGEST = (0, -1, -9, -99, -999), 16
SAMPLE_ROWS = 10_000  # the first rows are a random sample


def refuse_placeholders(frame: pl.DataFrame, reasons: Codes, source_row: Codes, spec: Spec) -> None:
    prices = {column: key for key, column in reversed(list(spec.price_columns()))}
    others = {name: ("protected", name) for name, attribute in spec.protected.items() if attribute.bands}
    if spec.renewal:
        others |= {spec.renewal.tenure: ("renewal", "tenure")}
        prices |= {spec.renewal.enbp: ("renewal", "enbp")} if spec.renewal.enbp else {}
    # The ENBP test reads the rows that are set aside too.
    audited = reasons != FILTERED if spec.renewal and spec.renewal.enbp else reasons == AUDITED
    problems = Problems()
    for column, key in (others | prices).items():
        if column not in frame.columns or frame[column].dtype != pl.Float64:
            continue
        values = frame[column].to_numpy()
        used = audited & (~np.isnan(values) if key[0] == "protected" else values > 0)
        if not used.any() or not (found := _apart(values if used.all() else values[used], column in prices)):
            continue
        edge, nearest = found
        rows = np.flatnonzero(used & (values >= edge if edge > nearest else values <= edge))
        first = rows[np.argmin(source_row[rows])]
        more = f", and {len(rows) - 1:,} more rows are like it" if len(rows) > 1 else ""
        cause = (
            f"'{column}' is {values[first]:,.10g} in data row {int(source_row[first]) + 1:,}{more}. The "
            f"next {'highest' if edge > nearest else 'lowest'} is {nearest:,.10g}, so it looks like a "
            "placeholder or a slip."
        )
        remedy = "Correct or blank such values, or leave those rows out with portfolio.filter."
        problems.append(Problem(spec.where(*key), cause, remedy))
    problems.refuse()


def _apart(values: Floats, price: bool) -> tuple[float, float] | None:
    """The first value past a gap that no real book has, and the last value before it."""
    top, bottom = float(values.max()), float(values.min())
    # 999 can be a premium; it cannot be an age.
    if re.fullmatch(NINES, f"{top:.15g}") and bottom < top and (top > 1_000 or not price):
        below = float(values.max(where=values < top, initial=0.0))
        if top >= STEP_TO_NINES * below:
            return top, below
    if not price:
        above = float(values.min(where=values > bottom, initial=top))
        stands_in = bottom in NO_AGE and above >= YOUNGEST
        return (bottom, above) if stands_in and len(np.unique(values[:SAMPLE_ROWS])) > FEWEST_PRICES else None
    if bottom in (0.01, 1.0):
        above = float(values.min(where=values > bottom, initial=top))
        if above >= STEP_DOWN * bottom:
            return bottom, above
    if 1 <= bottom < 10 and 100 <= top < 1_000:  # 1.036 among hundreds, where the point marked thousands
        units = float(values.max(where=values < 10, initial=1.0))
        above = float(values.min(where=values >= 10, initial=top))
        if above >= STEP_DOWN * units:
            return units, above
    middle, few = np.median(values[:SAMPLE_ROWS]), max(int(FEW * len(values)), 1)
    if top >= STEP_UP * middle and len(np.unique(values[:SAMPLE_ROWS])) > FEWEST_PRICES:
        edge = top
        for _ in range(MOST_STAND_INS):
            below = float(values.max(where=values < edge, initial=0.0))
            if edge >= STEP_UP * below:
                return edge, below
            edge = below
    if len(values) > few + 1 and top >= STEP_UP * middle:
        high = np.sort(np.partition(values, -few - 1)[-few - 1 :])
        if len(gaps := np.flatnonzero(high[1:] >= STEP_UP * high[:-1])):
            return high[gaps[0] + 1], high[gaps[0]]
    if len(values) > few + 1 and bottom * STEP_DOWN <= middle:
        low = np.sort(np.partition(values, few)[: few + 1])
        if len(gaps := np.flatnonzero(low[1:] >= STEP_DOWN * low[:-1])):
            return low[gaps[-1]], low[gaps[-1] + 1]
    return None
