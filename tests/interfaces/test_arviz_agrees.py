"""ArviZ accepts the DataTree, and its summary and leave-one-out agree with the exact ones."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from support import readings

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # it announces its next version on import
    az = pytest.importorskip("arviz")

DATA = readings(n=80) | {"g": np.resize(list("abcde"), 80)}
COVARIANCE = 0.7 * 0.4 ** np.abs(np.subtract.outer(np.arange(80), np.arange(80)))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 1:3)", {}),
        ("y ~ poly(x, 2) + maybe(z, error)", {}),
        ("I(y/2) ~ poly(x, 2) + I(z/weight)", {"weights": "error", "counts": "count"}),
        ("y ~ poly(x, 2)", {"sigma": "error", "noise": "scatter"}),
        ("y ~ poly(x, 2)", {"sigma": COVARIANCE}),
        ("y ~ poly(x, 2)", {"noise": "student"}),
        ("y ~ x", {"noise": "ar1"}),
        ("y ~ poly(x, 2) + (1 | g)", {}),
    ],
)
def test_summary_and_loo(formula, options):
    fit = bl.fit(formula, DATA, **options)
    tree, exact = fit.to_arviz(), fit.coefficients
    noise_sd = tree["posterior"]["noise_sd"].mean()
    if az.__version__.startswith("0."):
        tree = az.from_datatree(tree)
    summary = az.summary(tree, var_names="coefficients", kind="stats", round_to="none")
    assert np.all(np.abs(summary["mean"].to_numpy() - exact["mean"]) < 0.1 * exact["sd"])
    assert_allclose(noise_sd, fit.noise_sd.mean[0], rtol=0.02)
    loo = az.loo(tree)
    estimate = loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo
    assert estimate == pytest.approx(fit.loo().log_density, abs=0.4)


def test_a_loaded_fit_needs_data_for_more_than_the_posterior(tmp_path):
    bl.fit("y ~ x", DATA).save(tmp_path / "fit.json")
    fit = bl.load(tmp_path / "fit.json")
    assert set(fit.to_arviz(5).children) == {"posterior"}
    tree = fit.to_arviz(5, seed=3, data=DATA)
    assert tree["log_likelihood"]["y"].shape == (4, 5, 80)
    assert_allclose(tree["observed_data"]["y"], DATA["y"])
    assert tree.equals(fit.to_arviz(5, seed=3, data=DATA))
