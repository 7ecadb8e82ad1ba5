"""From paired differences to findings: a claim's verdict, and its evidence in plain sentences.

Each function takes the ``key`` of a claim in notebooks/claims.toml.
"""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

import pandas as pd

from miml.study.differences import ALTERNATIVES, DECLARED, Choices, PairedDifference
from miml.study.store import TIMES
from miml.study.tables import PROSE_NAMES
from miml_compendium.verdicts import claims, rank_claims, rules
from miml_compendium.verdicts.claims import DEPENDS, FAILS, HOLDS, Finding, Reading

Rule = Callable[[list[PairedDifference], Choices], str]

_PROSE_NAMES = PROSE_NAMES | {"fit_seconds": "training time", "predict_seconds": "testing time"}
_AGAINST = {FAILS, claims.NO_DIFFERENCE}


def effect(key: str, difference: PairedDifference, *others: PairedDifference) -> Finding:
    """Judge "it helps" or "it is faster" by ``difference``. ``others`` are in further metrics."""
    found = _on_average(
        key, [difference, *others], lambda each, choices: rules.effect(each[0], choices)
    )
    opposite = FAILS if found.verdict == HOLDS else HOLDS
    dissent = [_name(other) for other in others if rules.effect(other) == opposite]
    if dissent:
        outcome = "it does not hold" if opposite == FAILS else "it holds"
        return found.adding(f"In {_listed(dissent)}, {outcome}.")
    return found


def slight(key: str, difference: PairedDifference, *others: PairedDifference) -> Finding:
    """Judge "the times differ little" by ``difference``. ``others`` are only reported."""
    return _on_average(
        key, [difference, *others], lambda each, choices: rules.slight(each[0], choices)
    )


def _on_average(key: str, compared: list[PairedDifference], rule: Rule) -> Finding:
    difference = compared[0]
    kind = claims.TIME if difference.metric in TIMES else claims.EFFECT
    partial = _partial_effect(difference)
    sentences = [_sentence(key, difference), partial or _disagreement(difference)]
    found = _judged(key, kind, rule, compared, sentences)
    if partial and found.verdict == HOLDS:
        found = found._replace(caveat="from part of the data")
    return _with_effect(found, difference, _details(compared))


def everywhere(
    key: str, compared: Sequence[PairedDifference], overall: PairedDifference | None = None
) -> Finding:
    """Judge "it is better in all cases". ``overall``, by default the first lead, is its effect."""
    overall = overall or compared[0]

    def rule(each: list[PairedDifference], choices: Choices) -> str:
        return rules.everywhere(each[1:], each[0], choices)

    against = [case for case in rules.joint_cases(compared) if case.interval.high < 0]
    sentences = [_sentence(key, overall)]
    if against:
        difference, dataset, interval = min(
            against, key=lambda case: case.interval.high / case.difference.margin()
        )
        where = f"{_name(difference)} on {dataset}"
        sentences.append(f"The clearest exception is {where}, at {difference.text(interval)}.")
    found = _judged(key, claims.UNIVERSAL, rule, [overall, *compared], sentences)
    return _saying_both(
        _with_effect(found, overall, _details(compared)), overall, "true on average"
    )


def _saying_both(found: Finding, overall: PairedDifference, caveat: str) -> Finding:
    """Add ``caveat`` if the claim is not shown to hold although its effect is clear."""
    if found.verdict != HOLDS and rules.effect(overall) == HOLDS:
        return found._replace(caveat=caveat)
    return found


def up_to(key: str, compared: Sequence[PairedDifference]) -> Finding:
    """Report our best ratio of times for "faster by up to x%", which is about other code."""
    best = max(rules.joint_cases(compared), key=lambda case: case.interval.mean)
    ours = claims.statement(key).sentence.format(best.difference.text(best.interval))
    return claims.finding(key, f"{ours} That pair is {best.difference.label}.", claims.UNTESTED)


def by_ranks(
    key: str,
    rows: pd.DataFrame,
    methods: Sequence[str],
    metrics: Sequence[str],
    condition: rank_claims.Condition,
    difference: PairedDifference | None = None,
) -> Finding:
    """Judge the claim that the mean ranks of ``methods`` meet ``condition`` in all ``metrics``.

    ``difference`` is an effect to report beside it.
    """
    if rows.dataset.nunique() < 2:
        return claims.finding(key, "Ranks need two data sets.", claims.UNTESTED)
    standings = [rank_claims.standings(rows, methods, metric) for metric in metrics]

    def chances(each: list[PairedDifference]) -> list[float]:
        return [rank_claims.chance(standing, methods, condition) for standing in each]

    ours = chances(standings)

    def rule(each: list[PairedDifference], choices: Choices) -> str:
        return rules.by_chance(ours if each is standings else chances(each), choices)

    met = [_name(each) for each in standings if rank_claims.is_observed(each, methods, condition)]
    weakest = standings[ours.index(min(ours))]
    sentences = [
        _sentence(key, difference) if difference else "",
        f"Our mean results {_bear_out(met, len(metrics))}.",
        f"Allowing for noise, the chance that it is true in {_name(weakest)} is "
        f"{_percent(min(ours))}.",
    ]
    found = _judged(key, claims.SIGNIFICANCE, rule, standings, sentences)
    by_metric = (f"{_name(each)} {_percent(p)}" for each, p in zip(standings, ours, strict=True))
    details = f"The chance that it is true: {', '.join(by_metric)}."
    if difference:
        found = _with_effect(found, difference, f"{details} {_details([difference])}")
        return _saying_both(found, difference, "ahead on average")
    return found._replace(readings=(Reading("", found.verdict, details),))


