"""The ledger's HTML, and that the words written for a verdict go with that verdict alone."""

from miml.study.paths import RESULTS, ROOT
from miml_compendium.verdicts import claims, ledger

STATED = claims.statements()
STORED = ledger.gathered(RESULTS)


def test_a_row_quotes_the_paper_and_keeps_text_as_text():
    found = claims.finding("weights", "a <b>", claims.FAILS, caveat="<i>")
    html = ledger.findings_table(ledger.as_frame([found]))
    assert f"“{STATED['weights'].quotation}” (Yin et al., section 4.3)" in html
    assert "a &lt;b&gt;" in html
    assert "<small>&lt;i&gt;</small>" in html


def test_a_summary_is_shown_only_with_the_verdict_that_it_was_written_for():
    stated = STATED["weights"]
    for verdict, shown in [(stated.if_verdict, stated.summary), (claims.UNTESTED, "")]:
        frame = ledger.as_frame([claims.finding("weights", "", verdict)])
        assert ledger.summaries(frame).tolist() == [shown]


def test_only_verdicts_that_would_change_are_listed():
    steady = dict.fromkeys(ledger.ALTERNATIVES, claims.HOLDS)
    choices = {"ensemble": steady, "weights": steady | {"twice the margin": claims.NO_DIFFERENCE}}
    frame = ledger.as_frame(
        [
            claims.finding(key, "", claims.HOLDS, kind=claims.EFFECT, otherwise=otherwise)
            for key, otherwise in choices.items()
        ]
    )
    html = ledger.sensitivity_table(frame)
    assert "Of the 2 statistical verdicts, 1 would change." in html
    assert "no practical difference</b> with twice the margin" in html
    assert "The ensemble" not in html


def test_every_claim_is_judged_once_and_a_papers_claim_is_quoted():
    assert sorted(filter(None, STORED.key)) == sorted(STATED)
    for key in STORED.key[STORED.topic == claims.CLAIM]:
        assert STATED[key].source
        assert STATED[key].quotation


def test_every_summary_fits_its_stored_verdict():
    shown = dict(zip(STORED.key, ledger.summaries(STORED), strict=True))
    written = {key: stated.summary for key, stated in STATED.items()}
    assert {key: shown[key] for key in written} == written


def test_a_summary_is_not_shown_beside_other_numbers():
    stated = STATED["ensemble"]
    for evidence, shown in [(stated.summary, stated.summary), ("It gains +0.5.", "")]:
        frame = ledger.as_frame([claims.finding("ensemble", evidence, stated.if_verdict)])
        assert ledger.summaries(frame).tolist() == [shown]


def test_the_readme_has_the_headlines():
    readme = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())
    headlines = [stated.summary for stated in STATED.values() if stated.headline]
    assert headlines
    assert [text for text in headlines if not text or text not in readme] == []


def test_every_claim_links_to_a_table_or_figure_of_its_notebook():
    for row in STORED.itertuples():
        outputs = (ROOT / "notebooks" / f"{row.notebook}.ipynb").read_text(encoding="utf-8")
        assert f"id='{STATED[row.key].evidence}'" in outputs, row.key
