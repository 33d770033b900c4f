"""The search itself, against a general solver and against policies that it never saw."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import sparse
from scipy.optimize import minimize

from benchmarks.tabled_books import Market, gap
from fairaudit.checks.book import load_book
from fairaudit.clock import Clock
from fairaudit.corrections.correct import basis_for
from fairaudit.corrections.gap_closing import GapProblem
from fairaudit.corrections.table_fit import distance, fit_adjustments
from fairaudit.spec.loader import parse_spec
from fairaudit.stats.least_change import Limits, TariffCells, least_change

ATTRIBUTES, SOFT = ("sex", "origin"), np.zeros(2, bool)


def problem_for(market, book, folder):
    audited = load_book(parse_spec(market.spec(folder), folder), book, False, Clock())
    return GapProblem(basis_for(audited, audited.audited.values), audited.attributes, ["job", "area"])


def divergence(book, price):
    before, exposure = book["price"].to_numpy(), book["exposure"].to_numpy()
    return exposure @ (price - before - before * np.log(price / before)) / (exposure @ before)


def general_optimum(market, book, targets, max_move):
    """SLSQP on the problem as stated: a base, an unknown for each level, and a limit on each move."""
    job, area = (book[name].str.slice(1).cast(int).to_numpy() for name in ("job", "area"))
    before, exposure = book["price"].to_numpy(), book["exposure"].to_numpy()
    logs = [np.log(market.job), np.log(market.area)]
    ways = np.concatenate(
        [np.average(e[c], weights=exposure) - e for e, c in zip(logs, (job, area), strict=True)]
    )
    pairs = np.unique([job, area], axis=1)

    def change(x, job=job, area=area):
        return np.exp(x[-1] + x[job] + x[market.jobs + area])

    def within(x):
        gaps = np.array([gap(book, before * change(x), name) for name in ATTRIBUTES])
        return np.r_[targets - gaps, targets + gaps, (max_move or 9) - abs(change(x, *pairs) - 1)]

    found = minimize(
        lambda x: divergence(book, before * change(x)),
        np.zeros(len(ways) + 1),
        method="SLSQP",
        bounds=[*(sorted((0, way)) for way in ways), (-1, 1)],
        constraints=[
            {"type": "ineq", "fun": within},
            {"type": "eq", "fun": lambda x: exposure @ (before * change(x)) / (exposure @ before) - 1},
        ],
        options={"ftol": 1e-11, "maxiter": 300},
    )
    assert found.success
    return found.fun, ways


@pytest.mark.parametrize(
    ("seed", "targets", "max_move"),
    [(0, (0.045, 0.045), None), (1, (0.01, 0.03), None), (2, (0.02, 0.3), None), (3, (0.05, 0.05), 0.13)],
)
def test_it_comes_within_five_per_cent_of_a_general_solver(tmp_path, seed, targets, max_move):
    market, targets = Market(seed), np.array(targets)
    problem = problem_for(market, book := market.draw(4_000), tmp_path)
    closed = problem.close(targets, SOFT, max_move)
    price = closed.tabled.price[np.argsort(problem.basis.portfolio.source_row)]
    best, ways = general_optimum(market, book, targets, max_move)
    assert closed.solution.converged
    assert 0.999 * best <= divergence(book, price) <= 1.05 * best
    assert all(abs(gap(book, price, name)) <= t for name, t in zip(ATTRIBUTES, targets, strict=True))
    assert (book["exposure"] * (book["price"] - pl.Series(price))).mean() == approx(0, abs=1e-9)
    assert abs(price / book["price"].to_numpy() - 1).max() <= (max_move or 1)
    shares = np.concatenate([np.log(t.relativities[:-2]) for t in closed.tabled.adjustments.terms]) / ways
    assert ((shares >= -1e-9) & (shares <= 1 + 1e-9)).all()


@pytest.mark.parametrize("areas", [8, 3_000])
def test_the_gaps_hold_on_a_fresh_draw(tmp_path, areas):
    """Today's gap is itself a sample, so what must hold is how far it closes."""
    market = Market(4, areas=areas)
    problem, fresh = problem_for(market, market.draw(40_000), tmp_path), market.draw(300_000, seed=2)
    closed = problem.close(np.full(2, 0.02), SOFT)
    price = closed.tabled.adjustments.applied_to(problem.basis.table).predict(fresh)
    narrowed = [gap(fresh, fresh["price"], name) - gap(fresh, price, name) for name in ATTRIBUTES]
    assert closed.solution.converged
    assert (np.expm1(problem.before) - narrowed < 0.02 + 0.004).all()


