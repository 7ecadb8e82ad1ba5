import csv
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl import Workbook

from miml import datasets

CALLS = "clip,pitch,site\n007,1.5,Zürich\nNA,0.25,Bern\n007,,Bern\n=1+1,-2.75,Zürich\n"
SPECIES = "clip,species\nNA,wren\n007,wren|<jay>\n"


@pytest.fixture
def read(tmp_path):
    def read(calls=CALLS, species=SPECIES, codec="utf-8", **options):
        (tmp_path / "calls.csv").write_bytes(calls.encode(codec))
        (tmp_path / "species.csv").write_bytes((species or "").encode(codec))
        labels = tmp_path / "species.csv" if species else None
        return datasets.read(tmp_path / "calls.csv", labels, **options)

    return read


def assert_is_the_survey(data):
    assert (data.ids, data.label_names) == (["007", "NA", "=1+1"], ["<jay>", "wren"])
    assert data.feature_names == ["pitch", "site"]
    assert data.categories == {"site": {"Bern": 0, "Zürich": 1}}
    assert_array_equal(np.vstack(data.X), [[1.5, 1], [np.nan, 0], [0.25, 0], [-2.75, 1]])
    assert [len(bag) for bag in data.X] == [2, 1, 1]
    assert_array_equal(data.Y, [[1, 1], [0, 1], [np.nan, np.nan]])


SAVED_AS = {
    "plain": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "blank rows": lambda text: text.replace("\n", "\n\n", 2) + "\n",
    "title": lambda text: "Spring survey\n\n" + text,
    "spaces": lambda text: text.replace(",", " , "),
}


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(read, form, codec):
    assert_is_the_survey(read(SAVED_AS[form](CALLS), SAVED_AS[form](SPECIES), codec))


def test_frames_and_workbooks(tmp_path):
    calls, species = (
        pd.read_csv(io.StringIO(text), keep_default_na=False, na_values="", dtype={"clip": str})
        for text in (CALLS, SPECIES)
    )
    assert_is_the_survey(datasets.read(calls, species))
    book = Workbook()
    for title, frame in {"calls": calls, "species": species}.items():
        sheet = book.create_sheet(title)
        for row in [["Spring survey"], [], list(frame), *frame.replace(np.nan, None).values]:
            sheet.append(list(row))
    book["calls"]["A7"].data_type = "s"  # the id =1+1 is text, not a formula
    path = tmp_path / "a.xlsx"
    book.save(path)
    assert_is_the_survey(datasets.read(f"{path}#calls", f"{path}#species"))
    with pytest.raises(ValueError, match=r"holds 2 tables.*a\.xlsx#calls"):
        datasets.read(path)


def test_a_formula_with_no_stored_value_is_named_in_the_last_row_too(tmp_path):
    book = Workbook()
    for row in [["x", "labels"], [1, "a"], [2, "b"], ["=A2+A3"]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match=r"line 4: the formula =A2\+A3 has no stored value"):
        datasets.read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("words", ["1 0", "yes no", "TRUE FALSE", "1 -1", "1.0 0.0"])
def test_labels_as_columns(read, words):
    yes, no = words.split()
    data = read(f"x,a,b\n1,{yes},{no}\n2,,{yes}\n", None, label_columns=["a", "b"])
    assert_array_equal(data.X, [[1], [2]])
    assert_array_equal(data.Y, [[1, 0], [np.nan, 1]])


