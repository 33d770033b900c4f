"""A UK motor book as insurers keep it: three years, three perils, dated claims and a street price.

The risk premium is right, and blind to sex. The optimiser loads those who buy on the day, who are
mostly men. In one year the cap at the equivalent new business price (ENBP) fails on some renewals.
"""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import xlsxwriter

from . import draws
from .draws import Floats

YEARS = (2023, 2024, 2025)
RETENTION = 0.75
MID_TERM = 0.08  # the share of terms in which the car is changed
TAX = 0.12
SAME_DAY = {"F": 0.15, "M": 0.55}  # the share who buy on the day that cover starts
SAME_DAY_LOADING = 1.18
BREACH_YEAR, BREACHES, BREACH = 2024, 150, 12.0
DEVELOPMENT = {2025: 1.1, 2026: 1.35}  # by accident year
AGE_BANDS = {"17-24": 17, "25-29": 25, "30-49": 30, "50-69": 50, "70+": 70}
LEVELS = {
    "driver_age": list(AGE_BANDS),
    "vehicle": ["Small", "Family", "Executive", "Sports"],
    "area": ["Rural", "Town", "Suburb", "City"],
}


class Peril(NamedTuple):
    code: str
    base: float
    severity: float
    relativities: dict[str, tuple[float, ...]]


PERILS = {
    "damage": Peril(
        "AD", 190, 1400, {"driver_age": (1.7, 1.3, 1, 0.85, 1.05), "vehicle": (0.8, 1, 1.3, 1.6)}
    ),
    "injury": Peril("TPI", 130, 3200, {"driver_age": (2.2, 1.4, 1, 0.8, 0.9), "area": (0.75, 1, 1.1, 1.5)}),
    "glass": Peril("WS", 22, 220, {"vehicle": (0.7, 1, 1.5, 1.4), "area": (1.2, 1, 1, 0.9)}),
}


def _customers(rng: np.random.Generator, first_id: int, count: int, opening: bool) -> pl.DataFrame:
    male = rng.random(count) < 0.5
    age = (17 + 66 * rng.beta(1.8, 2.4, count)).astype(np.int16)
    same_day = rng.random(count) < np.where(male, SAME_DAY["M"], SAME_DAY["F"])
    return pl.DataFrame(
        {
            "policy_id": np.arange(first_id, first_id + count, dtype=np.int32),
            "day": rng.integers(0, 365, count),
            "tenure": (draws.tenures(rng, count, RETENTION) * opening).astype(np.int16),
            "gender": np.where(male, "M", "F"),
            "driver_age": age,
            "vehicle": np.take(LEVELS["vehicle"], draws.pick(rng, (30, 45, 18, 7), count)),
            "area": np.take(LEVELS["area"], draws.pick(rng, (20, 30, 30, 20), count)),
            "bought": np.where(same_day, "On the day", "In advance"),
            "multi_car": np.where(rng.random(count) < 0.2, "Yes", "No"),
            # The young pay monthly more often, so monthly payers cost more, and are not loaded for it.
            "payment": np.where(rng.random(count) < np.where(age < 30, 0.7, 0.3), "Monthly", "Annual"),
        }
    )


def _terms(rng: np.random.Generator, in_force: int) -> pl.DataFrame:
    """Each year's policies: those that renew, and new business to keep the book's size."""
    years = [_customers(rng, 1, in_force, opening=True)]
    for n in range(1, len(YEARS)):
        stay = years[-1].filter(rng.random(in_force) < RETENTION)
        stay = stay.with_columns(pl.col("tenure", "driver_age") + 1)
        years.append(
            pl.concat([stay, _customers(rng, n * in_force + 1, in_force - len(stay), opening=False)])
        )
    return pl.concat(
        terms.with_columns(start_date=pl.date(year, 1, 1) + pl.duration(days="day")).drop("day")
        for year, terms in zip(YEARS, years, strict=True)
    )


