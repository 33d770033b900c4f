import json
import math
from dataclasses import replace
from datetime import date
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fairaudit
from fairaudit.pack.stored import Review, read_review
from fairaudit.results.records import AuditResult
from fairaudit.review.compare import with_changes
from fairaudit.review.old_pick import old_pick
from tests.runs import cli, small_book, small_spec


def outcomes(book, **keys):
    return fairaudit.run(small_spec(**keys), book, only=["outcomes"]).result


def changes(old, new):
    return with_changes(Review("Last year", date(2025, 1, 1), old), new).tables


def test_a_pack_against_itself_shows_no_change(finished_run):
    said = cli("compare", finished_run / "pack", finished_run / "pack").stdout
    for phrase in ("No finding has changed", "none moved", "independent", "still close"):
        assert phrase in said


def test_each_kind_of_status_change(finished_run):
    result = read_review(finished_run / "pack").result
    pairs = [("green", "amber"), ("red", "amber"), ("red", "insufficient"), ("not_tested", "red")]
    pairs += [("amber", "not_tested"), ("insufficient", "green"), ("red", "red"), (None, "not_tested")]
    rows = result.findings.head(len(pairs))
    old, new = (
        AuditResult({"findings": rows.with_columns(status=pl.Series(statuses))}, result.facts)
        for statuses in zip(*pairs, strict=True)
    )
    found = changes(old, new)["status_changes"]["change"]
    assert found.to_list() == ["worse", "better", "unclear", "new", "gone", "better"]


def test_only_a_real_move_is_beyond_noise_under_a_new_name_and_new_quintiles():
    def book(seed, loading):
        share = np.random.default_rng(-seed % 99).random(4_000) / seed
        loaded = pl.col("price") * pl.when(gender="M").then(loading).otherwise(1)
        return small_book(4_000, seed).with_columns(share=share, price=loaded)

    protected = {"gender": {"reference": "F"}, "share": {"kind": "share"}}
    old = outcomes(book(1, 1.0), protected=protected)
    found = changes(old, outcomes(book(2, 1.1), protected=protected, models={"v2": {"column": "price"}}))
    gaps = found["gap_changes"].filter(measure="price_gap")
    assert gaps.filter(attribute="share").height == 4
    assert gaps.filter("beyond_noise").select("attribute", "group").rows() == [("gender", "M")]
    assert not {"new", "gone"} & set(found["status_changes"]["change"])


def test_gaps_against_another_reference_group_are_not_compared():
    old, new = (outcomes(small_book(), protected={"gender": {"reference": group}}) for group in "FM")
    assert set(changes(old, new)["gap_changes"]["measure"]) == {"calibration"}


def test_the_stability_index_and_a_suppressed_group():
    def book(women):
        genders = ["F"] * women + ["M"] * (1_000 - women) + ["X"] * 4
        return small_book(1_004).with_columns(gender=pl.Series(genders), exposure=1.0)

    unpooled = {"gender": {"reference": "X"}}
    found = changes(*(outcomes(book(women), protected=unpooled) for women in (500, 300)))
    assert found["population_changes"]["psi"][0] == pytest.approx(
        0.2 * math.log(7 / 5) - 0.2 * math.log(3 / 5)
    )
    assert found["mix_changes"].filter(group="X").select("old_share", "share", "change").row(0) == (None,) * 3
    assert found["mix_changes"]["share"].sum() == pytest.approx(1)
    assert "X" not in found["gap_changes"]["group"]


def front_of(pick):
    """Blends of a and b make the front. c is worse on both counts, and the objectives are quadratic."""
    pure = np.eye(3)

    def rows(weights):
        a, b, c = np.array(weights).T
        shares = {"weight_a": a, "weight_b": b, "weight_c": c}
        return pl.DataFrame(
            {**shares, "gini": 0.3 * a + 0.2 * b + 0.1 * a * b, "group_unfairness": (a + c) ** 2}
        )

    tables = {
        "candidates": pl.DataFrame({"name": list(pick), "weight": list(pick.values()), "candidate": True}),
        "blend_surface": rows([*pure, *((x + y) / 2 for x, y in combinations(pure, 2))]),
        "pareto": rows([(a, 1 - a, 0) for a in np.linspace(0, 1, 51)]).with_columns(
            selected=pl.col("weight_a") == 1
        ),
        "topsis": pl.DataFrame({"objective": ["accuracy", "group"], "separates": True}),
    }
    return AuditResult(tables, {"audited": "a"})


@pytest.mark.parametrize(
    ("pick", "standing"),
    [
        ({"a": 0.3, "b": 0.7}, "near"),
        ({"a": 0.3, "b": 0.68, "z": 0.02}, "near"),
        ({"a": 0.3, "c": 0.7}, "behind"),
        ({"a": 0.5, "z": 0.5}, "candidates_gone"),
    ],
)
def test_the_old_picks_standing(pick, standing):
    found = old_pick(front_of(pick), front_of({"a": 1.0, "b": 0.0, "c": 0.0}))
    assert found.facts["old_pick"]["standing"] == standing
    if pick.get("b") == 0.7:
        assert found.tables["pick_changes"]["old_pick"].to_list() == pytest.approx([0.251, 0.09])


@pytest.mark.parametrize("standing", ["behind", "candidates_gone"])
def test_each_standing_has_its_words(own_run, monkeypatch, standing):
    def judged(old, new):
        found = old_pick(old, new)
        return replace(
            found, facts={"old_pick": {**found.facts["old_pick"], "standing": standing, "gone": ["v1"]}}
        )

    monkeypatch.setattr("fairaudit.review.compare.old_pick", judged)
    said = cli("compare", "pack", "pack").stdout
    assert "“v1”" in said
    assert ("no longer close" if standing == "behind" else "cannot be made again") in said


def test_previous_adds_the_section_and_recomputes(own_run):
    spec = json.loads(Path("audit.yaml").read_text())
    small_book(seed=2).with_columns(
        pl.col("premium") * pl.when(gender="M").then(1.2).otherwise(1)
    ).write_parquet("book.parquet")
    Path("audit.yaml").write_text(json.dumps({**spec, "previous": "pack"}))
    cli("run", "audit.yaml", "--out", "new", "--no-pdf", "--only", "outcomes")
    worse = pl.read_csv("new/tables/status_changes.csv").filter(change="worse")
    assert ("adjusted_gap", "gender", "red") in worse.select("check", "attribute", "status").rows()
    report, printed = (
        Path("new/evidence.md").read_text(encoding="utf-8"),
        cli("compare", "pack", "new").stdout,
    )
    assert "Gaps that moved beyond chance" in printed
    assert all(line in report for line in printed.splitlines() if not line.startswith("**Table"))
    assert "Inputs that match: 3 of 3" in cli("verify", "new", "--recompute").stdout
