"""`smooth(x)` has knots where the rows are, and as many as they call for."""

import json

import numpy as np
import pytest
from scipy.interpolate import BSpline

import bayeslin as bl
from dense_scales import Dense, with_ones
from support import assert_close, take


def skewed(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 1, rows)
    return {"x": x, "y": rng.normal(np.log(x), 0.3)}


def knots_of(fit, folder):
    fit.save(folder / "fit.json")
    return np.array(json.loads((folder / "fit.json").read_text())["content"]["knots"]["x"])


def test_uneven_knots_agree_with_dense_quadrature(tmp_path):
    data, new = skewed(30), np.array([0.3, 1.1, 2.5])
    fit = bl.fit("y ~ smooth(x)", data)
    inner, steps = knots_of(fit, tmp_path), np.arange(1, 4)
    before, after = (
        inner[0] - steps[::-1] * np.diff(inner)[0],
        inner[-1] + steps * np.diff(inner)[-1],
    )
    knots = np.r_[before, inner, after]
    splines = BSpline(knots, np.eye(len(inner) + 2), 3)
    gaps = np.diff(np.convolve(knots[1:-1], np.ones(3) / 3, "valid"))
    slopes = np.diff(np.eye(len(inner) + 2), axis=0) / gaps[:, None]
    root = np.linalg.pinv(np.diff(slopes, axis=0) * np.sqrt(gaps[1:] * gaps[:-1])[:, None])
    dense = Dense(data["y"], with_ones(data["x"]), [splines(data["x"]) @ root])
    for found in (fit, bl.load(tmp_path / "fit.json")):
        dense.check(found.curve({"x": new}), with_ones(new), [splines(new) @ root])
    dense.check(fit.derivative({"x": new}, "x"), np.eye(2)[[1, 1, 1]], [splines(new, 1) @ root])


@pytest.mark.parametrize(("cycles", "least", "most"), [(0, 18, 18), (1, 18, 28), (20, 100, 298)])
def test_the_size_follows_the_curve(cycles, least, most, tmp_path):
    rng = np.random.default_rng(0)
    x, g = rng.random(3000), np.arange(3000) % 50
    y = rng.normal(np.sin(2 * np.pi * cycles * x) + rng.normal(0, 100, 50)[g], 0.5)
    fit = bl.fit("y ~ smooth(x) + (1 | g)", {"x": x, "g": g, "y": y})
    assert least <= len(knots_of(fit, tmp_path)) <= most


def test_ties_where_the_noise_is_small_are_no_sign_of_detail(tmp_path):
    rng = np.random.default_rng(0)
    x = np.round(rng.exponential(4, 300) * (rng.random(300) < 0.8), 2)
    y = rng.normal(-np.log1p(x), 0.05 + 0.1 * np.sqrt(x))
    assert len(knots_of(bl.fit("y ~ smooth(x)", {"x": x, "y": y}), tmp_path)) < 40


def test_every_power_of_a_boxcox_has_the_same_knots(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 1500)
    y = 20 * x / (2 + x) * np.exp(rng.normal(0, 0.1, 1500))
    first = knots_of(bl.fit("boxcox(y) ~ smooth(x)", {"x": x, "y": y}), tmp_path)
    others = json.loads((tmp_path / "fit.json").read_text())["content"]["transforms"]["others"]
    assert {tuple(each["knots"]["x"]) for each in others} == {tuple(first)}


def test_units_origins_and_row_order_change_nothing():
    data = skewed(800)
    fit = bl.fit("y ~ smooth(x)", data)
    other = take({"x": 7 - 1000 * data["x"], "y": data["y"] / 8}, np.argsort(data["y"]))
    found = bl.fit("y ~ smooth(x)", other).curve({"x": [7 - 500, 7 - 3000]})
    assert_close(8 * found.to_frame(), fit.curve({"x": [0.5, 3]}).to_frame(), 1, 1e-6)


def test_the_first_rows_fix_the_knots_and_a_range_lets_fits_merge(tmp_path):
    first, second = skewed(100), skewed(100, 1)
    fit = bl.fit("y ~ smooth(x)", first)
    assert_close(knots_of(fit.update(second), tmp_path), knots_of(fit, tmp_path))
    with pytest.raises(bl.InputError, match="range="):
        fit.merge(bl.fit("y ~ smooth(x)", second))
    one, other = (bl.fit("y ~ smooth(x, range=(0, 30))", each) for each in (first, second))
    assert_close(one.merge(other).coefficients, one.update(second).coefficients, 1)


def test_many_rows_are_surveyed_by_a_sample(tmp_path):
    data = skewed(150_000)
    data = take(data, np.argsort(data["x"]))
    fit = bl.fit("y ~ smooth(x)", data)
    x = data["x"][::500]
    assert np.mean(np.abs(fit.curve({"x": x}).cdf(np.log(x)) - 0.5) < 0.475) > 0.88
    assert_close(knots_of(fit, tmp_path)[[0, -1]], data["x"][[0, -1]])


def test_two_series_in_turn_are_both_surveyed():
    rng = np.random.default_rng(0)
    x = rng.random(70_000) * np.resize([0.1, 1], 70_000)
    fit = bl.fit("y ~ smooth(x)", {"x": x, "y": rng.normal(np.sin(60 * x), 0.2)})
    assert fit.noise_sd.mean == pytest.approx([0.2], rel=0.01)
