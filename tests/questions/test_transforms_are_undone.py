"""`scale="response"` answers in y's units, and no question mixes the two scales up."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import bayeslin as bl
from files import run, saved
from support import assert_close, kinds

X = np.linspace(0.5, 4, 12)
DATA = {"x": X, "y": special.expit(0.6 * X - 1 + np.random.default_rng(0).normal(0, 0.2, 12))}
NEW = {"x": [0.7, 2.9]}
UNDONE = {
    "log(y)": np.exp,
    "log10(y + 2)": lambda z: 10**z - 2,
    "sqrt(y)": np.square,
    "I(1/y)": np.reciprocal,
    "I(5 - 3*y)": lambda z: (5 - z) / 3,
    "log(y/(1 - y))": special.expit,
    "asin(sqrt(y))": lambda z: np.sin(z) ** 2,
}


@pytest.mark.parametrize("left", UNDONE)
def test_a_prediction_is_the_transformed_distribution(left):
    fit, undo = bl.fit(f"{left} ~ poly(x, 1:2)", DATA), UNDONE[left]
    model, found = fit.predict(NEW, scale="model"), fit.predict(NEW, scale="response")
    assert_close(found.interval(), np.sort(undo(np.array(model.interval())), axis=0))
    assert_close(found.median, undo(model.median))
    assert_close(found.cdf(found.quantile(0.3)), [0.3, 0.3])
    slope = (found.cdf(found.median + 1e-6) - found.cdf(found.median - 1e-6)) / 2e-6
    assert_close(np.exp(found.logpdf(found.median)), slope, 0, 1e-5)
    assert_close(np.mean(found.draw(4000) < found.quantile(0.8), axis=0), [0.8, 0.8], 1, 0.03)


@pytest.mark.parametrize("left", UNDONE)
def test_a_reading_and_an_area_are_in_the_units_of_y(left):
    fit = bl.fit(f"{left} ~ x", DATA)
    reading = fit.curve({"x": [2.0]}, scale="response").median
    assert fit.invert(reading, scale="response").median == pytest.approx(2, abs=0.02)
    a, b = fit.draw(20_000, seed=1).to_numpy().T
    x = np.linspace(1, 3, 41)[:, None]
    areas = integrate.simpson(UNDONE[left](a + b * x), x=x[:, 0], axis=0)
    found = fit.integral("x", 1, 3, scale="response")
    assert_close(
        np.ravel(found.interval()) - np.quantile(areas, [0.025, 0.975]), [0, 0], areas.std(), 0.12
    )


def test_the_mean_that_does_not_exist_is_not_printed_and_is_that_of_the_bulk():
    fit = bl.fit("log(y) ~ x", {"x": X[:6], "y": DATA["y"][:6]})
    model, found = fit.predict({"x": [1]}, scale="model"), fit.predict({"x": [1]}, scale="response")
    assert list(found.to_frame()) == ["median", "lower", "upper", "mean", "sd"]
    assert "mean" not in repr(found)
    law = stats.t(4, model.mean[0], model.sd[0] / np.sqrt(2))
    low, high = law.interval(0.999)
    assert found.mean[0] == pytest.approx(law.expect(np.exp, lb=low, ub=high) / 0.999, rel=1e-6)


def test_values_that_the_transform_cannot_take_go_to_its_limit():
    far = bl.fit("sqrt(y) ~ x", DATA).predict({"x": [-5]}, scale="response")
    assert kinds(far) == ["scale"]
    assert far.interval()[0] == pytest.approx([0], abs=1e-12)
    assert bl.fit("I(1/y) ~ x", DATA).predict({"x": [6]}, scale="response").interval()[1] == np.inf


def test_the_scale_is_stated_or_asked_for():
    fit = bl.fit("log(y) ~ x", DATA)
    assert kinds(fit.curve(NEW)) == kinds(fit.predict(NEW)) == ["scale"]
    assert kinds(fit.curve(NEW, scale="model")) == []
    for ask in (lambda: fit.invert(0.5), lambda: fit.integral("x", 1, 2)):
        with pytest.raises(bl.InputError, match='scale="response" for y'):
            ask()
    impossible = fit.invert([-1, 0.5], scale="response")
    assert np.isnan(impossible.mean).tolist() == [True, False]
    assert kinds(impossible) == ["unreachable"]
    with pytest.raises(bl.InputError, match="turns within the data"):
        bl.fit("I((y - 0.5)^2) ~ x", DATA).curve(NEW, scale="response")
    with pytest.raises(bl.InputError, match="several columns"):
        bl.fit("I(y/x) ~ x", DATA).curve(NEW, scale="response")
    plain = bl.fit("y ~ x", DATA)
    assert_close(plain.curve(NEW, scale="response").to_frame(), plain.curve(NEW).to_frame())


def test_the_command_takes_the_scale(tmp_path):
    (fit := bl.fit("log(y) ~ x", DATA)).save(model := tmp_path / "fit.json")
    header, row = run(
        "predict", model, saved(tmp_path, "x\n2\n"), "--scale", "response"
    ).stdout.split()
    assert header == "x,median,lower,upper,mean,sd"
    assert float(row.split(",")[1]) == pytest.approx(
        fit.predict({"x": [2]}, scale="response").median[0]
    )
    assert "--scale response" in run("invert", model, 0.5).stderr
    assert "inf" in run("invert", model, 50, "--scale", "response").stdout
    assert "inf" not in run("invert", model, 1.4, "--scale", "response", "--range", "0:5").stdout


def test_quantiles_over_very_many_nodes_keep_their_digits():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 40)
    fit = bl.fit(
        "boxcox(y) ~ x", {"x": x, "y": rng.normal(3 + 2 * x, 0.4)}, prior=bl.HyperG(), noise="ar1"
    )
    reading, shares = fit.predict({"x": [1.0]}), np.array([1e-5, 0.025, 0.975])
    assert reading.component_count > 2000
    assert reading.cdf(reading.quantile(shares)) == pytest.approx(shares, rel=1e-6)
