"""Learners on rows pass scikit-learn's own checks."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from miml import BPMLL, MLSTSVM, MLTSVM, SSMLTSVM, KernelELMCV, MLkNN, RankSVM
from miml.learners import ELM, GEELM, KELM, MCVELM, RELM, DropELM, TwinSVM

EXEMPT = {
    "check_supervised_y_2d": "A column is read as one 0/1 label, not as a vector of classes.",
}

LEARNERS = [ELM(20), RELM(20), MLTSVM(), SSMLTSVM(kernel="rbf"), MLSTSVM(), TwinSVM()]
LEARNERS += [MLkNN(), RankSVM(), BPMLL(5, max_iter=20), MCVELM(20), KELM(), DropELM(20), GEELM(20)]
LEARNERS += [KernelELMCV()]


@parametrize_with_checks(LEARNERS, expected_failed_checks=lambda _: EXEMPT)
def test_stock_check(estimator, check):
    check(estimator)
