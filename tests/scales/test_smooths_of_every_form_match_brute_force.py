"""Smooths by a level or a number, cycles and surfaces agree with the rows' covariance on a grid."""

import numpy as np
import pytest
from scipy import linalg, special
from scipy.interpolate import BSpline

import bayeslin as bl
from dense_scales import Dense, indicators, plausible, wiggles, with_ones
from support import assert_close

RNG, ROWS = np.random.default_rng(3), 70
X, Z = RNG.uniform(3, 10, ROWS), RNG.uniform(-20, 50, ROWS)
G = np.array(list("ab"))[RNG.integers(2, size=ROWS)]
Y = 4 * np.sin(X) * (1 + Z / 40) + 3 * (G == "b") * np.cos(X) + RNG.normal(0, 0.7, ROWS)
DATA = {"x": X, "z": Z, "g": G, "y": Y}
NEW = {"x": np.array([4.0, 6.3, 9.1]), "z": np.array([30.0, -7.0, 11.0]), "g": list("bab")}


def by_level(rows, shared):
    levels, x = indicators(rows["g"], "ab"), rows["x"]
    blocks = [wiggles(X, 6, x) * level[:, None] for level in levels.T]
    return np.hstack([levels, levels * x[:, None]]), [np.hstack(blocks)] if shared else blocks


def beside_levels(rows):
    flat, blocks = by_level(rows, shared=True)
    return flat, [wiggles(X, 6, rows["x"]), *blocks]


def by_number(rows):
    x, z = rows["x"], rows["z"]
    return with_ones(z, x * z), [wiggles(X, 6, x) * z[:, None]]


def beside_number(rows):
    x, z, curves = rows["x"], rows["z"], wiggles(X, 6, rows["x"])
    return with_ones(x, z, x * z), [curves, curves * (z - (Z.min() + Z.max()) / 2)[:, None]]


def waves(x):
    orders = np.arange(1, 6)
    angles = 2 * np.pi * np.outer(x, orders) / 6.5
    return np.hstack([np.cos(angles) / orders**2, np.sin(angles) / orders**2])


def cycles_by_level(rows):
    levels = indicators(rows["g"], "ab")
    return levels, [waves(rows["x"]) * level[:, None] for level in levels.T]


# Each has its columns, and the lines that each of its scales counts in its edf.
CASES = {
    "smooth(x, 6, by=g)": (lambda rows: by_level(rows, shared=False), [1, 1]),
    "g + x + smooth(x, 6, by=g)": (lambda rows: by_level(rows, shared=False), [1, 1]),
    "smooth(x, 6):g": (lambda rows: by_level(rows, shared=True), [2]),
    "smooth(x, 6)*g": (beside_levels, [1, 2]),
    "smooth(x, 6, by=z)": (by_number, [1]),
    "smooth(x, 6):z": (by_number, [1]),
    "smooth(x, 6)*z": (beside_number, [1, 1]),
    "smooth(x, 6) + smooth(x, 6, by=z)": (beside_number, [1, 1]),
    "smooth(x, 5, period=6.5)": (
        lambda rows: (np.ones((len(rows["x"]), 1)), [waves(rows["x"])]),
        [0],
    ),
    "smooth(x, 5, period=6.5, by=g)": (cycles_by_level, [0, 0]),
}


@pytest.mark.parametrize("terms", CASES)
def test_independent_blocks_match_the_rows_covariance(terms):
    columns, lines = CASES[terms]
    dense, fit = Dense(Y, *columns(DATA)), bl.fit(f"y ~ {terms}", DATA)
    dense.check(fit.curve(NEW), *columns(NEW), tolerance=1e-4)
    dense.check(fit.predict(NEW), *columns(NEW), reading=True, tolerance=1e-4)
    edf = [dense.edf(block) + count for block, count in enumerate(lines)]
    assert_close(fit.scales["edf"], edf, 1, 1e-3)


