"""Extracts as firms keep them, each of which gives the right figure or stops with its cause."""

import gzip
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import fairaudit
from fairaudit.errors import InputError
from tests.runs import small_book, small_spec

BOOK, ROW = small_book(600), pl.int_range(pl.len())
NEW_YEAR, MIDSUMMER = date(2025, 1, 1), date(2025, 7, 2)
TERMS = pl.concat(
    BOOK.with_columns(start=start, term_start=NEW_YEAR, exposure=0.5, tenure=1)
    for start in (NEW_YEAR, MIDSUMMER)
)


def audit(book=BOOK, portfolio=None, only="outcomes", **keys):
    roles = {"path": None, "claim_count": None, "claim_amount": None} | (portfolio or {})
    return fairaudit.run(small_spec(roles, **keys), book, only=[only])


def first(rows, value, column):
    return BOOK.with_columns(pl.when(rows > ROW).then(value).otherwise(column).alias(column))


@pytest.mark.parametrize(
    ("condition", "rows"),
    [("line = 'Motor'", 450), ("line IN ('Home', 'motor')", 600), ("line <> 'Motor'", 150)],
)
def test_a_filter_finds_a_level_under_each_of_its_spellings(condition, rows):
    book = BOOK.with_columns(line=pl.Series(["MOTOR", "MOTOR", "Motor", "Home"] * 150))
    assert audit(book, {"filter": condition}).facts["rows"] == rows


@pytest.mark.parametrize(
    ("book", "cause"),
    [
        (BOOK.with_columns(pl.col("price") * pl.col("exposure")), "in proportion to the exposure"),
        (first(60, 100_000.0, "price"), "placeholder"),
        (first(60, 88_888.0 + ROW % 2, "price"), "placeholder"),
        (first(20, -1, "age"), "placeholder"),
        (first(200, pl.col("gender").replace("F", "Female"), "gender"), "Spell each group one way"),
        (BOOK.with_columns(pl.col("tenure") * 12), "does not look like years"),
        (BOOK.with_columns(pl.col("tenure") * 365), "does not look like years"),
        (BOOK.with_columns(-pl.col("amount")), "claims are negative"),
    ],
)
def test_values_that_would_pass_for_real_ones_stop_the_run(book, cause):
    protected = {"gender": {}, "age": {"bands": [40]}}
    with pytest.raises(InputError, match=cause):
        audit(book, {"claim_amount": "amount"}, protected=protected, renewal={"tenure": "tenure"})


def test_a_rate_that_is_higher_for_short_cover_is_audited():
    assert audit(BOOK.with_columns(pl.col("price") / pl.col("exposure").sqrt())).facts["rows"] == 600


def test_a_step_given_as_a_multiplier_stops_the_run():
    with pytest.raises(InputError, match="Give the price after the step"):
        audit(BOOK.with_columns(step=1.3), {"premium": "premium", "price_steps": ["step"]})


@pytest.mark.parametrize("word", ["U", "Not stated", "Prefer not to say"])
def test_a_sex_that_was_not_given_is_unknown(word):
    groups = audit(first(200, pl.lit(word), "gender")).tables["groups"]
    assert groups.filter(group="Unknown")["policies"].item() == 200


@pytest.mark.parametrize(("job", "enbp", "excess"), [("new", 0, 300), ("new", 50, 18_000), (None, 0, 48_000)])
def test_a_changed_risk_is_not_held_to_the_old_risks_enbp(job, enbp, excess):
    """Thirty renew at £10 over. Every premium then rises £80 mid-term."""
    later, over = pl.col("start") == MIDSUMMER, 10 * (ROW % 600 < 30)
    book = TERMS.with_columns(
        premium=400.0 + over * ~later + 80 * later,
        enbp=400.0 + enbp * later,
        job=pl.when(later).then(pl.lit(job) if job else "job").otherwise("job"),
    )
    renewal = {"tenure": "tenure", "enbp": "enbp"}
    found = audit(book, {"premium": "premium", "date": "start"}, "renewal", renewal=renewal).tables["enbp"]
    assert (found["tested"].item(), found["excess"].item()) == (600, excess)


def with_claims(folder, book, ids, start):
    days = [NEW_YEAR + timedelta(int(day)) for day in np.linspace(0, 360, 600)]
    pl.DataFrame({"policy": ids, "day": days, "paid": 300}).write_csv(folder / "claims.csv")
    claims = {"path": folder / "claims.csv", "amount": "paid", "date": "day"}
    return audit(book, {"date": start, "claims": claims})


def test_rows_that_carry_their_terms_date_do_not_lose_their_claims(tmp_path):
    assert with_claims(tmp_path, TERMS, BOOK["policy"], "start").facts["uncovered_claims"] == 0
    with pytest.raises(InputError, match="rows share one 'term_start'"):
        with_claims(tmp_path, TERMS, BOOK["policy"], "term_start")


def test_claims_are_not_lost_to_another_spelling_of_the_id(tmp_path):
    other_product = first(200, pl.format("HOME{}", ROW), "policy")["policy"]
    assert with_claims(tmp_path, TERMS, other_product, "start").facts["orphan_claims"] == 200
    with pytest.raises(InputError, match="200 of its 600 claims miss"):
        with_claims(
            tmp_path, TERMS, first(200, pl.col("policy").str.to_lowercase(), "policy")["policy"], "start"
        )


def test_a_folder_of_gzipped_parts_is_read_once(tmp_path):
    for n, part in enumerate(BOOK.iter_slices(300)):
        (tmp_path / f"part{n}.csv.gz").write_bytes(gzip.compress(part.write_csv().encode()))
    assert audit(None, {"path": tmp_path}).facts["rows"] == 600
    (tmp_path / "Copy of part1.csv.gz").write_bytes((tmp_path / "part1.csv.gz").read_bytes())
    with pytest.raises(InputError, match="would count twice"):
        audit(None, {"path": tmp_path})


def test_a_row_of_maximums_is_not_a_policy(tmp_path):
    highest = BOOK.max().with_columns(policy=pl.lit("Max"), gender=pl.lit(None, pl.String))
    pl.concat([BOOK, highest]).write_csv(tmp_path / "book.csv")
    with pytest.raises(InputError, match="'Max', is a row of totals"):
        audit(None, {"path": tmp_path / "book.csv"})


@pytest.mark.parametrize(("row", "cause"), [('"town, farm",0.8', "town, farm"), ("city,+30%", "a loading")])
def test_a_tariff_row_that_would_misprice_stops_the_run(tmp_path, row, cause):
    (tmp_path / "tariff.csv").write_text(f"factor,level,relativity\nbase,,300\nzone,{row}\nzone,(other),1\n")
    with pytest.raises(InputError, match=cause):
        audit(models={"current": {"rating_table": tmp_path / "tariff.csv"}})


def test_xgboosts_stand_in_for_missing_is_settled_by_the_check_column(tmp_path):
    xgboost = pytest.importorskip("xgboost")
    book = first(100, -999, "age")
    ages = book.select("age").to_pandas()
    fitted = xgboost.XGBRegressor(n_estimators=5, missing=-999)
    fitted.fit(ages, np.where(ages["age"].between(0, 60), 400, 900)).save_model(tmp_path / "m.json")
    book, model = book.with_columns(theirs=fitted.predict(ages)), {"xgboost": tmp_path / "m.json"}
    with pytest.raises(InputError, match="whether that was `missing`"):
        audit(book, models={"current": model})
    done = audit(book, models={"current": model | {"check_column": "theirs"}})
    assert done.prices()["current"].to_numpy() == pytest.approx(book["theirs"].to_numpy())
