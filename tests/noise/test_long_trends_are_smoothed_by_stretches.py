"""The chain over stretches of rows, against the smoother over every row."""

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.numerics import trend_smoothers
from bayeslin.numerics.trend_smoothers import ByRow, ByStretch, Series, Variances

ROWS = 1200


def problem(is_even):
    """With ties, and new rows before, at and after the ends, at a row and between rows."""
    rng = np.random.default_rng(4)
    gaps = np.ones(ROWS - 1) if is_even else rng.choice([0, 0.4, 1, 7], ROWS - 1)
    steps = np.append(0, np.cumsum(gaps))
    end = steps[-1]
    asked = np.array([-90, -3, 0, 0.2, steps[500], 0.7 * end, end - 0.3, end, end + 2, end + 150])
    within = np.clip(asked, 0, end)
    every = np.concatenate([within, steps, [end]])
    places = np.argsort(np.argsort(every, kind="stable"))
    series = Series(np.sort(every), places[10:-1], places[-1], places[:10], asked - within)
    matrix = np.column_stack([np.ones(ROWS), steps / end, rng.normal(size=ROWS).cumsum()])
    return series, matrix, np.full((ROWS, 1), 2.3) if is_even else rng.uniform(0.2, 9, (ROWS, 1))


@pytest.mark.parametrize("is_slope", [False, True])
@pytest.mark.parametrize("is_even", [False, True])
@pytest.mark.parametrize("differ_by_node", [False, True])
def test_moments_agree_at_extreme_variances(is_even, is_slope, differ_by_node):
    series, matrix, of_rows = problem(is_even)
    scales = np.meshgrid([1e-14, 1e-6, 0.03, 1e4], [1e-22, 1e-9, 1e-3, 1e4])
    of_rows = of_rows * np.linspace(0.5, 3, 16) if differ_by_node else of_rows
    variances = Variances(of_rows, *map(np.ravel, scales))
    means, spreads = ByStretch(series, matrix).moments(variances, is_slope)
    wanted, wanted_spreads = ByRow(series, matrix).moments(variances, is_slope)
    rounding = 1e-12 * (1 + variances.of_level + variances.of_slope)  # all that is left at a pin
    sds = np.sqrt(wanted_spreads + rounding[:, None])
    assert np.abs((means - wanted) / sds[..., None]).max() < 1e-5
    assert np.abs((spreads - wanted_spreads) / sds**2).max() < 1e-3


@pytest.mark.parametrize("is_slope", [False, True])
def test_draws_have_the_same_covariance(is_slope):
    series, matrix, of_rows = problem(is_even=False)
    both = Variances(of_rows, np.array([0.5, 2e-4]), np.array([0.1, 3e-8]))
    second, rng = Variances(of_rows, both.of_level[1:], both.of_slope[1:]), np.random.default_rng(1)
    smoother = ByStretch(series, matrix)
    sds = np.sqrt(smoother.moments(both, is_slope)[1][1] + 1e-12)[:, None]
    found = np.cov(smoother.errors(second, is_slope, 40_000, rng) / sds)
    wanted = np.cov(ByRow(series, matrix).errors(second, is_slope, 6000, rng) / sds)
    assert np.abs(found - wanted).max() < 0.07
    assert np.diag(found)[sds[:, 0] > 1e-5] == pytest.approx(1, abs=0.03)


def test_a_fit_predicts_the_same_either_way(monkeypatch):
    rng, t = np.random.default_rng(2), np.arange(ROWS)
    data = {"t": t, "y": rng.normal(0, 0.05, ROWS).cumsum() + rng.normal(0, 0.3, ROWS)}
    new = {"t": [1300, 17.5, -4, 17.5, 800, ROWS - 1]}
    found = bl.fit("y ~ trend(t)", data).predict(new).table()
    monkeypatch.setattr(trend_smoothers, "_LONG", np.inf)
    wanted = bl.fit("y ~ trend(t)", data).predict(new).table()
    for name in ("mean", "sd", "lower", "upper"):
        assert found[name] == pytest.approx(wanted[name], abs=1e-8)