@pytest.mark.parametrize(
    ("calls", "species", "message"),
    [
        (
            CALLS.replace("0.25", "high"),
            SPECIES,
            r"calls.csv, line 3: 'high' in the column 'pitch'",
        ),
        (CALLS.replace(",,Bern", ",Bern"), SPECIES, r"calls.csv, line 4: found 2 cells"),
        (CALLS, SPECIES + "NA,jay\n", r"species.csv, line 4: the id 'NA' is already on line 2"),
        (CALLS, SPECIES + "7,jay\n", r"species.csv, line 4: the id '7' is not in"),
        (CALLS, SPECIES.replace("clip", "name"), "share no column"),
        (
            "id,x,labels\na,1,p\nb,2,q\na,3,q\n",
            None,
            r"line 4: the bag 'a' has conflicting.*line 2",
        ),
        ("id,x,label_a\na,1,1\na,3,0\n", None, "line 3: the bag 'a' has conflicting"),
        ("x;labels\n1.234;a\n5.678;b\n", None, "line 2: '1.234' could be a decimal"),
        ("x,label_a,label_b\n1,0,1\n2,-1,1\n", None, "line 3: a label is -1"),
        ("x,a,b\n1.5,0,1\n2.5,1,1\n", None, "which columns are labels"),
        ("1.5,0,1\n2.5,1,1\n", None, "expected a header"),
        ("x,x,labels\n1,2,a\n", None, "2 columns are named 'x'"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, calls, species, message):
    with pytest.raises(ValueError, match=message):
        read(calls, species)


@pytest.mark.parametrize("spelling", ["Wren", "WREN", "wren."])
def test_spellings_of_a_word_are_one_label_or_value(read, spelling):
    calls = CALLS.replace(",,Bern", ",,BERN")
    assert_is_the_survey(read(calls, SPECIES.replace("NA,wren", f"NA,{spelling}")))


def test_short_codes_that_differ_in_case_stay_apart(read):
    with pytest.warns(UserWarning, match="'Aa' and 'aa' are read as different labels"):
        assert read(species="clip,alleles\nNA,Aa\n007,aa\n").label_names == ["Aa", "aa"]


def test_groups_come_from_either_file(read):
    data = read(species="clip,species,wood\nNA,wren,old\n007,jay,new\n", group_column="wood")
    assert (data.groups, data.label_names) == (["new", "old", ""], ["jay", "wren"])


@pytest.mark.parametrize("seed", range(30))
def test_round_trip(read, seed):
    rng = np.random.default_rng(seed)

    def words(count):
        odd = list(' ,;é=<#%"')
        return [f"{i}{''.join(rng.choice(odd, 3))}w" for i in range(count)]

    ids = words(7)
    names = words(3)
    owners = np.r_[np.arange(7), rng.integers(0, 7, 9)]
    X = rng.normal(size=(16, 3)) * 10.0 ** rng.integers(-8, 8, 3)
    Y = rng.choice([0, 1, np.nan], (7, 3), p=[0.4, 0.4, 0.2])
    delimiter, mark = [",.", ";,", "\t.", ";."][seed % 4]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(["bag", "x", "y", "z", *names])
    for owner, x in zip(owners, X.tolist(), strict=True):
        flags = ["" if np.isnan(y) else int(y) for y in Y[owner]]
        writer.writerow([ids[owner], *(repr(v).replace(".", mark) for v in x), *flags])
    data = read(text.getvalue(), None, label_columns=names)
    assert (data.ids, data.label_names) == (ids, names)
    assert_allclose(np.vstack(data.X), X[np.argsort(owners, kind="stable")], rtol=1e-12)
    assert_array_equal(data.Y, Y)


def test_stored_numbers_keep_their_value_beside_text_with_decimal_commas(tmp_path):
    frame = pd.DataFrame({"x": [1.234, 2.125], "y": ["2,5", "3,1"], "labels": ["A", "B"]})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    assert_array_equal(datasets.read(tmp_path / "a.xlsx").X, [[1.234, 2.5], [2.125, 3.1]])


def test_the_decimal_mark_may_first_show_far_down(read):
    data = read("x;y;labels\n" + "1;1;A\n" * 300 + "1.234;2,5;B\n", None)
    assert_array_equal(data.X[-1], [1234, 2.5])


def test_an_index_is_never_a_feature(read):
    data = read(",id,x,labels\n0,a,1.5,A\n2,b,2.5,B\n7,c,,B\n", None)
    assert (data.ids, data.feature_names) == (["a", "b", "c"], ["x"])
    data = read(",colour,size,labels\na,red,big,A\nb,NA,big,B\nc,red,tiny,B\n", None)
    assert (data.ids, data.categories["colour"]) == (["a", "b", "c"], {"red": 0})


@pytest.mark.parametrize("prefix", ["P", ""])
def test_an_id_does_not_pass_for_a_feature(read, prefix):
    rows = [f"{prefix}{i // 15},{np.sin(i)},{'AB'[i // 15 % 2]}" for i in range(150)]
    with pytest.raises(ValueError, match="rows that agree in 'protein'"):
        read("\n".join(["protein,x,labels", *rows]), None)


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["Na", "Na|K"], ["K", "Na"]),
        (["NA", "NA|EU"], ["EU", "NA"]),
        (["T", "N", "F"], ["F", "N", "T"]),
        (["['a, b', \"c's\"]", "[]"], ["a, b", "c's"]),
    ],
)
def test_awkward_label_names(cells, names):
    data = datasets.read(pd.DataFrame({"x": 0.5, "labels": cells}))
    assert data.label_names == names
    assert not np.isnan(data.Y).any()


def test_a_column_of_the_label_file_can_be_ignored(read):
    assert_is_the_survey(read(species=SPECIES.replace("\n", ",note\n"), ignore_columns="note"))


def test_utf_16_without_its_mark_is_asked_about(read):
    with pytest.raises(ValueError, match="set `encoding` to utf-16-le"):
        read(codec="utf-16-le")
    assert_is_the_survey(read(codec="utf-16-le", encoding="utf-16-le"))


def test_positives_alone(read):
    assert_array_equal(read(unlisted="absent").Y, [[1, 1], [0, 1], [0, 0]])
    for ids in ("clip\n007\n", "007\n=1+1\n"):
        data = read(species=ids, id_column="clip", unlisted="absent")
        assert data.label_names == ["species"]
        assert data.Y.ravel().tolist() == [1, 0, "=" in ids]
