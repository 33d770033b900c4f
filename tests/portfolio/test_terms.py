import numpy as np
import pytest

from fairaudit.portfolio.set_aside import likely_unit
from fairaudit.portfolio.terms import period_covered, policy_terms, years_held

NEW_YEAR = np.array([f"{year}-01-01" for year in range(2023, 2027)], "datetime64[D]").astype(float)
POLICIES = 3_000


def held(start, exposure, rows_each=1):
    policy = np.repeat(np.arange(POLICIES), rows_each) if rows_each > 1 else None
    exposure = np.broadcast_to(exposure, (POLICIES, rows_each)).ravel()
    start = None if start is None else np.broadcast_to(start, (POLICIES, rows_each)).ravel()
    return years_held(exposure, policy, policy_terms(policy, start, None), start)


def test_years_held_for_each_shape_of_book():
    day = np.random.default_rng(0).integers(365, size=(POLICIES, 1))
    assert held(NEW_YEAR[0] + day, 1.0) == 1  # its cover runs into a second year
    assert held(NEW_YEAR[0] + day // 4, 1.0) == 1  # one quarter's business
    assert held(NEW_YEAR[:3], 0.6, 3) == 3
    assert held(NEW_YEAR[:3] + day, 1.0, 3) == 3
    assert held(NEW_YEAR[0] + day * 1.5, 1.0) == 1.5
    assert held(NEW_YEAR[0] + day + [0, 200], [0.55, 0.45], 2) == 1  # mid-term changes
    assert held(NEW_YEAR[0] + 30.44 * np.arange(24), 1 / 12, 24) == 2  # a row a month
    assert held(np.where(day == 0, 0, NEW_YEAR[0] + day), 1.0) == 1  # a few dates mistyped
    assert held(NEW_YEAR[0], 3.0) == 3
    assert held(np.nan, 1.0, 3) == 3
    assert (held(None, 1.0, 3), held(None, 0.5, 2), held(None, 0.4)) == (3, 1, 1)


def test_a_term_ends_with_its_tenure_or_its_year():
    policy = np.array([0, 0, 0, 1, 1, 1, 2, 2])
    start = NEW_YEAR[[0, 0, 1, 0, 1, 2, 0, 0]] + [0, 364, 0, 0, 0, 0, 0, 100]
    tenure = np.array([1, 1.9, 2, 10, 10, 10, 3, 4])
    assert policy_terms(policy, start, tenure).tolist() == [0, 0, 1, 2, 3, 4, 5, 6]
    assert policy_terms(policy, None, tenure).tolist() == [0, 0, 1, 2, 2, 2, 3, 4]
    assert policy_terms(policy[3:6], start[3:6], None) is None


def test_the_period_covered():
    period = period_covered(np.array([1, 0.5, 1]), np.array([NEW_YEAR[0], NEW_YEAR[2], np.nan]) + 40)
    assert list(period.values()) == ["2023-02", "2025-02", "2025-08", 1]
    mistyped = np.r_[0, np.full(1000, NEW_YEAR[1]), 2_900_000]
    assert list(period_covered(np.ones(1002), mistyped).values()) == ["2024-01", "2024-01", "2024-12", 0]


@pytest.mark.parametrize(
    ("usual", "longest", "unit"),
    [
        (1, 1, "years"),
        (3, 6, "years"),
        (6, 10, "years"),
        (6, 6, "months"),
        (7, 12, "months"),
        (200, 366, "days"),
    ],
)
def test_rows_of_several_years_are_not_taken_for_months(usual, longest, unit):
    assert likely_unit(usual, longest) == unit
