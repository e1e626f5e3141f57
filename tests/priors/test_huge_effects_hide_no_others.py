"""The default keeps a huge effect from hiding small ones, and is otherwise Zellner-Siow."""

import numpy as np
import pytest

import bayeslin as bl
from benchmarks.coverage.intervals import masked
from brute_force import subsets, survey
from support import assert_close, assert_same_fit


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


@pytest.mark.parametrize("huge", [1e4, 1e8])
@pytest.mark.parametrize("search", ["exact", "stochastic"])
def test_subsets_earn_the_rebate_that_listed_formulas_do(search, huge):
    data = giant_and_dwarf(0, size=3)
    data["y"] = data["y"] + huge * data["X"][:, 0]
    terms = [f"X[{j}]" for j in range(3)]
    listed = bl.fit([f"y ~ {' + '.join(('1', *each))}" for each in subsets(terms)], data)
    fit = bl.fit("y ~ maybe(X)", data, search=search, model_prior="uniform")
    tolerance = 1e-5 if search == "exact" else 0.02
    assert_close(fit.inclusion[terms], listed.inclusion[terms], 1, tolerance)
    expected = listed.coefficients.loc[terms]
    assert_close(fit.coefficients.loc[terms, "sd"], expected["sd"], 0, 5 * tolerance)


@pytest.mark.parametrize("n", [26, 2000])
def test_without_a_huge_effect_the_default_is_zellner_siow(n):
    formula, data = "y ~ maybe(a, b, c, d, site)", survey(n=n)
    assert_same_fit(bl.fit(formula, data), bl.fit(formula, data, prior=bl.ZellnerSiow()))


@pytest.mark.parametrize("rest", ["", " + (1 | g)", " + smooth(z)", "f"])
@pytest.mark.parametrize("huge", [8, 1000])
def test_a_small_effect_is_as_probable_as_with_the_huge_one_always_in(huge, rest):
    rng, gaps = np.random.default_rng(0), []
    for _ in range(12):
        formula, data = masked(rng, huge, rest)
        alone = bl.fit(f"y ~ a + maybe(b){rest.strip('f')}", data)
        gaps.append(bl.fit(formula, data).inclusion["b"] - alone.inclusion["b"])
    assert abs(np.mean(gaps)) < 0.1
    assert np.abs(gaps).max() < 0.2


def test_no_size_of_the_huge_effect_makes_an_inclusion_jump():
    a, b, noise = np.random.default_rng(1).normal(size=(3, 60))
    fits = (
        bl.fit("y ~ maybe(a, b)", {"a": a, "b": b, "y": size * a + 0.3 * b + noise})
        for size in np.geomspace(1, 100, 120)
    )
    assert np.abs(np.diff([fit.inclusion["b"] for fit in fits])).max() < 0.01
