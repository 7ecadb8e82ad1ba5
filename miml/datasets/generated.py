"""Data sets that need no download. They exercise the code; they are not benchmarks."""

from itertools import chain, combinations, islice
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from miml.io.dataset import Dataset
from miml.utils.types import Array, Seed
from miml.utils.validation import check_count, check_positive

_N_NEEDLES = 4


def make_bags(
    n_bags: int = 200,
    *,
    n_clusters: int = 6,
    n_labels: int = 4,
    n_features: int = 8,
    bag_size: tuple[int, int] = (3, 6),
    noise: float = 0.3,
    random_state: Seed = None,
) -> Dataset:
    """Generate bags with planted clusters and known instance labels.

    Each label has a prototype, drawn from a standard Gaussian. Each cluster has its own set of
    labels, the smallest sets first. A bag of that cluster holds at least one instance for each
    of them: the label's prototype plus Gaussian noise. So two bags are in one cluster exactly
    when their rows of ``Y`` are equal, and bag ``i`` is in cluster ``i % n_clusters``.

    Parameters
    ----------
    n_bags, n_labels, n_features : int
        The size of the data set.
    n_clusters : int
        The number of different label sets, which must be below ``2 ** n_labels``.
    bag_size : (int, int)
        The fewest and the most instances. A bag grows beyond it only to hold all its labels.
    noise : float
        The standard deviation of instances around their prototype.
    random_state : int, RandomState or None
        The same integer gives the same data.

    Examples
    --------
    >>> make_bags(50, random_state=0)
    <Dataset 'synthetic_bags': 50 bags, 8 features, 4 labels>
    """
    check_count("n_bags", n_bags)
    check_count("n_features", n_features)
    check_count("bag_size[0]", bag_size[0])
    check_count("bag_size[1]", bag_size[1], bag_size[0])
    check_positive("noise", noise, also=(0,))
    label_sets = _label_sets(n_clusters, n_labels)
    rng = check_random_state(random_state)
    prototypes = rng.normal(size=(n_labels, n_features))
    bags, instance_labels = [], []
    for i in range(n_bags):
        labels = label_sets[i % n_clusters]
        size = rng.randint(bag_size[0], bag_size[1] + 1)
        n_extra = max(0, size - len(labels))
        members = rng.permutation(np.r_[labels, rng.choice(labels, n_extra)])
        bags.append(prototypes[members] + noise * rng.normal(size=(len(members), n_features)))
        instance_labels.append(members)
    Y = _label_matrix(instance_labels, n_labels)
    return Dataset(bags, Y, "synthetic_bags", instance_labels=instance_labels)


def make_rows(
    n_rows: int = 300,
    *,
    n_clusters: int = 8,
    n_labels: int = 4,
    n_features: int = 10,
    noise: float = 0.8,
    random_state: Seed = None,
) -> Dataset:
    """Multi-label rows in Gaussian clusters; all rows of a cluster have the same labels.

    Centres are drawn from a standard Gaussian. Label sets and cluster membership are as in
    :func:`make_bags`.

    Parameters
    ----------
    n_rows, n_labels, n_features : int
        The size of the data set.
    n_clusters : int
        The number of different label sets, which must be below ``2 ** n_labels``.
    noise : float
        The standard deviation of rows around their centre.
    random_state : int, RandomState or None
        The same integer gives the same data.

    Examples
    --------
    >>> make_rows(50, random_state=0)
    <Dataset 'synthetic_rows': 50 rows, 10 features, 4 labels>
    """
    check_count("n_rows", n_rows)
    check_count("n_features", n_features)
    check_positive("noise", noise, also=(0,))
    cluster_labels = _label_matrix(_label_sets(n_clusters, n_labels), n_labels)
    rng = check_random_state(random_state)
    clusters = np.arange(n_rows) % n_clusters
    centres = rng.normal(size=(n_clusters, n_features))
    X = centres[clusters] + noise * rng.normal(size=(n_rows, n_features))
    return Dataset(X, cluster_labels[clusters], "synthetic_rows")


def digit_bags() -> Dataset:
    """Deal scikit-learn's 1,797 handwritten digits into bags of two to five, each once."""
    from sklearn.datasets import load_digits  # slow to import, and needed only here

    digits = load_digits()
    rng = np.random.RandomState(0)
    n_images = len(digits.data)
    ends = np.cumsum(rng.randint(2, 6, size=n_images))
    cuts = ends[ends < n_images - 1]  # leave at least two images for the last bag
    hands = np.split(rng.permutation(n_images), cuts)
    instance_labels = [digits.target[hand] for hand in hands]
    return Dataset(
        [digits.data[hand] for hand in hands],
        _label_matrix(instance_labels, 10),
        label_names=list("0123456789"),
        feature_names=digits.feature_names,
        instance_labels=instance_labels,
    )


