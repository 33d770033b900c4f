from datetime import date

import numpy as np
import polars as pl
import pytest

from benchmarks.validation.books import Book
from fairaudit.errors import InputError

POLICIES, YEARS = 1_000, (2023, 2024, 2025)
MAN, YEAR = pl.col("sex") == "M", pl.col("start").dt.year()
BOOK = (
    pl.DataFrame({"id": range(POLICIES)})
    .join(pl.DataFrame({"start": [date(year, 1, 1) for year in YEARS]}), how="cross")
    .with_columns(sex=pl.when(pl.col("id") % 2 == 0).then(pl.lit("F")).otherwise(pl.lit("M")))
    .with_columns(car=pl.col("id") // 2 % 5, damage=200 + 30 * MAN * (YEAR - 2023), glass=20 - 4 * MAN)
    .with_columns(premium=pl.col("damage") + pl.col("glass") + 100)
)


def audit(folder, spelling="WS", first=None):
    """Damage claims match their price. Men's glass claims are twice theirs. No model prices theft."""
    perils = {"ad": pl.col("damage"), "WS": pl.col("glass") * (1 + MAN), "Theft": 1}
    claims = pl.concat(
        BOOK.select("id", "start", peril=pl.lit(peril), paid=1.0 * amount) for peril, amount in perils.items()
    )
    claims.write_csv(folder / "claims.csv")
    listed = {"path": folder / "claims.csv", "amount": "paid", "date": "start", "peril": "peril"}
    models = {
        "current": {"sum": ["damage", "glass"]},
        "damage": {"column": "damage", "peril": "AD"},
        "glass": {"column": "glass", "peril": spelling},
    }
    spec = {
        "portfolio": {"id": "id", "date": "start", "claims": listed, "factors": ["car"]}
        | ({} if first else {"premium": "premium"}),
        "protected": {"sex": {"reference": "F"}},
        "models": {first: models[first]} if first else models,
    }
    return Book(BOOK, spec).audit("outcomes").tables


def test_each_year_has_its_own_gap_and_claims(tmp_path):
    men = audit(tmp_path)["years"].filter(group="M")
    prices = np.array([216, 246, 276])
    assert men.select("year", "policies").rows() == [(str(year), 500) for year in YEARS]
    assert men["price_ratio"].to_numpy() == pytest.approx(prices / 220)
    assert men["premium_ratio"].to_numpy() == pytest.approx((prices + 100) / 320)
    assert men["expected"].to_numpy() == pytest.approx(500 * prices)
    assert men["actual"].to_numpy() == pytest.approx(500 * (prices + 17))


def test_the_perils_sum_to_the_gap_and_to_the_claims(tmp_path):
    tables = audit(tmp_path)
    men, whole = tables["perils"].filter(group="M"), tables["groups"].filter(group="M")
    assert men["peril"].to_list() == ["AD", "WS", "Theft"]
    assert men["money"].to_list() == pytest.approx([30, -4, None])
    assert (men["money"].sum(), men["actual"].sum()) == pytest.approx(
        whole.select("price_gap", "actual").row(0)
    )
    assert men["relative_ae"][:2].to_list() == pytest.approx([1, 2 / (52 / 36)])


def test_a_loss_ratio_is_on_the_premium_less_tax():
    spec = {
        "portfolio": {
            "claim_amount": "damage",
            "premium": "premium",
            "premium_tax": 0.12,
            "factors": ["car"],
        },
        "protected": {"sex": {}},
        "models": {"current": {"column": "cost"}},
    }
    groups = Book(BOOK.with_columns(cost=200), spec).audit("outcomes").tables["premium_groups"]
    assert groups.select("mean_price", "loss_ratio").row(0) == pytest.approx((320, 200 / (320 / 1.12)))


def test_one_peril_audited_alone_answers_for_its_own_claims(tmp_path):
    assert audit(tmp_path, first="damage")["groups"]["ae"].to_list() == pytest.approx([1, 1])


def test_a_misspelt_peril_stops_the_run(tmp_path):
    with pytest.raises(InputError, match=r"glass\.peril.*No claim has the peril 'Glass'.*WS"):
        audit(tmp_path, spelling="Glass")


@pytest.mark.parametrize(("reported", "status"), [(1.0, "green"), (0.6, "insufficient")])
def test_a_group_with_a_year_to_itself_is_judged_only_if_the_years_agree(reported, status):
    year = np.repeat([2024, 2025], 20_000)
    cost = np.where(year == 2024, 600.0, 300.0)
    paid = 1000 * np.random.default_rng(0).poisson(cost / 1000 * np.where(year == 2025, reported, 1))
    book = pl.DataFrame({"age": year - 2000, "cost": cost, "paid": paid, "car": np.arange(len(year)) % 3})
    spec = {
        "portfolio": {"date": "start", "claim_amount": "paid", "factors": ["car"]},
        "protected": {"age": {"bands": [25]}},
        "models": {"current": {"column": "cost"}},
    }
    result = Book(book.with_columns(start=pl.date(pl.Series(year), 1, 1)), spec).audit("outcomes")
    assert result.findings.filter(check="calibration")["status"].item() == status
