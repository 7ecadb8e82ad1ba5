"""Files as pandas, R, Weka, MATLAB and Excel write them, each of a kind that is easily misread."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from miml.datasets import read

NAN = np.nan

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def in_the_cases(monkeypatch):
    monkeypatch.chdir(Path(__file__).parent / "cases")


def labels_of(data):
    return [
        [name for name, y in zip(data.label_names, row, strict=True) if y == 1] for row in data.Y
    ]


def sizes(data):
    return [len(bag) for bag in data.X]


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        *(
            (kind, [["elm", "oak"], ["oak"], ["ash", "elm"]])
            for kind in ("tuple", "set", "r_vector")
        ),
        ("numpy_ints", [["1", "2"], ["1"], ["2", "3"]]),
        ("multi_hot", [["label_1", "label_3"], ["label_2"], []]),
    ],
)
def test_lists_in_a_cell(file, expected):
    data = read(f"labels/{file}.csv")
    assert labels_of(data)[:3] == expected
    assert len(data.label_names) == 3


def test_a_gap_among_lists_is_unlabelled():
    assert_array_equal(read("labels/list_and_gap.csv").Y, [[1, 1], [0, 1], [NAN, NAN]])


def test_spaces_separate_labels_only_when_asked():
    with pytest.raises(ValueError, match="label_separator"):
        read("labels/spaces.csv")
    assert len(read("labels/spaces.csv", label_separator=" ").label_names) == 6


def test_label_files_as_they_come():
    data = read("labels/features.csv", "labels/terms.tsv", label_columns="term")
    assert labels_of(data)[0] == ["T:01", "T:02"]
    assert len(data.label_names) == 3
    data = read("labels/features.csv", "labels/ragged.csv")
    assert data.label_names == ["3", "7"]
    assert_array_equal(data.Y, [[1, 1], [0, 0], [NAN, NAN]])
    data = read("labels/features.csv", "labels/superset.csv", extra_labels="ignore")
    assert labels_of(data) == [["T:01", "T:02"], ["T:01"], ["T:03"]]


def test_a_vector_in_each_cell():
    data = read("tables/embedding.csv")
    assert_array_equal(data.X[:2], [[0, 1, 0.5], [0.125, 0.9375, 0.5]])
    assert not data.categories


def test_no_header():
    data = read("tables/no_header.csv", header=False, id_column="2", label_columns="1")
    assert_array_equal(data.X, [[[0.5, 2], [0.7, 1]], [[0.1, 3], [0.2, 2.5]]])
    assert_array_equal(data.Y, [[1], [0]])


def test_neither_a_label_nor_an_index_is_a_feature():
    twice = read("tables/labels_twice.csv", "tables/labels_twice_labels.csv", id_column="id")
    assert twice.feature_names == read("tables/saved_twice.csv").feature_names == ["f"]
    joined = read("tables/X.csv", "tables/Y.csv")
    assert joined.feature_names == ["f", "g"]
    assert labels_of(joined) == [["jay"], ["tit"], ["jay", "tit"]]


def test_numbers_survive_whole():
    assert read("tables/tiny_numbers.csv").X[0].tolist() == [1.234e-18, 1.234567e-14]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("labels/features.csv labels/superset.csv", r"line 5: the id 'Q9'.*`extra_labels`"),
        ("tables/no_header.csv", r"line 1.*`header=False`"),
        ("tables/repeated_index.csv", r"line 4.*`id_column`"),
        ("matlab/table_73.mat", "data is a MATLAB table"),
        ("matlab/four_dimensions.mat", "data has 4 dimensions"),
        ("matlab/labels_other_name.mat", r"classes \(3×12\).*`label_variable`"),
        ("matlab/train_labels_other_name.mat", r"train_p_target \(3×8\).*`label_variable`"),
        ("matlab/views.mat", r"view\{1\} \(12×\d\).*`data_variable`"),
        ("xlsx/pandas_formula.xlsx", "never computed"),
    ],
)
def test_what_is_in_doubt_is_asked(arguments, message):
    with pytest.raises(ValueError, match=message):
        read(*arguments.split())


def test_bags_in_arff():
    assert sizes(read("arff/flat.arff", id_column="jar", label_columns="class")) == [2, 2, 1]
    with pytest.warns(UserWarning, match="weights, which are not used"):
        assert sizes(read("arff/weka_bags.arff")) == [2, 3]
    data = read("arff/class_words.arff", label_columns="class")
    assert labels_of(data) == [["walk"], ["run"], ["sit"]]


@pytest.mark.parametrize(
    ("file", "n_features"),
    [
        ("spaces", 1),
        ("trailing_comma", 1),
        ("lower_c", 2),
        ("levels_space", 2),
        ("string_tight", 2),
    ],
)
def test_wekas_tokens(file, n_features):
    data = read(f"arff/{file}.arff")
    assert (data.X.shape, data.Y.shape) == ((2, n_features), (2, 2))
    assert file != "string_tight" or list(data.categories["c"]) == ["u"]


def test_matlab_objects_are_passed_over():
    assert read("matlab/with_string.mat").Y.shape == (4, 2)
    assert read("matlab/numeric_names.mat").label_names == ["3", "7"]
    with pytest.warns(UserWarning, match="names are a MATLAB string"):
        assert read("matlab/string_names_73.mat").Y.shape == (4, 2)


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("labels_other_name", {"label_variable": "classes"}),
        ("train_labels_other_name", {"label_variable": ["train_p_target", "test_target"]}),
        ("views", {"data_variable": "view{2}"}),
    ],
)
def test_matlab_variables_can_be_named(file, options):
    data = read(f"matlab/{file}.mat", **options)
    assert (len(data.X), *data.Y.shape) == (12, 12, 3)
    assert not np.isnan(data.Y).any()


def test_libsvm():
    data = read("libsvm/header.txt")
    assert (data.X.shape, data.Y.shape) == ((3, 6), (3, 5))
    assert labels_of(read("libsvm/float.svm")) == [["1", "2"], ["2"]]


def test_workbooks():
    assert read("xlsx/alt_enter.xlsx").label_names == ["jay", "owl", "wren"]
    assert read("xlsx/escape_cr.xlsx").label_names == ["owl", "wren"]
    assert np.isnan(read("xlsx/empty_result.xlsx").Y).all(axis=1).tolist() == [False, False, True]
    assert sizes(read("xlsx/merged_ids.xlsx")) == [2, 2]
    data = read("xlsx/thousands.xlsx")
    assert data.X[:, data.feature_names.index("count")].tolist() == [2625, 407, 1200]
