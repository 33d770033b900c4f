from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest

from fairaudit.errors import InputError
from fairaudit.reading.typed import by_content
from fairaudit.reading.values import decimal_mark, to_date, to_flag, to_id, to_label, to_number


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["£1,234.50", " 12 ", "(3.5)", "-£2", "4-", "5%"], [1234.5, 12, -3.5, -2, -4, 0.05]),
        (["1.234,50 €", "0,5", "1\u00a0000", "1,5E+2", "2.000"], [1234.5, 0.5, 1000, 150, 2000]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.050", "1.200"], [1.05, 1.2]),
        (["", "NA", "#N/A", "NULL", "nan", None, "1"], [None] * 6 + [1]),
        ([1.0, float("nan")], [1, None]),
        ([Decimal("0.10"), Decimal("123456.78")], [0.1, 123456.78]),
        ([True, False], [1, 0]),
    ],
)
def test_numbers_as_people_write_them(values, expected):
    numbers = to_number(pl.Series(values))
    assert numbers.dtype == pl.Float64
    assert numbers.to_list() == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "1,234"], "'1,234' in data row 2 could mark thousands or decimals"),
        (["1.5", "1,5"], "decimal point and '1,5' a decimal comma"),
        (["1", "ten"], "'ten' in data row 2 is not a number"),
        ([1.0, float("inf")], "'inf' in data row 2"),
        ([[1]], "type List"),
    ],
)
def test_a_number_is_never_guessed(values, message):
    with pytest.raises(InputError, match=message):
        to_number(pl.Series("paid", values))


def test_other_columns_settle_the_decimal_mark():
    mark = decimal_mark([pl.Series(["0,25", "1"]), pl.Series(["St. Ives", "Leeds"])])
    assert to_number(pl.Series(["12.500", "900"]), decimal=mark).to_list() == [12500, 900]
    assert to_number(pl.Series(["12,500", "900"]), decimal=".").to_list() == [12500, 900]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([12.0, 1.5, float("nan")], ["12", "1.5", None]),
        (["12.0", " a \u00a0b ", "", "007", "TRUE"], ["12", "a b", None, "007", "true"]),
        ([Decimal("10.00"), Decimal("1.50")], ["10", "1.5"]),
        ([datetime(2026, 1, 2)], ["2026-01-02"]),
    ],
)
def test_labels(values, expected):
    assert to_label(pl.Series(values)).to_list() == expected


@pytest.mark.parametrize("values", [[7, 100000], [7.0, 1e5], ["7", "100000"], [" 7.0", "1e+05"]])
def test_whole_ids_are_the_same_however_stored(values):
    assert to_id(pl.Series(values)).equals(pl.Series([7, 100000]), check_dtypes=True)


def test_ids_keep_their_zeros_and_refuse_rounding():
    assert to_id(pl.Series(["007", "7"])).to_list() == ["007", "7"]
    for rounded in (["1.23457E+11"], [1e17]):
        with pytest.raises(InputError, match="Export the ids"):
            to_id(pl.Series(rounded))


def test_flags():
    assert to_flag(pl.Series(["Y", "train", None, "1.0"])).to_list() == [True, False, False, True]
    with pytest.raises(InputError, match="'2' in data row 2"):
        to_flag(pl.Series([1, 2]))


@pytest.mark.parametrize("text", ["2026-01-13", "13/01/2026 09:30", "1/13/2026", "13 Jan 2026", "20260113"])
def test_dates(text):
    assert to_date(pl.Series([text, "NA"])).to_list() == [date(2026, 1, 13), None]


def test_a_date_that_reads_two_ways_needs_a_format():
    with pytest.raises(InputError, match="day first or month first"):
        to_date(pl.Series(["01/02/2026"]))
    assert to_date(pl.Series(["01/02/2026"]), written="%d/%m/%Y")[0] == date(2026, 2, 1)


@pytest.mark.parametrize(
    ("values", "all_text", "numeric"),
    [
        (["1", "2", "NA"], True, True),
        (["£250", "£500"], True, True),
        (["£250", "£500"], False, False),
        (["1", "2"], False, True),
        (["007", "12"], True, False),
        (["1", "2", "3+"], True, False),
        (["None", "100", "250"], True, False),
        (["17-24", "25-34"], True, False),
    ],
)
def test_text_is_typed_by_its_content(values, all_text, numeric):
    assert by_content(pl.Series(values), all_text=all_text).dtype.is_numeric() == numeric


def test_one_word_does_not_turn_a_quantity_into_labels():
    with pytest.raises(InputError, match="'n/k' in data row 101"):
        by_content(pl.Series([*map(str, range(100)), "n/k"]))
