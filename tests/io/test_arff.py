"""ARFF files, as Weka, Mulan and MEKA write them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from miml.datasets import read
from miml.io.arff import parse, read_mulan

pytestmark = pytest.mark.filterwarnings("error")


ARFF = r"""% a comment
@RELATION 'birds'
@attribute 'Cooper\'s Hawk' {0,1}
@attribute size NUMERIC
@attribute "time of day" {dawn, 'noon, or so'}
@attribute site {7,2}
@attribute wren{0,1}

@data
1, 2.5, 'noon, or so', 2, 0
?,?,dawn,7,1
{1 -3, 4 1}
"""
XML = """<labels xmlns="http://mulan.sourceforge.net/labels">
<label name="wren"><label name="Cooper's Hawk"/></label></labels>"""


@pytest.fixture
def birds(tmp_path):
    def birds(arff=ARFF, xml=XML):
        (tmp_path / "a.arff").write_bytes(arff.encode())
        (tmp_path / "a.xml").write_text(xml)
        return read_mulan(tmp_path / "a.xml", tmp_path / "a.arff")

    return birds


def sizes(data):
    return [len(bag) for bag in data.X]


@pytest.mark.parametrize("text", [ARFF, "\ufeff" + ARFF.replace("\n", "\r\n")])
def test_reads_quotes_gaps_and_sparse_rows(birds, text):
    data = birds(text)
    assert data.label_names == ["Cooper's Hawk", "wren"]
    assert data.feature_names == ["size", "time of day", "site"]
    assert_array_equal(data.X, [[2.5, 1, 2], [np.nan, 0, 7], [-3, 0, 7]])
    assert_array_equal(data.Y, [[1, 0], [np.nan, 1], [0, 1]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2.5", "big", r"a.arff, line 10: 'big' is not a value of 'size'"),
        ("?,?,dawn", "?,dawn", "line 11: found 4 values for 5"),
        ("dawn,7", "dusk,7", "line 11: 'dusk' is not a value"),
        ("so', 2", "so, 2", "line 10: a quote is not closed"),
        ("4 1}", "1000000000000 1}", "line 12: .* not an index below 5"),
        ("NUMERIC", "date", "line 4: 'size' has the type date"),
        ("@data", "", "line 10: expected @relation"),
        ("wren{", "jay{", "names the label 'wren'"),
    ],
)
def test_errors_give_the_file_and_line(birds, old, new, message):
    with pytest.raises(ValueError, match=message):
        birds(ARFF.replace(old, new))


def test_bad_label_lists(birds):
    with pytest.raises(ValueError, match="'site' is not binary: it has values other than 0 and 1"):
        birds(xml=XML.replace("wren", "site"))
    with pytest.raises(ValueError, match=r"a\.xml is not well-formed"):
        birds(xml="<labels>")


@pytest.mark.parametrize("seed", range(10))
def test_round_trip(tmp_path, seed):
    rng = np.random.default_rng(seed)
    names = [f"x{i}" + "".join(rng.choice(list(" ,'\"\\%{}é?"), 5)) for i in range(4)]
    quoted = ["'" + name.replace("\\", "\\\\").replace("'", "\\'") + "'" for name in names]
    values = np.c_[rng.normal(size=6), rng.integers(0, 4, 6)]
    lines = [f"@attribute {quoted[0]} real", f"@attribute {quoted[1]} {{{','.join(quoted)}}}"]
    lines += ["@data", *(f"{x},{quoted[int(level)]}" for x, level in values)]
    (tmp_path / "a").write_text("\n".join(lines), encoding="utf-8")
    arff = parse(tmp_path / "a")
    assert [attribute.name for attribute in arff.attributes] == names[:2]
    assert_array_equal(arff.values.toarray(), values)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("count", [2, -2])
def test_sparse_meka_round_trip(tmp_path, seed, count):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(8, 5)) * (rng.random((8, 5)) < 0.4)
    Y = rng.integers(0, 2, (8, 2))
    features = [f"@attribute x{i} real" for i in range(5)]
    labels = [f"@attribute {name} {{0,1}}" for name in "ab"]
    attributes = labels + features if count > 0 else features + labels
    table = np.c_[Y, X] if count > 0 else np.c_[X, Y]
    lines = [f"@relation 'x: -C {count}'", *attributes, "@data"]
    for row in table:
        pairs = [f"{i} {value:.17g}" for i, value in enumerate(row) if value]
        lines.append("{" + ",".join(pairs) + "}")
    (tmp_path / "a.arff").write_text("\n".join(lines))
    data = read(tmp_path / "a.arff")
    assert_array_equal(data.X, X)
    assert_array_equal(data.Y, Y)


def test_relational_rows_are_bags(tmp_path):
    (tmp_path / "a.arff").write_text(
        "@relation r\n@attribute id {007,NA}\n@attribute bag relational\n@attribute x real\n"
        '@attribute y real\n@end bag\n@attribute wren {0,1}\n@data\n007,"1,2\\n3,?",1\nNA,"5,6",?'
    )
    data = read(tmp_path / "a.arff", label_columns="wren")
    assert data.ids == ["007", "NA"]
    assert_array_equal(data.X[0], [[1, 2], [3, np.nan]])
    assert_array_equal(data.Y, [[1], [np.nan]])


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><labels>&b;</labels>', "an entity"),
        ("<labels>" + "<label name='wren'>" * 10**5, "nesting is 51; the limit is 50"),
    ],
    ids=["entities", "nesting"],
)
def test_xml_bombs_are_refused(birds, xml, message):
    with pytest.raises(ValueError, match=message):
        birds(xml=xml)


def test_bags_in_arff(listed):
    assert sizes(read("arff/flat.arff", id_column="jar", label_columns="class")) == [2, 2, 1]
    with pytest.warns(UserWarning, match="weights, which are not used"):
        assert sizes(read("arff/weka_bags.arff")) == [2, 3]
    data = read("arff/class_words.arff", label_columns="class")
    assert listed(data) == ["walk", "run", "sit"]


@pytest.mark.parametrize(
    ("file", "n_features"),
    [
        ("spaces", 1),
        ("trailing_comma", 1),
        ("lower_c", 2),
        ("levels_space", 2),
        ("string_tight", 2),
    ],
)
def test_wekas_tokens(file, n_features):
    data = read(f"arff/{file}.arff")
    assert (data.X.shape, data.Y.shape) == ((2, n_features), (2, 2))
    assert file != "string_tight" or list(data.categories["c"]) == ["u"]


def test_arff_declares_its_classes_and_may_count_the_word_id(file, listed):
    header = "@relation r / @attribute id {0,1} / @attribute c {NA,'x;y'} / @data"
    data = read(file("a.arff", f"{header} / 0,NA / 0,'x;y'"), label_columns="c")
    assert (listed(data), data.feature_names) == (["NA", "x;y"], ["id"])
