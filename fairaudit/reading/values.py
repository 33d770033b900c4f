"""Turns a column of any type into numbers, labels, ids, flags or dates.

Text goes by its content, so a book gives the same values from CSV, xlsx and Parquet.
"""

from collections.abc import Iterable

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.spec.suggest import listing

# What spreadsheets, R, SAS and databases write for a missing number.
MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "unknown", "-", ".", "\\n"]
TRUE = ["1", "true", "t", "yes", "y", "test", "holdout"]
FALSE = ["0", "false", "f", "no", "n", "train"]
LARGEST = 1e18  # beyond any real figure, and small enough that sums of squares stay finite
WRITTEN = {
    ".": r"^[+-]?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)([eE][+-]?\d+)?%?$",
    ",": r"^[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d+)?%?$",
}
DATE_FORMATS = ("%Y-%m-%d", "%Y%m%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%Y-%m")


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
        numbers, unread = _parse(series.cast(pl.String), place, decimal)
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
    text = series.cast(pl.String)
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
    text = series.cast(pl.String)
    if text.str.contains(r"[\s.+]|^$").any():
        text = to_label(series)
        remedy = "A spreadsheet has rounded it. Export the ids again as text."
        refuse_values(text, text.str.contains(r"^\d\.\d+E\+\d+$"), place, "a whole id", remedy)
        # R writes the id 100000 as 1e+05.
        short = text.filter(text.str.contains(r"^\d(\.\d+)?e\+(0\d|1[0-4])$")).unique()
        text = text.replace(short, to_label(short.cast(pl.Float64)))
    whole = text.cast(pl.Int64, strict=False)
    plain = whole.null_count() == text.null_count() and (whole.cast(pl.String) == text).all()
    return whole if plain else text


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
    """Dates, from text in the format `written`, or else in the one format that fits every value."""
    refuse_nested(series, place)
    if series.dtype in (pl.Date, pl.Datetime):
        return series.dt.date()
    text = series.cast(pl.String)
    values = text.drop_nulls().unique().sort()
    values = values.filter(~values.str.strip_chars().str.to_lowercase().is_in(MISSING))
    days = to_label(values).str.replace(r"[ T]\d\d?:\d\d.*$", "")
    if written is None:
        days = days.str.replace_all(r"[/., ]+", "-")
    readings = [_dates(days, form, place) for form in ([written] if written else DATE_FORMATS)]
    best = min(readings, key=lambda reading: reading.null_count())
    remedy = "Write dates as 2026-12-31, or set portfolio.date_format, such as '%d/%m/%y'."
    refuse_values(text, text.is_in(values.filter(best.is_null()).implode()), place, "a date", remedy)
    for rival in readings:
        if not rival.has_nulls() and not rival.equals(best):
            cause = f"'{values.filter(rival != best)[0]}' could be day first or month first."
            remedy = "Set portfolio.date_format to '%d/%m/%Y' or '%m/%d/%Y'."
            raise InputError(Problem(_at(place, series), cause, remedy))
    return text.replace_strict(values, best, default=None, return_dtype=pl.Date)


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The decimal mark that text columns show, if they show one and agree on it."""
    marks: set[str] = set()
    for column in columns:
        if column.dtype == pl.String:
            text = _bare(column).drop_nulls()
            fits = {mark: text.str.contains(pattern) for mark, pattern in WRITTEN.items()}
            if (fits["."] | fits[","]).sum() * 2 > len(text):
                marks |= _shown(fits)
    return marks.pop() if len(marks) == 1 else None


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def refuse_values(series: pl.Series, wrong: pl.Series, place: str, expected: str, remedy: str) -> None:
    if len(rows := wrong.arg_true()):
        others = f", nor are the values in {len(rows) - 1:,} more rows" if len(rows) > 1 else ""
        cause = f"{listing([series[rows[0]]])} in data row {rows[0] + 1:,} is not {expected}{others}."
        raise InputError(Problem(_at(place, series), cause, remedy))


def _parse(text: pl.Series, place: str, decimal: str | None) -> tuple[pl.Series, pl.Series | None]:
    """The numbers, and which cells, if any, hold something else."""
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
