"""ML-STSVM: a multi-label twin SVM with a penalty on the spread within each label's clusters."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from miml.learners.twin.mltsvm import MLTSVM
from miml.utils.batching import MAX_EXACT, sample
from miml.utils.types import Array
from miml.utils.validation import check_count, check_positive


@dataclass(eq=False, repr=False)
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

    _has_label_penalty = True

    c_structure: float = 1.0
    _: KW_ONLY
    n_clusters: int = 3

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
