"""Left sides are compared, or learned, whatever the units, and answers are of the response."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import boxcox, softmax

import bayeslin as bl
from support import kinds

RNG, X = np.random.default_rng(0), np.linspace(1, 5, 30)
DATA = pd.DataFrame({"x": X, "z": RNG.normal(size=30), "g": list("abcdef") * 5})
DATA["y"] = RNG.lognormal(2 + 0.2 * X, 0.12)
Y, COLUMNS = DATA["y"].to_numpy(), np.vander(X, 2)
BOTH = ["y ~ x", "log(y) ~ x"]


def by_power(powers):
    """Each one's probability, and the location and scale of a transformed reading at x = 6."""
    values, new = boxcox(Y[:, None], powers), np.array([6, 1])
    slopes, rss, *_ = np.linalg.lstsq(COLUMNS, values)
    logs = 28 * (powers - 1) * np.log(Y).mean() - 14 * np.log(rss)
    spread = 1 + new @ np.linalg.solve(COLUMNS.T @ COLUMNS, new)
    return softmax(logs), new @ slopes, np.sqrt(rss / 28 * spread)


@pytest.mark.parametrize(
    ("formula", "powers"), [(BOTH, np.array([1.0, 0])), ("boxcox(y) ~ x", np.linspace(-2, 2, 2001))]
)
def test_predictions_are_those_of_box_and_cox(formula, powers):
    fit, (weights, centres, scales) = bl.fit(formula, DATA), by_power(powers)
    found = fit.predict({"x": [6]})
    for share in 0.025, 0.5, 0.975:
        below = stats.t.cdf((boxcox(found.quantile(share), powers) - centres) / scales, 28)
        assert below @ weights == pytest.approx(
            share, abs=1e-6 if formula == BOTH else 0.004
        )  # 0.01 sd
    if formula == BOTH:
        assert_allclose(fit.models.set_index("formula")["probability"][BOTH], weights)
    else:
        ends = np.interp([0.025, 0.975], np.cumsum(weights), powers)
        assert_allclose(fit.scales.loc["Box-Cox power", ["lower", "upper"]], ends, atol=0.005)


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("poly(x, 0:3)", {}),
        ("x + maybe(z, g)", {}),
        ("smooth(x)", {}),
        ("x + (1 | g)", {}),
        ("trend(x)", {}),
        ("x + peak(x, 0:1)", {}),
        ("x", {"noise": ["normal", "student", "ar1"]}),
        ("x", {"prior": bl.HyperG(), "weights": "1/x"}),
    ],
    ids=str,
)
def test_the_choice_is_free_of_units(right, options):
    formulas = [f"y ~ {right}", f"log(y) ~ {right}", f"I(1/y) ~ {right}"]
    one, other = (bl.fit(formulas, DATA.assign(y=unit * Y), **options).models for unit in (1, 1e5))
    assert list(one["formula"][:4]) == list(other["formula"][:4])
    assert_allclose(one["probability"], other["probability"], atol=2e-3)


def test_a_change_of_units_is_no_other_model():
    table = bl.fit(["y ~ x", "I(1000*y) ~ log(x)", "I(3 - y) ~ x"], DATA).models
    expected = bl.fit(["y ~ x", "y ~ log(x)"], DATA).models
    assert_allclose(table["log_bayes_factor"], expected["log_bayes_factor"][[0, 1, 1]], atol=1e-8)
    assert_allclose(table["log_likelihood"], expected["log_likelihood"][[0, 1, 1]])


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_true_scale_is_chosen(unit):
    x, rng = np.linspace(1, 10, 60), np.random.default_rng(1)
    for y, winner in (rng.normal(5 + 3 * x, 1), BOTH[0]), (rng.lognormal(x / 4, 0.2), BOTH[1]):
        fit = bl.fit(BOTH, {"x": x, "y": unit * y})
        assert fit.models["formula"][0] == winner
        assert fit.models["probability"][0] > 0.99


