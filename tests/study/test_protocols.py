import numpy as np
import pytest

from miml.study import Folds, Holdout
from miml.study.protocols import Copies

Y = np.random.default_rng(0).integers(0, 2, (500, 8)).astype(float)


def known(protocol):
    """Which entries of Y a method sees in the first split."""
    train, _, Y_train = protocol.split(Y, 0)
    seen = np.zeros(Y.shape, dtype=bool)
    seen[train] = ~np.isnan(Y_train)
    assert (Y_train == Y[train])[seen[train]].all()
    return seen


def test_folds_test_every_row_once():
    splits = [Folds(7, labelled=0.5).split(Y, number) for number in range(7)]
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(500))
    assert all(sorted([*split.train, *split.test]) == list(range(500)) for split in splits)
    assert not np.isnan(Y).any()


def test_hiding_by_row_and_by_entry():
    assert np.bincount(known(Folds(labelled=0.4)).sum(axis=1)).tolist() == [320, *[0] * 7, 180]
    entries = known(Folds(labelled=0, others_known=0.7))
    assert entries.sum() / (450 * 8) == pytest.approx(0.7, abs=0.03)
    assert entries.all(axis=1).mean() < 0.1


def test_curves_are_nested():
    assert (known(Folds(labelled=0.2)) <= known(Folds(labelled=0.6))).all()
    few, many = (Folds(labelled=0.2, others=share) for share in (0.1, 0.7))
    assert (known(few) == known(many)).all()
    assert (len(few.split(Y, 0).train), len(many.split(Y, 0).train)) == (135, 405)


def test_copies_stay_on_their_side_of_the_split():
    train, test, _ = Copies(1.5).split(Y, 0)
    assert (len(train), len(set(train)), len(test)) == (375, 250, 375)
    assert set(train).isdisjoint(test)


def test_holdout():
    train, test, _ = Holdout(test_size=0.25).split(Y, 3)
    assert (len(test), len({*train, *test})) == (125, 500)
    assert set(test) != set(Holdout(test_size=0.25, seed=1).split(Y, 2).test)


@pytest.mark.parametrize(
    "bad", [{"labelled": 50}, {"n_folds": 1}, {"others": 0.6, "labelled": 0.5}, {"first": 0}]
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Folds(**bad)


def test_repeated_folds_begin_with_the_plain_ones_and_are_then_shuffled_anew():
    Y = np.zeros((30, 1))
    tests = [sorted(Folds(3, repeats=2).split(Y, number).test) for number in range(6)]
    assert Folds(3, repeats=2).n_splits == 6
    assert tests[:3] == [sorted(Folds(3).split(Y, number).test) for number in range(3)]
    assert sorted(np.concatenate(tests[3:])) == list(range(30))
    assert tests[3] not in tests[:3]


def test_a_holdout_can_hide_entries_of_the_same_split():
    Y = np.ones((200, 10))
    plain, hidden = Holdout().split(Y, 0), Holdout(known=0.3).split(Y, 0)
    assert hidden.train.tolist() == plain.train.tolist()
    assert (hidden.Y_train == 1).mean() == pytest.approx(0.3, abs=0.04)
    assert Holdout(known=0.3).name != Holdout().name


def test_a_transductive_split_shows_the_test_examples_and_none_of_their_labels():
    plain = Holdout().split(Y, 1)
    train, test, Y_train = Holdout(transductive=True).split(Y, 1)
    assert sorted(train) == list(range(500))
    assert (test == plain.test).all()
    assert np.isnan(Y_train[np.isin(train, test)]).all()
    assert (Y_train[:250] == Y[train[:250]]).all()
    assert Holdout(transductive=True).name != Holdout().name
