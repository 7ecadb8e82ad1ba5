"""The ELM variants of Yin et al. 2016, Tables 6 to 9. All but KELM add one penalty to RELM.

MCVELM, DropELM and GEELM are reconstructions; docs/methods.md gives their objectives.
"""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from miml.geometry.graph import FROM_TREES, laplacian_penalty, neighbour_graph
from miml.geometry.kernels import centre_of, centred, gaussian_map, resolve_gamma
from miml.learners.base import Learner
from miml.learners.elm.network import RELM
from miml.solvers.ridge import kernel_ridge, penalised_least_squares, streamed_ridge
from miml.utils.batching import MAX_EXACT
from miml.utils.types import Array, Labels, Rows
from miml.utils.validation import check_count, check_positive

_KELM_LANDMARKS = 1000  # for a kernel between too many rows to hold


class _PenalisedELM(RELM):
    """Output weights (HᵀH + P + I/C)⁻¹HᵀT. ``C="auto"`` takes the value that RELM would."""

    _streams = False

    def _penalty(self, X: Rows, H: Array, present: Array) -> Array:
        """Return the matrix P. ``present`` marks the labels that each row is known to have."""
        raise NotImplementedError

    def _solve(self, X: Rows, H: Array, T: Array) -> Array:
        P = self._penalty(X, H, T == 1)
        return penalised_least_squares(H, T, self._choose_C(H, T), lambda gram: P)


@dataclass(eq=False, repr=False, kw_only=True)
class MCVELM(_PenalisedELM):
    """Minimum class variance ELM: also keeps the outputs of each label's rows close together.

    Parameters
    ----------
    c_variance : float
        λ, the weight of the within-class scatter of H. A row counts in each of its labels.
    n_hidden, init, C, at_least_one, random_state
        As in :class:`RELM`.
    """

    c_variance: float = 0.1

    def _penalty(self, X: Rows, H: Array, present: Array) -> Array:
        check_positive("c_variance", self.c_variance, also=(0,))
        H = H - H.mean(axis=0)
        rows_per_label = present.sum(axis=0).clip(min=1)
        labels_per_row = present.sum(axis=1)
        # A label's scatter about its mean is Σhhᵀ − (Σh)(Σh)ᵀ/n; this adds those of all labels.
        scaled_sums = present.T @ H / np.sqrt(rows_per_label)[:, None]
        return self.c_variance * ((H.T * labels_per_row) @ H - scaled_sums.T @ scaled_sums)


@dataclass(eq=False, repr=False, kw_only=True)
class GEELM(_PenalisedELM):
    """Graph-embedded ELM: also keeps the outputs of neighbours that share a label close together.

    Parameters
    ----------
    c_graph : float
        λ, the weight of HᵀLH, where L is the Laplacian of those neighbours' graph.
    n_neighbors : int
        Each row is joined to those of this many nearest rows that share a label with it.
    n_hidden, init, C, at_least_one, random_state
        As in :class:`RELM`.
    """

    c_graph: float = 0.1
    n_neighbors: int = 5

    def _penalty(self, X: Rows, H: Array, present: Array) -> Array:
        check_positive("c_graph", self.c_graph, also=(0,))
        check_count("n_neighbors", self.n_neighbors)
        if X.shape[0] > MAX_EXACT:
            self.approximations_["graph"] = FROM_TREES
        W = self._cache.reuse(
            "graph", self.n_neighbors, lambda: neighbour_graph(X, self.n_neighbors)
        )
        W = W.tocoo(copy=True)  # the cached graph must keep all its edges
        shares_label = (present[W.row] & present[W.col]).any(axis=1)
        W.data[~shares_label] = 0
        return self.c_graph * laplacian_penalty(W.tocsr(), H)


@dataclass(eq=False, repr=False, kw_only=True)
class DropELM(RELM):
    """The ELM with the least expected loss under dropout, in closed form.

    Hidden units are kept with probability p and scaled by 1/p, which adds (1 − p)/p · diag(HᵀH)
    to RELM's matrix. ``C="auto"`` takes the value that RELM would.

    Parameters
    ----------
    keep : float in (0, 1]
        p, the probability that a hidden unit is kept.
    n_hidden, init, C, at_least_one, random_state
        As in :class:`RELM`.
    """

    _streams = False

    keep: float = 0.999

    def _solve(self, X: Rows, H: Array, T: Array) -> Array:
        check_positive("keep", self.keep, below=1, also=(1,))
        drop_odds = (1 - self.keep) / self.keep
        C = self._choose_C(H, T)
        return penalised_least_squares(H, T, C, lambda gram: drop_odds * np.diag(gram.diagonal()))


@dataclass(eq=False, repr=False)
class KELM(Learner):
    """Kernel ELM: weights (K + I/C)⁻¹T on a Gaussian kernel. Fitting is cubic in the rows.

    Above 5,000 rows it uses Nyström features from 1,000 of them, and linear time.

    Parameters
    ----------
    C : float
        Inverse ridge strength: smaller values regularise more.
    gamma, gamma_factor
        As in :class:`~miml.MLTSVM`.
    at_least_one
        As in :class:`ELM`.
    """

    _cheap_to_change = ("C",)
    _takes_sparse = True

    C: float = 10.0
    _: KW_ONLY
    gamma: float | str = "scale"
    gamma_factor: float = 1.0
    at_least_one: bool | str = "auto"

    def _fit(self, X: Rows, Y: Labels) -> None:
        check_positive("C", self.C)
        self.gamma_ = resolve_gamma(X, self.gamma, self.gamma_factor)
        self.centre_ = centre_of(X)
        self.never_known_ = np.isnan(Y).all(axis=0)
        T = 2 * Y - 1
        if len(Y) <= MAX_EXACT:
            self._fit_exactly(X, T)
        else:
            self._fit_on_landmarks(X, T)

    def _fit_exactly(self, X: Rows, T: Array) -> None:
        self.X_ = centred(X, self.centre_)
        K = self._cache.reuse("kernel", self.gamma_, lambda: rbf_kernel(self.X_, gamma=self.gamma_))
        self.dual_coef_ = kernel_ridge(K, T, self.C)

    def _fit_on_landmarks(self, X: Rows, T: Array) -> None:
        mapping = gaussian_map(X, self.gamma_, _KELM_LANDMARKS, random_state=0)
        loo_indices = np.arange(1)  # C is given, so no leave-one-out is needed: ask for the least
        (fit,) = streamed_ridge(
            lambda rows: mapping.features(X[rows]), T, [self.C], loo_indices, intercept=False
        )
        self.X_ = mapping.landmarks
        self.dual_coef_ = mapping.projection @ fit.weights
        self.approximations_["kernel"] = (
            f"Nyström features from {_KELM_LANDMARKS:,} landmarks, streamed"
        )

    def _scores(self, X: Rows) -> Array:
        K = rbf_kernel(centred(X, self.centre_), self.X_, gamma=self.gamma_)
        return np.where(self.never_known_, -1.0, K @ self.dual_coef_)
