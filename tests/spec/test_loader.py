import copy
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fairaudit import limits
from fairaudit.errors import InputError
from fairaudit.spec.loader import dump_spec, input_files, load_spec, parse_spec

ROOT = Path(__file__).parents[2]
SHORTEST = """\
portfolio: {path: book.parquet, factors: [age, district]}
protected: {gender: {}}
models: {current: {column: price}}
"""
FULL = {
    "title": "No: a title # with marks",
    "as_of": "2026-12-31",
    "portfolio": {
        "path": "data/*.parquet",
        "id": "id",
        "exposure": "exposure",
        "claim_count": "claims",
        "claims": {"path": "../claims.csv", "amount": "paid"},
        "premium": "premium",
        "factors": ["age", "district", "2024"],
        "filter": "product = 'Motor'",
    },
    "protected": {"gender": {"reference": "null"}, "age": {"bands": [25, 65], "permitted": "Evidence."}},
    "models": {
        "current": {"column": "price", "flipped": {"gender": "other"}},
        "freq": {"lightgbm": "freq.txt", "predicts": "frequency"},
        "sev": {"fit": "glm", "predicts": "severity"},
        "cost": {"product": ["freq", "sev"]},
        "mix": {"blend": {"current": 0.6, "cost": 0.4}},
    },
    "thresholds": {"price_gap": {"amber": 1e-5}},
    "sensitivity": {"principle": {"measure": "distortion", "breaks": [0.9], "weights": [1, 2]}},
    "correction": {"priorities": {"gender": 1, "minority_share": 2}},
    "pareto": {"candidates": ["current", "kl_book"], "weights": {"accuracy": 1}},
    "renewal": {"tenure": "tenure", "new_business_tenure": None},
    "geography": {"lsoa": "area", "census": "ts021.csv", "deprivation": "imd.csv", "controls": ["district"]},
    "justifications": {"district": {"reason": "Traffic.", "review_by": "2027-06-30"}},
    "report": {"colour": "#123456"},
    "previous": "packs/old",
}


def changed(dotted, value):
    data = holder = copy.deepcopy(FULL)
    *parents, last = dotted.split(".")
    for key in parents:
        holder = holder[key]
    holder[last] = value
    return data


