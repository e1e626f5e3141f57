"""Posteriors and Bayes factors of one or two unknowns, against sums over a fine grid."""

from itertools import combinations
from math import factorial

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayeslin as bl
from bayeslin.numerics.periodogram import periodogram

RNG = np.random.default_rng(3)
X = np.array([0.3, 0.6, 1, 1.5, 2.5, 4, 6, 9])
Y = 5 * np.exp(-0.4 * X) + RNG.normal(0, 0.5, 8)
SHARES = np.array([0.025, 0.5, 0.975])


def directions(rates):
    """Unit columns, their lengths before, and the angle that each turns through to the next."""
    columns = np.exp(-np.outer(rates, X))
    lengths = np.linalg.norm(columns, axis=1)
    units = columns / lengths[:, None]
    return units, lengths, np.linalg.norm(np.gradient(units, axis=0), axis=1)


def shares_below(row, values, masses):
    ends = row[["lower", "median", "upper"]].to_numpy(float)
    return np.array([masses[values <= end].sum() for end in ends]) / masses.sum()


def assert_calibrated(shares):
    assert np.abs(stats.norm.ppf(shares) - stats.norm.ppf(SHARES)).max() < 0.08


@pytest.mark.parametrize("formula", ["y = a*exp(-k*x)", "y = a*exp(-x/k)"])
def test_a_rate_and_a_time_constant_have_one_posterior(formula):
    rates = np.sinh(np.linspace(-3, 5, 20_000))
    units, lengths, turns = directions(rates)
    rss = Y @ Y - (units @ Y) ** 2
    masses = turns * rss ** (-7 / 2)
    table = bl.fit(formula, {"x": X, "y": Y}).coefficients
    values = rates if "k*" in formula else 1 / rates
    assert_calibrated(shares_below(table.loc["k"], values, masses))
    ends = table.loc["a", ["lower", "median", "upper"]].to_numpy(float)[:, None]
    below = stats.t.cdf((ends * lengths - units @ Y) / np.sqrt(rss / 7), 7)
    assert_calibrated(below @ masses / masses.sum())


@pytest.mark.parametrize("case", ["student", "bounded", "normal prior", "known sd"])
def test_other_noise_and_priors(case):
    y = Y + 4 * (X == 2.5) * (case == "student")
    rates, sizes = np.linspace(-0.5, 2, 300), np.linspace(0, 16, 300)
    sds = np.array([0.5]) if case == "known sd" else np.exp(np.linspace(-3, 2.5, 40))
    units, lengths, turns = directions(rates)
    residuals = y - sizes[:, None, None] * units * lengths[:, None]
    each = [residuals / sd for sd in sds]
    misfits = [2.5 * np.log1p(z**2 / 4) if case == "student" else z**2 / 2 for z in each]
    logs = logsumexp(
        [-m.sum(axis=2) - 8 * np.log(sd) for m, sd in zip(misfits, sds, strict=True)], 0
    )
    prior = turns * lengths * (sizes[:, None] <= (4.5 if case == "bounded" else 99))
    if case == "normal prior":  # the curve is then its own column, and moves in proportion to a
        speeds = np.linalg.norm(np.gradient(units * lengths[:, None], axis=0), axis=1)
        prior = speeds * stats.norm.pdf(sizes, 4, 0.3)[:, None]
    options = {
        "student": {"noise": "student", "bounds": {"k": (rates[0], rates[-1])}},
        "bounded": {"bounds": {"a": (0, 4.5), "k": (rates[0], rates[-1])}},
        "normal prior": {"prior": bl.Normal({"a": 4}, sd={"a": 0.3})},
        "known sd": {"sigma": 0.5},
    }[case]
    table = bl.fit("y = a*exp(-k*x)", {"x": X, "y": y}, **options).coefficients
    masses = prior * np.exp(logs - logs.max())
    for name, grid, own in ("k", rates, masses.sum(axis=0)), ("a", sizes, masses.sum(axis=1)):
        ends = table.loc[name, ["lower", "median", "upper"]].to_numpy(float)
        expected = np.interp(SHARES, (np.cumsum(own) - own / 2) / own.sum(), grid)
        assert np.abs(ends - expected).max() < 0.03 * np.ptp(expected)


