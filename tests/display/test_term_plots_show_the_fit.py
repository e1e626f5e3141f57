"""The kinds `inclusion` and `map` show the probabilities that the fit reports."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import bayeslin as bl
from brute_force import survey


@pytest.fixture(scope="module")
def fit():
    return bl.fit("y ~ d + maybe(a, b, c, site)", survey())


def draw(fit, kind, **options):
    ax = fit.plot(kind, ax=Figure().subplots(), **options)
    return ax, [label.get_text() for label in ax.get_yticklabels()]


def test_bars_are_inclusion_probabilities_in_order(fit):
    ax, names = draw(fit, "inclusion")
    widths = [bar.get_width() for bar in ax.patches]
    assert_allclose(widths, fit.inclusion[names])
    assert_allclose(widths, sorted(fit.inclusion[["a", "b", "c", "site"]], reverse=True))
    assert not ax.collections


def test_whiskers_are_two_monte_carlo_errors():
    fit = bl.fit("y ~ maybe(a, b, c, d)", survey(), search="stochastic")
    ax, names = draw(fit, "inclusion")
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    reach = np.outer(fit.inclusion_error[names], [-2, 2])
    assert_allclose(ends, np.clip(fit.inclusion[names].to_numpy()[:, None] + reach, 0, 1))


def test_the_map_gives_each_model_its_terms_and_its_width(fit):
    ax, names = draw(fit, "map", models=6)
    mesh = ax.collections[0]
    assert_array_equal(mesh.get_array().T, fit.model_terms[names].head(6))
    assert_allclose(np.diff(mesh.get_coordinates()[0, :, 0]), fit.models["probability"].head(6))


@pytest.mark.parametrize("kind", ["inclusion", "map"])
def test_terms_left_off_are_counted(kind, fit):
    ax, names = draw(fit, kind, n=2)
    assert names == list(fit.inclusion[["a", "b", "c", "site"]].nlargest(2).index)
    assert "2 of 4 terms; in every model: d" in ax.get_title("right").replace("\n", " ")


@pytest.mark.parametrize(
    ("formula", "kind", "options", "message"),
    [
        ("y ~ a", "inclusion", {}, "inside maybe"),
        ("y ~ 1", "map", {}, "inside maybe"),
        ("y ~ maybe(a)", "map", {"models": 0}, "models is 0"),
    ],
)
def test_refusals_say_why(formula, kind, options, message):
    with pytest.raises(bl.InputError, match=message):
        draw(bl.fit(formula, survey()), kind, **options)
