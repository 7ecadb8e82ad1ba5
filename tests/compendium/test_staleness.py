from types import SimpleNamespace

from miml import MLTSVM, MLkNN
from miml.study import Holdout, runner
from miml_compendium import results


def test_the_sample_has_every_learner_but_not_every_setting_or_slow_protocol():
    methods = {f"k {k}": MLkNN(k) for k in range(1, 25)} | {"twin": MLTSVM()}
    seconds = {0.5: 0.1, 0.4: 0.2, 0.3: 5, 0.2: 9}
    protocols = [Holdout(2, test_size) for test_size in seconds]
    runs = runner.plan(lambda _: methods, {"yeast": "yeast"}, protocols)
    rows = {
        run.key: {"fit_seconds": seconds[run.protocol.test_size], "predict_seconds": 0}
        for run in runs
    }
    chosen = results.sample(runs, SimpleNamespace(rows=rows))
    assert {run.method for run in chosen} == {"twin", *(f"k {k}" for k in range(1, 25, 3))}
    assert {run.protocol.test_size for run in chosen} == {0.5, 0.4, 0.3}
