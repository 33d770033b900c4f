from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pytest

from fairaudit.drafting.draft import draft_spec
from fairaudit.errors import InputError
from fairaudit.portfolio.load import load_portfolio
from fairaudit.spec.loader import load_spec
from fairaudit.spec.schema import Spec

ROOT = Path(__file__).resolve().parents[2]
BOOKS = ROOT.parent / "shared" / "data" / "books"
ROWS = 400
rng = np.random.default_rng(1)
CLAIMS = rng.poisson(0.2, ROWS)
PRICE = rng.lognormal(6, 0.3, ROWS).round(2)
SERIAL = np.arange(ROWS)


def book(**columns: Any) -> pl.DataFrame:
    base = {
        "gender": np.resize(["F", "M", "M"], ROWS),
        "cover": np.resize(["Basic", "Full"], ROWS),
        "claim_count": CLAIMS,
        "premium": PRICE,
    }
    return pl.DataFrame({name: values for name, values in (base | columns).items() if values is not None})


def written(source: Path | pl.DataFrame, folder: Path) -> Path:
    if isinstance(source, pl.DataFrame):
        source.write_parquet(folder / "book.parquet")
    path = folder / "specs" / "draft.yaml"
    path.parent.mkdir(exist_ok=True)
    text = draft_spec(source if isinstance(source, Path) else folder / "book.parquet", path)
    path.write_text(text, encoding="utf-8")
    return path


def drafted(source: Path | pl.DataFrame, folder: Path) -> Spec:
    """The draft's spec, once it has loaded its book."""
    spec = load_spec(written(source, folder))
    assert list(load_portfolio(spec).factors) == spec.portfolio.factors
    return spec


def roles(spec: Spec) -> str:
    keys = ("id", "exposure", "claim_count", "claim_amount", "premium", "expected_cost")
    return " ".join(getattr(spec.portfolio, key) or "-" for key in keys)


@pytest.mark.skipif(not BOOKS.is_dir(), reason="../shared/data/books is absent")
class TestRealBooks:
    def test_belgian(self, tmp_path: Path) -> None:
        spec = drafted(BOOKS / "beMTPL97.parquet", tmp_path)
        assert roles(spec) == "id expo nclaims amount - -"
        assert (
            " ".join(spec.portfolio.factors)
            == "coverage ageph bm power agec fuel use fleet postcode long lat"
        )
        assert (spec.portfolio.categorical, set(spec.protected)) == (["postcode"], {"sex", "ageph"})
        assert spec.models["reference"].fit == "gbm"

    def test_australian(self, tmp_path: Path) -> None:
        spec = drafted(BOOKS / "ausprivauto0405.parquet", tmp_path)
        assert roles(spec) == "- Exposure ClaimNb ClaimAmount - -"
        assert spec.portfolio.factors == ["VehValue", "VehAge", "VehBody", "DrivAge"]
        assert (list(spec.protected), spec.protected["DrivAge"].bands) == (["Gender", "DrivAge"], None)

    def test_renewal_offers(self, tmp_path: Path) -> None:
        spec = drafted(BOOKS / "eudirectlapse.parquet", tmp_path)
        assert roles(spec) == "- - - - prem_final prem_pure"
        assert not {"lapse", "prem_last", "prem_market", "polholder_gender"} & set(spec.portfolio.factors)
        assert spec.renewal and (spec.renewal.tenure, spec.renewal.new_business_tenure) == (
            "policy_age",
            None,
        )

    def test_french(self, tmp_path: Path) -> None:
        spec = drafted(BOOKS / "freMTPL2freq_2017.parquet", tmp_path)
        assert roles(spec) == "IDpol Exposure ClaimNb - - -"
        assert (list(spec.protected), spec.models["reference"].predicts) == (["DrivAge"], "frequency")


@pytest.mark.parametrize(
    ("name", "protected"),
    [("motor", "driver_age gender minority_share"), ("home", "policyholder_age minority_share deprivation")],
)
def test_sample_books(tmp_path: Path, name: str, protected: str) -> None:
    spec = drafted(ROOT / "sample_data" / f"{name}.parquet", tmp_path)
    assert roles(spec) == "policy_id exposure claim_count claim_amount premium expected_cost"
    assert (" ".join(spec.protected), spec.protected["minority_share"].cluster) == (protected, "lsoa")
    assert spec.renewal and (spec.renewal.enbp, spec.renewal.new_business_tenure) == ("enbp", 0)
    assert (spec.portfolio.date, len(spec.models)) == ("start_date", 2)


