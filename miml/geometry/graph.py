"""The neighbour graph of manifold regularisation (Belkin, Niyogi & Sindhwani 2006)."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from miml.geometry.kernels import centre_of, centred
from miml.geometry.neighbours import forest_neighbours, nearest
from miml.utils.batching import MAX_EXACT, batches
from miml.utils.types import Array, Rows

FROM_TREES = "neighbours from random projection trees"  # for a learner's approximations_
_MAX_LEAF_SIZE = 512  # rows


def neighbour_graph(
    X: Rows, n_neighbors: int, max_exact: int = MAX_EXACT, edge_weights: str = "heat"
) -> sparse.csr_array:
    """Build the symmetric k-nearest-neighbour graph, and return its weights W.

    By the ``"heat"`` kernel an edge of length d weighs exp(−d² / 2σ²), where σ² is the mean d² to
    those neighbours; a ``"binary"`` one weighs 1.
    With more than ``max_exact`` rows, the neighbours are approximate.
    """
    n = X.shape[0]
    k = min(n_neighbors, n - 1)
    if k == 0:
        return sparse.csr_array((n, n))
    if n > max_exact:
        leaf_size = max(min(_MAX_LEAF_SIZE, max_exact), 2 * k + 2)
        squared, neighbours = forest_neighbours(X, k, leaf_size)
    else:
        squared, neighbours = nearest(X, k)
    bandwidth = 2 * squared.mean() or 1  # any will do if all the distances are zero
    weights = np.exp(-squared.ravel() / bandwidth) if edge_weights == "heat" else np.ones(n * k)
    row_starts = np.arange(0, n * k + 1, k)
    W = sparse.csr_array((weights, neighbours.ravel(), row_starts), shape=(n, n))
    return W.maximum(W.T)


def laplacian_penalty(W: sparse.csr_array, F: Rows) -> Array:
    """FᵀLF with L = D − W, so that uᵀ(FᵀLF)u = ½ Σ Wᵢⱼ (Fᵢu − Fⱼu)²."""
    L = (sparse.diags_array(W.sum(axis=1)) - W).tocsr()
    centre = centre_of(F)  # L ignores a constant; removing it avoids cancellation
    total = np.zeros((F.shape[1], F.shape[1]))
    for rows in batches(F.shape[0]):
        total += safe_sparse_dot(centred(F[rows], centre).T, L[rows] @ F, dense_output=True)
    return total


def affine_penalty(W: sparse.csr_array, F: Rows, *, normalized: bool) -> Array:
    """Return P such that uᵀPu = fᵀLf, for f = Fw + b and u = [w; b].

    L is D − W or, ``normalized``, D^−½ (D − W) D^−½. Only the first ignores the constant b.
    """
    if not normalized:
        return np.pad(laplacian_penalty(W, F), (0, 1))
    degrees = W.sum(axis=1)
    scale = np.divide(1, np.sqrt(degrees), out=np.zeros(len(degrees)), where=degrees > 0)
    stack = partial(sparse.hstack, format="csr") if sparse.issparse(F) else np.hstack
    return laplacian_penalty(W, stack([sparse.diags_array(scale) @ F, scale[:, None]]))
