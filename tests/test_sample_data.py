"""The samples are what the generator makes, and hold what docs/samples.md says."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fairaudit.models.load import load_models
from fairaudit.spec.loader import load_spec
from sample_data import challenger, motor
from sample_data.generate import home_book, motor_book, street_book

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_data"


def explained(book, factor, value):
    return 1 - book.select((value - value.mean().over(factor)).var() / value.var()).item()


@pytest.mark.parametrize(("name", "generate"), [("motor", motor_book), ("home", home_book)])
def test_the_committed_book_is_what_the_generator_makes(name, generate):
    committed = pl.read_parquet(SAMPLES / f"{name}.parquet").drop("challenger_cost", strict=False)
    assert_frame_equal(committed, generate().with_columns(pl.selectors.enum().cast(pl.String)))


def test_the_committed_street_book_is_what_the_generator_makes():
    book, claims = street_book()
    assert_frame_equal(pl.read_parquet(SAMPLES / "street.parquet"), book)
    assert (SAMPLES / "street_claims.csv").read_text("utf-8") == claims.write_csv()


def test_the_committed_tariff_is_what_the_generator_makes():
    assert (SAMPLES / "motor_tariff.csv").read_text("utf-8") == motor.tariff().write_csv()


def test_the_committed_challenger_is_what_the_generator_trains():
    book = motor_book()
    retrained = challenger.train_challenger().predict(challenger.features(book))
    # Another build of LightGBM may break a tie between splits differently.
    assert np.corrcoef(retrained, pl.read_parquet(SAMPLES / "motor.parquet")["challenger_cost"])[0, 1] > 0.99


@pytest.mark.parametrize("name", ["motor", "home"])
def test_each_model_gives_its_column_to_the_penny(name):
    spec = load_spec(ROOT / "configs" / f"{name}.yaml")
    book = pl.read_parquet(spec.portfolio.path)
    models = load_models(spec, book.columns)
    assert len(models) == 2
    for key, model in models.items():
        column = spec.models[key].check_column or spec.models[key].column
        np.testing.assert_allclose(model.predict(book), book[column], atol=0.00501, rtol=0)


def test_motor_has_the_planted_associations_and_no_others():
    book = motor_book()
    targets = {"gender": (pl.col("gender") == "M").cast(pl.Float64), "share": pl.col("minority_share")}
    planted = {("district", "share"): 0.58, ("occupation", "gender"): 0.30, ("industry", "gender"): 0.15}
    for factor in motor.FACTORS:
        for name, value in targets.items():
            assert explained(book, factor, value) == pytest.approx(planted.get((factor, name), 0), abs=0.005)


def test_the_motor_tariff_is_the_unaware_price():
    book = motor_book(1_000_000, seed=5)
    expected = (pl.col("expected_cost") * pl.col("exposure")).sum() / motor.SEVERITY
    ratio = (pl.col("claim_count").sum() / expected).alias("ae")
    for factor in ("occupation", "industry"):
        np.testing.assert_allclose(book.group_by(factor).agg(ratio)["ae"], 1, atol=0.04)
    women, men = book.filter(occupation="Manager").group_by("gender").agg(ratio).sort("gender")["ae"]
    assert men / women == pytest.approx(motor.MALE_FREQUENCY, rel=0.04)


def test_motor_neither_walks_nor_breaches():
    book = motor_book()
    assert (book["premium"] <= book["enbp"]).all()
    assert abs(np.polyfit(book["tenure"], np.log(book["premium"] / book["expected_cost"]), 1)[0]) < 1e-4


def test_home_walks_loads_areas_and_breaches():
    book = home_book()
    excess = (book["premium"] - book["enbp"]).filter(book["tenure"] > 0).round(2)
    breaches = excess.filter(excess > 0)
    assert (len(breaches), breaches.min(), round(breaches.sum(), 2)) == (240, 0.01, 3323.83)
    terms = book.select(pl.col("tenure").clip(0, 10), "minority_share", one=1.0).to_numpy()
    walk, loading, _ = np.linalg.lstsq(terms, np.log(book["premium"] / book["expected_cost"]))[0]
    assert (walk, loading) == pytest.approx((0.02, 0.15), rel=0.04)
