"""Answers about very many rows come from fewer nodes, and stay within 0.01 sd of the full ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from bayeslin.inference.checks import loo
from support import take

NAMES = "abcdefghij"


def table(n, seed, spread=1.0):
    rng = np.random.default_rng(seed)
    data = {name: rng.normal(0, spread, n) for name in NAMES} | {"site": rng.integers(9, size=n)}
    mean = np.sin(data["a"]) + 0.2 * data["b"] + 0.1 * data["c"] + np.cos(data["site"]) / 2
    return data | {"y": mean + 0.6 * rng.standard_t(5, n)}


NEW = table(20_000, 1, spread=1.3)
BOUNDS = {"bounds": {"d": (0, None), "e": (0, None)}}
MODELS = {
    "student": ("y ~ a + b", {"noise": "student"}),
    "smooths": ("y ~ smooth(a, 8) + smooth(b, 8)", {}),
    "subsets": (f"y ~ maybe({', '.join(NAMES)})", {}),
    "bounds": ("y ~ a + d + e", BOUNDS),
    "slopes": ("y ~ a + (1 + a | site)", {}),
    "scatter": ("y ~ poly(a, 0:3) + b", {"noise": "scatter", "sigma": 0.4}),
}


@pytest.mark.parametrize("question", ["predict", "curve"])
@pytest.mark.parametrize("name", MODELS)
def test_intervals(name, question):
    formula, options = MODELS[name]
    ask = getattr(bl.fit(formula, table(80, 0), **options), question)
    many = ask(NEW)
    order = np.argsort(many.sd)
    rows = np.concatenate([order[:30], order[::200], order[-30:]])
    few = ask(take(NEW, rows))
    assert_allclose((many.mean[rows] - few.mean) / few.sd, 0, atol=0.005)
    assert_allclose(many.sd[rows], few.sd, rtol=0.005)
    assert_allclose((np.array(many.interval())[:, rows] - few.interval()) / few.sd, 0, atol=0.01)


def test_loo(monkeypatch):
    monkeypatch.setattr("bayeslin.numerics.integration.cubature._MOST_NODES", 0)  # so, a grid
    fit = bl.fit("y ~ smooth(a, 8) + smooth(b, 8) + smooth(c, 8)", table(1200, 0))
    thinned = fit.loo()
    found = thinned.rows
    monkeypatch.setattr(loo, "_MANY", np.inf)
    assert not thinned.exact
    gaps = (found["log_density"] - fit.loo().rows["log_density"]).abs()
    assert 0 < gaps.max() < 0.005


def test_loo_from_few_draws_equals_that_from_all(monkeypatch):
    """One row is far out in x, and so needs them all."""
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=5999), 90)
    fit = bl.fit("y ~ x", {"x": x, "y": x + rng.standard_t(4, 6000)}, noise="student")
    few = fit.loo().rows
    monkeypatch.setattr("bayeslin.inference.checks.loo._SCREENED_ROWS", 10_000)
    gaps = (few["log_density"] - fit.loo().rows["log_density"]).abs()
    assert 0 < np.sqrt((gaps**2).mean()) < 0.002
    assert gaps.max() < 0.01
    assert gaps.iloc[-1] < 1e-12
