"""Other spellings of the kinds in test_cases.py. In the texts, " / " ends a line."""

from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from miml.datasets import read

ROWS = "id,x / Q1,0.5 / Q2,1.5 / Q3,2.5"
NUMBERED = "id,x / 1,0.5 / 2,1.5 / 3,2.5"

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file(name, text):
    Path(name).write_text(text.replace(" / ", "\n") + "\n", encoding="utf-8")
    return name


def listed(data):
    return ["|".join(np.array(data.label_names)[row == 1]) for row in data.Y]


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
def test_every_example_gets_its_labels(rows, labels, options, expected):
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
def test_labels_in_doubt_are_asked_about(labels, options, message):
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
def test_lists_of_names(names):
    rows = file("x", "x,label / 0.5,2.0 / 1.5,0.0 / 2.5,1.0 / 3.5,")
    assert listed(read(rows, label_names=file("names", names))) == ["owl", "cat", "dog", ""]


def test_stock_names_do_not_make_features_labels():
    X = file("x", ",V1,V2,V3 / 1,0.5,0.1,0.2 / 2,1.5,0.3,0.4")
    data = read(X, file("y", ",V1,V2 / 1,1,0 / 2,0,1"), id_column="row name")
    assert data.feature_names == ["V1", "V2", "V3"]


def test_a_lone_column_of_text_keeps_every_row():
    data = read(file("x", 'text / meow; purr / "" / woof, bark'), text_column="text")
    assert data.X.sum(axis=1).tolist() == [2, 0, 2]


def test_vectors_between_spaces():
    assert read(file("x", "v,tags / 0.5 0 1e-05,a / 1 2.5 3,b")).X.tolist() == [
        [0.5, 0, 1e-5],
        [1, 2.5, 3],
    ]


def test_arff_declares_its_classes_and_may_count_the_word_id():
    header = "@relation r / @attribute id {0,1} / @attribute c {NA,'x;y'} / @data"
    data = read(file("a.arff", f"{header} / 0,NA / 0,'x;y'"), label_columns="c")
    assert (listed(data), data.feature_names) == (["NA", "x;y"], ["id"])


def test_no_part_of_a_matlab_file_is_dropped_in_silence():
    part = {"X": np.ones((4, 3)), "Y": np.eye(4, 2)}
    savemat("a.mat", {"train": part, "test": part, "data": "a note"})
    assert len(read("a.mat").Y) == 8
    savemat("b.mat", part | {"Xt": part["X"]})
    with pytest.warns(UserWarning, match="'Xt' is not read"):
        read("b.mat")


def test_a_folder_is_in_the_order_of_its_numbers():
    for name in ("t10", "t2", "t1"):
        np.save(name, np.eye(2))
    assert read(".").ids == ["t1", "t2", "t10"]


def test_without_a_header_neither_a_title_nor_a_last_comma_is_data():
    options = {"header": False, "id_column": 1, "label_columns": 3}
    assert read(file("x", "a,0.5,1, / b,1.5,0,"), **options).feature_names == ["2"]
    with pytest.raises(ValueError, match="'Survey' looks like a title"):
        read(file("x", "Survey,, / a,0.5,1 / b,1.5,0"), **options)
