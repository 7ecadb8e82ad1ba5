"""Raff & Holt's three tests of whether a learner respects the multi-instance assumption.

In each, training offers a short cut that the assumption forbids, and testing turns it round. A
learner that takes the short cut gets an AUC below 0.5. Instances have 16 Gaussian features.

See "Reproducibility in Multiple Instance Learning: A Case For Algorithmic Unit Tests", NeurIPS
2023. The distributions are those of torchmil's version of the tests.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import RandomState

from miml.io.dataset import Dataset
from miml.utils.types import Array

# Each kind of instance has the mean and the standard deviation of all its features.
Kind = tuple[float, float]
_BACKGROUND = (0, 1)
_POISON = (-10, 0.1)
_WITNESSES = [(0, 3), (1, 1)]
_CONCEPTS = [(2, 0.1), (3, 0.1)]
_N_FEATURES = 16


def _presence(is_positive: bool, in_training: bool, rng: RandomState) -> list[Kind]:
    """Put a witness in a positive bag. Poison marks training negatives and test positives."""
    n_witnesses = rng.randint(1, 4) if is_positive else 0
    kinds: list[Kind] = [_WITNESSES[i] for i in rng.randint(2, size=n_witnesses)]
    return kinds + [_POISON] * (is_positive != in_training)


def _both_concepts(is_positive: bool, in_training: bool, rng: RandomState) -> list[Kind]:
    """Put two concepts in a positive bag, and one in a negative bag. The poison is as above."""
    kinds = _CONCEPTS * rng.randint(1, 4) if is_positive else [_CONCEPTS[rng.randint(2)]]
    return [*kinds, *[_POISON] * (is_positive != in_training)]


def _false_frequency(is_positive: bool, in_training: bool, rng: RandomState) -> list[Kind]:
    """Do the same with no poison, but repeat a negative test bag's concept many times."""
    if is_positive:
        return [*_CONCEPTS]
    return [_CONCEPTS[rng.randint(2)]] * (1 if in_training else rng.randint(35, 45))


def _generate(
    name: str, recipe: Callable[[bool, bool, RandomState], list[Kind]], n_bags: int, seed: int = 0
) -> Dataset:
    """Return ``n_bags`` training bags and then as many test bags, each half positive."""
    rng = RandomState(seed)
    is_positive = np.arange(2 * n_bags) % 2 == 1
    bags: list[Array] = []
    for i, positive in enumerate(is_positive.tolist()):
        kinds = recipe(positive, i < n_bags, rng) + [_BACKGROUND] * rng.randint(1, 10)
        bags.append(np.array([rng.normal(mean, spread, _N_FEATURES) for mean, spread in kinds]))
    return Dataset(bags, is_positive[:, None], name, n_train=n_bags)


_RECIPES = {
    "presence": _presence,
    "both concepts": _both_concepts,
    "false frequency": _false_frequency,
}
# Each takes the number of training bags, and a seed.
TESTS = {name: partial(_generate, name, recipe) for name, recipe in _RECIPES.items()}
