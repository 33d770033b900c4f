"""The rendered pack: its wording, its escaping, its layout and a firm's own templates."""

import html
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt
from pypdf import PdfReader

import fairaudit
from benchmarks.speed.books import make_book, write_spec
from fairaudit.errors import InputError, MachineError
from fairaudit.render import formats

ROOT = Path(__file__).parents[2]
QUICK = {"population": 12, "generations": 5}
AWKWARD = ["A|B", "<b>bold</b>", "$x$", "=1+1", "{{ x }}", "Ŵyn Łódź", "*a* _b_ [c](d)", "1. `e` \\ &amp;"]
NEVER = [
    r"\b(non-?)?complian(t|ce)\b",
    r"\b(un)?lawful\b",
    r"\bapproved\b",
    r"\bdiscriminatory\b",
    r"free (of|from) discrimination",
    r"\battest",
    r"regulatory return",
    r"(EP25/2|TR24/2|Consumer Duty)[^.]*\b(requir|prescri|mandat)",
    r"EP25/2[^.]*protected",
    r"(FCA|regulator)'s threshold",
    r"\breplicat",
    r"\b(is|are) fair\b",
    r"Citizens Advice|SS1/23|\bTAS\b",
    r"no less \w+ alternative",
]


def claims_made(text):
    return [found.group() for pattern in NEVER if (found := re.search(pattern, text, re.IGNORECASE))]


def pages(pack):
    return [" ".join(page.extract_text().split()) for page in PdfReader(pack / "evidence.pdf").pages]


def words(pack):
    """What a reader of the Markdown sees."""
    rendered = MarkdownIt().enable("table").render((pack / "evidence.md").read_text(encoding="utf-8"))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", rendered)).split())


def small_book(rows=3000, loading=0.3):
    rng = np.random.default_rng(5)
    male = rng.random(rows) < 0.5
    trade = np.where(rng.random(rows) < 0.8, male, ~male)
    size = rng.integers(0, 5, rows)
    price = 300 * np.exp(loading * trade + 0.1 * size)
    amount = rng.poisson(price / 1500) * rng.gamma(2, 750, rows)
    sex, tenure = np.where(male, "M", "F"), rng.integers(0, 4, rows)
    return pl.DataFrame(dict(sex=sex, trade=trade * 1, size=size, price=price, amount=amount, tenure=tenure))


def small_spec(portfolio=None, **more):
    return {
        "as_of": "2026-12-31",
        "portfolio": {"factors": ["trade", "size"], "claim_amount": "amount"} | (portfolio or {}),
        "protected": {"sex": {"reference": "F"}},
        "models": {"current": {"column": "price"}},
        "pareto": QUICK,
    } | more


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    return {n: fairaudit.run(ROOT / f"configs/{n}.yaml", out=folder / n) for n in ("motor", "home")}


def test_the_list_of_forbidden_claims_catches_them():
    assert len(claims_made("The price is compliant and lawful. EP25/2 requires this. Prices are fair.")) == 4


def test_no_template_or_sample_pack_makes_a_forbidden_claim(samples):
    for run in samples.values():
        assert claims_made(words(run.pack)) == []
        assert claims_made(" ".join(pages(run.pack))) == []
    for template in (ROOT / "templates").rglob("*.*"):  # also the sentences that these packs do not reach
        assert claims_made(template.read_text(encoding="utf-8")) == [], template.name


def test_page_one_says_who_pays_why_how_sure_the_cost_and_the_decisions(samples):
    run = samples["motor"]
    cover, first, second, *_ = pages(run.pack)
    men = run.tables["premium_groups"].row(by_predicate=pl.col("group") == "M", named=True)
    assert f"“M” pay £{men['price_gap']:.0f} a year more than “F”" in first
    for part in ("occupation", "district", "How sure we are", "fairer price would cost", "must be decided"):
        assert part in first
    assert "2. Scope" in second
    assert re.search(r"Summary 1 .*Scope 2 ", cover)


def test_the_pdf_is_a4_with_bookmarks_headers_and_numbered_figures(samples):
    pack = samples["motor"].pack
    reader, text = PdfReader(pack / "evidence.pdf"), pages(pack)
    assert [round(float(side)) for side in reader.pages[3].mediabox[2:]] == [595, 842]
    bookmarks = [item.title for item in reader.outline[1] if not isinstance(item, list)]
    headings = re.findall(r"(?m)^## (.*)", (pack / "evidence.md").read_text(encoding="utf-8"))
    assert [re.sub(r"^\d+\. ", "", title) for title in bookmarks] == headings
    assert all("Private car tariff 2026" in page and "Example Insurance Ltd" in page for page in text)
    numbers = [int(n) for n in re.findall(r"Figure (\d+)\.", " ".join(text))]
    assert numbers == list(range(1, len(list((pack / "figures").iterdir())) + 1))


