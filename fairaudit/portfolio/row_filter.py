"""The SQL condition that picks the rows to audit."""

import re

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.reading.levels import distinct, tidy_levels, without_null_words
from fairaudit.reading.values import NULL_WORDS, to_date
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Flags

LIKE_A_DATE = (
    r"^(\d{4}[-/]\d\d[-/]\d\d|\d\d?[-/. ]\w{1,3}[-/. ]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?-?(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)-?\d\d(\d\d)?)([ T:]\d\d?:.*)?$"
)
DATE_LITERAL = r"(?:DATE\s*|TIMESTAMP\s*|CAST\s*\(\s*)?'\d{4}-\d\d-\d\d[^']*'"
DAY = r"(?i)(?:\b(?:DATE|TIMESTAMP)\s*)?'(\d{4}-\d\d-\d\d)(?:[ T]00:00(?::00)?)?'"
AS_DATE = r"(?:\s+AS\s+DATE|\s*::\s*DATE)?\s*\)*"
NULLS = "|".join(map(re.escape, NULL_WORDS))
READS_A_FILE = r"(?i)read_(csv|parquet|ipc|json)"
EXAMPLE = "Write one condition on the book's columns, such as product = 'Motor' AND year >= 2025."


def filter_columns(spec: Spec) -> list[str]:
    return _condition(spec).meta.root_names() if spec.portfolio.filter else []


def passes_filter(frame: pl.DataFrame, spec: Spec) -> Flags:
    """A row for which the condition is null fails it, as in SQL."""
    columns = [_comparable(frame[name], spec) for name in dict.fromkeys(filter_columns(spec))]
    try:
        result = pl.DataFrame(columns).select(_condition(spec))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _refusal(spec, f"The filter cannot be applied: {_first_line(error)}.") from error
    if result.dtypes != [pl.Boolean] or result.height != frame.height:
        raise _refusal(spec, "The filter is not true or false for each row.")
    passes = result.to_series().fill_null(False)
    if not passes.any():
        raise _refusal(spec, "No row passes the filter.", "Check its values against the book's.")
    return passes.to_numpy()


def _condition(spec: Spec) -> pl.Expr:
    text = spec.portfolio.filter or ""
    # Only a subquery can name a table, and polars' table functions open files and URLs. They are refused
    # even inside quotes, so that nothing rests on reading the quoting just as polars does.
    unquoted = re.sub(r"""'[^']*'|"[^"]*\"""", "", text)
    if re.search(READS_A_FILE, text) or re.search(r"(?i)\bselect\b|;", unquoted):
        raise _refusal(spec, "A filter cannot hold a query or read a file.")
    try:
        # polars will not compare a date with text, as other SQL does.
        return pl.sql_expr(re.sub(DAY, r"DATE '\1'", text))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _refusal(spec, f"The filter is not a SQL condition: {_first_line(error)}.") from error


def _comparable(series: pl.Series, spec: Spec) -> pl.Series:
    """An Enum refuses comparison with a level that it lacks, so labels go back to text, flags or dates."""
    date = rf'{DATE_LITERAL}|"?{re.escape(spec.portfolio.date)}\b"?' if spec.portfolio.date else DATE_LITERAL
    dated = series.dtype == pl.Date or _is_compared(series.name, f"(?:{date})", spec, AS_DATE)
    if isinstance(series.dtype, pl.Enum):
        # NA is missing, unless the filter asks for such a word by name.
        if not _is_compared(series.name, rf"(?:'[^']*'\s*,\s*)*'(?:{NULLS})'", spec):
            series = without_null_words(series)
        levels, codes = distinct(tidy_levels(series, merge_case=True))
        if levels.is_in(["true", "false"]).all():
            return (levels == "true").gather(codes)
        levels = _as_the_filter_spells(levels, spec)
        # As text, 13/01/2026 would come before 2026-01-01.
        series, dated = levels.gather(codes), dated or levels.str.contains(LIKE_A_DATE).all()
    if not dated:
        return series
    if _is_compared(series.name, r"\d+(?![\w'])", spec):
        cause = f"'{series.name}' holds dates, and the filter compares it with a number."
        raise _refusal(spec, cause, "Write the date in single quotes, as '2026-12-31'.")
    iso = series.unique().cast(pl.String).str.contains(r"^\d{4}-").all()
    return to_date(series, spec.where("portfolio", "filter"), None if iso else spec.portfolio.date_format)


def _as_the_filter_spells(levels: pl.Series, spec: Spec) -> pl.Series:
    """Levels that differ only in letter case are one, and any spelling of it in the filter names it."""
    known = {level.lower(): level for level in levels.drop_nulls()}
    spelt = {
        known[text.lower()]: text
        for text in re.findall(r"'([^']*)'", spec.portfolio.filter or "")
        if known.get(text.lower(), text) != text
        and _is_compared(levels.name, rf"(?:'[^']*'\s*,\s*)*(?-i:'{re.escape(text)}')", spec)
    }
    return levels.replace(spelt) if spelt else levels


def _is_compared(name: str, literal: str, spec: Spec, wrapping: str = "") -> bool:
    """Whether the filter sets the column directly against a literal that fits the pattern."""
    column, sign = rf'(?<![\w"])"?{re.escape(name)}"?(?![\w"])', r"\s*[<>=!]+\s*"
    relation = rf"(?:{sign}|\s+(?:NOT\s+)?(?:BETWEEN\s+|IN\s*\(\s*))"
    pattern = rf"(?i){column}{wrapping}{relation}{literal}|(?<![\w'-]){literal}{sign}{column}"
    return re.search(pattern, spec.portfolio.filter or "") is not None


def _first_line(error: BaseException) -> str:
    return str(error).strip().splitlines()[0][:200].rstrip(".:")


def _refusal(spec: Spec, cause: str, remedy: str = EXAMPLE) -> InputError:
    return InputError(Problem(spec.where("portfolio", "filter"), cause, remedy))
