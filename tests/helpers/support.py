"""Small data sets and comparisons that several test files use."""

import numpy as np
from numpy.testing import assert_allclose

LINE = {"x": np.arange(6.0), "y": np.array([1.1, 2.9, 5.2, 6.8, 9.1, 11.0])}

# Bishop, Pattern Recognition and Machine Learning (2006), section 1.1.
BISHOP = {
    "x": np.round(np.arange(10) / 9, 6),
    "t": np.array([
        0.349486, 0.830839, 1.007332, 0.971507, 0.133066,
        0.166823, -0.848307, -0.445686, -0.563567, 0.261502,
    ]),
}  # fmt: skip


def readings(seed=0, n=14):
    """A weak parabola, with no symmetry and no variance near 1."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-0.7, 2.6, n)
    return {
        "x": x,
        "y": 4.2 + 1.9 * x - 0.8 * x**2 + rng.normal(0, 0.6, n) * 1.3,
        "z": rng.normal(3, 2.5, n) + x,
        "error": rng.uniform(0.3, 0.9, n),
        "weight": rng.uniform(2, 30, n),
        "count": rng.integers(1, 4, n),
    }


def take(table, rows):
    return {name: column[rows] for name, column in table.items()}


def kinds(fit):
    return [note.kind for note in fit.notes]


def by_formula(fit, column="probability"):
    return fit.models.set_index("formula")[column].sort_index()


def t_scale(sd, df):
    """The scale of a Student-t distribution with this standard deviation."""
    return sd * np.sqrt((df - 2) / df)


def assert_close(actual, expected, scale=0.0, tolerance=1e-8):
    """Agreement relative to the value or, for a value that may be near zero, to `scale`."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    assert actual.shape == expected.shape
    unit = np.maximum(np.maximum(np.abs(expected), scale), np.finfo(float).tiny)
    assert_allclose(actual / unit, expected / unit, rtol=0, atol=tolerance, equal_nan=False)


def assert_same_models(actual, expected):
    assert list(by_formula(actual).index) == list(by_formula(expected).index)
    assert_close(by_formula(actual), by_formula(expected), scale=1)


def assert_same_fit(actual, expected):
    assert_same_models(actual, expected)
    wanted = expected.coefficients
    assert sorted(actual.coefficients.index) == sorted(wanted.index)
    assert_close(actual.coefficients.loc[wanted.index], wanted, scale=wanted[["sd"]].to_numpy())
    assert_close(actual.noise_sd.mean, expected.noise_sd.mean)


def mean_tolerance(*fits):
    """Four of the stated errors of a mean, in sds, or of a difference between two fits' means."""
    return 4 * np.linalg.norm([fit.accuracy.mean_error for fit in fits])


def evidence_tolerance(fit):
    """Four of the stated errors of a log evidence, and never more than the library promises."""
    return min(4 * fit.accuracy.log_evidence_error, 0.1)
