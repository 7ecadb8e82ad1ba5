"""The learner that every other one has to beat."""

import numpy as np

from miml.learners.base import Learner
from miml.utils.bags import count_examples, label_frequencies
from miml.utils.types import Array, ExamplesLike, Labels


class LabelFrequency(Learner):
    """Rank labels by how often they occur in training, whatever the features. Takes bags or rows.

    The score is 2p − 1 for a label of frequency p, so labels of the majority are predicted.

    Examples
    --------
    >>> LabelFrequency().fit([[0], [0]], [[1, 0, 1], [1, 0, 0]]).decision_function([[7]])
    array([[ 1., -1.,  0.]])
    """

    _keeps_examples = False
    _takes = ("bags", "rows")

    def _check_input(self, X: ExamplesLike, *, reset: bool) -> Array:
        return np.empty((count_examples(X), 0))

    def _fit(self, X: Array, Y: Labels) -> None:
        self.frequency_ = label_frequencies(Y)

    def _scores(self, X: Array) -> Array:
        return np.tile(2 * self.frequency_ - 1, (len(X), 1))
