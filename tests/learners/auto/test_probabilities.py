"""A calibrated learner's scores are the log-odds of its probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from miml import AutoMIML, KernelELMCV, MIMLPool, datasets

DATA = datasets.make_bags(60, noise=1.5, random_state=0)


@pytest.mark.parametrize("kind", [AutoMIML, KernelELMCV, MIMLPool])
@pytest.mark.parametrize("target", ["labels", "two classes", "three classes"])
def test_decision_function_agrees_with_predict_proba(kind, target):
    y = {"labels": DATA.Y, "two classes": DATA.Y[:, 0], "three classes": DATA.Y[:, :2].sum(axis=1)}
    model = kind().fit(DATA.X[:45], y[target][:45])
    expected = expit(model.decision_function(DATA.X[45:]))
    if target == "two classes":
        expected = np.c_[1 - expected, expected]
    if target == "three classes":  # each is against the rest
        expected /= expected.sum(axis=1, keepdims=True)
    assert_allclose(model.predict_proba(DATA.X[45:]), expected, atol=1e-12)
