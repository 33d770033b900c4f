"""What the findings mean when read together: each flagged factor's pattern, and what is newly flagged."""

from collections.abc import Collection

import polars as pl

from fairaudit.results.codes import FLAGGED, Status

SMALL_GROUP = 0.1  # of exposure; R² says little about a group below this
MOVED = 0.05  # of exposure; a method that reprices less than this leaves a group's A/E all but unchanged
NIL = 0.0005  # an impact that is shown as 0.0%
PRICED = ("all_agree", "small_group", "priced_weak_association")  # the patterns that carry a gap


def _pattern(signals: str | None, group_share: float | None) -> str | None:
    """Read in this order: transmission into price, then R², then mutual information."""
    if not signals:
        return None
    found = signals.split()
    if "price_impact" in found:
        if "r2" in found:
            return "all_agree"
        return "small_group" if (group_share or 0) < SMALL_GROUP else "priced_weak_association"
    return "dependence_only" if found[0] == "mutual_information" else "associated_not_priced"


def diagnose(proxies: pl.DataFrame, findings: pl.DataFrame, amber: float) -> pl.DataFrame:
    """The proxies table, with each factor's status, the measures that flagged it, and their pattern."""
    verdicts = findings.filter(check="factor").select("attribute", "status", "signals", factor="subject")
    rows = proxies.join(verdicts, on=["attribute", "factor"], how="left", maintain_order="left")
    patterns = [_pattern(*row) for row in rows.select("signals", "group_share").iter_rows()]
    widest = pl.max_horizontal(pl.col("price_impact_low", "price_impact_high").cast(pl.Float64).abs())
    passed_on = (
        pl.when(widest.fill_null(amber) >= amber)
        .then(pl.lit("unsettled"))
        .when(pl.col("price_impact").abs() < NIL)
        .then(pl.lit("nil"))
        .otherwise(pl.lit("little"))
    )
    rows = rows.with_columns(pl.Series("pattern", patterns, pl.String))
    return rows.with_columns(passed_on=pl.when(~pl.col("pattern").is_in(PRICED)).then(passed_on))


def flagged_factors(findings: pl.DataFrame, statuses: Collection[str] = FLAGGED) -> list[tuple[str, str]]:
    rows = findings.filter(pl.col("status").is_in(list(statuses)), check="factor")
    return rows.select("attribute", "subject").rows()


def new_disparities(
    second: pl.DataFrame, audited: str, corrected: Collection[str], corrections: pl.DataFrame
) -> pl.DataFrame:
    """The second audit's findings. One is `new` if it is flagged, and worse than the audited price's.

    Only a method that has moved prices can have caused it. Otherwise a borderline test has merely tipped.
    """
    moved = corrections.filter(pl.col("winners") + pl.col("losers") >= MOVED)["method"]
    rank = pl.col("status").replace_strict(
        list(Status), range(len(Status)), default=None, return_dtype=pl.Int8
    )
    before = rank.filter(pl.col("subject") == audited).first().over("attribute", "check")
    return second.select(
        pl.col("subject").alias("method"),
        *("check", "attribute", "group", "value", "low", "high", "status"),
        targeted=pl.col("attribute").is_in(list(corrected)),
        new=pl.col("status").is_in(FLAGGED) & (rank < before) & pl.col("subject").is_in(list(moved)),
    )
