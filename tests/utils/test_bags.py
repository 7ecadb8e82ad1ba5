import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from miml.utils.validation import check_bags, check_labels

GOOD = np.ones((2, 3))


@pytest.mark.parametrize(
    ("bag", "message"),
    [
        (np.empty((0, 3)), "Bag 1 of X is empty"),
        ([], "Bag 1 of X is empty"),
        ([[1, np.nan, 1]], r"Bag 1 of X holds NaN \(instance 0, feature 1\)"),
        ([[1, 1, -np.inf]], "Bag 1 of X holds an infinite value"),
        (np.ones((2, 4)), "Bag 1 of X has 4 features, but bag 0 has 3"),
        (np.ones(3), r"Bag 1 of X has shape \(3,\)"),
        ([[1, 2, 3], [1]], "Bag 1 of X is not a rectangular"),
        ([["a", "b", "c"]], "Bag 1 of X is not a rectangular"),
        (GOOD * 1j, "Bag 1 of X .*complex"),
        (sparse.csr_array(GOOD), "Bag 1 of X is sparse"),
    ],
)
def test_a_bad_bag_is_named(bag, message):
    with pytest.raises(ValueError, match=message):
        check_bags([GOOD, bag])


@pytest.mark.parametrize("bags", [GOOD, pd.DataFrame(GOOD), "file.csv", None, []])
def test_other_things_are_not_bags(bags):
    with pytest.raises(ValueError, match=r"X must be a list|X holds no bags"):
        check_bags(bags)


def test_containers_of_bags_read_alike():
    cube = np.arange(12).reshape(2, 2, 3)
    cells = np.empty((2, 1), dtype=object)
    cells[0, 0], cells[1, 0] = cube
    for bags in [cube, cube.tolist(), tuple(cube), cells, cells.ravel(), map(pd.DataFrame, cube)]:
        np.testing.assert_array_equal(check_bags(bags), cube)


@pytest.mark.parametrize(
    "Y",
    [
        [[1, 0], [np.nan, 1]],
        [[1, -1], [np.nan, 1]],
        [[True, False], [None, True]],
        pd.DataFrame([[1, 0], [None, 1]], dtype="Int64"),
        np.ma.masked_equal([[1, 0], [9, 1]], 9),
    ],
)
def test_label_spellings_read_alike(Y):
    np.testing.assert_array_equal(check_labels(Y), [[1, 0], [np.nan, 1]])


def test_the_callers_labels_are_left_alone():
    Y = np.array([[1.0, -1.0]])
    check_labels(Y)
    assert Y.tolist() == [[1, -1]]


@pytest.mark.parametrize(
    ("Y", "message"),
    [
        ([[1, 0], [-1, 1]], "NaN for unknown"),
        ([[1, 0], [0, 2]], r"Y\[1, 1\] is 2"),
        ([[1, 0]], "2 examples, but Y has 1 rows. It may be transposed"),
        ([[1, 0], [1]], "matrix of 0 and 1"),
    ],
)
def test_bad_labels(Y, message):
    with pytest.raises(ValueError, match=message):
        check_labels(Y, 2)
