"""Ridge, smooths and group effects agree with dense quadrature over their scales."""

import numpy as np
import pytest
from scipy import sparse, special

import bayeslin as bl
from dense_scales import Dense, indicators, wiggles, with_ones
from support import assert_close, by_formula

NEW = {"x": np.array([0.4, 1.7, 3.1]), "z": np.array([6.0, 3.5, 5.2])}
noise_levels = pytest.mark.parametrize("sigma", [None, 0.45])


def matrix(rows, columns):
    rng = np.random.default_rng(columns)
    units = rng.uniform(0.1, 30, columns)
    values = (rng.normal(2, 1, (rows + 3, columns)) + rng.normal(size=(rows + 3, 1))) * units
    y = 7 + values @ (rng.normal(0, 0.3, columns) / units) + rng.normal(0, 0.4, rows + 3)
    return values[:rows], y[:rows], values[rows:]


def field(n=26):
    rng = np.random.default_rng(3)
    x, z = rng.uniform(0, 3.5, n), rng.uniform(3, 7, n)
    g, h = rng.choice(6, n, p=[0.3, 0.2, 0.2, 0.1, 0.1, 0.1]), rng.choice(4, n)
    g[:6], noise = range(6), rng.normal(0, 0.4, n)
    pooled = rng.normal(0, 1.3, 6)[g] + rng.normal(0, 0.5, 6)[g] * x + rng.normal(0, 0.7, 4)[h]
    return {
        "x": x,
        "z": z,
        "g": np.array(list("abcdef"))[g],
        "h": np.array(list("pqrs"))[h],
        "y": 3 + 1.4 * np.sin(1.8 * x) + 0.3 * (z - 5) ** 2 + noise,
        "v": 3 + 0.8 * x + pooled + noise,
    }


def check_answers(fit, dense, new, flat, blocks, tolerance=1e-5):
    dense.check(fit.curve(new), flat, blocks, tolerance=tolerance)
    dense.check(fit.predict(new), flat, blocks, reading=True, tolerance=tolerance)
    assert_close(fit.noise_sd.mean[0], dense.mean_sd(), 0, tolerance)
    assert not fit.method.accuracy or len(blocks) > 1


def check_scale(fit, dense, name, block):
    row = fit.scales.loc[name]
    assert_close(row["mean"], dense.mean_sd(block), 0, 1e-4)
    assert_close(row["edf"], dense.edf(block), 1, 1e-4)


@noise_levels
@pytest.mark.parametrize(("rows", "columns"), [(25, 4), (12, 11), (10, 30), (10, 400)])
def test_ridge(rows, columns, sigma):
    values, y, new = matrix(rows, columns)
    centre, sd = values.mean(axis=0), values.std(axis=0)
    top = 22 if rows > columns + 1 else 40
    dense = Dense(y, np.ones((rows, 1)), [(values - centre) / sd], sigma, top, ridge=True)
    fit = bl.fit("y ~ X", {"X": values, "y": y}, prior=bl.Ridge(), sigma=sigma)
    check_answers(fit, dense, {"X": new}, np.ones((3, 1)), [(new - centre) / sd])
    named = fit.contrast([{"Intercept": 1}, {"X[2]": 1}])
    dense.check(named, np.eye(2, 1), [np.array([-centre, np.eye(columns)[2]]) / sd])
    check_scale(fit, dense, "ridge", 0)
    if sigma is None:
        ends = fit.scales.loc["ridge", ["lower", "upper"]]
        assert_close([dense.sd_cdf(end, 0) for end in ends], [0.025, 0.975], 1, 1e-3)


@pytest.mark.parametrize("columns", [4, 400])
def test_ridge_draws_and_covariance_agree_and_sparse_input_changes_nothing(columns):
    values, y, new = matrix(14, columns)
    fit = bl.fit("y ~ X", {"X": values, "y": y}, prior=bl.Ridge())
    rows, curve = with_ones(new), fit.curve({"X": new})
    covariance = rows @ fit.covariance.to_numpy() @ rows.T
    assert_close(np.sqrt(covariance.diagonal()), curve.sd, 0, 1e-7)
    draws = fit.draw(8000).to_numpy() @ rows.T
    assert_close(np.cov(draws.T), covariance, np.outer(curve.sd, curve.sd), 0.08)
    thin = bl.fit("y ~ X", {"X": sparse.csr_array(values), "y": y}, prior=bl.Ridge())
    assert_close(thin.curve({"X": sparse.csr_array(new)}).to_frame(), curve.to_frame(), 1, 1e-7)


def test_ridge_standardises_the_printed_powers():
    data, powers = field(), np.arange(1, 4)
    values, new = data["x"][:, None] ** powers, NEW["x"][:, None] ** powers
    centre, sd = values.mean(axis=0), values.std(axis=0)
    dense = Dense(data["y"], np.ones((len(values), 1)), [(values - centre) / sd], ridge=True)
    fit = bl.fit("y ~ poly(x, 3)", data, prior=bl.Ridge())
    check_answers(fit, dense, NEW, np.ones((3, 1)), [(new - centre) / sd])
    check_scale(fit, dense, "ridge", 0)


def test_the_evidence_of_ridge_is_fully_normalised():
    values, y, _ = matrix(15, 3)
    fit = bl.fit("y ~ 0 + X", {"X": values, "y": y}, prior=bl.Ridge(), sigma=1.7)
    dense = Dense(
        y, np.ones((15, 0)), [values / np.sqrt(np.mean(values**2, axis=0))], 1.7, ridge=True
    )
    assert_close(fit.log_evidence, dense.log_marginal, 1, 1e-6)


