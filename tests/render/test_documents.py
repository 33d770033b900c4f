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
SAMPLES = ("motor", "home", "street")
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
    rendered = MarkdownIt().enable("table").render(markdown(pack))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", rendered)).split())


def markdown(pack):
    return (pack / "evidence.md").read_text(encoding="utf-8")


def sections(pack):
    """The Markdown under each main heading, on one line."""
    parts = (part.partition("\n") for part in markdown(pack).split("\n## ")[1:])
    return {heading: " ".join(text.replace("\n>", "\n").split()) for heading, _, text in parts}


def words_on_page_one(pack):
    summary = re.sub(r"!\[.*?\]\(.*?\)", "", sections(pack)["Summary"])
    return len([word for word in summary.split() if re.search(r"\w", word)])


def assert_one_page_and_one_chart(pack):
    assert sections(pack)["Summary"].count("](figures/") == 1
    _, first, second, *_ = pages(pack)
    assert "Not tested:" in first and "2. Who pays more?" not in first
    assert "2. Who pays more?" in second[:120]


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
    return {n: fairaudit.run(ROOT / f"configs/{n}.yaml", out=folder / n) for n in SAMPLES}


def test_the_list_of_forbidden_claims_catches_them():
    assert len(claims_made("The price is compliant and lawful. EP25/2 requires this. Prices are fair.")) == 4


def test_no_template_or_sample_pack_makes_a_forbidden_claim(samples):
    for run in samples.values():
        assert claims_made(words(run.pack)) == []
        assert claims_made(" ".join(pages(run.pack))) == []
    for template in (ROOT / "templates").rglob("*.*"):  # also the sentences that these packs do not reach
        assert claims_made(template.read_text(encoding="utf-8")) == [], template.name


@pytest.mark.parametrize("name", SAMPLES)
def test_page_one_has_300_words_and_one_chart_on_one_page(samples, name):
    assert_one_page_and_one_chart(samples[name].pack)
    assert words_on_page_one(samples[name].pack) <= 300


@pytest.fixture(scope="module")
def ten_attributes(tmp_path_factory):
    book, rng = small_book(), np.random.default_rng(1)
    names = [f"attribute_{k}" for k in range(9)]
    book = book.with_columns(**{n: np.where(rng.random(3000) < 0.8, book["sex"], "F") for n in names})
    spec = small_spec(protected={name: {} for name in ["sex", *names]}, renewal={"tenure": "tenure"})
    run = fairaudit.run(spec, book, tmp_path_factory.mktemp("ten") / "pack")
    assert run.findings.filter(check="price_gap", status="red").height == 10
    return run.pack


def test_page_one_holds_ten_attributes(ten_attributes):
    assert_one_page_and_one_chart(ten_attributes)


def test_page_one_has_300_words_with_ten_attributes(ten_attributes):
    assert words_on_page_one(ten_attributes) <= 300


def test_the_body_gives_page_ones_figure_and_no_other_for_the_same_gap(samples):
    run = samples["motor"]
    said = sections(run.pack)
    charged, modelled = (
        f"£{run.tables[name].filter(group='M')['price_gap'].item():.0f}"
        for name in ("premium_groups", "groups")
    )
    assert f"Men pay **{charged}** a year more than women" in said["Summary"]
    assert f"Men pay {charged} a year more than women" in said["Who pays more?"]
    assert f"Of the gap of +{charged} for men" in said["Where does it come from?"]
    assert modelled not in said["Who pays more?"] + said["Where does it come from?"]


def test_the_motor_pack_is_short_and_keeps_the_working_for_the_validator(samples):
    text, said = pages(samples["motor"].pack), sections(samples["motor"].pack)
    assert next(k for k, page in enumerate(text) if "working definitions" in page) <= 15
    assert len(text) <= 21
    body = " ".join(part for heading, part in said.items() if not heading.startswith("Appendix"))
    for term in ("TOPSIS", "Lipschitz", "Duality gap", " UF ", " PD ", "Transport"):
        assert term in said["Appendix D. For the validator"] and term not in body


@pytest.mark.parametrize("name", SAMPLES)
def test_each_question_opens_with_its_answer_in_peoples_words(samples, name):
    run = samples[name]
    body = {heading: part for heading, part in sections(run.pack).items() if heading.endswith("?")}
    assert len(body) >= 8
    assert re.findall(r"(?m)^## .*\?\n\n(?!\*\*|>).*", markdown(run.pack)) == []  # a status, or a box
    drawn = " ".join(
        text
        for svg in (run.pack / "figures").iterdir()
        for text in ElementTree.parse(svg).getroot().itertext()
    )
    text = re.sub(r"(tables|figures)/\S+", "", " ".join(body.values()) + drawn)
    assert re.findall(r"\w+_\w+|“[MF]”|\bQ\d \(", text) == []


@pytest.mark.parametrize("name", SAMPLES)
def test_each_table_that_the_pack_points_to_is_there(samples, name):
    pack = samples[name].pack
    named = set(re.findall(r"tables/\w+\.csv", markdown(pack)))
    assert len(named) > 10 and [file for file in named if not (pack / file).is_file()] == []


