"""Which labels a fit can use: what is not listed, what is never absent, and what is too rare."""

from dataclasses import replace

import numpy as np

from miml.io.dataset import Dataset
from miml.io.errors import option
from miml.io.sheet import quoted_list
from miml.practice.predictions import are_exclusive
from miml.utils.bags import is_labelled, take
from miml.utils.validation import check_choice


def check_labelled(data: Dataset) -> None:
    """Raise ValueError unless some label is known to be present."""
    if not data.label_names:
        raise ValueError(
            f"No labels were found in {data.name}. Name their columns in "
            f"{option('label_columns')}, or give a second file in {option('labels')}."
        )
    if not (data.Y == 1).any():
        raise ValueError(f"No example of {data.name} is known to have a label.")


def with_unlisted(data: Dataset, unlisted: str | None) -> Dataset:
    """Apply an answer to what blank and unlisted labels mean, as the option of ``read`` does."""
    check_choice(option("unlisted"), unlisted, (None, "unknown", "absent"))
    if unlisted == "absent":
        data = replace(data, Y=np.nan_to_num(data.Y), lists_labels=True)
    return replace(data, reading=data.reading | ({"unlisted": unlisted} if unlisted else {}))


def check_unlisted(data: Dataset) -> None:
    """Ask what unlisted examples mean, if the file has no other way to say "no label"."""
    labelled = is_labelled(data.Y)
    was_asked = data.reading.get("unlisted", "unknown") is not None
    if was_asked or labelled.all() or (data.Y == 0).all(axis=1).any():
        return
    raise ValueError(
        f"{(~labelled).sum():,} of the {len(labelled):,} examples of {data.name} are not listed or "
        f"blank ({quoted_list(take(data.ids, np.flatnonzero(~labelled)))}), and all others have a "
        f"label. Say {option('unlisted', 'absent')} if they have no label, or "
        f"{option('unlisted', 'unknown')} if their labels are not known."
    )


def check_absences(data: Dataset) -> None:
    """Ask about labels that are only ever ticked or blank, which a model would always predict."""
    Y = data.Y
    if (Y == 0).any():
        Y = Y[is_labelled(Y)]
    is_only_ticked = (Y == 1).any(axis=0) & ~(Y == 0).any(axis=0) & np.isnan(Y).any(axis=0)
    if (Y == 1).all():
        raise ValueError(
            f"Every example of {data.name} has every label: there is nothing to learn."
        )
    if is_only_ticked.any():
        names = quoted_list(take(data.label_names, np.flatnonzero(is_only_ticked)))
        raise ValueError(
            f"In {data.name}, {names} is never known to be absent, so it would be predicted for "
            f"everything. If blank or not listed means absent, set {option('unlisted')} to absent. "
            f"Otherwise write 0 where a label is absent, or name it in {option('ignore_columns')}."
        )


def common_labels(data: Dataset, min_count: int) -> Dataset:
    """Drop the labels that fewer than ``min_count`` examples have."""
    counts = (data.Y == 1).sum(axis=0)
    kept = np.flatnonzero(counts >= min_count)
    if not kept.size:
        raise ValueError(
            f"{option('min_label_count')} is {min_count}, but the commonest label has only "
            f"{counts.max()}."
        )
    names = take(data.label_names, kept)
    column_of = np.full(len(counts) + 1, -1)  # the last entry is for −1
    column_of[kept] = np.arange(len(kept))
    by_instance = data.instance_labels and [column_of[own] for own in data.instance_labels]
    return replace(
        data, Y=data.Y[:, kept], label_names=names, instance_labels=by_instance, masks={}
    )


def select_labels(
    data: Dataset, min_count: int, exclusive: bool | str
) -> tuple[Dataset, bool | str]:
    """Check the labels, and drop the rare ones. Also return the ``exclusive`` of a model.

    All the labels decide that. The examples of a class that is dropped stay, with no label.
    """
    check_labelled(data)
    kept = common_labels(data, min_count)
    check_absences(kept)
    check_unlisted(data)
    if len(kept.label_names) < len(data.label_names):
        exclusive = "or none" if exclusive and are_exclusive(data.Y) else False
    return kept, exclusive
