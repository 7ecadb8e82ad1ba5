"""The neighbour graph of manifold regularisation (Belkin, Niyogi & Sindhwani 2006)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from miml.bags import Array
from miml.compiled import compiled
from miml.kernels import centre_of, centred
from miml.progress import track
from miml.scale import MAX_EXACT, batches

_TREES = 12
_LEAF = 800  # rows, at most


def neighbour_graph(X: Any, n_neighbors: int, max_exact: int = MAX_EXACT) -> sparse.csr_array:
    """Weights W of the graph that joins two rows if either is among the other's nearest.

    An edge of length d weighs exp(−d² / 2σ²), where σ² is the mean d² to those neighbours.
    With more than ``max_exact`` rows, the neighbours are approximate.
    """
    n, k, X = X.shape[0], min(n_neighbors, X.shape[0] - 1), centred(X, centre_of(X))
    if k == 0:
        return sparse.csr_array((n, n))
    if n > max_exact:
        squared, neighbours = forest_neighbours(X, k, max(min(_LEAF, max_exact), 2 * k + 2))
    else:
        distances, neighbours = NearestNeighbors(n_neighbors=k).fit(X).kneighbors()
        squared = distances**2
    weights = np.exp(-squared.ravel() / (2 * squared.mean() or 1))
    W = sparse.csr_array((weights, neighbours.ravel(), np.arange(0, n * k + 1, k)), shape=(n, n))
    return W.maximum(W.T)


def forest_neighbours(X: Any, k: int, leaf_size: int) -> tuple[Array, Array]:
    """Squared distances and positions of each row's k nearest among those that share a leaf.

    The leaves are those of random projection trees, so time grows as n log n.
    """
    rng, norms = np.random.RandomState(0), row_norms(X, squared=True)
    squared, neighbours = np.full((len(norms), k), np.inf), np.full((len(norms), k), -1)
    for _ in track(range(_TREES), "neighbours"):
        for rows, leaf in _leaves(X, np.arange(len(norms)), leaf_size, rng):
            products = safe_sparse_dot(leaf, leaf.T, dense_output=True)
            _keep_nearest(squared, neighbours, rows, norms[rows], np.ascontiguousarray(products))
    return squared, neighbours


def _leaves(X: Any, rows: Array, size: int, rng: Any) -> Iterator[tuple[Array, Any]]:
    """Halve the rows along the line through two of them, until at most ``size`` are left."""
    if len(rows) <= size:
        yield rows, X
        return
    direction = np.array([1.0, -1.0]) @ X[rng.choice(len(rows), 2, replace=False)]
    for half in np.array_split(np.argsort(X @ direction, kind="stable"), 2):
        yield from _leaves(X[half], rows[half], size, rng)


@compiled()
def _keep_nearest(squared: Array, found: Array, rows: Array, norms: Array, products: Array) -> None:
    """Replace each row's farthest neighbour by any new one of this leaf that is nearer."""
    for i, row in enumerate(rows):
        farthest = squared[row].max()
        for j in range(len(rows)):
            square = max(norms[i] + norms[j] - 2 * products[i, j], 0.0)
            if square < farthest and i != j and rows[j] not in found[row]:
                place = squared[row].argmax()
                squared[row, place], found[row, place] = square, rows[j]
                farthest = squared[row].max()


def roughness(W: sparse.csr_array, F: Any) -> Array:
    """FᵀLF with L = D − W, so that uᵀ(FᵀLF)u = ½ Σ Wᵢⱼ (Fᵢu − Fⱼu)²."""
    L, centre = (sparse.diags_array(W.sum(axis=1)) - W).tocsr(), centre_of(F)
    # L ignores a constant; removing it avoids cancellation.
    total = np.zeros((F.shape[1], F.shape[1]))
    for rows in batches(F.shape[0]):
        total += safe_sparse_dot(centred(F[rows], centre).T, L[rows] @ F, dense_output=True)
    return total
