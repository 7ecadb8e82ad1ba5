"""The data sets that can be loaded by name."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from miml.datasets.benchmarks import (
    read_birdsong,
    read_classic,
    read_genbase,
    read_haloarcula,
    read_sentences,
    read_zipped_proteins,
)
from miml.datasets.download import File, locate
from miml.datasets.generated import digit_bags
from miml.io.arff import read_mulan
from miml.io.dataset import Dataset
from miml.io.matlab import read_matlab
from miml.io.proteins import read_proteins
from miml.utils.validation import check_choice


class UsualProtocol(NamedTuple):
    """How the literature tests on a data set.

    That is by random splits if there is a ``test_size``, by the makers' split if there is an
    ``n_train``, and otherwise by folds, ``repeats`` times over. In random splits, a share
    ``known`` of the training labels is shown.
    """

    n_splits: int
    test_size: float | None = None
    n_train: int | None = None
    repeats: int = 1
    known: float = 1.0


TEN_FOLDS = UsualProtocol(10)
_REPEATED_FOLDS = UsualProtocol(10, repeats=5)
_THREE_TO_ONE = UsualProtocol(30, test_size=0.25)
_ONE_TO_ONE = UsualProtocol(30, test_size=0.5)
_PARTLY_KNOWN = UsualProtocol(10, test_size=0.4, known=0.3)

ROWS, BAGS, SPARSE_BAGS = "rows", "bags", "sparse bags"


def _makers(n_train: int) -> UsualProtocol:
    return UsualProtocol(1, n_train=n_train)


class Entry(NamedTuple):
    """What is known of a data set without its files.

    ``checksum`` is that of the loaded arrays, by which stored results are found.
    """

    read: Callable[..., Dataset]  # takes the paths of its files
    checksum: str
    kind: str
    protocol: UsualProtocol = TEN_FOLDS


REGISTRY = {
    "image": Entry(read_matlab, "c3b630472d9adb57", BAGS, _THREE_TO_ONE),
    "text": Entry(read_matlab, "cf5f40f600bc38ee", BAGS, _THREE_TO_ONE),
    "geobacter": Entry(read_proteins, "ed9fb2d641b12371", BAGS, _ONE_TO_ONE),
    "azotobacter": Entry(read_proteins, "a5b1d2b003b6d064", BAGS, _ONE_TO_ONE),
    "letter_frost": Entry(read_matlab, "4011cfc7fbe3a0e5", BAGS),
    "msrcv2": Entry(read_matlab, "5862d2d6d160c1b8", BAGS),
    "miml_birds": Entry(read_mulan, "640a6b4320a354da", BAGS),
    "musk1": Entry(read_classic, "9fad9b57c8150140", BAGS, _REPEATED_FOLDS),
    "musk2": Entry(read_classic, "324ef92dff894480", BAGS, _REPEATED_FOLDS),
    "fox": Entry(read_classic, "fa8a019ba8699b0f", BAGS, _REPEATED_FOLDS),
    "tiger": Entry(read_classic, "4e1a8d1413cba929", BAGS, _REPEATED_FOLDS),
    "elephant": Entry(read_classic, "71fe90bac70ebe96", BAGS, _REPEATED_FOLDS),
    "ecoli": Entry(read_zipped_proteins, "25fa573815d1548d", BAGS, _ONE_TO_ONE),
    "shewanella": Entry(read_proteins, "c986045fa9de7d59", BAGS, _ONE_TO_ONE),
    "haloarcula": Entry(read_haloarcula, "5c9ccd024fa27ddd", BAGS, _ONE_TO_ONE),
    "letter_carroll": Entry(read_matlab, "222f0071b9b31ef6", BAGS),
    "hja_birdsong": Entry(read_birdsong, "f79a5bf0a12bf5dd", BAGS),
    "reuters_sentences": Entry(read_sentences, "736320d612f50137", SPARSE_BAGS, _makers(6455)),
    "dbpedia_sentences": Entry(read_sentences, "7d9ab6d19e160fdf", SPARSE_BAGS, _makers(4500)),
    "flags": Entry(read_mulan, "e598da3ef9905a87", ROWS),
    "birds": Entry(read_mulan, "f50e1cd66bafe666", ROWS),
    "emotions": Entry(read_mulan, "f703d548bed50298", ROWS),
    "yeast": Entry(read_mulan, "ebf4c0d6f93a60d1", ROWS),
    "scene": Entry(read_mulan, "3986daab8c4e1ed9", ROWS),
    "enron": Entry(read_mulan, "2b7f9e3985b08f63", ROWS),
    "medical": Entry(read_mulan, "09ddac7a6073eb0e", ROWS),
    "bibtex": Entry(read_mulan, "a708d6504f22b417", ROWS, _makers(4880)),
    "delicious": Entry(read_mulan, "f2127b7b10bbe2f9", ROWS, _makers(12920)),
    "yahoo_business": Entry(read_matlab, "c8c8743930b2dc28", ROWS, _PARTLY_KNOWN),
    "yahoo_science": Entry(read_matlab, "fbd9f7e51cb07fc5", ROWS, _PARTLY_KNOWN),
    "genbase": Entry(read_genbase, "9b4f0071a7ec0a58", ROWS),
    "cal500": Entry(read_mulan, "facb269e8a7f63f3", ROWS),
    "corel5k": Entry(read_mulan, "12443dd8325d99e5", ROWS),
    "foodtruck": Entry(read_mulan, "d913a10a6502dbd9", ROWS),
    "newsgroups": Entry(read_matlab, "49fb5902dabb4ecf", ROWS),
    "digit_bags": Entry(digit_bags, "73a237eb8312003e", BAGS),
}


def files_of(name: str) -> list[File]:
    """List a data set's files, with the SHA-256 and the URL that files.csv pins for each."""
    with Path(__file__).with_name("files.csv").open(encoding="utf-8") as pins:
        return [File(*pin) for dataset, *pin in csv.reader(pins) if dataset == name]


def load(name: str, *, download: bool = True) -> Dataset:
    """Load a data set, with its examples in file order.

    Files are looked for in the folder ``$MIML_DATA``, then in the cache (``$MIML_CACHE``, or the
    user's cache folder), and are otherwise downloaded. A missing file raises FileNotFoundError,
    a corrupt one ValueError.

    Parameters
    ----------
    name : str
        Such as ``"image"``, which holds bags, or ``"yeast"``, which holds rows. The manual's data
        page lists them all. ``"digit_bags"`` needs no file. Where the makers give a split, their
        training examples come first.
    download : bool
        Whether a missing file may be downloaded. With ``MIML_OFFLINE=1`` it never is.

    Examples
    --------
    >>> load("digit_bags")
    <Dataset 'digit_bags': 509 bags, 64 features, 10 labels>
    """
    check_choice("name", name, REGISTRY)
    paths = [locate(file, download) for file in files_of(name)]
    data = REGISTRY[name].read(*paths)
    data.name = name
    return data