def margin(x, size):
    """B-splines, their Gram matrix over the range, and their penalty, as that of a unit curve."""
    knots = x.min() + np.ptp(x) * np.arange(-3, size + 1) / (size - 3)
    splines, count = BSpline(knots, np.eye(size), 3), 20 * (size - 3)
    even = splines(x.min() + np.ptp(x) * (np.arange(count) + 0.5) / count)
    curves = wiggles(x, size, np.linspace(x.min(), x.max(), 20 * size))
    bends = np.diff(np.eye(size), 2, axis=0)
    return splines, even.T @ even / count, bends.T @ bends * np.mean(np.sum(curves**2, axis=1))


@pytest.mark.parametrize(
    "terms", ["smooth(x, z, size=(6, 5))", "smooth(z, 5):smooth(x, 6)", "smooth(x, z, (6, 5)):g"]
)
def test_a_surface_matches_the_rows_covariance(terms):
    (along_x, gram_x, rough_x), (along_z, gram_z, rough_z) = margin(X, 6), margin(Z, 5)
    rows = {name: np.append(DATA[name], NEW[name]) for name in NEW}
    x, z, gram = rows["x"], rows["z"], np.kron(gram_x, gram_z)
    sheets = indicators(rows["g"], "ab") if ":g" in terms else np.ones((len(x), 1))
    products = (along_x(x)[:, :, None] * along_z(z)[:, None]).reshape(len(x), -1)
    flat = np.hstack([with_ones(x, z, x * z) * sheet[:, None] for sheet in sheets.T])
    contrasts = linalg.null_space(flat[:ROWS].T)
    through = flat[ROWS:] @ np.linalg.pinv(flat[:ROWS])
    # The contrasts of the rows, and what the flat part leaves of the new points.
    seen = linalg.block_diag(contrasts.T, np.eye(3))
    seen[-3:, :ROWS] = -through
    y, size = contrasts.T @ Y, contrasts.shape[1]

    def bent(ratio):
        precision = np.kron(rough_x, gram_z) / ratio + ratio * np.kron(gram_x, rough_z)
        values, vectors = linalg.eigh(precision, gram)
        return products @ vectors[:, 4:], 1 / values[4:]

    unit = bent(1.0)[0][:ROWS]
    blocks = [unit * sheet[:ROWS, None] for sheet in sheets.T]
    reach = plausible(Y, flat[:ROWS], blocks) / np.mean(np.sum(unit**2, axis=1))
    u, nodes = np.arange(-40, 25, 0.25), []
    for log_ratio in np.arange(-13, 13.1, 0.25):
        columns, variances = bent(np.exp(log_ratio))
        kernel = columns * (variances / variances.mean()) @ columns.T * (sheets @ sheets.T)
        kernel = seen @ kernel @ seen.T
        values, vectors = np.linalg.eigh(kernel[:size, :size])
        g, along, cross = reach * np.exp(u)[:, None], vectors.T @ y, kernel[size:, :size] @ vectors
        spread = 1 + g * np.maximum(values, 0)
        misfit = np.sum(along**2 / spread, axis=1)
        log = -np.log(spread).sum(axis=1) / 2 - size / 2 * np.log(misfit) + u / 2
        log -= np.logaddexp(0, u) + np.logaddexp(0, log_ratio) + np.logaddexp(0, -log_ratio)
        mean = through @ Y + g * (along / spread) @ cross.T
        variance = g * kernel.diagonal()[size:] - g**2 / spread @ cross.T**2
        variance = (variance + np.sum(through**2, axis=1)) * misfit[:, None] / (size - 2)
        nodes.append((log, mean, variance, np.full(len(u), special.expit(log_ratio))))
    logs, means, variances, shares = map(np.concatenate, zip(*nodes, strict=True))
    weights = special.softmax(logs)
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))

    fit = bl.fit(f"y ~ {terms}", DATA)
    assert_close(fit.curve(NEW).mean, mean, sd, 1e-4)
    assert_close(fit.curve(NEW).sd, sd, 0, 1e-4)
    share = fit.scales["mean"].iloc[1]
    of_x = share if fit.scales.index[1].endswith("share of x") else 1 - share
    assert_close(of_x, weights @ shares, 1, 1e-4)
