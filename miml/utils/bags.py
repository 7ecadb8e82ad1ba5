"""Operations on bags, rows and label matrices that have been validated."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from miml.utils.types import Array, Bags

# Most bags are tiny, so going through them one by one is slow. They are joined into blocks.
_BLOCK_INSTANCES = 4096
_BLOCK_CELLS = 1_000_000


def sizes_of(bags: Bags) -> Array:
    """The number of instances in each bag."""
    return np.array([bag.shape[0] for bag in bags], dtype=np.int64)


def blocks(bags: Bags) -> Iterator[slice]:
    """Runs of consecutive bags that are cheap to :func:`join`. A large bag is a run by itself."""
    start = n_instances = n_cells = 0
    for i, bag in enumerate(bags):
        n_instances += bag.shape[0]
        n_cells += bag.size  # of a sparse bag, those that are stored
        if i > start and (n_instances > _BLOCK_INSTANCES or n_cells > _BLOCK_CELLS):
            yield slice(start, i)
            start, n_instances, n_cells = i, bag.shape[0], bag.size
    yield slice(start, len(bags))


def join(bags: Bags) -> Any:
    """The instances of dense or sparse bags, as one matrix. A single bag is not copied."""
    if len(bags) == 1:
        return bags[0]
    return sparse.vstack(bags, "csr") if sparse.issparse(bags[0]) else np.concatenate(bags)


def bag_sums(bags: Bags) -> Any:
    """Add up each bag's instances, as the rows of a dense or sparse float64 matrix."""

    def of_block(bags: Bags) -> Any:
        starts = np.r_[0, sizes_of(bags).cumsum()]
        return sparse.csr_array((np.ones(starts[-1]), np.arange(starts[-1]), starts)) @ join(bags)

    return join([of_block(bags[block]) for block in blocks(bags)])


def dense(X: Any) -> Array:
    """``X`` as an ordinary array, if it is sparse."""
    return X.toarray() if sparse.issparse(X) else X


def count_examples(X: Any) -> int:
    """The number of bags or rows."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take(X: Any, rows: Array, columns: Array | None = None) -> Any:
    """Some bags or rows of ``X``; with ``columns``, that block of a matrix over pairs."""
    if columns is not None:
        return np.asarray(X)[np.ix_(rows, columns)]
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else [X[i] for i in rows]


def split_like(points: Array, bags: Bags) -> Bags:
    """Cut an array with a row for each instance of ``bags`` into one part for each bag."""
    edges = [0, *sizes_of(bags).cumsum().tolist()]
    return [points[start:end] for start, end in pairwise(edges)]


def is_labelled(Y: Array) -> Array:
    """Which examples have at least one known label."""
    return np.asarray(~np.isnan(Y).all(axis=1))


def label_frequencies(Y: Array) -> Array:
    """How often each label is present, among the examples where it is known; 0 if in none."""
    n_known = (~np.isnan(Y)).sum(axis=0)
    return np.nansum(Y, axis=0) / n_known.clip(min=1)


def summaries(bags: Bags) -> Array:
    """Each bag's mean, least and greatest value of every feature."""
    instances = np.concatenate(bags)
    sizes = np.array([len(bag) for bag in bags])
    starts = sizes.cumsum() - sizes
    mean = np.add.reduceat(instances, starts) / sizes[:, None]
    least = np.fmin.reduceat(instances, starts)
    greatest = np.fmax.reduceat(instances, starts)
    return np.hstack([mean, least, greatest])
