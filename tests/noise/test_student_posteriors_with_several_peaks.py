"""Where outliers give the posterior a shoulder or several peaks, its stated error still holds."""

import numpy as np
import pytest
from scipy import special, stats

import bayeslin as bl
from support import mean_tolerance


def log_t(residuals, df=4):
    return -(df + 1) / 2 * np.log1p(residuals**2 / df).sum(axis=-1)


def assert_matches(estimate, values, logs, tolerance):
    weights = special.softmax(logs)
    mean = weights @ values
    sd = np.sqrt(weights @ (values - mean) ** 2)
    assert estimate.mean[0] == pytest.approx(mean, abs=tolerance * sd)
    assert estimate.sd[0] == pytest.approx(sd, rel=tolerance)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sigma", [0.3, 0.24, 0.2])
def test_a_few_far_rows_leave_the_slope_of_the_rest_possible(sigma, seed):
    rng = np.random.default_rng(1)
    x = np.append(rng.normal(0, 0.12, 43), np.full(4, -0.9))
    y = np.append(2.2 * x[:43] + rng.normal(0, 0.4, 43), [0.8, 1.0, 1.1, 1.3])
    levels, slopes = np.linspace(-1, 1, 200)[:, None, None], np.linspace(-4, 7, 400)
    logs = special.logsumexp(log_t((y - levels - slopes[:, None] * x) / sigma), axis=0)
    fit = bl.fit("y ~ x", {"x": x, "y": y}, sigma=sigma, noise="student", seed=seed)
    assert_matches(fit.contrast({"x": 1}), slopes, logs, mean_tolerance(fit))


def grouped(split):
    """Eight groups of four readings. In the first few, two readings lie far from the other two."""
    rng = np.random.default_rng(2)
    y = rng.normal(0, 20, (8, 1)) + rng.normal(0, 0.5, (8, 4))
    y[:split] += [-9, -9, 9, 9]
    return y, {"g": np.repeat(np.arange(8), 4), "y": y.ravel()}


@pytest.mark.parametrize("split", [1, 2])
def test_a_group_whose_readings_disagree_has_both_effects(split):
    y, data = grouped(split)
    effects, taus = np.arange(-90, 90, 0.1), np.geomspace(5, 150, 40)
    likelihoods = np.exp(log_t(y[:, None] - effects[:, None]))
    priors = stats.norm.pdf(effects[:, None, None], np.arange(-60, 60, 2.0)[:, None], taus)
    marginals = np.tensordot(likelihoods, priors, 1) + 1e-300
    fit = bl.fit("y ~ 1 + (1 | g)", data, sigma=1, noise="student")
    for group in range(split):
        rest = np.log(np.delete(marginals, group, 0)).sum(axis=0) + np.log(taus / (1 + taus**2))
        prior = np.tensordot(priors, np.exp(rest - rest.max()), 2)
        logs = np.log(likelihoods[group] * prior)
        assert_matches(fit.curve({"g": [group]}), effects, logs, mean_tolerance(fit))


def test_too_many_peaks_are_refused():
    with pytest.raises(bl.InputError, match=r"too many peaks.*larger df"):
        bl.fit("y ~ 1 + (1 | g)", grouped(8)[1], sigma=1, noise="student").noise_sd.interval()


def test_a_bound_far_from_the_data_needs_few_draws_beside_groups():
    rng = np.random.default_rng(3)
    g, x = np.arange(180) % 18, rng.normal(size=180)
    data = {"g": g, "x": x, "y": x + rng.normal(size=18)[g] + rng.standard_t(4, 180)}
    fit = bl.fit("y ~ x + (1 | g)", data, noise="student", bounds={"x": (None, 0.3)})
    assert fit.accuracy.evaluations < 20_000
    assert 0.2 < fit.coefficients.loc["x", "mean"] < 0.3