def _bear_out(met: list[str], n_metrics: int) -> str:
    if not met:
        return "do not bear it out" if n_metrics == 1 else "bear it out in no metric"
    return "bear it out" if len(met) == n_metrics else f"bear it out only in {_listed(met)}"


def by_reading(findings: Mapping[str, Finding]) -> Finding:
    """Join the findings of all readings. The first is the main one, and gives the evidence.

    The others check its robustness: see :func:`_combined`.
    """
    (name, main), *others = findings.items()
    if not others:
        return main
    checks = "; ".join(f"{found.verdict} ({other})" for other, found in others)
    verdict = _combined([found.verdict for found in findings.values()])
    in_main = f"{main.verdict} in the main reading" if verdict != main.verdict else ""
    return main._replace(
        evidence=f"{main.evidence}\nMain reading: {name}. The others: {checks}.",
        verdict=verdict,
        caveat="; ".join(filter(None, [in_main, main.caveat])),
        otherwise={
            choice: _combined([found.otherwise[choice] for found in findings.values()])
            for choice in main.otherwise
        },
        readings=tuple(
            reading._replace(name=name)
            for name, found in findings.items()
            for reading in found.readings
        ),
    )


def each_by_reading(findings: Mapping[str, Sequence[Finding]]) -> list[Finding]:
    """Do as :func:`by_reading`, where each reading has findings on the same claims, in order."""
    on_each_claim = zip(*findings.values(), strict=True)
    return [by_reading(dict(zip(findings, each, strict=True))) for each in on_each_claim]


def _combined(verdicts: list[str]) -> str:
    """Return the verdict of the main reading, the first, unless another speaks against it.

    A claim that holds in one reading and is refuted in another DEPENDS on the reading. One that
    holds in none, for different reasons, is NOT_SUPPORTED.
    """
    found = set(verdicts)
    if HOLDS in found:
        return DEPENDS if found & _AGAINST else verdicts[0]
    return claims.NOT_SUPPORTED if len(found) > 1 else verdicts[0]


def _judged(
    key: str, kind: str, rule: Rule, compared: list[PairedDifference], sentences: list[str]
) -> Finding:
    """Apply ``rule`` under the declared choices, and under each alternative."""
    verdict = rule(compared, DECLARED)
    otherwise = {name: rule(compared, choices) for name, choices in ALTERNATIVES.items()}
    evidence = " ".join(filter(None, sentences))
    return claims.finding(key, evidence, verdict, kind=kind, otherwise=otherwise)


def _with_effect(found: Finding, overall: PairedDifference, details: str) -> Finding:
    """Return ``found`` with its pooled effect, for the forest plot and the table of evidence."""
    pooled = overall.pooled()
    precision = pooled if overall.metric == "average_precision" else None
    reading = Reading("", found.verdict, details, precision)
    return found._replace(readings=(reading,))


def _details(compared: Sequence[PairedDifference]) -> str:
    effects = "; ".join(
        f"{_name(difference)} {difference.text(difference.pooled())}" for difference in compared
    )
    cases = [case.interval for case in rules.cases(compared, DECLARED.confidence)]
    ahead = sum(round(case.mean, 9) > 0 for case in cases)
    clearly_ahead = sum(case.low > 0 for case in cases)
    clearly_behind = sum(case.high < 0 for case in cases)
    return (
        f"Pooled: {effects}. Of {len(cases)} cases, {ahead} favour the claim; by their own "
        f"intervals, {clearly_ahead} are for it and {clearly_behind} against."
    )


def _sentence(key: str, difference: PairedDifference) -> str:
    return claims.statement(key).sentence.format(difference.text(difference.pooled()))


def _partial_effect(difference: PairedDifference) -> str:
    """Return a sentence if some data sets are clearly above the margin, and the rest are not."""
    intervals = difference.intervals()
    carriers = [name for name, own in intervals.items() if own.low > difference.margin()]
    rest = [own.mean for name, own in intervals.items() if name not in carriers]
    if not carriers or not rest or fmean(rest) >= difference.margin():
        return ""
    there = difference.number(fmean(intervals[name].mean for name in carriers))
    return (
        f"It is clear only on {_listed(carriers)}, where it averages {there}; "
        f"elsewhere it averages {difference.number(fmean(rest))}."
    )


def _disagreement(difference: PairedDifference) -> str:
    """Return a sentence on the extreme data sets, if their intervals do not overlap."""
    intervals = difference.intervals()
    least = min(intervals, key=lambda name: intervals[name].mean)
    most = max(intervals, key=lambda name: intervals[name].mean)
    if intervals[least].high >= intervals[most].low:
        return ""
    low, high = (f"{difference.number(intervals[name].mean)} on {name}" for name in (least, most))
    return f"That runs from {low} to {high}."


def _name(difference: PairedDifference) -> str:
    return f"{_PROSE_NAMES.get(difference.metric, difference.metric)} {difference.label}".strip()


def _listed(words: Sequence[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def _percent(chance: float) -> str:
    if chance < 0.01:
        return "under 1%"
    return "over 99%" if chance > 0.99 else f"{chance:.0%}"
