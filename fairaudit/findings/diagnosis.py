"""What the findings mean when read together: each flagged factor's pattern, and where to go next."""

from collections.abc import Collection, Mapping

import polars as pl

from fairaudit.findings.statuses import FLAGGED, SEVERITY
from fairaudit.spec.schema import Justification

SMALL_GROUP = 0.1  # of exposure; R² says little about a group below this
UNSEEN_R2 = 30  # over the policies: about the R² that the propensity can shrink away as noise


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


def diagnose(proxies: pl.DataFrame, findings: pl.DataFrame) -> pl.DataFrame:
    """The proxies table, with each factor's status, the measures that flagged it, and their pattern."""
    verdicts = findings.filter(check="factor").select("attribute", "status", "signals", factor="subject")
    rows = proxies.join(verdicts, on=["attribute", "factor"], how="left", maintain_order="left")
    patterns = [_pattern(*row) for row in rows.select("signals", "group_share").iter_rows()]
    return rows.with_columns(pl.Series("pattern", patterns, pl.String))


def flagged_factors(findings: pl.DataFrame, statuses: Collection[str] = FLAGGED) -> list[tuple[str, str]]:
    rows = findings.filter(pl.col("status").is_in(list(statuses)), check="factor")
    return rows.select("attribute", "subject").rows()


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
    if fidelity is None or fidelity >= 0.9:
        return findings
    missed = gap_split.filter(
        (pl.col("value").abs() >= amber) & (pl.col("low") * pl.col("high") > 0),
        (pl.col("part") == "remainder") | (pl.col("part") == "own") & pl.col("attribute").is_in(list(direct)),
    )
    doubted = (pl.col("stage") == "proxies") & (pl.col("status") == "green")
    doubted &= pl.col("attribute").is_in(missed["attribute"].to_list())
    return findings.with_columns(
        status=pl.when(doubted).then(pl.lit("insufficient")).otherwise("status"),
        reason=pl.when(doubted).then(pl.lit("poor_surrogate")).otherwise("reason"),
    )


def doubt_thin(findings: pl.DataFrame, policies: int, amber: float) -> pl.DataFrame:
    """The proxy effect's interval takes the propensity as known, which in a thin book it is not.

    A proxy that it missed would carry about its R² times the direct effect, so green needs that to be small.
    """
    reach = pl.max_horizontal(pl.col("low", "high").log().abs()).filter(check="direct_effect").max()
    missed = reach.over("attribute") * UNSEEN_R2 / policies / amber
    doubted = (pl.col("check") == "proxy_effect") & (pl.col("status") == "green") & (missed >= 1)
    return findings.with_columns(
        status=pl.when(doubted).then(pl.lit("insufficient")).otherwise("status"),
        more_data=pl.when(doubted).then(1.1 * missed ** (2 / 3)).otherwise("more_data"),
    )


def new_disparities(
    second: pl.DataFrame, audited: str, corrected: Collection[str], moved: Collection[str]
) -> pl.DataFrame:
    """The second audit's findings. One is `new` if it is flagged, and worse than the audited price's.

    Only a method that has `moved` prices can have caused it. Otherwise a borderline test has merely tipped.
    """
    rank = pl.col("status").replace_strict(SEVERITY, range(len(SEVERITY)), default=None, return_dtype=pl.Int8)
    before = rank.filter(pl.col("subject") == audited).first().over("attribute", "check")
    return second.select(
        pl.col("subject").alias("method"),
        *("check", "attribute", "group", "value", "low", "high", "status"),
        targeted=pl.col("attribute").is_in(list(corrected)),
        new=pl.col("status").is_in(FLAGGED) & (rank < before) & pl.col("subject").is_in(list(moved)),
    )


def recommend(
    findings: pl.DataFrame,
    corrected: Collection[str],
    justifications: Mapping[str, Justification],
    distorted: bool,
) -> dict[str, object]:
    """Which correction the evidence points to: a code, and the attributes and factors behind it."""
    direct = findings.filter(pl.col("attribute").is_in(list(corrected)), check="direct_effect")
    affected = direct.filter(pl.col("p") < 0.05 / max(len(direct), 1))["attribute"].to_list()
    cleared = findings.filter(check="proxy_effect", status="green")["attribute"].to_list()
    if affected and set(affected) <= set(cleared):
        return {"method": "not_passed_on", "attributes": affected, "factors": []}
    proxies = list(dict.fromkeys(f for a, f in flagged_factors(findings, ["red"]) if a in affected))
    explained = proxies and all(
        name in justifications and justifications[name].causal_path for name in proxies
    )
    if not affected:
        method = "none" if len(direct) else "unknown"
    else:
        method = "marginal" if distorted else "discrimination_free" if explained else "reweighted"
    return {"method": method, "attributes": affected, "factors": proxies}
