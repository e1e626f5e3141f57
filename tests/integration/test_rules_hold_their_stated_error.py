"""The grid and the sampler on integrals whose values and means are known."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import integrate as quadrature
from scipy import special, stats

from bayeslin.numerics.integration import ConvergenceError, Hyperparameter, Latent, integrate
from bayeslin.numerics.integration.weights import pareto_k, resampled

DIMENSIONS = [1, 2, 3, 4, 7, 12]


@dataclass
class Case:
    """A density of integral e^7, with the mean and the sd of each of its coordinates."""

    hyperparameters: list
    log_density: object
    means: np.ndarray
    sds: np.ndarray

    def rule(self, seed=0):
        def log_likelihood(theta):
            return 7 + self.log_density(np.column_stack(list(theta.values())))

        return integrate(log_likelihood, self.hyperparameters, seed=seed)

    def errors(self, rule):
        """Of the log integral and of each mean, over the errors that the rule states."""
        means = np.array([rule.weights @ values for values in rule.theta.values()])
        return (
            (rule.log_integral - 7) / rule.accuracy.log_evidence_error,
            (means - self.means) / self.sds / rule.accuracy.mean_error,
        )


def flat(count, low=-8.0, high=8.0, **options):
    return [Hyperparameter(f"t{j}", np.zeros_like, low, high, **options) for j in range(count)]


def mixed(laws):
    """Independent variables, each then added in part to all the others, and moved off centre."""
    size = len(laws)
    mixing = np.eye(size) + np.random.default_rng(size).uniform(-0.7, 0.7, (size, size)) / size**0.5
    mixing *= np.geomspace(0.7, 0.05, size)[:, None]
    shift = np.linspace(1.3, -2.1, size)

    def log_density(points):
        own = np.linalg.solve(mixing, (points - shift).T)
        return sum(map(lambda law, x: law.logpdf(x), laws, own)) - np.linalg.slogdet(mixing)[1]

    means, variances = np.array([law.stats() for law in laws]).T
    return Case(flat(size), log_density, shift + mixing @ means, np.sqrt(mixing**2 @ variances))


def skewed(size):
    return mixed([stats.loggamma(shape) for shape in np.geomspace(0.5, 6, size)])


def heavy_tailed(size):
    return mixed([stats.t(dof) for dof in np.linspace(3, 6, size)])


def at_a_boundary(size):
    """Densities that are highest, or infinite, at a limit."""
    kinds = [
        (stats.expon(0, 0.3), (0, 5), (True, False)),
        (stats.beta(0.6, 3), (0, 1), (True, True)),
        (stats.weibull_max(1, 2), (-3, 2), (False, True)),
    ]
    laws, ranges, bounded = zip(*itertools.islice(itertools.cycle(kinds), size), strict=True)
    return Case(
        [
            Hyperparameter(f"t{j}", np.zeros_like, *ranges[j], bounded=bounded[j])
            for j in range(size)
        ],
        lambda points: sum(law.logpdf(x) for law, x in zip(laws, points.T, strict=True)),
        np.array([law.mean() for law in laws]),
        np.array([law.std() for law in laws]),
    )


def several_modes(size):
    """Three peaks of unlike widths and masses, far apart in every coordinate."""
    masses, sds = np.array([0.2, 0.5, 0.3]), np.array([0.4, 0.45, 0.5])
    centres = np.random.default_rng(size).permuted(np.tile([-5.0, 0.7, 4.6], (size, 1)), axis=1).T

    def log_density(points):
        each = stats.norm.logpdf(points[:, None], centres, sds[:, None]).sum(axis=2)
        return special.logsumexp(each, b=masses, axis=1)

    means = masses @ centres
    spread = np.sqrt(masses @ ((centres - means) ** 2 + sds[:, None] ** 2))
    return Case(flat(size, search="multimodal", resolution=0.6), log_density, means, spread)


def with_a_period(size, seed=0, amplitude=0.7):
    """The frequency of a wave seen once a night, with its aliases, and others that follow it."""
    rng = np.random.default_rng(seed)
    times = rng.choice(100, 80, replace=False) + rng.normal(0, 0.03, 80)
    y = amplitude * np.sin(2 * np.pi * 0.31 * times) + rng.normal(size=80)

    def log_power(frequency):
        return np.abs(np.exp(2j * np.pi * np.outer(frequency, times)) @ y) ** 2 / 80

    fine = np.linspace(0.02, 2, 40_001)
    density = np.exp(log_power(fine))
    total = quadrature.simpson(density, x=fine)
    mean = quadrature.simpson(density * fine, x=fine) / total
    variance = quadrature.simpson(density * (fine - mean) ** 2, x=fine) / total
    slopes = np.linspace(0.5, -0.3, size - 1)

    def log_density(points):
        others = stats.norm.logpdf(points[:, 1:], points[:, :1] * slopes, 0.4).sum(axis=1)
        return log_power(points[:, 0]) - np.log(total) + others

    frequency = Hyperparameter(
        "f", np.zeros_like, 0.02, 2, search="multimodal", resolution=0.002, bounded=(True, True)
    )
    return Case(
        [frequency, *flat(size - 1)],
        log_density,
        mean * np.append(1, slopes),
        np.sqrt(np.append(variance, variance * slopes**2 + 0.16)),
    )


def with_a_step(size):
    """A whole number, which moves the others."""
    law = stats.binom(30, 0.2)
    slopes = np.linspace(0.3, -0.2, size - 1)

    def log_density(points):
        others = stats.norm.logpdf(points[:, 1:], points[:, :1] * slopes, 0.5).sum(axis=1)
        return law.logpmf(points[:, 0]) + others

    return Case(
        [Hyperparameter("k", np.zeros_like, 0, 30, search="discrete"), *flat(size - 1)],
        log_density,
        law.mean() * np.append(1, slopes),
        np.sqrt(np.append(law.var(), law.var() * slopes**2 + 0.25)),
    )


KINDS = [skewed, heavy_tailed, at_a_boundary, several_modes, with_a_period, with_a_step]


@pytest.mark.parametrize("size", DIMENSIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_stated_error_holds(kind, size):
    case = kind(size)
    rule = case.rule()
    accuracy = rule.accuracy
    assert accuracy.mean_error < 0.05
    assert accuracy.log_evidence_error < 0.07
    assert accuracy.exact or size > 2 or (kind, size) == (heavy_tailed, 2)
    limit = 1 if accuracy.method == "grid" else 4  # a bound, or a standard error
    evidence, means = case.errors(rule)
    assert abs(evidence) < limit
    assert np.abs(means).max() < limit


@pytest.mark.parametrize("kind", [skewed, heavy_tailed, at_a_boundary])
def test_standard_errors_are_no_smaller_than_the_scatter_between_seeds(kind):
    case = kind(6)
    evidence, means = zip(*(case.errors(case.rule(seed)) for seed in range(12)), strict=True)
    assert np.sqrt(np.mean(np.square(evidence))) < 1.3
    assert np.sqrt(np.mean(np.square(means))) < 1.15


@pytest.mark.parametrize("size", [2, 5])
@pytest.mark.parametrize("amplitude", [0, 0.5, 1.5])
@pytest.mark.parametrize("seed", range(1, 4))
def test_no_period_is_missed(seed, amplitude, size):
    case = with_a_period(size, seed, amplitude)
    evidence, means = case.errors(case.rule())
    assert abs(evidence) < 4
    assert np.abs(means).max() < 4


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_marginal_has_the_right_quantiles(size):
    laws = [stats.loggamma(0.5 + j, 1.3, 0.7) for j in range(size)]

    def log_density(points):
        rest = points[:, 1:] - 0.3 * points[:, :1]
        return sum(law.logpdf(x) for law, x in zip(laws, [points[:, 0], *rest.T], strict=True))

    rule, shares = (
        Case(flat(size), log_density, None, None).rule(),
        np.array([[0.025], [0.5], [0.975]]),
    )
    marginal = rule.marginal("t0", np.exp)
    values = marginal.quantile(shares)
    reached = laws[0].cdf(np.log(values))
    # Between the lines of a lattice the error is that of a spline, and not that of the sum.
    limit = {1: 1e-7, 2: 1e-4, 3: 2e-3}.get(size, 4 * rule.accuracy.mean_error / 2)
    assert np.abs(reached - shares).max() < limit
    assert np.abs(marginal.cdf(values) - shares).max() < (1e-9 if rule.axes else limit)


def test_a_peak_far_outside_the_range_and_a_millionth_as_wide_is_found():
    case = Case(flat(2), lambda t: stats.norm.logpdf(t, [90, -3], 1e-5).sum(axis=1), [90, -3], 1e-5)
    rule = case.rule()
    assert rule.accuracy.exact
    assert rule.log_integral == pytest.approx(7, abs=1e-5)


def tilted(size, tilt):
    """E[exp(tilt·Σz)] over standard normals z, times a normal density in one hyperparameter."""

    def log_likelihood(theta, normals):
        return stats.norm.logpdf(theta["t0"], 1, 0.2) + tilt * normals.sum(axis=1)

    return integrate(log_likelihood, flat(1), latent=Latent(size))


def test_uneven_weights_are_annealed():
    rule = tilted(100, 0.4)
    assert rule.accuracy.method == "annealing"
    assert abs(rule.log_integral - 100 * 0.4**2 / 2) < 4 * rule.accuracy.log_evidence_error
    errors = (rule.weights @ rule.latent - 0.4) / rule.accuracy.mean_error
    assert np.sqrt(np.mean(errors**2)) < 1.15


def test_what_cannot_converge_is_refused():
    with pytest.raises(ConvergenceError, match=r"did not converge.*fewer"):
        tilted(100, 300.0)


@pytest.mark.parametrize("shape", [0.2, 0.6, 1.0])
def test_pareto_k_finds_the_shape_of_a_tail(shape):
    weights = stats.genpareto.ppf((np.arange(20_000) + 0.5) / 20_000, shape)
    assert pareto_k(weights / weights.sum()) == pytest.approx(shape, abs=0.02)


def test_resampling_keeps_heavy_nodes_and_has_no_bias():
    weights = np.random.default_rng(0).dirichlet(np.full(60, 0.2))
    total, offsets = np.zeros(60), (np.arange(2000) + 0.5) / 2000
    for offset in offsets:
        kept, new = resampled(weights, 12, offset)
        assert len(kept) == 12
        assert new.max() == weights.max()
        total[kept] += new
    assert np.abs(total / len(offsets) - weights).max() < 1e-4
