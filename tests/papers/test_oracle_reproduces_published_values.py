"""The oracle judges bayeslin, so it is itself checked against outside numbers."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import oracle
from oracle import mp
from support import BISHOP, LINE, assert_close, readings, t_scale

NAMES = oracle.powers(1)


@pytest.mark.parametrize(
    ("grid", "expected"),
    [(oracle.zellner_siow(6), 9.28238479869), (oracle.zellner(6), 3.86882534392)],
)
def test_bayes_factors(grid, expected):
    line = oracle.g_prior(oracle.Problem(LINE), NAMES, ["Intercept"], grid)
    assert_close(line.log_marginal, expected, tolerance=1e-11)


@pytest.mark.parametrize(
    ("keyword", "df", "scale"), [("weights", 4, 0.041327160489), ("counts", 18, 0.019481810286)]
)
def test_weights_and_counts(keyword, df, scale):
    problem = oracle.Problem(LINE, **{keyword: [1, 1, 4, 4, 1, 9]})
    mean, sd, _, _ = oracle.Posterior(problem, {"": oracle.flat(problem, NAMES)}).coefficients()[1]
    assert_close([mean, t_scale(sd, df)], [1.98265306122, scale], tolerance=1e-10)


def test_bishop(reference_data):
    published = json.loads((reference_data / "oracles/bishop_mpmath.json").read_text())
    problem = oracle.Problem(BISHOP, response="t", sigma=0.3)
    for row in published["variants"]["x_6_decimals"]:
        names = oracle.powers(row["degree"])
        fit = oracle.normal(problem, names, np.zeros(len(names)), 400 * np.eye(len(names)))
        assert_close(fit.log_marginal, row["log_evidence"], tolerance=1e-12)
        assert_close(fit.components[0].mean, row["posterior_mean"], tolerance=1e-12)
        assert_close(problem.log_likelihood(names), row["log_likelihood"], tolerance=1e-12)


def test_model_averaging_on_hald(reference_data):
    runs = json.loads((reference_data / "oracles/independent_hald.json").read_text())["runs"]
    run = next(run for run in runs if (run["prior"], run["model_prior"]) == ("hyper-g", "uniform"))
    problem = oracle.Problem(dict(pd.read_csv(reference_data / "hald.csv")))
    terms, grid = ["x1", "x2", "x3", "x4"], oracle.hyper_g(3)
    fits = {
        subset: oracle.g_prior(problem, ["Intercept", *subset], ["Intercept"], grid)
        for size in range(5)
        for subset in itertools.combinations(terms, size)
    }
    expected = [[run["bma_mean"][term], run["bma_sd"][term]] for term in terms]
    assert_close(oracle.Posterior(problem, fits).coefficients()[1:, :2], expected, tolerance=1e-10)


def test_the_grid_over_the_noise_level_gives_the_closed_form_under_a_vague_prior():
    problem = oracle.Problem(readings())
    vague = oracle.Posterior(problem, {"": oracle.normal(problem, NAMES, [0, 0], 1e20 * np.eye(2))})
    flat = oracle.Posterior(problem, {"": oracle.flat(problem, NAMES)})
    assert_close(vague.coefficients(), flat.coefficients(), tolerance=1e-10)
    assert_close(vague.noise_sd(), flat.noise_sd(), tolerance=1e-10)


def test_known_noise_g_prior_is_a_normal_prior():
    problem = oracle.Problem(readings(), sigma="error")
    design = problem.design(NAMES)
    cov = 7 * oracle.invert(design.T @ design)[0]
    expected = oracle.normal(problem, NAMES, [0, 0], cov)
    actual = oracle.g_prior(problem, NAMES, [], oracle.zellner(7))
    log_marginal = actual.log_marginal + problem.log_likelihood([])
    assert_close(log_marginal, expected.log_marginal, tolerance=1e-12)
    assert_close(actual.components[0].shape, expected.components[0].shape, tolerance=1e-12)


def test_double_precision_quantiles_hold_in_mpmath():
    problem = oracle.Problem(LINE)
    fit = oracle.g_prior(problem, NAMES, ["Intercept"], oracle.zellner_siow(6))
    lower = oracle.Posterior(problem, {"": fit}).coefficients()[1, 2]
    mass = 0
    for part in fit.components:
        z = (lower - part.mean[1]) / mp.sqrt(part.shape[1, 1])
        tail = mp.betainc(part.df / 2, 0.5, 0, part.df / (part.df + z**2), regularized=True) / 2
        mass += mp.exp(part.log_weight) * (tail if z < 0 else 1 - tail)
    assert_close(mass, 0.025, tolerance=1e-10)
