"""Extra trees (Geurts, Ernst & Wehenkel 2006) and gradient boosting, for labels with unknowns.

scikit-learn grows the trees. Extra trees are kept as plain arrays, so that a saved model does not
depend on its version. They need no folds, as they are validated out of bag.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logit

from miml.learners.base import SEED_LIMIT, label_order
from miml.learners.baselines.tuned import Tuned, validation_score
from miml.learners.search import Setting, first_best
from miml.utils.bags import dense, issparse, label_frequencies
from miml.utils.batching import in_batches, sample
from miml.utils.jit import compiled
from miml.utils.threads import on_threads
from miml.utils.types import Array, Estimator, Labels, Rows

_SHARE = 0.75  # of the examples, or of their groups, that one tree sees
_TREES = 64
_TUNING_TREES = 32
_FINAL_TREES = 128


_MAX_FEATURES = 2000  # of sparse vectors, the commonest are used
_MANY = (100, 500)  # a quarter of the features, but within these bounds
_MAX_ROWS = 20_000  # for one tree
_MAX_TARGETS = 12  # more labels are mixed into this many to choose the splits (Joly et al. 2014)
_FASTER_SPARSE = 0.1  # the share of cells that are not zero, up to which rows stay sparse
_PRIOR_WEIGHT = 1e-3  # of a label's frequency, which decides where no neighbour's label is known
_GRID = 2.0**-20  # on which targets lie, so that their sums are exact and ties fall alike anywhere


_FIXED = {"max_bins": 32, "max_features": 0.3, "min_samples_leaf": 5, "early_stopping": False}


class Trees(Tuned):
    """Extra trees as a member of AutoMIML. They try many features at each split.

    So they find the few that matter among many that do not, which is where kernels fail.
    """

    _settings: ClassVar = [{"features": "many", "leaf": 3}]

    def _tune(self, F: Rows, Y: Labels, groups: Array | None, seed: int) -> tuple[Array, Array]:
        (self.best_params_,) = self._settings
        samples = _samples(len(Y), groups, _TREES, seed)
        self.predictor_ = grow(F, Y, samples, seed, **self.best_params_)
        return np.arange(len(Y)), self.predictor_.out_of_bag(F, samples)


class TunedTrees(Tuned):
    """Extra trees whose setting is chosen out of bag. The final trees each see every example."""

    _settings: ClassVar = [
        {"features": features, "leaf": leaf} for features in ("few", "many") for leaf in (1, 3)
    ]

    def _tune(self, F: Rows, Y: Labels, groups: Array | None, seed: int) -> tuple[Array, Array]:
        samples = _samples(len(Y), groups, _TUNING_TREES, seed)
        forests = (grow(F, Y, samples, seed, **setting) for setting in self._settings)
        scores = [forest.out_of_bag(F, samples) for forest in forests]
        best = first_best(np.array([validation_score(Y, each) for each in scores]))
        self.best_params_ = self._settings[best]
        everything = np.arange(len(Y))
        self.predictor_ = grow(F, Y, [everything] * _FINAL_TREES, seed, **self.best_params_)
        return everything, scores[best]


def _samples(n: int, groups: Array | None, n_trees: int, seed: int) -> list[Array]:
    """Draw a subsample of the ``n`` examples for each tree, in whole groups."""
    names, units = np.unique(np.arange(n) if groups is None else groups, return_inverse=True)
    n_seen = max(1, int(_SHARE * len(names)))
    rng = np.random.RandomState(seed)
    return [np.flatnonzero(rng.permutation(len(names))[units] < n_seen) for _ in range(n_trees)]


class Tree(NamedTuple):
    """A decision tree. A row goes ``left`` if its ``feature`` is at most ``threshold``.

    ``left`` is −1 at a leaf. ``members`` has a row for each node: at a leaf, equal weights for the
    training examples in it.
    """

    feature: Array
    threshold: Array
    left: Array
    right: Array
    members: sparse.csr_array

    def neighbours(self, X: Array) -> sparse.csr_array:
        """Find each row's leaf, and return the weights of the training examples in it."""
        return self.members[_leaves(self.feature, self.threshold, self.left, self.right, X)]


@compiled()
def _leaves(feature: Array, threshold: Array, left: Array, right: Array, X: Array) -> Array:
    nodes = np.zeros(len(X), np.int64)
    for i in range(len(X)):
        node = 0
        while left[node] >= 0:
            node = left[node] if X[i, feature[node]] <= threshold[node] else right[node]
        nodes[i] = node
    return nodes


class Forest(NamedTuple):
    """Extra trees. A label's score is its frequency among the known entries of the leaves."""

    columns: Array
    trees: list[Tree]
    present: sparse.csr_array
    unknown: sparse.csr_array
    frequencies: Array

    def __call__(self, F: Rows) -> Array:
        X = _as_float32(F[:, self.columns])
        return self._averaged(sum(tree.neighbours(X) for tree in self.trees))

    def out_of_bag(self, F: Rows, samples: list[Array]) -> Array:
        """Score the training vectors ``F`` out of bag: each by the trees whose samples lack it."""
        unseen = [np.bincount(rows, minlength=F.shape[0]) == 0 for rows in samples]

        def scores(rows: Array) -> Array:
            X = _as_float32(F[rows][:, self.columns])
            weights = (
                tree.neighbours(X).multiply(is_unseen[rows, None])
                for tree, is_unseen in zip(self.trees, unseen, strict=True)
            )
            return self._averaged(sum(weights))

        return in_batches(scores, np.arange(F.shape[0]), "out-of-bag scores")

    def _averaged(self, weights: Any) -> Array:
        present = dense(weights @ self.present) + _PRIOR_WEIGHT * self.frequencies
        known = weights.sum(axis=1)[:, None] - dense(weights @ self.unknown) + _PRIOR_WEIGHT
        return present / known


