"""The rules that turn leads into verdicts. notebooks/01_verdict_rules.ipynb simulates them.

A lead is positive when it favours the claim. Each rule may err 5% of the time, or as ``choices``
say.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from miml.stats import Interval
from miml.study.differences import DECLARED, SLIGHT, Choices, PairedDifference
from miml.study.store import TIMES
from miml_compendium.verdicts.claims import FAILS, HOLDS, INCONCLUSIVE, NO_DIFFERENCE, verdict

Decide = Callable[[list[PairedDifference]], str]

_MORE_SPLITS = 3  # times as many; beyond that, the overlap of splits leaves little to gain
_MORE_DATASETS = (2, 4, 8)
_MORE_EXAMPLES = (2, 4, 16, 64)


class Case(NamedTuple):
    """One lead on one data set."""

    difference: PairedDifference
    dataset: Any
    interval: Interval


def cases(compared: Sequence[PairedDifference], confidence: float) -> list[Case]:
    """Return every case, each with an interval of this confidence."""
    return [
        Case(difference, dataset, interval)
        for difference in compared
        for dataset, interval in difference.intervals(confidence).items()
    ]


def joint_cases(compared: Sequence[PairedDifference], choices: Choices = DECLARED) -> list[Case]:
    """Return the cases, with intervals that all hold together, by Bonferroni's rule.

    Use these to show something of some case, which is picked after the results are seen.
    """
    n_cases = sum(len(difference.differences) for difference in compared)
    return cases(compared, 1 - (1 - choices.confidence) / n_cases)


def one_sided_cases(
    compared: Sequence[PairedDifference], choices: Choices = DECLARED
) -> list[Case]:
    """Return the cases, with intervals of which each end is a one-sided bound.

    Use these to show something of every case. That needs no correction for their number.
    """
    return cases(compared, 2 * choices.confidence - 1)


def effect(difference: PairedDifference, choices: Choices = DECLARED) -> str:
    """Judge "it helps", or "it is faster", from the pooled difference.

    NO_DIFFERENCE if that is within the margin, HOLDS if it is above zero, and FAILS if it is too
    low to matter and may be harmful.
    """
    pooled = difference.pooled(choices)
    if pooled.p_equivalent >= choices.confidence:
        return NO_DIFFERENCE
    if pooled.low > 0:
        return HOLDS
    return FAILS if pooled.high < difference.margin(choices) else INCONCLUSIVE


def everywhere(
    compared: Sequence[PairedDifference], overall: PairedDifference, choices: Choices = DECLARED
) -> str:
    """Judge "it is better in all cases". ``overall`` is the difference on average.

    FAILS if one case is below zero, or the average is. HOLDS if all are above. Otherwise
    NO_DIFFERENCE if the average is within the margin.
    """
    pooled = overall.pooled(choices)
    if pooled.high < 0 or any(case.interval.high < 0 for case in joint_cases(compared, choices)):
        return FAILS
    if all(case.interval.low > 0 for case in one_sided_cases(compared, choices)):
        return HOLDS
    return NO_DIFFERENCE if pooled.p_equivalent >= choices.confidence else INCONCLUSIVE


def up_to(compared: Sequence[PairedDifference], target: float, choices: Choices = DECLARED) -> str:
    """Judge "the gain is up to ``target``", which is a claim about the best case.

    HOLDS if one case comes within the margin of it, and otherwise FAILS if all stay below it.
    """
    near = target - compared[0].margin(choices)
    if any(case.interval.low >= near for case in joint_cases(compared, choices)):
        return HOLDS
    is_below = all(case.interval.high < target for case in one_sided_cases(compared, choices))
    return FAILS if is_below else INCONCLUSIVE


def slight(difference: PairedDifference, choices: Choices = DECLARED) -> str:
    """Judge "the times differ little": HOLDS within ``SLIGHT``, and FAILS beyond it."""
    pooled = difference.pooled(choices)
    limit = SLIGHT * choices.margin
    is_within = -limit < pooled.low and pooled.high < limit
    return verdict(confirmed=is_within, refuted=pooled.low > limit or pooled.high < -limit)


def by_chance(chances: Sequence[float], choices: Choices = DECLARED) -> str:
    """Judge a claim about ranks, from the chance that it is true of each metric.

    HOLDS if it is nearly certain for all, and FAILS if it is nearly impossible for one.
    """
    least = min(chances)
    unlikely = (1 - choices.confidence) / len(chances)
    return verdict(confirmed=least >= choices.confidence, refuted=least <= unlikely)


def advice(decide: Decide, compared: Sequence[PairedDifference], *, pooled: bool) -> str:
    """Return a sentence on the cheapest evidence with which ``decide`` would reach a verdict.

    After more splits, that is more data sets for a ``pooled`` effect, and otherwise larger ones.
    """

    def settles(more: Callable[[PairedDifference, int], PairedDifference], factor: int) -> bool:
        return decide([more(difference, factor) for difference in compared]) != INCONCLUSIVE

    n_splits = min(map(len, compared[0].differences.values()))
    if n_splits < 2:
        return "It needs more than one split."
    is_time = compared[0].metric in TIMES
    if settles(_with_more_splits, _MORE_SPLITS):
        unit = "repeats" if is_time else "splits"
        return f"About {_MORE_SPLITS * n_splits} {unit} would settle it."
    if is_time:
        return "A few more repeats would not settle it: it needs a quieter machine, or longer runs."

    if pooled:
        n_datasets = len(compared[0].differences)
        for factor in _MORE_DATASETS:
            if settles(_with_more_datasets, factor):
                return (
                    f"More splits would not settle it; about {factor * n_datasets} data sets would."
                )
        return (
            f"Neither more splits nor {_MORE_DATASETS[-1] * n_datasets} data sets would settle it."
        )
    for factor in _MORE_EXAMPLES:
        if settles(_with_more_examples, factor):
            return f"More splits would not settle it; data sets {factor} times as large would."
    return f"Neither more splits nor data sets {_MORE_EXAMPLES[-1]} times as large would settle it."


def _with_more_splits(difference: PairedDifference, factor: int) -> PairedDifference:
    """Return the same mean and standard deviation, from ``factor`` times the splits."""
    differences = {}
    for name, values in difference.differences.items():
        mean = values.mean(axis=0)
        n = len(values)
        stretch = np.sqrt((factor * n - 1) / (factor * (n - 1)))
        differences[name] = mean + stretch * np.concatenate([values - mean] * factor)
    return difference._replace(differences=differences)


def _with_more_datasets(difference: PairedDifference, factor: int) -> PairedDifference:
    copies = [(name, number) for name in difference.differences for number in range(factor)]
    return difference._replace(
        differences={copy: difference.differences[copy[0]] for copy in copies},
        test_sizes={copy: difference.test_sizes[copy[0]] for copy in copies},
    )


def _with_more_examples(difference: PairedDifference, factor: int) -> PairedDifference:
    """Return the same means, with the noise that test sets ``factor`` times as large would have."""
    differences = {}
    for name, values in difference.differences.items():
        mean = values.mean(axis=0)
        differences[name] = mean + (values - mean) / np.sqrt(factor)
    return difference._replace(differences=differences)