@noise_levels
def test_one_smooth_beside_an_ordinary_term(sigma):
    data = field()
    x = data["x"]
    dense = Dense(data["y"], with_ones(x, data["z"]), [wiggles(x, 20)], sigma)
    fit = bl.fit("y ~ smooth(x, 20) + z", data, sigma=sigma)
    check_answers(fit, dense, NEW, with_ones(*NEW.values()), [wiggles(x, 20, NEW["x"])])
    assert_close(fit.scales.loc["smooth(x, 20)", "edf"], dense.edf(0) + 1, 1, 1e-4)
    change = (wiggles(x, 20, NEW["x"] + 1e-5) - wiggles(x, 20, NEW["x"] - 1e-5)) / 2e-5
    dense.check(fit.derivative(NEW, "x"), np.eye(3)[[1, 1, 1]], [change])


def test_two_smooths():
    data = field()
    sizes = {"x": 9, "z": 6}
    blocks = [wiggles(data[name], size) for name, size in sizes.items()]
    dense = Dense(data["y"], with_ones(data["x"], data["z"]), blocks)
    fit = bl.fit("y ~ smooth(x, 9) + smooth(z, 6)", data)
    blocks = [wiggles(data[name], size, NEW[name]) for name, size in sizes.items()]
    check_answers(fit, dense, NEW, with_ones(*NEW.values()), blocks, 1e-4)
    assert_close(fit.scales["edf"], [dense.edf(0) + 1, dense.edf(1) + 1], 1, 1e-3)


@noise_levels
def test_the_bayes_factor_of_a_smooth_against_its_line(sigma):
    data = field()
    flat, block = with_ones(data["x"]), wiggles(data["x"], 8)
    smooth = Dense(data["y"], flat, [block], sigma).log_marginal
    rss, dof = np.linalg.lstsq(flat, data["y"])[1][0], len(flat) - 2
    if sigma is None:
        line = special.gammaln(dof / 2) - dof / 2 * np.log(np.pi * rss)
    else:
        line = -rss / (2 * sigma**2) - dof / 2 * np.log(2 * np.pi * sigma**2)
    fit = bl.fit(["y ~ x", "y ~ smooth(x, 8)"], data, sigma=sigma)
    logs = by_formula(fit, "log_bayes_factor")
    assert_close(logs["y ~ smooth(x, 8)"] - logs["y ~ x"], smooth - line, 1, 1e-6)


def group_blocks(terms, table):
    """The levels "new" and "t" are in no fitted row."""
    g, h = indicators(table["g"], [*"abcdef", "new"]), indicators(table["h"], "pqrst")
    return [{"1|g": g, "x|g": g * table["x"][:, None], "1|h": h}[name] for name in terms]


@pytest.mark.parametrize(
    ("effects", "terms", "sigma"),
    [
        ("(1 | g)", ["1|g"], None),
        ("(1 | g)", ["1|g"], 0.9),
        ("(1 + x || g)", ["1|g", "x|g"], None),
        ("(1 | g) + (1 | h)", ["1|g", "1|h"], None),
    ],
)
def test_group_effects_for_seen_and_unseen_groups(effects, terms, sigma):
    data = field()
    new = NEW | {"g": ["b", "new", "f"], "h": ["p", "s", "t"]}
    dense = Dense(data["v"], with_ones(data["x"]), group_blocks(terms, data), sigma)
    fit = bl.fit(f"v ~ x + {effects}", data, sigma=sigma)
    tolerance = 1e-5 if len(terms) == 1 else 1e-4
    check_answers(fit, dense, new, with_ones(new["x"]), group_blocks(terms, new), tolerance)
    for block, name in enumerate(terms):
        picked = [np.zeros((1, each.shape[1])) for each in group_blocks(terms, new)]
        picked[block][0, 1] = 1
        effect = fit.contrast({f"{name}[{'b' if name.endswith('g') else 'q'}]": 1})
        dense.check(effect, np.zeros((1, 2)), picked, tolerance=tolerance)
    for block, name in enumerate(terms):
        check_scale(fit, dense, name, block)


def test_a_smooth_beside_group_effects():
    data, new = field(), NEW | {"g": ["b", "new", "f"], "h": ["p"] * 3}
    data["y"] = data["y"] + data["v"]
    x = data["x"]
    dense = Dense(data["y"], with_ones(x), [wiggles(x, 7), *group_blocks(["1|g"], data)])
    blocks = [wiggles(x, 7, new["x"]), *group_blocks(["1|g"], new)]
    fit = bl.fit("y ~ smooth(x, 7) + (1 | g)", data)
    check_answers(fit, dense, new, with_ones(new["x"]), blocks, 1e-4)


@pytest.mark.parametrize("effects", ["(1 | g)", "(1 | h) + (1 | g)"])
def test_distinct_unseen_groups_are_drawn_independently(effects):
    fit = bl.fit(f"v ~ x + {effects}", field())
    curve = fit.curve({"x": [1.0] * 4, "g": ["new", "new", "other", "a"], "h": ["p"] * 4})
    draws = curve.draw(20_000)
    assert_close(draws[:, 0], draws[:, 1], 1)
    scale = fit.scales.loc["1|g"]
    apart = np.sqrt(2 * (scale["mean"] ** 2 + scale["sd"] ** 2))
    assert_close(np.std(draws[:, 0] - draws[:, 2]), apart, 0, 0.05)
    assert_close(np.mean(draws < curve.quantile(0.9), axis=0), [0.9] * 4, 1, 0.01)
