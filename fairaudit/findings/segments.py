"""Which of the segments that were tested are reported, and with what status."""

import polars as pl

from fairaudit.findings.statuses import ALPHA, CLAIMS_SHARE
from fairaudit.results.codes import FLAGGED, Status
from fairaudit.spec.schema import Threshold


def flagged_segments(segments: pl.DataFrame, findings: pl.DataFrame, limit: Threshold) -> pl.DataFrame:
    """The segments behind each flagged `segment_gap`: loadings before discounts, and by money.

    One stands if its evidence is as strong as the finding's own, or passes the strictest of Holm's cutoffs.
    """
    flags = findings.filter(pl.col("status").is_in(FLAGGED), check="segment_gap")
    strictest = (1 - CLAIMS_SHARE) * ALPHA / len(findings)
    flags = flags.select("attribute", price="subject", cutoff=pl.col("p").clip(strictest))
    size = (pl.col("excess") - 1).abs()
    status = pl.when(size >= limit.red).then(pl.lit(Status.red.value)).otherwise(pl.lit(Status.amber.value))
    rows = segments.join(flags, on=["attribute", "price"], maintain_order="left")
    rows = rows.filter(size >= limit.amber, pl.col("p") <= pl.col("cutoff") * (1 + 1e-9)).drop("cutoff")
    order = pl.col("total") > 0, pl.col("total").abs()
    return rows.with_columns(status=status).sort(order, descending=True, maintain_order=True)
