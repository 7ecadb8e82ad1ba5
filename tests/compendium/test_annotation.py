import numpy as np
import pytest

from miml.datasets import Dataset
from miml_compendium.studies.instances import instance_accuracy

DATA = Dataset(
    [np.zeros((3, 1)), np.zeros((1, 1))],
    np.array([[1, 1, 0], [0, 0, 1]]),
    instance_labels=[np.array([0, 1, -1]), np.array([2])],  # −1: no true label
)
BOTH = np.array([0, 1])


@pytest.mark.parametrize(("labels_given", "right"), [(True, 3), (False, 1)])
def test_a_bags_labels_narrow_the_choice(labels_given, right):
    scores = np.array([[3, 2, 1], [1, 2, 3], [3, 2, 1], [3, 2, 1]])
    assert instance_accuracy(DATA, BOTH, scores, labels_given=labels_given) == right / 3


@pytest.mark.parametrize(("labels_given", "right"), [(True, 2), (False, 1)])
def test_one_row_of_scores_serves_every_instance(labels_given, right):
    frequencies = np.array([3, 2, 1])
    assert instance_accuracy(DATA, BOTH, frequencies, labels_given=labels_given) == right / 3
