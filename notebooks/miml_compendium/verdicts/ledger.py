"""The ledger of findings: how they are stored, and shown as tables and as a forest plot."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from itertools import zip_longest
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from miml.stats import Pooled
from miml.study.differences import ALTERNATIVES, margin_of
from miml.utils.files import read_csv
from miml.utils.types import Array
from miml_compendium.catalogue import PAPERS, SUBJECTS, notebooks
from miml_compendium.plots import BLUE, GREEN, GREY, RED
from miml_compendium.results import Results
from miml_compendium.verdicts import claims
from miml_compendium.verdicts.claims import Finding

_TEXTS = ["key", "claim", "evidence", "verdict", "caveat", "printed", "topic", "kind"]
_COLUMNS = [*_TEXTS, *ALTERNATIVES]
_EFFECT_COLUMNS = ["key", "reading", "verdict", *Pooled._fields]


_STYLES = {  # a mark, and a class of the page's style sheet
    claims.HOLDS: ("✔", "holds"),
    claims.FAILS: ("✘", "does"),
    claims.NO_DIFFERENCE: ("=", "level"),
    claims.NOT_SUPPORTED: ("✘", "does"),
    claims.DEPENDS: ("±", "depends"),
    claims.INCONCLUSIVE: ("?", "inconclusive"),
    claims.UNTESTED: ("–", "cannot"),
}
_OURS = "Questions that we added"


_MARKS = {
    claims.HOLDS: (GREEN, "o"),
    claims.FAILS: (RED, "X"),
    claims.NO_DIFFERENCE: (BLUE, "s"),
    claims.INCONCLUSIVE: (GREY, "D"),
}
_LINEAR_UP_TO = 0.03  # beyond it the axis is logarithmic
_TICKS = [-0.2, -0.1, -0.05, -0.02, -0.01, 0, 0.01, 0.02, 0.05, 0.1, 0.2]
_ROW_INCHES = 0.24
_BETWEEN_READINGS = 0.3  # in rows


def as_frame(findings: Sequence[Finding]) -> pd.DataFrame:
    """Return a row to a finding, with a column for its verdict under each alternative choice."""
    unjudged = dict.fromkeys(ALTERNATIVES, "")
    rows = [found._asdict() | unjudged | dict(found.otherwise) for found in findings]
    return pd.DataFrame(rows, columns=_COLUMNS)


def effects(findings: Sequence[Finding]) -> pd.DataFrame:
    """Return the pooled effects on average precision, with a row to a reading of a claim."""
    rows = [
        (found.key, reading.name, reading.verdict, *reading.precision)
        for found in findings
        for reading in found.readings
        if reading.precision
    ]
    return pd.DataFrame(rows, columns=_EFFECT_COLUMNS).round(6)


def gathered(folder: Path) -> pd.DataFrame:
    """Return all notebooks' findings in ``folder``, each with its ``notebook`` and ``section``."""
    return _gathered(folder, "findings", _COLUMNS, dtype=str).fillna("")


def gathered_effects(folder: Path) -> pd.DataFrame:
    """Do as :func:`gathered`, for the :func:`effects`."""
    return _gathered(folder, "effects", _EFFECT_COLUMNS, dtype=None)


def _gathered(folder: Path, summary: str, columns: list[str], dtype: type | None) -> pd.DataFrame:
    rows = []
    for notebook in notebooks():
        path = Results(folder, notebook.name).summary_path(summary)
        if path.exists():
            found = read_csv(path, dtype=dtype)
            found = found.assign(notebook=notebook.name, section=notebook.section)
            rows += found.to_dict("records")
    return pd.DataFrame(rows, columns=[*columns, "notebook", "section"])


def _table(
    headings: Iterable[str], rows: Iterable[Iterable[str]], kind: str = "", keys: Iterable[str] = ()
) -> str:
    """Write a table whose ``rows`` hold HTML. A link can lead to one that has a claim's key."""
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    lines = [f"<table class='{kind}'><thead><tr>{head}</tr></thead><tbody>"]
    for row, key in zip_longest(rows, keys):
        content = "".join(f"<td>{cell}</td>" for cell in row)
        anchor = f" id='claim-{escape(key)}'" if key else ""
        lines.append(f"<tr{anchor}>{content}</tr>")
    return "\n".join([*lines, "</tbody></table>"])


