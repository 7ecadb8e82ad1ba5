import numpy as np
import pytest

from miml.learners.baselines.ranksvm import best_thresholds, fit_threshold


@pytest.mark.parametrize("seed", range(3))
def test_no_cut_makes_fewer_errors(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(0, 6, (200, 5)) / 5
    Y = rng.choice([0, 1, np.nan], (200, 5))
    Y[:, 2] = rng.integers(0, 2, 200)

    def errors(cuts):
        predicted = scores > np.reshape(cuts, (-1, 1))
        return ((predicted != Y) & ~np.isnan(Y)).sum(axis=1)

    fewest = np.min([errors(cut) for cut in np.arange(-0.1, 1.2, 0.2)], axis=0)
    assert errors(best_thresholds(scores, Y)).tolist() == fewest.tolist()


def test_a_shift_of_each_row_is_learned():
    rng = np.random.default_rng(0)
    Y = np.eye(3)[rng.integers(0, 3, 50)]
    scores = Y + 10 * rng.normal(size=(50, 1))
    slopes, intercept = fit_threshold(scores, Y)
    assert ((scores > (scores @ slopes + intercept)[:, None]) == Y).all()
