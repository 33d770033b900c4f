from datetime import date

import numpy as np
import polars as pl
import pytest

from fairaudit.portfolio.book import Attribute
from fairaudit.portfolio.encode import period_factor
from fairaudit.portfolio.pooling import pool_dates, pool_groups


def attribute(counts, banded=False):
    labels, codes = tuple(counts), np.repeat(np.arange(len(counts), dtype=np.uint8), list(counts.values()))
    unknown = len(labels) - 1 if "Unknown" in labels else None
    values = np.where(codes == unknown, np.nan, codes) if banded else None
    reference = labels.index("F")
    return Attribute("a", "category", labels, codes, reference, unknown, values, tuple(range(len(labels))))


@pytest.mark.parametrize(
    ("before", "banded", "after", "hosts"),
    [
        ({"A": 1, "F": 20, "M": 30}, False, {"F": 20, "M": 31}, ["M"]),
        ({"F": 20, "M": 30, "X": 1, "Unknown": 8}, False, {"F": 20, "M": 39}, ["M"]),
        ({"F": 20, "M": 30, "X": 1, "Unknown": 9}, False, {"F": 20, "M": 30, "Unknown": 10}, ["Unknown"]),
        ({"F": 20, "M": 30, "X": 5, "Y": 5}, False, {"F": 20, "M": 30, "Unknown": 10}, ["Unknown"]),
        ({"A": 2, "F": 20, "M": 30, "Unknown": 3}, True, {"F": 22, "M": 33}, ["F", "M"]),
        ({"F": 20, "M": 3}, False, {"F": 20, "M": 3}, []),
        ({"F": 2, "M": 30, "X": 30}, False, {"F": 2, "M": 30, "X": 30}, []),
    ],
)
def test_a_small_group_joins_another(before, banded, after, hosts):
    pooled, found = pool_groups(attribute(before, banded), None)
    assert dict(zip(pooled.labels, np.bincount(pooled.codes).tolist(), strict=True)) == after
    assert (found, pooled.labels[pooled.reference]) == (hosts, "F")
    assert pooled.unknown == (len(after) - 1 if "Unknown" in after else None)
    assert pooled.values is None or np.isfinite(pooled.values).all()


def test_one_policy_on_many_rows_is_still_one():
    policy = np.r_[np.arange(50), np.full(12, 50)]
    assert pool_groups(attribute({"F": 20, "M": 30, "X": 12}), policy)[0].labels == ("F", "M")


def test_stray_dates_join_a_year_and_keep_to_their_own():
    counts = {date(1999, 5, 1): 1, date(2024, 2, 1): 20, date(2024, 11, 1): 2, date(2025, 1, 1): 30, None: 3}
    dates = pl.Series("start", [day for day, count in counts.items() for _ in range(count)])
    period = period_factor(pool_dates(dates, "quarter", None), "quarter")
    assert period.coding.labels == ("2024-Q1", "2025-Q1", "Unknown")
    assert np.bincount(period.codes).tolist() == [23, 33]
    assert dates.null_count() == 3
