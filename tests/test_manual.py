"""The manual's links lead somewhere, and its worked example is what a run gives."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fairaudit

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def links(page):
    found = re.findall(r'\]\(([^)\s]+)\)|src="([^"]+)"', prose(page))
    return [link for link in map("".join, found) if "://" not in link]


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", prose(target))
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_link_resolves():
    every = [(page, link) for page in PAGES for link in links(page)]
    assert len(every) > 100
    assert [(page.name, link) for page, link in every if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    table = prose(PAGES[0]).partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in table] == []


def test_the_worked_example_is_what_a_run_gives():
    page, parts = prose(ROOT / "docs/methods.md"), []
    cells = r"(?m)^\| ([FM]) \| (\w+) \| (\d+) \| (\d+) \| £\d+ \| £([\d.]+) \|"
    for sex, job, policies, claims, price in re.findall(cells, page.replace(",", "")):
        count = np.diff(np.arange(int(policies) + 1) * int(claims) // int(policies))
        parts.append(pl.DataFrame({"count": count, "sex": sex, "job": job, "price": float(price)}))
    book = pl.concat(parts).with_columns(amount=2_000 * pl.col("count"), paid=1.4 * pl.col("price"))
    roles = {"id": "index", "claim_count": "count", "claim_amount": "amount", "premium": "paid"}
    spec = {
        "portfolio": {"factors": ["job"], **roles},
        "protected": {"sex": {"reference": "F"}},
        "models": {"current": {"column": "price"}},
    }
    found = fairaudit.run(spec, book.with_row_index(), only=["outcomes", "proxies", "sensitivity"]).findings
    found = {row["check"]: row for row in found.unique("check", keep="first").to_dicts()}
    stated = re.findall(r"(?m)\| `(\w+)` \|.*\| (Red|Amber|Green) \|$", page)
    assert len(stated) == 7
    assert [(check, found[check]["status"].title()) for check, _ in stated] == stated
    by_hand = {"price_gap": 1.345, "gap_beyond_claims": 0.734, "calibration": 0.828, "factor": 0.296}
    assert {check: found[check]["value"] for check in by_hand} == pytest.approx(by_hand, abs=1e-3)
    assert found["factor"]["money"] == pytest.approx(93.75)
    assert found["proxy_effect"]["money"] == pytest.approx(-15, abs=1)
