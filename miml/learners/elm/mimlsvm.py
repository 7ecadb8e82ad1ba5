"""MIMLSVM: the medoid embedding, then a support vector machine for each label."""

from typing import Any

from sklearn.metrics.pairwise import rbf_kernel

from miml.core.bags import Array
from miml.core.batching import MAX_EXACT
from miml.core.parameters import check_positive
from miml.geometry.kernels import GaussianMap, gaussian_map
from miml.learners.elm.svm import N_LANDMARKS, FeatureSVM, GramSVM
from miml.learners.elm.two_phase import TwoPhaseLearner


class MIMLSVM(TwoPhaseLearner):
    """The same pipeline as :class:`MIMLELM`, ending in one Gaussian SVM to a label.

    After Zhou & Zhang 2006. What Yin et al. 2016 call MIMLSVM+ is ``MIMLSVM("aic",
    metric="max", class_weight="balanced", n_estimators=10, weighting="ga")``.

    Parameters
    ----------
    C : float
        The SVMs' cost.
    gamma : float
        The kernel is exp(−gamma · ‖z − z′‖² / k) on the k standardised distances, so that 1
        is scikit-learn's ``"scale"`` for any data.
    class_weight : None or "balanced"
        ``"balanced"`` gives each label's positive and negative bags the same total cost.
    n_estimators : int
        With more than one, each member learns from a bootstrap resample of the bags.
    max_exact : int
        With more bags, the medoids come from a sample, and the kernel is Nyström's approximation.
    n_medoids, metric, weighting, at_least_one, n_jobs, verbose, random_state
        As in :class:`MIMLELM`, which also has the same fitted attributes.

    Examples
    --------
    >>> from miml import datasets
    >>> data = datasets.make_bags(100, random_state=0)
    >>> MIMLSVM(random_state=0).fit(data.X, data.Y).n_medoids_
    20
    """

    map_: GaussianMap | None

    def __init__(
        self,
        n_medoids: float | str = 0.2,
        *,
        metric: str = "average",
        C: float = 10.0,
        gamma: float = 1.0,
        class_weight: str | None = None,
        n_estimators: int = 1,
        weighting: str = "ga",
        at_least_one: bool | str = "auto",
        max_exact: int = MAX_EXACT,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_medoids = n_medoids
        self.metric = metric
        self.C = C
        self.gamma = gamma
        self.class_weight = class_weight
        self.n_estimators = n_estimators
        self.weighting = weighting
        self.at_least_one = at_least_one
        self.max_exact = max_exact
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _member(self, Z: Array, Y: Array, rng: Any) -> Any:
        check_positive("gamma", self.gamma)
        self.map_ = None
        if len(Z) <= self.max_exact:
            return GramSVM(self.C, self.class_weight)
        n_landmarks = min(N_LANDMARKS, self.max_exact)
        self.map_ = gaussian_map(Z, self.gamma / self.n_medoids_, n_landmarks, rng)
        self.approximations_["kernel"] = f"Nyström features from {n_landmarks:,} landmarks"
        return FeatureSVM(self.C, self.class_weight)

    def _member_input(self, Z: Array, *, training: bool) -> Array:
        """Nyström features if there is a map, or else the kernel with the training bags."""
        if self.map_:
            return self.map_.features(Z)
        if training:
            self.training_rows_ = Z
        return rbf_kernel(Z, self.training_rows_, gamma=self.gamma / self.n_medoids_)
