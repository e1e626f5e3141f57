"""Bishop's ten points, as analysed in Bontekoe, "How-to: Bayes with Mathematica"."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from support import BISHOP, assert_close, assert_same_fit, by_formula

LOG_LIKELIHOODS = [-18.11, -9.02, -8.84, 0.91, 0.91, 0.95, 1.02, 1.06, 1.28, 2.85]
LOG_EVIDENCES = [
    -23.465658, -18.582204, -21.347742, -14.394247, -14.794172,
    -15.618816, -16.296736, -16.850578, -17.339102, -17.784926,
]  # fmt: skip


def fit_degree(degree, prior):
    return bl.fit(f"t ~ poly(x, {degree})", BISHOP, sigma=0.3, prior=prior)


@pytest.fixture(scope="module")
def fit():
    return fit_degree("0:9", bl.Normal(sd=20))


@pytest.fixture(scope="module")
def published(reference_data):
    return json.loads((reference_data / "oracles/bishop_mpmath.json").read_text())


def test_likelihoods_and_evidences_to_the_printed_digits(fit):
    assert_allclose(by_formula(fit, "log_likelihood"), LOG_LIKELIHOODS, rtol=0, atol=0.005)
    assert_allclose(by_formula(fit, "log_evidence"), LOG_EVIDENCES, rtol=0, atol=5e-7)


def test_the_cubic_wins(fit):
    assert fit.models["formula"].iloc[0] == "t ~ poly(x, 3)"
    assert fit.models["probability"].iloc[0] == pytest.approx(0.4345, abs=5e-5)
    assert_same_fit(fit.best, fit_degree(3, bl.Normal(sd=20)))


@pytest.mark.parametrize("degree", range(8))
def test_table_1_weights_to_the_printed_digits(degree, published):
    printed = np.array(published["bontekoe_table1"]["weights"][degree], float)
    assert_allclose(fit_degree(degree, bl.Flat()).coefficients["mean"], printed, rtol=0, atol=0.005)


@pytest.mark.parametrize("degree", range(10))
def test_every_degree_against_80_digits(degree, fit, published):
    expected = published["variants"]["x_6_decimals"][degree]
    posterior = fit_degree(degree, bl.Normal(sd=20))
    assert_close(fit_degree(degree, bl.Flat()).coefficients["mean"], expected["w_ml"])
    assert_close(posterior.coefficients["mean"], expected["posterior_mean"])
    assert_close(posterior.coefficients["sd"], expected["posterior_sd"])
    assert_close(posterior.log_evidence, expected["log_evidence"])
    assert_close(by_formula(fit).iloc[degree], expected["posterior_probability"])
