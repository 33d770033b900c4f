"""Tries to recover a planted lone policy from all of a pack's totals, means and ratios together.

The attacker knows every policy's labels, price band and exposure, and lacks only the money. Each exact
figure is then a linear equation in the policies' amounts. A policy is recovered if its unit vector lies in
the span of those equations.
"""

import json
from datetime import date

import numpy as np
import polars as pl
import pytest

import fairaudit
from fairaudit.pack.stored import as_json
from fairaudit.results.tables import TABLES
from tests.runs import small_book, small_spec

ROWS, FIRST = 1_500, pl.int_range(pl.len()) == 0
PREMIUM, PRICE, CLAIM, EXCESS = 1234.56, 987.65, 8765.43, 123.45
MIDDLE = pl.int_range(pl.len()).is_between(100, 139)
# Each makes the first policy the only one of its kind.
PLANTS = {
    "group": {"gender": pl.when(FIRST).then(pl.lit("X")).otherwise("gender")},
    "unknown": {"origin": pl.when(~FIRST).then("origin")},
    "one_of_two": {"origin": pl.when(FIRST).then(pl.lit("B")).otherwise(pl.lit("A"))},
    "twin": {"origin": pl.when((pl.col("gender") == "F") != FIRST).then(pl.lit("A")).otherwise(pl.lit("B"))},
    "set_aside": {"price": pl.when(~FIRST).then("price")},
    "tenure": {"tenure": pl.when(FIRST).then(9).otherwise("tenure")},
    "no_tenure": {"tenure": pl.when(~FIRST).then("tenure")},
    "segment": {"zone": pl.when(FIRST).then(pl.lit("island")).otherwise("zone")},
    "twin_segment": {
        "zone": pl.when((pl.col("gender") == "F") != FIRST).then(pl.lit("north")).otherwise(pl.lit("south"))
    },
    "year": {"start": pl.when(FIRST).then(date(2019, 3, 1)).otherwise("start")},
    "quarter": {"start": pl.when(FIRST).then(date(2024, 11, 1)).otherwise("start")},
    "crossing": {
        "gender": pl.when(FIRST | MIDDLE).then(pl.lit("X")).otherwise("gender"),
        "start": pl.when(MIDDLE).then(date(2025, 2, 1)).otherwise("start"),
        "tenure": pl.when(MIDDLE).then(0).otherwise("tenure"),
        "origin": pl.when(FIRST).then(pl.lit("B")).when(MIDDLE).then(pl.lit("A")).otherwise("origin"),
    },
}
# By the attacker's unknown: the columns that give its total, and its mean by exposure.
TOTALS = {"premium": ["premium"], "price": ["expected"], "amount": ["actual", "claim_amount"]}
MEANS = {"premium": ["mean_premium", "mean_price"], "price": ["mean_price", "mean_cost"], "amount": []}
RATIOS = ["price_ratio", "premium_ratio", "raw_gap", "value"]


