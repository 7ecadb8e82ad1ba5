import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.metrics.pairwise import rbf_kernel

from miml import KernelELMCV, datasets, metrics
from miml.geometry.scaling import size_limit, thin
from miml.learners import calibration
from miml.learners.auto import blend
from miml.learners.auto.kernels import all_families
from miml.solvers.kernel_ridge import kernel_leave_one_out

DATA = datasets.make_bags(160, noise=1.0, random_state=0)


@pytest.fixture(scope="module")
def model():
    return KernelELMCV().fit(DATA.X[:110], DATA.Y[:110])


def test_leave_one_out_equals_refitting_without_the_row():
    rng = np.random.default_rng(0)
    K = rbf_kernel(rng.normal(size=(14, 2)))
    T = rng.choice([0, 1, 1, np.nan], (14, 3))
    fit = kernel_leave_one_out(K, T, 0.3)
    assert_array_equal(np.isnan(fit.left_out), np.isnan(T))
    for i, j in np.argwhere(~np.isnan(T)):
        rest = np.setdiff1d(np.flatnonzero(~np.isnan(T[:, j])), i)
        bordered = np.pad(
            K[np.ix_(rest, rest)] + 0.3 * np.eye(len(rest)), (0, 1), constant_values=1
        )
        bordered[-1, -1] = 0
        solution = np.linalg.solve(bordered, [*T[rest, j], 0])
        assert fit.left_out[i, j] == pytest.approx(np.r_[K[i, rest], 1] @ solution)


def test_each_bag_kernel_follows_its_formula():
    bags, new = DATA.X[:9], DATA.X[9:12]
    for family in all_families(bags):
        family.fit_transform(bags)
        for width, K in zip(family.gammas, family.between(new, bags), strict=True):
            a, b = family.scaling(new[1]), family.scaling(bags[4])
            if family.kind == "set":
                pairs = (a, b), (a, a), (b, b)
                ab, aa, bb = (np.exp(-width * cdist(*pair) ** 2).mean() for pair in pairs)
                assert K[1, 4] == pytest.approx(ab / np.sqrt(aa * bb))
                continue
            distance = np.r_[cdist(a, b).min(0), cdist(a, b).min(1)].mean()
            if family.kind == "summary":
                distance = sum(abs(f(a, 0) - f(b, 0)).sum() for f in (np.mean, np.min, np.max))
            assert K[1, 4] == pytest.approx(np.exp(-width * distance / family.mean_distance))


def test_the_blend_solves_its_least_squares_problem():
    Y = DATA.Y[:40]
    members = blend.fit_candidates(all_families(DATA.X[:40]), DATA.X[:40], Y)
    base = np.array([np.delete(Y, i, 0).mean(axis=0) for i in range(40)])
    A = np.column_stack([(member.fit.left_out - base).ravel() for member in members])
    shrunk = np.vstack([A, np.diag(np.sqrt(0.02 * (A**2).sum(axis=0)))])
    expected = nnls(shrunk, np.r_[(Y - base).ravel(), np.zeros(len(members))])[0]
    assert_allclose(blend.weigh(members, Y, Y)[0], expected, atol=1e-4)


def test_the_order_of_instances_and_labels_does_not_matter(model):
    other = KernelELMCV().fit([bag[::-1] for bag in DATA.X[:110]], DATA.Y[:110, ::-1])
    scores = other.decision_function(DATA.X[110:])[:, ::-1]
    assert_allclose(scores, model.decision_function(DATA.X[110:]), atol=1e-5)


def test_features_need_no_scaling():
    data = datasets.make_rows(200, random_state=0)
    X = np.c_[data.X, 1e6 * np.random.default_rng(0).normal(size=200), np.full(200, 0.1)]
    assert KernelELMCV().fit(X[:120], data.Y[:120]).score(X[120:], data.Y[120:]) > 0.93


def test_labels_of_pure_noise_get_their_frequency():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 5))
    Y = rng.random((300, 3)) < [0.1, 0.3, 0.6]
    P = KernelELMCV().fit(X[:300], Y).predict_proba(X[300:])
    assert abs(P - [0.1, 0.3, 0.6]).mean() < 0.05


def test_the_link_recovers_known_probabilities():
    rng = np.random.default_rng(0)
    scores = rng.random((20_000, 2))
    truth = expit(9 * scores - 6)
    link = calibration.fit_link(scores, 1.0 * (rng.random(scores.shape) < truth))
    assert abs(expit(calibration.log_odds(scores, link)) - truth).max() < 0.03


