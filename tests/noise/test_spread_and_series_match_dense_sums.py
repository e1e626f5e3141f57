"""Spread, AR(1) on a clock, trends and their sums, against dense matrices summed over grids."""

from itertools import product

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayeslin as bl
import dense_noise as dense
from bayeslin.numerics.local_trend import Filter

RNG, N = np.random.default_rng(5), 14
TIMES = np.array([0, 1, 2, 3, 6, 7, 8, 12, 1, 2, 3, 4, 5, 9, 13, 15, 11.0])
EVERY = pd.DataFrame(
    {
        "t": TIMES,
        "site": list("aaaaaaaabbbbbbaab"),
        "x": RNG.uniform(-1, 2, N + 3),
        "w": RNG.uniform(0.5, 3, N + 3),
    }
)
EVERY["y"] = (
    1.5 + 0.7 * EVERY["x"] + np.sin(TIMES / 2) + RNG.normal(0, 0.3, N + 3) * (1 + EVERY["x"] ** 2)
)
ROWS, NEW = EVERY[:N].sample(frac=1, random_state=0), EVERY[N:]
DESIGN, Y = np.vander(EVERY["x"], 2, increasing=True), EVERY["y"].to_numpy()[:N]
SAME_SITE = np.equal.outer(*[EVERY["site"].to_numpy()] * 2)


def spread_nodes(columns, step=0.25, reach=6):
    """Log weights and sds. The prior is a t on the columns, once those are made orthonormal."""
    centred = columns - columns[:N].mean(axis=0)
    size = centred.shape[1]
    unit = centred @ np.linalg.inv(np.linalg.cholesky(centred[:N].T @ centred[:N] / N)).T
    law = stats.multivariate_t(np.zeros(size), 0.7**2 / size * np.eye(size), df=3)
    for point in product(np.arange(-reach, reach + step, step) / 2, repeat=size):
        yield law.logpdf(point) + size * np.log(step / 2), np.exp(unit @ point)


def series_nodes(times, positive=False):
    gaps = np.abs(np.subtract.outer(times, times))
    span = sum(np.ptp(own) for own in (times[:8], times[8:N]))
    if positive:
        values = np.exp(np.arange(-14, 2.2, 0.1))
        weights = 2 * 0.1 * values * dense.arcsine(values, span)
    else:
        values = np.arange(-5, 7, 0.16)
        weights = 0.16 * dense.arcsine(values, span)
    return [
        (np.log(w), np.tanh(t) ** gaps * SAME_SITE) for t, w in zip(values, weights, strict=True)
    ]


def assert_matches(fit, nodes, tolerance, new=NEW, design=DESIGN):
    expected = dense.integrate(design, Y, list(nodes), dense.flat(design.shape[1]), False)
    found = np.vstack(
        [fit.coefficients[["lower", "upper"]], np.transpose(fit.predict(new).interval())]
    )
    gaps = found - [expected.interval(k) for k in range(len(found))]
    assert np.abs(gaps / np.diff(found)).max() < tolerance  # as a share of each interval
    return expected


def test_spread_along_a_number_with_weights():
    fit, sds = (
        bl.fit("y ~ x", ROWS, weights="w", noise=bl.Spread("x")),
        EVERY["w"].to_numpy() ** -0.5,
    )
    nodes = [(w, np.diag((s * sds) ** 2)) for w, s in spread_nodes(EVERY[["x"]].to_numpy())]
    assert_matches(fit, nodes, 1e-4)


def test_spread_in_two_terms_and_its_evidence():
    columns = np.column_stack([EVERY["x"], EVERY["site"] == "b"])
    nodes = [(w, np.diag(s**2)) for w, s in spread_nodes(columns, 0.3, 4.5)]
    expected = assert_matches(bl.fit("y ~ x", ROWS, noise=bl.Spread("x + site")), nodes, 1e-3)
    plain = dense.integrate(DESIGN[:N], Y, [(0, np.eye(N))], dense.flat(2), False)
    found = bl.fit("y ~ x", ROWS, noise=["normal", "spread(site + x)"]).models.set_index("noise")
    gain = found["log_bayes_factor"]["spread(site + x)"] - found["log_bayes_factor"]["normal"]
    assert gain == pytest.approx(expected.log_evidence - plain.log_evidence, abs=1e-3)


