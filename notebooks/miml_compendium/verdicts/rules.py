"""The rules that turn leads into verdicts. notebooks/01_verdict_rules.ipynb simulates them.

A lead is positive when it favours the claim. Each rule may err 5% of the time, or as ``choices``
say.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from miml.stats import Interval
from miml.study.differences import DECLARED, SLIGHT, Choices, Lead
from miml.study.store import TIMES
from miml_compendium.verdicts.claims import FAILS, HOLDS, INCONCLUSIVE, NO_DIFFERENCE, verdict

Decide = Callable[[list[Lead]], str]

_MORE_SPLITS = 3  # times as many; beyond that, the overlap of splits leaves little to gain
_MORE_DATASETS = (2, 4, 8)
_MORE_EXAMPLES = (2, 4, 16, 64)


class Case(NamedTuple):
    """One lead on one data set."""

    lead: Lead
    dataset: Any
    interval: Interval


def cases(leads: Sequence[Lead], confidence: float) -> list[Case]:
    """Every case, each with an interval of this confidence."""
    return [
        Case(lead, dataset, interval)
        for lead in leads
        for dataset, interval in lead.intervals(confidence).items()
    ]


def joint_cases(leads: Sequence[Lead], choices: Choices = DECLARED) -> list[Case]:
    """The cases, with intervals that all hold together, by Bonferroni's rule.

    Use these to show something of some case, which is picked after the results are seen.
    """
    n_cases = sum(len(lead.differences) for lead in leads)
    return cases(leads, 1 - (1 - choices.confidence) / n_cases)


def one_sided_cases(leads: Sequence[Lead], choices: Choices = DECLARED) -> list[Case]:
    """The cases, with intervals of which each end is a one-sided bound.

    Use these to show something of every case. That needs no correction for their number.
    """
    return cases(leads, 2 * choices.confidence - 1)


def effect(lead: Lead, choices: Choices = DECLARED) -> str:
    """The verdict on "it helps", or on "it is faster", from the pooled lead.

    NO_DIFFERENCE if that is within the margin, HOLDS if it is above zero, and FAILS if it is too
    low to matter and may be harmful.
    """
    pooled = lead.pooled(choices)
    if pooled.p_equivalent >= choices.confidence:
        return NO_DIFFERENCE
    if pooled.low > 0:
        return HOLDS
    return FAILS if pooled.high < lead.margin(choices) else INCONCLUSIVE


def everywhere(leads: Sequence[Lead], overall: Lead, choices: Choices = DECLARED) -> str:
    """The verdict on "it is better in all cases"; ``overall`` is the lead on average.

    FAILS if one case is below zero, or the average is. HOLDS if all are above. Otherwise
    NO_DIFFERENCE if the average is within the margin.
    """
    pooled = overall.pooled(choices)
    if pooled.high < 0 or any(case.interval.high < 0 for case in joint_cases(leads, choices)):
        return FAILS
    if all(case.interval.low > 0 for case in one_sided_cases(leads, choices)):
        return HOLDS
    return NO_DIFFERENCE if pooled.p_equivalent >= choices.confidence else INCONCLUSIVE


def up_to(leads: Sequence[Lead], target: float, choices: Choices = DECLARED) -> str:
    """The verdict on "the lead is up to ``target``", which is a claim about the best case.

    HOLDS if one case comes within the margin of it, and otherwise FAILS if all stay below it.
    """
    near = target - leads[0].margin(choices)
    if any(case.interval.low >= near for case in joint_cases(leads, choices)):
        return HOLDS
    is_below = all(case.interval.high < target for case in one_sided_cases(leads, choices))
    return FAILS if is_below else INCONCLUSIVE


def slight(lead: Lead, choices: Choices = DECLARED) -> str:
    """The verdict on "the times differ little": HOLDS within ``SLIGHT``, and FAILS beyond it."""
    pooled = lead.pooled(choices)
    limit = SLIGHT * choices.margin
    is_within = -limit < pooled.low and pooled.high < limit
    return verdict(confirmed=is_within, refuted=pooled.low > limit or pooled.high < -limit)


def by_chance(chances: Sequence[float], choices: Choices = DECLARED) -> str:
    """The verdict on a claim about ranks, from the chance that it is true of each metric.

    HOLDS if it is nearly certain for all, and FAILS if it is nearly impossible for one.
    """
    least = min(chances)
    unlikely = (1 - choices.confidence) / len(chances)
    return verdict(confirmed=least >= choices.confidence, refuted=least <= unlikely)


def advice(decide: Decide, leads: Sequence[Lead], *, pooled: bool) -> str:
    """A sentence on the cheapest evidence with which ``decide`` would reach a verdict.

    After more splits, that is more data sets for a ``pooled`` effect, and otherwise larger ones.
    """

    def settles(more: Callable[[Lead, int], Lead], factor: int) -> bool:
        return decide([more(lead, factor) for lead in leads]) != INCONCLUSIVE

    n_splits = min(map(len, leads[0].differences.values()))
    if n_splits < 2:
        return "It needs more than one split."
    is_time = leads[0].metric in TIMES
    if settles(_with_more_splits, _MORE_SPLITS):
        unit = "repeats" if is_time else "splits"
        return f"About {_MORE_SPLITS * n_splits} {unit} would settle it."
    if is_time:
        return "A few more repeats would not settle it: it needs a quieter machine, or longer runs."

    if pooled:
        n_datasets = len(leads[0].differences)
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


def _with_more_splits(lead: Lead, factor: int) -> Lead:
    """The same mean and standard deviation, from ``factor`` times the splits."""
    differences = {}
    for name, values in lead.differences.items():
        mean = values.mean(axis=0)
        n = len(values)
        stretch = np.sqrt((factor * n - 1) / (factor * (n - 1)))
        differences[name] = mean + stretch * np.concatenate([values - mean] * factor)
    return lead._replace(differences=differences)


def _with_more_datasets(lead: Lead, factor: int) -> Lead:
    copies = [(name, number) for name in lead.differences for number in range(factor)]
    return lead._replace(
        differences={copy: lead.differences[copy[0]] for copy in copies},
        test_sizes={copy: lead.test_sizes[copy[0]] for copy in copies},
    )


def _with_more_examples(lead: Lead, factor: int) -> Lead:
    """The same means, with the noise that test sets ``factor`` times as large would have."""
    differences = {}
    for name, values in lead.differences.items():
        mean = values.mean(axis=0)
        differences[name] = mean + (values - mean) / np.sqrt(factor)
    return lead._replace(differences=differences)