def test_without_credibility_a_fine_postcode_would_close_a_gap_on_noise(tmp_path):
    market = Market(4, areas=3_000)
    problem = replace(problem_for(market, market.draw(40_000), tmp_path), factors=["area"])
    wanted = np.array([np.expm1(problem.before[0]) - 0.005, 1])  # area says nothing of sex
    assert problem.close(wanted, SOFT).binds[0] is not None
    problem.cells.noise[:] = 0
    assert problem.close(wanted, SOFT).binds[0] is None


def test_a_search_on_a_sample_meets_the_targets_on_the_whole_book(tmp_path, monkeypatch):
    monkeypatch.setattr("fairaudit.corrections.gap_closing.MOST_CELLS", 10)
    problem = problem_for(Market(), Market().draw(), tmp_path)
    closed = replace(problem, basis=replace(problem.basis, rows=3_000)).close(np.full(2, 0.05), SOFT, 0.22)
    assert np.isnan(closed.nearest).all()
    assert (closed.gaps <= 0.05).all() and (closed.gaps > 0.045).all()
    assert abs(closed.tabled.price / problem.basis.price - 1).max() <= 0.22


def test_a_last_bit_change_moves_only_the_last_digits(tmp_path):
    book = Market().draw()
    nudged = book.with_columns(pl.col("exposure") * (1 + 2e-16))
    problems = [problem_for(Market(), each, tmp_path) for each in (book, nudged)]
    first, second = (np.sort(problem.close(np.full(2, 0.02), SOFT).tabled.price) for problem in problems)
    np.testing.assert_allclose(first, second, rtol=1e-7)


def test_a_constant_that_could_pass_to_the_base_does_not_hang_on_where_the_search_began():
    premium, contrasts = sparse.csr_array([[0.5, 0.5], [1, 0], [0, 1]]), np.array([[0.0, 1, -1]])
    ways = np.zeros(2, int), np.array([-0.1, 0.1]), np.arange(2), np.zeros((1, 2))
    cells = TariffCells(sparse.csr_array(np.eye(2)), premium, contrasts, *ways)
    limits = Limits(np.array([-0.3]), np.array([-0.1]), np.array([False]))
    first = least_change(cells, limits)
    second = least_change(cells, limits, replace(first, point=first.point * [1.5, 0.5]))
    assert second.change == approx([-0.05, 0.05], abs=1e-10)
    assert second.base == approx(-np.log(np.cosh(0.05)), abs=1e-10)


def test_tables_fitted_to_a_table_recover_it_and_spare_what_must_not_change(tmp_path):
    basis = problem_for(Market(), Market().draw(), tmp_path).basis
    wanted = basis.changed({name: -0.5 * basis.effect(name) for name in ("job", "age")}).price
    tabled = basis.balanced(fit_adjustments(basis, wanted).terms)
    np.testing.assert_allclose(tabled.price, wanted, rtol=1e-5)
    assert [term.axes[0].column for term in tabled.adjustments.terms] == ["job", "age"]
    tabled = basis.balanced(fit_adjustments(basis, wanted, ["age"]).terms)
    off = distance(tabled.price, wanted)
    assert "age" not in [term.axes[0].column for term in tabled.adjustments.terms]
    assert off.mean == approx(abs(tabled.price / wanted - 1).mean()) and off.mean > 0.03
