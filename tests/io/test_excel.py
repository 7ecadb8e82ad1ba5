"""Workbooks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from openpyxl import Workbook

from miml.datasets import read

pytestmark = pytest.mark.filterwarnings("error")


def sizes(data):
    return [len(bag) for bag in data.X]


def test_workbooks():
    assert read("xlsx/alt_enter.xlsx").label_names == ["jay", "owl", "wren"]
    assert read("xlsx/escape_cr.xlsx").label_names == ["owl", "wren"]
    assert np.isnan(read("xlsx/empty_result.xlsx").Y).all(axis=1).tolist() == [False, False, True]
    assert sizes(read("xlsx/merged_ids.xlsx")) == [2, 2]
    data = read("xlsx/thousands.xlsx")
    assert data.X[:, data.feature_names.index("count")].tolist() == [2625, 407, 1200]


def test_a_formula_with_no_stored_value_is_named_in_the_last_row_too(tmp_path):
    book = Workbook()
    for row in [["x", "labels"], [1, "a"], [2, "b"], ["=A2+A3"]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match=r"line 4: the formula =A2\+A3 has no stored value"):
        read(tmp_path / "a.xlsx")


def test_stored_numbers_keep_their_value_beside_text_with_decimal_commas(tmp_path):
    frame = pd.DataFrame({"x": [1.234, 2.125], "y": ["2,5", "3,1"], "labels": ["A", "B"]})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    assert_array_equal(read(tmp_path / "a.xlsx").X, [[1.234, 2.5], [2.125, 3.1]])
