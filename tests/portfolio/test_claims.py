from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fairaudit.errors import InputError
from fairaudit.portfolio.load import load_portfolio
from fairaudit.spec.loader import parse_spec

# Policy 1 renews, and changes car in its second term. Policy 2 cancels. Policy 3 has two cars at once.
BOOK = pl.DataFrame(
    [
        (1, date(2024, 1, 1), 1.0, "a", "F"),
        (1, date(2025, 1, 1), 0.5, "a", "F"),
        (1, date(2025, 7, 1), 0.5, "b", "F"),
        (2, date(2024, 7, 1), 0.25, "a", "M"),
        (3, date(2024, 7, 1), 1.0, "a", "M"),
        (3, date(2024, 7, 1), 1.0, "b", "M"),
    ],
    ["id", "start", "years", "car", "sex"],
    orient="row",
).with_columns(price=100.0)


def load(folder, rows, book=BOOK, keys=("date",), **roles):
    pl.DataFrame(rows, ["id", "date", "amount", "peril"][: len(rows[0])], orient="row").write_csv(
        folder / "claims.csv"
    )
    listed = {"path": folder / "claims.csv", "amount": "amount"} | {key: key for key in keys}
    roles = {"id": "id", "date": "start", "exposure": "years", "claims": listed, "factors": ["car"]} | roles
    spec = {"portfolio": roles, "protected": {"sex": {}}, "models": {"current": {"column": "price"}}}
    return load_portfolio(parse_spec(spec, Path()), frame=book)


def by_row(portfolio, values):
    return values[np.argsort(portfolio.source_row)].tolist()


def test_a_dated_claim_goes_on_the_row_that_covered_it(tmp_path):
    days = ["2024-01-01", "2024-12-31", "2025-01-01", "2025-06-30", "2025-07-01", "2025-12-31"]
    portfolio = load(tmp_path, [(1, day, 10**n) for n, day in enumerate(days)] + [(3, "2025-01-01", 8)])
    assert by_row(portfolio, portfolio.claim_amount) == [11, 1_100, 110_000, 0, 4, 4]
    assert by_row(portfolio, portfolio.claim_count) == [2, 2, 2, 0, 0.5, 0.5]
    assert (portfolio.facts["uncovered_claims"], portfolio.facts["shared_claims"]) == (0, 1)


def test_claims_that_no_row_covers_are_reconciled(tmp_path):
    outside = [(1, "2023-12-31", 1), (2, "2024-11-01", 2), (1, None, 4)]
    portfolio = load(tmp_path, [*outside, (2, None, 8), (9, "2024-03-01", 16)])
    assert by_row(portfolio, portfolio.claim_amount) == [0, 0, 0, 8, 0, 0]
    facts = ("uncovered_claims", "uncovered_amount", "orphan_amount")
    assert [portfolio.facts[key] for key in facts] == [3, 7, 16]
    with pytest.raises(InputError, match="No claim falls within"):
        load(tmp_path, outside)


@pytest.mark.parametrize("seed", range(3))
def test_claims_return_to_the_rows_that_they_were_drawn_from(tmp_path, seed):
    rng = np.random.default_rng(seed)
    days = rng.integers(5, 366, (200, 4))
    begins = (days.cumsum(axis=1) - days + rng.integers(365, size=(200, 1))).ravel()
    days, owner, row = days.ravel(), np.repeat(np.arange(200), 4), rng.integers(800, size=1500)

    def dates(offsets):
        return [date(2023, 1, 1) + timedelta(int(n)) for n in offsets]

    book = pl.DataFrame({"id": owner, "start": dates(begins), "years": (days / 365).round(2)})
    book = book.with_columns(car=pl.lit("a"), sex=pl.col("id") % 2, price=100.0)
    claims = zip(owner[row].tolist(), dates(begins[row] + rng.integers(days[row])), [1] * 1500, strict=True)
    portfolio = load(tmp_path, list(claims), book)
    assert by_row(portfolio, portfolio.claim_amount) == np.bincount(row, minlength=800).tolist()


def test_undated_claims_stop_the_run_where_the_rows_differ(tmp_path):
    with pytest.raises(InputError, match=r"1 of its claims.*'car', 'start'.*portfolio\.claims\.date"):
        load(tmp_path, [(1, None, 5), (2, None, 7)], keys=())
    alone = load(tmp_path, [(2, None, 7)], keys=())
    assert by_row(alone, alone.claim_amount) == [0, 0, 0, 7, 0, 0]


def test_the_books_own_counts_place_undated_amounts(tmp_path):
    book = BOOK.with_columns(n=pl.Series([0, 2, 0, 0, 0, 0]))
    portfolio = load(tmp_path, [(1, None, 5), (1, None, 6)], book, keys=(), claim_count="n")
    assert by_row(portfolio, portfolio.claim_amount) == [0, 11, 0, 0, 0, 0]


def test_development_goes_by_accident_year_and_else_by_the_rows(tmp_path):
    claims = [(3, "2024-08-01", 100, "AD"), (3, "2025-02-01", 100, "ad"), (1, "2025-02-01", 10, "TPI")]
    portfolio = load(tmp_path, claims, keys=("date", "peril"), development={2025: 1.5})
    assert by_row(portfolio, portfolio.claim_amount) == [0, 15, 0, 0, 125, 125]
    assert portfolio.facts["development"] == {"claim_amount": 55}
    assert portfolio.tables["reconciliation"]["claim_amount"].to_list() == [210, 210]
    perils = portfolio.peril_claims.group_by(pl.col("peril").str.to_uppercase()).agg(pl.sum("amount"))
    assert dict(perils.rows()) == {"AD": 250, "TPI": 15}
    in_book = load(
        tmp_path, claims, BOOK.with_columns(paid=10), claims=None, claim_amount="paid", development={2025: 2}
    )
    assert by_row(in_book, in_book.claim_amount) == [10, 20, 20, 10, 10, 10]


def test_perils_follow_their_rows_past_a_filter(tmp_path):
    claims = [(1, "2025-08-01", 3, "AD"), (1, "2024-08-01", 5, "AD"), (3, "2024-08-01", 14, "WS")]
    portfolio = load(tmp_path, claims, keys=("date", "peril"), filter="car = 'b'")
    listed = portfolio.peril_claims
    assert np.bincount(listed["row"], listed["amount"]).tolist() == portfolio.claim_amount.tolist()
    assert by_row(portfolio, portfolio.claim_amount) == [3, 7]
