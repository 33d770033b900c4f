"""Every other way through the product, on a small book and a large one. These have no target."""

from collections.abc import Callable, Iterator
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import xlsxwriter

from benchmarks.geography import FILES
from benchmarks.speed.books import (
    CANDIDATES,
    FACTORS,
    full_spec,
    make_book,
    saved_book,
    write_spec,
    write_stack,
)
from benchmarks.speed.timing import Timing, command, pack_of, run
from fairaudit.spec.paths import map_paths
from fairaudit.spec.schema import GeographySpec

SIZES = (50_000, 500_000)
DATA = Path(__file__).resolve().parents[3] / "shared/data/books"
LABELS = FACTORS[1::2]


def _models(folder: Path) -> dict[str, dict[str, str]]:
    """A model of 100 trees, and a rating workbook."""
    book = make_book(100_000, seed=2)
    table, price = book.select(FACTORS).to_pandas(), book["current"].to_numpy()
    lightgbm.LGBMRegressor(objective="poisson", verbosity=-1).fit(table, price).booster_.save_model(
        folder / "m.txt"
    )
    means = [
        book.group_by(level=pl.col(f).cast(pl.String)).agg(
            factor=pl.lit(f), relativity=pl.mean("current") / price.mean()
        )
        for f in LABELS
    ]
    with xlsxwriter.Workbook(folder / "m.xlsx") as workbook:
        workbook.add_worksheet("Base").write_row(0, 0, ["Base rate", np.mean(price)])
        for rows in means:
            rows.select("level", "relativity").write_excel(workbook, rows["factor"][0])
    return {
        "LightGBM": {"lightgbm": "m.txt"},
        "a workbook": {"rating_table": "m.xlsx"},
        "`fit: gbm`": {"fit": "gbm"},
    }


def _as_kept(folder: Path, size: int) -> Iterator[tuple[str, Timing]]:
    """Books as firms keep them."""
    yield "Three years, three perils and dated claims", run(write_stack(folder, size))
    frame = pl.read_parquet(saved_book(folder, size))
    stepped = frame.with_columns(costed=pl.col("current") + 40, optimised=pl.col("premium") * 1.02)
    stepped.write_parquet(path := folder / f"steps{size}.parquet")
    roles = {"price_steps": ["costed", "optimised"]}
    scenarios = {
        "drop": {"drop": ["f1"]},
        "half": {"shrink": {"f0": 0.5}},
        "cap": {"cap": {"f1": [0.9, 1.1]}},
    }
    yield (
        "Price steps and three scenarios",
        run(full_spec(path, roles=roles, scenarios=scenarios, attributes=1)),
    )
    frame.cast({pl.Categorical: pl.String}).write_delta(path := folder / f"table{size}.delta")
    yield "A Delta table", run(write_spec(path))
    if (files := DATA.parent / "geography").exists():
        postcodes = pl.read_parquet(files / FILES["lookup"], columns=["pcds"]).sample(size, seed=1)
        frame.hstack(postcodes).write_parquet(path := folder / f"postcodes{size}.parquet")
        named = map_paths(GeographySpec(**FILES), lambda name: files / name).model_dump(
            mode="json", exclude_unset=True
        )
        yield (
            "Three area shares, from postcodes",
            run(write_spec(path, geography=named | {"postcode": "pcds"})),
        )


def _variants(folder: Path, size: int, models: dict[str, dict[str, str]]) -> Iterator[tuple[str, Timing]]:
    book = saved_book(folder, size)
    spec, export, frame = write_spec(book, "_all", pareto={}), folder / f"export{size}", pl.read_parquet(book)
    yield "`run`", run(spec)
    yield "`run --prices --export`", run(spec, "--prices", folder / "prices.parquet", "--export", export)
    pack = pack_of(spec)
    commands = {
        "init": ["init", book, "--out", folder / f"draft{size}.yaml"],
        "check": ["check", spec],
        "verify": ["verify", pack],
        "compare": ["compare", pack, pack],
        "select": ["select", pack, "--weights", "0.6,0.2,0.2"],
        "apply": ["apply", export, book, "--out", folder / f"applied{size}.parquet"],
    }
    for name, arguments in commands.items():
        yield f"`{name}`", command(*arguments)
    writers: dict[str, Callable[[Path], object]] = {"csv": frame.write_csv, "xlsx": frame.write_excel}
    for suffix, write in writers.items():
        write(book.with_suffix(f".{suffix}"))
        yield f"A book in {suffix}", run(write_spec(book.with_suffix(f".{suffix}")))
    for kind, model in models.items():
        listed = {name: {"column": name} for name in CANDIDATES} | {"current": model}
        yield f"Model: {kind}", run(write_spec(book, "_model", models=listed))
    yield "60 factors", run(write_spec(saved_book(folder, size, factors=60), factors=60))
    yield "Five attributes", run(write_spec(book, "_five", attributes=5))
    yield from _as_kept(folder, size)


def by_size(folder: Path) -> dict[str, list[Timing]]:
    models, rows = _models(folder), {}
    for size in SIZES:
        for name, timing in _variants(folder, size, models):
            print(f"{name}, {size:,}: {timing}", flush=True)
            rows.setdefault(name, []).append(timing)
    return rows


def single(folder: Path) -> Iterator[tuple[str, Timing]]:
    yield "`schema`", command("schema", repeats=5)
    for name, size in (("beMTPL97", "163,212"), ("freMTPL2freq_2017", "678,013")):
        if (DATA / f"{name}.parquet").exists():
            command("init", DATA / f"{name}.parquet", "--out", spec := folder / f"{name}.yaml")
            yield f"{name} ({size} policies), from `init`", run(spec)
