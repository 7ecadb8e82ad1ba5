"""MIMLPool's feature maps (TF-IDF, PCA, Nyström), and how they are learned without labels."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.cluster import kmeans_plusplus
from sklearn.preprocessing import normalize

from miml.geometry.kernels import nystroem, total_variance
from miml.utils.bags import blocks, dense, join, sizes_of
from miml.utils.batching import sample
from miml.utils.types import Array, Bags

_SAMPLE_INSTANCES = 100_000
_SAMPLE_CELLS = 4_000_000
_FEW_INSTANCES = 10_000  # enough to find landmarks, centres and spreads
_MOSTLY_ZERO = 0.25  # the share of cells that are not zero, at most
_ALIKE_SPREADS = 2  # features whose spreads are within this factor need no standardising
_ROUNDING = 1e-6  # a spread or singular value below this share of the largest is rounding error
_OVERSAMPLING = 10
_POWER_STEPS = 4
_GAMMA = 0.7  # over the total variance
_TELLING_WEIGHT = 3  # of the telling instances as landmarks, beside a random sample's 1


@dataclass
class Used:
    """Keeps the ``columns`` that are not always zero, as a sparse matrix."""

    columns: Array

    def __call__(self, X: Any) -> sparse.csr_array:
        return sparse.csr_array(X, dtype=np.float64)[:, self.columns]


@dataclass
class TfIdf:
    """Damps sparse counts by log(1 + count), weights them by ``idf``, and gives rows length 1."""

    idf: Array

    def __call__(self, X: sparse.csr_array) -> sparse.csr_array:
        X = X.copy()
        X.sum_duplicates()
        X.data = np.log1p(X.data.clip(min=0)) * self.idf[X.indices]
        return normalize(X, copy=False)


@dataclass
class Projection:
    """``X @ matrix − shift``. With ``unit``, each row then gets length 1."""

    matrix: Array
    shift: Array
    unit: bool

    def __call__(self, X: Any) -> Array:
        projected = X @ self.matrix.astype(X.dtype, copy=False) - self.shift.astype(X.dtype)
        return normalize(projected, copy=False) if self.unit else projected


@dataclass
class Gaussian:
    """Nyström's features for the kernel exp(−γ‖x − y‖²)."""

    gamma: float
    landmarks: Array
    whitening: Array

    def __call__(self, X: Array) -> Array:
        kernel = gaussian_kernel(X, self.landmarks.astype(X.dtype), self.gamma)
        return kernel @ self.whitening.astype(X.dtype)


def gaussian_kernel(X: Array, landmarks: Array, gamma: float) -> Array:
    """The ``(rows, landmarks)`` kernel, in the precision of the arguments."""
    exponents = X @ (2 * gamma * landmarks.T)
    exponents -= gamma * np.vecdot(X, X)[:, None]
    exponents -= gamma * np.vecdot(landmarks, landmarks)
    return np.exp(exponents, out=exponents)


class Features(NamedTuple):
    """The ``steps``, one after another.

    A model works on (features − ``centre``) / ``spread``, which have a total variance of 1. That
    last step is folded into its weights, so sparse rows stay sparse and dense ones are not copied.
    """

    name: str
    source: str  # the bags that they were learnt from
    steps: tuple[Any, ...]
    centre: Array
    spread: Array

    def __call__(self, X: Any) -> Any:
        """The features of the instances ``X``, as a dense or sparse matrix."""
        return apply_steps(self.steps, X)


def apply_steps(steps: tuple[Any, ...], X: Any) -> Any:
    """The instances ``X`` after ``steps``. Dense float32 stays float32."""
    if X.dtype not in (np.float32, np.float64):
        X = X.astype(np.float64)
    for step in steps:
        X = step(X)
    return X


