"""Empty cells, redundant terms, and new readings whose weight nobody gave."""

import numpy as np
import pytest

import bayeslin as bl
from support import assert_close, kinds, readings

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("empty", ["p", "z"])  # the baseline, or not
@pytest.mark.parametrize("formula", ["y ~ a * b", ["y ~ a + b", "y ~ a * b"], "y ~ maybe(a * b)"])
def test_an_empty_cell_has_no_prediction_whatever_it_is_called(formula, empty):
    a, b = np.array([empty, "q", "q", "r", "r"] * 6), np.array(list("vuvuv") * 6)
    y = RNG.normal(5 * (a == "q") + 3 * (b == "v") + 2 * (a == "r") * (b == "v"), 0.5)
    fit = bl.fit(formula, {"a": a, "b": b, "y": y})
    found = fit.predict({"a": [empty, empty], "b": ["u", "v"]})
    assert np.isnan(found.to_frame().iloc[0]).all()
    assert found.mean[1] == pytest.approx(y[a == empty].mean(), abs=0.3)
    assert kinds(found) == ["inestimable"]
    assert np.isnan(fit.effects.loc["b[v]", "mean"])


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_terms_that_moved_together_answer_only_together(unit):
    x, w = RNG.normal(size=(2, 20))
    data = {"x": x, "z": 2 * unit * x, "w": w, "y": RNG.normal(x + w)}
    fit, alone = bl.fit("y ~ x + z + w", data), bl.fit("y ~ x + w", data)
    new = {"x": [1, 1, 0], "z": [0, 2 * unit, 0], "w": [0, 0, 1e6]}
    assert np.isnan(fit.curve(new).mean[0])
    assert_close(fit.curve(new).to_frame()[1:], alone.curve(new).to_frame()[1:])
    assert_close(fit.contrast({"x": 1, "z": 2 * unit}).mean, alone.contrast({"x": 1}).mean)
    assert_close(fit.contrast({"w": 1}).mean, alone.contrast({"w": 1}).mean)
    assert np.isnan(fit.integral("x", 0, 1, at={"z": 0, "w": 0}).mean).all()
    assert fit.effects["mean"].isna().tolist() == [True, True, False]
    assert kinds(fit.invert(0, x="w", at={"x": 1, "z": 0})) == ["inestimable"]
    with pytest.raises(bl.InputError, match="cannot give the contrast"):
        fit.contrast({"x": 1})
    assert np.isfinite(bl.fit("y ~ x + z + w", data, prior=bl.Ridge()).curve(new).mean).all()


def test_a_new_reading_takes_its_weight_from_its_column_or_is_refused():
    data = readings()
    fit, new = bl.fit("y ~ x", data, weights="weight"), {"x": [1, 1, 1], "weight": [2, 30, 0]}
    assert_close(fit.predict(new).sd[:2], fit.predict({"x": [1, 1]}, weights=[2, 30]).sd)
    assert np.isnan(fit.predict(new).sd[2])
    for ask in (lambda: fit.predict({"x": [1]}), lambda: fit.invert(4)):
        with pytest.raises(bl.InputError, match="unequal weights"):
            ask()
    equal = bl.fit("y ~ x", data, weights=np.full(14, 0.3))
    assert_close(equal.predict({"x": [1]}).sd, bl.fit("y ~ x", data).predict({"x": [1]}).sd)
