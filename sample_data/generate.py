"""Write the sample books and their models: `python -m sample_data.generate`."""

from pathlib import Path

import polars as pl

from .home import home_book
from .motor import motor_book, tariff
from .street import PERILS, street_book, write_workbook

__all__ = ["home_book", "motor_book", "street_book", "write_samples"]


def write_samples(folder: Path) -> None:
    from .challenger import features, train_challenger

    challenger = train_challenger()
    (folder / "motor_challenger.txt").write_text(challenger.model_to_string(), "utf-8", newline="\n")
    tariff().write_csv(folder / "motor_tariff.csv")
    motor = motor_book()
    motor = motor.with_columns(challenger_cost=pl.Series(challenger.predict(features(motor))).round(2))
    street, claims = street_book()
    claims.write_csv(folder / "street_claims.csv")
    for name, peril in PERILS.items():
        write_workbook(peril, folder / f"street_{name}.xlsx")
    for name, book in {"motor": motor, "home": home_book(), "street": street}.items():
        plain = book.with_columns(pl.selectors.enum().cast(pl.String))
        plain.write_parquet(folder / f"{name}.parquet", compression_level=19)


if __name__ == "__main__":
    write_samples(Path(__file__).parent)
