"""Learned priors are free of units, update like one fit, and neither collapse nor overprune."""

import numpy as np
import pytest

import bayeslin as bl
from support import LINE, assert_close, take

MODELS = {
    "ridge": ("y ~ x + z + g", {"prior": bl.Ridge()}),
    "wide ridge": ("y ~ X", {"prior": bl.Ridge()}),
    "ard": ("y ~ x + z + w", {"prior": bl.ARD()}),
    "smooth": ("y ~ smooth(x, 8) + z", {}),
    "two smooths": ("y ~ smooth(x, 6) + smooth(z, 6)", {}),
    "groups": ("y ~ x + (1 | g)", {}),
    "group slopes": ("y ~ x + (1 + x | g)", {}),
    "two factors": ("y ~ x + (1 | g) + (1 | h)", {}),
    "bound": ("y ~ x + z", {"bounds": {"z": (None, 0)}}),
}
every_model = pytest.mark.parametrize(("formula", "options"), MODELS.values(), ids=MODELS)


def table(n=40):
    """The first two rows span x and z, and the last group appears only late."""
    rng = np.random.default_rng(8)
    x, z = rng.uniform(0, 3, n), rng.uniform(2, 9, n)
    x[:2], z[:2] = (0, 3), (2, 9)
    g, h = rng.choice(np.arange(1, 6), n), rng.choice(3, n)
    g[-4:] = 0
    y = np.sin(2 * x) + 0.8 * x + 0.1 * z + rng.normal(0, 0.8, 6)[g] + rng.normal(0, 0.3, n)
    return {
        "x": x,
        "z": z,
        "w": rng.normal(size=n),
        "X": rng.normal(1, 2, (n, 90)) + y[:, None],
        "g": np.array(list("abcdef"))[g],
        "h": np.array(list("pqr"))[h],
        "y": y,
        "count": rng.integers(1, 4, n),
    }


def assert_same_predictions(actual, expected, rows, tolerance=1e-6):
    wanted = expected.predict(rows).to_frame()
    assert_close(actual.predict(rows).to_frame(), wanted, wanted[["sd"]].to_numpy(), tolerance)


@every_model
def test_update_equals_one_fit(formula, options):
    data = table()
    whole = bl.fit(formula, data, **options)
    parts = bl.fit(formula, take(data, slice(25)), **options)
    parts = parts.update(take(data, slice(25, 26))).update(take(data, slice(26, None)))
    assert list(parts.coefficients.index) == list(whole.coefficients.index)
    assert_same_predictions(parts, whole, take(data, [3, 39]))
    assert_close(parts.scales.fillna(0), whole.scales.fillna(0), 0, 1e-5)


@every_model
def test_counts_equal_repeated_rows(formula, options):
    data = table()
    if formula == "y ~ X":  # repeats of rows that can be fitted exactly would show no noise
        options = options | {"sigma": 0.3}
    repeated = bl.fit(formula, take(data, np.repeat(np.arange(40), data["count"])), **options)
    counted = bl.fit(formula, data, counts="count", **options)
    assert_same_predictions(counted, repeated, take(data, [3, 39]), 1e-5)


@every_model
def test_units_change_nothing(formula, options):
    data = table()
    other = data | {"x": data["x"] * 1e3, "z": data["z"] * 1e-4, "y": data["y"] * 1e-6 + 0.01}
    other["X"] = data["X"] * np.logspace(-3, 3, 90)
    plain = bl.fit(formula, data, **options).predict(take(data, [3, 39]))
    scaled = bl.fit(formula, other, **options).predict(take(other, [3, 39]))
    assert_close((scaled.mean - 0.01) * 1e6, plain.mean, plain.sd, 1e-5)
    assert_close(scaled.sd * 1e6, plain.sd, 0, 1e-5)


def test_ard_prunes_by_no_absolute_threshold():
    plain = bl.fit("y ~ x", LINE, prior=bl.ARD()).predict(LINE)
    wide = LINE | {"x": LINE["x"] * 1000}
    assert_close(bl.fit("y ~ x", wide, prior=bl.ARD()).predict(wide).to_frame(), plain.to_frame())
    assert_close(plain.mean, 1.0380952381 + 1.99142857143 * LINE["x"], 1, 0.02)


def test_the_ridge_prior_does_not_collapse():
    data = {"x": np.arange(6.0), "y": [1.0, -1, -1, 1, 1, -1]}
    assert 0.1 < bl.fit("y ~ x", data, prior=bl.Ridge()).coefficients.loc["x", "sd"] < 0.41


