"""Columns that name an example or its group are asked about, and measurements are not."""

import numpy as np
import pandas as pd
import pytest

from miml import datasets

N = 300
ROW = np.arange(N)
SORTED = ROW >= N / 2


def patients(rng, consistent=1.0):
    """The patient of each row, in runs of unequal length, and a label that follows the patient."""
    patient = np.sort(rng.randint(60, size=N))
    return patient, (rng.random(60) < 0.5)[patient] ^ (rng.random(N) > consistent)


def shuffled(rng, *columns):
    order = rng.permutation(N)
    return [column[order] for column in columns]


def by_age(rng, noise):
    age = rng.randint(18, 80, N)
    return age, age + rng.normal(0, noise, N) > 50


def noise(rng):
    return rng.random(N) < 0.5


LEAKS = {
    "counter": lambda rng: (ROW + 1, noise(rng)),
    "falling counter": lambda rng: (9000 - 10 * ROW, SORTED),
    "shuffled counter": lambda rng: shuffled(rng, ROW + 1001, SORTED),
    "shuffled counter with gaps": lambda rng: shuffled(rng, rng.randint(1, 4, N).cumsum(), SORTED),
    "counter in each class": lambda rng: (ROW % 150, SORTED),
    "timestamps": lambda rng: (1.7e9 + rng.exponential(60, N).cumsum(), noise(rng)),
    "seconds since the start": lambda rng: (rng.exponential(60, N).cumsum(), SORTED),
    "several on a day": lambda rng: (45000 + np.sort(rng.randint(90, size=N)), noise(rng)),
    "second id": lambda rng: ([f"S{i}" for i in rng.permutation(N)], noise(rng)),
    "patient": patients,
    "patient, in any order": lambda rng: shuffled(rng, *patients(rng)),
    "patient, mostly consistent": lambda rng: shuffled(rng, *patients(rng, 0.95)),
    "patient, by class": lambda rng: shuffled(rng, 100 + ROW // 5, SORTED),
    "patient, with any labels": lambda rng: (rng.randint(10**6, size=60)[ROW // 5], noise(rng)),
    "patient's name": lambda rng: ([f"P{i}" for i in rng.randint(60, size=N)], noise(rng)),
    "six mice": lambda rng: ([f"M{i}" for i in ROW // 50], ROW // 50 % 2),
    "copy of the label": lambda rng: (np.where(y := noise(rng), "case", "control"), y),
}
FEATURES = {
    "age": lambda rng: by_age(rng, 10),
    "age that decides": lambda rng: by_age(rng, 0),
    "band of ages": lambda rng: (age := rng.randint(18, 80, N), abs(age - 50) < 15),
    "sorted by age": lambda rng: (age := np.sort(by_age(rng, 0)[0]), rng.random(N) < age / 90),
    "age, sorted by class": lambda rng: (rng.randint(18, 60, N) + 20 * SORTED, SORTED),
    "site": lambda rng: (np.array(list("ABCD"))[ROW // 75], SORTED),
    "month": lambda rng: (month := rng.randint(1, 13, N), (month > 5) & (month < 9)),
    "region": lambda rng: ([f"R{i}" for i in rng.randint(15, size=N)], noise(rng)),
    "price": lambda rng: (price := rng.randint(1000, 900_000, N), price > 400_000),
    "year": lambda rng: (year := rng.randint(1990, 2025, N), year + rng.normal(0, 5, N) > 2005),
    "count": lambda rng: (count := rng.geometric(0.25, N) - 1, rng.random(N) < count / 10),
    "rounded": lambda rng: ((x := rng.normal(size=N)).round(1), x > 0),
    "rare label": lambda rng: (rng.randint(18, 80, N), rng.random(N) < 0.03),
}


def frame(make, seed):
    rng = np.random.RandomState(seed)
    column, label = make(rng)
    others = {name: rng.normal(size=N) for name in "ab"}
    return pd.DataFrame({"id": ROW, **others, "x": column, "label": np.where(label, "ill", "well")})


@pytest.mark.parametrize("kind", LEAKS)
def test_a_column_that_could_leak_is_asked_about(kind):
    for seed in range(5):
        table = frame(LEAKS[kind], seed)
        for given in (table, table.drop(columns="id"), table.loc[ROW.repeat(2)]):  # the last: bags
            with pytest.raises(ValueError, match="'x'"):
                datasets.read(given)
    assert datasets.read(table, ignore_columns="x").feature_names == ["a", "b"]
    assert datasets.read(table, feature_columns="*").feature_names == ["a", "b", "x"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FEATURES)
def test_a_measurement_is_a_feature(kind):
    for seed in range(20):
        assert "x" in datasets.read(frame(FEATURES[kind], seed)).feature_names


def test_what_describes_a_named_group_is_a_feature():
    rng = np.random.RandomState(0)
    table = frame(patients, 0).rename(columns={"x": "patient"})
    table["age"] = rng.randint(18, 80, 60)[table.patient]
    assert "age" in datasets.read(table, group_column="patient").feature_names


def test_an_instances_position_in_its_bag_is_a_feature():
    table = frame(FEATURES["age"], 0).loc[ROW.repeat(30)].assign(x=np.tile(np.arange(30), N))
    assert "x" in datasets.read(table).feature_names


def test_spellings_of_a_group_are_one_group():
    table = pd.DataFrame({"x": [0.5, 0.1, 0.7], "who": ["P01", "p01", "NA"], "label": list("aba")})
    assert datasets.read(table, group_column="who").groups == ["P01", "P01", ""]
