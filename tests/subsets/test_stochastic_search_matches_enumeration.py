"""The stochastic search finds the exact answer, to within the error that it reports."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from brute_force import survey
from support import assert_close, by_formula

DATA = survey(n=34)
DATA |= {"twin": DATA["a"], "total": DATA["a"] + 3 * DATA["b"]}
SPREAD = np.random.default_rng(2).uniform(0.9, 2.4, 34)
CASES = {
    "factor": ("y ~ d + maybe(a, b, c, site)", {"weights": SPREAD}),
    "heredity": ("y ~ maybe(a, b, c, site, a:b, a:site)", {"prior": bl.HyperG()}),
    "duplicates": ("y ~ maybe(a, twin, b, total, c)", {"model_prior": "uniform"}),
    "range": ("y ~ poly(a, 0:3) + maybe(b, c, site)", {}),
    "known noise": ("y ~ d + maybe(a, b, c)", {"sigma": SPREAD, "prior": bl.Zellner(g=20)}),
}


@pytest.mark.parametrize("case", CASES)
def test_both_searches_agree(case):
    formula, options = CASES[case]
    exact = bl.fit(formula, DATA, search="exact", **options)
    found = bl.fit(formula, DATA, search="stochastic", **options)
    assert list(found.inclusion.index) == list(exact.inclusion.index)
    assert found.inclusion_error.max() < 0.01
    assert (abs(found.inclusion - exact.inclusion) <= 5 * found.inclusion_error + 1e-4).all()
    assert "Monte Carlo" in " ".join(found.method.accuracy)

    scores = by_formula(found, "log_bayes_factor")
    assert_allclose(scores, by_formula(exact, "log_bayes_factor")[scores.index], atol=1e-6)
    curve, wanted = found.curve(DATA), exact.curve(DATA)
    assert_close((curve.mean - wanted.mean) / wanted.sd, np.zeros(34), 1, 0.05)
    assert_close(curve.sd, wanted.sd, tolerance=0.05)


def test_the_errors_of_close_substitutes_are_honest(monkeypatch):
    """The rows tell neither pair apart, and the prior all but forbids holding both of a pair."""
    monkeypatch.setattr("bayeslin.inference.subsets.gibbs._ROUND", 10)
    rng = np.random.default_rng(4)
    matrix = rng.normal(1, 2.2, (400, 10))
    matrix[:, [1, 3]] = matrix[:, [0, 2]] + rng.normal(0, 0.01, (400, 2))
    y = matrix[:, [0, 2, 4, 5, 6]] @ [2.1, -1.4, 0.15, 0.14, 0.16] + rng.normal(0, 1.6, 400)
    data, options = {"X": matrix, "y": y}, {"prior": bl.Zellner(g=1e5)}
    exact, gaps = bl.fit("y ~ maybe(X)", data, **options).inclusion, []
    doubtful = exact.between(0.05, 0.95)
    assert doubtful.iloc[:4].all()
    for seed in range(12):
        found = bl.fit("y ~ maybe(X)", data, search="stochastic", seed=seed, **options)
        gaps.append(((found.inclusion - exact) / found.inclusion_error)[doubtful])
    assert 0.6 < np.sqrt(np.mean(np.square(gaps))) < 1.5


def test_the_seed_fixes_the_answer():
    first, again, other = (
        bl.fit("y ~ maybe(a, b, c, d)", DATA, search="stochastic", **seed).inclusion
        for seed in ({}, {}, {"seed": 11})
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_more_terms_than_rows():
    rng = np.random.default_rng(7)
    matrix = rng.normal(1, 2.2, (40, 60))
    y = 3 + matrix[:, [4, 17, 52]] @ [0.9, -1.2, 0.7] + rng.normal(0, 0.8, 40)
    fit = bl.fit("y ~ maybe(X)", {"X": matrix, "y": y})
    real = ["X[4]", "X[17]", "X[52]"]
    assert fit.inclusion[real].min() > 0.95
    assert fit.inclusion.drop(real).max() < 0.5
    assert 0 < fit.inclusion_error.max() < 0.015
    assert_allclose(fit.coefficients["mean"][real], [0.9, -1.2, 0.7], atol=0.2)