@pytest.mark.parametrize("seed", range(3))
def test_the_noise_estimate_of_a_wide_ridge_does_not_collapse(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(10, 30))
    y = values @ rng.normal(0, 0.2, 30) + rng.normal(0, 0.3, 10)
    (lower,), (upper,) = bl.fit(
        "y ~ X", {"X": values, "y": y}, prior=bl.Ridge()
    ).noise_sd.interval()
    assert 0.005 < lower < 0.3 < upper
    assert upper > 4 * lower


@pytest.mark.parametrize("sigma", [None, 0.4])
def test_ard_is_the_average_over_subsets_of_the_columns(sigma):
    rng = np.random.default_rng(2)
    values = rng.normal(size=(60, 12)) + 0.5 * rng.normal(size=(60, 1))
    data = {"X": values, "y": 5 + values[:, :3] @ [2, -1, 0.7] + rng.normal(0, 0.4, 60)}
    fit = bl.fit("y ~ X", data, prior=bl.ARD(), sigma=sigma)
    assert_close(fit.coefficients, bl.fit("y ~ maybe(X)", data, sigma=sigma).coefficients, 1)
    assert fit.models["formula"].tolist() == ["y ~ X"]


def test_ard_compares_noise_models():
    data, noises = table(), ["normal", "ar1"]
    fit = bl.fit("y ~ x + z", data, prior=bl.ARD(), noise=noises)
    expected = bl.fit("y ~ maybe(x, z)", data, noise=noises).models.groupby("noise")["probability"]
    assert_close(fit.models.set_index("noise")["probability"].sort_index(), expected.sum())


def test_ard_on_radial_functions_is_sparse():
    rng = np.random.default_rng(0)
    x = np.linspace(-10, 10, 100)
    data = {"x": x, "y": np.sinc(x / np.pi) + rng.normal(0, 0.1, 100)}
    fit = bl.fit("y ~ rbf(x, 20)", data, prior=bl.ARD())
    assert np.count_nonzero(fit.draw(200)) <= 200 * 12
    assert np.std(fit.curve(data).mean - np.sinc(x / np.pi)) < 0.05


@pytest.mark.parametrize(
    "formula", [["y ~ x", "y ~ z"], "y ~ poly(x, 0:3)", "y ~ smooth(x)", "y ~ x + (1 | g)"]
)
def test_ard_refuses_candidates_and_other_scales(formula):
    with pytest.raises(bl.InputError, match="Ridge"):
        bl.fit(formula, table(), prior=bl.ARD())


@pytest.mark.parametrize(
    ("winner", "effect"), [("1", np.zeros_like), ("x", np.positive), ("smooth(x)", np.cos)]
)
def test_a_list_tells_no_effect_from_a_line_and_a_smooth(winner, effect):
    rng = np.random.default_rng(4)
    x, winners = rng.uniform(0, 7, 120), []
    for _ in range(10):
        data = {"x": x, "y": effect(x) + rng.normal(0, 0.4, 120)}
        fit = bl.fit(["y ~ 1", "y ~ x", "y ~ smooth(x)"], data)
        winners.append(fit.models["formula"][0])
    assert winners.count(f"y ~ {winner}") >= 8
    assert_same_predictions(fit.best, bl.fit(winners[-1], data), take(data, [0, 1]))


def test_four_scales_are_sampled_and_say_so():
    fit = bl.fit("y ~ smooth(x, 6) + smooth(z, 6) + smooth(w, 6) + (1 | g)", table())
    assert fit.method.accuracy
    assert fit.scales["edf"].between(1, 5).all()


def test_ridge_covers_new_readings_of_a_cubic_from_ten_rows():
    rng = np.random.default_rng(0)
    inside = []
    for _ in range(1000):  # fewer leave a sampling error of more than 0.002
        x = np.append(np.linspace(-1, 1, 10), rng.uniform(-1, 1, 50))
        data = {"x": x, "y": 1 - 2 * x + x**2 / 2 + 3 * x**3 + rng.normal(0, 0.3, 60)}
        fit = bl.fit("y ~ poly(x, 3)", take(data, slice(10)), prior=bl.Ridge())
        inside.append(np.abs(fit.predict({"x": x[10:]}).cdf(data["y"][10:]) - 0.5) < 0.475)
    assert 0.92 <= np.mean(inside) <= 0.98