def zellner_siow(explained, size, count):
    """The log Bayes factor against an intercept, for each R²."""
    logs = np.linspace(-8, 30, 300)
    prior = stats.invgamma.logpdf(np.exp(logs), 0.5, scale=count / 2) + logs + np.log(38 / 299)
    g = np.exp(logs)
    terms = (count - 1 - size) * np.log1p(g) - (count - 1) * np.log1p(np.outer(1 - explained, g))
    return logsumexp(terms / 2 + prior, axis=1)


def log_bayes_factor(fit):
    """Of the second candidate over the first, before any rebate."""
    comparison = fit._analysis.comparison
    own = comparison.models[np.argsort(comparison.models.candidate)]
    return np.diff(own.log_marginal)[0], comparison.rebate


def explained_by(columns, y):
    """R² for (nodes, rows, columns) beside an intercept."""
    basis = np.linalg.qr(columns - columns.mean(axis=1, keepdims=True))[0]
    return np.sum(((y - y.mean()) @ basis) ** 2, axis=1) / np.sum((y - y.mean()) ** 2)


@pytest.mark.parametrize("height", [0, 2, 6])
def test_a_peak_pays_for_having_been_sought_everywhere(height):
    x = np.arange(40.0)
    y = np.random.default_rng(1).normal(height * np.exp(-((x - 12) ** 2) / 8))
    centres, widths = np.meshgrid((np.arange(260) + 0.5) * 0.15, 39 ** ((np.arange(50) + 0.5) / 50))
    columns = 0.5 ** ((2 * (x - centres.reshape(-1, 1)) / widths.reshape(-1, 1)) ** 2)
    each = zellner_siow(explained_by(columns[:, :, None], y), 1, 40)
    found, rebate = log_bayes_factor(bl.fit("y ~ peak(x, 0:1)", {"x": x, "y": y}))
    assert found - rebate == pytest.approx(logsumexp(each) - np.log(len(each)), abs=0.1)


