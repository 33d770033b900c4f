"""The least change against the pick of release 0.1, at equal gaps, over several draws of the motor book."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl

from benchmarks.equal_gaps import FRESH, FRESH_SEED, MOTOR, Motor, matched
from fairaudit.stats.arrays import Floats
from sample_data.challenger import features
from sample_data.motor import motor_book

SEEDS = range(1, 9)  # the first gives the sample
HEADER = [
    "The pick of release 0.1",
    "Measure",
    "It loses",
    "Least change loses",
    "Ratio",
    "Range of the ratio",
]
FORMS = ("As its pack prices each book", "As it is exported, on new policies")


def _picks(checkout: Path, book: pl.DataFrame, fresh: pl.DataFrame) -> list[Floats]:
    """That release's pick for `book`, and what its export of the pick quotes for `fresh`."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)

        def command(*words: object) -> None:
            line = [sys.executable, "-m", "fairaudit", *map(str, words)]
            place = {"PYTHONPATH": str(checkout.resolve())}
            subprocess.run(line, cwd=folder, env=os.environ | place, check=True, capture_output=True)

        for name in ("configs", "sample_data"):
            shutil.copytree(checkout / name, folder / name, ignore=shutil.ignore_patterns("*.py"))
        challenger = lightgbm.Booster(model_file=folder / "sample_data/motor_challenger.txt")
        for frame, path in ((book, "sample_data/motor.parquet"), (fresh, "fresh.parquet")):
            cost = pl.Series(challenger.predict(features(frame))).round(2)
            frame.with_columns(challenger_cost=cost).write_parquet(folder / path)
        command("run", MOTOR, "--out", "pack", "--no-pdf", "--export", "export", "--prices", "own.parquet")
        command("apply", "export", "fresh.parquet", "--out", "new.parquet")
        return [pl.read_parquet(folder / f"{name}.parquet")["selected"].to_numpy() for name in ("own", "new")]


def _losses(root: Path, checkout: Path, seed: int) -> list[list[tuple[float, float]]]:
    """Each form x the pick and the least change x the Gini lost and the divergence."""
    frames = motor_book(seed=seed), motor_book(FRESH, FRESH_SEED + seed - 1)
    motor, (own, new) = Motor.made_on(root, *frames, "outcomes", "proxies"), _picks(checkout, *frames)
    own, new = own[motor.sample.book.portfolio.source_row], new[motor.fresh.book.portfolio.source_row]
    least = matched(motor.sample.book, motor.audit, motor.sample.gaps(own)).price
    return [
        [motor.sample.lost(own), motor.sample.lost(least)],
        [motor.fresh.lost(new), motor.fresh.lost(motor.least_like(new))],
    ]


def earlier_rows(root: Path, checkout: Path) -> Iterator[list[str]]:
    losses = np.array([_losses(root, checkout, seed) for seed in SEEDS])
    for form, name in enumerate(FORMS):
        for measure, (label, style) in enumerate({"Gini": ".4f", "Divergence": ".2%"}.items()):
            pick, least = losses[:, form, :, measure].T
            means, ratios = (format(each.mean(), style) for each in (pick, least)), least / pick
            spread = f"{ratios.min():.0%} to {ratios.max():.0%}"
            yield [name, label, *means, f"{least.mean() / pick.mean():.0%}", spread]
