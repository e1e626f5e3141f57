import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayeslin as bl
from bayeslin.display.plots.bands import band
from bayeslin.sklearn import BayesianRegressor
from support import LINE, readings

DATA = readings()
X, Y = np.column_stack([DATA["x"], DATA["z"]]), DATA["y"]


def axes():
    return Figure().add_subplot()


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda fit: fit.curve(LINE).interval([0.5, 0.9]), "between 0 and 1"),
        (lambda fit: fit.curve(LINE).quantile("half"), "must be numbers"),
        (lambda fit: fit.curve(LINE).cdf("2024-01-05"), "must be numbers"),
        (lambda fit: fit.curve(LINE).draw(2, seed=-1), "The seed"),
        (lambda fit: fit.draw(2, seed="one"), "The seed"),
        (lambda fit: fit.logpdf("x"), "must be numbers"),
        (lambda fit: fit.logpdf({"x": [1, 2], "Intercept": [1, 2, 3]}), "as many as the others"),
        (lambda fit: fit.table("model"), "Did you mean 'models'"),
        (lambda fit: fit.predict(LINE, sigma=1e200), "finite and below"),
        (lambda fit: fit.invert(1e300), "finite readings"),
        (lambda fit: fit.plot(ax="left"), "Matplotlib Axes"),
        (lambda fit: fit.plot("effect", ax=axes(), level="wide"), "such as 0.95"),
        (lambda fit: fit.plot(ax=axes(), weights="weight"), "Leave it out"),
        (lambda fit: fit.plot("residuals", ax=axes(), sigma=3), "Leave it out"),
        (lambda _: bl.fit("y ~ x", DATA, noise="ar1").predict(LINE, ahead="a"), "must be numbers"),
        (lambda _: bl.fit("y ~ x", DATA, sigma="error").invert(5), "a new reading needs sigma="),
        (lambda _: bl.fit("y ~ 1", DATA).invert(5), "no predictor that is a number"),
        (lambda _: bl.fit("y ~ 0", DATA).logpdf({}), "no coefficients"),
        (lambda _: bl.fit("y ~ x", sigma=1, prior=bl.Normal(sd=1)).loo(), "update"),
        (lambda _: bl.fit("y ~ x").outliers(), "update"),
        (lambda _: bl.fit_many("y ~ x", DATA, by=pd.Series(DATA["count"])), "a column's name"),
        (lambda _: bl.fit_many("y ~ x", DATA, by=3), "a column's name"),
        (lambda _: bl.fit_many("y ~ x", pd.DataFrame(DATA)[:0], by="count"), "no rows"),
        (lambda _: bl.fit_many("I(a + b) ~ 1", {"a": X, "b": np.ones((14, 3))}), "differ in"),
        (lambda _: BayesianRegressor(formula="log(y) ~ x0").fit(X, Y), "transform y first"),
        (lambda _: BayesianRegressor(formula=3).fit(X, Y), "Give terms"),
    ],
)
def test_a_mistake_is_our_error_and_names_the_remedy(ask, words):
    with pytest.raises(bl.InputError, match=words):
        ask(bl.fit("y ~ x", LINE))


def test_no_limits_give_no_integrals():
    assert bl.fit("y ~ x", LINE).integral("x", [], []).to_frame().shape == (0, 4)


def test_an_inverted_date_is_named_as_a_date():
    days = pd.date_range("2024-03-01", periods=6)
    (note,) = bl.fit("y ~ day", {"day": days, "y": LINE["y"]}).invert(6.0).notes
    assert "days from 1970-01-01" in note.text
    assert "2024-03-03T" in note.text


def test_the_column_of_error_bars_is_found_in_any_case(tmp_path):
    pd.DataFrame(DATA).rename(columns=str.upper).to_csv(path := tmp_path / "run.csv", index=False)
    fit = bl.fit("y ~ x", path, sigma="error")
    assert_allclose(fit.predict(path).sd, fit.predict(DATA).sd, rtol=1e-12)


@pytest.mark.parametrize("sigma", [DATA["error"], np.diag(DATA["error"] ** 2) + 0.02])
def test_the_estimator_predicts_after_error_bars_by_row(sigma):
    expected = bl.fit("y ~ X", {"X": X, "y": Y}, sigma=sigma, prior=bl.Ridge()).curve({"X": X})
    assert_allclose(BayesianRegressor(sigma=sigma).fit(X, Y).predict(X), expected.mean)


def test_only_some_batches_of_student_noise_need_have_weights():
    model = BayesianRegressor(None, noise="student").partial_fit(X[:7], Y[:7])
    assert model.partial_fit(X[7:], Y[7:], DATA["count"][7:]).fit_.rows_used == 14


@pytest.mark.parametrize("formula", ["y ~ smooth(x)", "y ~ fourier(x, 0.625, 0:3)"])
def test_a_band_of_a_large_mixture_needs_few_quantiles(formula):
    rng = np.random.default_rng(1)
    x = np.sort(rng.uniform(0, 10, 40))
    data = {"x": x, "y": np.sin(x) + rng.normal(0, 0.3, 40)}
    fit, sizes = bl.fit(formula, data, prior=bl.Ridge(), noise="ar1"), []

    def curve(rows):
        sizes.append(len(rows["x"]))
        return fit.curve(rows)

    grid = np.linspace(0, 10, 400)
    found = band(curve, {"x": grid}, 0.95)[:, ::7]
    exact = np.array(fit.curve({"x": grid[::7]}).interval())
    assert (np.abs(found - exact) < 0.005 * (exact[1] - exact[0])).all()
    assert 0 < sum(sizes[1:]) < (100 if "smooth" in formula else 400)
