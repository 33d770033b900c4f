"""Our front against the peer's, on all three objectives. Nothing here is timed.

python -m benchmarks.speed.front [--peer-python PYTHON]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from pymoo.indicators.hv import HV

from benchmarks.peer import add_peer_option, peer_python, run_peer
from benchmarks.speed.books import FACTORS, make_book, write_spec
from fairaudit.audit import run_audit
from fairaudit.spec.loader import load_spec
from fairaudit.stats.ranks import gini

PEER_WORK = Path(__file__).with_name("peer_work.py")
TOLERANCE = 0.05  # both tools' default
# Each candidate: the stored price that it starts from, and its log loading for men.
LOADED = {"aware": ("current", 0.2), "tempered": ("milder", 0.08), "offset": ("current", -0.12)}
LOADED |= {"unaware": ("current", 0.0), "plain": ("blind", 0.0)}


def flipped_book(folder: Path, policies: int, seed: int = 1) -> Path:
    """Five prices at one total, each with its price for the other sex. The loadings vary by policy."""
    book = make_book(policies, seed=seed)
    side = ((pl.col("sex") == "M") - 0.5) * (0.4 + 1.2 * pl.col("f2") / 100)
    for name, (start, loading) in LOADED.items():
        own, other = (pl.col(start) * (sign * loading * side).exp() for sign in (1, -1))
        scale = pl.col("exposure").dot("current") / pl.col("exposure").dot(own)
        book = book.with_columns((own * scale).alias(name), (other * scale).alias(f"{name}_flipped"))
    book.write_parquet(path := folder / f"flipped{policies}_{seed}.parquet")
    return path


def our_front(book: Path) -> np.ndarray:
    models = {name: {"column": name, "flipped": {"sex": f"{name}_flipped"}} for name in LOADED}
    spec = load_spec(write_spec(book, models=models, pareto={"candidates": list(LOADED)}))
    front = run_audit(spec, only=["pareto"]).result.tables["pareto"]
    return front.select(f"weight_{name}" for name in LOADED).to_numpy()


def peers_front(book: Path, peer: Path) -> np.ndarray:
    request = {"work": "front", "book": str(book), "factors": FACTORS, "candidates": list(LOADED)}
    return np.array(run_peer(peer, PEER_WORK, request, book.parent)["weights"])


def hypervolumes(book: pl.DataFrame, *fronts: np.ndarray) -> list[float]:
    """The fronts scored alike, each objective scaled to their joint range, from a point 10% beyond it."""
    prices, flipped = (book.select(name + end for name in LOADED).to_numpy() for end in ("", "_flipped"))
    exposure, amount = book["exposure"].to_numpy(), book["amount"].to_numpy()
    male = (book["sex"] == "M").to_numpy()

    def costs(weights: np.ndarray) -> tuple[float, ...]:
        price = prices @ weights
        means = [np.average(price[side], weights=exposure[side]) for side in (male, ~male)]
        moved = np.average(abs(np.log(flipped @ weights / price)) > TOLERANCE, weights=exposure)
        return -gini(price, exposure, amount), 1 - min(means) / max(means), moved

    scored = [np.array([costs(weights) for weights in front]) for front in fronts]
    best, spread = np.vstack(scored).min(axis=0), np.ptp(np.vstack(scored), axis=0)
    return [float(HV(ref_point=np.full(3, 1.1))((front - best) / spread)) for front in scored]


def compare_fronts(folder: Path, peer: Path, policies: int = 50_000) -> list[float]:
    """Our hypervolume, and the peer's."""
    book = flipped_book(folder, policies)
    return hypervolumes(pl.read_parquet(book), our_front(book), peers_front(book, peer))


if __name__ == "__main__":
    add_peer_option(parser := argparse.ArgumentParser(description=__doc__))
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = compare_fronts(Path(scratch), peer_python(parser.parse_args().peer_python))
    print(f"Hypervolume {ours:.4f}; the peer's {theirs:.4f}; ratio {ours / theirs:.4f}")
