"""Groups of examples that must be held out together, such as the slides of one patient."""

from typing import Any

import numpy as np
from scipy import sparse

from miml.core.bags import Array


def group_names(groups: Any, n_examples: int) -> list[str]:
    """Each example's group as text. None, NaN and ``""`` are no group, and become ``""``."""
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


def _is_blank(name: Any) -> bool:
    if isinstance(name, str):
        return not name
    return str(name) in ("None", "nan", "<NA>", "NaT")


def members_of(groups: Array) -> list[Array]:
    """The positions of the examples in each group."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def is_alone(groups: Array) -> Array:
    """Mark the examples that are a group by themselves."""
    return np.bincount(groups)[groups] == 1


def group_sums(values: Array, groups: Array) -> Array:
    """For each row of ``values``, the sum over the rows of its group."""
    membership = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return (membership @ values)[groups]


def of_rows(groups: Array | None, rows: Array) -> Array | None:
    """The groups of some examples, if there are groups."""
    return None if groups is None else groups[rows]
