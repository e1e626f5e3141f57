"""`invert` is the posterior of x under a flat prior that reaches well beyond the standards."""

import numpy as np
import pytest
from scipy.integrate import cumulative_simpson

import bayeslin as bl
from support import assert_close, kinds, readings

X = np.linspace(0.5, 9.5, 15)


def standards(curve, seed=0):
    return {"x": X, "y": curve(X) + np.random.default_rng(seed).normal(0, 0.3, len(X))}


def bent(x):
    return 2 + 3 * x - 0.08 * x**2


@pytest.mark.parametrize(
    ("formula", "options", "asked"),
    [
        ("y ~ x", {}, {}),
        ("y ~ poly(x, 0:4)", {}, {}),
        ("y ~ spline(x, 4)", {"sigma": 0.6}, {"sigma": 0.2}),
        ("y ~ poly(x, 2)", {"weights": "weight"}, {"weights": 40}),
    ],
)
def test_the_posterior_is_the_normalised_predictive_density(formula, options, asked):
    data = readings()
    fit = bl.fit(formula, data, **options)
    x = np.linspace(data["x"].min(), data["x"].max(), 2001)
    density = np.exp(fit.predict({"x": x}, **asked).logpdf(4.0))
    cdf = cumulative_simpson(density, x=x, initial=0)
    mean = cumulative_simpson(x * density, x=x)[-1] / cdf[-1]
    sd = np.sqrt(cumulative_simpson((x - mean) ** 2 * density, x=x)[-1] / cdf[-1])
    estimate = fit.invert(4.0, range=x[[0, -1]], **asked)
    assert_close([estimate.mean[0], estimate.sd[0]], [mean, sd], scale=sd, tolerance=1e-3)
    ends = np.ravel(estimate.interval())
    assert_close(np.interp(ends, x, cdf / cdf[-1]), [0.025, 0.975], scale=1, tolerance=1e-4)


def test_95_percent_intervals_cover():
    rng, covered = np.random.default_rng(0), []
    for seed in range(200):
        truth = rng.uniform(X[0], X[-1], 5)
        fit = bl.fit("y ~ poly(x, 1:3)", standards(bent, seed + 1))
        lower, upper = fit.invert(bent(truth) + rng.normal(0, 0.3, 5)).interval()
        covered.append((lower < truth) & (truth < upper))
    assert 0.93 <= np.mean(covered) <= 0.97


def test_both_modes_stay_when_the_curve_turns():
    estimate = bl.fit("y ~ poly(x, 2)", standards(lambda x: (x - 5) ** 2)).invert(9)
    assert kinds(estimate) == ["several-modes"]
    assert np.ravel([estimate.quantile(0.25), estimate.quantile(0.75)]) == pytest.approx(
        [2, 8], abs=0.1
    )
    assert np.mean(estimate.draw(2000, seed=0) < 5) == pytest.approx(0.5, abs=0.05)


def test_readings_beyond_the_curve_are_flagged():
    fit = bl.fit("y ~ poly(x, 2)", standards(bent))
    assert not fit.invert(12).notes
    estimate = fit.invert([-20, 12, 60])
    assert estimate.outside.tolist() == [True, False, True]
    assert "outside" in kinds(estimate)
    lower, upper = estimate.interval()
    assert -7.5 < lower[0] < -6.28 < upper[0] < -5  # where the true curve is -20
    assert upper[2] == np.inf  # which it never reaches


def test_a_precise_calibration_is_resolved():
    estimate = bl.fit("y ~ x", {"x": X, "y": 1 + 2 * X}, sigma=1e-7).invert(11)
    sd = 1e-7 / 2 * np.sqrt(1 + 1 / 15)
    assert_close([estimate.mean[0] - 5, estimate.sd[0]], [0, sd], scale=sd, tolerance=1e-3)


