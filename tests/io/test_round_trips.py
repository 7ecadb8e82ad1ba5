"""Random data, written by other people's libraries in each format, reads back the same."""

import csv
import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from miml.datasets import read

NAMES = ["blue jay", "kite", "mésange"]

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=range(3))
def truth(request):
    """Ids, bags and labels. Each label occurs, and each bag has one."""
    rng = np.random.default_rng(request.param)
    bags = [
        rng.normal(size=(rng.integers(2, 5), 4)) * 10.0 ** rng.integers(-9, 9) for _ in range(7)
    ]
    Y = np.maximum(np.eye(3)[np.arange(7) % 3], rng.random((7, 3)) < 0.3)
    return [f"0{i}" for i in range(7)], bags, Y


def instances(ids, bags):
    frame = pd.DataFrame(np.vstack(bags), columns=list("abcd"))
    return frame.assign(id=np.repeat(ids, [len(bag) for bag in bags]))


def lists_of(Y):
    return [[name for name, y in zip(NAMES, row, strict=True) if y] for row in Y]


def flags(ids, Y):
    return pd.DataFrame(Y.astype(int), columns=NAMES).assign(id=ids)


def assert_is(data, ids, bags, Y, rtol=0):
    assert (data.ids, data.label_names) == (ids, NAMES)
    assert_array_equal(data.Y, Y)
    for found, bag in zip(data.X, bags, strict=True):
        assert_allclose(found, bag, rtol=rtol)


def as_r_writes(frame, path):
    frame.set_axis(frame.index + 1).to_csv(path, sep=" ", index_label=False, quoting=2)


TABLES = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "indexed.csv.gz": pd.DataFrame.to_csv,
    "european.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "t.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "r.txt": as_r_writes,
    "t.parquet": pd.DataFrame.to_parquet,
    "by_id.parquet": lambda frame, path: frame.set_index("id").to_parquet(path),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables(tmp_path, truth, name):
    ids, bags, Y = truth
    TABLES[name](instances(ids, bags), tmp_path / name)
    TABLES[name](flags(ids, Y), tmp_path / f"labels_{name}")
    data = read(tmp_path / name, tmp_path / f"labels_{name}")
    assert_is(data, *truth, rtol=1e-14 if name.endswith("xlsx") else 0)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("kind", [list, np.array])
def test_vectors_and_lists_in_cells(tmp_path, truth, name, kind):
    ids, bags, Y = truth
    frame = instances(ids, bags)[["id"]].assign(vector=list(map(kind, np.vstack(bags).tolist())))
    frame["tags"] = frame.id.map(dict(zip(ids, map(kind, lists_of(Y)), strict=True)))
    with np.printoptions(floatmode="unique"):
        TABLES[name](frame, tmp_path / name)
    assert_is(read(tmp_path / name), *truth)


def as_clam_writes(bag, path):
    with h5py.File(path, "w") as file:
        file.create_dataset("features", data=bag, maxshape=(None, 4), chunks=(1, 4))
        file["coords"] = np.ones((len(bag), 2), int)


BAGS = {
    "npy": lambda bag, path: np.save(path, bag),
    "npz": lambda bag, path: np.savez_compressed(path, bag),
    "h5": as_clam_writes,
    "csv": lambda bag, path: pd.DataFrame(bag).add_prefix("f").to_csv(path, index=False),
    "parquet": lambda bag, path: pd.DataFrame(bag).add_prefix("f").to_parquet(path),
}


@pytest.mark.parametrize("suffix", BAGS)
def test_folders(tmp_path, truth, suffix):
    ids, bags, Y = truth
    bags = [bag.astype(float if suffix == "csv" else np.float32) for bag in bags]
    for name, bag in zip(ids, bags, strict=True):
        BAGS[suffix](bag, tmp_path / f"{name}.{suffix}")
    flags(ids, Y)[::-1].to_csv(tmp_path / "labels.csv", index=False)
    data = read(tmp_path, tmp_path / "labels.csv")
    assert_is(data, ids, bags, Y)
    assert data.X[0].dtype == bags[0].dtype


@pytest.mark.parametrize("header", [[], [["id", "term"]]])
@pytest.mark.parametrize("ragged", [False, True])
def test_label_files_by_line(tmp_path, truth, header, ragged):
    ids, bags, Y = truth
    lines = [[name, *own] for name, own in zip(ids, lists_of(Y), strict=True)]
    if not ragged:
        lines = [[name, label] for name, *own in lines for label in own]
    with gzip.open(tmp_path / "terms.tsv.gz", "wt", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([*header, *lines, ["other", "kite"]])
    assert_is(read(instances(ids, bags), tmp_path / "terms.tsv.gz", extra_labels="ignore"), *truth)


def test_matlab(tmp_path, truth):
    _, bags, Y = truth
    cells = np.empty((len(bags), 1), object)
    cells[:, 0] = bags
    savemat(tmp_path / "m.mat", {"set": {"mine": cells, "t": 2 * Y.T - 1}}, do_compression=True)
    data = read(
        tmp_path / "m.mat", data_variable="set.mine", label_variable="set.t", label_names=NAMES
    )
    assert_is(data, list("1234567"), bags, Y)


def test_libsvm(tmp_path, truth):
    _, bags, Y = truth
    rows = np.array([bag[0] for bag in bags])
    dump_svmlight_file(rows, Y, str(tmp_path / "s.svm"), multilabel=True)
    (tmp_path / "names.txt").write_text("\n".join(NAMES), encoding="utf-8")
    data = read(tmp_path / "s.svm", label_names=tmp_path / "names.txt")
    assert_is(data, list("1234567"), rows, Y, rtol=1e-15)


def test_flat_arff(tmp_path, truth):
    ids, bags, Y = truth
    frame = instances(ids, bags).merge(flags(ids, Y))
    header = [
        "@relation r",
        *(f"@attribute {name} real" for name in "abcd"),
        "@attribute id string",
    ]
    header += [*(f"@attribute '{name}' {{0,1}}" for name in NAMES), "@data", ""]
    rows = frame.to_csv(header=False, index=False)
    (tmp_path / "a.arff").write_text("\n".join(header) + rows, encoding="utf-8")
    assert_is(read(tmp_path / "a.arff", label_columns=NAMES), *truth)


def test_words_are_counted_by_sentence():
    texts = ["The owl, the OWL!", "", "Un hibou à l'aube", "猫と犬"]
    frame = pd.DataFrame({"id": ["a", "b", "a", "b"], "text": texts, "tags": ["x", "y"] * 2})
    data = read(frame, text_column="text")
    counts = [
        [{data.feature_names[j]: row[j] for j in row.nonzero()[0]} for row in bag.toarray()]
        for bag in data.X
    ]
    assert counts[0] == [{"the": 2, "owl": 2}, {"un": 1, "hibou": 1, "aube": 1}]
    assert counts[1] == [{}, {"猫": 1, "と": 1, "犬": 1}]


def test_instances_can_give_their_bags_labels():
    frame = pd.DataFrame({"id": list("abab"), "x": [0.1, 0.2, 0.3, 0.4]})
    data = read(frame.assign(species=["owl", "-", "jay", "owl"]), instance_label_column="species")
    assert_array_equal(data.Y, [[1, 1], [0, 1]])
    assert_array_equal(data.instance_labels, [[1, 0], [-1, 1]])
