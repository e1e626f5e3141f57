"""Bishop's ten points, as analysed in Bontekoe, "How-to: Bayes with Mathematica"."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
import oracle
from bontekoe import LOG_EVIDENCES, LOG_LIKELIHOODS, WEIGHTS
from support import BISHOP, assert_close, assert_same_fit, by_formula


def fit_degree(degree, prior):
    return bl.fit(f"t ~ poly(x, {degree})", BISHOP, sigma=0.3, prior=prior)


@pytest.fixture(scope="module")
def fit():
    return fit_degree("0:9", bl.Normal(sd=20))


def test_likelihoods_and_evidences_to_the_printed_digits(fit):
    assert_allclose(by_formula(fit, "log_likelihood"), LOG_LIKELIHOODS, rtol=0, atol=0.005)
    assert_allclose(by_formula(fit, "log_evidence"), LOG_EVIDENCES, rtol=0, atol=5e-7)


def test_the_cubic_wins(fit):
    assert fit.models["formula"].iloc[0] == "t ~ poly(x, 3)"
    assert fit.models["probability"].iloc[0] == pytest.approx(0.4345, abs=5e-5)
    assert_same_fit(fit.best, fit_degree(3, bl.Normal(sd=20)))


@pytest.mark.parametrize("degree", range(8))
def test_table_1_weights_to_the_printed_digits(degree):
    found = fit_degree(degree, bl.Flat()).coefficients["mean"]
    assert_allclose(found, WEIGHTS[degree], rtol=0, atol=0.005)


@pytest.mark.parametrize("degree", range(10))
def test_every_degree_against_mpmath(degree):
    problem, names = oracle.Problem(BISHOP, response="t", sigma=0.3), oracle.powers(degree)
    proper = oracle.normal(problem, names, np.zeros(degree + 1), 400 * np.eye(degree + 1))
    for prior, exact in (bl.Flat(), oracle.flat(problem, names)), (bl.Normal(sd=20), proper):
        expected = np.array(oracle.Posterior(problem, {"": exact}).coefficients(), float)
        assert_close(fit_degree(degree, prior).coefficients[["mean", "sd"]], expected[:, :2])
    assert_close(fit_degree(degree, bl.Normal(sd=20)).log_evidence, proper.log_marginal)


def test_the_probabilities_follow_from_the_evidences(fit):
    odds = np.exp(by_formula(fit, "log_evidence"))
    assert_close(by_formula(fit), odds / odds.sum())
