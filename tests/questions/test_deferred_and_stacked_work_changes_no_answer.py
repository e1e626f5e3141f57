"""Group effects are drawn when first read, and many models are stacked as one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from bayeslin.inference.posterior import thinning
from bayeslin.inference.posterior.projection import Projection
from bayeslin.numerics.distributions.transformed import Transformed

RNG = np.random.default_rng(6)
X, G, Z = RNG.uniform(2, 9, 600), np.arange(600) % 120, RNG.normal(size=(600, 8))
DATA = {"x": X, "g": G, "Z": Z, "y": RNG.normal(3 + 0.4 * X + RNG.normal(0, 2, 120)[G], 0.3)}


@pytest.mark.parametrize("noise", ["normal", "student"])
def test_effects_go_with_the_coefficients_that_were_drawn_before_them(noise):
    analysis = bl.fit("y ~ x + (1 | g)", DATA, noise=noise)._analysis
    posterior = analysis.posterior
    rows, slots = np.eye(posterior.size), posterior.members[0][0].conditional.slots.ravel()
    core = np.setdiff1d(np.arange(posterior.size), slots)
    (begun,) = analysis.shared_draws(posterior, rows[core])
    (whole,) = analysis.shared_draws(posterior, rows[slots[:1]])
    assert not begun.coefficients[:, slots].any()
    assert_allclose(whole.coefficients[:, core], begun.coefficients[:, core], rtol=1e-12)
    sums = rows[slots[:5]] + rows[core].sum(axis=0)  # an effect offsets the intercept's error
    means, variances = posterior.moments(sums)
    standard = (whole.coefficients @ sums.T - means) / np.sqrt(variances)
    assert_allclose(standard.mean(axis=0), 0, atol=0.05)
    assert_allclose(standard.std(axis=0), 1, atol=0.05)


def test_stacked_models_give_the_same_quantiles(monkeypatch):
    fit, new = bl.fit("y ~ x + maybe(Z)", DATA), {"x": X[:4], "Z": Z[:4]}
    assert len(thinning.compacted(fit._analysis.posterior).members) == 1
    found = fit.predict(new).interval(0.99), fit.curve(new).interval(0.99)
    monkeypatch.setattr(thinning, "_MANY_MODELS", np.inf)
    wanted = fit.predict(new).interval(0.99), fit.curve(new).interval(0.99)
    assert_allclose(found, wanted, rtol=1e-10)


def test_a_transformed_distribution_has_the_nodes_of_its_inner_one():
    posterior = bl.fit("y ~ poly(x, 0:3)", DATA)._analysis.posterior
    inner = Projection(posterior, np.ones((1, posterior.size)).__getitem__)
    assert Transformed.scaled(inner, np.array([2.0])).node_count == inner.node_count > 1
