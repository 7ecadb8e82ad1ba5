"""MIML-ELM and MIML-SVM: one pipeline, bags → medoid distances → ensemble, with two last steps."""

from typing import Any

from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import check_random_state

from miml.bags import Array
from miml.kernels import GaussianMap, gaussian_map
from miml.learners.base import seed_parameters
from miml.learners.elm import RELM
from miml.learners.embedding import DistanceLearner, MedoidEmbedding
from miml.learners.ensemble import GAEnsemble
from miml.learners.search import SearchCV
from miml.learners.svm import N_LANDMARKS, FeatureSVM, GramSVM
from miml.parameters import check_positive
from miml.scale import MAX_EXACT
from miml.stopwatch import stage


class TwoPhaseLearner(DistanceLearner):
    """Embeds the labelled bags, then fits an ensemble of ``_member`` on them."""

    n_medoids: float | str
    n_estimators: int
    weighting: str
    n_jobs: int | None
    random_state: Any

    def _member(self, Z: Array, Y: Array, rng: Any) -> Any:
        raise NotImplementedError

    def _member_input(self, Z: Array, *, training: bool) -> Array:
        return Z

    def _fit(self, X: Any, Y: Array) -> None:
        rng = check_random_state(self.random_state)
        seeds = rng.randint(2**31 - 1, size=2).tolist()
        self.embedding_ = MedoidEmbedding(
            self.n_medoids,
            metric=self.metric,
            max_exact=self.max_exact,
            n_jobs=self.n_jobs,
            random_state=seeds[0],
        ).set_output(transform="default")
        Z = self.embedding_.fit_transform(X, Y)
        self.n_medoids_ = self.embedding_.n_medoids_
        self.stage_seconds_ = seconds = dict(self.embedding_.stage_seconds_)
        with stage(seconds, "learner"):
            member = self._member(Z, Y, rng)
            self.ensemble_ = GAEnsemble(member, self.n_estimators, self.weighting, seeds[1])
            self.weights_ = self.ensemble_.fit(self._member_input(Z, training=True), Y).weights_
        seconds |= self.ensemble_.stage_seconds_
        seconds["learner"] -= seconds["genetic algorithm"]
        for part in (self.embedding_, self.ensemble_.estimators_[0]):
            self.approximations_ |= getattr(part, "approximations_", {})

    def _scores(self, X: Any) -> Array:
        Z = self.embedding_.transform(X)
        return self.ensemble_.decision_function(self._member_input(Z, training=False))


class MIMLELM(TwoPhaseLearner):
    """Multi-instance multi-label learning with extreme learning machines.

    Each bag becomes its distances to k medoid bags, and an ELM, or an ensemble of them, maps
    those to label scores. Up to ``max_exact`` bags, fitting takes memory quadratic in their number,
    and time cubic when k is searched for. Beyond, both grow linearly.

    The defaults are the settings that work best. Those of Yin, Zhao, Li & Zhang 2016
    (doi:10.3390/app6060160) are ``MIMLELM("aic", metric="max", n_hidden=200, C=np.inf,
    n_estimators=10, weighting="ga")``.

    Parameters
    ----------
    n_medoids, metric, max_exact, n_jobs
        As in :class:`~miml.MedoidEmbedding`.
    n_hidden : int
        Hidden units of each ELM (the paper's HN).
    C : float or "auto"
        Inverse ridge strength. ``"auto"`` chooses it by leave-one-out error on the training
        bags; ``np.inf`` gives the plain, unregularised ELM.
    learner : estimator on rows, optional
        Another last step, such as ``KELM()`` from :mod:`miml.learners`. It replaces the RELM
        that ``n_hidden`` and ``C`` describe, and is seeded from ``random_state``. A ``SearchCV``
        is run once on the embedded bags, and all members get its ``best_params_``.
    n_estimators : int
        Members of the ensemble, each with its own hidden layer. Members without a
        ``random_state`` parameter learn from bootstrap resamples.
    weighting : {"ga", "equal"}
        How several members are averaged. ``"ga"`` evolves weights on a held-out fifth of the
        training bags, which doubles the fits.
    at_least_one : bool or "auto"
        Whether ``predict`` gives the top label to a bag that would get none. ``"auto"`` does
        if every labelled training bag is known to have one.
    verbose : bool
        Show progress bars.
    random_state : int, RandomState or None
        Seeds the medoids, the hidden layers and the genetic algorithm.

    Attributes
    ----------
    embedding_ : MedoidEmbedding
        Fitted on the bags that have a known label, whose positions are ``labelled_``.
    n_medoids_ : int
    weights_ : ndarray of shape (n_estimators,)
    stage_seconds_ : dict
        The time that the fit spent on distances, clustering, the learner and the genetic algorithm.
    approximations_ : dict
        What was sampled or streamed, in words; empty after an exact fit.

    Examples
    --------
    >>> from miml import datasets
    >>> data = datasets.make_bags(200, random_state=0)
    >>> model = MIMLELM(random_state=0).fit(data.X[:100], data.Y[:100])
    >>> model.score(data.X[100:], data.Y[100:]) > 0.9
    True
    """

    def __init__(
        self,
        n_medoids: float | str = "auto",
        *,
        metric: str = "average",
        n_hidden: int = 2000,
        C: float | str = "auto",
        learner: Any = None,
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
        self.n_hidden = n_hidden
        self.C = C
        self.learner = learner
        self.n_estimators = n_estimators
        self.weighting = weighting
        self.at_least_one = at_least_one
        self.max_exact = max_exact
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _member(self, Z: Array, Y: Array, rng: Any) -> Any:
        self.__dict__.pop("best_params_", None)
        if self.learner is None:
            return RELM(self.n_hidden, C=self.C)
        if not hasattr(self.learner, "fit") or isinstance(self.learner, type):
            raise ValueError(f"learner must be an estimator such as KELM(); got {self.learner!r}.")
        if not isinstance(self.learner, SearchCV):
            return self.learner
        search = clone(self.learner)
        search.set_params(**dict.fromkeys(seed_parameters(search), rng.randint(2**31 - 1)))
        self.best_params_ = search.fit(Z, Y).best_params_
        return search.best_estimator_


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

    map_: GaussianMap | None = None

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
        count = min(N_LANDMARKS, self.max_exact)
        self.map_ = gaussian_map(Z, self.gamma / self.n_medoids_, count, rng)
        self.approximations_["kernel"] = f"Nyström features from {count:,} landmarks"
        return FeatureSVM(self.C, self.class_weight)

    def _member_input(self, Z: Array, *, training: bool) -> Array:
        if self.map_:
            return self.map_.features(Z)
        if training:
            self.training_rows_ = Z
        return rbf_kernel(Z, self.training_rows_, gamma=self.gamma / self.n_medoids_)
