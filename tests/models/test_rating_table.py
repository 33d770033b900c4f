import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairaudit.errors import InputError

TABLE = """\
factor,level,from,to,factor_2,level_2,from_2,to_2,relativity
base,,,,,,,,200
age,,17,25,,,,,2
age,,25,60,,,,,1
age,,60,,,,,,1.25
age,(missing),,,,,,,1.5
region,West,,,,,,,1.1
region,North,,,,,,,0.9
region,(other),,,,,,,1.3
group,4,,,,,,,1
group,12,,,,,,,1.4
age,,,30,group,12,,,1.5
group,4,,,age,,60,,0.8
"""
POLICIES = pl.DataFrame(
    {
        "group": [12.0, 12.0, 4.0, 4.0, 12.0],
        "region": ["west ", "North", "Wales", "West", "North"],
        "age": [17, 25, 60, None, 30],
    }
)
PRICES = [200 * 2 * 1.1 * 1.4 * 1.5, 200 * 0.9 * 1.4 * 1.5, 200 * 1.25 * 1.3 * 0.8, 330, 200 * 0.9 * 1.4]


@pytest.fixture(scope="module")
def read(load, tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "tariff.csv"

    def read(text=TABLE):
        path.write_text(text, "utf-8")
        return load(POLICIES.columns, rating_table=path)

    return read


def test_prices_multiply_the_rows_that_apply(read):
    np.testing.assert_allclose(read().predict(POLICIES), PRICES)


def test_other_columns_are_notes(read):
    text = TABLE.replace("\n", ",0.02,agreed\n").replace("0.02,agreed", "std error,note", 1)
    np.testing.assert_allclose(read(text).predict(POLICIES), PRICES)


def test_a_workbook_gives_the_same_prices(load, tmp_path):
    pl.read_csv(TABLE.encode()).write_excel(tmp_path / "tariff.xlsx")
    model = load(POLICIES.columns, rating_table=tmp_path / "tariff.xlsx")
    np.testing.assert_allclose(model.predict(POLICIES), PRICES)


def test_a_continental_export_gives_the_same_prices(read):
    text = TABLE.replace(",", ";").replace(".", ",").replace("factor", "Factor").replace("age;;25", "AGE;;25")
    np.testing.assert_allclose(read(f"Tariff 2026\n\n{text}").predict(POLICIES), PRICES)


def test_contributions_are_the_shapley_values(read):
    model = read()
    names = POLICIES.columns
    independent = pl.DataFrame(list(itertools.product(*POLICIES)), schema=POLICIES.schema, orient="row")

    def worth(row, known):
        fixed = independent.with_columns(
            pl.lit(row[name], POLICIES[name].dtype).alias(name) for name in known
        )
        return np.log(model.predict(fixed)).mean()

    contributions = model.contributions(POLICIES)
    orders = list(itertools.permutations(names))
    for (index, row), name in itertools.product(enumerate(POLICIES.rows(named=True)[:3]), names):
        before = [order[: order.index(name)] for order in orders]
        expected = np.mean([worth(row, (*known, name)) - worth(row, known) for known in before])
        assert contributions[name][index] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "17,25",
            "17,24",
            r"data row 2 \(age 17 to 24\): No band covers 24 up to 25\. .* end this one at 25",
        ),
        ("17,25", "17,26", r"data row 3 \(age 25 to 60\): It overlaps data row 2"),
        ("17,25", "25,25", "data row 2: The band of 'age' from 25 to 25 is empty"),
        ("North", "WEST", "data row 7 .* repeats data row 6"),
        ("0.9", "0", r"data row 7 \(region North\): The relativity is 0"),
        ("0.9", "-0.1", "not a log coefficient"),
        ("0.9", "", "relativity is empty"),
        ("0.9", "high", "data row 7: 'high' is not a number"),
        ("base,,,,,,,,200\n", "", "no base rate"),
        ("group,4,,,,,,,1", "base,,,,,,,,1", "data row 9 .* second base rate"),
        ("region,North", ",North", "data row 7: It names no factor"),
        ("region,North", "regoin,North", "Did you mean 'region'"),
        ("region,North,", "region,North,3", "both a level and a band"),
        ("region,North", "region,", "neither a level nor a band"),
        ("(missing)", "young", "data row 5 .* both bands and levels"),
        ("30,group,12", "30,group,21", "data row 11 .* not among the rows of 'group'"),
        ("30,group,12", "30,age,12", "pairs a factor with itself"),
        ("group,4,,,age,,60", "group,12,,,age,,20", "data row 12 .* overlaps data row 11"),
        ("group,4,,,,,,,1\ngroup,12,,,,,,,1.4\n", "", "'group' is rated only in an interaction"),
        ("to_2", "to2", "cannot be headed 'to2'"),
        ("relativity", "relativity,factor_3", "cannot be headed 'factor_3'"),
        ("relativity", "rate", "cannot be headed 'factor', 'level'"),
    ],
)
def test_a_faulty_table_is_refused_at_its_row(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(TABLE.replace(old, new))


def test_every_unrated_value_is_reported_at_once(read):
    policies = POLICIES.with_columns(age=16, region=None, group=pl.Series([7, 7, 8, 4, 4]))
    with pytest.raises(InputError) as caught:
        read().predict(policies)
    assert [problem.cause.partition(": ")[2] for problem in caught.value.problems] == [
        "'16' (5 rows).",
        "an empty value (5 rows).",
        "'7', '8' (3 rows).",
    ]


CELLS = [
    "",
    "0",
    "-1",
    "25",
    "1e17",
    "nan",
    "inf",
    "age",
    "group",
    "base",
    "West",
    "(missing)",
    "(other)",
    '"',
    ",",
]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    edits=st.lists(st.tuples(st.integers(0, 12), st.integers(0, 8), st.sampled_from(CELLS)), max_size=3),
    dropped=st.sets(st.integers(0, 12), max_size=2),
    repeated=st.lists(st.integers(0, 12), max_size=1),
)
def test_a_mutated_table_gives_prices_or_a_message(read, edits, dropped, repeated):
    rows = [line.split(",") for line in TABLE.splitlines()]
    for row, column, cell in edits:
        rows[row][column] = cell
    kept = [rows[index] for index in (*range(len(rows)), *repeated) if index not in dropped]
    try:
        model = read("\n".join(map(",".join, kept)))
        prices = model.predict(POLICIES)
    except InputError as error:
        assert error.problems and all(all(problem) for problem in error.problems)
    else:
        assert np.ptp(np.log(prices) - sum(model.contributions(POLICIES).values())) < 1e-9
