import numpy as np

from fairaudit.results.records import Evidence, gather, table


def test_a_table_repeats_single_values_and_blanks_what_is_not_finite() -> None:
    assert table(name="a", value=np.array([1, np.nan, np.inf])).rows() == [("a", 1), ("a", None), ("a", None)]


def test_tables_of_one_name_are_stacked_whatever_their_columns() -> None:
    joined = gather(
        [
            Evidence({"pick": table(value=1)}, {"x": 1}),
            Evidence({"pick": table(value=2.5, objective="c")}, {"y": 2}),
        ]
    )
    assert (joined.tables["pick"].rows(), joined.facts) == ([(1, None), (2.5, "c")], {"x": 1, "y": 2})
