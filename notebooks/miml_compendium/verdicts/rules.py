"""The rules that turn leads into verdicts. notebooks/01_verdict_rules.ipynb simulates them.

A lead is positive when it favours the claim. Each rule may err 5% of the time, or as ``choices``
say.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from miml.stats import Interval
from miml.study.differences import DECLARED, SLIGHT, Choices, PairedDifference
from miml_compendium.verdicts.claims import FAILS, HOLDS, INCONCLUSIVE, NO_DIFFERENCE, verdict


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