def test_readings_are_on_the_scale_of_the_left_side_with_other_predictors_held():
    z = np.cos(X)
    fit = bl.fit("log(y) ~ x + z", {"x": X, "z": z, "y": np.exp(0.4 * X + 2 * z)}, sigma=0.01)
    assert fit.invert(0.4 * 3 + 1, scale="model", x="x", at={"z": 0.5}).mean == pytest.approx(
        [3], abs=1e-3
    )
    with pytest.raises(bl.InputError):
        fit.invert(2.2, scale="model")


def test_a_blank_may_come_out_below_zero_and_a_far_reading_has_no_end():
    fit = bl.fit("y ~ x", standards(lambda x: 2 * x))
    estimate = fit.invert([1, 200, -200])
    lower, upper = estimate.interval()
    assert lower[0] < X[0] < upper[0]
    assert (lower[1], upper[1]) == (pytest.approx(2 * X[-1] - X[0]), np.inf)
    assert (lower[2], upper[2]) == (-np.inf, pytest.approx(2 * X[0] - X[-1]))
    assert np.isnan(estimate.mean).tolist() == [False, True, True]
    assert "unbounded" in kinds(estimate)
    assert fit.invert(-0.3, range=(0, None)).interval()[0] >= 0


def test_a_curve_that_may_be_flat_bounds_nothing():
    ends = bl.fit("y ~ x", standards(lambda x: 0 * x + 5)).invert(5).interval()
    assert np.ravel(ends).tolist() == [-np.inf, np.inf]


def test_the_prior_stops_where_the_curve_ends_or_turns():
    logged = bl.fit("y ~ log(x)", standards(lambda x: 5 * np.log(x)))
    assert logged.invert(5 * np.log(0.01)).median == pytest.approx([0.01], rel=0.15)
    turning = bl.fit("y ~ poly(x, 2)", standards(lambda x: -((x - 11) ** 2)))
    assert turning.invert(-16).interval()[1] < 7.3  # and not the mirror image at 15
    hill = bl.fit("y ~ poly(x, 2)", standards(lambda x: -((x - 5) ** 2))).invert(30)
    assert np.isnan(hill.interval()).all()


def test_a_slope_of_doubtful_sign_leaves_both_ends_open():
    noise = standards(np.zeros_like)["y"]
    noise -= np.polyval(np.polyfit(X, noise, 1), X)
    ends = bl.fit("y ~ x", {"x": X, "y": noise + 0.015 * X}).invert(3).interval()
    assert np.ravel(ends).tolist() == [-np.inf, np.inf]


def test_x_stays_where_the_curve_has_a_value():
    data = {"x": X - X[0], "y": standards(lambda x: 3 * np.sqrt(x - X[0]))["y"]}
    blank = bl.fit("y ~ sqrt(x)", data).invert(0)
    assert 0 <= blank.interval()[0] < blank.mean < 0.1


def test_limits_of_ones_own_neither_hide_a_far_reading_nor_set_the_sd():
    fit = bl.fit("y ~ x", {name: column[::3] for name, column in standards(np.positive).items()})
    far = fit.invert(50, range=(0, 10))
    assert np.isnan(far.interval()).all()
    assert kinds(far) == ["unreachable"]
    assert fit.invert(5, range=(0, 1e6)).sd == pytest.approx(fit.invert(5).sd, rel=0.05)
    assert fit.invert(32, range=(30, None)).interval()[0] >= 30


def test_a_plateau_far_from_the_reading_does_not_claim_it():
    rng, x = np.random.default_rng(0), np.repeat([0.0, 10, 20, 40, 80, 160, 320, 640], 4)
    data = {"x": x, "y": rng.normal(0.7 + 3.1 / (1 + (x / 29) ** 5), 0.33)}
    fit = bl.fit("y = low + rise/(1 + (x/half)^steep)", data)
    found = fit.invert([2.25, 0.7])
    lower, upper = found.interval()
    assert lower[0] < 29 < upper[0]
    assert found.median[0] == pytest.approx(fit.root(value=2.25).median[0], rel=0.05)
    assert upper[1] == np.inf
    assert list(limits := fit.limits().values()) == sorted(limits)
