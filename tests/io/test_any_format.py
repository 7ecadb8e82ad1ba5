"""Recognising a format: bad files, files that leave a doubt, and third parties' real files."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from miml.datasets import read

pytestmark = pytest.mark.filterwarnings("error")

Y = np.array([[1, 1, 0], [0, 1, 0]])


@pytest.fixture
def sample():
    """Third parties' files, which are looked for in a folder ``formats`` beside $MIML_DATA."""
    folder = Path(os.environ.get("MIML_DATA", "data")).parent / "formats"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("MIML_REQUIRE_DATA") else pytest.skip
        stop(f"needs the sample files in {folder}")
    return lambda name: read(folder / name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1 1:1\n2 1000000000000:1\n", "line 2: an index is 1,000,000,000,000; the limit"),
        (b"1 1:1\n2 1:x\n", "line 2: expected labels"),
        (b">P1\nMKVLA\n", "line 2: .*Features must already be computed"),
        (b">P1\n1 2\n>P1\n3 4\n", "line 3: the id 'P1' is already on line 1"),
        (b"MATLAB 5.0 MAT-file", "cannot be read as a MATLAB file"),
        (b"PK\3\4", "cannot be read as an xlsx workbook"),
        (b"\x1f\x8b", "gzip"),
        (b"", "needs a header"),
    ],
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "a")


@pytest.mark.parametrize(
    ("name", "shape", "cardinality"),
    [
        ("Music.arff", (592, 71, 6), 1.870),
        ("medical.arff", (978, 1449, 45), 1.245),
        ("yeast_test", (917, 103, 14), 4.252),
        ("emotion.mat", (593, 72, 6), 1.869),
    ],
)
def test_real_files_have_their_published_statistics(sample, name, shape, cardinality):
    data = sample(name)
    assert (*data.X.shape, data.Y.shape[1]) == shape
    assert data.Y.sum(axis=1).mean() == pytest.approx(cardinality, abs=0.001)


def test_real_files_without_binary_labels(sample):
    assert_array_equal(sample("Music_missing_classes.arff").Y, np.full((592, 6), np.nan))
    with pytest.raises(ValueError, match=r"the label '.*' is not binary"):
        sample("thyroid-L7.arff")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("labels/features.csv labels/superset.csv", r"line 5: the id 'Q9'.*`extra_labels`"),
        ("tables/no_header.csv", r"line 1.*`header=False`"),
        ("tables/repeated_index.csv", r"line 4.*`id_column`"),
        ("matlab/table_73.mat", "data is a MATLAB table"),
        ("matlab/four_dimensions.mat", "data has 4 dimensions"),
        ("matlab/labels_other_name.mat", r"classes \(3×12\).*`label_variable`"),
        ("matlab/train_labels_other_name.mat", r"train_p_target \(3×8\).*`label_variable`"),
        ("matlab/views.mat", r"view\{1\} \(12×\d\).*`data_variable`"),
        ("xlsx/pandas_formula.xlsx", "never computed"),
    ],
)
def test_what_is_in_doubt_is_asked(arguments, message):
    with pytest.raises(ValueError, match=message):
        read(*arguments.split())
