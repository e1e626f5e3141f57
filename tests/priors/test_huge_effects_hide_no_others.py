"""Among subsets, the default settles a huge effect, and is otherwise Zellner-Siow."""

import numpy as np
import pytest

import bayeslin as bl
from brute_force import Average, subsets, survey, zellner_siow
from support import assert_same_fit, kinds


def giant_and_dwarf(seed, n=50, size=6):
    """X[0] has an effect 10,000 times the noise, and X[1] has t = 5 in the true model."""
    rng = np.random.default_rng(seed)
    matrix, noise = rng.normal(size=(n, size)), rng.normal(size=n)
    basis = np.linalg.qr(np.column_stack([np.ones(n), matrix[:, :2]]))[0]
    noise -= basis @ (basis.T @ noise)
    dwarf = 5 * np.sqrt(noise @ noise / (n - 3)) / abs(basis[:, 2] @ matrix[:, 1])
    return {"X": matrix, "y": 0.3 * (7 + 1e4 * matrix[:, 0] + dwarf * matrix[:, 1] + noise)}


def test_the_default_finds_what_zellner_siow_misses():
    def wins(prior):
        fits = (bl.fit("y ~ maybe(X)", giant_and_dwarf(seed), prior=prior) for seed in range(10))
        return sum(fit.models["formula"].iloc[0] == "y ~ X[0] + X[1]" for fit in fits)

    assert wins(None) >= 9
    assert wins(bl.ZellnerSiow()) <= 3


@pytest.mark.parametrize("search", ["exact", "stochastic"])
def test_the_rest_are_weighed_again_at_scale_two(search):
    data = giant_and_dwarf(0, size=4)
    terms = {f"X[{j}]": column for j, column in enumerate(data["X"].T)}
    mass = subsets(list(terms)[1:])
    expected = Average(data["y"], terms, mass, zellner_siow(50, scale=2), flat=["X[0]"])
    fit = bl.fit("y ~ maybe(X)", data, search=search)
    tolerance = 1e-6 if search == "exact" else 0.015
    assert fit.inclusion.to_dict() == pytest.approx(expected.inclusion, abs=tolerance)
    (note,) = (note for note in fit.notes if note.kind == "settled")
    assert "X[0]" in note.text


@pytest.mark.parametrize("n", [26, 2000])
def test_without_a_huge_effect_the_default_is_zellner_siow(n):
    formula, data = "y ~ maybe(a, b, c, d, site)", survey(n=n)
    fit = bl.fit(formula, data)
    assert "settled" not in kinds(fit)
    assert_same_fit(fit, bl.fit(formula, data, prior=bl.ZellnerSiow()))