class Proposer:
    """Learns features from ``bags``, or from a sample of their instances where that is enough."""

    def __init__(self, bags: Bags, source: str, seed: int) -> None:
        self._bags = bags
        self._source = source
        self._seed = seed
        self._sample, self._owners = _sample_instances(bags, seed)
        self._few = self._sample[sample(self._sample.shape[0], _FEW_INSTANCES, seed)]
        values = self._few.data if sparse.issparse(self._few) else self._few
        self._is_sparse = np.count_nonzero(values) <= _MOSTLY_ZERO * math.prod(self._few.shape)
        self.holds_counts = self._is_sparse and bool((values % 1 == 0).all())

    def linear(self) -> list[Features]:
        """The features as they are and, where that makes a difference, rescaled or as TF-IDF."""
        if not self._is_sparse:
            return self._scalings((), _deviations(dense(self._sample)))
        bag_counts, is_signed = _occurrences(self._bags)
        used = Used(np.flatnonzero(bag_counts) if bag_counts.any() else np.arange(1))
        largest = abs(used(self._sample)).max(axis=0).toarray().ravel()
        found = self._scalings((used,), largest)
        if is_signed:
            return found
        if self.holds_counts:  # they are all in one unit
            del found[1:]
        idf = 1 + np.log((1 + len(self._bags)) / (1 + bag_counts[used.columns]))
        return [self._features("TF-IDF", (used, TfIdf(idf))), *found]

    def _scalings(self, steps: tuple[Any, ...], sizes: Array) -> list[Features]:
        """``sizes`` are the features' typical magnitudes, or 0 where a feature does not vary."""
        varies = sizes > 0
        common = np.full(len(sizes), sizes.max() or 1.0)
        found = [self._features("linear", steps, common)]
        if varies.any() and sizes.max() > _ALIKE_SPREADS * sizes[varies].min():
            found.append(self._features("standardised", steps, np.where(varies, sizes, common)))
        return found

    def projected(self, base: Features, ranks: list[int]) -> list[Features]:
        """``base`` on its first principal directions, for each of the ``ranks``.

        Sparse instances say little one by one. So their sums over each bag shape the directions
        too, which are weighted by their strength, and a projected instance gets length 1.
        """
        X = base(self._sample)
        is_sparse = bool(base.steps)
        if is_sparse:
            X = X @ sparse.diags_array(1 / base.spread)
            X = sparse.vstack([_with_length_1(X), _with_length_1(_sums(X, self._owners))], "csr")
        else:
            X = (dense(X) - base.centre) / base.spread
        strengths, directions = _principal_directions(X, max(ranks), self._seed)
        rank_of_data = max(1, (strengths > _ROUNDING * strengths[0]).sum())
        matrix = directions / base.spread[:, None]
        if is_sparse:
            matrix *= strengths
        shift = np.zeros(len(strengths)) if is_sparse else base.centre @ matrix
        found = []
        for rank in sorted({min(rank, rank_of_data) for rank in ranks}):
            step = Projection(matrix[:, :rank].copy(), shift[:rank], is_sparse)
            found.append(self._features(f"{base.name}, projected to {rank}", (*base.steps, step)))
        return found

    def gaussian(self, base: Features, telling: Any, n_landmarks: int) -> Features:
        """Nyström features of the dense ``base``.

        Landmarks are k-means++ seeds, drawn mostly from the ``telling`` instances. So they reach
        rare kinds of instance, which a random sample would miss.
        """
        usual = base(self._few)
        points = np.vstack([usual, base(telling)])
        weights = np.full(len(points), _TELLING_WEIGHT / telling.shape[0])
        weights[: len(usual)] = 1 / len(usual)
        landmarks, _ = kmeans_plusplus(
            points,
            min(n_landmarks, len(points)),
            sample_weight=weights,
            random_state=self._seed,
            n_local_trials=1,
        )
        gamma = _GAMMA / (total_variance(usual) or 1)
        whitening = nystroem(gaussian_kernel(landmarks, landmarks, gamma), _ROUNDING)
        steps = (*base.steps, Gaussian(gamma, landmarks, whitening))
        return self._features(f"{base.name}, Gaussian", steps)

    def _features(self, name: str, steps: tuple[Any, ...], sizes: Any = 1.0) -> Features:
        """``steps``, with spreads in proportion to ``sizes``."""
        X = apply_steps(steps, self._few)
        sizes = np.broadcast_to(sizes, X.shape[1])
        scaled = X * (1 / sizes)
        spread = np.sqrt(total_variance(scaled))
        centre = np.asarray(X.mean(axis=0)).ravel()
        spreads = sizes * (spread if spread > _ROUNDING else 1)
        return Features(name, self._source, steps, centre, spreads)


def _principal_directions(X: Any, rank: int, seed: int) -> tuple[Array, Array]:
    """The largest singular values of ``X``, and their right vectors as columns.

    This is subspace iteration. Unlike scikit-learn's, it never factorises a matrix with a row for
    each instance, which would take most of the time.
    """
    width = min(rank + _OVERSAMPLING, X.shape[1])
    basis = np.random.RandomState(seed).normal(size=(X.shape[1], width))
    for _ in range(_POWER_STEPS if width < X.shape[1] else 1):
        basis, _ = linalg.qr(X.T @ (X @ basis), mode="economic")
    projected = X @ basis
    variances, rotation = linalg.eigh(projected.T @ projected)
    strengths = np.sqrt(variances[::-1][:rank].clip(min=0))
    return strengths, basis @ rotation[:, ::-1][:, :rank]


def _sample_instances(bags: Bags, seed: int) -> tuple[Any, Array]:
    """Random instances in float64, and the position of each one's bag."""
    sizes = sizes_of(bags)
    n_cells = sum(bag.size for bag in bags)
    share = min(_SAMPLE_INSTANCES / sizes.sum(), _SAMPLE_CELLS / max(n_cells, 1))
    chosen = sample(sizes.sum(), max(2, int(share * sizes.sum())), seed)
    edges = np.r_[0, sizes.cumsum()]
    parts = []
    for block in blocks(bags):
        first, last = np.searchsorted(chosen, edges[[block.start, block.stop]])
        parts.append(join(bags[block])[chosen[first:last] - edges[block.start]])
    return join(parts).astype(np.float64), np.searchsorted(edges, chosen, side="right") - 1


def _occurrences(bags: Bags) -> tuple[Array, bool]:
    """For each feature, in how many bags it is not zero; and whether any value is negative."""
    counts = np.zeros(bags[0].shape[1])
    is_signed = False
    for block in blocks(bags):
        X = sparse.csr_array(join(bags[block]), dtype=np.float64)
        sizes = sizes_of(bags[block])
        counts += (_sums(abs(X), np.arange(len(sizes)).repeat(sizes)) > 0).sum(axis=0)
        is_signed |= bool((X.data < 0).any())
    return counts, is_signed


def _sums(X: sparse.csr_array, owners: Array) -> sparse.csr_array:
    """The sum of the rows of each owner."""
    return sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners))))) @ X


def _with_length_1(X: sparse.csr_array) -> sparse.csr_array:
    """``X`` with rows of one length, such that all its entries together have length 1."""
    return normalize(X) / np.sqrt(X.shape[0])


def _deviations(X: Array) -> Array:
    """Each column's standard deviation, however small its units; 0 if it is constant."""
    ranges = np.ptp(X, axis=0)
    return ranges * ((X - X[0]) / np.where(ranges > 0, ranges, 1)).std(axis=0)
