"""What changed between two reviews: statuses, gaps, the book's mix, and the standing of the old pick.

Everything here comes from the two packs' own tables, so a cell that either one suppresses stays blank.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fairaudit.pack.stored import Review
from fairaudit.results.records import AuditResult, Evidence, gather
from fairaudit.review.old_pick import old_pick
from fairaudit.stats.estimate import Z95, holm, normal

CONCERN = {"green": 0, "insufficient": 1, "amber": 2, "red": 3}
LEAST_SHARE = 1e-4  # stands in for an absent group's, whose logarithm the stability index needs
PSI_LITTLE, PSI_LARGE = 0.1, 0.25  # credit scoring's rule of thumb for the population stability index
GAP = {"measure": pl.String, "attribute": pl.String, "subject": pl.String, "group": pl.String}
INTERVAL = {"value": pl.Float64, "low": pl.Float64, "high": pl.Float64}


def with_changes(old: Review, new: AuditResult) -> AuditResult:
    """`new`, with the comparison in place of any that it has already."""
    previous = {"title": old.title, "as_of": old.as_of.isoformat(), "policies": old.result.facts["policies"]}
    parts = (part(old.result, new) for part in (_statuses, _gaps, _mix, old_pick))
    changes = gather([Evidence(facts={"previous": previous}), *parts])
    tables = {name: rows for name, rows in new.tables.items() if not name.endswith("_changes")}
    return AuditResult({**tables, **changes.tables}, {**new.facts, **changes.facts})


def _renamed(old: AuditResult, new: AuditResult, kind: str) -> pl.Expr:
    """The audited price is the same subject under a new name, as when `v1` gives way to `v2`."""
    audited = (pl.col("subject") == old.facts["audited"]) & (pl.col(kind) != "factor")
    return pl.when(audited).then(pl.lit(new.facts["audited"])).otherwise("subject").alias("subject")


def _group_key(result: AuditResult) -> pl.Expr:
    """A quintile's label holds its range, which moves from book to book. Q1 to Q5 stay."""
    shares = [each["name"] for each in result.facts["attributes"] if each["kind"] == "share"]
    quintile = pl.when(pl.col("attribute").is_in(shares)).then(pl.col("group").str.extract(r"^(Q\d+) "))
    return pl.coalesce(quintile, pl.col("group").str.to_lowercase()).alias("key")


def _with_repeats(rows: pl.DataFrame, check: str, old: AuditResult, new: AuditResult) -> pl.DataFrame:
    """Adds `repeat`. A review from before repeats were marked leaves it to the other one."""
    marked = []
    for findings in (old.findings.with_columns(_renamed(old, new, "check")), new.findings):
        if "same_as" in findings:
            repeats = findings.filter(pl.col("same_as").is_not_null() | pl.col("follows").is_not_null())
            marked.append(set(repeats.select("check", "attribute", "subject").rows()))
    keys = rows.select(check, "attribute", "subject").rows()
    both = set.intersection(*marked) if marked else set()
    return rows.with_columns(pl.Series("repeat", [key in both for key in keys], pl.Boolean))


def _statuses(old: AuditResult, new: AuditResult) -> Evidence:
    keys = ["stage", "check", "attribute", "subject"]
    before = old.findings.select(
        *keys[:3], _renamed(old, new, "check"), old_status="status", old_value="value", old_group="group"
    )
    rows = new.findings.select(*keys, "status", "value", "group").join(
        before, on=keys, how="full", coalesce=True, nulls_equal=True, maintain_order="left_right"
    )
    was, now = (
        pl.col(name).replace_strict(CONCERN, default=None, return_dtype=pl.Int8)
        for name in ("old_status", "status")
    )
    change = (
        pl.when(was.is_null())
        .then(pl.lit("new"))
        .when(now.is_null())
        .then(pl.lit("gone"))
        .when(pl.col("status") == "insufficient")  # losing sight of a finding is neither better nor worse
        .then(pl.lit("unclear"))
        .when(now > was)
        .then(pl.lit("worse"))
        .otherwise(pl.lit("better"))
    )
    shown = ("old_status", "status", "old_value", "value", "old_group", "group")
    rows = rows.filter(was.ne_missing(now)).select(*keys, change.alias("change"), *shown)
    return Evidence({"status_changes": _with_repeats(rows, "check", old, new)})


