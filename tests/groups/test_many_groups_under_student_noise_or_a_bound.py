"""Each group's effects are integrated on their own, against a dense grid and a Markov chain."""

import numpy as np
import pytest
from scipy import stats

import bayeslin as bl
from bayeslin.inference.conditionals.blocked import GroupRows
from bayeslin.inference.heavy_tails.quadrature import Quadrature
from bayeslin.inference.heavy_tails.rows import Point, Rows
from student_groups import OnAGrid, chain
from support import assert_close, evidence_tolerance

METHOD = "quadrature in each group"
TORN = 0  # the group whose two readings disagree


def simulated(groups, fewest, most, seed, slope=0.4):
    """The data, and the true effects in the order of the coefficients."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), rng.integers(fewest, most + 1, groups))
    x = rng.normal(0.5, 1.4, len(g))
    effects = np.array([[2.3, 0], [0.4, 0.9]]) @ rng.normal(size=(2, groups))
    y = 3 + slope * x + effects[0, g] + effects[1, g] * x + 0.6 * rng.standard_t(4, len(g))
    return {"x": x, "g": g, "y": y}, effects.ravel()


@pytest.fixture(scope="module")
def tiny():
    """Groups of one to three rows, some with wild readings, and one torn between two sets."""
    rng = np.random.default_rng(1)
    g = np.repeat(np.arange(160), [2, 10, 1, *rng.integers(1, 4, 157)])
    y = 3 + rng.normal(0, 4, 160)[g] + 0.6 * rng.standard_t(4, len(g))
    y[:13] = -2, 8.5, *(np.repeat([-3, 9], 5) + np.tile(np.linspace(-0.4, 0.4, 5), 2)), 40
    y[20::40] += 12
    grids = np.linspace(1.2, 4.6, 15), np.geomspace(0.4, 3.5, 36), np.geomspace(2.6, 6.5, 19)
    data = {"g": g, "y": y}
    fit = bl.fit("y ~ 1 + (1 | g)", data, noise="student")
    assert fit.accuracy.method == METHOD
    return data, fit, OnAGrid(y, g, 4, *grids, np.arange(-28, 48, 0.1))


def test_scales_and_evidence_match_a_grid(tiny):
    data, fit, truth = tiny
    found = (fit.noise_sd.to_frame(), fit.coefficients, fit.scales)
    for table, axis, values in zip(
        found, range(3), (truth.sds, truth.means, truth.taus), strict=True
    ):
        masses = np.moveaxis(truth.weights, axis, 0).sum(axis=(1, 2))
        sd = np.sqrt(masses @ (values - masses @ values) ** 2)
        assert table["mean"].iloc[0] == pytest.approx(masses @ values, abs=0.05 * sd)
        assert table["sd"].iloc[0] == pytest.approx(sd, rel=0.05)
    both = bl.fit("y ~ 1 + (1 | g)", data, noise=["normal", "student"])
    expected = truth.log_marginal - truth.normal_log_marginal()
    assert np.ptp(both.models["log_bayes_factor"]) == pytest.approx(
        expected, abs=evidence_tolerance(both)
    )


def test_effects_with_two_peaks_match_a_grid(tiny):
    _, fit, truth = tiny
    masses, curve = truth.masses().sum(axis=0), fit.curve({"g": np.arange(160)})
    means = masses @ truth.levels
    sds = np.sqrt(masses @ truth.levels**2 - means**2)
    assert_close(curve.mean - means, 0 * means, sds, 0.05)
    assert_close(curve.sd, sds, 0, 0.05)
    cdfs = np.cumsum(masses, axis=1) - masses / 2
    for level in 0.5, 0.95:
        shares = 0.5 - level / 2, 0.5 + level / 2
        ends = np.transpose([np.interp(shares, cdf, truth.levels) for cdf in cdfs])
        assert_close(curve.interval(level) - ends, 0 * ends, sds, 0.1)
    draws = fit.curve({"g": [TORN, 1]}).draw(20_000, seed=0)
    for own, cdf in zip(draws.T, cdfs[:2], strict=True):
        assert 0.3 < np.interp(3, truth.levels, cdf) < 0.7
        assert (
            stats.kstest(own, lambda v, cdf=cdf: np.interp(v, truth.levels, cdf)).statistic < 0.04
        )
    assert abs(np.corrcoef(draws.T)[0, 1]) < 0.06


def test_predictions_and_loo_match_a_grid(tiny):
    data, fit, truth = tiny
    for level in 0.5, 0.99:
        ends = np.ravel(fit.predict({"g": [999]}).interval(level))
        assert truth.new_group_cdf(ends[1]) - truth.new_group_cdf(ends[0]) == pytest.approx(
            level, abs=0.002
        )
    end = fit.predict({"g": [TORN]}).interval(0.95)[1][0]
    chances = stats.t.cdf(end, 4, truth.levels, truth.sds[:, None])
    assert np.sum(truth.masses()[:, TORN] * chances) == pytest.approx(0.975, abs=0.005)
    (densities, residuals), rows = truth.left_out(), fit.loo(data).rows
    assert np.median(np.abs(rows["log_density"] - densities)) < 0.02
    assert rows["log_density"].sum() == pytest.approx(densities.sum(), abs=1.5)
    assert np.median(np.abs(rows["residual"] - residuals)) < 0.05


@pytest.mark.parametrize("least", [-np.inf, 0.0])
def test_correlated_effects_match_a_chain(least, tmp_path):
    data, _ = simulated(120, 3, 9, seed=2, slope=0.05)
    bounds = {"bounds": {"x": (0, None)}} if least == 0 else {}
    fit = bl.fit("y ~ x + (x | g)", data, noise="student", **bounds)
    assert fit.accuracy.method == METHOD
    core, effects = chain(data["y"], data["x"], data["g"], 4, 10_000, least)
    table = fit.coefficients
    found = np.vstack(
        [
            each.to_numpy()[:, :4]
            for each in (table[:2], fit.noise_sd.to_frame(), fit.scales, table[2:])
        ]
    )
    draws = np.hstack([core, effects])
    sds = draws.std(axis=0)
    # The limit of 0.05 sd, and three of the chain's own errors.
    assert_close(found[:, 0] - draws.mean(axis=0), 0 * sds, sds, 0.11)
    assert_close(found[:, 1], sds, 0, 0.1)
    assert np.abs(np.mean(draws < found[:, 2], axis=0) - 0.025).max() < 0.012
    assert np.abs(np.mean(draws > found[:, 3], axis=0) - 0.025).max() < 0.012

    fit.save(tmp_path / "fit.json")
    loaded, new = bl.load(tmp_path / "fit.json"), {"x": [2.0, -1.0], "g": [7, 999]}
    assert_close(loaded.curve(new).to_frame(), fit.curve(new).to_frame(), 0, 1e-9)
    assert_close(loaded.predict(new).to_frame(), fit.predict(new).to_frame(), 0, 1e-9)
    assert loaded.loo(data).log_density == pytest.approx(fit.loo(data).log_density)


def test_intervals_cover_more_effects_than_could_be_drawn():
    data, effects = simulated(2600, 8, 14, seed=3)
    fit = bl.fit("y ~ x + (x | g)", data, noise="student")
    table = fit.coefficients[2:]
    assert np.mean((table["lower"] < effects) & (effects < table["upper"])) == pytest.approx(
        0.95, abs=0.01
    )
    assert fit.loo(data).coverage == pytest.approx(0.95, abs=0.01)
    assert not fit.notes
    assert "Student-t" in str(fit)


def test_the_slope_and_curvature_are_those_of_the_likelihood():
    """Counts this large keep the sums in double precision, which differences need."""
    data, _ = simulated(9, 2, 2, seed=8)
    columns, ones = np.array([np.ones(18), data["x"]]), np.ones(18)
    rows = Rows(columns, columns, data["y"], ones, 60 * ones, data["g"], 9, 4.0)
    pairs = np.vstack([columns, data["y"]]).reshape(3, 9, 2).transpose(2, 0, 1)[:, :, None]
    sites = GroupRows(6 * pairs[:, :2], 6 * pairs, np.zeros(1, np.intp), np.eye(2)[..., None])
    point = Point(np.array([2.6, 0.7]), 0.8, np.array([[0.5, 0], [0.1, 0.3]]))
    quadrature = Quadrature.about(rows, sites, np.arange(9) % 6, point)
    axes, step = np.array([[0.4, 0.1], [-0.2, 0.3]]), 1e-3

    def height(*shift):
        moved = point.coefficients + step * axes @ shift
        return quadrature.log_likelihood(point._replace(coefficients=moved))

    value, slope, curvature = quadrature.expansion(point, axes)
    assert value == pytest.approx(height(0, 0), abs=1e-9)
    for axis in np.array([[1, 0], [0, 1], [1, 1]]):
        up, down = height(*axis), height(*-axis)
        assert slope @ axis == pytest.approx((up - down) / (2 * step), rel=1e-4)
        assert axis @ curvature @ axis == pytest.approx((2 * value - up - down) / step**2, rel=1e-4)


def test_small_groups_raise_no_false_note_on_the_order():
    data, _ = simulated(2000, 3, 6, seed=7)
    data["y"] = np.random.default_rng(7).standard_t(4, len(data["g"])) + 2 * np.sin(data["g"] ** 2)
    assert not bl.fit("y ~ x + (1 | g)", data, noise="student").notes


def test_units_order_and_counts_change_nothing():
    data, _ = simulated(150, 10, 13, seed=4)
    rng = np.random.default_rng(0)
    counts, weights = rng.integers(1, 3, len(data["y"])), rng.uniform(2, 9, len(data["y"]))
    fit = bl.fit("y ~ x + (x || g)", data, noise="student", counts=counts, weights=weights)
    rows = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    other = {"x": data["x"][rows] / 50, "g": data["g"][rows], "y": 1e6 + 1e3 * data["y"][rows]}
    moved = bl.fit("y ~ x + (x || g)", other, noise="student", weights=7 * weights[rows])
    assert fit.accuracy.method == moved.accuracy.method == METHOD
    first, second = (
        each.curve({"x": np.full(150, x), "g": np.arange(150)})
        for each, x in ((fit, 1), (moved, 0.02))
    )
    assert_close((second.mean - 1e6) / 1e3 - first.mean, np.zeros(150), first.sd, 0.02)
    assert_close(second.sd / 1e3, first.sd, 0, 0.02)


def test_the_greatest_likelihood_is_that_of_plain_columns():
    data, _ = simulated(100, 8, 12, seed=5)
    mixed, plain = (
        bl.fit(formula, data, noise="student", sigma=2.0).models["log_likelihood"].iloc[0]
        for formula in ("y ~ x + (1 | g)", "y ~ x + C(g)")
    )
    assert mixed == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize("spread", [1, 4, 12])
def test_a_bound_gives_many_effects_the_intervals_that_each_has_alone(spread):
    data, effects = simulated(400, 3, 6, seed=6, slope=0)
    data["y"] += (spread - 1) * effects[400:][data["g"]] * data["x"]
    fit = bl.fit("y ~ x + (x | g)", data, bounds={"x": (0, None)})
    table = fit.coefficients
    for name in "x", "1|g[3]", "x|g[3]", "x|g[250]":
        alone = np.ravel(fit.contrast({name: 1}).interval())
        assert_close(
            table.loc[name, ["lower", "upper"]] - alone, np.zeros(2), table["sd"][name], 2e-5
        )
