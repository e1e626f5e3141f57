import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayeslin as bl
from bayeslin.sklearn import BayesianRegressor
from support import assert_close


@pytest.fixture
def xy():
    rng = np.random.default_rng(3)
    X = rng.normal(2, 3, (60, 4)) * (rng.random((60, 4)) < 0.6)
    return X, 5 + X @ [1.5, 0, -0.7, 0.1] + rng.normal(0, 2.3, 60)


@parametrize_with_checks([BayesianRegressor()])
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
def test_estimator_checks_pass(estimator, check):
    check(estimator)


def test_it_gives_what_the_library_gives(xy):
    X, y = xy
    model = BayesianRegressor().fit(X, y)
    fit = bl.fit("y ~ X", {"X": X, "y": y}, prior=bl.Ridge())
    assert_close([model.intercept_, *model.coef_], fit.coefficients["mean"])
    expected = fit.predict({"X": X[:5]})
    assert_close(model.predict(X[:5], return_std=True), [expected.mean, expected.sd])


def test_sample_weights_are_counts(xy):
    X, y = xy
    counts = np.arange(60) % 4
    repeated = BayesianRegressor().fit(X.repeat(counts, axis=0), y.repeat(counts))
    weighted = BayesianRegressor().fit(X, y, sample_weight=counts)
    assert_close(weighted.predict(X, return_std=True), repeated.predict(X, return_std=True))


def test_partial_fits_equal_one_fit(xy):
    X, y = xy
    model = BayesianRegressor().partial_fit(X[:1], y[:1])
    model.partial_fit(X[1:30], y[1:30], sample_weight=np.ones(29)).partial_fit(X[30:], y[30:])
    assert_close(model.coef_, BayesianRegressor().fit(X, y).coef_)


def test_sparse_equals_dense(xy):
    X, y = xy
    model = BayesianRegressor().fit(sparse.csc_matrix(X), y)
    assert_close(model.predict(sparse.csr_array(X)), BayesianRegressor().fit(X, y).predict(X))


def test_a_formula_names_the_columns_of_a_frame(xy):
    X, y = xy
    frame = pd.DataFrame({"dose": X[:, 0], "y": X[:, 2], "site": ["north", "south"] * 30})
    model = BayesianRegressor(None, "poly(dose, 1:2) + y + site").fit(frame, y)
    fit = bl.fit("t ~ poly(dose, 1:2) + y + site", frame.assign(t=y))
    assert list(model.feature_names_in_) == ["dose", "y", "site"]
    assert_close(model.predict(frame), fit.predict(frame).mean)


def test_a_missing_value_is_refused_and_the_fit_is_kept(xy):
    X, y = xy
    model = BayesianRegressor().fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(np.where(X == 0, np.nan, X), y)
    assert model.fit_.rows_used == 60


def test_a_grid_search_over_a_pipeline_finds_the_parabola():
    rng = np.random.default_rng(1)
    x = rng.uniform(-2, 3, (80, 1))
    y = 2 * x[:, 0] ** 2 + rng.normal(0, 0.4, 80)
    pipeline = make_pipeline(PolynomialFeatures(), BayesianRegressor())
    grid = {
        "polynomialfeatures__degree": [1, 2],
        "bayesianregressor__prior": [bl.Ridge(), bl.ARD()],
    }
    search = GridSearchCV(pipeline, grid, cv=3).fit(x, y)
    assert search.best_params_["polynomialfeatures__degree"] == 2
    assert search.best_score_ > 0.98


def test_a_trend_is_fitted_as_the_library_fits_it(xy):
    table, y = pd.DataFrame({"t": np.arange(60), "x": xy[0][:, 0]}), xy[1]
    model = BayesianRegressor(None, "x + trend(t)").fit(table, y)
    assert_close(
        model.predict(table), bl.fit("y ~ x + trend(t)", table.assign(y=y)).curve(table).mean
    )
