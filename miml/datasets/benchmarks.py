"""Readers for the benchmark files that have a layout of their own.

In the files of Soleimani & Miller, a document is a line ``<sentences> <words> id id … <words> …``.
All these files are read only through the registry, which pins their content.
"""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse

from miml.io.arff import parse, read_arff
from miml.io.dataset import Dataset, into_bags
from miml.io.matlab import read_matlab
from miml.io.options import Options
from miml.io.proteins import read_proteins
from miml.utils.types import Array, Bags


def read_classic(path: Path) -> Dataset:
    """Read a classic multi-instance set, without each bag's last column, which is its label."""
    data = read_matlab(path)
    return replace(data, X=[bag[:, :-1].copy() for bag in data.X], feature_names=[])


def read_zipped_proteins(path: Path) -> Dataset:
    """Read an archive of two files, whose names put the instances before the labels."""
    with zipfile.ZipFile(path) as archive, TemporaryDirectory() as folder:
        instances, labels = sorted(archive.namelist())
        archive.extractall(folder)
        return read_proteins(Path(folder, instances), Path(folder, labels))


def read_haloarcula(path: Path) -> Dataset:
    """Read the two halves of the proteins, which lie in a struct inside a struct."""
    parts = [f"MLprotein.test.{part}" for part in ("train", "test")]
    bags, targets = ([f"{part}_{name}" for part in parts] for name in ("bags", "target"))
    return read_matlab(path, Options(data_variable=bags, label_variable=targets))


def read_genbase(xml: Path, path: Path) -> Dataset:
    """Read genbase, whose first attribute is the protein's name, and no feature."""
    return read_arff(parse(path), xml, Options(id_column="protein"))


def read_birdsong(features: Path, bag_labels: Path, instance_labels: Path, names: Path) -> Dataset:
    """Read the HJA files. After a header, each line starts with its bag; all count from 1."""
    syllables = np.loadtxt(features, delimiter=",", skiprows=1)
    bag_index = syllables[:, 0].astype(int) - 1
    species = [line.split(" - ")[1] for line in _lines(names)]
    Y = np.zeros((bag_index.max() + 1, len(species)))
    for line in _lines(bag_labels)[1:]:
        bag, *labels = (int(number) - 1 for number in line.split(","))
        Y[bag, labels] = 1
    known = np.loadtxt(instance_labels, int, delimiter=",", skiprows=1, usecols=1)
    return Dataset(
        into_bags(syllables[:, 1:], bag_index),
        Y,
        label_names=species,
        instance_labels=into_bags(np.maximum(known - 1, -1), bag_index),
    )


def read_sentences(*paths: Path) -> Dataset:
    """Read the training documents and then the test ones. Each file is known by its name."""
    files = {path.name: path for path in paths}
    words = [line.split(",")[0] for line in _lines(files["vocabs.txt"])]
    train = _documents(files["train-data.dat"], len(words))
    test = _documents(files["test-data.dat"], len(words))
    Y = np.vstack([np.loadtxt(files[f"{part}-label.dat"]) for part in ("train", "test")])
    masks = {share: np.loadtxt(files[f"train-label{share}.dat"]) >= 0 for share in (0.01, 0.1)}
    data = Dataset(train + test, Y, feature_names=words, n_train=len(train), masks=masks)
    if "label_list.dat" in files:
        data.label_names = _lines(files["label_list.dat"])[0].split(", ")
    if "train-sentlabel.dat" in files:
        lines = _lines(files["train-sentlabel.dat"]) + _lines(files["test-sentlabel.dat"])
        data.instance_labels = [_sentence_labels(line, Y.shape[1]) for line in lines]
    return data


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines()


def _documents(path: Path, n_words: int) -> Bags:
    return [_counts(line, n_words) for line in _lines(path)]


def _counts(line: str, n_words: int) -> sparse.csr_array:
    """Parse a document into a ``(sentences, words)`` matrix of counts."""
    _, _, *sentences = re.split(r"<\d+>", line)
    ids = [sentence.split() for sentence in sentences]
    starts = np.cumsum([0, *map(len, ids)], dtype=np.int32)
    columns = np.array([int(word) for sentence in ids for word in sentence], np.int32)
    counts = sparse.csr_array((np.ones(len(columns)), columns, starts), (len(ids), n_words))
    counts.sum_duplicates()
    return counts


def _sentence_labels(line: str, n_labels: int) -> Array:
    """Parse each sentence's label from rows such as ``<0 1 0><1 0 0>``."""
    is_set = np.array(re.findall(r"\d", line)) == "1"
    return is_set.reshape(-1, n_labels).argmax(axis=1)
