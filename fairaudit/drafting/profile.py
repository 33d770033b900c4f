"""What each column of a book looks like, before anything is known of its role."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from fairaudit.errors import InputError
from fairaudit.reading.table import read_table
from fairaudit.reading.values import decimal_mark, is_missing, to_date, to_label, to_number

SAMPLE_ROWS = 100_000
DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d\d(\d\d)?)([ t].*)?"


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    labels: pl.Series  # lower case; null where blank
    numbers: pl.Series | None  # None unless nearly every value is a number

    @cached_property
    def words(self) -> str:
        """`ClaimNb`, `claim_nb` and `Claim Nb.` all give `claim nb`."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])", " ", self.name)
        return " ".join(re.findall(r"[^\W\d_]+|\d+|[#%]", spaced.lower()))

    def named(self, pattern: str) -> bool:
        """Whether the pattern fits whole words of the name."""
        return re.search(rf"(?<!\S)({pattern})(?!\S)", self.words) is not None

    @cached_property
    def levels(self) -> pl.Series:
        return self.labels.drop_nulls().unique()

    @property
    def distinct_share(self) -> float:
        return len(self.levels) / max(self.labels.count(), 1)

    def looks_like(self, pattern: str) -> bool:
        """Whether nearly every filled value fits the pattern."""
        return self.labels.str.contains(f"^({pattern})$").sum() > 0.9 * self.labels.count()

    @cached_property
    def dated(self) -> bool:
        return self.looks_like(DATE)

    @property
    def plainly_dated(self) -> bool:
        """Whether the dates can be read without being told their format."""
        try:
            return self.dated and to_date(self.levels).count() > 0
        except InputError:
            return False

    def quantile(self, share: float) -> float:
        """NaN for text, so that every test of a range fails."""
        value = None if self.numbers is None else self.numbers.quantile(share)
        return float("nan") if value is None else value

    def within(self, low: float, high: float) -> bool:
        """Ignores the extremes, where a book keeps its dirt."""
        return low <= self.quantile(0.01) and self.quantile(0.99) <= high

    @cached_property
    def whole(self) -> bool:
        return self.numbers is not None and bool((self.numbers == self.numbers.round()).all())

    @cached_property
    def nonzero(self) -> pl.Series:
        return self.labels.is_not_null() if self.numbers is None else (self.numbers != 0).fill_null(False)

    @property
    def mostly_zero(self) -> bool:
        return self.numbers is not None and self.nonzero.sum() < 0.7 * len(self.labels)


def profile(path: Path) -> list[Column]:
    table = read_table(path, records=True)
    if table.height > SAMPLE_ROWS:
        table = table.sample(SAMPLE_ROWS, seed=0)
    decimal = decimal_mark(table.head(2_000)) or "."
    return [_describe(values, decimal) for values in table]


def _describe(values: pl.Series, decimal: str) -> Column:
    try:
        labels = to_label(values).str.to_lowercase()
        numbers = to_number(values, decimal=decimal, strict=False)
    except (InputError, pl.exceptions.ComputeError):
        # Lists, bytes and numbers with mixed decimal marks can take no role, and need not stop the draft.
        return Column(values.name, pl.repeat(None, len(values), dtype=pl.String, eager=True), None)
    missing = is_missing(labels)
    if numbers.count() > 0.95 * int((~missing).sum()):
        return Column(values.name, labels.set(missing, None), numbers)
    return Column(values.name, labels, None)