def planted(plant):
    starts = [date(year, month, 1) for year in (2024, 2025) for month in (2, 5)]
    book = small_book(ROWS).with_columns(start=pl.Series(starts * (ROWS // 4)))
    own = {"premium": PREMIUM, "price": PRICE, "amount": CLAIM, "count": 1, "exposure": 1.0, "tenure": 3}
    book = book.with_columns(
        pl.when(FIRST).then(value).otherwise(name).alias(name) for name, value in own.items()
    )
    return book.with_columns(enbp=pl.col("premium") - FIRST * EXCESS).with_columns(**PLANTS[plant])


def audit(book):
    spec = small_spec(
        {"path": None, "premium": "premium", "date": "start"},
        protected={"gender": {"reference": "F"}, "origin": {}},
        renewal={"tenure": "tenure", "enbp": "enbp", "by": ["zone"]},
    )
    return fairaudit.run(spec, book, only=["outcomes", "proxies", "renewal"])


def labels(book, done):
    """Each policy's labels as the audit used them, in the book's order. Rows set aside have none."""
    portfolio = done._audit.portfolio
    coded = {name: (each.labels, each.codes) for name, each in portfolio.attributes.items()}
    factors = {**portfolio.factors, "period": portfolio.period, "year": portfolio.year}
    coded |= {name: (each.coding.labels, each.codes) for name, each in factors.items() if name not in coded}
    known = {name: np.full(ROWS, None) for name in coded}
    for name, (names, codes) in coded.items():
        known[name][portfolio.source_row] = np.array(names)[codes]
    audited = np.isin(np.arange(ROWS), portfolio.source_row)
    known["tenure"] = book["tenure"].cast(pl.String).fill_null("Unknown").to_numpy()
    for price, column in (("current", "price"), ("charged_premium", "premium")):
        values, weight = book[column].to_numpy(), book["exposure"].to_numpy()
        edges = np.quantile(
            values[audited], np.arange(1, 10) / 10, weights=weight[audited], method="inverted_cdf"
        )
        known[price] = np.searchsorted(np.unique(edges), values) + 1
    return known, audited


def members(row, known, audited):
    """The policies behind a row of any table."""
    if row.get("reason") in ("file", "bad_price"):
        audited = ~audited | (row["reason"] == "file")
    pairs = [
        ("attribute", "group"),
        ("other", "other_group"),
        ("factor", "level"),
        ("by", "level"),
        ("price", "band"),
    ]
    asked = [(row[name], row[value]) for name, value in pairs if row.get(name) in known and value in row]
    asked += [(name, row[name]) for name in ("tenure", "year") if name in row]
    return np.all([audited, *(known[name] == value for name, value in asked)], axis=0)


def equations(tables, known, audited, exposure, unknown, truth):
    """A vector for each figure that is, to the last digits, a sum of `truth` over some cell.

    It reads no `rounded` mark, and so tests the figures themselves.
    """
    weight = np.ones(ROWS) if unknown == "amount" else exposure
    found = [weight * audited]

    def keep(vector, figure):
        if figure is not None and np.isclose(vector @ truth, figure, rtol=1e-9, atol=1e-9):
            found.append(vector)

    def mean(cell):
        return exposure * cell / max(exposure @ cell, 1e-9)

    renews, new = audited & ~np.isin(known["tenure"], ["0", "Unknown"]), known["tenure"] == "0"
    for name, rows in tables.items():
        cells = [(row, members(row, known, audited)) for row in rows.to_dicts()] if TABLES[name].count else []
        for row, cell in cells:
            for column in TOTALS[unknown]:
                keep(weight * cell, row.get(column))
            for column in MEANS[unknown]:
                keep(mean(cell), row.get(column))
            for column in (c for c in RATIOS if row.get(c) not in (None, 1) and unknown != "amount"):
                if name == "renewal_gaps":
                    keep(mean(cell & renews) - row[column] * mean(cell & new), 0)
                for base in (other for each, other in cells if each.get(column) == 1):
                    keep(mean(cell) - row[column] * mean(base), 0)
            ae = row.get("relative_ae_uncapped")
            if unknown == "amount" and ae is not None and ae != round(ae, 6):
                found.append(weight * cell)  # with its expected claims taken as known
    return np.array(found)


def recovered(book, done):
    """The amounts of the first policy that the equations fix."""
    known, audited = labels(book, done)
    lone, fixed = np.eye(1, ROWS)[0], []
    for unknown in TOTALS:
        truth = book[unknown].fill_null(0).to_numpy()
        system = equations(done.tables, known, audited, book["exposure"].to_numpy(), unknown, truth)
        assert len(system) > 20
        if np.linalg.norm(system.T @ np.linalg.lstsq(system.T, lone, rcond=1e-9)[0] - lone) < 1e-4:
            fixed.append(unknown)
    return fixed


def numbers(value):
    if isinstance(value, dict | list):
        return [n for item in (value.values() if isinstance(value, dict) else value) for n in numbers(item)]
    return [value] if isinstance(value, float) else []


@pytest.mark.parametrize("plant", PLANTS)
def test_a_lone_policy_cannot_be_recovered(plant):
    done = audit(book := planted(plant))
    assert recovered(book, done) == []
    published = np.array(numbers(json.loads(as_json(done.result, done.spec))))
    assert not np.isclose(published[:, None], [PREMIUM, PRICE, CLAIM, EXCESS], rtol=1e-7).any()
    counted = [rows[TABLES[name].count].min() for name, rows in done.tables.items() if TABLES[name].count]
    assert min(count for count in counted if count is not None) >= 10
    assert done.tables["enbp"]["breaches"][0] == (plant != "no_tenure")


def test_two_prices_bands_do_not_give_away_the_claim_of_a_policy_that_changes_band():
    book = planted("group").with_columns(price=200.0 + pl.int_range(pl.len()), exposure=1.0)
    # The first policy trades places with one of another group, and every other keeps its band.
    traded = pl.when(FIRST).then(1_699.0).when(pl.col("price") == 1_699).then(200.0).otherwise("price")
    genders = pl.when(FIRST).then(pl.lit("F")).when(pl.col("price") == 1_699).then(pl.lit("M"))
    cells = audit(book.with_columns(premium=1.3 * traded, gender=genders.otherwise("gender"))).tables
    by_price = cells["multicalibration"].partition_by("price")
    assert by_price[0]["actual"].sum() > 0
    assert by_price[0]["actual"].to_list() == by_price[1]["actual"].to_list()


@pytest.mark.parametrize("plant", ["one_of_two", "set_aside", "no_tenure", "crossing"])
def test_the_attack_succeeds_where_small_cells_are_only_blanked(plant, monkeypatch):
    monkeypatch.setattr(
        "fairaudit.results.disclosure._cover", lambda counts, _: np.zeros((2, len(counts)), bool)
    )
    done = audit(book := planted(plant))
    assert "premium" in recovered(book, done)


@pytest.mark.parametrize(
    ("plant", "table"), [("set_aside", "reconciliation_groups"), ("tenure", "tenure_segments")]
)
def test_no_row_says_which_group_a_lone_policy_is_in(plant, table):
    rows = audit(planted(plant)).tables[table]
    assert rows.height
    assert not rows.select(pl.any_horizontal(pl.col(pl.String).is_in(["bad_price", "9"])).any()).item()
