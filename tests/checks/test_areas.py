"""From areas to people, shares that go together, and where a gap arises."""

import numpy as np
import polars as pl
import pytest

import fairaudit
from fairaudit.stats.ecological import person_gaps
from tests.portfolio.test_geography import REAL, REAL_FILES, needs_real_data


def people(rng, person, area, rows=4_000):
    """A price that follows the person, the area or both, and the gap that its members truly pay."""
    place = rng.integers(400, size=rows)
    share = rng.beta(1, 4, 400)[place]
    member = rng.random(rows) < share
    price = 400 + person * member + area * share + rng.normal(0, 30, 400)[place] + rng.normal(0, 60, rows)
    return share, price, place, price[member].mean() - price[~member].mean()


@pytest.mark.parametrize(("person", "area"), [(50, 0), (0, 150), (25, 75), (-50, 0)])
def test_the_range_holds_the_gap_between_people(person, area):
    rng, held = np.random.default_rng(3), []
    for _ in range(300):
        share, price, place, truth = people(rng, person, area)
        money = person_gaps(share, price, np.ones(len(share)), place % 100)[1]
        held.append(money.low.min() <= truth <= money.high.max())
    assert np.mean(held) >= (0.92 if person == 0 else 0.95)


def test_the_estimators_match_their_definitions():
    share, price, place, _ = people(np.random.default_rng(0), 50, 50)
    weight = np.random.default_rng(1).uniform(0.2, 1, len(share))
    ratio, money = person_gaps(share, price, weight, place % 100)
    ends = [np.average(price, weights=weight * b) for b in (share, 1 - share)]
    slope, intercept = np.polyfit(share, price, 1, w=weight**0.5)
    assert money.value == pytest.approx([ends[0] - ends[1], slope])
    assert ratio.value == pytest.approx([ends[0] / ends[1], 1 + slope / intercept])


def test_a_firms_own_probabilities_give_a_range():
    share, price, _, truth = people(np.random.default_rng(0), 50, 0, 20_000)
    book = pl.DataFrame({"chance": share, "premium": price, "car": np.arange(len(share)) % 5})
    spec = {
        "portfolio": {"factors": ["car"], "premium": "premium"},
        "protected": {"chance": {"kind": "probability"}},
    }
    row = fairaudit.run(spec, book, only=["outcomes"]).tables["person_gaps"].row(0, named=True)
    assert row["money_low"] < row["weighted_money"] < truth < row["money_high"]


@pytest.fixture(scope="module")
def real_book():
    lookup = pl.scan_parquet(REAL / "ons_postcode_oa11_lsoa11_may22.parquet")
    live = lookup.filter(pl.col("doterm") == "", pl.col("lsoa11cd").str.contains("^[EW]"))
    drawn = live.select(postcode="pcds", code="lsoa11cd").collect().sample(20_000, seed=1)
    faiths = pl.read_csv(REAL / "ts030_religion_lsoa21.csv")
    muslim = faiths.select(code="lsoa21_code", planted=pl.col("Muslim") / pl.col("total_residents"))
    rng = np.random.default_rng(2)
    book = drawn.join(muslim, on="code", maintain_order="left")
    return book.with_columns(car=rng.integers(5, size=book.height), noise=rng.lognormal(6, 0.3, book.height))


def real_audit(book, loading):
    geography = {key: str(REAL / file) for key, file in REAL_FILES.items()} | {"lsoa": "code"}
    table = str(REAL / "ts030_religion_lsoa21.csv")
    geography["shares"] = {
        "muslim_share": {"table": table, "groups": ["Muslim"], "characteristic": "religion"}
    }
    priced = book.with_columns(premium=pl.col("noise") * (1 + loading * (pl.col("planted") > 0.06)))
    spec = {"portfolio": {"factors": ["car"], "premium": "premium"}, "geography": geography}
    return fairaudit.run(spec, priced, only=["outcomes"])


@needs_real_data
def test_no_loading_on_real_areas_raises_no_flag(real_book):
    run = real_audit(real_book, 0)
    assert not set(run.findings["status"]) & {"red", "amber"}
    assert "local_authorities" not in run.tables


@needs_real_data
def test_a_loading_on_one_religions_areas_is_found_once_and_placed(real_book):
    run = real_audit(real_book, 0.2)
    gaps = run.findings.filter(check="price_gap").select("attribute", "status", "follows")
    assert gaps.rows() == [("minority_share", "red", "muslim_share"), ("muslim_share", "red", None)]
    places = run.tables["local_authorities"].filter(attribute="muslim_share")
    whole = run.tables["groups"].filter(attribute="muslim_share", group=places["group"][0])["price_gap"][0]
    assert places["money"].sum() == pytest.approx(whole)
    assert (places["authority"][0], places["authority"][-1]) == ("Birmingham", "Elsewhere")
    assert places["policies"].min() >= 10
