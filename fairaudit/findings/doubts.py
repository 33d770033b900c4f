"""Greens that the rest of the evidence does not let stand."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import polars as pl

from fairaudit.results.codes import Reason, Status

ON_FACTORS = ("factor", "joint")
FAITHFUL = 0.9  # the R² from which a surrogate's error is under a third of the price's own spread
UNSEEN_R2 = 30  # over the policies: about the R² that the propensity can shrink away as noise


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
    """The proxy effect's interval takes the propensity as known, which in a thin book it is not.

    A proxy that it missed would carry about its R² times the direct effect, so green needs that to be small.
    """
    reach = pl.max_horizontal(pl.col("low", "high").log().abs()).filter(check="direct_effect").max()
    missed = reach.over("attribute") * UNSEEN_R2 / policies / amber
    doubted = (pl.col("check") == "proxy_effect") & (pl.col("status") == Status.green) & (missed >= 1)
    return findings.with_columns(
        status=pl.when(doubted).then(pl.lit(Status.insufficient.value)).otherwise("status"),
        more_data=pl.when(doubted).then(1.1 * missed ** (2 / 3)).otherwise("more_data"),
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
