"""Rows that are set aside or Unknown buy no green."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fairaudit.audit import run_audit
from fairaudit.export.rows import policy_prices
from fairaudit.spec.loader import parse_spec
from tests.runs import cli, write_audit

ROWS = 4_000
ROW = pl.int_range(pl.len())
PREMIUM = np.random.default_rng(0).uniform(490, 510, ROWS).round(2)
BOOK = pl.DataFrame({"id": np.arange(ROWS), "premium": PREMIUM, "enbp": PREMIUM}).with_columns(
    gender=pl.when(ROW % 2 == 0).then(pl.lit("F")).otherwise(pl.lit("M")),
    job=ROW % 7,
    tenure=(ROW % 3 > 0).cast(pl.Float64),
    cost=350.0,
    exposure=1.0,
)
PORTFOLIO = {"id": "id", "exposure": "exposure", "premium": "premium", "factors": ["job"]}
RENEWAL = {"tenure": "tenure", "enbp": "enbp"}


def first(rows, book=BOOK, **values):
    return book.with_columns(
        pl.when(rows > ROW)
        .then(value if isinstance(value, pl.Expr) else pl.lit(value))
        .otherwise(name)
        .alias(name)
        for name, value in values.items()
    )


def audit(book, **roles):
    data = {"portfolio": PORTFOLIO | roles, "protected": {"gender": {}}, "renewal": RENEWAL}
    spec = parse_spec(data | {"models": {"current": {"column": "cost"}}}, Path())
    return run_audit(spec, book, ["outcomes", "renewal"])


def statuses(done, check):
    return set(done.result.findings.filter(check=check)["status"])


@pytest.mark.parametrize(
    "change", [{"cost": None}, {"exposure": 0.0}, {"exposure": None}, {"tenure": 365 / 365.25}]
)
def test_the_enbp_test_finds_every_breach(change):
    done = audit(first(30, **{"tenure": 1.0, "premium": pl.col("enbp") + 80, **change}))
    assert done.result.tables["enbp"].select("breaches", "excess", "untested").row(0) == (30, 2400, 0)
    assert statuses(done, "enbp") == {"red"}
    prices = pl.concat(policy_prices(done.portfolio, done.columns))
    assert prices.filter("enbp_breach")["id"].to_list() == list(range(30))
    assert prices["current"].null_count() == (0 if "tenure" in change else 30)


def test_a_term_with_a_row_set_aside_is_one_renewal_and_one_with_no_premium_is_untested():
    book = first(30, tenure=1.0, premium=pl.col("enbp") + 80)
    book = pl.concat([book, book.head(30).with_columns(exposure=0.0)])
    done = audit(book.with_columns(premium=pl.when(pl.col("id") != 31).then("premium")))
    assert done.result.tables["enbp"].select("breaches", "excess", "untested").row(0) == (30, 2400, 1)
    assert done.result.tables["tenure"]["enbp_breaches"].sum() == 30


@pytest.mark.parametrize(
    ("book", "roles", "said"),
    [
        (first(35, gender="X", cost=None), {}, [("set_aside", "X", 1.0)]),
        (first(20, first(100, gender="X"), exposure=None), {}, [("set_aside", "X", 0.2)]),
        (first(5, first(50, gender="X"), cost=None), {}, [("set_aside", "X", None)]),
        (first(35, gender="X", cost=None), {"filter": "cost > 0"}, [("set_aside", "X", 1.0)]),
        (first(800, exposure=0.0), {}, [("set_aside", None, 0.2), ("set_aside", "F", 0.2)]),
        (first(3200, gender=None), {}, [("unknown_attribute", None, 0.8)]),
        (first(30, cost=None), {}, []),
        (first(100, gender="NA"), {}, []),
        (first(800, job=9), {"filter": "job < 9"}, []),
        (pl.concat([BOOK, BOOK.with_columns(exposure=0.0)]), {}, []),
    ],
)
def test_a_material_share_left_out_is_said_and_withholds_green(book, roles, said):
    done = audit(book, **roles)
    stated = done.result.tables["conclusions"].filter(pl.col("code").str.contains("set_aside|unknown_"))
    assert stated.select("code", "group", "value").rows() == said
    assert statuses(done, "price_gap") == {"insufficient" if said else "green"}
    assert ("fill_in_rows" in done.result.tables["actions"]["code"]) == bool(said)


def test_unknown_tenure_withholds_green_from_the_renewal_gap_alone():
    done = audit(first(2000, tenure=None))
    assert (statuses(done, "renewal_gap"), statuses(done, "price_gap")) == ({"insufficient"}, {"green"})


def test_page_one_and_check_say_what_was_left_out_and_how_factors_are_read(tmp_path):
    book = first(35, first(2000, gender=None, tenure=None), gender="X", cost=None)
    roles = PORTFOLIO | {"factors": ["job", "zone"], "claim_count": None, "claim_amount": None}
    book = book.with_columns(zone=pl.when(ROW < 3990).then(pl.format("Z{}", ROW % 4)))
    spec = write_audit(tmp_path, book, roles, models={"current": {"column": "cost"}}, renewal=RENEWAL)
    checked = cli("check", spec, "--no-pdf").stdout
    assert "- job: a number, from 0 to 6.\n- zone: labels, with 4 levels. Unknown on 10 rows." in checked
    assert "No green is possible by Gender" in checked
    cli("run", spec, "--no-pdf", "--only", "outcomes,renewal", "--out", tmp_path / "pack")
    page_one = (tmp_path / "pack/evidence.md").read_text().split("## Summary")[1].split("\n## ")[0]
    assert "Gender “X”, 100% had no usable price or exposure" in page_one
    assert "Gender is unknown for 50% of the book" in page_one
    assert "Tenure is unknown for 50% of the book" in page_one
