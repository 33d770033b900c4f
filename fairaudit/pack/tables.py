"""The results as CSV files and as one workbook. Users' text stays text in both."""

import csv
import io
from collections.abc import Mapping
from datetime import date, datetime, time

import polars as pl

from fairaudit.files.spreadsheet import guarded


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return guarded(value) if isinstance(value, str) else value


def as_csv(rows: pl.DataFrame) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([rows.columns, *(map(_cell, row) for row in rows.iter_rows())])
    return text.getvalue().encode()


def as_workbook(tables: Mapping[str, pl.DataFrame], as_of: date) -> bytes:
    from xlsxwriter import Workbook

    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime.combine(as_of, time())})  # so that the bytes repeat
        bold = book.add_format({"bold": True})
        for name, rows in tables.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, rows.height, rows.width - 1)
            writers = {str: sheet.write_string, bool: sheet.write_boolean}
            for across, column in enumerate(rows):
                sheet.set_column(across, across, max(len(column.name) + 4, 14))
                sheet.write_string(0, across, column.name, bold)
                for down, value in enumerate(column.to_list(), start=1):
                    if value is not None:
                        writers.get(type(value), sheet.write_number)(down, across, value)
    return content.getvalue()
