"""A term that the library has never seen, with a prior and an unknown of its own."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayeslin as bl
from bayeslin.model.terms import BASES, Basis
from bayeslin.numerics.integration import Hyperparameter
from dense_scales import plausible, with_ones
from support import assert_close


class Cosines(Basis):
    """Cosines whose prior sds fall off as a learned power of their frequency."""

    gloss = "cosines(x, k) is a cosine series whose amplitudes fall off as a power"
    penalised = True
    hyperparameters = (Hyperparameter("decay", stats.uniform(0, 3).logpdf, 0, 3, bounded=(1, 1)),)

    @property
    def frequencies(self):
        return np.pi * np.arange(1, self.size + 1)[:, None] / (self.high - self.low)

    def fill(self, x, out):
        np.cos(self.frequencies * (x - self.low), out=out)

    def slopes(self, x):
        return -self.frequencies * np.sin(self.frequencies * (x - self.low))

    def precision_root(self, theta):
        return np.arange(1, self.size + 1) ** theta["decay"][:, None, None] * np.eye(self.size)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(BASES, "cosines", Cosines)


RNG = np.random.default_rng(0)
X = np.append([0, 1], RNG.uniform(0, 1, 28))
DATA = {"x": X, "y": np.sin(7 * X) + X + RNG.normal(0, 0.3, 30)}
NEW = {"x": np.array([0.1, 0.45, 0.9])}
FORMULA = "y ~ cosines(x, 8)"


def test_the_posterior_matches_the_rows_covariance_on_a_grid():
    decays, shares = np.polynomial.legendre.leggauss(40)
    scales = np.arange(-40, 20, 0.25)
    decay, log_g = np.array(list(itertools.product(1.5 * (decays + 1), scales))).T
    waves, new = (np.cos(np.pi * np.outer(x, np.arange(1, 9))) for x in (X, NEW["x"]))
    g = np.exp(log_g) / np.mean(np.sum(waves**2, axis=1))
    g *= plausible(DATA["y"], with_ones(X), [waves])
    prior = (g[:, None] * np.arange(1, 9) ** (-2 * decay[:, None]))[:, None]
    covariance, line = np.eye(30) + waves * prior @ waves.T, with_ones(X)
    weighted = np.linalg.solve(covariance, line[None])
    slopes = np.linalg.solve(line.T @ weighted, (DATA["y"] @ weighted)[..., None])
    residuals = DATA["y"][:, None] - line @ slopes
    pull = np.linalg.solve(covariance, residuals)
    logs = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(line.T @ weighted)[1]
    logs += 28 * np.log(np.sum(residuals * pull, axis=(1, 2))) + 2 * np.logaddexp(0, log_g) - log_g
    weights = special.softmax(np.log(np.repeat(shares, len(scales))) - logs / 2)
    curves = with_ones(NEW["x"]) @ slopes + new * prior @ waves.T @ pull

    fit = bl.fit(FORMULA, DATA)
    error = fit.accuracy.mean_error
    assert error < 1e-4
    assert_close(fit.curve(NEW).mean, weights @ curves[..., 0], fit.curve(NEW).sd, error)
    (name,) = (name for name in fit.scales.index if "decay" in name)
    assert_close(fit.scales.loc[name, "mean"], weights @ decay, tolerance=error)


def test_its_slope_follows_its_curve():
    fit = bl.fit(FORMULA, DATA)
    above, below = (fit.curve({"x": NEW["x"] + step}).mean for step in (1e-6, -1e-6))
    assert_allclose(fit.derivative(NEW, "x").mean, (above - below) / 2e-6, rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"noise": "student"}, {"noise": "scatter", "sigma": 0.2}])
def test_it_is_saved_and_described(options, tmp_path):
    fit = bl.fit(FORMULA, DATA, **options)
    fit.save(tmp_path / "fit.json")
    loaded = bl.load(tmp_path / "fit.json")
    assert_allclose(loaded.predict(NEW).to_frame(), fit.predict(NEW).to_frame(), rtol=1e-9)
    assert_allclose(loaded.scales, fit.scales, rtol=1e-9)
    fit.report(tmp_path / "report.html")
    assert Cosines.gloss in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_two_of_them_keep_their_own_unknowns():
    z = np.random.default_rng(1).uniform(0, 1, 30)
    fit = bl.fit(f"{FORMULA} + cosines(z, 4)", DATA | {"z": z})
    assert sum("decay" in name for name in fit.scales.index) == 2
