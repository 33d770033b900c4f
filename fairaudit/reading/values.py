"""Turns a column of any type into numbers, labels, ids, flags or dates.

Text goes by its content, so a book gives the same values from CSV, xlsx and Parquet.
"""

import re
from collections.abc import Iterable

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.spec.suggest import listing

# What spreadsheets, R, pandas and databases write for a missing value of any type.
NULL_WORDS = ["na", "n/a", "#n/a", "<na>", "nan", "null", "(null)", "\\n"]
MISSING = ["", *NULL_WORDS, "none", "unknown", "-", "."]  # in a column of numbers or dates
UNSAVED = "#FORMULA"  # stands for a formula with no saved value
BROKEN = r"^(#(REF|DIV/?0|VALUE|NAME|NUM|NULL|SPILL|CALC|ERROR|FIELD|BLOCKED)[!?]|#FORMULA|#{4,}$|Err:5\d\d)"
TRUE = ["1", "true", "t", "yes", "y", "test", "holdout"]
FALSE = ["0", "false", "f", "no", "n", "train"]
LARGEST = 1e18  # beyond any real figure, and small enough that sums of squares stay finite
WRITTEN = {
    ".": r"^[+-]?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)([eE][+-]?\d+)?%?$",
    ",": r"^[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d+)?%?$",
}
DATE_FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%d-%m-%Y", "%m-%d-%Y", "%Y-%m"),
    *("%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%d%b%Y"),
)
TIME = r"(?:[ T]|:\d\d:)\d\d?:\d\d.*$"  # the second form is SAS's
# A spreadsheet's numbers for 1990 to 2049. Counted from 1960 as in SAS, or from 1970, they fall after 2049.
DAY_NUMBERS = (32_874, 54_788)
SPREADSHEET_EPOCH = -25_569  # 30 December 1899, in days from 1970
FEWEST_HUNDREDS = 3  # a rating table has one, its base rate, beside relativities such as 1.050


def to_number(
    series: pl.Series, place: str = "", *, decimal: str | None = None, strict: bool = True
) -> pl.Series:
    """Float64, with null for whatever is missing. Reads `£1,234.50`, `1.234,50`, `(12)` and `5%`.

    `decimal` is the decimal mark to assume where the column's own values leave it open. A value that is
    no finite number raises InputError, or with `strict=False` becomes null.
    """
    refuse_nested(series, place)
    if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null):
        # A Decimal goes through text to reach the nearest float.
        numbers = (series.cast(pl.String) if series.dtype.is_decimal() else series).cast(pl.Float64)
        unread = None
    else:
        numbers, unread = _parse(text := as_text(series), place, decimal)
        if unread is not None and unread.any():
            # An annual price divides by the exposure, so it fails on rows that are set aside anyway.
            refuse_broken(text if strict else text.str.replace("#DIV", ""), place)
    if unread is None and numbers.is_between(-LARGEST, LARGEST).all():
        return numbers
    unsound = ~numbers.is_between(-LARGEST, LARGEST).fill_null(True)
    if strict:
        wrong = unsound & numbers.is_not_nan()
        refuse_values(
            series,
            wrong if unread is None else wrong | unread,
            place,
            "a number",
            "Correct or blank such cells.",
        )
    return numbers.set(unsound, None)


