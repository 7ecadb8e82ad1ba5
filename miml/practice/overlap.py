"""Noticing that test examples were seen in training, which would flatter every score."""

import os
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import bdtrc

from miml.io.dataset import Dataset
from miml.io.sheet import ROW_NAME, quoted_list
from miml.utils.bags import dense, is_labelled, take
from miml.utils.groups import as_vectors, fingerprints
from miml.utils.types import Array, Examples

_CHANCE = 0.01  # equal examples are reported if chance would give so many less often than this


class Digests(NamedTuple):
    """Salted hashes of the training ids and groups. A saved model keeps these in their place."""

    salt: str
    ids: Array
    groups: Array

    @classmethod
    def of(cls, model: Any) -> "Digests":
        salt = os.urandom(16).hex()
        ids = model.ids if has_ids(model) else []
        return cls(salt, *(np.unique(_hashed(each, salt)) for each in (ids, model.groups or [])))

    def among(self, names: Iterable[str], digests: Array) -> list[str]:
        """Return those of ``names`` that have one of the ``digests``."""
        names = [name for name in dict.fromkeys(names) if name]
        return take(names, np.flatnonzero(np.isin(_hashed(names, self.salt), digests)))


def _hashed(names: list[str], salt: str) -> Array:
    digests = (blake2b(name.encode(), digest_size=8, salt=bytes.fromhex(salt)) for name in names)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), np.int64)


def has_ids(data: Any) -> bool:
    """Check whether the ids of a data set or of a model are more than the numbers of rows."""
    numbers = [str(number) for number in range(len(data.ids) + 1)]
    is_named = data.id_name not in (None, ROW_NAME)
    return is_named or data.ids not in (numbers[:-1], numbers[1:])


def describe(model: Any, data: Dataset, X: Examples) -> str:
    """Say which of the labelled ids, groups and examples ``X`` the model was trained on, if any."""
    rows = np.flatnonzero(is_labelled(data.Y))
    seen = model.digests or Digests.of(model)
    ids = seen.among(take(data.ids, rows) if has_ids(data) else [], seen.ids)
    groups = seen.among(take(data.groups, rows) if data.groups else [], seen.groups)
    n_same = _count_equal(model, take(X, rows))
    found = []
    if ids:
        found.append(
            f"{len(ids):,} of the {len(rows):,} ids were seen in training ({quoted_list(ids)})"
        )
    elif groups:
        found.append(f"{len(groups):,} groups were seen in training ({quoted_list(groups)})")
    if n_same > len(ids):
        found.append(
            f"{n_same:,} of the {len(rows):,} examples equal some that were seen in training"
        )
    return ", and ".join(found)


def _count_equal(model: Any, X: Examples) -> int:
    """Count the examples that equal training ones; 0 if a few discrete features explain that."""
    if model.fingerprints is None:
        return 0
    if model.expected_repeats is None:  # a file of format 1, which hashed whole bags
        return int(np.isin(fingerprints(X), model.fingerprints).sum())
    as_in_training = sparse.csr_array if model.preparation.keeps_sparse_ else dense
    is_same = np.isin(fingerprints(as_in_training(as_vectors(X))), model.fingerprints)
    by_chance = bdtrc(is_same.sum() - 1, len(is_same), -np.expm1(-model.expected_repeats))
    return int(is_same.sum()) if by_chance < _CHANCE else 0
