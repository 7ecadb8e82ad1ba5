import json

import pandas as pd

from miml_compendium.studies import leaderboard, twin


def test_the_best_published_value_follows_the_metrics_direction():
    published = pd.DataFrame(
        [
            ("text", "coverage", 2.0),
            ("text", "coverage", 1.0),
            ("text", "average_precision", 0.8),
            ("text", "average_precision", 0.9),
            ("image", "coverage", 3.0),
        ],
        columns=["dataset", "metric", "value"],
    )
    assert leaderboard.best_published(published).value.tolist() == [1.0, 0.9, 3.0]


def test_the_usual_setting_is_the_most_chosen_one_that_switches_nothing_off():
    chosen = [{"graph": 0, "cost": 4}, {"graph": 0, "cost": 4}, {"graph": 2, "cost": 1}]
    runs = pd.DataFrame({"fitted": [json.dumps({"best_params": each}) for each in chosen]})
    grid = {"graph": [0, 1, 2], "cost": [1, 4]}
    assert twin.choices_by_value(runs, grid) == {"graph": [2, 0, 1], "cost": [1, 2]}
    assert twin.usual_setting(runs, grid) == {"graph": 2, "cost": 4}
