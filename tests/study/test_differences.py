"""Leads, against cases worked by hand."""

from math import log

import pandas as pd
import pytest

from miml.study.differences import paired_difference


def rows_of(metric, dataset="d", **methods):
    """Rows on one data set, with each method's values of ``metric`` by split."""
    return pd.DataFrame(
        {"dataset": dataset, "method": method, "split": split, "test_size": 0.5, metric: value}
        for method, values in methods.items()
        for split, value in enumerate(values)
    )


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("average_precision", [-0.2, 0.2]),
        ("one_error", [0.2, -0.2]),
        ("coverage", [0.2 / 0.4, -0.2 / 0.4]),  # as a share of the mean of all four values
        ("fit_seconds", [log(2), log(2 / 3)]),
    ],
)
def test_a_lead_is_positive_when_the_first_method_is_better(metric, expected):
    rows = rows_of(metric, ours=[0.2, 0.6], theirs=[0.4, 0.4])
    shuffled = rows.iloc[[0, 3, 1, 2]]
    assert paired_difference(shuffled, "ours", "theirs", metric).differences["d"] == pytest.approx(
        expected
    )


def test_several_methods_stand_for_their_mean_or_for_the_best_on_each_data_set():
    rows = pd.concat(
        [
            rows_of("average_precision", "first", a=[9, 3], b=[2, 4], competitor=[5, 5]),
            rows_of("average_precision", "second", a=[1, 1], b=[7, 5], competitor=[5, 5]),
        ]
    )
    mean = paired_difference(rows, ["a", "b"], "competitor").differences
    best = paired_difference(rows, ["a", "b"], "competitor", of_best=True).differences
    assert [each.tolist() for each in mean.values()] == [[0.5, -1.5], [-1, -2]]
    assert [each.tolist() for each in best.values()] == [[4, -2], [2, 0]]


def test_a_split_or_a_data_set_that_one_method_lacks_is_left_out():
    rows = pd.concat(
        [
            rows_of("average_precision", "both", ours=[3, 4, 5], theirs=[1, 1]),
            rows_of("average_precision", "one", ours=[3, 4, 5]),
        ]
    )
    differences = paired_difference(rows, "ours", "theirs").differences
    assert {name: each.tolist() for name, each in differences.items()} == {"both": [2, 3]}


def test_times_are_pooled_as_log_ratios_and_shown_as_a_ratio():
    rows = pd.concat(
        [
            rows_of("fit_seconds", "first", ours=[1, 1], theirs=[1, 4]),
            rows_of("fit_seconds", "second", ours=[3, 3], theirs=[12, 3]),
        ]
    )
    found = paired_difference(rows, "ours", "theirs", "fit_seconds")
    assert found.number(found.pooled().mean) == "2.00"
