import re

import nbformat
import pytest

from miml.cli import main
from miml.study import paths


@pytest.fixture(autouse=True)
def no_data(tmp_path, monkeypatch):
    monkeypatch.setenv("MIML_DATA", str(tmp_path / "empty"))
    monkeypatch.setenv("MIML_CACHE", str(tmp_path / "empty"))


def test_the_quick_profile_runs_without_data_and_says_so(tmp_path, capsys):
    assert main(["reproduce", "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().out == f"{tmp_path / 'index.html'}\n"
    pages = list(tmp_path.glob("*.html"))
    assert len(pages) == len(list(paths.NOTEBOOKS.glob("*.ipynb")))
    for page in pages:
        html = page.read_text(encoding="utf-8")
        assert re.search("stand-in data|uses no benchmark data", html.partition("<h1")[0])
        assert not re.search(r'src="http|Warning:|run/s', html)
        for link in re.findall(r'href="(?!http|#|data:)([^"#]+)', html):
            assert (tmp_path / link).exists()


def test_a_failure_keeps_the_last_report(tmp_path, monkeypatch, capsys):
    cells = [nbformat.v4.new_code_cell(metadata={"tags": ["parameters"]})]
    cells.append(nbformat.v4.new_code_cell("1 / 0"))
    notebook = nbformat.v4.new_notebook(cells=cells)
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(notebook, tmp_path / "00_bad.ipynb")
    monkeypatch.setattr(paths, "NOTEBOOKS", tmp_path)
    (tmp_path / "index.html").write_text("good")
    assert main(["reproduce", "--out", str(tmp_path)]) == 1
    assert re.search(r"00_bad.ipynb failed in cell .*ZeroDivisionError", capsys.readouterr().err)
    assert (tmp_path / "index.html").read_text() == "good"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--only", "99"], "matches no notebook"),
        (["--profile", "paper"], "needs the benchmark"),
        (["-p", "n_split", "3"], "Did you mean n_splits?"),
        (["-p", "seed", "x"], "whole number"),
    ],
)
def test_errors_are_one_line(tmp_path, capsys, arguments, message):
    assert main(["reproduce", "--out", str(tmp_path), *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
