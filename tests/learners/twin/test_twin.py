import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.sparse import csgraph, csr_array
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from miml import MLSTSVM, MLTSVM, SSMLTSVM, datasets, study
from miml.learners import TwinSVM

DATA = datasets.make_rows(40, n_features=3, noise=1, random_state=0)
X = DATA.X
Y = np.where(np.random.default_rng(0).random((40, 4)) < 0.2, np.nan, DATA.Y)
Y[30:] = np.nan
C_SLACK = 0.7
C_RIDGE = 0.4
EXACT = {"c_slack": C_SLACK, "c_ridge": C_RIDGE, "tol": 1e-10, "max_iter": 100_000}


def laplacian(X, k, edge_weights="heat", laplacian="unnormalized"):
    d2 = cdist(X, X, "sqeuclidean") + np.diag(np.full(len(X), np.inf))
    near = d2 <= np.sort(d2, axis=1)[:, [k - 1]]
    W = np.where(near | near.T, np.exp(-d2 / (2 * d2[near].mean())), 0)
    W = W if edge_weights == "heat" else 1.0 * (W > 0)
    return csgraph.laplacian(W, normed=laplacian == "normalized")


def solve_primal(F, y, penalty):
    """The constrained problem over (w, b, ξ), by a generic solver. Returns [w; b]."""
    J = np.c_[F, np.ones(len(F))]
    H, G = J[y == 1], J[y == 0]
    M = H.T @ H + block_diag(penalty, C_RIDGE)
    d = len(M)
    A = np.c_[-G, np.eye(len(G))]

    def objective_and_gradient(v):
        u, slack = v[:d], v[d:]
        return u @ M @ u / 2 + C_SLACK * slack.sum(), np.r_[M @ u, [C_SLACK] * len(G)]

    found = minimize(
        objective_and_gradient,
        np.r_[np.zeros(d), np.ones(len(G))],
        jac=True,
        bounds=[(None, None)] * d + [(0, None)] * len(G),
        constraints={"type": "ineq", "fun": lambda v: A @ v - 1, "jac": lambda v: A},
        options={"ftol": 1e-14, "maxiter": 2000},
    )
    return found.x[:d]


def plane(model, label=0):
    return np.r_[model.coef_[label], model.intercept_[label]]


@pytest.mark.parametrize("label", range(4))
def test_linear_planes_solve_the_primal(label):
    penalty = C_RIDGE * np.eye(3) + 0.3 * X.T @ laplacian(X, 4) @ X
    model = SSMLTSVM(c_graph=0.3, n_neighbors=4, **EXACT).fit(X, Y)
    assert_allclose(plane(model, label), solve_primal(X, Y[:, label], penalty), atol=1e-5)


@pytest.mark.parametrize("edge_weights", ["heat", "binary"])
@pytest.mark.parametrize("kind", ["unnormalized", "normalized"])
@pytest.mark.parametrize(("n_features", "stored"), [(3, np.array), (3, csr_array), (25, np.array)])
def test_primal_and_dual_objectives_meet(edge_weights, kind, n_features, stored):
    X = datasets.make_rows(40, n_features=n_features, noise=1, random_state=0).X
    graph = {"edge_weights": edge_weights, "laplacian": kind}
    u = plane(SSMLTSVM(c_graph=0.3, n_neighbors=4, **graph, **EXACT).fit(stored(X), Y))
    J = np.c_[X, np.ones(40)]
    H, G = J[Y[:, 0] == 1], J[Y[:, 0] == 0]
    M = H.T @ H + C_RIDGE * np.eye(len(u)) + 0.3 * J.T @ laplacian(X, 4, **graph) @ J
    Q = G @ np.linalg.solve(M, G.T)
    options = {"jac": lambda a: Q @ a - 1, "bounds": [(0, C_SLACK)] * len(G), "tol": 1e-14}
    dual = -minimize(lambda a: a @ Q @ a / 2 - a.sum(), np.zeros(len(G)), **options).fun
    primal = u @ M @ u / 2 + C_SLACK * np.maximum(0, 1 + G @ u).sum()
    assert primal == pytest.approx(dual, rel=1e-7)


def test_the_kernel_form_solves_its_own_primal():
    K = np.exp(-0.8 * cdist(X, X, "sqeuclidean"))
    u = solve_primal(K, Y[:, 0], C_RIDGE * K + 0.3 * K @ laplacian(X, 4) @ K)
    options = {"kernel": "rbf", "gamma": 0.4, "gamma_factor": 2, "n_neighbors": 4}
    model = SSMLTSVM(c_graph=0.3, **options, **EXACT).fit(X, Y)
    expected = np.exp(-0.8 * cdist(X + 0.1, X, "sqeuclidean")) @ u[:-1] + u[-1] + 0.5
    assert_allclose(model.decision_function(X + 0.1)[:, 0], expected, atol=1e-4)
    assert model.norms_[0] == pytest.approx(np.sqrt(u[:-1] @ K @ u[:-1]), rel=1e-4)


