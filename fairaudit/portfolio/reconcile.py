"""Reconciles rows, exposure, premium and claims from the file to the audit, by reason and by group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairaudit.portfolio.book import Attribute, Coding
from fairaudit.portfolio.encode import encode, is_named
from fairaudit.portfolio.set_aside import AUDITED, REASONS
from fairaudit.stats.arrays import Codes, count_units

MEASURES = ("exposure", "premium", "claim_count", "claim_amount")
OTHER = "Other (not audited)"
GROUP_KEYS = dict.fromkeys(("attribute", "group", "reason"), pl.String)
TOTALS = {"rows": pl.Int64, "policies": pl.Int64, **dict.fromkeys(MEASURES, pl.Float64)}


@dataclass(frozen=True)
class Rows:
    """Some of the file's rows, in hashed order."""

    frame: pl.DataFrame
    measures: pl.DataFrame  # those of MEASURES that the book has, with the premium as an annual rate
    policy: Codes | None
    reasons: Codes

    def where(self, kept: np.ndarray) -> "Rows":
        if kept.all():
            return self
        policy = None if self.policy is None else self.policy[kept]
        return Rows(self.frame.filter(kept), self.measures.filter(kept), policy, self.reasons[kept])


def by_reason(rows: Rows) -> pl.DataFrame:
    parts = _totals(rows, rows.reasons, REASONS)
    # A policy can have rows under several reasons, so only the other columns add up.
    policies = len(rows.reasons) if rows.policy is None else int(rows.policy[-1]) + 1
    sums = parts.select(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()) for name in TOTALS)
    whole = sums.with_columns(label=pl.lit("file"), policies=pl.lit(policies, pl.Int64))
    return pl.concat([whole.select(parts.columns), parts]).rename({"label": "reason"})


def by_group(
    audited: Rows, others: Rows, attributes: Mapping[str, Attribute], codings: Mapping[str, Coding]
) -> pl.DataFrame:
    tables = [pl.DataFrame(schema={**GROUP_KEYS, **TOTALS})]
    for name, attribute in attributes.items():
        parts = {AUDITED: _totals(audited, attribute.codes, attribute.labels)}
        for reason in np.flatnonzero(np.bincount(others.reasons)).tolist():
            rows, coding = others.where(others.reasons == reason), codings[name]
            codes = encode(coding, rows.frame[name])
            # A level that no audited row has is not unknown, though the coding cannot name it.
            codes[(codes == coding.size - 1) & is_named(rows.frame[name])] = coding.size
            parts[reason] = _totals(rows, codes, [*coding.labels, OTHER])
        tables += [
            table.select(
                pl.lit(name).alias("attribute"),
                pl.col("label").alias("group"),
                pl.lit(REASONS[reason]).alias("reason"),
                *TOTALS,
            )
            for reason, table in sorted(parts.items())
        ]
    return pl.concat(tables)


def _totals(rows: Rows, codes: Codes, labels: Sequence[str]) -> pl.DataFrame:
    """A line for each label that has rows. A missing figure adds nothing."""
    size, cells = len(labels), codes.astype(np.intp)
    counts = np.bincount(cells, minlength=size)
    totals: dict[str, object] = {"label": labels, "rows": counts, "policies": counts}
    if rows.policy is not None:
        totals["policies"] = count_units(rows.policy, cells, size)
    for name in MEASURES:
        totals[name] = [None] * size
        if name in rows.measures.columns:
            values = (
                rows.measures[name] * rows.measures["exposure"] if name == "premium" else rows.measures[name]
            )
            totals[name] = np.bincount(cells, values.fill_null(0.0).to_numpy(), size)
    return pl.DataFrame(totals, schema={"label": pl.String, **TOTALS}).filter(pl.col("rows") > 0)
