"""Run by the peer's own Python: its verdicts, with its defaults, on each book in the request."""

import json
import sys
from typing import Any

import polars as pl
from insurance_fairness import FairnessAudit, detect_proxies


def verdicts(path: str, attribute: str, factors: list[str], outcome: str) -> dict[str, Any]:
    book = pl.read_parquet(path)
    proxies = detect_proxies(book, attribute, factors, exposure_col="exposure", catboost_iterations=100)
    if book[attribute].dtype.is_float():  # it would take each value of a share as a group
        book = book.with_columns(pl.col(attribute).qcut(5).cast(pl.String))
    report = FairnessAudit(
        None, book, [attribute], "price", outcome, "exposure", run_proxy_detection=False
    ).run()
    found = report.results[attribute]
    return {
        "overall": report.overall_rag,
        "calibration": found.calibration.rag,
        "parity": found.demographic_parity.rag,
        "factors": proxies.flagged_factors,
    }


if __name__ == "__main__":
    print(json.dumps([verdicts(**book) for book in json.load(sys.stdin)]))
