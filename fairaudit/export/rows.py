"""Policy-level files, written a batch at a time so that a large book is never held twice."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from fairaudit.portfolio.book import Portfolio
from fairaudit.stats.arrays import Codes, Floats, chunks


def policy_prices(portfolio: Portfolio, columns: Mapping[str, Floats]) -> Iterator[pl.DataFrame]:
    """Every row of the book's file, in its order. A row that was not audited holds no price."""
    position = np.full(portfolio.source_rows, -1, np.int32)
    position[portfolio.source_row] = np.arange(portfolio.rows, dtype=np.int32)
    if portfolio.offered:  # the ENBP test's column runs on, over the rows set aside
        aside = portfolio.offered.aside_source_row
        position[aside] = portfolio.rows + np.arange(len(aside), dtype=np.int32)
    ids = portfolio.source_ids
    for rows in chunks(portfolio.source_rows):
        places = position[rows]
        batch = {name: _at(values, places) for name, values in columns.items()}
        batch.setdefault("selected", pl.repeat(None, len(places), dtype=pl.Float64, eager=True))
        if "enbp_excess" in batch:
            batch["enbp_breach"] = batch["enbp_excess"] > 0
        yield pl.DataFrame(batch if ids is None else {ids.name: ids[rows], **batch})


def _at(values: Floats, places: Codes) -> pl.Series:
    held = (places >= 0) & (places < len(values))
    return pl.Series(np.where(held, values.take(places, mode="clip"), np.nan), nan_to_null=True)


def write_rows(batches: Iterator[pl.DataFrame], file: Path) -> None:
    """CSV or Parquet, by the file's suffix."""
    first = next(batches)
    with file.open("wb") as content:
        if file.suffix.lower() == ".csv":
            for batch in chain([first], batches):
                content.write(batch.write_csv(include_header=batch is first).encode())
            return
        from pyarrow.parquet import ParquetWriter

        # Prices seldom repeat, so building a dictionary of them is time lost.
        with ParquetWriter(content, first.to_arrow().schema, use_dictionary=False) as writer:
            for batch in chain([first], batches):
                writer.write_table(batch.to_arrow())
