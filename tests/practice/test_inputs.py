import pytest
from numpy.testing import assert_array_equal

from miml import datasets
from miml.utils.bags import is_labelled
from miml_compendium.studies.your_data import column_names, example_tables


def test_the_example_is_120_bags_of_digits_with_the_last_40_unlabelled():
    data = datasets.read(*example_tables())
    digits = datasets.load("digit_bags")
    assert is_labelled(data.Y).tolist() == [True] * 80 + [False] * 40
    assert_array_equal(data.X[119], digits.X[119])
    assert_array_equal(data.Y[:80, data.label_names.index("seven")], digits.Y[:80, 7])


@pytest.mark.parametrize(
    ("parameter", "names"), [("a,b*", ["a", "b*"]), (["a,b"], ["a,b"]), (None, None)]
)
def test_only_a_string_is_split_into_column_names(parameter, names):
    assert column_names(parameter) == names