def _verdict(verdict: str, caveat: str = "") -> str:
    mark, kind = _STYLES[verdict]
    html = f"<b class='{kind}'>{mark} {verdict}</b>"
    return f"{html}<br><small>{escape(caveat)}</small>" if caveat else html


def _link(row: Any) -> str:
    """To the table or figure that decides a claim, on this page unless the row names another."""
    stated = claims.statements().get(row.key)
    anchor = stated.evidence if stated and stated.evidence else "Conclusion"
    page = f"{escape(row.notebook)}.ipynb" if hasattr(row, "notebook") else ""
    return f'<a href="{page}#{anchor}">Evidence</a>'


def findings_table(findings: pd.DataFrame) -> str:
    """Tabulate the findings, each with a link to its evidence; in its ``notebook``, if given."""
    stated = claims.statements()
    rows = []
    for row in findings.itertuples():
        claim = escape(row.claim)
        if row.key in stated and stated[row.key].quotation:
            quoted = f"“{stated[row.key].quotation}” ({stated[row.key].source})"
            claim += f"<br><small>{escape(quoted)}</small>"
        if row.printed:
            claim += f"<br><small>In print: {escape(row.printed)}</small>"
        evidence = escape(row.evidence).replace("\n", "<br>")
        if "notebook" in findings or row.key in stated:
            evidence += f" {_link(row)}"
        rows.append([claim, _verdict(row.verdict, row.caveat), evidence])
    return _table(["Claim", "Verdict", "What we found"], rows, "findings", findings.key)


def summaries(findings: pd.DataFrame) -> pd.Series:
    """Look up each finding's words in claims.toml; empty if they do not fit.

    They fit if they were written for its verdict, and every number in them is in its row.
    """
    stated = claims.statements()

    def summary(row: Any) -> str:
        full_verdict = f"{row.verdict}: {row.caveat}" if row.caveat else row.verdict
        if row.key not in stated or stated[row.key].if_verdict != full_verdict:
            return ""
        text = stated[row.key].summary
        return text if _numbers(text) <= _numbers(f"{row.claim} {row.evidence}") else ""

    return pd.Series(map(summary, findings.itertuples()), findings.index, dtype=str)


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:\.\d+)?", text))


def conclusion(findings: pd.DataFrame) -> str:
    """Return a notebook's findings in a paragraph, and then in a table."""
    paragraph = escape(" ".join(filter(None, summaries(findings))))
    return f"<p>{paragraph}</p>\n{findings_table(findings)}"


def evidence_table(findings: Sequence[claims.Finding]) -> str:
    """Return each reading's verdict, its effect in every metric, and its counts of cases."""
    rows = [
        [
            escape(found.claim if number == 0 else ""),
            _verdict(reading.verdict, reading.name),
            escape(reading.details),
        ]
        for found in findings
        for number, reading in enumerate(found.readings)
    ]
    table = _table(
        ["Claim", "Verdict, by reading", "Effects; positive favours the claim"], rows, "findings"
    )
    return f"<p class='caption'><b>The evidence in detail</b></p>\n{table}" if rows else ""


def headlines(findings: pd.DataFrame) -> str:
    """List a few findings for each paper and for our learner, in the order of claims.toml."""
    keys = [key for key, stated in claims.statements().items() if stated.headline]
    findings = findings.assign(summary=summaries(findings))
    chosen = findings[findings.key.isin(keys)].sort_values("key", key=lambda k: k.map(keys.index))
    lines = []
    for section, own in chosen.groupby("section", sort=False):
        lines.append(f"<p><b>{escape(SUBJECTS.get(section, section))}</b></p><ul>")
        for row in own.itertuples():
            text = escape(row.summary) or f"{escape(row.claim)} {_verdict(row.verdict)}."
            lines.append(f"<li>{text} {_link(row)}</li>")
        lines.append("</ul>")
    return "\n".join(lines)


