"""A price that is the sum of its perils."""

import numpy as np
import polars as pl
import pytest

from fairaudit.errors import InputError
from fairaudit.models.load import load_with_book
from fairaudit.models.score import score_models
from fairaudit.selection.candidates import candidates_for
from fairaudit.spec.loader import parse_spec

TABLES = {
    "freq": "base,,0.1\nsex,F,1\nsex,M,1.5",
    "sev": "base,,2000\narea,A,1\narea,B,2",
    "glass": "base,,2\narea,A,1\narea,B,3",
}
PERILS = {
    "total": {"sum": ["damage", "glass"]},
    "damage": {"product": ["freq", "sev"], "peril": "AD"},
    "freq": {"rating_table": "freq.csv", "predicts": "frequency"},
    "sev": {"rating_table": "sev.csv", "predicts": "severity"},
    "glass": {"rating_table": "glass.csv", "peril": "WS"},
}
BOOK = pl.DataFrame(
    {
        "sex": ["F", "M"] * 100,
        "area": ["A", "A", "B", "B"] * 50,
        "paid": [3500.0, *[0.0] * 9] * 20,
        "legal": [0.0, 0.0, 0.0, 9.0] * 50,
        "rival": np.linspace(300, 400, 200),
    }
)


@pytest.fixture
def score(tmp_path):
    for name, rows in TABLES.items():
        (tmp_path / f"{name}.csv").write_text(f"factor,level,relativity\n{rows}\n")

    def score(models=PERILS, **more):
        book = {"factors": ["area"], "claim_amount": "paid"}
        spec = parse_spec({"portfolio": book, "protected": {"sex": {}}, "models": models, **more}, tmp_path)
        loaded, portfolio = load_with_book(spec, BOOK, False)
        return spec, portfolio, score_models(spec, loaded, portfolio, {})

    return score


def test_the_perils_add_up_though_one_is_tiny(score):
    _, portfolio, scored = score()
    total, kind = scored["total"], portfolio.source_row % 4
    np.testing.assert_allclose(total.price, np.array([202, 302, 406, 606])[kind])
    np.testing.assert_allclose(total.perils["AD"], np.array([200, 300, 400, 600])[kind])
    np.testing.assert_allclose(total.perils["WS"], np.array([2, 2, 6, 6])[kind])


def test_explanations_and_flips_pass_through(score):
    _, portfolio, scored = score()
    total, in_b = scored["total"], portfolio.source_row % 4 > 1
    np.testing.assert_allclose(total.flips["sex"], [np.where(in_b, 406, 202), np.where(in_b, 606, 302)])
    contributions = total.model.contributions(portfolio.frame)
    assert np.ptp(np.log(total.price) - sum(contributions.values())) < 1e-12
    assert np.ptp(contributions["sex"]) == pytest.approx(np.log(1.5), rel=0.02)


def test_sums_nest_and_a_cover_may_be_nil(score):
    _, portfolio, scored = score({"all": {"sum": ["total", "legal"]}, **PERILS, "legal": {"column": "legal"}})
    assert portfolio.rows == 200
    means = {peril: price.mean() for peril, price in scored["all"].perils.items()}
    assert means == pytest.approx({"AD": 375, "WS": 4, "legal": 2.25})


def test_no_part_is_a_candidate_for_the_whole(score):
    blind = {"sum": ["glass", "other"]}
    models = {"mix": {"blend": {"blind": 0.5, "rival": 0.5}}, "blind": blind, "glass": PERILS["glass"]}
    models |= {"other": {"rating_table": "sev.csv"}, "rival": {"column": "rival"}}
    spec, _, scored = score(models | {"challenger": {"rating_table": "sev.csv"}})
    assert list(candidates_for(spec, scored, {})[0]) == ["mix", "challenger"]
    with pytest.raises(InputError, match="'glass' does not price the same perils"):
        score(pareto={"candidates": ["total", "glass"]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"total": {"sum": ["damage", "freq"]}}, "A sum adds costs, or adds frequencies"),
        ({"total": {"sum": ["damage", "damage"]}}, "listed twice"),
        ({"total": {"sum": ["damage", "total"]}}, "built from itself"),
        ({"glass": {"fit": "glm"}}, "cannot price one peril"),
        ({"glass": {"rating_table": "freq.csv"}}, "is given as a cost, but it averages 0.125"),
    ],
)
def test_a_sum_that_makes_no_sense_is_refused(score, change, message):
    with pytest.raises(InputError, match=message):
        score(PERILS | change)
