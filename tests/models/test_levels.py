import pytest

from fairaudit.errors import InputError
from fairaudit.models.formats.levels import match_levels
from fairaudit.models.formats.names import resolve


@pytest.mark.parametrize(
    ("labels", "levels", "expected"),
    [
        (["a", "A"], ["A", "a"], [1, 0]),
        (["new  york", "Leeds"], ["Hull", "New York "], [1, None]),
        (["12", 4.0, "007"], [4, 7, 12.0], [2, 0, 1]),
        (["true", 0], [False, True], [1, 0]),
        (["01", "1", 1.0], ["1", "01"], [1, 0, None]),
        (["AB"], ["ab", "Ab"], [None]),
        (["nan", "x"], ["y", 1], [None, None]),
    ],
)
def test_the_closest_reading_wins_and_a_shared_one_matches_nothing(labels, levels, expected):
    assert match_levels(labels, levels) == expected


def test_a_name_that_fits_two_columns_is_refused():
    with pytest.raises(InputError, match="could be any of"):
        resolve(["car_age"], ["car age", "Car Age"], "spec")
