"""Ratios, roots, optima and suggestions, against closed forms and published cases."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import brentq

import bayeslin as bl
from benchmarks.coverage.derived import readings_by_design
from support import assert_close, kinds, readings

TABLE = readings(n=20)


@pytest.fixture(scope="module")
def parabola():
    return bl.fit("y ~ poly(x, 2)", TABLE)


def classical(degree):
    """The least-squares coefficients and their t distribution."""
    design = np.vander(TABLE["x"], degree + 1, increasing=True)
    centre, (rss,), *_ = np.linalg.lstsq(design, TABLE["y"])
    dof = len(design) - degree - 1
    return stats.multivariate_t(centre, rss / dof * np.linalg.inv(design.T @ design), dof, seed=1)


def assert_quantiles(estimate, draws):
    """To four of the Monte Carlo errors that it states."""
    expected = np.quantile(draws, [0.025, 0.5, 0.975])
    found = estimate.quantile([[0.025], [0.5], [0.975]])[:, 0]
    assert 0 < estimate.monte_carlo_error < 0.05
    assert found == pytest.approx(
        expected, abs=4 * estimate.monte_carlo_error * np.ptp(expected) / 3
    )


def test_a_sum_of_coefficients_and_its_probability_are_exact(parabola):
    law, row = classical(2), np.array([1, -2, 0.5])
    exact = stats.t(law.df, row @ law.loc + 3, np.sqrt(row @ law.shape @ row))
    found = parabola.derive("Intercept - 2*x + `x^2`/2 + 3")
    assert found.monte_carlo_error == 0
    assert_close(np.ravel(found.interval()), exact.interval(0.95))
    assert parabola.probability("Intercept - 2*x + `x^2`/2 > -1") == pytest.approx(exact.sf(2))


def test_a_ratio_a_maximum_and_a_root_match_their_formulas(parabola):
    a, b, c = classical(2).rvs(400_000).T
    top, is_inside = -b / (2 * c), (c < 0) & (np.abs(-b / (2 * c) - 1) < 1.5)
    assert_quantiles(parabola.derive("-x / (2*`x^2`)"), top)
    found = parabola.maximum(within=(-0.5, 2.5))
    assert_quantiles(found.row("x"), top[is_inside])
    assert_quantiles(found.row("y"), (a - b**2 / (4 * c))[is_inside])
    assert found.probability == pytest.approx(is_inside.mean(), abs=0.005)
    chance = parabola.probability("x > 2 and `x^2` < -0.9")
    assert chance == pytest.approx(np.mean((b > 2) & (c < -0.9)), abs=0.02)


def test_the_chance_of_a_lines_root_is_that_of_opposite_signs_at_the_ends():
    a, b = classical(1).rvs(400_000).T
    found, roots = bl.fit("y ~ x", TABLE).root(value=4.4, range=(0, 2)), (4.4 - a) / b
    assert found.probability == pytest.approx(np.mean(is_in := (roots > 0) & (roots < 2)), abs=0.02)
    assert found.median[0] == pytest.approx(np.median(roots[is_in]), abs=0.05)
    assert "unbounded" in kinds(found)


def test_two_roots_are_named_and_a_range_chooses_one(parabola):
    assert "several-modes" in kinds(parabola.root(value=4))
    a, b, c = classical(2).rvs(400_000).T
    with np.errstate(invalid="ignore"):
        roots = (-b - np.sqrt(b**2 - 4 * c * (a - 4))) / (2 * c)
    assert_quantiles(parabola.root(value=4, range=(1.2, 6)), roots[(roots > 1.2) & (roots < 6)])


def test_precise_data_keep_their_digits_between_the_points_of_the_grid():
    x = np.linspace(0, 3, 9)
    fit = bl.fit("y ~ poly(x, 2)", {"x": x, "y": 2 - (x - np.e / 2) ** 2}, sigma=1e-12)
    assert fit.maximum().median == pytest.approx([np.e / 2, 2], abs=1e-9)
    assert fit.root(range=(2, 9)).median[0] == pytest.approx(np.e / 2 + 2**0.5, abs=1e-11)


def test_a_minimum_on_the_edge_says_so(parabola):
    found = parabola.minimum()
    assert found.probability < 0.01
    assert "unbounded" in kinds(found)


def test_chemreact_has_its_published_optimum(reference_data):
    data = pd.read_csv(reference_data / "curves" / "ChemReact.csv")
    found = bl.fit("Yield ~ Block + poly(Time, Temp, 2)", data).maximum()
    assert found.median[:2] == pytest.approx([86.86, 176.67], abs=0.015)
    assert found.probability > 0.999


def test_arithmetic_keeps_the_correlation(parabola):
    one, other = (parabola.curve({"x": [x]}) for x in (0.5, 0.6))
    exact = parabola.contrast({"x": 0.1, "x^2": 0.11})
    assert_close((other - one).interval(), exact.interval())
    assert_close((3 - 2 * one).interval(), 3 - 2 * np.array(one.interval())[::-1])
    a, b, c = classical(2).rvs(400_000).T
    assert_quantiles(other / one, (a + 0.6 * b + 0.36 * c) / (a + 0.5 * b + 0.25 * c))
    first, second = (parabola.predict({"x": [0.5]}) for _ in range(2))
    assert (first - second).sd == pytest.approx(np.sqrt(2 * (first.sd**2 - one.sd**2)), rel=0.05)
    with pytest.raises(bl.InputError, match="not of one fit"):
        one - bl.fit("y ~ x", TABLE).curve({"x": [0.5]})


def test_a_term_that_may_be_absent_has_a_chance_of_zero():
    fit = bl.fit("y ~ poly(x, 2) + maybe(z)", TABLE)
    chances = [fit.probability(f"z {sign} 0") for sign in ("<", "==", ">")]
    assert chances[1] == pytest.approx(1 - fit.inclusion["z"])
    assert sum(chances) == pytest.approx(1)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda fit: fit.derive("x / slope"), "no coefficient 'slope'"),
        (lambda fit: fit.derive("x^2 + 1"), "also arithmetic"),
        (lambda fit: fit.probability("x"), "no condition"),
        (lambda fit: fit.means("x"), "at="),
        (lambda fit: fit.maximum(within=(2, 1)), "low < high"),
        (lambda fit: fit.suggest(0), "whole number"),
        (lambda fit: fit.limits(alpha=5), "chances"),
    ],
)
def test_mistakes_are_explained(parabola, ask, words):
    with pytest.raises(bl.InputError, match=words):
        ask(parabola)


def test_a_line_is_best_measured_at_its_ends():
    x = np.linspace(0, 10, 7)
    rows = bl.fit("y ~ x", {"x": x, "y": x + np.sin(9 * x)}).suggest(4)
    assert sorted(rows["x"]) == [0, 0, 10, 10]


def test_suggestions_find_the_model_sooner_than_even_spacing():
    ours, even = readings_by_design("a faint bend", 40)
    assert ours < even


class TestCalibration:
    def test_din_32645(self, reference_data):
        """DIN doubles the decision limit for 0.1396. We solve its defining equation instead."""
        data = pd.read_csv(reference_data / "curves" / "din32645.csv")
        fit, x = bl.fit("y ~ x", data), data["x"]
        found, line = fit.limits(0.01, 0.01), stats.linregress(x, data["y"])
        unit = line.stderr * np.sqrt(np.var(x) * 10) / line.slope * stats.t(8).ppf(0.99)

        def gap(at):
            return at - unit * np.sqrt(1.1 + (at - x.mean()) ** 2 / (10 * np.var(x)))

        assert found["decision"] == pytest.approx(0.0698, abs=5e-5)
        assert found["detection"] == pytest.approx(brentq(lambda at: gap(at) + gap(0), 0, 1), 1e-5)
        assert found["quantification"] == pytest.approx(0.2120, abs=1e-4)
        samples = fit.calibrate({"y": [3000, 7178]})[["median", "lower", "upper"]]
        chemcal = [[0.0537, 0.0007, 0.1068], [0.4862, 0.4335, 0.5388]]
        assert_close(samples, chemcal, 1, 0.004)  # chemCal's intervals are of a tangent

    def test_massarts_replicates(self, reference_data):
        fit = bl.fit("y ~ x", pd.read_csv(reference_data / "curves" / "massart97ex3.csv"))
        found = fit.invert(90, replicates=5)
        assert [*found.median, *np.ravel(found.interval())] == pytest.approx(
            [43.94, 42.31, 45.57], abs=0.04
        )
        table = fit.calibrate({"id": ["a"] * 5, "y": [88, 92, 90, 89, 91]}, sample="id")
        assert_close(table[["lower", "upper"]], np.transpose(found.interval()))

    @pytest.fixture
    def line(self):
        x = np.repeat([0.0, 2, 4, 6, 8, 10], 2)
        return {"x": x, "y": 1 + 2 * x + np.random.default_rng(0).normal(0, 0.2, 12)}

    def test_each_flag_is_raised(self, line):
        unknowns = {
            "id": ["fine", "blank", "low", "high", "split", "split", "lost", "fine"],
            "y": [11, 1.05, 1.7, 30, 9, 13, np.nan, 11.1],
            "factor": [10, 1, 1, 1, 1, 1, 1, 10],
        }
        fit = bl.fit("y ~ x", line)
        table = fit.calibrate(unknowns, sample="id", dilution="factor")
        assert table["flag"].to_dict() == {
            "fine": "",
            "blank": "not detected",
            "low": "not quantified",
            "high": "above the standards",
            "split": "replicates disagree",
            "lost": "no reading",
        }
        assert table.loc["fine", "median"] == pytest.approx(
            10 * fit.invert(11.05, replicates=2).median[0]
        )
        assert table.loc["fine", "detection"] == pytest.approx(
            10 * fit.limits(replicates=2)["detection"]
        )

    def test_no_replicate_is_dropped_unless_it_is_missing(self, line):
        fit = bl.fit("log(y) ~ sqrt(x)", line)
        table = fit.calibrate({"id": ["a", "a"], "y": [1.5, -0.1]}, sample="id")
        assert table["flag"].tolist() == ["no x fits"]
        with pytest.raises(bl.InputError, match="y is infinite"):
            fit.calibrate({"y": [1.5, np.inf]})

    def test_a_falling_curve_has_the_limits_of_its_mirror_image(self, line):
        rising, falling = (
            bl.fit("y ~ x", line | {"y": sign * line["y"]}).limits() for sign in (1, -1)
        )
        assert falling == pytest.approx(rising)

    def test_the_limits_have_their_error_rates(self):
        rng, x, errors = np.random.default_rng(1), np.linspace(0, 10, 8), []
        for _ in range(300):
            fit = bl.fit("y ~ x", {"x": x, "y": rng.normal(1 + 2 * x, 0.3)})
            found = fit.limits(0.1, 0.2)
            critical = stats.norm(fit.curve({"x": [found["decision"]]}).mean[0], 0.3)
            errors.append([critical.cdf(1), critical.sf(1 + 2 * found["detection"])])
        assert np.mean(errors, axis=0) == pytest.approx([0.1, 0.2], abs=0.025)

    def test_the_noise_is_not_taken_to_vanish_below_the_lowest_standard(self):
        rng, x, rates = np.random.default_rng(0), np.repeat([1.0, 2, 5, 10, 20, 50, 100], 3), []
        for _ in range(15):
            data = {"x": x, "y": rng.normal(2 + 100 * x, np.hypot(8, 3 * x))}
            fit = bl.fit("y ~ x", data, noise="power")
            rates.append(stats.norm(2, 8).sf(fit.curve({"x": [fit.limits()["decision"]]}).mean))
        assert np.mean(rates) == pytest.approx(0.05, abs=0.04)

    @pytest.mark.parametrize("weights", ["1/x^2", "1/y^2"])
    def test_weights_that_vanish_at_zero_do_not_hide_a_floor(self, weights):
        rng, x, rates = np.random.default_rng(0), np.repeat([1.0, 2, 5, 10, 20, 50, 100], 3), []
        for _ in range(120):
            data = {"x": x, "y": rng.normal(2 + 100 * x, np.hypot(8, 3 * x))}
            fit = bl.fit("y ~ x", data, weights=weights)
            rates.append(stats.norm(2, 8).sf(fit.curve({"x": [fit.limits()["decision"]]}).mean))
        assert np.mean(rates) == pytest.approx(0.05, abs=0.025)

    def test_that_floor_is_saved_and_is_not_guessed_after_an_update(self, tmp_path):
        x = np.repeat([1.0, 2, 5, 10, 20, 50], 3)
        data = {"x": x, "y": np.random.default_rng(0).normal(100 * x, np.hypot(20, 3 * x))}
        fit = bl.fit("y ~ x", data, weights="1/x^2")
        fit.save(tmp_path / "fit.json")
        loaded = bl.load(tmp_path / "fit.json")
        assert loaded.limits() == pytest.approx(fit.limits())
        assert copy.deepcopy(loaded).limits() == pytest.approx(fit.limits())
        with pytest.raises(bl.InputError, match="lowest standards"):
            loaded.update(data).limits()

    def test_a_logistic_in_log_x_has_a_blank_and_a_line_in_it_has_none(self):
        x = np.repeat(np.geomspace(0.01, 100, 9), 2)
        data = {"x": x, "y": np.random.default_rng(0).normal(0.1 + 2 * x / (1 + x), 0.02)}
        assert bl.fit("y ~ logistic(log(x))", data).limits()["detection"] == pytest.approx(
            0.04, abs=0.02
        )
        with pytest.raises(bl.InputError, match="no value at x = 0"):
            bl.fit("y ~ log(x)", data).limits()


@pytest.mark.parametrize("rest", ["", " + z"])
def test_a_peak_far_narrower_than_the_range_is_found(rest):
    rng, w = np.random.default_rng(0), np.arange(400.0, 4001, 2)
    y = 5 * np.exp(-(((w - 1717.3) / 3) ** 2) / 2) + 2 * np.exp(-(((w - 3000) / 100) ** 2) / 2)
    fit = bl.fit(
        f"y ~ peak(w, 2){rest}", {"w": w, "z": rng.random(len(w)), "y": rng.normal(y, 0.05)}
    )
    found = fit.maximum()
    assert (found.row("w").median[0], found.row("y").median[0]) == pytest.approx(
        (1717.3, 5), abs=0.15
    )
    assert fit.root("w", value=4).probability == 1


def test_the_highest_hour_of_many_days_is_found():
    t = pd.date_range("2024-01-01", periods=120 * 24, freq="h")
    y = np.arange(len(t)) / 500 + 3 * (t.hour == 7) + (t.day_name() == "Wednesday")
    fit = bl.fit(
        "y ~ t + weekday(t) + hour(t)", {"t": t, "y": np.random.default_rng(0).normal(y, 0.3)}
    )
    assert fit.maximum().median[1] == pytest.approx(fit.curve({"t": t}).mean.max(), abs=0.01)
    assert (
        len(
            set(
                bl.fit("y ~ weekday(t)", {"t": t[:336], "y": y[:336]}).suggest(7)["t"].dt.day_name()
            )
        )
        == 7
    )


def test_a_ratio_to_a_term_that_may_be_absent_has_no_number():
    fit = bl.fit("y ~ poly(x, 2) + maybe(z)", TABLE)
    assert np.isnan((found := fit.derive("x / z")).median[0])
    assert kinds(found) == ["undefined"]
    with pytest.raises(bl.InputError, match="undefined with a chance"):
        fit.probability("x / z > 0")


def test_any_estimate_takes_a_function_of_itself(parabola):
    found = parabola.invert(3, range=(-2, 1))
    assert (10**found).median == pytest.approx(10**found.median, rel=0.03)
    with pytest.raises(bl.InputError, match="not of one fit"):
        found + parabola.noise_sd


class TestProbabilitiesAcrossTransforms:
    @pytest.fixture
    def data(self):
        rng = np.random.default_rng(3)
        x, z = rng.uniform(0, 1, (2, 25))
        return {"x": x, "z": z, "y": rng.normal(5 + 0.9 * x, 0.6)}

    def test_a_sign_is_averaged_and_a_left_side_without_the_term_counts_as_zero(self, data):
        formulas = ["y ~ x", "log(y) ~ x", "sqrt(y) ~ 1"]
        fit = bl.fit(formulas, data)
        shares = fit.models.set_index("formula")["probability"]
        alone = [bl.fit([f, f.replace("~ x", "~ 1")], data) for f in formulas[:2]]
        given_x = [each.probability("x > 0") / each.probability("x != 0") for each in alone]
        assert shares.min() > 0.02
        assert fit.probability("x > 0") == pytest.approx(shares[formulas[:2]] @ given_x, abs=1e-6)
        assert fit.probability("x == 0") == pytest.approx(shares[formulas[2]], abs=1e-6)

    @pytest.mark.parametrize(
        ("other", "condition"),
        [
            ("log(y)", "x < -1"),
            ("log(y)", "x*z > z"),
            ("log(y)", "Intercept > 0"),
            ("1/y", "x > 0"),
        ],
    )
    def test_a_condition_that_depends_on_the_scale_is_refused(self, data, other, condition):
        fit = bl.fit(["y ~ x + z", f"{other} ~ x + z"], data)
        with pytest.raises(bl.InputError, match="no one meaning"):
            fit.probability(condition)
        assert 0 <= fit.best.probability(condition) <= 1
