"""Examples that must be held out together: groups, such as a patient's, and duplicates."""

from hashlib import blake2b
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from miml.utils.bags import bag_sums, dense, is_bags, is_labelled, issparse
from miml.utils.batching import sample
from miml.utils.types import Array, Examples, Labels, Rows

_NATURAL_REPEATS = 2.5  # if chance alone repeats an example this often, repeats are no duplicates
_STOCK_SHARE, _STOCK_COUNT = 0.1, 20  # nor are those of a stock example, such as an empty text
_MAX_SAMPLED = 2000  # distinct examples, from which the features' entropy is estimated
_MAX_DISCRETE_FEATURES = 1000
_DOMINANT = 0.6  # the share of a value that says little, such as 0 in one of several indicators


def group_names(groups: Any, n_examples: int) -> list[str]:
    """Write each example's group as text. None, NaN and ``""`` are no group, and become ``""``."""
    names = np.asarray(groups, dtype=object)
    if names.shape != (n_examples,):
        raise ValueError(
            f"groups must have an entry for each of the {n_examples} examples; got shape "
            f"{names.shape}."
        )
    return ["" if _is_blank(name) else str(name) for name in names]


def check_groups(groups: Any, n_examples: int) -> Array:
    """Number the groups in order of appearance. An example in none is a group by itself."""
    number_of: dict[Any, int] = {}
    keys = (name or object() for name in group_names(groups, n_examples))
    return np.array([number_of.setdefault(key, len(number_of)) for key in keys])


def group_index(groups: Any, n_examples: int) -> Array:
    """Number the groups. With no ``groups`` at all, each example is a group by itself."""
    return np.arange(n_examples) if groups is None else check_groups(groups, n_examples)


def count_groups(Y: Labels, groups: Any) -> int:
    """Count the groups that have a labelled example, which is the most folds there can be."""
    return len(np.unique(group_index(groups, len(Y))[is_labelled(Y)]))


def _is_blank(name: Any) -> bool:
    if isinstance(name, str):
        return not name
    return str(name) in ("None", "nan", "<NA>", "NaT")


def members_of(groups: Array) -> list[Array]:
    """Return the positions of the examples in each group."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def is_alone(groups: Array) -> Array:
    """Mark the examples that are a group by themselves."""
    return np.bincount(groups)[groups] == 1


def group_sums(values: Array, groups: Array) -> Array:
    """Give each row of ``values`` the sum over the rows of its group."""
    membership = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return (membership @ values)[groups]


def groups_of(groups: Array | None, rows: Array) -> Array | None:
    """Return the groups of some examples, if there are groups."""
    return None if groups is None else groups[rows]


def as_vectors(X: Examples) -> Any:
    """Return a row for each example. Bags of the same instances, in any order, get equal rows."""
    if not is_bags(X):
        return X
    sums = bag_sums(X)
    if issparse(sums):
        return sums
    mantissas, exponents = np.frexp(sums)  # rounding these hides the order of the sum
    return np.ldexp(mantissas.astype(np.float32), exponents, dtype=np.float64)


def fingerprints(X: Examples) -> Array:
    """Hash each bag or row to a number."""

    def digest(*parts: Array) -> bytes:
        content = b"".join(np.asarray(part, np.float64).tobytes() for part in parts)
        return blake2b(content, digest_size=8).digest()

    if issparse(X):
        X = sparse.csr_array(X).sorted_indices()
        digests = [digest(X.data[a:b], X.indices[a:b]) for a, b in pairwise(X.indptr)]
    else:
        digests = [digest(x.data, x.indices) if issparse(x) else digest(x) for x in X]
    return np.frombuffer(b"".join(digests), np.int64).copy()


def expected_repeats(vectors: Rows) -> float:
    """Estimate how many of these rows would equal a new one by chance.

    That is their number over the number of possible rows, which comes from the entropy of the
    features. It is nearly 0, unless the features are few and discrete.
    """
    _, distinct = np.unique(fingerprints(vectors), return_index=True)
    rows = vectors[np.sort(distinct)[sample(len(distinct), _MAX_SAMPLED, random_state=0)]]
    used = np.flatnonzero((rows != 0).sum(axis=0))
    if len(used) > _MAX_DISCRETE_FEATURES:
        return 0.0
    rows = np.nan_to_num(dense(rows[:, used]), nan=np.pi)  # a missing value is one more value
    entropy = 0.0
    # The two indicators of a binary feature count once.
    for column in {column.tobytes(): column for column in abs(rows - rows[0]).T}.values():
        shares = np.unique(column, return_counts=True)[1] / len(column)
        entropy -= (shares * np.log(shares))[shares <= _DOMINANT].sum()
    return float(vectors.shape[0] * np.exp(-entropy))


def group_duplicates(X: Examples, groups: Array | None) -> Array | None:
    """Merge the numbered ``groups`` so that duplicates share one; None if there are neither.

    Repeats that chance explains stay apart, because new data will have them too.
    """
    vectors = as_vectors(X)
    _, first, kinds, counts = np.unique(
        fingerprints(vectors), return_index=True, return_inverse=True, return_counts=True
    )
    n = len(kinds)
    is_stock = counts > max(_STOCK_COUNT, _STOCK_SHARE * n)
    original = np.where(is_stock[kinds], np.arange(n), first[kinds])
    if (original == np.arange(n)).all() or expected_repeats(vectors) >= _NATURAL_REPEATS:
        return groups
    if groups is None:
        return np.unique(original, return_inverse=True)[1]
    links = sparse.coo_array((np.ones(n), (groups, groups[original])), (groups.max() + 1,) * 2)
    merged = connected_components(links, directed=False)[1][groups]
    # Stock phrases can chain most groups into one, which would leave nothing to hold out.
    is_chained = np.bincount(merged).max() > max(n / 2, np.bincount(groups).max())
    return groups if is_chained else merged
