"""Prices a real book as an insurer might, for the tutorial: python docs/tutorial_book.py beMTPL97.parquet DIR

The book is beMTPL97, from the R package CASdatasets. It names no perils, so its claims are parted by size.
Each part gets a frequency and a severity GLM from glum, saved as a rating workbook. The street price is
made up.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor

BANDS = {
    "ageph": {"Under 25": 0, "25-29": 25, "30-39": 30, "40-54": 40, "55-69": 55, "70+": 70},
    "bm": {"0": 0, "1-2": 1, "3-6": 3, "7-10": 7, "11+": 11},
    "power": {"Under 40": 0, "40-59": 40, "60-79": 60, "80+": 80},
}
FACTORS = {"frequency": ["ageph", "bm", "power", "coverage", "fuel"], "severity": ["ageph", "coverage"]}
PERILS = {"minor": 0, "damage": 250, "large": 5_000}  # the least claim of each
TAX = 0.12


def banded(book: pd.DataFrame) -> pd.DataFrame:
    levels = book[FACTORS["frequency"]].astype("category")
    for factor, bands in BANDS.items():
        levels[factor] = pd.cut(book[factor], [*bands.values(), np.inf], right=False, labels=list(bands))
    return levels


def fit(family: str, levels: pd.DataFrame, rate: pd.Series, weight: pd.Series) -> GeneralizedLinearRegressor:
    glm = GeneralizedLinearRegressor(family=family, link="log", alpha=0, drop_first=True)
    return glm.fit(levels, rate, sample_weight=weight)


def save(glm: GeneralizedLinearRegressor, levels: pd.DataFrame, path: Path) -> None:
    """A sheet for the base rate, and one for each factor."""
    fitted = dict(zip(glm.feature_names_, np.exp(glm.coef_), strict=True))
    with pd.ExcelWriter(path, engine="xlsxwriter") as workbook:
        pd.DataFrame({"Base rate": [np.exp(glm.intercept_)]}).to_excel(
            workbook, sheet_name="Base", index=False
        )
        for factor, column in levels.items():
            rows = [(level, fitted.get(f"{factor}[{level}]", 1.0)) for level in column.cat.categories]
            table = pd.DataFrame(rows, columns=["Level", "Relativity"])
            table.to_excel(workbook, sheet_name=str(factor), index=False)


def risk_premium(book: pd.DataFrame, claims: pd.DataFrame, folder: Path) -> np.ndarray:
    levels, total = banded(book), np.zeros(len(book))
    for peril, own in claims.groupby("peril", observed=True):
        count = own.index.value_counts().reindex(book.index, fill_value=0)
        sized = levels[FACTORS["severity"]]
        frequency = fit("poisson", levels, count / book["expo"], book["expo"])
        severity = fit("gamma", sized.loc[own.index], own["incurred"], pd.Series(1.0, own.index))
        save(frequency, levels, folder / f"{peril}_frequency.xlsx")
        save(severity, sized, folder / f"{peril}_severity.xlsx")
        total += frequency.predict(levels) * severity.predict(sized)
    return total


def street_price(book: pd.DataFrame) -> pd.DataFrame:
    """The optimiser has found that owners of diesels and of powerful cars shop around less."""
    prices = book[["risk_premium"]].assign(with_expenses=(1.15 * book["risk_premium"] + 40) * (1 + TAX))
    loading = np.where(book["fuel"] == "diesel", 1.1, 1) * np.where(book["power"] >= 60, 1.12, 1)
    prices["optimised"] = prices["with_expenses"] * loading
    prices["discounted"] = prices["optimised"] * np.where(book["fleet"] == "1", 0.9, 1)
    prices["premium"] = prices["discounted"].clip(150, 900)
    return prices.round(2)


def main(source: Path, folder: Path) -> None:
    book = pd.read_parquet(source)
    claims = book.loc[book.index.repeat(book["nclaims"]), ["id"]].assign(incurred=book["average"])
    claims["peril"] = pd.cut(claims["incurred"], [*PERILS.values(), np.inf], right=False, labels=list(PERILS))
    folder.mkdir(exist_ok=True)
    book["risk_premium"] = risk_premium(book, claims, folder)
    kept = book[["id", "expo", "sex", *FACTORS["frequency"], "fleet"]]
    kept.join(street_price(book)).to_csv(folder / "book.csv", index=False)
    claims.round({"incurred": 2}).to_csv(folder / "claims.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
