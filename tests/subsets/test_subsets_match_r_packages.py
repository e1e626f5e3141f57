"""Averages over subsets agree with R's BAS, BayesFactor and BMS on public data."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from brute_force import held_terms
from support import assert_close


def answers(folder, name):
    return json.loads((folder / "oracles" / f"{name}.json").read_text())


def assert_same_bayes_factors(fit, models):
    """The packages compare with the intercept alone, so compare differences from the first."""
    ours = dict(zip(held_terms(fit), fit.models["log_bayes_factor"], strict=True))
    actual = np.array([ours[frozenset(model["terms"])] for model in models])
    expected = np.array([model["log_bf_vs_null"] for model in models])
    assert_allclose(actual - actual[0], expected - expected[0], rtol=0, atol=1e-6)


@pytest.mark.parametrize("model_prior", ["uniform", "beta-binomial"])
@pytest.mark.parametrize("prior", ["g-prior", "hyper-g", "JZS"])
@pytest.mark.parametrize("name", ["hald", "uscrime"])
def test_bas(name, prior, model_prior, reference_data):
    data = pd.read_csv(reference_data / f"{name}.csv")
    if name == "uscrime":
        data = np.log(data.drop(columns="So")).assign(So=data["So"])
    priors = {"g-prior": bl.Zellner(len(data)), "hyper-g": bl.HyperG(), "JZS": bl.ZellnerSiow()}
    fit = bl.fit("y ~ maybe(.)", data, prior=priors[prior], model_prior=model_prior)
    # BAS's own sds are approximate, so the moments come from direct quadrature.
    bas, quadrature = (
        next(
            run
            for run in answers(reference_data, f"{source}_{name}")["runs"]
            if run["prior"] == prior and run["model_prior"].startswith(model_prior)
        )
        for source in ("bas", "independent")
    )

    assert fit.inclusion.to_dict() == pytest.approx(bas["inclusion_probability"], abs=1e-6)
    assert held_terms(fit)[:5] == [frozenset(model["terms"]) for model in bas["top5"]]
    assert_same_bayes_factors(fit, bas.get("all_models", bas["top5"]))
    leading = [model["posterior_probability"] for model in bas["top5"]]
    assert_close(fit.models["probability"][:5], leading, tolerance=1e-6)
    mean, sd = pd.Series(quadrature["bma_mean"]), pd.Series(quadrature["bma_sd"])
    assert_close(fit.coefficients["mean"][mean.index], mean, sd.to_numpy(), 1e-6)
    assert_close(fit.coefficients["sd"][sd.index], sd, tolerance=1e-6)
    assert len(fit.models) == min(1000, 2 ** len(mean))


@pytest.mark.parametrize("index", [0, 1])
def test_bayesfactor(index, reference_data):
    run = answers(reference_data, "bayesfactor_attitude")["runs"][index]
    data = pd.read_csv(reference_data / "attitude.csv")
    fit = bl.fit("rating ~ maybe(.)", data, prior=bl.ZellnerSiow(scale=run["rscale"]))
    assert len(fit.models) == len(run["models"]) + 1 == 64
    assert_same_bayes_factors(fit, [{"terms": [], "log_bf_vs_null": 0}, *run["models"]])


def test_bms(reference_data):
    bms = answers(reference_data, "bms_fls")
    data = pd.read_csv(reference_data / "fls_growth.csv").drop(columns="country")
    fit = bl.fit("y ~ maybe(.)", data, prior=bl.Zellner(g=1681), model_prior="uniform")
    assert fit.inclusion.to_dict() == pytest.approx(bms["inclusion_probability_pooled"], abs=0.015)
    assert 0 < fit.inclusion_error.max() < 0.015
    assert_same_bayes_factors(fit, bms["chains"][0]["top5"])
