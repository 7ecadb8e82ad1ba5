"""BP-MLL: a neural network trained to rank relevant labels above irrelevant ones."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from sklearn.utils import check_random_state

from miml.learners.base import Learner, label_order
from miml.learners.baselines.ranksvm import fit_threshold
from miml.solvers.sor import add_scaled, dot
from miml.utils.jit import compiled
from miml.utils.types import Array, Labels, Seed
from miml.utils.validation import check_count, check_positive


@dataclass(eq=False, repr=False)
class BPMLL(Learner):
    """Backpropagation for multi-label learning (Zhang & Zhou 2006).

    One hidden layer, with tanh in both layers. A row's loss is the mean of exp(c_l − c_k) over
    its known relevant labels k and irrelevant labels l, and the weights move after every row.
    Scores are the outputs less a threshold that is learned as a linear function of them. Inputs
    are centred here, but should be scaled first.

    Parameters
    ----------
    n_hidden : int or None
        Hidden units. None means 20% of the features, and at least 2.
    learning_rate : float
        The size of each gradient step.
    max_iter : int
        Epochs. All are run; their mean losses are in ``loss_curve_``.
    random_state : int, RandomState or None
        Seeds the first weights and the order of the rows.

    Examples
    --------
    >>> X, Y = [[0], [1], [4], [5]], [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> BPMLL(random_state=0).fit(X, Y).predict([[0.5]])
    array([[1, 0]])
    """

    _keeps_examples = False
    _ranks_labels = True

    n_hidden: int | None = None
    _: KW_ONLY
    learning_rate: float = 0.005
    max_iter: int = 100
    random_state: Seed = None

    def _fit(self, X: Array, Y: Labels) -> None:
        n_hidden = max(2, round(X.shape[1] / 5)) if self.n_hidden is None else self.n_hidden
        check_count("n_hidden", n_hidden)
        check_positive("learning_rate", self.learning_rate)
        check_count("max_iter", self.max_iter)
        rng = check_random_state(self.random_state)
        order = label_order(Y)
        self.centre_ = X.mean(axis=0)
        inputs = _with_bias_column(X - self.centre_)
        targets = np.ascontiguousarray(Y[:, order])
        V = _random_layer(inputs.shape[1], n_hidden, rng)
        W = _random_layer(n_hidden + 1, Y.shape[1], rng)
        self.loss_curve_ = []
        for _ in range(self.max_iter):
            loss = _epoch(inputs, targets, rng.permutation(len(X)), V, W, float(self.learning_rate))
            self.loss_curve_.append(loss)
        self.n_iter_ = self.max_iter
        self.hidden_weights_ = V
        self.output_weights_ = W[order.argsort()]  # back in the caller's order of labels
        self.threshold_coef_, self.threshold_intercept_ = fit_threshold(self._outputs(X), Y)

    def _outputs(self, X: Array) -> Array:
        """Return the network's outputs c, of shape (rows, labels)."""
        hidden = np.tanh(_with_bias_column(X - self.centre_) @ self.hidden_weights_.T)
        return np.tanh(_with_bias_column(hidden) @ self.output_weights_.T)

    def _scores(self, X: Array) -> Array:
        outputs = self._outputs(X)
        thresholds = outputs @ self.threshold_coef_ + self.threshold_intercept_
        return outputs - thresholds[:, None]


def _with_bias_column(X: Array) -> Array:
    return np.column_stack([X, np.ones(len(X))])


def _random_layer(n_inputs: int, n_units: int, rng: np.random.RandomState) -> Array:
    """Draw weights of shape (units, inputs), small enough that tanh does not saturate."""
    return rng.normal(0, n_inputs**-0.5, (n_units, n_inputs))


@compiled()
def _epoch(X: Array, Y: Labels, order: Array, V: Array, W: Array, rate: float) -> float:
    """Take one gradient step for each row in ``order``, and return the mean loss.

    ``V`` holds the hidden layer's weights and ``W`` the output layer's. Both change in place.
    """
    n_hidden = len(V)
    n_labels = len(W)
    hidden = np.ones(n_hidden + 1)  # the last stays 1, for the bias
    hidden_gradient = np.empty(n_hidden + 1)
    outputs = np.empty(n_labels)
    loss = 0.0
    for i in order:
        n_pairs = (Y[i] == 1).sum() * (Y[i] == 0).sum()
        if n_pairs == 0:
            continue

        # Forward. The sum over pairs of labels is the product of these two sums.
        relevant_sum = 0.0
        irrelevant_sum = 0.0
        for unit in range(n_hidden):
            hidden[unit] = np.tanh(dot(V[unit], X[i]))
        for label in range(n_labels):
            outputs[label] = np.tanh(dot(W[label], hidden))
            if Y[i, label] == 1:
                relevant_sum += np.exp(-outputs[label])
            elif Y[i, label] == 0:
                irrelevant_sum += np.exp(outputs[label])
        loss += relevant_sum * irrelevant_sum / n_pairs

        # Backward. The derivative of tanh is 1 − tanh².
        hidden_gradient[:] = 0
        for label in range(n_labels):
            if np.isnan(Y[i, label]):
                continue
            if Y[i, label] == 1:
                slope = -np.exp(-outputs[label]) * irrelevant_sum
            else:
                slope = np.exp(outputs[label]) * relevant_sum
            slope *= (1 - outputs[label] ** 2) / n_pairs
            add_scaled(hidden_gradient, slope, W[label])
            add_scaled(W[label], -rate * slope, hidden)
        for unit in range(n_hidden):
            add_scaled(V[unit], -rate * hidden_gradient[unit] * (1 - hidden[unit] ** 2), X[i])
    return loss / len(order)
