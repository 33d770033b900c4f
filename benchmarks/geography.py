"""Times the geography join against a bare polars join: python benchmarks/geography.py [FOLDER]

FOLDER holds the files named below. The default is ../shared/data/geography beside the repository.

Both sides read a Parquet book and the lookup's two columns. The bare side then does one left join on
postcodes that are already spelt as ONS spells them. Ours takes them in mixed case and spacing, keeps the
row order, reads three shares' tables for Great Britain and the bridge, joins those and the local
authorities too, and counts the misses.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

from fairaudit.portfolio.geography import join_geography
from fairaudit.spec.loader import parse_spec

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "geography"
FILES = {
    "lookup": "ons_postcode_oa11_lsoa11_may22.parquet",
    "census": ["ts021_lsoa_nomis_query.csv", "scotland_uv201_ethnic_group_dz11.csv"],
    "bridge": "lookup_lsoa11_lsoa21_ltla22.parquet",
    "shares": {
        "muslim_share": {"table": "ts030_religion_lsoa21.csv", "groups": ["Muslim"]},
        "disabled_share": {
            "table": ["ts038_disability_lsoa21.csv", "scotland_disability_dz11.csv"],
            "groups": [
                "Disabled under the Equality Act",
                "Day-to-day activities limited a lot",
                "Day-to-day activities limited a little",
            ],
        },
    },
}


def time_join(folder: Path = FOLDER, policies: int = 1_000_000, repeats: int = 5) -> dict[str, float]:
    """The best seconds of each side, taken in turn, and their ratio."""
    lookup = folder / FILES["lookup"]
    spec = parse_spec(
        {
            "portfolio": {"id": "id", "factors": ["postcode"], "premium": "premium"},
            "geography": {"postcode": "postcode", **FILES},
        },
        folder,
    )
    drawn = pl.read_parquet(lookup, columns=["pcds"]).sample(policies, with_replacement=True, seed=1)
    book = drawn.with_row_index("id")
    postcode, style = pl.col("pcds"), pl.col("id") % 4
    messy = pl.coalesce(
        pl.when(style == 0).then(postcode.str.to_lowercase()),
        pl.when(style == 1).then(postcode.str.replace(" ", "")),
        pl.when(style == 2).then(" " + postcode.str.replace(" ", "  ")),
        postcode,
    )
    with tempfile.TemporaryDirectory() as scratch:
        clean_book, messy_book = Path(scratch, "clean.parquet"), Path(scratch, "messy.parquet")
        book.write_parquet(clean_book)
        book.select("id", postcode=messy).write_parquet(messy_book)

        def bare() -> None:
            areas = pl.read_parquet(lookup, columns=["pcds", "lsoa11cd"])
            pl.read_parquet(clean_book).join(areas, on="pcds", how="left")

        def ours() -> None:
            join_geography(pl.read_parquet(messy_book), spec)

        rounds = [(_seconds(bare), _seconds(ours)) for _ in range(repeats)]
    best_bare, best_ours = map(min, zip(*rounds, strict=True))
    return {"bare": best_bare, "ours": best_ours, "ratio": best_ours / best_bare}


def _seconds(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


if __name__ == "__main__":
    timings = time_join(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
    print("bare {bare:.2f} s, ours {ours:.2f} s, ratio {ratio:.2f} (target: at most 2.5)".format(**timings))