def test_the_street_samples_steps(tmp_path: Path) -> None:
    book = drafted(ROOT / "sample_data" / "street.parquet", tmp_path).portfolio
    assert book.price_steps == ["with_expenses", "optimised", "discounted", "capped"]
    assert book.factors == ["driver_age", "vehicle", "area", "bought", "multi_car", "payment"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_awkward_names_in_a_spreadsheet(tmp_path: Path, suffix: str) -> None:
    awkward = [
        "no",
        "null",
        "17:25",
        "Cover: type",
        "Doors #",
        "Größe, m²",
        'The "A" list',
        "[x]",
        "*",
        "COLUMN",
    ]
    columns = {
        "Policy #": SERIAL,
        "No. of Claims": CLAIMS,
        "Premium (£)": [f"£{price:,.2f}" for price in PRICE * 3],
        "Sex: M/F": np.resize(["F", "M"], ROWS),
        "Sales channel, {main}": np.resize(["Web", "Phone"], ROWS),
        "Tenure": SERIAL % 5,
    }
    frame = pl.DataFrame(columns | {name: np.resize(["a", "b", "c"], ROWS) for name in awkward})
    path = tmp_path / f"my book #1.{suffix}"
    frame.write_csv(path, separator=";") if suffix == "csv" else frame.write_excel(path)
    spec = drafted(path, tmp_path)
    assert roles(spec) == "Policy # - No. of Claims - Premium (£) -"
    assert spec.portfolio.factors == ["Sales channel, {main}", *awkward]
    assert list(spec.protected) == ["Sex: M/F"]
    assert f'path: "../{path.name}"' in written(path, tmp_path).read_text(encoding="utf-8")


NOT_FACTORS = {
    "customer_id": SERIAL // 2,
    "k": SERIAL + 7,
    "token": [f"t{n}" for n in SERIAL],
    "had_accident": np.where(CLAIMS > 0, "Y", "N"),
    "HasClaim": CLAIMS > 0,
    "avg_severity": rng.lognormal(7, 1, ROWS),
    "lapsed": SERIAL % 2,
    "p2": PRICE * rng.lognormal(0, 0.05, ROWS),
    "prior_premium": PRICE[::-1],
    "quoted_price": [f"{price} a year" for price in PRICE // 10],
    "pred_freq": PRICE / 4000,
    "commission": PRICE / 10,
    "date_of_birth": [f"19{50 + n % 40}-01-01" for n in SERIAL],
    "postcode": np.resize(["EX1 1AA", "E1 1AB"], ROWS),
    "minority_pct": SERIAL % 80,
    "fold": SERIAL % 5,
    "country": ["UK"] * ROWS,
    "drivers": [[1, 2]] * ROWS,
}


def test_ids_outcomes_and_prices_are_left_out_with_a_reason(tmp_path: Path) -> None:
    assert drafted(book(**NOT_FACTORS), tmp_path).portfolio.factors == ["cover"]
    left_out = (tmp_path / "specs" / "draft.yaml").read_text().partition("# Left out")[2]
    assert [name for name in NOT_FACTORS if f"#   {name}: " not in left_out] == []


def test_factors_that_sound_like_outcomes_or_prices_stay(tmp_path: Path) -> None:
    factors = {
        "claims_last_5_years": CLAIMS[::-1],
        "no_claims_bonus": SERIAL % 9,
        "vehicle_price": rng.lognormal(9, 0.5, ROWS),
        "sum_insured": SERIAL * 137 + 50_000,
        "vehicle_age": 15 + SERIAL % 9,
        "licence_years_held": SERIAL % 30,
        "region_id": SERIAL % 12,
    }
    spec = drafted(book(**factors), tmp_path)
    assert (spec.portfolio.factors, spec.portfolio.categorical) == (["cover", *factors], ["region_id"])
    assert (list(spec.protected), spec.renewal) == (["gender"], None)


@pytest.mark.parametrize(("longest", "unit"), [(1, "years"), (12, "months"), (365, "days")])
def test_exposure_unit_comes_from_the_values(tmp_path: Path, longest: int, unit: str) -> None:
    spec = drafted(book(exposure=np.linspace(0.1, 1, ROWS) * longest), tmp_path)
    assert spec.portfolio.exposure_unit == unit


def test_rows_of_several_years_raise_the_limit(tmp_path: Path) -> None:
    spec = drafted(book(exposure=np.linspace(1, 9, ROWS)), tmp_path)
    assert (spec.portfolio.exposure_unit, spec.portfolio.max_exposure) == ("years", 9)


@pytest.mark.parametrize("total", ["PremTot", "Prem"])
def test_the_total_premium_is_picked_and_no_peril_is_a_factor(tmp_path: Path, total: str) -> None:
    prices = {"PremTPLM": 0.4 * PRICE, "PremX": 0.3 * PRICE, "glass": PRICE[::-1] / 20, total: PRICE}
    spec = drafted(book(premium=None, **prices), tmp_path)
    assert (spec.portfolio.premium, spec.portfolio.factors, list(spec.models)) == (
        total,
        ["cover"],
        ["premium"],
    )


@pytest.mark.parametrize("total", [True, False])
def test_perils_and_steps_are_proposed_in_order(tmp_path: Path, total: bool) -> None:
    noise = np.random.default_rng(2).lognormal(0, 0.04, (4, ROWS))
    perils = {"cost_AD": 0.6 * PRICE, "cost_TPI": 0.4 * PRICE * noise[0], "cost_WS": SERIAL % 3 * 4.1}
    cost = sum(perils.values())
    first, second, third = 1.3 * cost * noise[1:].cumprod(axis=0)
    prices = {"after_discount": third, "with_expenses": first, "p_opt": second, "premium": third * 1.02}
    prices |= {"last_premium": third * noise[0]} | ({"risk_premium": cost} if total else {})
    pay = np.resize(["Monthly", "Annual"], ROWS)
    spec = drafted(
        book(payment_method=pay, **{n: v.round(2) for n, v in (perils | prices).items()}), tmp_path
    )
    assert spec.portfolio.price_steps == ["with_expenses", "p_opt", "after_discount"]
    assert [spec.models[part].peril for part in spec.models["current"].sum] == ["ad", "tpi", "ws"]
    assert (spec.portfolio.factors, spec.protected["payment_method"].marker) == (
        ["cover", "payment_method"],
        True,
    )


def test_age_is_a_factor_whose_permission_says_it_is_a_draft(tmp_path: Path) -> None:
    spec = drafted(book(Age=30 + SERIAL % 30, disabled=SERIAL % 9 == 0), tmp_path)
    age = spec.protected["Age"]
    assert (spec.portfolio.factors, age.bands) == (["cover", "Age"], [35, 50])
    assert age.permitted and age.permitted.startswith("DRAFT, not confirmed")
    assert spec.protected["disabled"].permitted is None


def test_sex_and_holdout_are_found_by_their_values(tmp_path: Path) -> None:
    spec = drafted(
        book(gender=None, v7=np.resize(["Male", "Female"], ROWS), is_test=SERIAL % 4 == 0), tmp_path
    )
    assert (spec.protected["v7"].characteristic, spec.portfolio.holdout) == ("sex", "is_test")


def test_dates_that_could_be_month_first_are_not_guessed(tmp_path: Path) -> None:
    spec = drafted(book(start_date=np.resize(["01/02/2026", "03/04/2026"], ROWS)), tmp_path)
    assert (spec.portfolio.date, spec.portfolio.factors) == (None, ["cover"])


@pytest.mark.parametrize(
    ("columns", "first"),
    [
        ({"tenure": SERIAL % 4}, 0),
        ({"tenure": 1 + SERIAL % 4}, None),
        ({"tenure": SERIAL % 4, "prem_last": PRICE}, None),
    ],
)
def test_new_business_is_judged_from_the_book(
    tmp_path: Path, columns: dict[str, Any], first: int | None
) -> None:
    renewal = drafted(book(**columns), tmp_path).renewal
    assert renewal and renewal.new_business_tenure == first


@pytest.mark.parametrize(
    ("lacks", "key"),
    [(["gender"], "protected"), (["cover"], "factors"), (["premium", "claim_count"], "models")],
)
def test_a_role_that_cannot_be_guessed_is_a_todo_that_stops_the_load(
    tmp_path: Path, lacks: list[str], key: str
) -> None:
    path = written(book().drop(lacks), tmp_path)
    line = next(n for n, text in enumerate(path.read_text().splitlines(), 1) if "# TODO" in text)
    with pytest.raises(InputError, match=rf"draft.yaml:{line} \(.*{key}\)"):
        load_spec(path)