def _rows(rng: np.random.Generator, terms: pl.DataFrame) -> pl.DataFrame:
    """A term whose car is changed has two rows."""
    days = np.where(rng.random(len(terms)) < MID_TERM, rng.integers(30, 330, len(terms)), 365)
    changed = terms["start_date"].to_numpy() + days.astype("timedelta64[D]")
    days[changed >= np.datetime64(f"{YEARS[-1] + 1}-01-01")] = 365  # after the extract's last row
    terms = terms.with_columns(days=days)
    later = terms.filter(days < 365)
    later = later.with_columns(
        start_date=pl.col("start_date") + pl.duration(days="days"),
        days=365 - pl.col("days"),
        vehicle=pl.Series(np.take(LEVELS["vehicle"], draws.pick(rng, (30, 45, 18, 7), len(later)))),
    )
    return pl.concat([terms, later]).sort("policy_id", "start_date")


def _cost(peril: Peril, rows: pl.DataFrame) -> Floats:
    cost = np.full(len(rows), float(peril.base))
    for factor, relativities in peril.relativities.items():
        if factor == "driver_age":
            level = np.searchsorted(list(AGE_BANDS.values()), rows[factor], side="right") - 1
        else:
            level = rows[factor].cast(pl.Enum(LEVELS[factor])).to_physical().to_numpy()
        cost *= np.take(relativities, level)
    return cost


def _claims(rng: np.random.Generator, peril: Peril, rows: pl.DataFrame) -> pl.DataFrame:
    """Recent accidents stand below their ultimate cost, by the factors in DEVELOPMENT."""
    count = rng.poisson(_cost(peril, rows) / peril.severity * rows["days"].to_numpy() / 365)
    hit = rows[np.repeat(np.arange(len(rows)), count)]
    day = pl.col("start_date") + pl.duration(days=pl.Series(rng.integers(hit["days"].to_numpy())))
    ultimate = pl.Series(peril.severity * rng.lognormal(-0.32, 0.8, len(hit)))
    factor = day.dt.year().replace_strict(DEVELOPMENT, default=1.0)
    return hit.select(
        "policy_id", accident_date=day, peril=pl.lit(peril.code), incurred=(ultimate / factor).round(2)
    )


def _priced(rows: pl.DataFrame) -> pl.DataFrame:
    """From the risk premium to the premium. Every step includes tax."""
    risk = pl.Series(sum(_cost(peril, rows) for peril in PERILS.values()))
    with_expenses = (1.2 * risk + 45) * (1 + TAX)
    optimised = with_expenses * pl.when(bought="On the day").then(SAME_DAY_LOADING).otherwise(1.0)
    discounted = optimised * pl.when(multi_car="Yes").then(0.9).otherwise(1.0)
    capped = discounted.clip(380, 1400)
    prices = {"risk_premium": risk, "with_expenses": with_expenses, "optimised": optimised}
    prices |= {"discounted": discounted, "capped": capped, "premium": capped, "enbp": capped}
    return rows.with_columns(**{name: price.round(2) for name, price in prices.items()}).with_columns(
        premium=(pl.col("premium") + BREACH * pl.col("breached")).round(2)
    )


def street_book(in_force: int = 7_000, seed: int = 3) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The book, with `in_force` policies in each year, and its claims."""
    rng = np.random.default_rng(seed)
    terms = _terms(rng, in_force)
    renewed = np.flatnonzero((terms["tenure"] > 0) & (terms["start_date"].dt.year() == BREACH_YEAR))
    breached = np.isin(np.arange(len(terms)), rng.choice(renewed, BREACHES, replace=False))
    rows = _rows(rng, terms.with_columns(breached=breached))
    claims = pl.concat(_claims(rng, peril, rows) for peril in PERILS.values())
    book = _priced(rows).rename({"days": "exposure_days"}).drop("breached")
    return book, claims.sort(pl.all())


def write_workbook(peril: Peril, path: Path) -> None:
    """A sheet for the base rate, and one for each factor."""
    with xlsxwriter.Workbook(path) as workbook:
        workbook.set_properties({"created": datetime(YEARS[0], 1, 1)})
        workbook.add_worksheet("Base").write_row(0, 0, ["Base rate", peril.base])
        for factor, relativities in peril.relativities.items():
            sheet = workbook.add_worksheet(factor)
            sheet.write_column(0, 0, ["Level", *LEVELS[factor]])
            sheet.write_column(0, 1, ["Relativity", *relativities])
