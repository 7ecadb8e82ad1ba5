import numpy as np
import pandas as pd
import pytest

from miml import MLTSVM, datasets
from miml.stats import pooled_difference
from miml_compendium.studies import more_data, twin

NOISE = np.resize([0.001, -0.001], 6)


def test_related_sets_count_once():
    gains = {"geobacter": 0.1, "shewanella": 0.2, "haloarcula": 0.3, "image": 0.0}
    rows = pd.DataFrame(
        {"dataset": name, "method": method, "split": split, "average_precision": value}
        for name, gain in gains.items()
        for split, noise in enumerate(NOISE)
        for method, value in [("a", 0.5 + gain + noise), ("b", 0.5)]
    ).assign(test_size=0.5)
    table = more_data.gains_table(rows, {"gain": ("a", "b")}, ["image", "geobacter"], "")
    *each, own, pooled = table.values["gain"].to_numpy()
    assert [mean for mean, _, _ in each] == pytest.approx(list(gains.values()))
    for found, proteins in [(own, 0.1), (pooled, 0.2)]:
        expected = pooled_difference({"proteins": proteins + NOISE, "image": NOISE}, 0.5)
        assert found == pytest.approx(expected[:3], abs=1e-4)


def test_a_staged_search_goes_on_from_its_best_setting_and_drops_a_stage_that_harms():
    data = datasets.make_rows(90, noise=2, random_state=0)
    first, second = {"gamma": [1e4]}, {"gamma_factor": [1, 1e-6]}  # only both together suit
    harmful = {"gamma_factor": [10]}
    staged = twin.StagedSearch(MLTSVM(kernel="rbf"), [first, second, harmful], 0)
    assert staged.fit(data.X, data.Y).best_params_ == {"gamma": 1e4, "gamma_factor": 1e-6}
    expected = MLTSVM(kernel="rbf", gamma=0.01).fit(data.X, data.Y).decision_function(data.X)
    assert staged.decision_function(data.X) == pytest.approx(expected)
