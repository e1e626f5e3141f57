"""Updating, units, gaps, seeds and refusals under the noise models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import bayeslin as bl
import dense_noise as dense
from support import assert_same_fit, take

DATA = dense.series(n=16)
COVARIANCE = dense.covariance_of(DATA)
RANGE = "y ~ poly(x, 0:2)"
EARLY, LATE = take(DATA, slice(9)), take(DATA, slice(9, None))


@pytest.mark.parametrize(
    "options",
    [
        {"noise": "ar1"},
        {"noise": "ar1", "sigma": "error"},
        {"noise": "ar1", "weights": "error"},
        {"noise": "scatter", "sigma": "error"},
    ],
    ids=str,
)
def test_update_equals_one_fit(options):
    updated = (
        bl.fit(RANGE, EARLY, **options).update(take(LATE, [0])).update(take(LATE, slice(1, 7)))
    )
    whole, new = bl.fit(RANGE, DATA, **options), {"x": [3.0], "error": [0.3]}
    assert_same_fit(updated, whole)
    assert_allclose(updated.predict(new).interval(), whole.predict(new).interval(), rtol=1e-7)


def test_update_with_a_covariance_equals_one_fit_with_both_blocks():
    first, second = COVARIANCE[:9, :9], COVARIANCE[9:, 9:]
    updated = bl.fit(RANGE, EARLY, sigma=first).update(LATE, sigma=second)
    whole = bl.fit(RANGE, DATA, sigma=block_diag(first, second))
    assert_same_fit(updated, whole)
    assert updated.loo().log_density == pytest.approx(whole.loo().log_density)


def test_a_diagonal_covariance_equals_error_bars():
    diagonal = bl.fit(RANGE, DATA, sigma=np.diag(DATA["error"] ** 2))
    assert_same_fit(diagonal, bl.fit(RANGE, DATA, sigma="error"))


def test_a_gap_is_closed_up():
    kept = np.arange(16) != 5
    gapped, rest = DATA | {"y": np.where(kept, DATA["y"], np.nan)}, take(DATA, kept)
    assert_same_fit(bl.fit(RANGE, gapped, noise="ar1"), bl.fit(RANGE, rest, noise="ar1"))
    smaller = COVARIANCE[np.ix_(kept, kept)]
    assert_same_fit(bl.fit(RANGE, gapped, sigma=COVARIANCE), bl.fit(RANGE, rest, sigma=smaller))


@pytest.mark.parametrize(("noise", "row"), [("ar1", "correlation"), ("scatter", "scatter")])
def test_units_change_nothing(noise, row):
    scaled = {"x": 1e3 * DATA["x"] + 5e4, "y": 1e-6 * DATA["y"], "error": 1e-6 * DATA["error"]}
    plain, other = (bl.fit(RANGE, each, sigma="error", noise=noise) for each in (DATA, scaled))
    assert_allclose(other.models["probability"], plain.models["probability"], atol=1e-6)
    unit = 1e-6 if noise == "scatter" else 1
    assert_allclose(other.scales.loc[row, "lower"], unit * plain.scales.loc[row, "lower"], 1e-4)


def test_student_noise_is_seeded_and_reports_its_error():
    first, again, other = (bl.fit("y ~ x", DATA, noise="student", seed=seed) for seed in (0, 0, 1))
    assert first.coefficients.equals(again.coefficients)
    assert not first.coefficients.equals(other.coefficients)
    assert "error" in str(first)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"noise": "cauchy"}, "cauchy"),
        ({"noise": "scatter"}, "scatter.*sigma"),
        ({"noise": ["normal", "scatter"]}, "scatter.*sigma"),
        ({"noise": "ar1", "sigma": COVARIANCE}, "ar1"),
        ({"noise": "student", "sigma": COVARIANCE}, "student"),
        ({"noise": "ar1", "counts": np.full(16, 2)}, "counts"),
        ({"sigma": COVARIANCE[:5, :5]}, "sigma"),
        ({"sigma": np.triu(COVARIANCE)}, "symmetric"),
        ({"sigma": np.ones((16, 16))}, "positive definite"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(options, words):
    with pytest.raises(ValueError, match=words):
        bl.fit("y ~ x", DATA, **options)


def test_bad_questions_are_refused():
    fit = bl.fit(RANGE, DATA)
    with pytest.raises(ValueError, match="ar1"):
        fit.predict({"x": [3]}, ahead=[1])
    for scales in ([0, 1], "wide", []):
        with pytest.raises(ValueError, match="positive multiples"):
            fit.sensitivity(scales)
    with pytest.raises(ValueError, match="df"):
        bl.Student(0)


@pytest.mark.parametrize("seed", range(3))
def test_maybe_gives_the_smallest_subset_that_fits_exactly(seed):
    a, b, c, d = np.random.default_rng(seed).normal(2, 3, (4, 12))
    data = {"a": a, "b": b, "c": c, "d": d, "y": 1.5 + 2 * a - 0.3 * c}
    fit = bl.fit("y ~ maybe(a, b, c, d)", data)
    assert fit.models["probability"][0] == 1
    assert_allclose(fit.inclusion[["a", "b", "c", "d"]], [1, 0, 1, 0])
