"""ML-STSVM: a multi-label twin SVM with a penalty on the spread within each label's clusters."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from miml.learners.twin.mltsvm import MLTSVM
from miml.utils.batching import MAX_EXACT, sample
from miml.utils.types import Array, Seed
from miml.utils.validation import check_count, check_positive


class MLSTSVM(MLTSVM):
    """Multi-label structural twin SVM: :class:`MLTSVM` that also follows each label's clusters.

    Parameters
    ----------
    c_structure : float
        The weight of wᵀΣw, where Σ sums the covariances of the clusters among a label's rows.
    n_clusters : int
        Ward clusters for each label, or as many as it has distinct rows. They are found in a
        sample of at most 5,000 of those rows.
    c_slack, c_ridge, decision, kernel, gamma, gamma_factor, n_landmarks
        As in :class:`MLTSVM`, which also has the same fitted attributes.
    omega, tol, max_iter, at_least_one, verbose, random_state
        As in :class:`MLTSVM`.
    """

    def __init__(
        self,
        c_slack: float = 0.25,
        c_ridge: float = 1.0,
        c_structure: float = 1.0,
        *,
        n_clusters: int = 3,
        decision: str = "signed",
        kernel: str = "linear",
        gamma: float | str = "scale",
        gamma_factor: float = 1.0,
        n_landmarks: int = 1000,
        omega: float = 1.0,
        tol: float = 1e-3,
        max_iter: int = 2000,
        at_least_one: bool | str = "auto",
        verbose: bool = False,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(
            c_slack,
            c_ridge,
            decision=decision,
            kernel=kernel,
            gamma=gamma,
            gamma_factor=gamma_factor,
            n_landmarks=n_landmarks,
            omega=omega,
            tol=tol,
            max_iter=max_iter,
            at_least_one=at_least_one,
            verbose=verbose,
            random_state=random_state,
        )
        self.c_structure = c_structure
        self.n_clusters = n_clusters

    def _label_penalty(self, label: int, positives: Array) -> Array | float:
        check_positive("c_structure", self.c_structure, also=(0,))
        check_count("n_clusters", self.n_clusters)
        if len(positives) > MAX_EXACT:
            positives = positives[sample(len(positives), MAX_EXACT, random_state=0)]
            self.approximations_["clusters"] = f"among {MAX_EXACT:,} of a label's rows"
        scatter = self._cache.reuse(
            ("Σ", label),
            (self.n_clusters, self._map_parameters()),
            lambda: _cluster_scatter(positives, self.n_clusters),
        )
        return self.c_structure * scatter


def _cluster_scatter(rows: Array, n_clusters: int) -> Array:
    """Σ: the sum of the covariance matrices of the rows' Ward clusters."""
    total = np.zeros((rows.shape[1], rows.shape[1]))
    if len(rows) > n_clusters:  # otherwise each row is a cluster, with no spread
        clusters = fcluster(ward(rows), n_clusters, "maxclust")
        for cluster in np.unique(clusters):
            members = rows[clusters == cluster]
            if len(members) > 1:  # NumPy before 2.2 takes a lone row for one variable
                total += np.cov(members, rowvar=False, bias=True)
    return total
