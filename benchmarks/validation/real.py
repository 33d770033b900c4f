"""Real rating factors and attributes, on which a kind of book plants prices and claims of its own."""

from functools import cache
from pathlib import Path

import polars as pl
from numpy.random import Generator

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data" / "books"
BELGIAN, AUSTRALIAN = FOLDER / "beMTPL97.parquet", FOLDER / "ausprivauto0405.parquet"


@cache
def whole(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path)


def resample(rng: Generator, path: Path, rows: int) -> pl.DataFrame:
    """Drawn with replacement, so that the whole book is the population and gives each true value."""
    return whole(path)[rng.integers(whole(path).height, size=rows)]