def to_label(series: pl.Series, place: str = "") -> pl.Series:
    """Text with single spaces and none around it. A blank is null, 12.0 is `12`, and TRUE is `true`."""
    refuse_nested(series, place)
    if series.dtype.is_float():
        series = series.fill_nan(None)
    text = as_text(series)
    if series.dtype.is_integer():
        return text
    if series.dtype.is_decimal():
        text = text.str.replace(r"(\.\d*?)0+$", "${1}").str.strip_suffix(".")
    label = pl.first().str.replace_all(r"\s+", " ").str.strip_chars()
    label = label.str.replace(r"^(-?\d+)\.0+$|^(\d{4}-\d\d-\d\d)[ T]00:00:00(?:\.0+)?$", "${1}${2}")
    spellings = {"": None, "True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
    return text.to_frame().select(label.replace(spellings)).to_series()


def to_id(series: pl.Series, place: str = "") -> pl.Series:
    """Int64 where every id is a plain whole number, however it is stored; otherwise text."""
    refuse_nested(series, place)
    if series.dtype.is_float():
        series = series.fill_nan(None)
        remedy = "Export the ids as text or integers: a float this large has lost its last digits."
        refuse_values(
            series, series.abs() > 2 ** (24 if series.dtype == pl.Float32 else 53), place, "an id", remedy
        )
    if series.dtype.is_integer() or series.dtype.is_float():
        whole = series.cast(pl.Int64, strict=False)
        if whole.null_count() == series.null_count() and (whole == series).all():
            return whole
    text = as_text(series)
    if text.str.contains(r"[\s.+#]|^$").any():
        text = to_label(text)
        refuse_broken(text, place)
        remedy = "A spreadsheet has rounded it. Export the ids again as text."
        refuse_values(text, text.str.contains(r"^\d\.\d+E\+\d+$"), place, "a whole id", remedy)
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() > text.null_count():
        text = _respelt_ids(text, text.filter(whole.is_null()).drop_nulls())
        whole = text.cast(pl.Int64, strict=False)
    plain = whole.null_count() == text.null_count() and (whole.cast(pl.String) == text).all()
    return whole if plain else text


def _respelt_ids(text: pl.Series, odd: pl.Series) -> pl.Series:
    """With NA as no id, and 3000 for R's 3e3 or 3e+03 and a spreadsheet's 3,000. `odd` are no integers."""
    short = odd.filter(odd.str.len_bytes() <= max(map(len, NULL_WORDS)))
    if len(nulls := short.filter(is_null_word(short) | (short == "None")).unique()):
        text, odd = text.replace(nulls, None), odd.filter(~odd.is_in(nulls.implode()))
    number = r"^(\d+(\.\d+)?[eE]\+?(0?\d|1[0-4])|[1-9]\d{0,2}(,\d{3}){1,4})$"
    # Among ids such as 3f2, 3e3 is one of them.
    if odd.head(1).str.contains(number).all() and odd.str.contains(number).all():
        odd = odd.unique()
        return text.replace(odd, to_label(odd.str.replace_all(",", "").cast(pl.Float64)))
    return text


def as_text(series: pl.Series) -> pl.Series:
    """Bytes that are not text, such as Parquet's UUIDs, are written in hexadecimal."""
    if series.dtype != pl.Binary:
        return series.cast(pl.String)
    digits = series.bin.encode("hex")
    if digits.str.contains(r"^([2-7].)*$").all():
        return series.cast(pl.String)
    if (digits.str.len_bytes() == 32).all():
        return digits.str.replace(r"^(.{8})(.{4})(.{4})(.{4})", "${1}-${2}-${3}-${4}-")
    try:
        return series.cast(pl.String)
    except pl.exceptions.PolarsError:
        return digits


def to_flag(series: pl.Series, place: str = "") -> pl.Series:
    """Boolean, with a missing value as false."""
    if series.dtype == pl.Boolean:
        return series.fill_null(False)
    values = series.unique() if not series.dtype.is_nested() else series
    words = to_label(values, place).str.to_lowercase()
    odd = values.filter(~words.is_in(TRUE + FALSE + MISSING))
    remedy = "Use true and false, 1 and 0, yes and no, or test and train."
    refuse_values(series, series.is_in(odd.implode()), place, "a yes or a no", remedy)
    return series.is_in(values.filter(words.is_in(TRUE)).implode()).fill_null(False)


def to_date(series: pl.Series, place: str = "", written: str | None = None) -> pl.Series:
    """Dates, from a spreadsheet's day numbers, text in the format `written`, or the one format that fits."""
    refuse_nested(series, place)
    if series.dtype in (pl.Date, pl.Datetime):
        return series.dt.date()
    text = as_text(series)
    values = text.drop_nulls().unique().sort()
    values = values.filter(~values.str.strip_chars().str.to_lowercase().is_in(MISSING))
    readings = _readings(values, written, place)
    best = min(readings, key=lambda reading: reading.null_count())
    remedy = "Write dates as 2026-12-31, or set portfolio.date_format, such as '%d/%m/%y'."
    refuse_values(text, text.is_in(values.filter(best.is_null()).implode()), place, "a date", remedy)
    for rival in readings:
        if not rival.has_nulls() and not rival.equals(best):
            cause = f"'{values.filter(rival != best)[0]}' could be day first or month first."
            remedy = "Set portfolio.date_format to '%d/%m/%Y' or '%m/%d/%Y'."
            raise InputError(Problem(_at(place, series), cause, remedy))
    return text.replace_strict(values, best, default=None, return_dtype=pl.Date)


def _readings(values: pl.Series, written: str | None, place: str) -> list[pl.Series]:
    """The dates in each format that may apply, with null where a value does not fit it."""
    days = to_label(values).str.replace(TIME, "")
    numbers = days.cast(pl.Float64, strict=False).floor()
    if numbers.is_between(*DAY_NUMBERS).fill_null(False).all():
        return [(numbers + SPREADSHEET_EPOCH).cast(pl.Int32).cast(pl.Date)]
    if written is None:
        return [_dates(days.str.replace_all(r"[/., ]+", "-"), form, place) for form in DATE_FORMATS]
    # A spreadsheet leaves the time off at midnight, so the day alone is tried too.
    day_alone = _dates(days, re.sub(r"[ T:]?%-?[HIklRTX].*$", "", written) or written, place)
    return [day_alone.fill_null(_dates(values.str.strip_chars(), written, place))]


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The decimal mark that text columns show, if they show one and agree on it."""
    marks: set[str] = set()
    for column in columns:
        if column.dtype == pl.String:
            text = _bare(column).drop_nulls()
            if _points_mark_thousands(column):
                marks.add("?")  # the book's other columns cannot vouch for this one's points
            fits = {mark: text.str.contains(pattern) for mark, pattern in WRITTEN.items()}
            if (fits["."] | fits[","]).sum() * 2 > len(text):
                marks |= _shown(fits)
    return "," if marks == {",", "?"} else marks.pop() if marks in ({"."}, {","}) else None


def refuse_open_points(text: pl.Series, place: str) -> None:
    """Stops at a column whose every point could mark thousands, as in 1.036."""
    if len(rows := _open_points(text).arg_true()):
        cause = (
            f"The point of '{text[rows[0]]}' in data row {rows[0] + 1:,} could mark thousands or decimals."
        )
        remedy = "Set portfolio.decimal to ',' if it marks thousands, and otherwise to '.'."
        raise InputError(Problem(_at(place, text), cause, remedy))


def refuse_broken(text: pl.Series, place: str) -> None:
    """Stops at a spreadsheet's error, or a formula with no saved value."""
    if len(rows := text.str.contains(BROKEN).arg_true()):
        value, others = text[rows[0]], f", as do {len(rows) - 1:,} more rows" if len(rows) > 1 else ""
        fault, remedy = f"the spreadsheet error {value}", "Correct or blank such cells."
        if value.startswith(UNSAVED):
            fault = f"a formula with no saved value{value.removeprefix(UNSAVED)}"
            remedy = "Open the workbook in a spreadsheet, recalculate it and save it."
        raise InputError(
            Problem(_at(place, text), f"Data row {rows[0] + 1:,} holds {fault}{others}.", remedy)
        )


def is_null_word(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(NULL_WORDS).fill_null(False)


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def refuse_values(series: pl.Series, wrong: pl.Series, place: str, expected: str, remedy: str) -> None:
    if len(rows := wrong.arg_true()):
        others = f", nor are the values in {len(rows) - 1:,} more rows" if len(rows) > 1 else ""
        cause = f"{listing([series[rows[0]]])} in data row {rows[0] + 1:,} is not {expected}{others}."
        raise InputError(Problem(_at(place, series), cause, remedy))


def _parse(text: pl.Series, place: str, decimal: str | None) -> tuple[pl.Series, pl.Series | None]:
    """The numbers, and which cells, if any, hold something else."""
    if decimal is None and _points_mark_thousands(text):
        refuse_open_points(text, place)
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count() and not (
        decimal == "," and text.str.contains(".", literal=True).any()
    ):
        return plain, None
    bare = _bare(text)
    fits = {mark: bare.str.contains(pattern) for mark, pattern in WRITTEN.items()}
    shown = _shown(fits)
    remedy = "Write the column with one decimal mark and no thousands separator."
    if len(shown) > 1:
        point, comma = text.filter(fits["."] & ~fits[","])[0], text.filter(fits[","] & ~fits["."])[0]
        cause = f"'{point}' has a decimal point and '{comma}' a decimal comma."
        raise InputError(Problem(_at(place, text), cause, remedy))
    mark = shown.pop() if shown else decimal
    if mark is None and len(rows := (fits["."] & bare.str.contains(",", literal=True)).arg_true()):
        cause = (
            f"The comma of '{text[rows[0]]}' in data row {rows[0] + 1:,} could mark thousands or decimals."
        )
        raise InputError(
            Problem(_at(place, text), cause, "Remove it, or for the book set portfolio.decimal.")
        )
    digits = bare.str.replace_all("." if mark == "," else ",", "", literal=True).str.replace(
        ",", ".", literal=True
    )
    digits = digits.str.replace("%", "e-2", literal=True).set(~fits[mark or "."].fill_null(False), None)
    numbers = digits.cast(pl.Float64, strict=False)
    return numbers, numbers.is_null() & ~is_missing(bare)


def _open_points(text: pl.Series) -> pl.Series:
    """The values with a point, if every number in the column could be whole with points between thousands."""
    for part in (text.head(1_000), text):  # most columns are settled by their first rows
        if part.str.contains(r"\d{4}|\d,\d|\.\d\d?\b|\b0\.|\.\d+\.|\d[eE][+-]?\d|%").any():
            return pl.Series(dtype=pl.Boolean)
    return text.str.contains(r"^\P{L}*\d\.\d{3}\P{L}*$|^(EUR ?)\d+\.\d{3}$|^\d+\.\d{3} ?EUR$")


def _points_mark_thousands(text: pl.Series) -> bool:
    """Whether it seems so: 1.036 stands beside 987, or has a currency sign."""
    if not text.str.contains(".", literal=True).any() or not _open_points(text).any():
        return False
    hundreds = text.str.contains(r"^\D*\d{3}\D*$").sum()
    return hundreds >= FEWEST_HUNDREDS or text.str.contains("[£$€]|EUR").any()


def _bare(text: pl.Series) -> pl.Series:
    """Without currency, spaces between thousands, or an accountant's ways of writing a minus."""
    bare = text.str.replace_all(r"[£$€]|GBP|EUR|USD", "").str.strip_chars()
    bare = bare.str.replace_all(r"[\s'\u2019](\d{3})", "${1}").str.replace(r"\s+%$", "%")
    bare = bare.str.replace(r"^\(\s*(.*?)\s*\)$|^[-\u2212]\s*(.*)$|^(.*\d)-$", "-${1}${2}${3}")
    return bare.str.replace(r"^(?i:true)$", "1").str.replace(r"^(?i:false)$", "0")


def _shown(fits: dict[str, pl.Series]) -> set[str]:
    return {mark for mark, other in (".,", ",.") if (fits[mark] & ~fits[other]).any()}


def _dates(days: pl.Series, form: str, place: str) -> pl.Series:
    try:
        dates = days.str.to_date(form, strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            Problem(_at(place, days), f"'{form}' is no date format.", "Try '%d/%m/%Y'.")
        ) from error
    # %Y takes a two-digit year as a year of the first century.
    return dates.set((dates.dt.year() < 1900).fill_null(False), None)


def refuse_nested(series: pl.Series, place: str) -> None:
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Duration):
        cause = f"It holds values of type {series.dtype}."
        raise InputError(Problem(_at(place, series), cause, "Give one number or label a row."))


def _at(place: str, series: pl.Series) -> str:
    return f"{place}, column '{series.name}'" if place else f"Column '{series.name}'"
