"""Cells of the coverage benchmark, with few enough simulations to run as tests."""

import numpy as np
import pytest

import bayeslin as bl
from benchmarks.coverage.intervals import coverage
from support import assert_close


@pytest.mark.parametrize(
    ("name", "trials"),
    [
        ("a blank", 60),
        ("the top standard", 60),
        ("just past it", 60),
        ("five ranges out", 10),
        ("weights of 1/x²", 60),
        ("on the scale of y under log(y)", 30),
        ("a smooth, 20 cycles", 2),
        ("a smooth, log x on skewed x", 15),
        ("a smooth, one x far out", 15),
        ("1,000 sds beside 0.5", 60),
        ("effects over degrees", 60),
        ("effects over subsets", 60),
        ("8 studies as groups", 100),
        ("8 studies with scatter", 100),
        ("ARD, 40 × 100", 2),
        ("standard addition, noisy", 60),
        ("a surface's maximum", 30),
        ("unbalanced means under log(y)", 60),
    ],
)
def test_a_cell_covers(name, trials):
    for question, (found, error) in coverage(name, trials).items():
        assert found > 0.92 - 2 * min(error, 0.04), question


def test_three_far_apart_groups_have_about_the_interval_of_their_three_means():
    """That interval is exact, however far apart they are. It is Student's on two degrees."""
    rng, g = np.random.default_rng(0), np.arange(15) % 3
    means = rng.normal(0, 1000, 3)
    fit = bl.fit("y ~ 1 + (1 | g)", {"g": g, "y": rng.normal(means[g])})
    exact = bl.fit("y ~ 1", {"y": means}).contrast({"Intercept": 1}).interval()
    assert 0.85 < np.ptp(fit.contrast({"Intercept": 1}).interval()) / np.ptp(exact) < 1.3


def faded(rows):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(rows, 5))
    return {"X": matrix, "y": matrix.sum(axis=1) + rng.normal(size=rows)}


def test_a_discount_does_not_inflate_the_noise():
    data, fit, found = faded(6000), bl.fit("y ~ X", prior=bl.Flat(), discount=0.9), []
    for rows in np.arange(6000).reshape(-1, 60):
        fit = fit.update({name: column[rows] for name, column in data.items()})
        found.append(fit.noise_sd.median)
    assert np.mean(found) == pytest.approx(1, abs=0.07)


def test_its_degrees_of_freedom_follow_the_trace(tmp_path):
    data, weights = faded(50), 0.9 ** np.arange(50)[::-1, None]
    design = np.column_stack([np.ones(50), data["X"]])
    inverse = np.linalg.inv(design.T @ (weights * design))
    dof = weights.sum() - np.trace(inverse @ design.T @ (weights**2 * design))
    residuals = data["y"] - design @ inverse @ design.T @ (weights[:, 0] * data["y"])
    sds = np.sqrt(inverse.diagonal() * (weights[:, 0] @ residuals**2) / (dof - 2))
    first, rest = ({n: c[rows] for n, c in data.items()} for rows in (slice(20), slice(20, None)))
    bl.fit("y ~ X", first, prior=bl.Flat(), discount=0.9).save(tmp_path / "fit.json")
    assert_close(bl.load(tmp_path / "fit.json").update(rest).coefficients["sd"], sds)


def test_a_discount_still_follows_a_cubic_after_time_has_moved_far():
    rng, t = np.random.default_rng(0), np.arange(100_000.0)
    data, fit = {"t": t, "y": rng.normal(np.sin(t / 300), 0.1)}, None
    options = {"prior": bl.Flat(), "discount": 0.95}
    fit = bl.fit("y ~ poly(t, 3)", **options)
    for rows in np.arange(100_000).reshape(20, -1):
        fit = fit.update({name: column[rows] for name, column in data.items()})
    recent = bl.fit("y ~ poly(t, 3)", {"t": t[-2000:] - t[-1], "y": data["y"][-2000:]}, **options)
    assert_close(fit.curve({"t": t[-1:]}).to_frame(), recent.curve({"t": [0]}).to_frame(), 1, 1e-6)


def test_words_follow_the_fit():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 60))
    data = {"x": x, "z": z, "site": np.resize(["p", "q"], 60), "y": rng.normal(np.sin(2 * x), 0.3)}
    assert "approximate" not in bl.fit("y ~ maybe(x, z)", data).methods_paragraph
    one, other = (
        bl.fit(f"y ~ site + {term}", data) for term in ("site:smooth(x, 8)", "smooth(x, 8):site")
    )
    assert "group" not in one.methods_paragraph
    assert_close(one.scales["edf"], other.scales["edf"], 1, 1e-6)


@pytest.mark.parametrize("count", [2, 3])
def test_two_groups_leave_the_mean_no_sd_and_a_slope_within_them_its_own(count):
    rng, g = np.random.default_rng(0), np.arange(30) % count
    x = rng.normal(size=30)
    fit = bl.fit("y ~ x + (1 | g)", {"g": g, "x": x, "y": rng.normal(x + g)})
    sds = [
        fit.coefficients.loc["Intercept", "sd"],
        fit.scales["sd"].iloc[0],
        fit.covariance.iloc[0, 0],
    ]
    studies = bl.fit("y ~ 1", {"y": x[:count]}, sigma=0.5, noise="scatter")
    assert np.isinf([*sds, studies.coefficients["sd"].iloc[0]]).tolist() == [count == 2] * 4
    assert fit.coefficients.loc["x", "sd"] < 0.3
    assert fit.predict({"x": [0], "g": [0]}).sd < 1.5


def test_with_error_bars_a_huge_effect_takes_no_digits_from_the_choice_of_small_ones():
    x, z, w, noise = np.random.default_rng(0).normal(size=(4, 200))
    large, huge = (
        bl.fit("y ~ maybe(x + z + w)", {"x": x, "z": z, "w": w, "y": y}, sigma=1).inclusion
        for y in (slope * x + 0.2 * z + noise for slope in (1e5, 1e9))
    )
    assert np.abs(large - huge).max() < 0.002
    assert huge["z"] > 0.99
