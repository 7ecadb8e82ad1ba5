"""What MIMLPool's models learn from, and what is held out from each.

Each label in each fold is a model of its own, and so is each label on all the bags. They differ
only in which entries they see, so one pass over the features serves them all, with no refit.
"""

import numpy as np
from scipy.special import entr, logit

from miml.core.bags import Array, Bags, is_labelled, label_frequencies, sizes_of, take
from miml.core.groups import of_rows
from miml.learners.auto.pool.pooling import Pooling, as_blocks
from miml.learners.base import first_identical_labels
from miml.learners.self_tuning import FOLDS, deal, folds_to_run

_LEAST_BASE_LOSS = 1e-3  # for labels that never vary


class Task:
    """The labelled bags and instances, and what each model may see of their labels.

    An instance with a known label counts as one more bag, which has that label and no other. It is
    held out together with its own bag. Labels before ``first_label`` are not learnt.

    ``targets`` has a column for each model. ``final_models`` has, for each label, the position of
    the one that sees all the bags.
    """

    def __init__(
        self,
        bags: Bags,
        Y: Array,
        instance_labels: list[Array] | None,
        seed: int,
        first_label: int = 0,
        groups: Array | None = None,
    ) -> None:
        singles, labels, owners = _known_instances(bags, instance_labels or [])
        of_singles = labels[:, None] == np.arange(first_label, Y.shape[1])
        Y = Y[:, first_label:]
        labelled = np.flatnonzero(is_labelled(Y))
        self.bags = take(bags, labelled)
        self.n_labels = Y.shape[1]
        folds = np.full(len(Y), FOLDS)  # an unlabelled bag is never held out
        folds[labelled] = deal(Y[labelled], of_rows(groups, labelled), seed)
        n_run = folds_to_run(folds[labelled])

        self.blocks = as_blocks(self.bags, singles)
        seen = np.vstack([Y[labelled], of_singles])
        fold_of = folds[np.r_[labelled, owners]]
        in_folds = [np.where(fold_of[:, None] == fold, np.nan, seen) for fold in range(n_run)]
        targets = np.hstack([seen, *in_folds])
        # Rare labels often look alike, and then share a model.
        distinct, model_of = np.unique(first_identical_labels(targets), return_inverse=True)
        self.targets = targets[:, distinct]
        self.final_models = model_of[: self.n_labels]
        self._fold_models = model_of[self.n_labels :].reshape(n_run, self.n_labels)

        self._held_out = np.flatnonzero(folds[labelled] < n_run)
        self.rows_held_out = labelled[self._held_out]
        self._their_folds = fold_of[self._held_out]
        self.Y_held_out = seen[self._held_out]
        frequencies = label_frequencies(self.Y_held_out)
        n_known = (~np.isnan(self.Y_held_out)).sum(axis=0)
        total_loss = n_known @ (entr(frequencies) + entr(1 - frequencies))
        self.base_loss = max(total_loss / len(self._held_out), _LEAST_BASE_LOSS)
        self._frequency = (np.nansum(Y) + 1) / ((~np.isnan(Y)).sum() + 2)
        self._log_size = np.log(sizes_of(self.bags)).mean()

    def held_out(self, scores: Array) -> Array:
        """From the scores of all models, those of each held-out bag in its own fold."""
        return scores[self._held_out[:, None], self._fold_models[self._their_folds]]

    def usual_bias(self, pooling: Pooling) -> float:
        """The bias at which, with no weights, a typical bag gets the mean frequency of a label."""
        from_size = 0 if pooling.averaged else self._log_size / pooling.sharpness
        return logit(self._frequency) - from_size


def _known_instances(bags: Bags, instance_labels: list[Array]) -> tuple[Bags, Array, Array]:
    """Matrices of the instances that have a label; their labels; and their bags' positions."""
    singles, labels, owners = [], [], []
    for i, own_labels in enumerate(instance_labels):
        known = np.flatnonzero(own_labels >= 0)
        if known.size:
            singles.append(bags[i] if known.size == len(own_labels) else bags[i][known])
            labels += own_labels[known].tolist()
            owners += [i] * known.size
    return singles, np.array(labels, int), np.array(owners, int)
