import itertools
import warnings

import numpy as np
import pytest

from miml.utils import sharing


def test_a_step_that_is_reused_keeps_its_warning_and_its_time(monkeypatch):
    now = [0]
    monkeypatch.setattr(sharing, "perf_counter", lambda: now[0])

    def step():
        now[0] += 5
        warnings.warn("slow", stacklevel=1)
        return now[0]

    with sharing.sharing():
        for n in (1, 2):
            with pytest.warns(UserWarning, match="slow"):
                assert sharing.shared(np.zeros(3), step) == 5
            assert sharing.clock() == 5 * n


def test_other_inputs_are_computed_and_nothing_is_kept_afterwards():
    count = itertools.count().__next__
    with sharing.sharing():
        assert [sharing.shared(np.full(3, value), count) for value in (0, 1, 0)] == [0, 1, 0]
    assert sharing.shared(np.full(3, 0), count) == 2
