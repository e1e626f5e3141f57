"""Bounded fits agree with quadrature over the allowed coefficients."""

import numpy as np
import pytest
from scipy import special, stats

import bayeslin as bl
from support import LINE, assert_close, by_formula, evidence_tolerance, mean_tolerance, readings

NEW = {"x": np.array([-0.5, 2.2]), "z": np.array([4.0, 1.0])}
FREE = (None, None)


def axis(limits, centre, width):
    """Gauss's rule in the angle θ, for the value centre + width·tan θ."""
    ends = np.array([-np.inf if limits[0] is None else limits[0], np.inf])
    ends[1] = ends[1] if limits[1] is None else limits[1]
    low, high = np.arctan((ends - np.clip(centre, *ends)) / width)
    nodes, weights = special.roots_legendre(160)
    angles = low + (high - low) * (nodes + 1) / 2
    values = np.clip(centre, *ends) + width * np.tan(angles)
    return values, weights * (high - low) / 2 * width / np.cos(angles) ** 2


class Plane:
    """The posterior of y ~ 0 + x + z on a grid over a box, under a flat or a normal prior."""

    def __init__(self, data, box, sigma, sd, near):
        (a, da), (b, db) = map(axis, box, near["mean"], 2 * near["sd"])
        self.points = np.stack(np.meshgrid(a, b, indexing="ij"), axis=-1).reshape(-1, 2)
        rss = np.sum((data["y"] - self.points @ [data["x"], data["z"]]) ** 2, axis=1)
        n = len(data["y"])
        if sigma is None:
            logs, self.dof, self.noise = -n / 2 * np.log(rss), n, np.sqrt(rss / n)
        else:
            logs = -rss / (2 * sigma**2) - n / 2 * np.log(2 * np.pi * sigma**2)
            self.dof, self.noise = np.inf, sigma
        if sd is not None:
            logs += stats.norm.logpdf(self.points, 0, sd).sum(axis=1)
        logs += np.log(np.outer(da, db).ravel())
        self.log_mass = special.logsumexp(logs)
        self.weights = np.exp(logs - self.log_mass)
        self.mean = self.weights @ self.points
        self.covariance = np.cov(self.points.T, aweights=self.weights, ddof=0)


BOXES = {
    "one side": ((0.5, None), FREE),
    "an interval": (FREE, (0.2, 0.7)),
    "far outside": ((None, -9), FREE),
    "two": ((0.5, None), (0.2, 0.7)),
    "two far outside": ((None, -9), (None, -3)),
}


@pytest.mark.parametrize(("sigma", "sd"), [(None, None), (0.8, None), (0.8, 2.5), (None, 2.5)])
@pytest.mark.parametrize("box", BOXES.values(), ids=BOXES)
def test_coefficients_predictions_evidence_and_draws(box, sigma, sd):
    data = readings()
    bounds = {name: limits for name, limits in zip("xz", box, strict=True) if limits != FREE}
    prior = bl.Flat() if sd is None else bl.Normal(sd=sd)
    fit = bl.fit("y ~ 0 + x + z", data, sigma=sigma, prior=prior, bounds=bounds)
    exact = len(bounds) == 1
    assert fit.accuracy.exact == exact
    tolerance = 1e-5 if exact else min(mean_tolerance(fit), 0.02)
    table = fit.coefficients
    plane = Plane(data, box, sigma, sd, table)
    sds = np.sqrt(plane.covariance.diagonal())
    assert_close((table["mean"] - plane.mean) / sds, [0, 0], 1, tolerance)
    assert_close(table["sd"], sds, 0, tolerance)
    assert_close(fit.covariance, plane.covariance, np.outer(sds, sds), 2 * tolerance)
    for end, share in (("lower", 0.025), ("upper", 0.975)):
        below = Plane(data, ((box[0][0], table.loc["x", end]), box[1]), sigma, sd, table)
        assert_close(np.exp(below.log_mass - plane.log_mass), share, 1, tolerance / 4)

    curves, reading = (plane.points @ [NEW["x"], NEW["z"]]).T, fit.predict(NEW)
    upper = reading.quantile(0.9)[:, None]
    chance = stats.t.cdf(upper, plane.dof, curves, plane.noise) @ plane.weights
    assert_close(chance, [0.9, 0.9], 1, tolerance / 4)
    density = stats.t.pdf(upper, plane.dof, curves, plane.noise) @ plane.weights
    assert_close(reading.logpdf(upper[:, 0]), np.log(density), 1, 2 * tolerance)

    draws = fit.draw(8000)
    assert_close((draws.mean() - plane.mean) / sds, [0, 0], 1, 0.05)
    log_prior = 0
    for name, (low, high) in bounds.items():
        low, high = -np.inf if low is None else low, np.inf if high is None else high
        assert draws[name].between(low, high).all()
        log_prior += np.log(np.diff(stats.norm.cdf([low, high], 0, sd or 1))[0])
    if sigma and sd:
        assert_close(fit.log_evidence - plane.log_mass + log_prior, 0, 1, tolerance)