@pytest.mark.parametrize("jump", [0, 6])
def test_two_steps_are_counted_once_in_either_order(jump):
    x = np.cumsum(np.random.default_rng(2).uniform(0.2, 2, 24))
    y = np.random.default_rng(1).normal(jump * (np.arange(24) // 8))
    steps = np.tri(24, 24, -1)[:, :-1].T
    pairs = np.stack([steps[own] for own in np.triu_indices(23, 1)], axis=2)
    each = zellner_siow(explained_by(pairs, y), 2, 24)
    found, rebate = log_bayes_factor(bl.fit(["y ~ 1", "y ~ step(x, 2)"], {"x": x, "y": y}))
    assert found - 2 * rebate == pytest.approx(logsumexp(each) + np.log(2 / 23**2), abs=0.12)


def every_set(parts, count):
    """The columns of every so many of some parts, which are (parts, rows, columns)."""
    chosen = np.array(list(combinations(range(len(parts)), count)))
    return np.concatenate([parts[own] for own in chosen.T], axis=2)


@pytest.mark.parametrize(("real", "count"), [(0, 2), (1, 2), (1, 3), (2, 3)])
def test_a_needless_step_may_come_before_or_after_the_real_ones(real, count):
    x = np.arange(30.0)
    y = np.random.default_rng(2).normal(4 * np.minimum(x // 10, real))
    steps = np.tri(30, 30, -1)[:, :-1].T[:, :, None]
    few = max(real, 1)
    expected = [
        logsumexp(zellner_siow(explained_by(every_set(steps, k), y), k, 30))
        + np.log(factorial(k) / 29**k)
        for k in (few, count)
    ]
    fit = bl.fit([f"y ~ step(x, {k})" for k in (few, count)], {"x": x, "y": y})
    found, rebate = log_bayes_factor(fit)
    assert found - (count - few) * rebate == pytest.approx(np.diff(expected)[0], abs=0.15)


@pytest.mark.parametrize("amplitude", [0, 1, 3])
def test_a_needless_sine_may_be_faster_or_slower_than_the_real_one(amplitude):
    x = np.arange(24.0)
    y = np.random.default_rng(2).normal(amplitude * np.sin(x))
    rates = np.pi * np.linspace(1 / 23, 1, 401)[1::2]
    waves = np.stack([wave(np.outer(rates, x)) for wave in (np.sin, np.cos)], axis=2)
    each = [zellner_siow(explained_by(every_set(waves, k), y), 2 * k, 24) for k in (1, 2)]
    expected = np.diff([logsumexp(own) - np.log(len(own)) for own in each])[0]
    fit = bl.fit("y ~ sinusoid(x, 1:2)", {"x": x, "y": y})
    found, rebate = log_bayes_factor(fit)
    assert abs(found - 2 * rebate - expected) < 2 * fit.accuracy.log_evidence_error < 0.2


def test_steps_side_by_side_are_still_put_in_order():
    rng = np.random.default_rng(1)
    x = np.sort(rng.uniform(0, 100, 60))
    y = rng.normal(2.0 * (x > 40))
    for seed in range(4):
        draws = bl.fit("y ~ step(x, 2)", {"x": x, "y": y}, seed=seed).draw(500)
        assert (draws["step(x)[at1]"] < draws["step(x)[at2]"]).all()


def test_two_terms_may_each_have_a_part_to_spare():
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 100, 120))
    truth = 3 * (x > 40) + 2 * np.sin(x / 2)
    fit = bl.fit("y ~ step(x, 2) + sinusoid(x, 2)", {"x": x, "y": rng.normal(truth)})
    draws = fit.draw(500)
    places = np.array([draws[f"step(x)[at{part}]"] for part in (1, 2)])
    periods = np.array([draws[f"sinusoid(x)[period{part}]"] for part in (1, 2)])
    assert np.quantile(np.abs(places - 40).min(axis=0), 0.9) < 2
    assert np.quantile(np.abs(periods - 4 * np.pi).min(axis=0), 0.9) < 0.5


@pytest.mark.parametrize("seed", [1, 2])
def test_two_sines_in_pure_noise_may_be_any_pair_of_its_many_peaks(seed):
    rng = np.random.default_rng(seed)
    x, y = np.sort(rng.uniform(0, 100, 300)), rng.normal(size=300)
    rates = np.arange(np.pi / np.ptp(x), np.pi / np.median(np.diff(x)), 0.01)
    waves = np.stack([wave(np.outer(rates, x)) for wave in (np.sin, np.cos)], axis=2)
    bases = np.linalg.qr(waves - waves.mean(axis=1, keepdims=True))[0].mT
    along, (slow, fast) = bases @ y, np.triu_indices(len(rates), 1)
    cosines = np.tensordot(bases, bases, (2, 2))[fast, :, slow]
    left = along[fast] - np.einsum("pab,pb->pa", cosines, along[slow])
    scaled = np.linalg.solve(np.eye(2) - cosines @ cosines.mT, left[..., None])[..., 0]
    explained = np.sum(along[slow] ** 2 + left * scaled, axis=1)
    masses = (1 - explained / np.var(y) / 300) ** (-295 / 2)
    draws = bl.fit("y ~ sinusoid(x, 2)", {"x": x, "y": y}).draw(8000)
    cuts = np.linspace(0, rates[-1], 40)
    for name, own in (("period1", fast), ("period2", slow)):
        found = np.mean(2 * np.pi / draws[f"sinusoid(x)[{name}]"].to_numpy() < cuts[:, None], 1)
        expected = (rates[own] < cuts[:, None]) @ masses / masses.sum()
        assert np.abs(found - expected).max() < 0.05


def test_an_equation_has_a_prior_that_adds_up_to_one():
    units, _, turns = directions(np.sinh(np.linspace(-4, 5, 20_000)))
    fit = bl.fit(["y ~ 0 + x", "y = a*exp(-k*x)"], {"x": X, "y": Y})
    shares = np.append((units @ Y) ** 2, (X @ Y) ** 2 / (X @ X)) / (Y @ Y)
    logs = np.linspace(-8, 30, 300)
    prior = stats.invgamma.logpdf(np.exp(logs), 0.5, scale=4) + logs
    terms = 7 * np.log1p(np.exp(logs)) - 8 * np.log1p(np.outer(1 - shares, np.exp(logs)))
    *each, line = logsumexp(terms / 2 + prior, axis=1)
    expected = logsumexp(each, b=turns / turns.sum()) - line
    assert log_bayes_factor(fit)[0] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("noise", ["student", "ar1", bl.Spread("x"), "power"], ids=str)
def test_noise_models_weigh_a_line_beside_a_shape_as_they_do_without_one(noise):
    x = np.linspace(1, 9, 30)
    data = {"x": x, "y": np.random.default_rng(5).normal(3 + 0.2 * x, 0.2 + x / 15)}
    plain, shaped = (
        bl.fit(formulas, data, noise=["normal", noise]).models.set_index(["formula", "noise"])
        for formulas in (["y ~ 1", "y ~ x"], ["y ~ 1", "y ~ x", "y ~ peak(x)"])
    )
    gaps = shaped["log_bayes_factor"][plain.index] - plain["log_bayes_factor"]
    assert np.ptp(gaps) < 0.15


def test_a_rate_and_a_correlation_match_a_grid():
    x = np.arange(25.0) / 3
    errors = np.linalg.cholesky(0.6 ** np.abs(np.subtract.outer(*[np.arange(25)] * 2)))
    y = 5 * np.exp(-0.4 * x) + 0.3 * errors @ np.random.default_rng(4).normal(size=25)
    rates, angles = np.linspace(0.05, 1.2, 300), np.linspace(-1.5, 3.5, 120)
    columns = np.exp(-np.outer(rates, x))
    lengths = np.linalg.norm(columns, axis=1)
    prior = np.linalg.norm(np.gradient(columns / lengths[:, None], axis=0), axis=1) * lengths
    logs = []
    for t in angles:
        covariance = np.tanh(t) ** np.abs(np.subtract.outer(*[np.arange(25)] * 2))
        precision = np.linalg.inv(covariance)
        squares = np.einsum("kr,rs,ks->k", columns, precision, columns)
        rss = y @ precision @ y - (columns @ precision @ y) ** 2 / squares
        of_rho = -np.log(np.cosh(t) * (1 + (np.cosh(t) ** 2 / 12) ** 2))
        logs.append(
            of_rho - (np.linalg.slogdet(covariance)[1] + np.log(squares) + 24 * np.log(rss)) / 2
        )
    masses = prior * np.exp(logs - np.max(logs))
    fit = bl.fit("y = a*exp(-k*x)", {"x": x, "y": y}, noise="ar1")
    for row, grid, own in [
        (fit.coefficients.loc["k"], rates, masses.sum(axis=0)),
        (fit.scales.loc["correlation"], np.tanh(angles), masses.sum(axis=1)),
    ]:
        expected = np.interp([0.025, 0.975], (np.cumsum(own) - own / 2) / own.sum(), grid)
        assert np.abs(row[["lower", "upper"]] - expected).max() < 0.03 * np.ptp(expected)


def test_a_full_covariance_is_that_of_whitened_rows():
    covariance = 0.25 * 0.5 ** np.abs(np.subtract.outer(X, X))
    y = np.random.default_rng(0).multivariate_normal(9 * np.exp(-0.4 * X), covariance)
    rates = np.linspace(0.05, 1.2, 4000)
    units, _, turns = directions(rates)
    root = np.linalg.inv(np.linalg.cholesky(covariance))
    squares, along = np.sum((units @ root.T) ** 2, axis=1), units @ root.T @ root @ y
    masses = turns * np.exp(along**2 / squares / 2 - np.max(along**2 / squares) / 2) / squares**0.5
    table = bl.fit("y = a*exp(-k*x)", {"x": X, "y": y}, sigma=covariance).coefficients
    assert_calibrated(shares_below(table.loc["k"], rates, masses))


def test_a_sandwich_is_that_of_the_tangent():
    rng, x = np.random.default_rng(0), np.linspace(0, 8, 400)
    y = rng.normal(5 * np.exp(-0.4 * x), 0.4 * np.exp(-0.4 * x))
    fit = bl.fit("y = a*exp(-k*x)", {"x": x, "y": y}, noise="robust")
    a, k = fit.coefficients["median"]
    slopes = np.exp(-k * x)[:, None] * np.column_stack([1 + 0 * x, -a * x])
    weights = np.linalg.pinv(slopes)
    squares = (y - a * np.exp(-k * x)) ** 2 / (1 - np.sum(slopes.T * weights, axis=0))
    np.testing.assert_allclose(fit.coefficients["sd"], np.sqrt(weights**2 @ squares), rtol=0.04)


def test_two_peaks_match_a_nested_sampler():
    dynesty = pytest.importorskip("dynesty")
    x = np.arange(50.0)
    y = np.random.default_rng(2).normal(
        6 * np.exp(-((x - 15) ** 2) / 8) + 4 * np.exp(-((x - 23) ** 2) / 18)
    )
    grid = np.linspace(0, 0.95, 200)
    factors = zellner_siow(grid, 2, 50)

    def log_likelihood(point):
        columns = 0.5 ** ((2 * (x[:, None] - point[:2]) / point[2:]) ** 2)
        return np.interp(explained_by(columns[None], y)[0], grid, factors)

    def from_shares(shares):
        later = shares[1] ** 0.5  # the two centres in order
        return np.array([49 * later * shares[0], 49 * later, *49 ** shares[2:]])

    sampler = dynesty.NestedSampler(
        log_likelihood, from_shares, 4, 600, sample="rwalk", rstate=np.random.default_rng(0)
    )
    sampler.run_nested(print_progress=False)
    result, fit = sampler.results, bl.fit(["y ~ 1", "y ~ peak(x, 2)"], {"x": x, "y": y})
    found, rebate = log_bayes_factor(fit)
    assert found - 2 * rebate == pytest.approx(result.logz[-1], abs=2.5 * result.logzerr[-1])
    names = [f"peak(x)[{name}]" for name in ("centre1", "centre2", "width1", "width2")]
    for name, draws in zip(names, result.samples.T, strict=True):
        shares = shares_below(fit.coefficients.loc[name], draws, result.importance_weights())
        # Its draws are worth about a thousand.
        assert (np.abs(shares - SHARES) < 3 * np.sqrt(SHARES * (1 - SHARES) / 1000)).all()


def test_a_faint_period_among_very_many_is_not_passed_by():
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 1000, 6000))
    y = rng.normal(0.105 * np.sin(9 * t))
    fit = bl.fit("y ~ sinusoid(t, 0:1)", {"t": t, "y": y})
    rates = 9 + np.linspace(-0.006, 0.006, 121)
    waves = np.stack([wave(np.outer(rates, t)) for wave in (np.sin, np.cos)], axis=2)
    width = np.pi / np.median(np.diff(t)) - np.pi / np.ptp(t)
    expected = logsumexp(zellner_siow(explained_by(waves, y), 2, 6000)) + np.log(1e-4 / width)
    assert -4 < expected < 6  # so the peak is neither plain to see, nor lost among the others
    assert log_bayes_factor(fit)[0] == pytest.approx(expected, abs=0.15)


def test_the_periodogram_is_that_of_least_squares():
    rng = np.random.default_rng(0)
    t = np.sort(rng.integers(300, size=500) + rng.uniform(0, 0.3, 500))  # nights
    y, rates = rng.normal(np.sin(2.2 * t)), np.linspace(0.1, 12, 6000)
    waves = np.stack([wave(np.outer(rates, t)) for wave in (np.sin, np.cos)], axis=2)
    expected = explained_by(waves, y) * np.sum((y - y.mean()) ** 2)
    found, expected = (
        each.reshape(20, -1).max(axis=1)
        for each in (periodogram(t, y, np.ones(500), rates), expected)
    )
    assert np.abs(found - expected).max() < 0.06 * expected.max()
