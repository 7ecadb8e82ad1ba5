"""From leads to findings: the verdict of a claim's rule, and its evidence in plain sentences.

Each function takes the ``key`` of a claim in notebooks/claims.toml.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import log

import pandas as pd

from miml.study.differences import ALTERNATIVES, DECLARED, Choices, Lead
from miml.study.store import TIMES
from miml.study.tables import SPOKEN
from miml_compendium.verdicts import claims, rank_claims, rules
from miml_compendium.verdicts.claims import DEPENDS, FAILS, HOLDS, INCONCLUSIVE, Finding, Reading

Rule = Callable[[list[Lead], Choices], str]

_SPOKEN = SPOKEN | {"fit_seconds": "training time", "predict_seconds": "testing time"}
_BY_FAVOUR = (HOLDS, INCONCLUSIVE, claims.NO_DIFFERENCE, FAILS, claims.UNTESTED)


def effect(key: str, lead: Lead, *others: Lead) -> Finding:
    """Judge "it helps" or "it is faster" by ``lead``. ``others`` are in further metrics."""
    found = _on_average(key, [lead, *others], lambda each, choices: rules.effect(each[0], choices))
    opposite = FAILS if found.verdict == HOLDS else HOLDS
    dissent = [_name(other) for other in others if rules.effect(other) == opposite]
    if dissent:
        outcome = "it does not hold" if opposite == FAILS else "it holds"
        return found.adding(f"In {_listed(dissent)}, {outcome}.")
    return found


def slight(key: str, lead: Lead, *others: Lead) -> Finding:
    """Judge "the times differ little" by ``lead``. ``others`` are only reported."""
    return _on_average(key, [lead, *others], lambda each, choices: rules.slight(each[0], choices))


def _on_average(key: str, leads: list[Lead], rule: Rule) -> Finding:
    lead = leads[0]
    kind = claims.TIME if lead.metric in TIMES else claims.EFFECT
    sentences = [_sentence(key, lead), _disagreement(lead)]
    return _with_effect(_judged(key, kind, rule, leads, sentences), lead, _details(leads))


def everywhere(key: str, leads: Sequence[Lead], overall: Lead | None = None) -> Finding:
    """Judge "it is better in all cases". ``overall``, by default the first lead, is its effect."""
    overall = overall or leads[0]

    def rule(each: list[Lead], choices: Choices) -> str:
        return rules.everywhere(each[1:], each[0], choices)

    against = [case for case in rules.joint_cases(leads) if case.interval.high < 0]
    sentences = [_sentence(key, overall)]
    if against:
        lead, dataset, interval = min(
            against, key=lambda case: case.interval.high / case.lead.margin()
        )
        where = f"{_name(lead)} on {dataset}"
        sentences.append(f"The clearest exception is {where}, at {lead.text(interval)}.")
    found = _judged(key, claims.UNIVERSAL, rule, [overall, *leads], sentences)
    return _saying_both(_with_effect(found, overall, _details(leads)), overall, "true on average")


def _saying_both(found: Finding, overall: Lead, caveat: str) -> Finding:
    """``found``, with ``caveat`` if the claim is not shown to hold although its effect is clear."""
    if found.verdict != HOLDS and rules.effect(overall) == HOLDS:
        return found._replace(caveat=caveat)
    return found


def up_to(key: str, leads: Sequence[Lead], percent: float) -> Finding:
    """Judge "faster by up to ``percent``", from the leads of all pairs of settings."""
    target = log(1 + percent / 100)
    best = max(rules.joint_cases(leads), key=lambda case: case.interval.mean)
    sentence = claims.statement(key).sentence.format(best.lead.text(best.interval))
    details = f"The best of {len(leads)} pairs is {best.lead.label}."

    def rule(each: list[Lead], choices: Choices) -> str:
        return rules.up_to(each, target, choices)

    found = _judged(key, claims.TIME, rule, list(leads), [sentence])
    return found._replace(readings=(Reading("", found.verdict, details),))


def by_ranks(
    key: str,
    rows: pd.DataFrame,
    methods: Sequence[str],
    metrics: Sequence[str],
    condition: rank_claims.Condition,
    lead: Lead | None = None,
) -> Finding:
    """Judge the claim that the mean ranks of ``methods`` meet ``condition`` in all ``metrics``.

    ``lead`` is an effect to report beside it.
    """
    if rows.dataset.nunique() < 2:
        return claims.finding(key, "Ranks need two data sets.", claims.UNTESTED)
    standings = [rank_claims.standings(rows, methods, metric) for metric in metrics]

    def chances(each: list[Lead]) -> list[float]:
        return [rank_claims.chance(standing, methods, condition) for standing in each]

    ours = chances(standings)

    def rule(each: list[Lead], choices: Choices) -> str:
        return rules.by_chance(ours if each is standings else chances(each), choices)

    met = [_name(each) for each in standings if rank_claims.is_observed(each, methods, condition)]
    weakest = standings[ours.index(min(ours))]
    sentences = [
        _sentence(key, lead) if lead else "",
        f"Our mean results {_bear_out(met, len(metrics))}.",
        f"Allowing for noise, the chance that it is true in {_name(weakest)} is "
        f"{_percent(min(ours))}.",
    ]
    found = _judged(key, claims.SIGNIFICANCE, rule, standings, sentences)
    by_metric = (f"{_name(each)} {_percent(p)}" for each, p in zip(standings, ours, strict=True))
    details = f"The chance that it is true: {', '.join(by_metric)}."
    if lead:
        found = _with_effect(found, lead, f"{details} {_details([lead])}")
        return _saying_both(found, lead, "ahead on average")
    return found._replace(support=min(ours), readings=(Reading("", found.verdict, details),))


def _bear_out(met: list[str], n_metrics: int) -> str:
    if not met:
        return "do not bear it out" if n_metrics == 1 else "bear it out in no metric"
    return "bear it out" if len(met) == n_metrics else f"bear it out only in {_listed(met)}"


def by_reading(findings: Mapping[str, Finding]) -> Finding:
    """One finding from those of each reading. If their verdicts differ, it DEPENDS on the reading.

    Each verdict is illustrated by the reading that favours the claim most.
    """
    groups: dict[str, list[str]] = {}
    for verdict in _BY_FAVOUR:
        names = [name for name, found in findings.items() if found.verdict == verdict]
        if names:
            groups[verdict] = sorted(names, key=lambda name: _favour(findings[name]), reverse=True)
    shown = {verdict: names[0] for verdict, names in groups.items()}
    first = findings[next(iter(shown.values()))]
    if len(findings) == 1:
        evidence, caveat = first.evidence, first.caveat
    elif len(groups) == 1:
        others = "The other agrees" if len(findings) == 2 else "The others agree"
        evidence = f"{first.evidence} (Kindest reading: {shown[first.verdict]}. {others}.)"
        caveat = _shared_caveat(findings)
    else:
        evidence = "\n".join(
            f"{verdict.capitalize()} with {name}: {findings[name].evidence}"
            for verdict, name in shown.items()
        )
        tally = ", ".join(f"{verdict} in {len(names)}" for verdict, names in groups.items())
        if HOLDS not in groups:
            tally = f"{HOLDS} in none, {tally}"
        caveat = "; ".join(filter(None, [tally, _shared_caveat(findings)]))
    return first._replace(
        evidence=evidence,
        verdict=_combined(list(groups)),
        caveat=caveat,
        otherwise={
            choice: _combined([found.otherwise[choice] for found in findings.values()])
            for choice in first.otherwise
        },
        readings=tuple(
            reading._replace(name=name)
            for name, found in findings.items()
            for reading in found.readings
        ),
    )


def _favour(found: Finding) -> tuple[bool, float]:
    """Orders findings of one verdict. A caveat marks a clear effect, so it counts first."""
    return bool(found.caveat), round(found.support, 9)


def each_by_reading(findings: Mapping[str, Sequence[Finding]]) -> list[Finding]:
    """As :func:`by_reading`, where each reading has findings on the same claims, in one order."""
    on_each_claim = zip(*findings.values(), strict=True)
    return [by_reading(dict(zip(findings, each, strict=True))) for each in on_each_claim]


def _combined(verdicts: list[str]) -> str:
    return verdicts[0] if len(set(verdicts)) == 1 else DEPENDS


def _shared_caveat(findings: Mapping[str, Finding]) -> str:
    counts = Counter(found.caveat for found in findings.values() if found.caveat)
    return ", ".join(
        caveat if count == len(findings) else f"{caveat} in {count} of {len(findings)} readings"
        for caveat, count in counts.items()
    )


def _judged(key: str, kind: str, rule: Rule, leads: list[Lead], sentences: list[str]) -> Finding:
    """Apply ``rule`` under every choice. If it is inconclusive, say what would settle it."""
    verdict = rule(leads, DECLARED)
    if verdict == INCONCLUSIVE:
        is_pooled = kind == claims.EFFECT
        advice = rules.advice(lambda more: rule(more, DECLARED), leads, pooled=is_pooled)
        sentences = [*sentences, advice]
    otherwise = {name: rule(leads, choices) for name, choices in ALTERNATIVES.items()}
    evidence = " ".join(filter(None, sentences))
    return claims.finding(key, evidence, verdict, kind=kind, otherwise=otherwise)


def _with_effect(found: Finding, overall: Lead, details: str) -> Finding:
    """``found`` with its pooled effect, for the forest plot and the table of evidence."""
    pooled = overall.pooled()
    precision = pooled if overall.metric == "average_precision" else None
    reading = Reading("", found.verdict, details, precision)
    return found._replace(support=pooled.mean, readings=(reading,))


def _details(leads: Sequence[Lead]) -> str:
    effects = "; ".join(f"{_name(lead)} {lead.text(lead.pooled())}" for lead in leads)
    cases = [case.interval for case in rules.cases(leads, DECLARED.confidence)]
    ahead = sum(round(case.mean, 9) > 0 for case in cases)
    clearly_ahead = sum(case.low > 0 for case in cases)
    clearly_behind = sum(case.high < 0 for case in cases)
    return (
        f"Pooled: {effects}. Of {len(cases)} cases, {ahead} favour the claim; by their own "
        f"intervals, {clearly_ahead} are for it and {clearly_behind} against."
    )


def _sentence(key: str, lead: Lead) -> str:
    return claims.statement(key).sentence.format(lead.text(lead.pooled()))


def _disagreement(lead: Lead) -> str:
    """A sentence on the extreme data sets, if their intervals do not overlap."""
    intervals = lead.intervals()
    least = min(intervals, key=lambda name: intervals[name].mean)
    most = max(intervals, key=lambda name: intervals[name].mean)
    if intervals[least].high >= intervals[most].low:
        return ""
    low, high = (f"{lead.number(intervals[name].mean)} on {name}" for name in (least, most))
    return f"That runs from {low} to {high}."


def _name(lead: Lead) -> str:
    return f"{_SPOKEN.get(lead.metric, lead.metric)} {lead.label}".strip()


def _listed(words: Sequence[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def _percent(chance: float) -> str:
    if chance < 0.01:
        return "under 1%"
    return "over 99%" if chance > 0.99 else f"{chance:.0%}"
