import numpy as np
import pytest
from scipy import stats as scipy_stats

from miml.stats import corrected_interval, pooled_difference


def differences(means, sds, n_splits, seed=0):
    rng = np.random.default_rng(seed)
    pairs = enumerate(zip(means, sds, strict=True))
    return {number: rng.normal(mean, sd, n_splits) for number, (mean, sd) in pairs}


def sampled(found, test_size, size=1_000_000):
    """Draws of μ and their weights, from the model as it is stated and with no integration.

    τ is drawn from its prior, and each mean's noise variance as Student's t implies. The chance
    that the means then have any common μ is the weight, and μ is normal around their weighted mean.
    """
    rng = np.random.default_rng(0)
    tau = 0.03 * rng.standard_cauchy(size)
    means = np.array([[d.mean()] for d in found.values()])
    precisions = []
    for d in found.values():
        squared_error = d.var(ddof=1) * (1 / len(d) + test_size / (1 - test_size))
        noise = squared_error * (len(d) - 1) / rng.chisquare(len(d) - 1, size)
        precisions.append(1 / (tau**2 + noise))
    total = np.sum(precisions, axis=0)
    centre = np.sum(precisions * means, axis=0) / total
    misfit = np.sum(precisions * (means - centre) ** 2, axis=0)
    weights = np.sqrt(np.prod(precisions, axis=0) / total) * np.exp(-misfit / 2)
    return rng.normal(centre, total**-0.5), weights / weights.sum()


@pytest.mark.parametrize(
    ("means", "sds", "n_splits", "test_size"),
    [
        ([0.02, 0.01, 0.03, 0.0], [0.01, 0.004, 0.02, 0.01], 30, 0.5),
        ([0.0, 0.01, 0.17, 0.2], [0.005, 0.003, 0.02, 0.03], 30, 0.5),  # at odds with the prior
        ([-0.01, 0.02], [0.01, 0.01], 3, 0.25),  # heavy tails
        ([0.0, 0.01, -0.01, 0.02, 0.0], [0.02, 0.01, 0.03, 0.001, 0.01], 10, 0.1),
    ],
)
def test_against_a_sampler(means, sds, n_splits, test_size):
    found = differences(means, sds, n_splits)
    pooled = pooled_difference(found, test_size, margin=0.01)
    mu, weights = sampled(found, test_size)
    assert pooled.mean == pytest.approx(weights @ mu, abs=0.02 * (pooled.high - pooled.low))
    assert weights @ (mu < pooled.low) == pytest.approx(0.025, abs=0.004)
    assert weights @ (mu > pooled.high) == pytest.approx(0.025, abs=0.004)
    assert pooled.p_better == pytest.approx(weights @ (mu > 0.01), abs=0.01)
    assert pooled.p_worse == pytest.approx(weights @ (mu < -0.01), abs=0.01)


def test_one_data_set_is_the_correlated_t_test():
    """Benavoli et al. 2017 state it with the correlation ρ between folds."""
    (d,) = differences([0.012], [0.02], 10).values()
    rho = 0.1
    t = scipy_stats.t(9, d.mean(), np.sqrt((1 / 10 + rho / (1 - rho)) * d.var(ddof=1)))
    expected = d.mean(), *t.interval(0.95), t.sf(0.01), t.cdf(0.01) - t.cdf(-0.01), t.cdf(-0.01)
    assert pooled_difference({"one": d}, test_size=0.1, margin=0.01) == pytest.approx(expected)
    assert corrected_interval(d, 0.1) == pytest.approx(expected[:3])


@pytest.mark.parametrize("seed", range(5))
def test_it_follows_a_change_of_sign_unit_and_order(seed):
    rng = np.random.default_rng(seed)
    found = differences(rng.normal(0, 0.03, 4), rng.uniform(0.001, 0.03, 4), 10, seed)
    ours = pooled_difference(found, 0.5)
    changed = {name: -100 * found[name] for name in reversed(found)}
    theirs = pooled_difference(changed, dict.fromkeys(found, 0.5), margin=1, spread=3)
    assert theirs[:3] == pytest.approx([-100 * ours.mean, -100 * ours.high, -100 * ours.low])
    assert theirs[3:] == pytest.approx(ours[:2:-1])
    assert sum(ours[3:]) == pytest.approx(1)


def test_methods_that_always_tie_are_equivalent():
    for names in ("a", "ab", "abcd"):
        found = pooled_difference(dict.fromkeys(names, np.zeros(10)), 0.5)
        assert found.mean == pytest.approx(0, abs=1e-9)
        assert found.p_equivalent > 0.9


def test_effects_far_beyond_the_prior_give_finite_answers():
    assert np.isfinite(pooled_difference(differences([0, 50, 900], [0.01, 1, 0], 30), 0.5)).all()


def test_single_splits_decide_nothing():
    assert pooled_difference({"a": [0.1], "b": [0.3]}, 0.5) == (0.2, -np.inf, np.inf, 0.5, 0, 0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.1, 0.2], 0.5), "must be a dict"),
        (({}, 0.5), "must be a dict"),
        (({"a": [0.1, np.nan]}, 0.5), "differences on 'a' must be a vector of finite"),
        (({"a": []}, 0.5), "number of differences on 'a'"),
        (({"a": [0.1, 0.2]}, {"b": 0.5}), "no value for 'a'"),
        (({"a": [0.1, 0.2]}, 1), "test_size must be"),
        (({"a": [0.1, 0.2]}, 0.5, -1), "margin must be"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        pooled_difference(*arguments)