def ledger(findings: pd.DataFrame) -> str:
    """Return all findings in sections, each opening with a count of its verdicts."""
    sections = {}
    for paper in PAPERS:
        title = f"{SUBJECTS.get(paper, paper)}: the paper's claims"
        sections[title] = (findings.topic == claims.CLAIM) & (findings.section == paper)
    for paper in PAPERS:
        title = f"{paper}: the printed numbers, recomputed"
        sections[title] = (findings.topic == claims.PRINT) & (findings.section == paper)
    sections[_OURS] = (findings.topic == claims.OURS) | ~findings.section.isin(PAPERS)
    lines = []
    for title, chosen in sections.items():
        if chosen.any():
            counts = findings.verdict[chosen].value_counts()
            tally = " · ".join(f"{name}: {counts[name]}" for name in _STYLES if name in counts)
            lines += [f"<h3>{escape(title)}</h3><p>{tally}</p>", findings_table(findings[chosen])]
    return "\n".join(lines)


def sensitivity_table(findings: pd.DataFrame) -> str:
    """Return the verdicts that another margin, prior or level of confidence would change."""
    judged = findings[~findings.kind.isin(["", claims.CHECK])]
    rows = []
    for _, row in judged.iterrows():
        others = row[list(ALTERNATIVES)]
        changes = [
            f"{_verdict(verdict)} with {escape(' or '.join(choices.index))}"
            for verdict, choices in others.groupby(others.to_numpy(), sort=False)
            if verdict != row.verdict
        ]
        if changes:
            rows.append([escape(row.claim), _verdict(row.verdict), "<br>".join(changes)])
    count = f"<p>Of the {len(judged)} statistical verdicts, {len(rows)} would change.</p>"
    return count + _table(["Claim", "Verdict", "Would be"], rows, "findings")


def contents_table(contents: pd.DataFrame) -> str:
    """Return the papers' numbered tables and figures, each with its notebook and output files."""
    rows = [
        [paper, item, f'<a href="{notebook}.ipynb">{notebook}</a>', ", ".join(files.split())]
        for paper, item, notebook, files in contents.map(escape).itertuples(index=False)
    ]
    return _table(["Paper", "Item", "Notebook", "Output"], rows)


def forest_plot(effects: pd.DataFrame) -> Figure:
    """Draw a row for each claim with a ``label`` in claims.toml, and a line for each reading."""
    labels = {key: stated.label for key, stated in claims.statements().items() if stated.label}
    effects = effects[effects.key.isin(labels)]
    sections = effects.groupby(effects.section.replace(SUBJECTS), sort=False)
    n_claims = effects.key.nunique()
    n_rows = len(sections) + n_claims + _BETWEEN_READINGS * (len(effects) - n_claims)
    figure, ax = plt.subplots(figsize=(9, 1.2 + _ROW_INCHES * n_rows))
    margin = margin_of("average_precision").size
    ax.axvspan(-margin, margin, color="#e6e6e6", label=f"the margin, ±{margin:g}")
    ax.axvline(0, color="black", linewidth=0.6)

    names: dict[float, str] = {}  # by their height, counted in rows from the top
    top = 0.0
    for section, own in sections:
        names[top] = section
        top += 1
        for key, readings in own.groupby("key", sort=False):
            heights = top + _BETWEEN_READINGS * np.arange(len(readings))
            _draw_readings(ax, heights, readings)
            names[heights.mean()] = labels[key]
            top = heights[-1] + 1
    ax.set_yticks(list(names), list(names.values()))
    ax.tick_params(axis="y", length=0)
    for name in ax.get_yticklabels():
        if name.get_text() in sections.groups:
            name.set_fontweight("bold")

    ax.set_xscale("symlog", linthresh=_LINEAR_UP_TO)
    ax.set_xticks(_TICKS, [f"{tick:+g}".replace("-", "−") if tick else "0" for tick in _TICKS])
    ax.set(xlim=(-0.25, 0.25), ylim=(max(top, 1) - 0.4, -0.6))
    ax.set_xlabel("lead in average precision, with its 95% interval; the axis is stretched near 0")
    for verdict, (colour, marker) in _MARKS.items():
        ax.plot([], [], color=colour, marker=marker, markersize=4, label=verdict)
    figure.legend(loc="outside lower center", ncols=5)
    return figure


def _draw_readings(ax: plt.Axes, heights: Array, readings: pd.DataFrame) -> None:
    for y, effect in zip(heights, readings.itertuples(), strict=True):
        colour, marker = _MARKS[effect.verdict]
        ax.plot([effect.low, effect.high], [y, y], color=colour, linewidth=1.1)
        ax.plot(effect.mean, y, color=colour, marker=marker, markersize=4)
