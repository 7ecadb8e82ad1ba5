"""Lists of labels, label files and lists of names."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from miml.datasets import read

pytestmark = pytest.mark.filterwarnings("error")


NAN = np.nan

ROWS = "id,x / Q1,0.5 / Q2,1.5 / Q3,2.5"
NUMBERED = "id,x / 1,0.5 / 2,1.5 / 3,2.5"


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        *((kind, ["elm|oak", "oak", "ash|elm"]) for kind in ("tuple", "set", "r_vector")),
        ("numpy_ints", ["1|2", "1", "2|3"]),
        ("multi_hot", ["label_1|label_3", "label_2", ""]),
    ],
)
def test_lists_in_a_cell(listed, file, expected):
    data = read(f"labels/{file}.csv")
    assert listed(data)[:3] == expected
    assert len(data.label_names) == 3


def test_a_gap_among_lists_is_unlabelled():
    assert_array_equal(read("labels/list_and_gap.csv").Y, [[1, 1], [0, 1], [NAN, NAN]])


def test_spaces_separate_labels_only_when_asked():
    with pytest.raises(ValueError, match="label_separator"):
        read("labels/spaces.csv")
    assert len(read("labels/spaces.csv", label_separator=" ").label_names) == 6


def test_label_files_as_they_come(listed):
    data = read("labels/features.csv", "labels/terms.tsv", label_columns="term")
    assert listed(data)[0] == "T:01|T:02"
    assert len(data.label_names) == 3
    data = read("labels/features.csv", "labels/ragged.csv")
    assert data.label_names == ["3", "7"]
    assert_array_equal(data.Y, [[1, 1], [0, 0], [NAN, NAN]])
    data = read("labels/features.csv", "labels/superset.csv", extra_labels="ignore")
    assert listed(data) == ["T:01|T:02", "T:01", "T:03"]


@pytest.mark.parametrize(
    ("rows", "labels", "options", "expected"),
    [
        (ROWS, "Q1,a / Q2,a,b,c / Q3,c,d", {}, ["a", "a|b|c", "c|d"]),
        (ROWS, "cat,Q1 / dog,Q2", {}, ["cat", "dog", ""]),
        (
            ROWS,
            "Q9\tT1\tF / Q2\tT2\tP",
            {"extra_labels": "ignore", "label_columns": "2"},
            ["", "T2", ""],
        ),
        (",x / 0,0.5 / 1,1.5", ",y / 0,cat / 1,dog", {}, ["cat", "dog"]),
        (
            NUMBERED,
            "case,slide,y / 1,1,a / 1,2,b / 2,3,b",
            {"group_column": "case"},
            ["a", "b", "b"],
        ),
        ('"x" "tags" / "1" 0.5 "p|q" / "2" 1.5 "q|r"', None, {}, ["p|q", "q|r"]),
        (
            "a,hi there, / b,so long,q",
            None,
            {"header": False, "id_column": 1, "text_column": 2, "label_columns": 3},
            ["", "q"],
        ),
    ],
)
def test_every_example_gets_its_labels(file, listed, rows, labels, options, expected):
    assert listed(read(file("x", rows), labels and file("y", labels), **options)) == expected


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (
            "case,slide,y / 1,1,a / 1,2,b / 2,3,b",
            {"label_columns": "y"},
            "could be in 'case', 'slide'",
        ),
        ("id,term,on / 1,a,1 / 1,b,0", {"label_columns": "term"}, "'on' holds 0 and 1"),
        ("id,labels / 1,2,3 / 2,3,1 / 3,1,2", {}, "a cell more than the header"),
        ('id,y / 1,"[[1, 0, 1]]"', {}, "no plain list"),
        ("id,y / 1,\"{'a': 1, 'b': 0}\"", {}, "no plain list"),
        ('id,y / 1,"c(a = 1, b = 0)"', {}, "no plain list"),
        ("id,y / 1,[a b] / 2,[a c]", {}, "no plain list"),
        ("id,y / 1,101 / 2,010", {}, "If its digits are flags"),
        ("id,y / 1,0.9|0.1 / 2,0.2|0.8", {}, "neither a label nor a flag"),
    ],
)
def test_labels_in_doubt_are_asked_about(file, labels, options, message):
    with pytest.raises(ValueError, match=message):
        read(file("x", NUMBERED), file("y", labels), **options)


@pytest.mark.parametrize(
    "names",
    [
        "name / cat / dog / owl",
        "id,name / 2,owl / 0,cat / 1,dog",
        ",0 / 0,cat / 1,dog / 2,owl",
        '"x" / "cat" / "dog" / "owl"',
        '[ /  "cat", /  "dog", /  "owl" / ]',
    ],
)
def test_lists_of_names(file, listed, names):
    rows = file("x", "x,label / 0.5,2.0 / 1.5,0.0 / 2.5,1.0 / 3.5,")
    assert listed(read(rows, label_names=file("names", names))) == ["owl", "cat", "dog", ""]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["Na", "Na|K"], ["K", "Na"]),
        (["NA", "NA|EU"], ["EU", "NA"]),
        (["T", "N", "F"], ["F", "N", "T"]),
        (["['a, b', \"c's\"]", "[]"], ["a, b", "c's"]),
    ],
)
def test_awkward_label_names(cells, names):
    data = read(pd.DataFrame({"x": 0.5, "labels": cells}))
    assert data.label_names == names
    assert not np.isnan(data.Y).any()


def test_an_ignored_column_that_both_files_share_is_not_the_id():
    rows = pd.DataFrame({"bag_id": list("aabb"), "x": [1.0, 2, 3, 4], "site": list("nnss")})
    labels = pd.DataFrame({"name": ["b", "a"], "labels": ["oak", "elm"], "site": ["s", "n"]})
    data = read(rows, labels=labels, ignore_columns="site")
    assert (data.ids, data.feature_names) == (["a", "b"], ["x"])
    assert_array_equal(data.Y, [[1, 0], [0, 1]])


def test_a_wanted_feature_that_is_named_like_a_label_is_refused():
    rows = pd.DataFrame({"id": ["a", "b"], "x": [1.0, 2], "water": [0.3, 0.9]})
    labels = pd.DataFrame({"id": ["a", "b"], "water": [0, 1], "sand": [1, 1]})
    with pytest.raises(ValueError, match=r"'water' is in .* also a column of labels"):
        read(rows, labels=labels, id_column="id", feature_columns=["x", "water"])


def test_groups_come_from_a_label_file_without_ids(tmp_path):
    (tmp_path / "x.csv").write_text("0.5,1.5\n2.5,3.5\n4.5,5.5\n")
    (tmp_path / "y.csv").write_text("0,1,7\n1,0,7\n1,1,8\n")
    data = read(tmp_path / "x.csv", labels=tmp_path / "y.csv", header=False, group_column="3")
    assert data.groups == ["7", "7", "8"]
    assert_array_equal(data.Y, [[0, 1], [1, 0], [1, 1]])


@pytest.mark.parametrize("kind", [list, np.array, pd.Index, pd.Series])
def test_label_names_may_be_any_sequence(kind):
    table = pd.DataFrame({"x": [0.5, 1.5], "label_1": [0, 1], "label_2": [1, 1]})
    assert read(table, label_names=kind(["elm", "oak"])).label_names == ["elm", "oak"]
