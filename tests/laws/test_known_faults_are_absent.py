"""Kinds of fault that users of other regression tools have reported, each on a small input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import bayeslin as bl
from support import (
    LINE,
    assert_close,
    assert_same_fit,
    assert_same_models,
    by_formula,
    kinds,
    readings,
    t_scale,
    take,
)

X, Y = LINE["x"], LINE["y"]
WEIGHTS = np.array([1, 1, 4, 4, 1, 9])


def log_bayes_factor_of_line(table, prior):
    logs = by_formula(bl.fit("y ~ poly(x, 0:1)", table, prior=prior), "log_bayes_factor")
    return logs["y ~ poly(x, 1)"] - logs["y ~ poly(x, 0)"]


def test_least_squares_and_bayes_factors_of_the_line():
    assert_close(bl.fit("y ~ x", LINE).coefficients["mean"], [1.0380952381, 1.99142857143])
    assert_close(log_bayes_factor_of_line(LINE, bl.ZellnerSiow()), 9.28238479869)
    assert_close(log_bayes_factor_of_line(LINE, bl.Zellner(g=6)), 3.86882534392)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1e6), (1, 1e-9), (1000, 1)])
def test_no_constant_has_hidden_units(x_unit, y_unit):
    plain = bl.fit("y ~ poly(x, 0:2)", LINE)
    scaled = bl.fit("y ~ poly(x, 0:2)", {"x": X * x_unit, "y": Y * y_unit})
    assert_same_models(scaled, plain)
    units = y_unit / x_unit ** np.arange(3)[:, None]
    assert_close(scaled.coefficients / units, plain.coefficients, plain.coefficients[["sd"]].values)


def test_a_large_offset_in_y_changes_only_the_intercept():
    # Adding 1e9 rounds y, so the fair comparison is with the rounded values moved back.
    far = bl.fit("y ~ poly(x, 0:2)", {"x": X, "y": Y + 1e9})
    near = bl.fit("y ~ poly(x, 0:2)", {"x": X, "y": Y + 1e9 - 1e9})
    assert_same_models(far, near)
    assert_close(far.coefficients["sd"], near.coefficients["sd"])
    assert_close(far.coefficients["mean"], near.coefficients["mean"] + [1e9, 0, 0])


def test_a_large_offset_in_x_keeps_the_trend():
    fit = bl.fit("y ~ x", {"x": 1.7e9 + 60 * X, "y": Y})
    assert_close(fit.coefficients.loc["x", "mean"], 0.0331904761905, tolerance=1e-11)


def test_no_rank_cut_off_deletes_real_terms():
    cubic = {"x": np.arange(400.0, 701, 50), "y": np.arange(-3.0, 4) ** 3}
    alone = bl.fit("y ~ poly(x, 3)", cubic)
    assert "exact" in kinds(alone)
    assert_close(alone.coefficients["mean"], [-1331, 7.26, -0.0132, 8e-6])
    rng = np.random.default_rng(0)
    for order in [np.arange(7), *(rng.permutation(7) for _ in range(40))]:
        fit = bl.fit("y ~ poly(x, 0:5)", take(cubic, order))
        assert by_formula(fit)["y ~ poly(x, 3)"] == 1
        assert "exact" in kinds(fit)


def test_the_intercept_is_not_taken_as_known():
    predicted = bl.fit("y ~ x", LINE).predict({"x": [2.5]})
    expected = stats.t(4, Y.mean(), 0.176698110409)
    assert_close(predicted.sd, [expected.std()])
    assert_close(np.ravel(predicted.interval()), expected.interval(0.95))


def test_unobserved_directions_keep_their_prior_variance():
    table = {"X": np.array([[1.0, 0, 0], [0, 2, 0]]), "y": [0.3, -1.2]}
    fit = bl.fit("y ~ 0 + X", table, sigma=1, prior=bl.Normal(sd=1))
    assert_close(fit.covariance, np.diag([0.5, 0.2, 1]), scale=1)


def test_no_term_is_missing_from_the_evidence():
    fit = bl.fit("y ~ 0 + x", {"x": [1, 2, 3], "y": [1, 3, 2]}, sigma=1, prior=bl.Normal(sd=1))
    assert_close(fit.log_evidence, -5.47750736683, tolerance=1e-11)


def test_variance_and_sd_are_not_confused():
    fit = bl.fit("y ~ 0 + x", {"x": [1], "y": [2]}, sigma=0.5, prior=bl.Normal(sd=1))
    predicted = fit.predict({"x": [3]})
    assert_close([predicted.mean, predicted.sd], [[4.8], [1.43178210633]])


@pytest.mark.parametrize(
    ("keyword", "df", "scale"), [("weights", 4, 0.041327160489), ("counts", 18, 0.019481810286)]
)
def test_weights_and_counts_mean_different_things(keyword, df, scale):
    fit = bl.fit("y ~ x", LINE, **{keyword: WEIGHTS})
    slope = fit.coefficients.loc["x"]
    assert_close([slope["mean"], t_scale(slope["sd"], df)], [1.98265306122, scale])
    assert fit.rows_used == 6


@pytest.mark.parametrize("keyword", ["weights", "counts"])
def test_zero_deletes_a_row_and_a_negative_is_refused(keyword):
    kept = np.arange(6) != 2
    zeroed = bl.fit("y ~ poly(x, 0:1)", LINE, **{keyword: WEIGHTS * kept})
    deleted = bl.fit("y ~ poly(x, 0:1)", take(LINE, kept), **{keyword: WEIGHTS[kept]})
    assert_same_fit(zeroed, deleted)
    assert zeroed.rows_used == 5
    with pytest.raises(bl.InputError, match=keyword[:-1]):
        bl.fit("y ~ x", LINE, **{keyword: np.where(kept, WEIGHTS, -1)})


def test_error_bars_are_absolute():
    narrow, wide = (bl.fit("y ~ x", LINE, sigma=k / np.sqrt(WEIGHTS)) for k in (0.2, 2))
    assert_close(wide.coefficients["sd"], 10 * narrow.coefficients["sd"])


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ poly(x, 0:2)"])
@pytest.mark.parametrize("constant", [7, 7e-9])
def test_no_error_bar_is_invented(formula, constant):
    fit = bl.fit(formula, {"x": X, "y": np.full(6, constant)})
    assert "exact" in kinds(fit)
    intercept = fit.coefficients.loc["Intercept"] / constant
    assert_close(intercept, [1, 0, 1, 1], scale=1, tolerance=1e-14)
    assert_close(np.ravel(fit.predict({"x": [9]}).interval()), [constant] * 2, tolerance=1e-14)


@pytest.mark.parametrize(
    ("n", "r_squared", "expected"), [(20_000, 0.999, 69062.0137717), (50, 0, -2.20088954554)]
)
def test_bayes_factors_hold_at_the_extremes(n, r_squared, expected):
    columns = np.column_stack([np.ones(n), np.random.default_rng(0).normal(size=(n, 2))])
    _, x, noise = np.linalg.qr(columns)[0].T
    table = {"x": x, "y": np.sqrt(r_squared) * x + np.sqrt(1 - r_squared) * noise}
    assert_close(log_bayes_factor_of_line(table, bl.ZellnerSiow()), expected, tolerance=1e-10)


def test_candidates_are_scored_on_the_same_rows():
    table, formulas = LINE | {"z": np.array([3, 1, np.nan, 1, 5, 9])}, ["y ~ x", "y ~ x + z"]
    fit, complete = bl.fit(formulas, table), bl.fit(formulas, take(table, np.arange(6) != 2))
    assert_same_fit(fit, complete)
    assert_same_fit(fit.best, complete.best)
    assert fit.rows_used == fit.best.rows_used == 5
    (note,) = (note for note in fit.notes if note.kind == "missing")
    assert "z" in note.text


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ poly(x, 0:2)"])
def test_no_row_vanishes_from_predictions(formula):
    fit = bl.fit(formula, LINE)
    gappy, whole = fit.predict({"x": [1, np.nan, 4]}), fit.predict({"x": [1, 4]})
    assert gappy.to_frame().iloc[1].isna().all()
    assert_close(gappy.to_frame().iloc[[0, 2]], whole.to_frame())


def test_the_basis_is_not_rebuilt_on_new_rows():
    fit = bl.fit("y ~ poly(x, 2)", LINE)
    assert_close(fit.predict({"x": [2]}).mean[0], 4.99714285714)
    assert_close(fit.predict({"x": [2, 3, 10]}).mean[0], 4.99714285714)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
def test_integer_powers_do_not_wrap(dtype):
    years, y = np.arange(2000, 2014), readings()["y"]
    integers = bl.fit("y ~ poly(x, 6)", {"x": years.astype(dtype), "y": y})
    floats = bl.fit("y ~ poly(x, 6)", {"x": years.astype(float), "y": y})
    assert_array_equal(integers.coefficients, floats.coefficients)
    assert_array_equal(integers.curve({"x": years}).mean, floats.curve({"x": 1.0 * years}).mean)


def test_float32_does_not_spread():
    x = (X / 7).astype(np.float32)
    single = bl.fit("y ~ poly(x, 2)", {"x": x, "y": Y + 1e9})
    double = bl.fit("y ~ poly(x, 2)", {"x": x.astype(float), "y": Y + 1e9})
    assert_array_equal(single.coefficients, double.coefficients)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ poly(x, 1)"])
def test_coefficients_are_in_the_users_coordinates(formula):
    fit = bl.fit(formula, {"x": [10, 20, 30, 40], "y": [35, 65, 95, 125]})
    assert_close(fit.coefficients.loc[["Intercept", "x"], "mean"], [5, 3], tolerance=1e-12)


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(readings())
    fit = bl.fit("y ~ x + z", frame)
    assert_array_equal(fit.predict(frame[["z", "x"]]).mean, fit.predict(frame[["x", "z"]]).mean)
