import pytest

from miml import stats
from miml_compendium.studies import elm


@pytest.mark.parametrize(
    ("number", "chi2", "f", "rejected"),
    [(10, 11.1, 37, 1), (12, 13.432, 1.785, None), (13, 26.291, 8.124, 4), (15, 24.545, 6.429, 1)],
)
def test_the_papers_tests_recomputed(number, chi2, f, rejected):
    test = stats.friedman(elm.printed_values(number))
    assert (test.chi2, test.f) == pytest.approx((chi2, f), abs=1e-3)
    if rejected:
        assert elm.retested(number + 1).values.reject.sum() == rejected


def test_misprints_are_marked():
    def marked(number):
        bold = elm.reranked(number, "").bold.stack()
        return set(bold.index[bold])

    assert not marked(10)
    assert marked(12) == {
        ("SVM, cost 1", "azotobacter"),
        ("SVM, cost 10", "azotobacter"),
        ("SVM, cost 10", "Mean rank"),
    }
    assert {cell for cell in marked(13) if cell[1] != "Mean rank"} == {
        ("SVM, cost 100", "image"),
        ("SVM, cost 1000", "image"),
    }


def test_our_times_are_laid_out_as_the_papers():
    ours = elm.ranked_times(elm.printed_values(13), "")
    assert list(ours.cells.loc["ELM, HN 100", ["image", "Mean rank"]]) == ["641 (1)", "1.5"]
    assert "χ² = 26.291" in ours.note
