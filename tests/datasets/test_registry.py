import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_digits
from sklearn.metrics import pairwise_distances_argmin

from miml import datasets
from miml.datasets.benchmarks import read_sentences
from miml.datasets.generated import make_slides
from miml.datasets.registry import REGISTRY
from miml.io.dataset import checksum
from miml.study.paths import ROOT
from miml.study.protocols import usual_protocol
from miml.utils.bags import join


@pytest.mark.parametrize(
    ("name", "shape", "cardinality"),
    [
        ("image", (2000, 5, 18000, 15), 1.24),
        ("text", (2000, 7, 7119, 243), 1.15),
        ("geobacter", (379, 320, 1214, 216), 3.14),
        ("azotobacter", (407, 340, 1251, 216), 4.00),
        ("ecoli", (3031, 1583, 9797, 216), 7.465),
        ("shewanella", (373, 344, 1171, 216), 3.55),
        ("haloarcula", (304, 234, 950, 216), 3.25),
        ("musk1", (92, 1, 476, 166), 47 / 92),
        ("musk2", (102, 1, 6598, 166), 39 / 102),
        ("fox", (200, 1, 1320, 230), 0.5),
        ("tiger", (200, 1, 1220, 230), 0.5),
        ("elephant", (200, 1, 1391, 230), 0.5),
    ],
)
def test_published_statistics(benchmark, name, shape, cardinality):
    data = benchmark(name)
    assert (*data.Y.shape, *np.vstack(data.X).shape) == shape
    assert data.Y.sum(axis=1).mean() == pytest.approx(cardinality, abs=0.006)


@pytest.mark.parametrize(
    ("name", "shape", "cardinality"),
    [
        ("flags", (194, 19, 7), 3.392),
        ("birds", (645, 260, 19), 1.014),
        ("emotions", (593, 72, 6), 1.869),
        ("yeast", (2417, 103, 14), 4.237),
        ("scene", (2407, 294, 6), 1.074),
        ("enron", (1702, 1001, 53), 3.378),
        ("medical", (978, 1449, 45), 1.245),
        ("bibtex", (7395, 1836, 159), 2.402),
        ("delicious", (16105, 500, 983), 19.020),
        ("yahoo_business", (5000, 438, 30), 1.588),
        ("yahoo_science", (5000, 743, 40), 1.451),
        ("genbase", (662, 1185, 27), 1.252),
        ("cal500", (502, 68, 174), 26.044),
        ("corel5k", (5000, 499, 374), 3.522),
        ("foodtruck", (407, 21, 12), 2.290),
        ("newsgroups", (19300, 1006, 20), 1.029),
    ],
)
def test_mulans_statistics(benchmark, name, shape, cardinality):
    data = benchmark(name)
    assert (*data.X.shape, len(data.label_names)) == shape
    assert data.Y.sum(axis=1).mean() == pytest.approx(cardinality, abs=0.001)


@pytest.mark.parametrize("name", REGISTRY)
def test_pinned_checksum_and_the_shape_on_the_data_page(benchmark, name):
    data = benchmark(name)
    assert checksum(data) == REGISTRY[name].checksum
    unit = "bags" if isinstance(data.X, list) else "rows"
    shape = f"{len(data.Y):,} {unit} | {len(data.feature_names):,} | {len(data.label_names):,}"
    assert f"| `{name}` | {shape} |" in (ROOT / "data/README.md").read_text(encoding="utf-8")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'image', .*got 'imgae'"):
        datasets.load("imgae")


def test_digit_bags_use_each_image_once_with_its_label():
    data = datasets.load("digit_bags")
    digits = load_digits()
    ours = np.c_[np.vstack(data.X), np.concatenate(data.instance_labels)]
    assert sorted(ours.tolist()) == sorted(np.c_[digits.data, digits.target].tolist())


@pytest.mark.parametrize("seed", range(3))
def test_generated_bags_have_the_labels_of_their_instances(seed):
    data = datasets.make_bags(40, n_clusters=9, noise=0, bag_size=(1, 4), random_state=seed)
    for y, labels, bag in zip(data.Y, data.instance_labels, data.X, strict=True):
        assert set(np.flatnonzero(y)) == set(labels)
        assert len(bag) == len(labels) <= 4
    assert len(np.unique(data.Y, axis=0)) == 9
    assert len(np.unique(np.vstack(data.X), axis=0)) == 4