def test_several_series_with_gaps_in_any_order():
    assert_matches(bl.fit("y ~ x", ROWS, noise=bl.AR1("t", by="site")), series_nodes(TIMES), 1e-5)


def test_uneven_times_keep_the_correlation_positive():
    every = EVERY.assign(t=TIMES + 0.45 * np.sin(7 * TIMES))
    step = np.median(every[:N].groupby("site")["t"].diff().dropna())
    fit = bl.fit("y ~ x", every[:N][::-1], noise=bl.AR1("t", by="site"))
    assert_matches(fit, series_nodes(every["t"].to_numpy() / step, True), 1e-4, every[N:])


def test_a_series_whose_spread_changes():
    fit = bl.fit("y ~ x", ROWS, noise=bl.Spread("site") + bl.AR1("t", by="site"))
    spreads = list(spread_nodes((EVERY[["site"]] == "b").to_numpy(float), 0.3, 4.5))
    nodes = [(w + v, m * np.outer(s, s)) for w, m in series_nodes(TIMES)[::2] for v, s in spreads]
    assert_matches(fit, nodes, 2e-3)


def wander(times, first, last):
    """The covariances of a unit level and slope, less the line through their ends."""
    every = np.append(times, [first, last]) - times.min()
    low, high = np.minimum.outer(every, every), np.maximum.outer(every, every)
    share = (times - first) / (last - first)
    pin = np.column_stack([np.eye(len(times)), share - 1, -share])
    return pin @ low @ pin.T, pin @ (low**2 * (3 * high - low) / 6) @ pin.T


def trend_nodes(times, noise):
    """Each part's root mean square is half-Cauchy, on twice the widened noise."""
    order, design = np.argsort(times[:N], kind="stable"), np.column_stack([DESIGN, times])[:N]
    left = (Y - design @ np.linalg.lstsq(design, Y)[0])[order]
    scale = 2 * max(np.sqrt(6 * np.mean(left**2) / np.mean(np.diff(left, 2) ** 2)), 1)
    span, (level, slope) = np.ptp(times[:N]), wander(times, times[:N].min(), times[:N].max())
    sizes = np.exp(np.arange(-9, 7, 0.4))
    for a, b in product(sizes, repeat=2):
        weight = np.log(a * b / (1 + a**2) / (1 + b**2))
        yield weight, noise + scale**2 * (a**2 * 6 / span * level + b**2 * 90 / span**3 * slope)


def test_a_trend_with_ties_at_times_before_among_and_after_the_rows():
    every = EVERY.assign(t=np.append(TIMES[:N], [-2, 10.3, 16]))
    times, fit = every["t"].to_numpy(), bl.fit("y ~ x + trend(t)", every[:N])
    design = np.column_stack([DESIGN, times])
    assert_matches(fit, trend_nodes(times, np.eye(N + 3)), 0.001, every[N:], design)
    curves = dense.integrate(
        design, Y, list(trend_nodes(times, np.diag(np.arange(N + 3) < N))), dense.flat(3), False
    )
    found = np.transpose(fit.curve(every[N:]).interval())
    assert np.abs((found - [curves.interval(k) for k in (3, 4, 5)]) / np.diff(found)).max() < 0.001