def test_a_threshold_moves_for_a_label_whose_probabilities_are_off():
    rng = np.random.default_rng(0)
    P = rng.random((20_000, 2))
    Y = 1.0 * (rng.random(P.shape) < P ** [1, 0.5])
    assert_allclose(calibration.label_thresholds(P, Y, "hamming"), [0.5, 0.25], atol=0.05)


def test_predictions_follow_the_thresholds():
    X = DATA.X[110:]
    Y = np.c_[DATA.Y, np.zeros(160), np.full(160, np.nan)]
    model = KernelELMCV(at_least_one=False).fit(DATA.X[:110], Y[:110])
    assert_array_equal(model.predict(X), model.predict_proba(X) > model.thresholds_)
    assert not model.predict(X)[:, 4:].any()


def test_unknown_labels_are_not_read_as_absent():
    Y = DATA.Y[:110].copy()
    Y[np.random.default_rng(0).random(Y.shape) < 0.5] = np.nan
    model = KernelELMCV().fit(DATA.X[:110], Y)
    assert model.predict_proba(DATA.X[110:]).mean() == pytest.approx(DATA.Y.mean(), abs=0.05)
    assert model.score(DATA.X[110:], DATA.Y[110:]) > 0.9


def test_instances_get_their_labels_and_background_gets_none():
    data = datasets.make_bags(150, n_clusters=10, noise=0.4, random_state=1)
    model = KernelELMCV().fit(data.X[:100], data.Y[:100, :3])  # the fourth kind is background
    scores = np.vstack(model.instance_scores(data.X[100:]))
    truth = np.concatenate(data.instance_labels[100:])[:, None] == np.arange(3)
    assert metrics.hamming_loss(truth, scores > 0.5) < 0.03


def test_a_training_bag_is_most_like_itself():
    Y = DATA.Y[:40].copy()
    Y[:7] = np.nan
    found, similarity = KernelELMCV().fit(DATA.X[:40], Y).most_similar(DATA.X[7:12], 2)
    assert found[:, 0].tolist() == [7, 8, 9, 10, 11]
    assert_allclose(similarity[:, 0], 1)
    assert (similarity[:, 1] < 0.99).all()


def test_thinning_keeps_the_odd_instance():
    bag = np.random.default_rng(0).normal(size=(500, 3))
    bag[123] = 9
    assert size_limit([bag, bag[:10], bag], 110) == 50
    assert [9, 9, 9] in thin([bag], 16)[0].tolist()
    assert_array_equal(thin([bag], 16), thin([bag[::-1]], 16))


@pytest.mark.parametrize("n", [1, 2, 3, 12])
@pytest.mark.parametrize("X", [np.ones((12, 2, 3)), DATA.X, np.ones((12, 1)), np.eye(12)])
def test_tiny_or_constant_data(X, n):
    model = KernelELMCV().fit(X[:n], DATA.Y[:n])
    assert np.isfinite(model.decision_function(X[:12])).all()
    assert np.isfinite(model.most_similar(X[:12])[1]).all()


def test_bags_and_rows_are_not_mixed_up(model):
    with pytest.raises(ValueError, match="must be a list of"):
        model.predict(np.zeros((3, 8)))
    rows = KernelELMCV().fit(np.eye(8), DATA.Y[:8])
    with pytest.raises(ValueError, match="fitted on rows"):
        rows.predict(DATA.X)
    with pytest.raises(ValueError, match="no instances"):
        rows.instance_scores(np.eye(8))


def test_a_refitted_model_forgets_its_earlier_examples():
    model = KernelELMCV().fit(DATA.X[:20], DATA.Y[:20])
    model.predict(DATA.X[:1])
    expected = KernelELMCV().fit(DATA.X[20:40], DATA.Y[20:40]).decision_function(DATA.X[:5])
    assert_allclose(model.fit(DATA.X[20:40], DATA.Y[20:40]).decision_function(DATA.X[:5]), expected)


def test_kernels_on_sparse_rows_follow_their_formulas_however_often_they_are_used():
    X = sparse.random_array((12, 30), density=0.3, format="csr", rng=0)
    for family in all_families(X):
        fitted = family.fit_transform(X)
        scaled = family.prepare(X)
        metric = "cityblock" if family.kind == "laplacian" else "sqeuclidean"
        D = cdist(scaled.toarray(), scaled.toarray(), metric)
        expected = np.exp(-family.gammas[0] * D / D.mean())
        for K in (fitted, family.compare(scaled, scaled), family.compare(scaled, scaled)):
            assert_allclose(K[0], expected)
