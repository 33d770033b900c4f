"""The Index of Multiple Deprivation as a percentile, where 1 is the most deprived."""

import re
from pathlib import Path

import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.geography.lsoa import LSOA, area_code, edition, plain
from fairaudit.reading.table import read_table
from fairaudit.reading.values import to_number
from fairaudit.spec.schema import GeographySpec, Spec
from fairaudit.spec.suggest import did_you_mean

MEASURES = ("rank", "score", "decile")  # the finest national measure first


def read_deprivation(path: Path, geography: GeographySpec, spec: Spec) -> tuple[pl.DataFrame, int | None]:
    """Columns `code` and `deprivation`, and the year of the codes where it can be told."""

    def refuse(key: str, cause: str, remedy: str) -> InputError:
        return InputError(Problem(spec.where("geography", key), cause, remedy))

    table = read_table(path, sheet=geography.deprivation_sheet)
    for key in ("deprivation_lsoa", "deprivation_column"):
        if (name := getattr(geography, key)) and name not in table.columns:
            raise refuse(key, f"{path.name} has no column '{name}'.", did_you_mean(name, table.columns))

    holds_codes = table.head(100).select(area_code(name).str.contains(LSOA).any() for name in table.columns)
    code = geography.deprivation_lsoa or next((flag.name for flag in holds_codes if flag[0]), None)
    if code is None or not holds_codes[code][0]:
        cause = f"No column of LSOA codes, such as E01000001, was found in {path.name}."
        raise refuse("deprivation", cause, "Use the index by LSOA; deprivation_lsoa names the column.")
    column = geography.deprivation_column or overall_index(table.columns)
    if column is None:
        cause = f"{path.name} has no column named as the IMD's rank, score or decile."
        raise refuse("deprivation", cause, "Name one in deprivation_column.")
    named = next((measure for measure in MEASURES if measure in plain(column)), None)
    measure = geography.deprivation_measure or named
    if measure is None:
        cause = f"The name '{column}' does not say which end is the most deprived."
        raise refuse("deprivation_column", cause, "Set deprivation_measure to rank, score or decile.")

    values = to_number(table[column], str(path), decimal=".", strict=False)
    index = table.select(code=area_code(code), value=values)
    index = index.filter(pl.col("code").str.contains(LSOA)).unique(maintain_order=True)
    value = pl.col("value")
    valid, percentile = {
        "rank": (value >= 1, 1 - (value - 0.5) / value.max()),
        "score": (value.is_not_null(), (value.rank() - 0.5) / pl.len()),
        "decile": (value.is_between(1, 10), 1 - (value - 0.5) / 10),
    }[measure]
    bad = index.filter(~valid.fill_null(False) | pl.col("code").is_duplicated())
    if bad.height:
        cause = f"{path.name} does not give one {measure} under '{column}' for {bad['code'][0]}."
        raise refuse("deprivation", cause, "Use the file as published, and check deprivation_measure.")
    return index.select("code", deprivation=percentile), edition(code, index["code"])


def overall_index(columns: list[str]) -> str | None:
    for measure in MEASURES:
        for name in columns:
            if re.match(rf"(indexofmultipledeprivation|imd)(imd)?\d*{measure}", plain(name)):
                return name
    return None