@pytest.mark.parametrize("noise", ["trend", "ar1"])
def test_loo_is_the_density_given_all_other_rows(noise):
    if noise == "trend":
        fit, design = bl.fit("y ~ x + trend(t)", EVERY[:N]), np.column_stack([DESIGN, TIMES])[:N]
        nodes = [(w, m[:N, :N]) for w, m in trend_nodes(TIMES, np.eye(N + 3))]
    else:
        fit, design = bl.fit("y ~ x", EVERY[:N], noise=bl.AR1("t", by="site")), DESIGN[:N]
        nodes = [(w, m[:N, :N]) for w, m in series_nodes(TIMES)]
    prior, loo = dense.flat(design.shape[1]), fit.loo()
    whole = dense.integrate(design, Y, nodes, prior, False).log_evidence
    for row in 0, 4, 7:
        kept = np.arange(N) != row
        rest = [(w, m[np.ix_(kept, kept)]) for w, m in nodes]
        expected = whole - dense.integrate(design[kept], Y[kept], rest, prior, False).log_evidence
        assert loo.rows["log_density"][row] == pytest.approx(expected, abs=0.02)
    assert "backtest" in loo.notes[0].text in " ".join(repr(loo).split())


@pytest.mark.parametrize(
    ("of_level", "of_slope"), [(0.3, 0.02), (1e-30, 1e-30), (1e12, 1e-9), (1e-9, 1e12)]
)
def test_the_filter_keeps_its_digits_at_extreme_variances(of_level, of_slope):
    mp.mp.dps = 60
    times = np.sort(np.append(RNG.uniform(0, 40, 27), [0, 17, 17 + 1e-9]))
    variances, y = RNG.uniform(0.3, 3, 30), RNG.normal(size=30)
    covariance = mp.diag(variances.tolist())
    for (i, a), (j, b) in product(enumerate(map(mp.mpf, times)), repeat=2):
        covariance[i, j] += (
            of_level * min(a, b) + of_slope * min(a, b) ** 2 * (3 * max(a, b) - min(a, b)) / 6
        )
    found = Filter(
        np.diff(times, prepend=0), variances[None], np.array([of_level]), np.array([of_slope])
    )
    inverse = covariance**-1
    assert -np.log(found.precisions).sum() == pytest.approx(
        float(mp.log(mp.det(covariance))), abs=1e-4
    )
    weighted = np.array((inverse * mp.matrix(y.tolist())).tolist(), float)[:, 0]
    assert np.sum(found.innovations(y[:, None]) ** 2) == pytest.approx(y @ weighted, rel=1e-5)
    assert_allclose(found.given_others[0], [float(inverse[i, i]) for i in range(30)], rtol=1e-3)


def test_power_noise_against_a_grid():
    rng = np.random.default_rng(2)
    x = np.repeat(np.geomspace(1, 100, 6), 3)
    y = rng.normal(2 * x, np.hypot(0.4, 0.16 * x))
    fit, logs = bl.fit("y ~ 0 + x", {"x": x, "y": y}, noise="power"), np.log(np.abs(y))
    slope, power, knee = np.meshgrid(
        np.linspace(1.7, 2.3, 121),
        np.linspace(0.01, 2.99, 75),
        np.linspace(-22, 14, 90),
        indexing="ij",
    )
    variances = 1 + (slope[..., None] * x / np.exp(knee[..., None])) ** (2 * power[..., None])
    misfit = np.sum((y - slope[..., None] * x) ** 2 / variances, axis=-1)
    density = (
        -np.log(variances).sum(axis=-1) / 2
        - len(x) / 2 * np.log(misfit)
        + stats.beta.logpdf(power / 3, 2, 4)
    )
    density += stats.logistic.logpdf(knee, logs.mean() - logs.std(), np.hypot(1.5, logs.std() / 2))
    weights = special.softmax(density)
    for found, values in (fit.coefficients.loc["x"], slope), (fit.scales.loc["power"], power):
        mean = np.sum(weights * values)
        sd = np.sqrt(np.sum(weights * (values - mean) ** 2))
        assert_allclose(found[["mean", "sd"]].astype(float), [mean, sd], 0, 0.12 * sd)