def test_a_dataset_takes_rows_in_any_form():
    for X in ([[1, 2], [3, 4]], csr_array([[1, 2], [3, 4]])):
        assert datasets.Dataset(X, [[1], [0]]).X.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("letter_frost", (144, 26, 565, 16)),
        ("letter_carroll", (166, 26, 717, 16)),
        ("msrcv2", (591, 23, 1758, 48)),
        ("hja_birdsong", (548, 13, 10232, 38)),
    ],
)
def test_instance_labels_are_among_their_bags_labels(benchmark, name, shape):
    data = benchmark(name)
    assert (*data.Y.shape, *np.vstack(data.X).shape) == shape
    for y, labels in zip(data.Y, data.instance_labels, strict=True):
        assert y[labels[labels >= 0]].all()


@pytest.mark.parametrize(
    ("name", "shape", "n_train", "n_labelled"),
    [
        ("reuters_sentences", (9602, 20, 72874, 8212), 6455, 68),
        ("dbpedia_sentences", (5000, 10, 76505, 17953), 4500, 45),
    ],
)
def test_sentences_keep_their_makers_split_and_masks(benchmark, name, shape, n_train, n_labelled):
    data = benchmark(name)
    assert (*data.Y.shape, *join(data.X).shape) == shape
    assert data.n_train == usual_protocol(name).n_train == n_train
    is_known = ~np.isnan(data.masked(0.01).Y).any(axis=1)
    assert is_known[:n_train].sum() == n_labelled
    assert is_known[n_train:].all()
    assert not np.isnan(data.Y).any()


def test_sentences_are_read_as_counts(tmp_path):
    files = {
        "vocabs.txt": "ant, 0\nbee, 1\ncat, 2\n",
        "train-data.dat": "<2> <3> 2 0 2 <0>\n<1> <1> 1\n",
        "test-data.dat": "<1> <2> 0 1\n",
        "train-label.dat": "1 1\n0 1\n",
        "test-label.dat": "1 0\n",
        "train-label0.01.dat": "-1 -1\n0 1\n",
        "train-label0.1.dat": "1 1\n0 1\n",
        "train-sentlabel.dat": "<0 1><1 0>\n<0 1>\n",
        "test-sentlabel.dat": "<1 0>\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    data = read_sentences(*tmp_path.iterdir())
    assert data.X[0].toarray().tolist() == [[1, 0, 2], [0, 0, 0]]
    assert [labels.tolist() for labels in data.instance_labels] == [[1, 0], [1], [0]]
    np.testing.assert_array_equal(data.masked(0.01).Y, [[np.nan, np.nan], [0, 1], [1, 0]])
    with pytest.raises(ValueError, match=r"0.01, 0.1, 1"):
        data.masked(0.5)


def test_needles_hide_in_haystacks_and_no_image_is_in_both_parts():
    data = datasets.make_needles(60, 40, bag_size=(10, 20), random_state=0)
    digits = load_digits()
    images = [pairwise_distances_argmin(bag, digits.data / 16) for bag in data.X]
    assert not set(np.concatenate(images[:60])) & set(np.concatenate(images[60:]))
    for y, labels, found in zip(data.Y, data.instance_labels, images, strict=True):
        counts = np.bincount(digits.target[found], minlength=10)
        assert (np.sign(counts[:4]) == y).all()
        assert counts[:4].max() <= 3
        assert 10 <= counts[4:].sum() == (labels == -1).sum() <= 20
    assert data.Y.mean() == pytest.approx(0.4, abs=0.06)


def test_slides_are_float32_and_have_the_labels_of_their_witnesses():
    data = make_slides(10, bag_size=(50, 300), n_features=20, random_state=0)
    for bag, y, labels in zip(data.X, data.Y, data.instance_labels, strict=True):
        assert bag.dtype == np.float32
        assert (np.bincount(labels + 1, minlength=3)[1:] == y * max(1, len(bag) // 100)).all()