def test_a_premium_that_is_a_multiple_of_the_model_is_counted_once(samples):
    motor, home = (samples[name].findings.filter(check="price_gap", status="red") for name in SAMPLES[:2])
    assert motor.select("subject", "same_as").rows() == [
        ("current", "charged_premium"),
        ("charged_premium", None),
    ]
    assert home["same_as"].is_null().all()  # its premium has a loading of its own
    assert markdown(samples["motor"].pack).count("Price gap, by Area ethnicity") == 1


def test_no_gap_at_equal_expected_cost_is_not_read_as_risk(samples):
    said = sections(samples["motor"].pack)
    assert "does not show that a gap is risk" in said["Is any group loaded beyond its expected cost?"]
    assert "expected cost" not in said["Who pays more?"] + said["Do the claims bear it out?"]


def test_no_template_compares_a_figure_with_a_threshold():
    compared = re.compile(r"[<>]=? *(spec\.thresholds|limits)|(thresholds|limits)[\w.\[\]]* *[<>]")
    assert compared.search("row.value > spec.thresholds.price_gap.amber")
    files = (ROOT / "templates").rglob("*.j2")
    assert [file.name for file in files if compared.search(file.read_text(encoding="utf-8"))] == []


def test_the_pdf_is_a4_with_bookmarks_headers_and_numbered_figures(samples):
    pack = samples["motor"].pack
    reader, text = PdfReader(pack / "evidence.pdf"), pages(pack)
    assert [round(float(side)) for side in reader.pages[3].mediabox[2:]] == [595, 842]
    bookmarks = [item.title for item in reader.outline[1] if not isinstance(item, list)]
    headings = list(sections(pack))
    assert [re.sub(r"^\d+\. ", "", title) for title in bookmarks] == headings
    assert all("Private car tariff 2026" in page and "Example Insurance Ltd" in page for page in text)
    numbers = [int(n) for n in re.findall(r"Figure (\d+)\.", " ".join(text))]
    assert numbers == list(range(1, len(list((pack / "figures").iterdir()))))  # page one's has no number


def test_a_flagged_factor_has_its_chart_its_cost_and_its_justification_or_an_open_action(samples):
    records = sections(samples["motor"].pack)["Where does it come from?"].split("### The factor ")[1:]
    records = {record.split()[0]: record for record in records}
    assert set(records) == {"District", "Occupation", "Industry"}
    assert all("(figures/factor_" in record and "Dropping it" in record for record in records.values())
    assert re.search(r"Traffic density.*Owner: Head of Pricing. Review by: 30 June 2027", records["District"])
    assert "No justification is recorded" in records["Occupation"]


def test_a_factors_profile_is_the_tariffs_table_and_the_books_mix(samples):
    shown = samples["motor"].tables["factor_profiles"].filter(factor="occupation")
    tariff = pl.read_csv(ROOT / "sample_data/motor_tariff.csv").filter(factor="occupation")
    men = (pl.col("exposure") * (pl.col("gender") == "M")).sum() / pl.col("exposure").sum()
    book = pl.read_parquet(ROOT / "sample_data/motor.parquet")
    book = book.group_by(level=pl.col("occupation").cast(pl.String)).agg(men=men)
    rows = shown.join(tariff, on="level").join(book, on="level")
    assert rows.height == book.height
    assert rows["relativity"].to_list() == pytest.approx(rows["relativity_right"].to_list())
    assert rows["mix"].to_list() == pytest.approx(rows["men"].to_list(), abs=0.0051)


def test_a_factors_profile_gives_no_small_cell_away():
    book = small_book().with_row_index()
    trade = pl.when(pl.col("index") < 3).then(pl.lit("rare")).otherwise(pl.format("t{}", "trade"))
    lone = (pl.col("sex") == "M") & pl.col("index").is_between(100, 200) | (pl.col("index") == 3)
    book = book.with_columns(trade=pl.when(lone).then(pl.lit("lopsided")).otherwise(trade))
    shown = fairaudit.run(small_spec(), book, only=["correction"]).tables["factor_profiles"]
    mixes = dict(shown.select("level", "mix").rows())
    assert set(mixes) == {"t0", "t1", "lopsided"} and mixes["lopsided"] is None
    assert (shown["policies"] % 10 == 0).all()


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
    assert len(set(AWKWARD) & drawn) >= 5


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
    assert re.search(f"Men pay £\\d+ {said} women", words(pack))


@pytest.mark.parametrize("only", ["outcomes", "proxies", "sensitivity", "correction", "renewal"])
def test_a_stage_that_did_not_run_is_reported_as_not_tested(tmp_path, only):
    spec = small_spec(renewal={"tenure": "tenure"})
    text = words(fairaudit.run(spec, small_book(), tmp_path / "pack", only=[only], pdf=False).pack)
    skipped = "The chosen trade-off" if only == "correction" else "What would a fairer price cost?"
    assert f"{skipped} ◊ Not tested This run was limited to other stages" in text


def test_without_claims_the_map_names_the_missing_input(tmp_path):
    spec = small_spec({"claim_amount": None})
    text = words(fairaudit.run(spec, small_book(), tmp_path / "pack", pdf=False).pack)
    assert "Actual against expected claims by group. Not tested. There are no claims" in text
    assert "Raw price gap. See “Who pays more?”" in text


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
    assert "2. Who pays more?" in text[2]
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
