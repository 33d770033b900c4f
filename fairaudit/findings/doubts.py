"""Greens that the rest of the evidence does not let stand."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import polars as pl

from fairaudit.results.codes import Reason, Status

ON_FACTORS = ("factor", "joint")
FAITHFUL = 0.9  # the R² from which a surrogate's error is under a third of the price's own spread
# Over the policies, the most R² that the propensity can shrink away as noise. Of a signal s on k levels,
# credibility loses s k / (s + k), which is under k; each fold's fit sees two thirds of the book; and k is
# 20. A wider factor can hide more, but the price then still predicts the group.
UNSEEN_R2 = 20 / (2 / 3)
UNEXPLAINED = 0.25  # of amber: the least gap, beyond its error, that a green must not leave unexplained


def doubt_borrowed(findings: pl.DataFrame, direct: Collection[str], amber: float) -> pl.DataFrame:
    """More data would not settle a factor whose part of the gap may be that of an input that is missing."""
    doubted = pl.col("check").is_in(ON_FACTORS) & pl.col("attribute").is_in(list(direct))
    doubted &= (pl.col("status") == Status.insufficient) & (pl.col("value").abs() >= amber)
    return findings.with_columns(
        reason=pl.when(doubted).then(pl.lit(Reason.missing_input.value)).otherwise("reason"),
        more_data=pl.when(~doubted.fill_null(False)).then("more_data"),
    )


def doubt_unexplained(
    findings: pl.DataFrame,
    gap_split: pl.DataFrame,
    fidelity: float | None,
    direct: Collection[str],
    amber: float,
) -> pl.DataFrame:
    """A surrogate that misses both the price and a material part of its gap cannot clear the factors.

    What such a surrogate puts down to the attribute itself (`direct`) may be a factor it failed to learn.
    """
    if fidelity is None or fidelity >= FAITHFUL:
        return findings
    missed = gap_split.filter(
        (pl.col("value").abs() >= amber) & (pl.col("low") * pl.col("high") > 0),
        (pl.col("part") == "remainder") | (pl.col("part") == "own") & pl.col("attribute").is_in(list(direct)),
    )
    doubted = pl.col("check").is_in(ON_FACTORS) & (pl.col("status") == Status.green)
    doubted &= pl.col("attribute").is_in(missed["attribute"].to_list())
    return findings.with_columns(
        status=pl.when(doubted).then(pl.lit(Status.insufficient.value)).otherwise("status"),
        reason=pl.when(doubted).then(pl.lit(Reason.poor_surrogate.value)).otherwise("reason"),
    )


def doubt_thin(findings: pl.DataFrame, policies: int, amber: float) -> pl.DataFrame:
    """In a thin book the propensity can miss a proxy altogether, and the effect then looks tightly nil.

    Such a proxy would carry about its R² times the direct effect, so green needs that to be small. With n
    policies that R² falls as 1 / n, and the direct effect's interval as 1 / √n.
    """
    largest = pl.max_horizontal(pl.col("low", "high").log().abs()).filter(check="direct_effect").max()
    missed = largest.over("attribute") * UNSEEN_R2 / policies / amber
    doubted = (pl.col("check") == "proxy_effect") & (pl.col("status") == Status.green) & (missed >= 1)
    return findings.with_columns(
        status=pl.when(doubted).then(pl.lit(Status.insufficient.value)).otherwise("status"),
        more_data=pl.when(doubted).then(1.1 * missed ** (2 / 3)).otherwise("more_data"),
    )


def doubt_propensity(findings: pl.DataFrame, sensitivity: pl.DataFrame, amber: float) -> pl.DataFrame:
    """While the price still predicts D - P, it may hold a proxy that the propensity has not found."""
    missed = sensitivity.filter(
        pl.col("measure") == "unexplained_gap",
        pl.col("group") != "Unknown",
        pl.max_horizontal(pl.col("low").fill_nan(None), -pl.col("high").fill_nan(None))
        >= UNEXPLAINED * amber,
    )
    doubted = (pl.col("check") == "proxy_effect") & (pl.col("status") == Status.green)
    doubted &= pl.col("attribute").is_in(missed["attribute"].to_list())
    return findings.with_columns(
        status=pl.when(doubted).then(pl.lit(Status.insufficient.value)).otherwise("status"),
        reason=pl.when(doubted).then(pl.lit(Reason.price_predicts_group.value)).otherwise("reason"),
    )


def doubt_unseen(findings: pl.DataFrame, unseen: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """No green stands on a part of the book or of a group, where the rest is set aside or Unknown.

    The ENBP test covers the rows set aside, and its interval already allows for those it cannot test.
    """
    for part in unseen:
        doubted = (pl.col("status") == Status.green) & (pl.col("check") != "enbp")
        if part["attribute"]:
            doubted &= pl.col("attribute") == part["attribute"]
        if part["reason"] == Reason.unknown_tenure:
            doubted &= pl.col("stage") == "renewal"
        findings = findings.with_columns(
            status=pl.when(doubted).then(pl.lit(Status.insufficient.value)).otherwise("status"),
            reason=pl.when(doubted).then(pl.lit(part["reason"])).otherwise("reason"),
        )
    return findings
