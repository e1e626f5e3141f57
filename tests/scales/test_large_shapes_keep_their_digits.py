import numpy as np
import pytest
from scipy import sparse

import bayeslin as bl
from support import assert_close, assert_same_fit, readings


def least_squares(columns, y, weights):
    root = np.sqrt(weights)
    return np.linalg.lstsq(columns * root[:, None], y * root)[0]


@pytest.mark.parametrize("formula", ["y ~ x + C(g)", "y ~ x*C(g)"])
def test_many_levels_give_dense_least_squares(formula):
    rng, n = np.random.default_rng(0), 6_000
    g, x, w = rng.integers(300, size=n), rng.normal(40, 3, n), rng.uniform(1, 5, n)
    y = 0.7 * x + rng.normal(size=300)[g] + rng.normal(0, 0.3, n)
    levels = (g[:, None] == np.arange(1, 300)).astype(float)
    columns = np.column_stack([np.ones(n), x, levels, *[levels * x[:, None]] * ("*" in formula)])
    expected = least_squares(columns, y, w)
    fit = bl.fit(formula, {"x": x, "g": g, "y": y}, weights=w)
    assert_close(fit.coefficients["mean"], expected, scale=1)
    curve = fit.curve({"x": np.append(np.nan, x[:5]), "g": np.append(0, g[:5])})
    assert np.isnan(curve.mean[0])
    assert_close(curve.mean[1:], columns[:5] @ expected)


def test_a_sparse_matrix_gives_what_its_dense_copy_gives():
    rng = np.random.default_rng(1)
    matrix = rng.normal(2, 1, (3_000, 250)) * (rng.random((3_000, 250)) < 0.01)
    matrix[:, 7] = rng.normal(1e4, 1, 3_000)
    matrix[:, 9] = matrix[:, 3] - 2 * matrix[:, 4]
    y = matrix @ rng.normal(size=250) + rng.normal(0, 0.01, 3_000)
    fits = [bl.fit("y ~ X", {"X": form(matrix), "y": y}) for form in (sparse.csr_array, np.asarray)]
    assert_same_fit(*fits)
    assert_close(fits[0].loo().log_density, fits[1].loo().log_density)


@pytest.mark.parametrize("spread", [1.0, 1e-3, 1e-6])
def test_tall_collinear_columns_keep_their_digits(spread):
    rng, n = np.random.default_rng(2), 30_000
    matrix = rng.normal(size=(n, 1)) + spread * rng.normal(size=(n, 6))
    y = matrix @ rng.normal(size=6) + rng.normal(0, spread, n)
    expected = least_squares(np.column_stack([np.ones(n), matrix]), y, np.ones(n))
    assert_close(bl.fit("y ~ X", {"X": matrix, "y": y}).coefficients["mean"], expected, scale=1)


@pytest.mark.parametrize("form", [np.asfortranarray, np.float32, lambda m: m[:, ::-1]])
def test_a_gap_in_a_large_matrix_costs_one_row_in_any_layout(form):
    rng = np.random.default_rng(3)
    matrix = form(rng.normal(size=(120_000, 10)))
    y = matrix.sum(axis=1) + rng.normal(size=120_000)
    matrix[77_777, 3] = np.nan
    rest = np.delete(np.arange(120_000), 77_777)
    expected = bl.fit("y ~ X", {"X": matrix[rest].astype(float), "y": y[rest]})
    assert_same_fit(bl.fit("y ~ X", {"X": matrix, "y": y}), expected)


def test_a_summary_too_large_to_hold_is_refused_with_the_way_out():
    rows = np.arange(60_000)
    data = {"g": rows % 20_000, "y": np.sin(rows)}
    with pytest.raises(bl.InputError, match=r"too many.*\(1 \| name\)"):
        bl.fit("y ~ C(g)", data, noise="ar1")
    assert len(bl.fit("y ~ (1 | g)", data).coefficient_means()) == 20_001


@pytest.mark.parametrize("step", [100_000, 700])
def test_a_discounted_polynomial_keeps_its_digits_far_from_its_start(step, tmp_path):
    t = 1.7e9 + np.arange(100_000.0)
    y = np.sin(t / 300) + np.random.default_rng(4).normal(0, 0.01, len(t))
    fit = bl.fit("y ~ poly(t, 5)", prior=bl.Flat(), discount=0.99)
    for start in range(0, len(t), step):
        fit = fit.update({"t": t[start : start + step], "y": y[start : start + step]})
    fit.save(tmp_path / "fit.json")
    weights = 0.99 ** np.arange(len(t))[::-1]
    expected = np.polyfit((t - t[-1]) / 500, y, 5, w=np.sqrt(weights))[-1]
    for each in (fit, bl.load(tmp_path / "fit.json")):
        assert_close(each.curve({"t": t[-1:]}).mean, [expected], tolerance=1e-9)


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_high_powers_in_extreme_units_keep_their_sds(unit):
    x = np.linspace(1, 3, 40)
    y = np.sin(3 * x) + np.random.default_rng(5).normal(0, 0.1, 40)
    plain, extreme = (bl.fit("y ~ poly(x, 9)", {"x": x * u, "y": y}) for u in (1, unit))
    assert_close(extreme.coefficients.mul(unit ** np.arange(10), axis=0), plain.coefficients)


def test_a_far_origin_leaves_the_sd_of_an_average_alone():
    x = np.linspace(0, 3, 14)
    y = np.round((x - x**2 / 4 + np.random.default_rng(6).normal(0, 0.3, 14)) * 1024) / 1024
    near, far = (bl.fit("y ~ poly(x, 0:3)", {"x": x, "y": y + origin}) for origin in (0, 2.0**36))
    assert_close(far.curve({"x": x}).sd, near.curve({"x": x}).sd, tolerance=1e-10)


def test_a_trillion_counts_give_the_flat_answer_under_a_normal_prior():
    data = readings()
    counts = np.full(14, 1e11)
    fits = [bl.fit("y ~ x", data, counts=counts, prior=prior) for prior in (bl.Normal(sd=2), None)]
    assert_close(fits[0].coefficients, fits[1].coefficients, tolerance=1e-5)