def test_a_flagged_factor_has_its_justification_or_an_open_action(samples):
    text = words(samples["motor"].pack)
    district, occupation = (text.split(f" {name} Attribute Status")[1] for name in ("district", "occupation"))
    assert re.match(r".*?Traffic density.*?Owner: Head of Pricing. Review by: 30 June 2027", district)
    assert "No justification is recorded" in occupation.split("Attribute Status")[0]
    assert "Justify, change or remove the factor occupation" in text


def test_the_data_section_names_the_file_and_the_areas(samples):
    text = words(samples["motor"].pack)
    assert "The book is motor.parquet." in text
    assert "each of the 1,500 areas" in text


def test_the_html_is_one_file_that_a_browser_shows_whole(samples, tmp_path):
    page = shutil.copy(samples["home"].pack / "evidence.html", tmp_path)
    source = Path(page).read_text(encoding="utf-8")
    assert {link[:5] for link in re.findall(r'src="([^"]*)', source)} == {"data:"}
    assert {link[0] for link in re.findall(r'href="([^"]*)', source)} == {"#"}
    assert set(re.findall(r'href="#([^"]*)', source)) <= set(re.findall(r'id="([^"]*)', source))
    if not (browser := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile, printed = (
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--print-to-pdf={tmp_path / 'evidence.pdf'}",
    )
    command = [
        browser,
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        *quiet,
        *root,
        profile,
        printed,
        page,
    ]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    shown = " ".join(pages(tmp_path))
    assert "Years of tenure" in shown  # an axis label, so the charts were drawn
    assert "Accountable senior manager" in shown


def test_users_text_stays_text_in_every_format(tmp_path):
    book = small_book().with_columns(sex=pl.Series(AWKWARD).gather(np.arange(3000) % len(AWKWARD)))
    book = book.rename({"trade": "<i>|$t$"})
    title = "<script>alert(1)</script> {{ 7 * 7 }} | # Ŵ"
    spec = small_spec(
        {"factors": ["<i>|$t$", "size"]}, title=title, protected={"sex": {}}, firm='"A" & </style>'
    )
    pack = fairaudit.run(spec, book, tmp_path / "pack").pack
    page = (pack / "evidence.html").read_text(encoding="utf-8")
    assert not re.search(r"<(b|i|script)>", page) and page.count("</style>") == 1
    for text in (words(pack), html.unescape(page), " ".join(pages(pack))):
        assert [name for name in [*AWKWARD, "<i>|$t$", "{{ 7 * 7 }}"] if name not in text] == []
    drawn = {
        text for svg in (pack / "figures").iterdir() for text in ElementTree.parse(svg).getroot().itertext()
    }
    assert len(set(AWKWARD) & drawn) >= 6


def test_long_names_stay_inside_the_page(tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    sex, trade = "policyholder_gender_as_declared_at_quote", "main_driver_occupation_group_at_inception_v2"
    book = small_book().with_columns(
        sex=pl.format("{}: declared by the main policyholder when the quote was taken", "sex"),
        faith=pl.format("Religion_or_belief_group_{}", pl.int_range(pl.len()) % 3),
        premium=pl.col("price") * 140,
    )
    spec = small_spec(
        {"factors": [trade, "size"], "premium": "premium"},
        protected={sex: {}, "faith": {}},
        renewal={"tenure": "tenure"},
    )
    pack = fairaudit.run(spec, book.rename({"sex": sex, "trade": trade}), tmp_path / "pack").pack
    boxes = subprocess.check_output(["pdftotext", "-bbox", pack / "evidence.pdf", "-"], text=True)
    assert max(map(float, re.findall(r'xMax="([\d.]+)"', boxes))) < 595 - 45  # the margin is 51 points


@pytest.mark.parametrize(("loading", "said"), [(0.3, "a year more than"), (-0.3, "a year less than")])
def test_sentences_follow_the_sign_of_the_gap(tmp_path, loading, said):
    pack = fairaudit.run(small_spec(), small_book(loading=loading), tmp_path / "pack", pdf=False).pack
    assert re.search(f"“M” pay £\\d+ {said} “F”", words(pack))


@pytest.mark.parametrize("only", ["outcomes", "proxies", "sensitivity", "correction", "renewal"])
def test_a_stage_that_did_not_run_is_reported_as_not_tested(tmp_path, only):
    spec = small_spec(renewal={"tenure": "tenure"})
    text = words(fairaudit.run(spec, small_book(), tmp_path / "pack", only=[only], pdf=False).pack)
    assert "The chosen trade-off ◊ Not tested This run was limited to other stages" in text


def test_without_claims_the_map_names_the_missing_input(tmp_path):
    spec = small_spec({"claim_amount": None})
    text = words(fairaudit.run(spec, small_book(), tmp_path / "pack", pdf=False).pack)
    assert "Actual against expected claims by group. Not tested. There are no claims" in text
    assert "Raw price gap. See “Outcomes”" in text


def test_sixty_factors_and_five_attributes_keep_the_body_under_forty_pages(tmp_path):
    book = make_book(6000, 60)
    # The worst case for length: nearly every factor is flagged, and so has a record.
    book = book.with_columns((pl.col(f"f{j}") + 500 * (pl.col("sex") == "M")) for j in range(2, 60, 2))
    book = book.with_columns(pl.format("{}{}", f"f{j}", "disability").alias(f"f{j}") for j in range(3, 60, 2))
    book.write_parquet(tmp_path / "wide.parquet")
    spec = write_spec(tmp_path / "wide.parquet", factors=60, attributes=5, pareto=QUICK)
    run = fairaudit.run(spec, out=tmp_path / "pack")
    assert run.tables["proxies"].filter(pl.col("status").is_in(["red", "amber"]))["factor"].n_unique() > 50
    text = pages(run.pack)
    assert "2. Scope" in text[2]
    assert next(k for k, page in enumerate(text) if "working definitions" in page) < 40
    assert words(run.pack).count("No justification is recorded") > 50


def test_a_firm_sets_its_logo_colours_templates_and_citations(tmp_path):
    (tmp_path / "own/sections").mkdir(parents=True)
    own = '%% include "default/sections/signoff.md.j2"\n\nCountersigned for {{ spec.firm }}.\n'
    (tmp_path / "own/sections/signoff.md.j2").write_text(own)
    register = (ROOT / "templates/citations.yaml").read_text(encoding="utf-8")
    (tmp_path / "own/citations.yaml").write_text(
        register.replace("2027-01-02", "2028-03-04"), encoding="utf-8"
    )
    (tmp_path / "logo.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    report = {"templates": str(tmp_path / "own"), "logo": str(tmp_path / "logo.svg"), "colour": "#123456"}
    spec = small_spec(report=report, firm="A|B")
    pack = fairaudit.run(spec, small_book(), tmp_path / "pack", only=["outcomes"], pdf=False).pack
    page = (pack / "evidence.html").read_text(encoding="utf-8")
    for part in ("Challenge log", "Countersigned for A|B.", "4 March 2028", "#123456", 'class="logo"'):
        assert part in page
    assert "#123456" in (pack / "figures/price_gaps.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("line", ["{{ spec.__class__.__mro__ }}", "{{ no_such_name }}", "{% if %}"])
def test_a_firms_template_is_sandboxed_and_its_faults_name_the_line(tmp_path, line):
    (tmp_path / "own/sections").mkdir(parents=True)
    (tmp_path / "own/sections/scope.md.j2").write_text(f"## Scope\n{line}\n")
    spec = small_spec(report={"templates": str(tmp_path / "own")})
    with pytest.raises(InputError, match=r"scope\.md\.j2:2"):
        fairaudit.run(spec, small_book(), tmp_path / "pack", only=["outcomes"], pdf=False)
    assert not (tmp_path / "pack").exists()


def test_a_link_to_anything_outside_the_pack_is_refused_and_not_fetched(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / "own").mkdir()
        (tmp_path / "own/evidence.md.j2").write_text(
            f"## A\n\n![a](http://127.0.0.1:{server.getsockname()[1]}/a.png)"
        )
        spec = small_spec(report={"templates": str(tmp_path / "own")})
        with pytest.raises(InputError, match="outside the pack"):
            fairaudit.run(spec, small_book(), tmp_path / "pack", only=["outcomes"])
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_missing_system_library_names_the_fix(tmp_path, monkeypatch):
    (tmp_path / "weasyprint.py").write_text("raise OSError('cannot load library libpango-1.0-0')")
    monkeypatch.syspath_prepend(tmp_path)
    steps = []
    with pytest.raises(MachineError, match="apt-get install libpango") as refusal:
        fairaudit.run(small_spec(), small_book(), tmp_path / "pack", on_step=steps.append)
    assert steps == ["start"] and not (tmp_path / "pack").exists()
    assert re.search("conda create .*", str(refusal.value)).group() in (ROOT / "README.md").read_text("utf-8")


def test_figures_are_rounded_without_a_negative_zero():
    assert [formats.gap(r) for r in (1.0754, 0.99999, 0.88, None)] == [
        "+7.5%",
        "0.0%",
        "\u221212.0%",
        "\u2013",
    ]
    amounts = [formats.money(v, "GBP") for v in (9.996, 3.14, -1234.5, 2.5e6)]
    assert amounts == ["£10", "£3.14", "\u2212£1,234", "£2.5m"]
    assert formats.listing("abc") == "a, b and c"
