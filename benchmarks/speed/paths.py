"""Every other way through the product, on a small book and a large one. These have no target."""

from collections.abc import Callable, Iterator
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import polars as pl
import skops.io
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.linear_model import PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.speed.books import CANDIDATES, FACTORS, make_book, saved_book, write_spec
from benchmarks.speed.timing import Timing, command, pack_of, run

SIZES = (50_000, 500_000)
DATA = Path(__file__).resolve().parents[3] / "shared/data/books"
LABELS, NUMBERS = FACTORS[1::2], FACTORS[::2]


def _models(folder: Path) -> dict[str, dict[str, str]]:
    """A model of about 100 trees in each format, a linear pipeline and a rating table."""
    book = make_book(100_000, seed=2)
    table, price = book.select(FACTORS).to_pandas(), book["current"].to_numpy()
    lightgbm.LGBMRegressor(objective="poisson", verbosity=-1).fit(table, price).booster_.save_model(
        folder / "m.txt"
    )
    xgboost.XGBRegressor(objective="count:poisson", enable_categorical=True).fit(table, price).save_model(
        folder / "m.json"
    )
    cat = catboost.CatBoostRegressor(100, loss_function="Poisson", verbose=0, allow_writing_files=False)
    cat.fit(table, price, cat_features=LABELS).save_model(str(folder / "m.cbm"))
    columns = make_column_transformer((OneHotEncoder(), LABELS), (StandardScaler(), NUMBERS))
    skops.io.dump(
        make_pipeline(columns, PoissonRegressor(max_iter=500)).fit(table, price), folder / "m.skops"
    )
    means = [
        book.group_by(level=pl.col(f).cast(pl.String)).agg(
            factor=pl.lit(f), relativity=pl.mean("current") / price.mean()
        )
        for f in LABELS
    ]
    base = pl.DataFrame(
        {"level": [None], "factor": "base", "relativity": np.mean(price)}, schema=means[0].schema
    )
    pl.concat([base, *means]).write_csv(folder / "m.csv")
    files = {
        "lightgbm": "m.txt",
        "xgboost": "m.json",
        "catboost": "m.cbm",
        "sklearn": "m.skops",
        "rating_table": "m.csv",
    }
    return {kind: {kind: name} for kind, name in files.items()} | {
        "fit: gbm": {"fit": "gbm"},
        "fit: glm": {"fit": "glm"},
    }


def _variants(folder: Path, size: int, models: dict[str, dict[str, str]]) -> Iterator[tuple[str, Timing]]:
    book = saved_book(folder, size)
    spec, export, frame = write_spec(book, "_all", pareto={}), folder / f"export{size}", pl.read_parquet(book)
    yield "`run`, with the default candidates", run(spec)
    yield "`run --no-pdf`", run(spec, "--no-pdf")
    yield "`run --prices --export`", run(spec, "--prices", folder / "prices.parquet", "--export", export)
    pack = pack_of(spec)
    commands = {
        "init": ["init", book, "--out", folder / f"draft{size}.yaml"],
        "check": ["check", spec],
        "verify": ["verify", pack],
        "verify --recompute": ["verify", pack, "--recompute"],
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
        yield f"Model: `{kind}`", run(write_spec(book, "_model", models=listed))
    yield "60 factors", run(write_spec(saved_book(folder, size, factors=60), factors=60))
    yield "A factor with 50,000 levels", run(write_spec(saved_book(folder, size, widest=50_000)))
    yield "Five attributes", run(write_spec(book, "_five", attributes=5))
    shortfall = {"principle": {"measure": "es", "alpha": 0.95, "loading": 0.1}}
    yield (
        "Expected shortfall, with the barycentre",
        run(write_spec(book, "_es", attributes=2, sensitivity=shortfall)),
    )
    yield "12 candidates", run(write_spec(saved_book(folder, size, prices=12), prices=12))


def by_size(folder: Path) -> dict[str, list[Timing]]:
    models, rows = _models(folder), {}
    for size in SIZES:
        for name, timing in _variants(folder, size, models):
            print(f"{name}, {size:,}: {timing}", flush=True)
            rows.setdefault(name, []).append(timing)
    return rows


def single(folder: Path) -> Iterator[tuple[str, Timing]]:
    yield "`schema`", command("schema", repeats=5)
    yield "`demo`", command("demo", folder / "demo")
    empty = {"NUMBA_CACHE_DIR": str(folder / "numba"), "MPLCONFIGDIR": str(folder / "fonts")}
    yield "The first run after install, 50,000 policies", run(write_spec(saved_book(folder, 50_000)), **empty)
    for name, size in (("beMTPL97", "163,212"), ("freMTPL2freq_2017", "678,013")):
        if (DATA / f"{name}.parquet").exists():
            command("init", DATA / f"{name}.parquet", "--out", spec := folder / f"{name}.yaml")
            yield f"{name} ({size} policies), from `init`", run(spec)
