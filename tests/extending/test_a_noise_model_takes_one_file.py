"""Noise models that the library has never seen get every answer right.

The references form the rows' covariance at each point of a plain grid, and use nothing of ours.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayeslin as bl
from bayeslin.model.noise import NOISES, Noise
from bayeslin.numerics.integration import Hyperparameter
from dense_scales import indicators, plausible, with_ones
from support import assert_close, kinds, mean_tolerance, take


def standard_normal(name):
    return Hyperparameter(name, stats.norm.logpdf, -3, 3)


@dataclass(frozen=True)
class Rising(Noise):
    """The variance is σ²(1 + exp(level + 2·rate·x))."""

    name = "rising"
    words = "normal, with an sd that rises with x"
    variables = ("x",)
    hyperparameters = (standard_normal("level"), standard_normal("rate"))

    def variance(self, rows, theta, mean):
        return rows.relative * (1 + np.exp(theta["level"] + 2 * theta["rate"] * rows["x"]))


@dataclass(frozen=True)
class Proportional(Noise):
    """The sd is σ·|mean|^power."""

    name = "proportional"
    words = "normal, with an sd that is a power of the mean"
    depends_on_mean = True
    hyperparameters = (standard_normal("power"),)

    def variance(self, rows, theta, mean):
        return rows.relative * np.abs(mean) ** (2 * theta["power"])


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    for noise in Rising, Proportional:
        monkeypatch.setitem(NOISES, noise.name, noise)


NEW = {"x": np.array([0.2, 1.5, 2.8]), "g": np.array(["g0", "g2", "g4"])}
LEVELS = [f"g{level}" for level in range(5)]


def rising_sd(x):
    return 0.2 * np.sqrt(1 + np.exp(-1 + 2 * x))


def simulated(n, sd=rising_sd, group_sd=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x, g = rng.uniform(0, 3, n), np.arange(n) % 5
    mean = 2 + 3 * x + group_sd * rng.normal(size=5)[g]
    noise = sd(x) if sd is rising_sd else sd(mean)
    return {"x": x, "g": np.array(LEVELS)[g], "y": mean + noise * rng.normal(size=n)}


class OnAGrid:
    """The posterior under `Rising`: a Student-t for each level, rate and scale of the groups."""

    def __init__(self, data, grouped=False):
        step = 0.3 if grouped else 0.1
        axes = np.arange(-6, 6, 2 * step), np.arange(-3, 4, step / 3)
        scales = np.arange(-20, 13, 0.6) if grouped else [-np.inf]
        self.level, self.rate, self.log_g = np.array(list(itertools.product(*axes, scales))).T
        self.data, x = data, data["x"]
        self.dof, self.design = len(x) - 2, with_ones(x)
        covariance = self.between(data, data) + self.variances(x)[:, :, None] * np.eye(len(x))
        self.precision = np.linalg.inv(covariance)
        weighted = self.precision @ self.design
        self.spread = np.linalg.inv(self.design.T @ weighted)
        self.line = np.einsum("kij,kj->ki", self.spread, data["y"] @ weighted)
        residuals = data["y"] - self.line @ self.design.T
        self.pull = np.einsum("kij,kj->ki", self.precision, residuals)
        self.noise = np.sum(residuals * self.pull, axis=1) / self.dof
        logs = np.linalg.slogdet(self.spread)[1] - np.linalg.slogdet(covariance)[1]
        logs -= self.dof * np.log(self.noise) + self.level**2 + self.rate**2
        if grouped:
            scale = plausible(data["y"], self.design, [indicators(data["g"], LEVELS)])
            logs += self.log_g - 2 * np.logaddexp(np.log(scale), self.log_g)
        self.weights = special.softmax(logs / 2)

    def variances(self, x):
        return 1 + np.exp(self.level[:, None] + 2 * self.rate[:, None] * x)

    def between(self, one, other):
        same = indicators(one["g"], LEVELS) @ indicators(other["g"], LEVELS).T
        return np.exp(self.log_g)[:, None, None] * same

    def predict(self, new):
        """Universal kriging, at each node."""
        shared = self.between(new, self.data)
        locations = self.line @ with_ones(new["x"]).T + np.einsum("krn,kn->kr", shared, self.pull)
        gaps = with_ones(new["x"]) - shared @ self.precision @ self.design
        variances = self.variances(new["x"]) + np.exp(self.log_g)[:, None]
        variances += np.sum(gaps @ self.spread * gaps, axis=2)
        variances -= np.sum(shared @ self.precision * shared, axis=2)
        return stats.t(self.dof, locations, np.sqrt(variances * self.noise[:, None]))


@pytest.mark.parametrize("grouped", [False, True])
def test_the_fit_and_its_predictions_match_a_grid(grouped):
    data = simulated(25, group_sd=grouped)
    fit = bl.fit("y ~ x" + " + (1 | g)" * grouped, data, noise=Rising())
    truth, error = OnAGrid(data, grouped), max(fit.accuracy.mean_error, 1e-5)
    assert error < 0.05

    table = fit.coefficients.loc[["Intercept", "x"]]
    assert_close(table["mean"], truth.weights @ truth.line, table["sd"], error)
    table = fit.scales.loc[["level", "rate"]]
    expected = [truth.weights @ truth.level, truth.weights @ truth.rate]
    assert_allclose((table["mean"] - expected) / table["sd"], 0, atol=error)

    reading, nodes = fit.predict(NEW), truth.predict(NEW)
    assert_allclose((reading.mean - truth.weights @ nodes.mean()) / reading.sd, 0, atol=error)
    for end, share in zip(reading.interval(), (0.025, 0.975), strict=True):
        assert_allclose(truth.weights @ nodes.cdf(end), share, atol=error)


def test_predicted_sds_follow_the_truth():
    fit = bl.fit("y ~ x", simulated(3000), noise="rising")
    assert_allclose(fit.predict(NEW).sd, rising_sd(NEW["x"]), rtol=0.08)
    draws = fit.predict(NEW).draw(20_000, seed=1)
    assert_allclose(draws.std(axis=0), rising_sd(NEW["x"]), rtol=0.1)


def test_loo_equals_refitting_on_the_grid():
    data = simulated(25)
    rows = bl.fit("y ~ x", data, noise=Rising()).loo().rows
    for row in np.argsort(data["x"])[::8]:
        rest = OnAGrid(take(data, np.arange(25) != row))
        nodes, y = rest.predict(take(data, [row])), data["y"][row]
        expected = np.log(rest.weights @ nodes.pdf(y)), rest.weights @ nodes.cdf(y)
        assert_allclose(
            rows.loc[row, ["log_density", "cdf"]].astype(float), np.ravel(expected), 1e-4
        )


def proportional_sd(mean):
    return 0.02 * mean**1.5


def test_an_sd_that_follows_the_mean_matches_a_grid():
    data = simulated(30, proportional_sd)
    fit = bl.fit("y ~ x", data, noise=Proportional())
    table, error = fit.coefficients, mean_tolerance(fit)
    assert error < 0.2

    axes = [np.linspace(m - 8 * s, m + 8 * s, 49) for m, s in table[["mean", "sd"]].to_numpy()]
    nodes = np.array(list(itertools.product(*axes, np.arange(-1, 4, 0.08))))
    power = nodes[:, 2:]

    def mean_and_sd(x):
        mean = nodes[:, :2] @ with_ones(x).T
        return mean, np.abs(mean) ** power

    mean, sd = mean_and_sd(data["x"])
    noise = np.mean(((data["y"] - mean) / sd) ** 2, axis=1, keepdims=True)
    weights = special.softmax(-np.log(sd).sum(axis=1) - (15 * np.log(noise) + power**2 / 2)[:, 0])

    found = np.vstack([table[["mean", "sd"]], fit.scales.loc[["power"], ["mean", "sd"]]])
    sds = np.sqrt(weights @ (nodes - weights @ nodes) ** 2)
    assert_allclose((found[:, 0] - weights @ nodes) / sds, 0, atol=error)
    assert_allclose(found[:, 1], sds, rtol=error)
    mean, sd = mean_and_sd(NEW["x"])
    for end, share in zip(fit.predict(NEW).interval(0.8), (0.1, 0.9), strict=True):
        below = weights @ stats.t.cdf(end, 30, mean, sd * np.sqrt(noise))
        assert_allclose(below, share, atol=error * stats.norm.pdf(1.28))


CASES = pytest.mark.parametrize(
    ("noise", "sd"), [("rising", rising_sd), ("proportional", proportional_sd)]
)
FORMULAS = pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + (1 | g)"])


@CASES
@FORMULAS
def test_rows_are_covered_at_every_x_and_the_checks_are_content(noise, sd, formula):
    data = simulated(600, sd, group_sd=0.4 * ("g" in formula))
    fit = bl.fit(formula, data, noise=noise)
    cdf = fit.loo().rows["cdf"].to_numpy()
    for third in np.split(np.argsort(data["x"]), 3):
        assert stats.kstest(cdf[third], "uniform").pvalue > 0.005
    assert kinds(fit) == []
    assert (fit.outliers() > 0.5).mean() < 0.01
    assert kinds(bl.fit(formula, data)) != []


@CASES
@FORMULAS
def test_the_export_holds_the_unknowns_and_each_row_s_likelihood(noise, sd, formula):
    data = simulated(60, sd, group_sd=0.4 * ("g" in formula))
    fit = bl.fit(formula, data, noise=noise)
    tree = fit.to_arviz(draws=4000)
    for name in NOISES[noise]().names:
        mean, spread = fit.scales.loc[name, ["mean", "sd"]]
        assert float(tree["posterior"][name].mean()) == pytest.approx(mean, abs=0.1 * spread)
    logs = tree["log_likelihood"]["y"].to_numpy().reshape(-1, 60)
    by_draws = np.log(len(logs)) - special.logsumexp(-logs, axis=0)
    assert np.median(np.abs(by_draws - fit.loo().rows["log_density"])) < 0.02


@CASES
@FORMULAS
def test_it_is_saved_described_and_drawn(noise, sd, formula, tmp_path):
    fit = bl.fit(formula, simulated(40, sd, group_sd=0.4), noise=noise)
    fit.save(tmp_path / "fit.json")
    loaded = bl.load(tmp_path / "fit.json")
    assert_allclose(loaded.predict(NEW).to_frame(), fit.predict(NEW).to_frame(), rtol=1e-9)
    assert NOISES[noise].words in str(fit)
    fit.report(tmp_path / "report.html")
    assert NOISES[noise].words in (tmp_path / "report.html").read_text(encoding="utf-8")


@CASES
def test_it_is_compared_with_normal_noise(noise, sd):
    for data, winner in (simulated(200, sd), noise), (simulated(200, np.ones_like), "normal"):
        assert bl.fit("y ~ x", data, noise=["normal", noise]).models["noise"].iloc[0] == winner


@CASES
def test_an_inverted_reading_is_as_uncertain_as_its_own_noise(noise, sd):
    fit = bl.fit("y ~ x", simulated(2000, sd), noise=noise)
    for centre in 0.5, 2.0:
        y, x = 2 + 3 * centre, centre + np.array([-0.05, 0, 0.05, 0.1]) * centre
        expected = stats.norm.logpdf(y, 2 + 3 * x, sd(x) if sd is rising_sd else sd(2 + 3 * x))
        found = fit.invert(y).logpdf(x[:, None])[:, 0]
        assert_allclose(found - found[1], expected - expected[1], rtol=0.15, atol=0.03)
