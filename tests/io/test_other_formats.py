"""LIBSVM and protein files, and folders."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

from miml import datasets
from miml.datasets import read

pytestmark = pytest.mark.filterwarnings("error")

Y = np.array([[1, 1, 0], [0, 1, 0]])


def write_proteins(path, records):
    """Write the records with trailing tabs, CRLF and a bare > at the end."""
    lines = []
    for i, rows in enumerate(records):
        lines.append(f">P{i}")
        lines += ["\t".join(map(str, row)) for row in rows]
    path.write_bytes(("\t\r\n".join(lines) + "\r\n>").encode())


@pytest.mark.parametrize("seed", range(6))
def test_libsvm_round_trip(tmp_path, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(12, 5)) * (rng.random((12, 5)) < 0.6)
    labels = (rng.random((12, 4)) < 0.4).astype(int)
    # The file shows only what is not zero, so every row, feature and label must occur.
    X[:, 0] = 1
    X[0] = 1
    labels[0] = 1
    dump_svmlight_file(X, labels, str(tmp_path / "a"), zero_based=seed < 3, multilabel=True)
    data = read(tmp_path / "a")
    assert_allclose(data.X, X, rtol=1e-14)
    assert_array_equal(data.Y, labels)


@pytest.mark.parametrize("seed", range(5))
def test_protein_round_trip(tmp_path, seed):
    data = datasets.make_bags(9, random_state=seed)
    signs = 2 * data.Y - 1
    write_proteins(tmp_path / "instances", data.X)
    write_proteins(tmp_path / "labels", [[row] for row in signs[:8]])
    found = read(tmp_path / "instances", tmp_path / "labels")
    assert [bag.tolist() for bag in found.X] == [bag.tolist() for bag in data.X]
    assert_array_equal(found.Y, [*data.Y[:8], [np.nan] * 4])


def test_libsvm(listed):
    data = read("libsvm/header.txt")
    assert (data.X.shape, data.Y.shape) == ((3, 6), (3, 5))
    assert listed(read("libsvm/float.svm")) == ["1|2", "2"]


def test_a_folder_is_in_the_order_of_its_numbers(tmp_path):
    for name in ("t10", "t2", "t1"):
        np.save(tmp_path / name, np.eye(2))
    assert read(tmp_path).ids == ["t1", "t2", "t10"]