@pytest.mark.parametrize(
    ("extra", "options"),
    [
        ("", {}),
        ("", {"sigma": 3.0, "prior": bl.Normal(sd=4)}),
        ("", {"prior": bl.Normal(sd=4)}),
        (" + (1 | count)", {}),
        (" + (1 | count)", {"noise": "student"}),
    ],
    ids=str,
)
def test_the_free_coefficients_match_draws_that_were_rejected_outside_the_bounds(extra, options):
    data, formula = readings(n=30), "y ~ x + z + error" + extra
    data["y"] = 4 * data["y"]
    free = bl.fit(formula, data, **options)
    draws = free.draw(400_000)
    low = draws[["x", "z"]].quantile(0.3)
    draws = draws[(draws[["x", "z"]] > low).all(axis=1)]
    fit = bl.fit(formula, data, bounds={name: (low[name], None) for name in "xz"}, **options)
    table, tolerance = fit.coefficients, mean_tolerance(fit, free, free) + 4 / len(draws) ** 0.5
    assert_close((table["mean"] - draws.mean()) / draws.std(), 0 * table["mean"], 1, tolerance)
    assert_close(table["sd"], draws.std(), 0, 2 * tolerance)


def test_a_slope_that_must_be_positive():
    data = {"x": np.arange(6.0), "y": [1.0, -1, -1, 1, 1, -1]}
    slope = bl.fit("y ~ x", data, bounds={"x": (0, None)}).coefficients.loc["x"]
    assert_close(slope[["mean", "lower", "upper"]], [0.279149, 0.008528, 1.012801], 1, 6e-7)


def test_a_bound_thousands_of_sds_away_leaves_an_exponential_tail():
    slope = bl.fit("y ~ x", LINE, sigma=0.002, bounds={"x": (None, 0)}).coefficients.loc["x"]
    scale = 0.002**2 / 17.5 / 1.99142857143
    expected = scale * np.array([-1, 1, np.log(0.025), np.log(0.975)])
    assert_close(slope, expected, 0, 1e-4)


def test_a_bound_that_the_data_are_far_inside_changes_nothing():
    free, bound = (bl.fit("y ~ x", LINE, sigma=0.2, bounds=b) for b in (None, {"x": (0, None)}))
    assert_close(bound.coefficients, free.coefficients)


@pytest.mark.parametrize(
    ("formula", "prior"),
    [
        ("y ~ x + z", bl.Ridge()),
        ("y ~ x + z", bl.ZellnerSiow()),
        ("y ~ smooth(x, 6) + z", None),
        ("y ~ x + z + (1 | count)", None),
    ],
)
def test_a_bound_truncates_a_posterior_with_learned_scales(formula, prior):
    free = bl.fit(formula, readings(), prior=prior).contrast({"z": 1})
    low = free.quantile(0.7)[0]
    bound = bl.fit(formula, readings(), prior=prior, bounds={"z": (low, None)})
    ends = bound.coefficients.loc["z", ["lower", "upper"]].to_numpy(float)
    assert_close(free.cdf(ends[:, None])[:, 0], 0.7 + 0.3 * np.array([0.025, 0.975]), 1, 1e-5)


@pytest.mark.parametrize(
    ("prior", "sigma"), [(None, None), (bl.Ridge(), None), (bl.Normal(sd=2), 0.8)]
)
@pytest.mark.parametrize("limits", [(0, None), (None, 0)])
def test_the_evidence_in_a_range_gains_the_posterior_over_the_prior_mass(limits, prior, sigma):
    def fitted(**options):
        return bl.fit("y ~ poly(x, 0:2)", readings(), prior=prior, sigma=sigma, **options)

    free, bound = fitted(), fitted(bounds={"x^2": limits})
    square = free.contrast({"x^2": 1})
    before = by_formula(free)
    # Only the quadratic has mass off zero, and half of its prior is on either side.
    side = square.cdf(-1e-12)[0] if limits[0] is None else 1 - square.cdf(1e-12)[0]
    after = before.where(before.index != "y ~ poly(x, 2)", 2 * side)
    assert_close(by_formula(bound), after / after.sum(), 0, 1e-5)
    draws = bound.draw(4000)["x^2"]
    assert (draws <= 0).all() if limits[0] is None else (draws >= 0).all()
    assert_close(np.mean(draws != 0), 2 * side / after.sum(), 1, 0.03)


def test_two_bounds_on_trial_are_renormalised_by_their_correlated_prior():
    data, formulas, prior = readings(), ["y ~ 1", "y ~ x + z"], bl.Zellner(g=9)
    free = bl.fit(formulas, data, prior=prior)
    bound = bl.fit(formulas, data, prior=prior, bounds={"x": (0, None), "z": (0, None)})
    draws = bl.fit(formulas[1], data, prior=prior).draw(200_000)
    posterior = np.mean((draws["x"] > 0) & (draws["z"] > 0))
    quadrant = 1 / 4 - np.arcsin(np.corrcoef(data["x"], data["z"])[0, 1]) / (2 * np.pi)
    gain = np.diff(by_formula(bound, "log_bayes_factor") - by_formula(free, "log_bayes_factor"))
    assert_close(
        gain[0], np.log(posterior / quadrant), 1, min(evidence_tolerance(bound) + 0.005, 0.03)
    )


@pytest.mark.parametrize(
    ("formula", "bounds", "remedy"),
    [
        ("y ~ poly(x, 0:1)", {"x": (1, None)}, "zero"),
        ("y ~ poly(x, 0:1)", {"x": (-1, 1)}, r"\(0, None\)"),
        ("y ~ x", {"slope": (0, None)}, "slope"),
        ("y ~ x", {"x": (2, 1)}, "x"),
    ],
)
def test_impossible_bounds_are_explained(formula, bounds, remedy):
    with pytest.raises(bl.InputError, match=remedy):
        repr(bl.fit(formula, readings(), bounds=bounds))
