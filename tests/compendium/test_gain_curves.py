import pandas as pd
import pytest

from miml_compendium.studies import twin

GAINS = {0: [1, 3], 25: [3, 3], 50: [5, 3]}  # split 0 rises from 1 to 5, and split 1 stays at 3
ROWS = pd.DataFrame(
    {"share": share, "split": split, "method": method, "average_precision": value}
    for share, gains in GAINS.items()
    for split, gain in enumerate(gains)
    for method, value in [("ours", 7 + gain), ("theirs", 7)]
).assign(dataset="d", test_size=0)


def test_growth_is_the_rise_from_the_least_share_to_the_largest():
    growth = twin.growth(ROWS, "ours", "theirs", "average_precision")
    assert growth.differences["d"] == pytest.approx([4, 0])


def test_each_share_gets_its_own_interval():
    curve = twin.intervals_by_share(ROWS, "ours", "theirs")
    assert curve["mean"].to_dict() == {0: 2, 25: 3, 50: 4}
    half_width = 12.706  # Student's t with one degree of freedom; the standard error is 1
    assert curve.high.tolist() == pytest.approx([2 + half_width, 3, 4 + half_width], abs=1e-3)
