"""An Estimate's members, and a Fit's draws and density, describe one distribution."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import bayeslin as bl
from support import LINE, assert_close, readings, take

TABLE = readings()
NEW = {"x": np.array([-1.0, 0.5, 3.0])}
DRAWS = 20_000
ESTIMATES = {
    "gaussian": lambda: bl.fit("y ~ x", TABLE, sigma=0.7).predict(NEW),
    "student": lambda: bl.fit("y ~ x", TABLE).predict(NEW),
    "averaged-curve": lambda: bl.fit("y ~ poly(x, 0:3)", TABLE).curve(NEW),
    "averaged-reading": lambda: bl.fit("y ~ poly(x, 0:3)", TABLE).predict(NEW),
    "normal-prior": lambda: bl.fit("y ~ x", TABLE, prior=bl.Normal(sd=3)).predict(NEW),
    "noise": lambda: bl.fit("y ~ poly(x, 0:3)", TABLE).noise_sd,
    "normal-prior-noise": lambda: bl.fit("y ~ x", TABLE, prior=bl.Normal(sd=3)).noise_sd,
}


@pytest.fixture(scope="module", params=ESTIMATES)
def estimate(request):
    return ESTIMATES[request.param]()


def assert_moments(draws, mean, covariance):
    """Sample means and covariances lie within five of their own standard errors."""
    deviations = np.asarray(draws) - np.asarray(mean)
    products = deviations[:, :, None] * deviations[:, None, :] - np.asarray(covariance)
    for errors in (deviations, products):
        assert np.all(np.abs(errors.mean(axis=0)) < 5 * stats.sem(errors))


@pytest.mark.parametrize("q", [1e-4, 0.3, 0.5, 0.999])
def test_cdf_inverts_quantile(estimate, q):
    assert_close(estimate.cdf(estimate.quantile(q)), np.full(len(estimate.mean), q))


def test_each_row_may_have_its_own_argument(estimate):
    levels = np.array([0.1, 0.6, 0.8])[: len(estimate.mean)]
    values = estimate.quantile(levels)
    for row, (level, value) in enumerate(zip(levels, values, strict=True)):
        assert_close(estimate.quantile(level)[row], value, scale=estimate.sd[row])
        assert_close(estimate.cdf(value)[row], level)
        assert_close(estimate.logpdf(value)[row], estimate.logpdf(values)[row], scale=1)


def test_intervals_are_central(estimate):
    for interval, tail in [(estimate.interval(), 0.025), (estimate.interval(level=0.5), 0.25)]:
        expected = [estimate.quantile(tail), estimate.quantile(1 - tail)]
        assert_close(interval, expected, scale=estimate.sd)


def test_the_density_integrates_to_the_cdf(estimate):
    lower, upper = estimate.interval(0.5)
    nodes, weights = np.polynomial.legendre.leggauss(40)
    half = (upper - lower) / 2
    densities = [np.exp(estimate.logpdf(lower + half * (node + 1))) for node in nodes]
    assert_close(half * (weights @ densities), np.full(len(half), 0.5))


def test_the_frame_holds_the_moments_and_the_interval(estimate):
    frame = estimate.to_frame()
    assert list(frame.columns) == ["mean", "sd", "lower", "upper"]
    assert_close(frame.T, [estimate.mean, estimate.sd, *estimate.interval()])


def test_draws_follow_the_distribution(estimate):
    draws = estimate.draw(DRAWS, seed=1)
    assert draws.shape == (DRAWS, len(estimate.mean))
    for q in (0.025, 0.3, 0.5, 0.9):
        share = np.mean(draws <= estimate.quantile(q), axis=0)
        assert np.all(np.abs(share - q) < 5 * np.sqrt(q * (1 - q) / DRAWS))


def test_the_seed_decides_the_draws(estimate):
    assert_array_equal(estimate.draw(5, seed=1), estimate.draw(5, seed=1))
    assert np.all(estimate.draw(5, seed=1) != estimate.draw(5, seed=2))


def test_draws_are_joint_across_rows():
    fit = bl.fit("y ~ poly(x, 0:2)", TABLE)
    design = np.vander(NEW["x"], 3, increasing=True)
    covariance = design @ fit.covariance.to_numpy() @ design.T
    noise = (fit.noise_sd.mean**2 + fit.noise_sd.sd**2) * np.eye(3)
    curve, reading = fit.curve(NEW), fit.predict(NEW)
    assert_moments(curve.draw(DRAWS, seed=1), curve.mean, covariance)
    assert_moments(reading.draw(DRAWS, seed=1), curve.mean, covariance + noise)


@pytest.mark.parametrize("rows", [3, 4])
def test_sd_is_infinite_where_it_does_not_exist(rows):
    fit = bl.fit("y ~ x", take(LINE, slice(rows)))
    assert np.all(fit.coefficients["sd"] == np.inf)
    assert np.all(fit.predict(NEW).sd == np.inf)
    assert np.isfinite(fit.predict(NEW).interval()).all()


def test_a_known_noise_level_is_a_point_mass():
    noise = bl.fit("y ~ x", TABLE, sigma=0.7).noise_sd
    assert_close(noise.to_frame(), [[0.7, 0, 0.7, 0.7]], scale=1)
    assert_array_equal([noise.cdf(0.69), noise.cdf(0.71)], [[0], [1]])


def test_coefficient_draws_are_zero_where_a_candidate_lacks_the_term():
    fit = bl.fit("y ~ poly(x, 0:3)", TABLE)
    draws = fit.draw(DRAWS, seed=1)
    assert list(draws.columns) == list(fit.coefficients.index)
    assert_moments(draws, fit.coefficients["mean"], fit.covariance)
    cubic = fit.models.set_index("formula").loc["y ~ poly(x, 3)", "probability"]
    assert abs(np.mean(draws["x^3"] != 0) - cubic) < 5 * np.sqrt(cubic * (1 - cubic) / DRAWS)
    pd.testing.assert_frame_equal(fit.draw(3, seed=2), fit.draw(3, seed=2))


@pytest.mark.parametrize(("noise", "df"), [({}, 11), ({"sigma": 0.7}, np.inf)])
def test_coefficient_density_takes_a_frame_a_mapping_or_an_array(noise, df):
    fit = bl.fit("y ~ poly(x, 2)", TABLE, **noise)
    points = fit.draw(6, seed=1)
    shape = fit.covariance.to_numpy() * (1 - 2 / df)
    expected = stats.multivariate_t(fit.coefficients["mean"], shape, df).logpdf(points)
    backwards = points.iloc[:, ::-1]
    assert_close(fit.logpdf(backwards), expected, scale=1)
    assert_close(fit.logpdf(backwards.to_dict("list")), expected, scale=1)
    assert_close(fit.logpdf(points.to_numpy().reshape(2, 3, 3)), expected.reshape(2, 3), scale=1)