def test_the_structural_term():
    A = X[Y[:, 0] == 1]
    clusters = AgglomerativeClustering(3).fit_predict(A)
    scatter = sum(np.cov(A[clusters == c].T, bias=True) for c in range(3))
    expected = solve_primal(X, Y[:, 0], C_RIDGE * np.eye(3) + 2 * scatter)
    assert_allclose(plane(MLSTSVM(c_structure=2, **EXACT).fit(X, Y)), expected, atol=1e-5)


def test_without_the_graph_it_is_mltsvm_on_the_labelled_rows():
    expected = MLTSVM().fit(X[:30], Y[:30]).decision_function(X)
    assert_allclose(SSMLTSVM(c_graph=0).fit(X, Y).decision_function(X), expected, atol=1e-10)


def test_the_papers_rule_ignores_labels_without_a_plane():
    padded = np.c_[Y, 0 * Y[:, 0], 0 * Y[:, 0] + 1]
    model = MLTSVM(decision="distance", at_least_one=False).fit(X, padded)
    norms = np.linalg.norm(model.coef_[:4], axis=1)
    new = X + 0.1
    distance = abs(new @ model.coef_[:4].T + model.intercept_[:4]) / norms
    delta = min(1 / norms)
    assert_allclose(model.decision_function(new)[:, :4], delta - distance)
    assert (model.predict(new) == np.c_[distance <= delta, np.zeros(40), np.ones(40)]).all()


def test_rounding_does_not_decide_for_a_row_at_the_papers_limit():
    """The one row without the label is a support vector, and so lies exactly at Δ."""
    for rows in np.random.RandomState(0).normal(size=(20, 3, 5)):
        model = MLTSVM(1000, decision="distance", at_least_one=False).fit(rows, [[1], [1], [0]])
        assert model.decision_function(rows[2:]) == 0


def test_nystrom_is_close_to_the_exact_kernel():
    data = datasets.make_rows(300, n_features=3, random_state=0)
    exact, rough = (MLTSVM(kernel="rbf", n_landmarks=n).fit(data.X, data.Y) for n in (300, 150))
    assert rough.coef_.shape == (4, 150)
    assert abs(exact.decision_function(data.X) - rough.decision_function(data.X)).mean() < 0.005


def test_unlabelled_rows_help_on_crescents():
    points, side = make_moons(300, noise=0.05, random_state=1)
    truth = np.eye(2)[side]
    few = np.where(np.arange(300)[:, None] < 6, truth, np.nan)
    models = [SSMLTSVM(1, 0.01, c, kernel="rbf", gamma=4, n_neighbors=7) for c in (0, 1)]
    without, with_graph = (model.fit(points, few).score(points, truth) for model in models)
    assert without < 0.95 < 0.99 < with_graph


def test_the_binary_twin_svm_takes_the_nearer_plane():
    y = DATA.Y[:, 0]
    planes = np.array([solve_primal(X, own, C_RIDGE * np.eye(3)) for own in (1 - y, y)])
    distances = abs(np.c_[X, np.ones(40)] @ planes.T) / np.linalg.norm(planes[:, :3], axis=1)
    model = TwinSVM(**EXACT).fit(X, np.where(y, "yes", "no"))
    assert_allclose(model.decision_function(X), distances[:, 0] - distances[:, 1], atol=1e-4)
    assert (model.predict(X) == np.array(["no", "yes"])[distances.argmin(axis=1)]).all()


@pytest.mark.parametrize(
    "bad",
    [{"omega": 2}, {"c_ridge": 0}, {"c_graph": -1}, {"kernel": "poly"}, {"decision": "paper"}],
    ids=str,
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} must"):
        SSMLTSVM(**bad).fit(X, Y)


@pytest.mark.parametrize(("name", "floor"), [("emotions", 0.79), ("yeast", 0.75), ("scene", 0.85)])
def test_default_accuracy(benchmark, name, floor):
    data = benchmark(name)
    model = make_pipeline(MinMaxScaler(), SSMLTSVM(kernel="rbf"))
    rows = study.compare({"": model}, data, study.Folds(3, labelled=0.5), n_jobs=1, progress=False)
    assert rows.average_precision.mean() >= floor
    assert rows.hamming_loss.mean() < data.Y.mean()
