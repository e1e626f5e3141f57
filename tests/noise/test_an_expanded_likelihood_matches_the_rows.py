"""Under power noise a long table's likelihood is expanded about its peak, where that holds."""

from dataclasses import replace

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.inference.checks import residuals
from bayeslin.inference.conditionals import expansion, reweighted
from bayeslin.inference.posterior.predictive import PredictiveNoise, error_variances

RNG = np.random.default_rng(5)
X, WEIGHTS = RNG.uniform(0, 10, 1500), RNG.uniform(0.3, 3, 1500)
MEANS = 4 * X - 7  # it passes through zero, where rows are summed as they are
ERRORS = np.hypot(0.6, 0.1 * MEANS) / np.sqrt(WEIGHTS) * RNG.normal(size=1500)
DATA = {"x": X, "w": WEIGHTS, "y": MEANS + ERRORS}


def moments():
    table = bl.fit("y ~ poly(x, 2)", DATA, weights="w", noise="power").coefficients
    return np.array([table["mean"], table["sd"]])


def test_it_is_near_the_sum_over_the_rows(monkeypatch):
    misses, at = [], expansion.Expansion.at

    def compared(self, theta, coefficients):
        assert 0 < len(self.unsteady) < 500
        found = at(self, theta, coefficients)
        misses.extend(found - self.likelihood.at(theta, coefficients))
        return found

    monkeypatch.setattr(expansion.Expansion, "at", compared)
    moments()
    assert np.quantile(np.abs(misses), 0.9) < 1e-3


def test_one_that_misses_is_not_used(monkeypatch):
    def wrong(surrogate):
        found = expansion.expansion_about(surrogate)
        return replace(found, centre=1.01 * found.centre)

    monkeypatch.setattr(reweighted, "expansion_about", lambda surrogate: None)
    wanted = moments()
    monkeypatch.setattr(reweighted, "expansion_about", wrong)
    assert moments() == pytest.approx(wanted, rel=1e-9)


def test_the_checks_need_few_nodes_for_each_rows_variance(monkeypatch):
    seen, thinned = [], residuals._thinned_for_noise

    def recorded(posterior, rows):
        seen.extend([posterior, thinned(posterior, rows), rows])
        return seen[1]

    rng = np.random.default_rng(6)
    x = rng.uniform(1, 10, 20_000)
    data = {"x": x, "y": rng.normal(3 * x, np.hypot(1, 0.3 * x))}
    monkeypatch.setattr(residuals, "_thinned_for_noise", recorded)
    bl.fit("y ~ x", data, noise="power").check()
    whole, few, rows = seen[:3]
    assert few.node_count < whole.node_count
    noise = PredictiveNoise(rows.covariates.taken(slice(500)))
    found, wanted = (error_variances(each, rows.all_rows[:500], noise) for each in (few, whole))
    assert found == pytest.approx(wanted, rel=0.01)
