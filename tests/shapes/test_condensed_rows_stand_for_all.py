"""A long table's shape is sampled on condensed rows, which give what all the rows would."""

from dataclasses import replace

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.inference.shapes import condensing, long_tables
from bayeslin.results import goodness
from bayeslin.results.shaped import squares

RNG = np.random.default_rng(3)
X, U, WEIGHTS = 40 + RNG.gamma(3, 2, 2400), RNG.normal(size=2400), RNG.uniform(0.2, 5, 2400)
LEVELS, ERRORS = RNG.choice(["a", "b"], 2400), 0.3 * RNG.normal(size=2400) / np.sqrt(WEIGHTS)
CURVES = {
    "y ~ hinge(x, 2) + u": 0.2 * np.abs(X - 44) - 0.3 * np.maximum(X - 49, 0) + 0.7 * U,
    "y ~ step(x) + u": 0.2 * (X > 45.5) - U,
    "y ~ decay(x, by=g)": 3 * np.exp((40 - X) / np.where(LEVELS == "a", 3, 5)),
}


def fitted(formula):
    data = {"x": X, "u": U, "g": LEVELS, "w": WEIGHTS, "y": CURVES[formula] + ERRORS}
    fit = bl.fit(formula, data, weights="w")
    return fit, np.array([fit.coefficients["mean"], fit.coefficients["sd"]])


def watched(monkeypatch):
    """Has an entry for each posterior from condensed rows that passed its check."""
    passed, less_accurate = [], long_tables._less_accurate
    monkeypatch.setattr(
        long_tables, "_less_accurate", lambda *given: passed.append(1) or less_accurate(*given)
    )
    return passed


@pytest.mark.parametrize("formula", CURVES)
def test_the_posterior_is_that_of_all_the_rows(formula, monkeypatch):
    passed = watched(monkeypatch)
    found = fitted(formula)[1]
    assert passed
    monkeypatch.setattr(long_tables, "LONG", np.inf)
    wanted = fitted(formula)[1]
    assert (np.abs(found - wanted) / wanted[1]).max() < 0.05


def test_rows_that_are_condensed_badly_are_not_used(monkeypatch):
    def wrong(profile, trials):
        short = condensing.condensed(profile, trials)
        return replace(short, response=1.01 * short.response)

    passed = watched(monkeypatch)
    monkeypatch.setattr(long_tables, "condensed", wrong)
    assert np.isfinite(fitted("y ~ step(x) + u")[1]).all()
    assert not passed


@pytest.mark.parametrize("formula", CURVES)
def test_r_squared_from_some_draws_is_that_from_all(formula, monkeypatch):
    sums = []

    def recorded(analysis):
        sums.append(squares.sampled_rss(analysis))

    monkeypatch.setattr(goodness, "sampled_rss", recorded)
    r_squared = fitted(formula)[0].goodness["r_squared"]
    y, weights = CURVES[formula] + ERRORS, WEIGHTS / WEIGHTS.mean()
    total = weights @ (y - np.average(y, weights=weights)) ** 2
    assert sums[0] == pytest.approx((1 - r_squared) * total, rel=4e-4)