@pytest.mark.parametrize("formula", [BOTH, "boxcox(y) ~ x"], ids=str)
def test_every_answer_is_of_the_response(formula, tmp_path):
    fit, new = bl.fit(formula, DATA), {"x": [2.9, 3.0, 3.1]}
    middle = fit.curve(new).median
    assert fit.derivative({"x": [3]}, "x").median == pytest.approx(
        5 * (middle[2] - middle[0]), 0.02
    )
    assert fit.integral("x", 2.9, 3.1).median == pytest.approx(0.2 * middle[1], 2e-3)
    grid = np.linspace(-3, 9, 1201)
    density = np.exp(fit.predict({"x": grid}).logpdf(14))
    ends = np.interp([0.025, 0.975], np.cumsum(density) / density.sum(), grid)
    assert_allclose(np.ravel(fit.invert(14).interval()), ends, atol=0.02)
    without = bl.fit(formula, DATA[1:]).predict(DATA[:1]).logpdf(Y[0])
    assert fit.loo().rows["log_density"][0] == pytest.approx(without[0], abs=0.01)
    last = bl.fit(formula, DATA[:-1]).predict(DATA[-1:]).median - Y[-1]
    assert_allclose(fit.backtest(1, origins=1)["bias"], last)
    assert_allclose(fit.observed().response, Y)
    assert kinds(fit) == ["scale"]
    assert fit.plot(ax=Figure().subplots()).get_ylabel() == "y"
    fit.save(tmp_path / "fit.json")
    loaded = bl.load(tmp_path / "fit.json")
    halves = bl.fit(formula, DATA[:15]), bl.fit(formula, DATA[15:])
    copies = (pickle.loads(pickle.dumps(each)) for each in (fit, loaded))  # noqa: S301
    for other in loaded, halves[0].update(DATA[15:]), halves[0].merge(halves[1]), *copies:
        assert_allclose(other.predict(new).to_frame(), fit.predict(new).to_frame())
        pd.testing.assert_frame_equal(other.models, fit.models)
    with pytest.raises(bl.InputError, match="need every row"):
        loaded.update(DATA)
    assert_allclose(
        bl.fit_many(formula, DATA, by="g")["a"].models["probability"],
        bl.fit(formula, DATA[::6]).models["probability"],
    )


def test_an_exact_transform_takes_all():
    fit = bl.fit(BOTH, {"x": X, "y": np.exp(X)})
    assert fit.models["probability"].tolist() == [1, 0]
    assert fit.curve({"x": [6]}).median == pytest.approx(np.exp(6))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        (BOTH, {"sigma": 1}, "sigma="),
        (BOTH, {"prior": bl.Normal(sd=1)}, "Normal"),
        (["y ~ x", "z ~ x"], {}, "different responses"),
        (["z ~ x", "I(z^2) ~ x"], {}, "turns within the data"),
        (["y ~ maybe(x)", "log(y) ~ x"], {}, "same right sides"),
        ("boxcox(z) ~ x", {}, "above zero"),
        ("boxcox(y) ~ y", {}, "both sides"),
    ],
)
def test_refusals_name_the_cause(formula, options, words):
    with pytest.raises(bl.InputError, match=words):
        bl.fit(formula, DATA, **options)


def test_a_constant_may_be_added_within_boxcox():
    shifted, fit = bl.fit("boxcox(y + 9) ~ x", DATA.assign(y=Y - 9)), bl.fit("boxcox(y) ~ x", DATA)
    assert_allclose(
        np.add(shifted.predict(DATA[:2]).interval(), 9), fit.predict(DATA[:2]).interval()
    )


def test_a_learned_power_is_said_to_be_on_a_grid():
    x = np.arange(1.0, 21)
    fit = bl.fit("boxcox(y) ~ x", {"x": x, "y": (x + np.sin(3 * x) / 2) ** 2})
    assert fit.accuracy.method == "grid"
