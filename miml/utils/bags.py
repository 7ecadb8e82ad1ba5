"""Operations on bags, rows and label matrices that have been validated."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np
from scipy import sparse
from typing_extensions import TypeIs

from miml.utils.types import Array, Bags, Examples, ExamplesLike, Labels, Rows

# Most bags are tiny, so going through them one by one is slow. They are joined into blocks.
_BLOCK_INSTANCES = 4096
_BLOCK_CELLS = 1_000_000


def is_bags(X: Examples) -> TypeIs[Bags]:
    """Check whether validated examples are bags, and not rows."""
    return isinstance(X, list)


def issparse(X: Any) -> TypeGuard[sparse.csr_array]:
    """Check for a sparse matrix, in a form that tells a type checker so."""
    return sparse.issparse(X)


def sizes_of(bags: Bags) -> Array:
    """Return the number of instances in each bag."""
    return np.array([bag.shape[0] for bag in bags], dtype=np.int64)


def blocks(bags: Bags) -> Iterator[slice]:
    """Yield runs of consecutive bags that are cheap to :func:`join`. A large bag is one run."""
    start = n_instances = n_cells = 0
    for i, bag in enumerate(bags):
        n_instances += bag.shape[0]
        n_cells += bag.size  # of a sparse bag, those that are stored
        if i > start and (n_instances > _BLOCK_INSTANCES or n_cells > _BLOCK_CELLS):
            yield slice(start, i)
            start, n_instances, n_cells = i, bag.shape[0], bag.size
    yield slice(start, len(bags))


def join(bags: Bags) -> Any:
    """Stack the instances of dense or sparse bags as one matrix. A single bag is not copied."""
    if len(bags) == 1:
        return bags[0]
    return sparse.vstack(bags, "csr") if sparse.issparse(bags[0]) else np.concatenate(bags)


def bag_sums(bags: Bags) -> Any:
    """Add up each bag's instances, as the rows of a dense or sparse float64 matrix."""

    def of_block(bags: Bags) -> Any:
        starts = np.r_[0, sizes_of(bags).cumsum()]
        return sparse.csr_array((np.ones(starts[-1]), np.arange(starts[-1]), starts)) @ join(bags)

    return join([of_block(bags[block]) for block in blocks(bags)])


def dense(X: Rows) -> Array:
    """Return ``X`` as an ordinary array, if it is sparse."""
    return X.toarray() if issparse(X) else X


def count_examples(X: ExamplesLike) -> int:
    """Return the number of bags or rows."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take(X: ExamplesLike, rows: Array, columns: Array | None = None) -> Any:
    """Select some bags or rows; with ``columns``, that block of a matrix over pairs."""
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


def is_labelled(Y: Labels) -> Array:
    """Mark the examples that have at least one known label."""
    return np.asarray(~np.isnan(Y).all(axis=1))


def label_frequencies(Y: Labels) -> Array:
    """Compute each label's frequency among the examples where it is known; 0 if in none."""
    n_known = (~np.isnan(Y)).sum(axis=0)
    return np.nansum(Y, axis=0) / n_known.clip(min=1)


def bag_summaries(bags: Bags) -> Array:
    """Return each bag's mean, least and greatest value of every feature."""
    instances = np.concatenate(bags)
    sizes = np.array([len(bag) for bag in bags])
    starts = sizes.cumsum() - sizes
    mean = np.add.reduceat(instances, starts) / sizes[:, None]
    least = np.fmin.reduceat(instances, starts)
    greatest = np.fmax.reduceat(instances, starts)
    return np.hstack([mean, least, greatest])