def loaded(folder, text):
    (folder / "book.parquet").touch()
    (folder / "spec.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_spec(folder / "spec.yaml")


def test_the_shortest_spec_loads_with_absolute_paths(tmp_path):
    spec = loaded(tmp_path, SHORTEST)
    assert spec.portfolio.path == tmp_path.resolve() / "book.parquet"
    assert spec.where("portfolio", "factors", 1).endswith("spec.yaml:1 (portfolio.factors)")


def test_a_dumped_spec_loads_to_an_equal_one_from_another_folder(tmp_path):
    spec, pack = (
        parse_spec(changed("protected.minority_share", {"cluster": None}), tmp_path),
        tmp_path / "pack",
    )
    pack.mkdir()
    text = dump_spec(spec, pack)
    (pack / "spec.yaml").write_text(text, encoding="utf-8")
    assert load_spec(pack / "spec.yaml", need_files=False) == spec
    assert str(tmp_path) not in text
    assert "generations: 200" in text


def test_every_problem_comes_at_once_in_line_order(tmp_path):
    text = """\
portfolio:
  path: bok.parquet
  factrs: [age, price]
  exposure_unit: day
protected: {gender: {bands: [65, 25]}}
models:
  current: {column: price}
  mix: {blend: {curent: 1}}
seed: many
"""
    with pytest.raises(InputError) as caught:
        loaded(tmp_path, text)
    found = [(int(p.place.split("yaml:")[1].split()[0]), p.remedy) for p in caught.value.problems]
    assert found == [
        (1, "Take it out of the factors."),
        (2, "Did you mean 'book.parquet'?"),
        (3, "Did you mean 'factors'?"),
        (4, "Did you mean 'days'?"),
        (5, "List each once, from low to high."),
        (8, "Did you mean 'current'?"),
        (9, "Write plain digits, such as 100."),
    ]


@pytest.mark.parametrize("written", ["no", "17:25", "007", "1", "true"])
def test_yaml_does_not_retype_a_level(tmp_path, written):
    spec = loaded(tmp_path, SHORTEST.replace("gender: {}", f"gender: {{reference: {written}}}"))
    assert spec.protected["gender"].reference == written


def test_short_forms(tmp_path):
    text = SHORTEST.replace("{gender: {}}", "\n  gender:\n  a: &a {marker: yes}\n  b: {<<: *a, reference: 2}")
    spec = loaded(tmp_path, "\ufeff" + (text + "thresholds:\njustifications:\n").replace("\n", "\r\n"))
    assert [each.marker for each in spec.protected.values()] == [False, True, True]
    assert (
        parse_spec(changed("protected.gender.reference", True), tmp_path).protected["gender"].reference
        == "true"
    )


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}x]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SHORTEST + "protected: {age: {}}", "given twice, here and on line 2"),
        (SHORTEST + "report:\n  colour: #123456", "in quotes"),
        (SHORTEST + "as_of: 2026-13-45", "not a date"),
        (SHORTEST + "exposure: years", "belongs under 'portfolio'"),
        (SHORTEST + "title: [a", "not valid YAML"),
        (SHORTEST + "title: !!python/object/apply:os.getcwd []", "not one piece of text"),
        (SHORTEST.replace("path: book.parquet, ", ""), "'path' is missing"),
        (b"title: \xa3", "UTF-8"),
        ("", "holds no spec"),
        ("- a", "holds no spec"),
        pytest.param(BOMB, "aliases", id="alias bomb"),
        ("a: &a [*a]", "aliases"),
        pytest.param("a: " + "[" * 2000, "not valid YAML", id="deep"),
        pytest.param("#" * (limits.SPEC_BYTES + 1), "past the limit", id="large"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, text)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("models.current.fit", "gbm", "several sources"),
        ("models.new", {}, "no source"),
        ("models.kl_book", {"column": "p"}, "Rename"),
        ("models.selected", {"column": "p"}, "Rename"),
        ("models.a/b", {"column": "p"}, "cannot name"),
        ("models.cost.product", ["freq", "current"], "one frequency and one severity"),
        ("models.mix.blend", {"current": 0.5, "freq": 0.5}, "the same thing"),
        ("models.mix.blend", {"current": 60, "cost": 40}, "sum to 100"),
        ("models.mix.blend", {"mix": 1}, "built from itself"),
        ("models.current.flipped", {"gendr": "p"}, "Did you mean 'gender'"),
        ("portfolio.claims", None, "portfolio.claim_amount"),
        ("portfolio.claim_amount", "paid", "given twice"),
        ("portfolio.id", None, "joined by policy id"),
        ("portfolio.expected_cost", "freq", "not cost"),
        ("portfolio.factors", ["district", "id"], "is the id"),
        ("portfolio.factors", ["district", "claims"], "is an outcome"),
        ("portfolio.factors", ["district", "district"], "listed twice"),
        ("portfolio.factors", "district", "square brackets"),
        ("portfolio.factors", [], "empty"),
        ("portfolio.date", "tenure", "also the date"),
        ("protected.premium", {}, "cannot be an attribute"),
        ("protected.age.kind", "share", "by quintile"),
        ("thresholds.price_gap", {"amber": 0.2}, "above red"),
        ("thresholds.r2", 10, "5% is 0.05"),
        ("thresholds.r2", float("nan"), "not a number"),
        ("sensitivity.principle.weights", [1], "need 2 weights"),
        ("correction.priorities", {"age": 1}, "not an attribute that is corrected"),
        ("correction.priorities", {"gender": 0}, "all zero"),
        ("pareto.weights", {}, "all zero"),
        ("pareto.candidates", ["kl_bok"], "Did you mean 'kl_book'"),
        ("pareto.candidates", ["freq"], "predicts frequency"),
        ("pareto.candidates", [f"m{n}" for n in range(13)], "limit of 12"),
        ("justifications.distrct", {}, "Did you mean 'district'"),
        ("geography.postcode", "postcode", "either postcode or lsoa"),
        ("report.accent", "orange", "hex colour"),
        ("renewal", {}, "'tenure' is missing"),
    ],
)
def test_one_mistake_gives_one_problem(tmp_path, key, value, message):
    with pytest.raises(InputError, match=message) as caught:
        parse_spec(changed(key, value), tmp_path)
    assert len(caught.value.problems) == 1