def _estimates(result: AuditResult) -> Iterator[pl.DataFrame]:
    tables, audited = result.tables, pl.lit(result.facts["audited"])
    if "gaps" in tables:
        measure = pl.col("basis").replace({"raw": "price_gap", "equal_cost": "adjusted_gap"})
        yield (
            tables["gaps"]
            .filter(pl.col("basis") != "controlled")
            .with_columns(measure=measure, subject="price")
        )
    if "groups" in tables and "relative_ae" in tables["groups"]:
        yield tables["groups"].with_columns(
            _interval("relative_ae"), measure=pl.lit("calibration"), subject=audited
        )
    if "proxies" in tables:
        yield tables["proxies"].with_columns(
            _interval("price_impact"), measure=pl.lit("factor"), subject="factor"
        )
    if "sensitivity" in tables:
        yield tables["sensitivity"].filter(measure="proxy_effect").with_columns(subject=audited)


def _interval(name: str) -> list[pl.Expr]:
    return [pl.col(f"{name}{end}").alias(end[1:] or "value") for end in ("", "_low", "_high")]


def _comparable(result: AuditResult) -> pl.DataFrame:
    """Each estimate, with the reference group that it is measured against, if any."""
    schema = pl.Schema({**GAP, **INTERVAL})
    rows = pl.concat(
        [pl.DataFrame(schema=schema), *(e.select(*schema).cast(schema) for e in _estimates(result))]
    )
    references = [(each["name"], each["reference"]) for each in result.facts["attributes"]]
    against = pl.DataFrame(references, {"attribute": pl.String, "group": pl.String}, orient="row")
    rows = rows.drop_nulls().with_columns(_group_key(result))
    rows = rows.join(
        against.select("attribute", against=_group_key(result)), on="attribute", maintain_order="left"
    )
    relative = ~pl.col("measure").is_in(["calibration", "proxy_effect"])
    rows = rows.with_columns(against=pl.when(relative).then("against").otherwise(pl.lit("")))
    return rows.filter(pl.col("key") != pl.col("against")).with_columns(
        error=(pl.col("high") - pl.col("low")) / (2 * Z95)
    )


def _gaps(old: AuditResult, new: AuditResult) -> Evidence:
    """The two reviews are taken as independent, and Holm's method allows for the number of comparisons."""
    before = _comparable(old).with_columns(_renamed(old, new, "measure"))
    keys = ["measure", "attribute", "subject", "key", "against"]
    rows = _comparable(new).join(before, on=keys, suffix="_old", maintain_order="left")
    error = np.hypot(rows["error"].to_numpy(), rows["error_old"].to_numpy())
    moved = normal((rows["value"] - rows["value_old"]).to_numpy(), error)
    rows = rows.select(*GAP, old_value="value_old", value="value").with_columns(
        **moved.columns("change"), beyond_noise=moved.p < holm(moved.p)
    )
    return Evidence({"gap_changes": _with_repeats(rows, "measure", old, new)})


def _shares(result: AuditResult) -> pl.DataFrame:
    """Shares of the exposure that is shown, since a total with the small cells in would give them away."""
    share = pl.col("exposure") / pl.col("exposure").sum().over("attribute")
    return result.tables["groups"].select("attribute", "group", _group_key(result), share=share)


def _mix(old: AuditResult, new: AuditResult) -> Evidence:
    if "groups" not in old.tables or "groups" not in new.tables:
        return Evidence()
    before, after = _shares(old).rename({"group": "old_group", "share": "old_share"}), _shares(new)
    rows = after.join(before, on=["attribute", "key"], how="full", coalesce=True, maintain_order="left_right")
    rows = rows.filter(pl.col("attribute").is_in(set(before["attribute"]) & set(after["attribute"]))).select(
        "attribute",
        group=pl.coalesce("group", "old_group"),
        old_group="old_group",
        old_share=pl.when(pl.col("old_group").is_null()).then(0.0).otherwise("old_share"),
        share=pl.when(pl.col("group").is_null()).then(0.0).otherwise("share"),
    )
    was, now = pl.col("old_share").clip(LEAST_SHARE), pl.col("share").clip(LEAST_SHARE)
    index = rows.group_by("attribute", maintain_order=True).agg(psi=((now - was) * (now / was).log()).sum())
    size = pl.when(pl.col("psi") < PSI_LITTLE).then(pl.lit("little")).when(pl.col("psi") <= PSI_LARGE)
    index = index.with_columns(shift=size.then(pl.lit("moderate")).otherwise(pl.lit("large")))
    shift = pl.col("share") - pl.col("old_share")
    return Evidence({"mix_changes": rows.with_columns(change=shift), "population_changes": index})
