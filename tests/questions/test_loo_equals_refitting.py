"""`loo` gives what a fit without each row predicts for it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
import dense_noise as dense
from support import mean_tolerance, readings, take

DATA = readings(n=10)
RANGE = "y ~ poly(x, 0:2)"
COLUMNS = ["log_density", "residual", "cdf"]


def refitted(formula, data, **options):
    rows = []
    for row, y in enumerate(data["y"]):
        if "counts" in options:
            rest = data | {"count": data["count"] - (np.arange(len(data["y"])) == row)}
        else:
            rest = take(data, np.arange(len(data["y"])) != row)
        given = {"weights": data["weight"][[row]]} if "weights" in options else {}
        reading = bl.fit(formula, rest, **options).predict(take(data, [row]), **given)
        rows.append([reading.logpdf(y), y - reading.mean, reading.cdf(y)])
    return np.reshape(rows, (-1, 3))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ x + z", {"sigma": "error"}),
        ("y ~ x", {"weights": "weight"}),
        ("y ~ x", {"counts": "count"}),
        (RANGE, {}),
        (RANGE, {"sigma": "error"}),
        (RANGE, {"weights": "weight", "prior": bl.HyperG()}),
        (RANGE, {"prior": bl.Zellner(7)}),
        (RANGE, {"prior": bl.Normal(sd=3)}),
        (RANGE, {"prior": bl.Normal(sd=3), "sigma": 0.7}),
        ("y ~ maybe(x, z)", {}),
        ("y ~ x", {"sigma": 0.4, "noise": "scatter"}),
        ("y ~ x", {"sigma": 0.6, "noise": ["normal", "scatter"], "prior": bl.Normal(sd=3)}),
    ],
    ids=str,
)
def test_loo_equals_refitting(formula, options, monkeypatch):
    # The scale of the scatter's prior is held at what all the rows gave it.
    monkeypatch.setattr("bayeslin.model.noise.scatter.plausible_variance", lambda *_: 3.0)
    loo = bl.fit(formula, DATA, **options).loo()
    assert loo.exact
    assert_allclose(loo.rows[COLUMNS], refitted(formula, DATA, **options), rtol=0, atol=1e-6)


def test_student_loo_is_near_refitting_and_says_that_it_is_not_exact():
    data = readings(n=20)
    fit = bl.fit("y ~ x", data, noise="student")
    loo, tolerance = fit.loo(), min(mean_tolerance(fit), 0.1)
    assert not loo.exact
    assert_allclose(loo.rows[COLUMNS], refitted("y ~ x", data, noise="student"), 0, tolerance)


@pytest.mark.parametrize("noise", ["normal", "ar1"])
def test_a_correlated_row_is_predicted_from_all_the_others(noise):
    data = dense.series(n=7)
    covariance, design = dense.covariance_of(data), np.vander(data["x"], 2)
    sigma = "error" if noise == "ar1" else covariance
    nodes = dense.ar1_nodes(data["error"], np.arange(7), 7) if noise == "ar1" else [(0, covariance)]
    nodes, prior = list(nodes), dense.normal(2, 2.5)
    whole = dense.integrate(design, data["y"], nodes, prior, True).log_evidence
    found = bl.fit("y ~ x", data, sigma=sigma, noise=noise, prior=bl.Normal(sd=2.5)).loo().rows
    for row, y in enumerate(data["y"]):
        order = np.append(np.delete(np.arange(7), row), row)
        moved = [(weight, matrix[np.ix_(order, order)]) for weight, matrix in nodes]
        rest = dense.integrate(design[order], data["y"][order[:-1]], moved, prior, True)
        expected = whole - rest.log_evidence, y - rest.weights @ rest.means[:, -1]
        assert_allclose(found.loc[row, COLUMNS[:2]].astype(float), expected, rtol=0, atol=1e-6)


def test_the_totals_follow_from_the_rows_and_each_candidate_stands_alone():
    loo = bl.fit(RANGE, DATA).loo()
    rows = loo.rows
    assert loo.log_density == pytest.approx(rows["log_density"].sum())
    assert loo.standard_error == pytest.approx(np.sqrt(10 * rows["log_density"].var(ddof=0)))
    assert loo.rmse == pytest.approx(np.sqrt(np.mean(rows["residual"] ** 2)))
    assert loo.coverage == rows["cdf"].between(0.025, 0.975).mean() == rows["covered"].mean()
    assert list(loo.models["formula"]) == ["average", *loo.candidates]
    for formula, each in loo.candidates.items():
        assert_allclose(each.rows[COLUMNS], bl.fit(formula, DATA).loo().rows[COLUMNS], atol=1e-9)


def test_rows_keep_their_positions_past_a_gap():
    fit = bl.fit("y ~ x", DATA | {"x": np.where(np.arange(10) == 2, np.nan, DATA["x"])})
    assert list(fit.loo().rows.index) == list(fit.outliers().index) == [0, 1, *range(3, 10)]
