"""cases/ has files as pandas, R, Weka, MATLAB and Excel write them, each easily misread."""

from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def among_the_cases(monkeypatch):
    monkeypatch.chdir(Path(__file__).with_name("cases"))


@pytest.fixture
def file(tmp_path):
    """Write a text, in which " / " ends a line."""

    def write(name, text):
        (tmp_path / name).write_text(text.replace(" / ", "\n") + "\n", encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def listed():
    """Give each example's labels as ``a|b``."""
    return lambda data: ["|".join(np.array(data.label_names)[row == 1]) for row in data.Y]
