"""MATLAB files."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from miml.datasets import read

pytestmark = pytest.mark.filterwarnings("error")


BAGS = [np.array([[1.0, 2], [3, 4], [5, 6]]), np.array([[7.0, 8]])]
Y = np.array([[1, 1, 0], [0, 1, 0]])


def cells(items):
    array = np.empty((len(items), 1), dtype=object)
    for i, item in enumerate(items):
        array[i, 0] = item
    return array


@pytest.mark.parametrize(
    "variables",
    [
        {"bags": cells(BAGS), "target": 2 * Y.T - 1},
        {"Bags": cells(BAGS).T, "Y": sparse.csc_array(Y)},
        {"DD": {"X": np.vstack(BAGS), "XtB": [1, 1, 1, 2], "YB": Y}},
        {
            "train_bags": cells(BAGS[:1]),
            "train_target": Y[:1].T,
            "test_bags": cells(BAGS[1:]),
            "test_target": Y[1:].T,
        },
    ],
)
def test_matlab_layouts(tmp_path, variables):
    savemat(tmp_path / "a.mat", variables)
    data = read(tmp_path / "a.mat")
    assert [bag.tolist() for bag in data.X] == [bag.tolist() for bag in BAGS]
    assert_array_equal(data.Y, Y)


def test_matlab_7_3(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        references = [file.create_dataset(f"#refs#/{i}", data=b.T).ref for i, b in enumerate(BAGS)]
        file.create_dataset("bags", data=[references], dtype=h5py.ref_dtype)
        file["targets"] = Y
    with open(tmp_path / "a.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    data = read(tmp_path / "a.mat")
    assert [bag.tolist() for bag in data.X] == [bag.tolist() for bag in BAGS]
    assert_array_equal(data.Y, Y)


def test_square_labels_are_not_guessed_at(tmp_path):
    savemat(tmp_path / "a.mat", {"bags": cells(BAGS), "target": [[1, 1], [0, 1]]})
    with pytest.raises(ValueError, match="either side could be the examples"):
        read(tmp_path / "a.mat")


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


def test_no_part_of_a_matlab_file_is_dropped_in_silence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    part = {"X": np.ones((4, 3)), "Y": np.eye(4, 2)}
    savemat("a.mat", {"train": part, "test": part, "data": "a note"})
    assert len(read("a.mat").Y) == 8
    savemat("b.mat", part | {"Xt": part["X"]})
    with pytest.warns(UserWarning, match="'Xt' is not read"):
        read("b.mat")
