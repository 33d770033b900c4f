from pathlib import Path

import polars as pl
import pytest

from fairaudit.errors import InputError
from fairaudit.render.documents import names_for
from fairaudit.render.environment import environment
from fairaudit.results.view import Tables
from fairaudit.spec.loader import parse_spec

FIFTHS = ["Q1 (0% to 2%)", "Q2 (2% to 4%)", "Q3 (4% to 90%)"]
GROUPS = {"gender": ["F", "M"], "size": ["M", "L"], "age": ["under 25"], "plan": ["1", "2"]}
GROUPS |= dict.fromkeys(["minority_share", "muslim_share", "deprivation"], FIFTHS)
PROTECTED = {
    "gender": {},
    "size": {},
    "age": {"bands": [25]},
    "plan": {"label": "Payment plan", "group_labels": {1: "monthly payers"}},
    "minority_share": {"kind": "share"},
    "muslim_share": {"kind": "share", "characteristic": "religion"},
    "deprivation": {"kind": "share"},
}


def names(**keys):
    book = {"factors": ["ncd", "driver_age", "VehPower", "a_b", "A_b", "x|y", "zone"], "premium": "premium"}
    spec = parse_spec({"portfolio": book, "protected": PROTECTED, **keys}, Path())
    rows = [(name, group, "audited") for name, groups in GROUPS.items() for group in groups]
    table = pl.DataFrame(rows, ["attribute", "group", "reason"], orient="row")
    return names_for(environment(spec), spec, Tables({"reconciliation_groups": table}))


def test_columns_read_as_words_and_stay_distinct():
    label = names(labels={"zone": "Rating area"}).label
    columns = ["ncd", "driver_age", "VehPower", "a_b", "A_b", "x|y", "zone", "plan", "minority_share"]
    assert list(map(label, columns)) == [
        *(
            "NCD",
            "Driver age",
            "Veh power",
            "a_b",
            "A_b",
            "x|y",
            "Rating area",
            "Payment plan",
            "Area ethnicity",
        )
    ]


@pytest.mark.parametrize(
    ("attribute", "group", "people", "short"),
    [
        ("gender", "M", "men", "Men"),
        ("size", "M", "customers with Size “M”", "M"),
        ("age", "under 25", "customers aged under 25", "under 25"),
        ("plan", "1", "monthly payers", "Monthly payers"),
        ("minority_share", FIFTHS[2], "areas with most minority residents", "Highest (4% to 90%)"),
        ("muslim_share", FIFTHS[1], "areas in the second fifth for Muslim residents", "Second (2% to 4%)"),
        ("deprivation", "Top 1%", "the most deprived 1% of areas", "Top 1%"),
    ],
)
def test_groups_read_as_people(attribute, group, people, short):
    found = names()
    assert (found.people(group, attribute), found.group(group, attribute)) == (people, short)


def test_a_label_for_nothing_is_refused():
    with pytest.raises(InputError, match=r"labels.*Did you mean 'zone'"):
        names(labels={"zones": "Rating area"})
