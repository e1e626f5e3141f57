"""Smooths are close to mgcv's, and group effects to those of statsmodels' MixedLM."""

import json

import numpy as np
import pandas as pd
import pytest
from statsmodels.regression.mixed_linear_model import MixedLM

import bayeslin as bl
from support import assert_close


@pytest.mark.parametrize("size", [20, 40])
def test_the_motorcycle_curve_is_within_a_quarter_of_a_standard_error(reference_data, size):
    # gam(accel ~ s(times, bs = "ps", k = size, m = c(2, 2)), data = mcycle, method = "REML")
    runs = json.loads((reference_data / "oracles" / "mgcv_mcycle.json").read_text())["runs"]
    (run,) = (each for each in runs if (each["k"], each["method"]) == (size, "REML"))
    fit = bl.fit(f"accel ~ smooth(times, {size})", pd.read_csv(reference_data / "mcycle.csv"))
    curve = fit.curve({"times": run["grid"]})
    assert np.max(np.abs(curve.mean - run["fit"]) / run["se_fit"]) < 0.25
    assert_close(curve.sd, run["se_fit"], 0, 0.1)
    assert_close(fit.scales["edf"].iloc[0] + 1, run["edf_total"], 0, 0.05)
    assert_close(fit.noise_sd.mean[0], run["sigma"], 0, 0.02)


@pytest.mark.parametrize("slopes", [False, True])
def test_many_groups_give_the_estimates_of_mixedlm(slopes):
    rng, groups = np.random.default_rng(1), 120
    g = np.repeat(np.arange(groups), rng.integers(3, 12, groups))
    x = rng.normal(0.5, 1.5, len(g))
    y = 4 + 0.7 * x + rng.normal(0, 1.6, groups)[g] + rng.normal(0, 0.6, len(g))
    y += slopes * rng.normal(0, 0.5, groups)[g] * x
    data = pd.DataFrame({"x": x, "y": y, "g": g})
    extra = {"vc_formula": {"x": "0 + x"}} if slopes else {}
    peer = MixedLM.from_formula("y ~ x", data, re_formula="1", groups="g", **extra).fit()
    fit = bl.fit(f"y ~ x + (1 {'+ x' * slopes} || g)", data)

    fixed = fit.coefficients.loc[["Intercept", "x"]]
    assert np.max(np.abs(fixed["mean"] - peer.fe_params) / peer.bse_fe) < 0.05
    assert_close(fixed["sd"], peer.bse_fe, 0, 0.03)
    assert_close(fit.scales["mean"], np.sqrt([peer.cov_re.iloc[0, 0], *peer.vcomp]), 0, 0.02)
    assert_close(fit.noise_sd.mean[0], np.sqrt(peer.scale), 0, 0.01)
    theirs = np.array(list(peer.random_effects.values()))
    for name, expected in zip(fit.scales.index, theirs.T, strict=True):
        ours = fit.coefficients.loc[[f"{name}[{level}]" for level in range(groups)]]
        assert np.max(np.abs(ours["mean"] - expected) / ours["sd"]) < 0.05