def grow(F: Rows, Y: Labels, samples: list[Array], seed: int, features: str, leaf: int) -> Forest:
    """Grow an extra tree on each of the ``samples`` of rows, with ``leaf`` or more to a leaf.

    Each split tries ``"few"`` of the ``features``, the square root of their number, or ``"many"``.
    """
    from sklearn.tree import ExtraTreeRegressor  # slow to import

    columns = _commonest_columns(F)
    F = F[:, columns]
    if issparse(F) and F.nnz > _FASTER_SPARSE * F.shape[0] * F.shape[1]:
        F = F.toarray()
    F = F.astype(np.float32)
    many = min(len(columns), int(np.clip(len(columns) // 4, *_MANY)))
    n_tried = many if features == "many" else "sqrt"
    frequencies = label_frequencies(Y)
    departures = np.nan_to_num(Y - frequencies)[:, label_order(Y)]
    departures = (departures / _GRID).round() * _GRID

    def grow_one(job: tuple[Array, int]) -> Tree:
        rows, own_seed = job
        rows = rows[sample(len(rows), _MAX_ROWS, own_seed)]
        X = _with_int32_indices(F[rows])
        model = ExtraTreeRegressor(
            max_features=n_tried, min_samples_leaf=leaf, random_state=own_seed
        )
        nodes = model.fit(X, _targets(departures, own_seed)[rows]).tree_
        leaves = nodes.apply(X)
        weights = 1 / np.bincount(leaves)[leaves]
        members = sparse.csr_array((weights, (leaves, rows)), (nodes.node_count, len(Y)))
        parts = nodes.feature, nodes.threshold, nodes.children_left, nodes.children_right
        return Tree._make([*(part.copy() for part in parts), members])

    seeds = np.random.RandomState(seed).randint(SEED_LIMIT, size=len(samples))
    trees = on_threads(grow_one, list(zip(samples, seeds.tolist(), strict=True)), "trees")
    present, unknown = (sparse.csr_array(each, dtype=float) for each in (Y == 1, np.isnan(Y)))
    return Forest(columns, trees, present, unknown, frequencies)


def _targets(departures: Array, seed: int) -> Array:
    """Choose a tree's targets: the labels, or a random projection of many."""
    n_labels = departures.shape[1]
    if n_labels <= _MAX_TARGETS:
        return departures
    return departures @ np.random.RandomState(seed).choice([-1.0, 1.0], (n_labels, _MAX_TARGETS))


def _commonest_columns(F: Rows) -> Array:
    if not issparse(F):
        return np.arange(F.shape[1])
    counts = (F != 0).sum(axis=0)
    return np.sort(np.argsort(-counts, kind="stable")[:_MAX_FEATURES])


def _as_float32(X: Rows) -> Array:
    return np.ascontiguousarray(dense(X), np.float32)


def _with_int32_indices(X: Rows) -> Any:
    """Convert sparse indices to 32 bits, which scikit-learn's trees require."""
    if issparse(X):
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


class Boosted(NamedTuple):
    """The first ``rounds`` trees of each label's model. A label that never varies has a number."""

    models: list[Any]
    rounds: int

    def __call__(self, F: Rows) -> Array:
        F = dense(F)
        return np.column_stack([self._log_odds(model, F) for model in self.models])

    def _log_odds(self, model: Estimator, F: Array) -> Array:
        if isinstance(model, float):
            return np.full(len(F), model)
        return next(islice(model.staged_decision_function(F), self.rounds - 1, None))


class Boosting(Tuned):
    """Gradient-boosted trees, tuned in their number of ``leaves`` and of ``rounds``."""

    _settings: ClassVar = [
        {"leaves": leaves, "rounds": rounds} for leaves in (4, 12) for rounds in (25, 50, 100)
    ]
    _gives_log_odds = True
    _enough_held_out = 120  # every fold costs two models for each label

    def _predictors(
        self, F: Rows, Y: Labels, settings: Sequence[Setting], seed: int
    ) -> Iterator[Boosted]:
        F = dense(F)
        for leaves, alike in groupby(settings, lambda setting: setting["leaves"]):
            rounds = [setting["rounds"] for setting in alike]
            models = [_boost(F, y, leaves, max(rounds), seed) for y in Y.T]
            yield from (Boosted(models, each) for each in rounds)


def _boost(F: Array, y: Array, leaves: int, rounds: int, seed: int) -> Any:
    """Boost on the known entries of ``y``, or return their log-odds if they are all alike."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import

    known = ~np.isnan(y)
    if len(np.unique(y[known])) < 2:
        return float(logit((y[known].sum() + 0.05) / (known.sum() + 0.1)))
    model = HistGradientBoostingClassifier(
        max_iter=rounds, max_leaf_nodes=leaves, random_state=seed, **_FIXED
    )
    return model.fit(F[known], y[known])