def test_defaults_that_follow_from_other_keys(tmp_path):
    book = {"factors": ["age"], "premium": "charged", "claim_count": "claims"}
    spec = parse_spec({"portfolio": book, "renewal": {"tenure": "years"}}, tmp_path)
    assert {name: model.column for name, model in spec.models.items()} == {"premium": "charged"}

    models = {"mix": {"blend": {"ours": 1}}, "ours": {"fit": "gbm"}}
    spec = parse_spec({"portfolio": book, "protected": {"sex": None}, "models": models}, tmp_path)
    assert [model.predicts for model in spec.models.values()] == ["frequency", "frequency"]

    with pytest.raises(InputError, match=r"(?s)no attribute.*no price"):
        parse_spec({"portfolio": {"factors": ["age"]}}, tmp_path)


def test_geography_adds_its_attributes_and_keeps_what_the_spec_says(tmp_path):
    protected = parse_spec(changed("protected.deprivation", {"controls": []}), tmp_path).protected
    share, marker = protected["minority_share"], protected["deprivation"]
    assert (share.characteristic, share.kind, share.cluster, share.controls) == (
        "race",
        "share",
        "lsoa",
        ["district"],
    )
    assert (marker.marker, marker.kind, marker.cluster, marker.controls) == (True, "share", "lsoa", [])


@pytest.mark.parametrize("path", ["book", "book/**/*.parquet"])
def test_input_files_expands_folders_and_globs(tmp_path, path):
    base = tmp_path / "audit [2026]"
    names = ["book/year=1/part.parquet", "book/year=2/part.parquet", "freq.txt"]
    for name in [*names, "book/_SUCCESS", "book/year=1/.part.parquet.crc", "packs/old/results.json"]:
        (base / name).parent.mkdir(parents=True, exist_ok=True)
        (base / name).touch()
    assert input_files(parse_spec(changed("portfolio.path", path), base)) == [base / name for name in names]


def test_the_loader_imports_nothing_heavy():
    code = "import sys, fairaudit.spec.loader; print(sorted({'numpy', 'polars'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "[]"


def test_the_reference_page_is_current():
    page = runpy.run_path(str(ROOT / "docs/make_spec.py"))["page"]()
    assert (ROOT / "docs/spec.md").read_text(encoding="utf-8") == page, "Run: python docs/make_spec.py"


def keys(data, prefix=""):
    for key, value in data.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from keys(value, f"{prefix}{key}.")


WORDS = st.sampled_from(
    ["", " ", "age", "id", "current", "mix", "gender", "path", "factors", "colum", "*", "\0"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=4,
)
QUICK = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)


@QUICK
@given(st.sampled_from(list(keys(FULL))), VALUES)
def test_a_mutated_spec_is_refused_or_survives_a_dump(tmp_path, key, value):
    try:
        spec = parse_spec(changed(key, value), tmp_path)
    except InputError as error:
        assert error.problems
        assert all(all(problem) for problem in error.problems)
    else:
        (tmp_path / "spec.yaml").write_text(dump_spec(spec, tmp_path), encoding="utf-8")
        assert load_spec(tmp_path / "spec.yaml", need_files=False) == spec


@QUICK
@given(st.integers(0, len(SHORTEST)), st.integers(0, 9), st.text("{}[]:,&*!|>-?#%'\"\\ \n\ta1", max_size=5))
def test_mutated_yaml_is_loaded_or_refused(tmp_path, at, cut, insert):
    try:
        assert loaded(tmp_path, SHORTEST[:at] + insert + SHORTEST[at + cut :]).models
    except InputError as error:
        assert error.problems