def make_needles(
    n_train: int = 300,
    n_test: int = 200,
    *,
    bag_size: tuple[int, int] = (100, 300),
    random_state: Seed = None,
) -> Dataset:
    """Generate large bags of the digits 4 to 9, in which a few of the digits 0 to 3 may hide.

    Each of those four labels is present with probability 0.4, as one to three more images. Pixels
    run from 0 to 1, plus Gaussian noise of 0.05. The training bags come first. They draw on one
    half of scikit-learn's digits, and the test bags on the other, so no image is in both.

    Parameters
    ----------
    n_train, n_test : int
        The numbers of bags.
    bag_size : (int, int)
        The fewest and the most images of 4 to 9 in a bag.
    random_state : int, RandomState or None
        The same integer gives the same data.

    Examples
    --------
    >>> make_needles(30, 20, random_state=0)
    <Dataset 'digit_needles': 50 bags, 64 features, 4 labels>
    """
    from sklearn.datasets import load_digits

    check_count("n_train", n_train)
    check_count("n_test", n_test)
    check_count("bag_size[0]", bag_size[0])
    check_count("bag_size[1]", bag_size[1], bag_size[0])
    images, digits = load_digits(return_X_y=True)
    rng = check_random_state(random_state)
    for_training, for_testing = np.array_split(rng.permutation(len(digits)), 2)
    bags, instance_labels = [], []
    for half in [for_training] * n_train + [for_testing] * n_test:
        chosen = half[_haystack(digits[half], bag_size, rng)]
        bags.append(images[chosen] / 16 + 0.05 * rng.normal(size=(len(chosen), 64)))
        instance_labels.append(np.where(digits[chosen] < _N_NEEDLES, digits[chosen], -1))
    return Dataset(
        bags,
        _label_matrix(instance_labels, _N_NEEDLES),
        "digit_needles",
        label_names=[str(digit) for digit in range(_N_NEEDLES)],
        instance_labels=instance_labels,
        n_train=n_train,
    )


def _haystack(digits: Array, bag_size: tuple[int, int], rng: np.random.RandomState) -> Array:
    """Draw the positions in ``digits`` of one bag's images, in random order."""
    size = rng.randint(bag_size[0], bag_size[1] + 1)
    parts = [rng.choice(np.flatnonzero(digits >= _N_NEEDLES), size)]
    for needle in np.flatnonzero(rng.random(_N_NEEDLES) < 0.4):
        parts.append(rng.choice(np.flatnonzero(digits == needle), rng.randint(1, 4)))
    return rng.permutation(np.concatenate(parts))


def make_slides(
    n_bags: int = 200,
    *,
    bag_size: tuple[int, int] = (100, 5000),
    n_features: int = 768,
    random_state: Seed = None,
) -> Dataset:
    """Large float32 bags in the shape of slides cut into patches, with two labels.

    A patch is the centre of a tissue plus standard Gaussian noise. Each bag mixes 16 tissues in its
    own proportions. Each label is present with probability 0.4. Then 1% of the patches, and at
    least one, are moved by 6 in a direction that belongs to the label.
    """
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    tissues = 0.5 * rng.standard_normal((16, n_features), np.float32)
    directions = rng.standard_normal((2, n_features), np.float32)
    shifts = 6 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    bags, instance_labels = [], []
    for size in rng.integers(*bag_size, n_bags, endpoint=True):
        bag = rng.standard_normal((size, n_features), np.float32)
        bag += tissues[rng.choice(len(tissues), size, p=rng.dirichlet(np.ones(len(tissues))))]
        labels = np.full(size, -1)
        witnesses = rng.choice(size, (len(shifts), max(1, size // 100)), replace=False)
        for label in np.flatnonzero(rng.random(len(shifts)) < 0.4):
            bag[witnesses[label]] += shifts[label]
            labels[witnesses[label]] = label
        bags.append(bag)
        instance_labels.append(labels)
    Y = _label_matrix(instance_labels, len(shifts))
    return Dataset(bags, Y, "synthetic_slides", instance_labels=instance_labels)


def _label_sets(n_clusters: int, n_labels: int) -> list[tuple[int, ...]]:
    """Give each cluster a set of labels: first the single labels, then the pairs, and so on."""
    check_count("n_clusters", n_clusters)
    check_count("n_labels", n_labels)
    if n_clusters >= 2 ** int(n_labels):
        raise ValueError(f"n_clusters={n_clusters} needs more than n_labels={n_labels} labels.")
    by_size = (combinations(range(n_labels), size) for size in range(1, n_labels + 1))
    return list(islice(chain.from_iterable(by_size), n_clusters))


def _label_matrix(label_sets: list[Any], n_labels: int) -> Array:
    return np.array([np.isin(np.arange(n_labels), labels) for labels in label_sets])
