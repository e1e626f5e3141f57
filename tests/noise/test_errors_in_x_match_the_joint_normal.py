"""Errors in predictors, against a long chain on the joint normal law of what was read."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayeslin as bl

RNG, N = np.random.default_rng(3), 40
TRUE = RNG.multivariate_normal([5, 2], [[2, 0.9], [0.9, 1]], N, method="cholesky")
DATA = pd.DataFrame(
    {"g": np.arange(N) % 2, "sx": RNG.uniform(0.3, 0.9, N), "sy": RNG.uniform(0.2, 0.5, N)}
)
DATA["x"], DATA["z"] = RNG.normal(TRUE[:, 0], DATA["sx"]), RNG.normal(TRUE[:, 1], 0.3)
DATA["y"] = RNG.normal(1 + 1.5 * TRUE[:, 0] - TRUE[:, 1], DATA["sy"])
X, Z, Y, SX, SY, G = (DATA[name].to_numpy() for name in ("x", "z", "y", "sx", "sy", "g"))


def chain(log_density, start, walkers=120, steps=900):
    """Differential evolution (ter Braak, 2006), in which each half moves by the other's gaps."""
    rng = np.random.default_rng(0)
    points = start + 0.05 * rng.normal(size=(walkers, len(start)))
    heights, kept = log_density(points), []
    for step in range(2 * steps):
        own, others = (np.arange(each % 2, walkers, 2) for each in (step, step + 1))
        a, b = (points[rng.permutation(others)] for _ in range(2))
        moved = points[own] + 1.68 / np.sqrt(len(start)) * (a - b)
        with np.errstate(all="ignore"):
            found = log_density(moved)
        taken = np.log(rng.random(len(own))) < found - heights[own]
        points[own[taken]], heights[own[taken]] = moved[taken], found[taken]
        kept.append(points.copy())
    return np.vstack(kept[steps // 2 :: 4])


def pair(x_gap, y_gap, slope, population, of_x, of_y):
    """The log density of (x, y) about their means, summed over the rows."""
    xx, xy, yy = population + of_x, slope * population, slope**2 * population + of_y
    size = xx * yy - xy**2
    return (
        -np.sum(np.log(size) + (yy * x_gap**2 - 2 * xy * x_gap * y_gap + xx * y_gap**2) / size, -1)
        / 2
    )


def of_population(log_variance, read):
    ratio = np.exp(log_variance) / read
    return stats.betaprime.logpdf(ratio, 1.5, 1) + np.log(ratio)


def of_level(log_variance, design):
    """Flat in σ below the least-squares sd, and in log σ above it."""
    (misfit,) = np.linalg.lstsq(design, Y)[1]
    return -np.log1p(misfit / (N - design.shape[1]) / np.exp(log_variance)) / 2


def assert_agree(fit, draws):
    found = fit.coefficients[["mean", "lower", "upper"]].to_numpy()
    expected = np.column_stack([draws.mean(axis=0), *np.quantile(draws, [0.025, 0.975], axis=0)])
    gaps = np.abs(found - expected) / draws.std(axis=0)[:, None]
    assert gaps[:, 0].max() < 0.12
    assert gaps.max() < 0.3


@pytest.mark.parametrize("case", ["bars", "scatter", "ratio"])
def test_one_predictor(case):
    def log_density(points):
        a, b, mean, spread, level = points.T[:, :, None]
        of_x = 4 * np.exp(level) if case == "ratio" else SX**2
        of_y = SY**2 + 0 * level if case == "bars" else np.exp(level)
        prior = {"bars": -(level**2) / 2, "scatter": of_level(level, np.vander(X, 2)), "ratio": 0}[
            case
        ]
        prior = prior + of_population(spread, X.var(ddof=1))
        return pair(X - mean, Y - a - b * mean, b, np.exp(spread), of_x, of_y) + prior[:, 0]

    options = {"x_ratio": {"x": 2}} if case == "ratio" else {"x_sigma": {"x": "sx"}}
    fit = bl.fit("y ~ x", DATA, sigma="sy" if case == "bars" else None, **options)
    assert_agree(fit, chain(log_density, np.array([1, 1, 5, 0.5, -1.0]))[:, :2])


def test_a_slope_for_each_level():
    def log_density(points):
        a, b, c, d, first, second, spread = points.T[:, :, None]
        mean, slope = np.where(G, second, first), b + d * G
        read = np.sum((X - np.where(G, X[1::2].mean(), X[::2].mean())) ** 2) / (N - 2)
        own = pair(X - mean, Y - a - c * G - slope * mean, slope, np.exp(spread), SX**2, 4 * SY**2)
        return own + of_population(spread, read)[:, 0]

    fit = bl.fit("y ~ x*C(g)", DATA, sigma="2*sy", x_sigma={"x": "sx"})
    assert_agree(fit, chain(log_density, np.array([1, 1, 0, 0, 5, 5, 0.5]))[:, :4])


def test_two_correlated_predictors():
    def log_density(points):
        a, b, c, first, second, one, other, angle = points.T[:, :, None]
        sds, rho = np.exp([one / 2, other / 2]), np.tanh(angle)
        # z first, and then the pair (x, y) given it.
        total = sds[1] ** 2 + 0.09
        gap, across = Z - second, rho * sds[0] * sds[1]
        x_mean, z_mean = first + across / total * gap, second + sds[1] ** 2 / total * gap
        xx, xz, zz = (
            sds[0] ** 2 - across**2 / total,
            across * 0.09 / total,
            sds[1] ** 2 * 0.09 / total,
        )
        slope, left = b + c * xz / xx, c**2 * (zz - xz**2 / xx)
        own = pair(X - x_mean, Y - a - b * x_mean - c * z_mean, slope, xx, SX**2, SY**2 + left)
        prior = (
            of_population(one, X.var(ddof=1))
            + of_population(other, Z.var(ddof=1))
            + np.log(1 - rho**2)
        )
        return own + prior[:, 0] - np.sum(np.log(total) + gap**2 / total, axis=-1) / 2

    fit = bl.fit("y ~ x + z", DATA, sigma="sy", x_sigma={"x": "sx", "z": 0.3})
    assert_agree(
        fit, chain(log_density, np.array([1, 1.5, -1, 5, 2, 0.6, 0, 0.7]), steps=1500)[:, :3]
    )


def test_a_new_row_is_exact_unless_it_has_its_own_sd():
    fit = bl.fit("y ~ x", DATA, x_sigma={"x": "sx"})
    exact, blurred = (fit.predict({"x": [5.0]} | own).sd[0] for own in ({}, {"sx": 2.0}))
    slope = fit.coefficients.loc["x"]
    assert blurred**2 - exact**2 == pytest.approx(
        4 * (slope["mean"] ** 2 + slope["sd"] ** 2), rel=0.02
    )


def test_demings_line_is_the_same_from_either_side():
    one = bl.fit("y ~ x", DATA, x_ratio={"x": 2}).contrast({"x": 1})
    other = bl.fit("x ~ y", DATA, x_ratio={"y": 0.5}).contrast({"y": 1})
    assert_allclose(one.median, 1 / other.median, atol=0.35 * one.sd[0])


def test_a_predictor_whose_effect_is_only_through_anothers_error_is_not_taken_in():
    rng = np.random.default_rng(0)
    true = rng.normal(size=400)
    data = {
        "x": rng.normal(true, 0.6),
        "proxy": rng.normal(true, 0.8),
        "y": rng.normal(2 * true, 0.4),
    }
    assert bl.fit("y ~ x + maybe(proxy)", data).inclusion["proxy"] > 0.99
    assert bl.fit("y ~ x + maybe(proxy)", data, x_sigma={"x": 0.6}).inclusion["proxy"] < 0.5


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ poly(x, 2)", {}, "straight line"),
        ("y ~ log(x)", {}, "straight line"),
        ("y ~ smooth(x)", {}, "straight line"),
        ("y ~ x + (x | g)", {}, "straight line"),
        ("y ~ x*z", {"x_ratio": {"z": 1}}, "straight line"),
        ("y ~ z", {}, "no predictor 'x'"),
        ("y ~ x", {"x_ratio": {"x": 1}}, "one way"),
        ("y ~ x", {"noise": "student"}, "does not combine"),
        ("y ~ x", {"noise": "ar1"}, "does not combine"),
        ("y ~ x", {"noise": "robust"}, "does not combine"),
        ("y ~ x", {"x_sigma": {"x": -1}}, "above 0"),
        ("y ~ x", {"x_sigma": 0.3}, "maps each predictor"),
    ],
)
def test_what_cannot_be_done_right_is_refused(formula, options, words):
    with pytest.raises(bl.InputError, match=words):
        bl.fit(formula, DATA, **{"x_sigma": {"x": "sx"}} | options)


def test_errors_larger_than_the_spread_of_x_are_refused():
    x = np.linspace(0, 18, 50)
    with pytest.raises(bl.InputError, match="in the units of x"):
        bl.fit("y ~ x", {"x": x, "y": x + np.sin(x)}, x_sigma={"x": 20}).curve({"x": [1]})


def test_the_sds_may_be_an_expression(tmp_path):
    fit = bl.fit("y ~ x", DATA, x_sigma={"x": "0.1 + 0.02*abs(x)"})
    written = {**DATA, "sx": 0.1 + 0.02 * np.abs(DATA["x"])}
    expected = bl.fit("y ~ x", written, x_sigma={"x": "sx"})
    fit.save(tmp_path / "fit.json")
    for each in fit, bl.load(tmp_path / "fit.json"):
        assert_allclose(each.coefficients, expected.coefficients, rtol=1e-6)
        assert_allclose(each.predict({"x": [1]}).sd, expected.predict({"x": [1]}).sd, rtol=1e-6)
