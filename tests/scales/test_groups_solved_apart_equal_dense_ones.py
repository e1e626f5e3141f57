"""Effects solved group by group equal the same effects solved as dense columns, under any noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from bayeslin.design.spec import ModelSpec
from support import mean_tolerance, take

RNG = np.random.default_rng(4)
G, X = np.arange(120) % 15, RNG.normal(size=120)
Y = 1 + X + RNG.normal(size=15)[G] + 0.5 * RNG.normal(size=15)[G] * X + RNG.standard_t(4, 120)
DATA = {"g": G, "x": X, "z": RNG.normal(size=120), "y": Y, "error": RNG.uniform(0.5, 1, 120)}


@pytest.mark.parametrize("formula", ["y ~ x + z + (1 | g)", "y ~ x + z + (1 + x | g)"])
@pytest.mark.parametrize(
    "options",
    [
        {"noise": "student"},
        {"noise": "scatter", "sigma": "error"},
        {"bounds": {"z": (0, None)}},
        {"bounds": {"z": (0, None), "x": (None, 1)}},
    ],
    ids=str,
)
def test_coefficients_scales_and_predictions(formula, options, monkeypatch):
    def answers():
        fit = bl.fit(formula, DATA, **options)
        tables = fit.coefficients, fit.scales, fit.predict(take(DATA, slice(4))).to_frame()
        return fit, np.vstack([table[["mean", "sd"]] for table in tables])

    blocked, found = answers()
    monkeypatch.setattr(ModelSpec, "keeps_apart", lambda *_: False)
    dense, expected = answers()
    assert blocked._analysis.problem.groups is not None
    assert dense._analysis.problem.groups is None
    tolerance = mean_tolerance(blocked, dense) + 1e-6
    assert_allclose((found - expected) / expected[:, 1:], 0, atol=tolerance)
