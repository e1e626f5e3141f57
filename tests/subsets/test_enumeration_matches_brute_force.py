"""Enumerating subsets gives what fitting each of them in high precision gives."""

from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
import brute_force
import oracle
from bayeslin.inference.subsets.model_prior import log_subset_prior
from brute_force import Average, held_terms, subsets, survey, term_columns, zellner_siow
from support import assert_close

DATA = survey()
N = len(DATA["y"])
SPREAD = np.random.default_rng(2).uniform(0.9, 2.4, N)
PRIORS = {
    "default": (None, zellner_siow(N)),
    "Zellner": (bl.Zellner(g=17), brute_force.zellner(17)),
    "HyperG": (bl.HyperG(a=3.5), brute_force.hyper_g(3.5)),
    "ZellnerSiow": (bl.ZellnerSiow(scale=0.6), zellner_siow(N, 0.6)),
}


def maybe(terms):
    return f"maybe({', '.join(terms)})"


def assert_same_ranking(fit, expected, tolerance=1e-6):
    order = [expected.models.index(terms) for terms in held_terms(fit)]
    assert sorted(order) == list(range(len(expected.models)))
    scores = expected.log_bayes_factor[order]
    close = {"rtol": 0, "atol": tolerance}
    assert_allclose(fit.models["log_bayes_factor"], scores - scores[0], **close)
    assert_allclose(fit.models["probability"], expected.probability[order], **close)
    assert list(fit.models["size"]) == [expected.size[i] for i in order]
    assert fit.inclusion.to_dict() == pytest.approx(expected.inclusion, abs=tolerance)


def assert_same_curve(fit, expected, data):
    """Unlike coefficients, the curve is defined whatever the coding and the redundancy."""
    mean, sd = expected.moments(expected.design)
    curve = fit.curve(data)
    assert_close(curve.mean, mean, sd, 1e-6)
    assert_close(curve.sd, sd, tolerance=1e-6)


@pytest.mark.parametrize(
    "noise", [{}, {"sigma": SPREAD}, {"weights": SPREAD**3}], ids=["plain", "sigma", "weights"]
)
@pytest.mark.parametrize("name", PRIORS)
def test_a_shared_term_and_a_factor(name, noise):
    prior, grid = PRIORS[name]
    mass, flat = subsets(["a", "b", "site"]), ["c"]
    if prior is not None:
        mass, flat = {("c", *subset): value for subset, value in mass.items()}, []
    terms = term_columns(DATA, ["c", "a", "b", "site"])
    expected = Average(DATA["y"], terms, mass, grid, flat=flat, **noise)
    fit = bl.fit("y ~ c + maybe(a, b, site)", DATA, prior=prior, **noise)
    assert_same_ranking(fit, expected)
    assert_same_curve(fit, expected, DATA)
    table = fit.coefficients.loc[["Intercept", "c", "a", "b", "site[North]", "site[South]"]]
    mean, sd = expected.moments()
    assert_close(table["mean"], mean, sd, 1e-6)
    assert_close(table["sd"], sd, tolerance=1e-6)
    assert not fit.inclusion_error.any()


@pytest.mark.parametrize("model_prior", ["uniform", "beta-binomial"])
@pytest.mark.parametrize("names", ["a b c a:b", "a b site a:b a:site"])
def test_an_interaction_enters_only_with_its_parents(names, model_prior):
    names = names.split()
    mass = subsets(names, model_prior)
    expected = Average(DATA["y"], term_columns(DATA, names), mass, zellner_siow(N))
    fit = bl.fit(f"y ~ {maybe(names)}", DATA, model_prior=model_prior)
    assert_same_ranking(fit, expected)
    assert_same_curve(fit, expected, DATA)


def test_a_basis_enters_whole():
    terms = {"b": DATA["b"], "poly(a, 3)": DATA["a"][:, None] ** [1, 2, 3]}
    expected = Average(DATA["y"], terms, subsets(list(terms)), zellner_siow(N))
    fit = bl.fit("y ~ maybe(b, poly(a, 3))", DATA)
    assert_same_ranking(fit, expected)
    assert_same_curve(fit, expected, DATA)


@pytest.mark.parametrize("lowest", [0, 1])
def test_a_range_multiplies_the_subsets(lowest):
    powers = ["a", "a^2", "a^3"]
    mass = {
        (*powers[lowest:degree], *subset): value
        for degree in range(lowest, 4)
        for subset, value in subsets(["c", "site"]).items()
    }
    terms = term_columns(DATA, [*powers, "c", "site"])
    expected = Average(DATA["y"], terms, mass, zellner_siow(N), flat=powers[:lowest])
    fit = bl.fit(f"y ~ poly(a, {lowest}:3) + maybe(c, site)", DATA)
    assert_close(fit.models["probability"], np.sort(expected.probability)[::-1], 1, 1e-6)
    for name in ("c", "site"):
        assert fit.inclusion[name] == pytest.approx(expected.inclusion[name], abs=1e-6)
    assert_same_curve(fit, expected, DATA)


@pytest.mark.parametrize("names", ["a twin c", "a b total c", "south site a", "constant a c"])
@pytest.mark.parametrize("name", ["default", "Zellner"])
def test_redundant_columns_are_scored_by_rank(name, names):
    prior, grid = PRIORS[name]
    names = names.split()
    data = DATA | {"twin": DATA["a"], "total": DATA["a"] + 3 * DATA["b"]}
    data |= {"south": 1.0 * (DATA["site"] == "South"), "constant": np.full(N, 2.5)}
    expected = Average(data["y"], term_columns(data, names), subsets(names), grid)
    fit = bl.fit(f"y ~ {maybe(names)}", data, prior=prior)
    assert_same_ranking(fit, expected)
    assert_same_curve(fit, expected, data)


@pytest.mark.parametrize(
    ("collinear", "precise", "tolerance", "sd_tolerance"),
    [(True, False, 1e-6, 1e-6), (False, True, 1e-6, 1e-6), (True, True, 1e-5, 0.05)],
    ids=["correlation 0.999999", "R2 1 - 1e-12", "both"],
)
@pytest.mark.parametrize("name", ["Zellner", "HyperG", "ZellnerSiow"])
def test_rounding_is_survived(name, collinear, precise, tolerance, sd_tolerance):
    prior, grid = PRIORS[name]
    rng, data, names = np.random.default_rng(3), dict(DATA), list("abcd")
    if collinear:
        data["b"] = data["a"] + np.sqrt(2e-6) * data["a"].std() * rng.normal(size=N)
    signal = 5 + 0.7 * data["a"] - 0.4 * data["c"]
    data["y"] = signal + signal.std() * (1e-6 if precise else 0.5) * rng.normal(size=N)
    expected = Average(data["y"], term_columns(data, names), subsets(names), grid)
    fit = bl.fit(f"y ~ {maybe(names)}", data, prior=prior)
    assert_same_ranking(fit, expected, tolerance)
    table, (mean, sd) = fit.coefficients.loc[["Intercept", *names]], expected.moments()
    assert_close((table["mean"] - mean) / sd, np.zeros(5), 1, sd_tolerance)
    assert_close(table["sd"], sd, tolerance=sd_tolerance)


@pytest.mark.parametrize("name", ["default", "HyperG"])
def test_near_saturated_models_keep_their_score(name):
    rng = np.random.default_rng(4)
    matrix = rng.normal(1, 2.3, (8, 5))
    y = matrix @ [1.2, -0.8, 0.5, 0.9, -0.6] + rng.normal(0, 0.9, 8)
    terms = {f"X[{j}]": column for j, column in enumerate(matrix.T)}
    prior, grid = PRIORS[name] if name != "default" else (None, zellner_siow(8))
    fit = bl.fit("y ~ maybe(X)", {"X": matrix, "y": y}, prior=prior)
    assert_same_ranking(fit, Average(y, terms, subsets(list(terms)), grid))


def test_covariance_and_intervals():
    names = list("abcd")
    expected = Average(DATA["y"], term_columns(DATA, names), subsets(names), zellner_siow(N))
    fit = bl.fit(f"y ~ {maybe(names)}", DATA)
    labels = ["Intercept", *names]
    rows = np.random.default_rng(5).normal(size=(15, 5))  # as many as the covariance has entries
    covariance = fit.covariance.loc[labels, labels].to_numpy()
    assert_close(np.sum(rows @ covariance * rows, 1), expected.moments(rows)[1] ** 2, 0, 1e-6)
    table = np.array([expected.marginal(row).row() for row in np.eye(5)])
    assert_close(fit.coefficients.loc[labels], table, table[:, [1]], 1e-6)


def test_counts_repeat_rows():
    counts = np.resize([1, 3, 2, 1], N)
    repeated = {name: np.repeat(column, counts) for name, column in DATA.items()}
    fit = bl.fit("y ~ maybe(a, b, site)", DATA, counts=counts)
    assert_close(fit.inclusion, bl.fit("y ~ maybe(a, b, site)", repeated).inclusion, 1)


def test_a_normal_prior():
    data = {name: DATA[name] for name in "acy"}
    problem, mass = oracle.Problem(data, sigma=1.6), subsets(["a", "c"])
    candidates = {
        subset: oracle.normal(
            problem, ["Intercept", *subset], [0] * (len(subset) + 1), 9 * np.eye(len(subset) + 1)
        )
        for subset in mass
    }
    expected = oracle.Posterior(problem, candidates, mass)
    fit = bl.fit("y ~ maybe(a, c)", data, sigma=1.6, prior=bl.Normal(sd=3))
    wanted = [expected.probability[tuple(sorted(terms))] for terms in held_terms(fit)]
    assert_close(fit.models["probability"], wanted, 1)
    assert_close(fit.log_evidence, expected.log_evidence)
    assert_close(fit.coefficients.loc[expected.names], expected.coefficients(), 1, 1e-6)


def test_averages_cover_subsets_beyond_those_listed():
    """With orthogonal columns, known noise and a fixed g, the terms are independent."""
    rng, g, sigma, size = np.random.default_rng(6), 3.0, 0.7, 18
    basis = np.linalg.qr(np.column_stack([np.ones(40), rng.normal(size=(40, size))]))[0][:, 1:]
    y = 2 + rng.normal(0, 1.2 * sigma, 40)
    options = {"sigma": sigma, "prior": bl.Zellner(g), "model_prior": "uniform"}
    fit = bl.fit("y ~ maybe(X)", {"X": basis, "y": y}, **options)
    effect, shrinkage = basis.T @ y, g / (1 + g)
    inclusion = 1 / (1 + np.sqrt(1 + g) * np.exp(-shrinkage * (effect / sigma) ** 2 / 2))
    mean = inclusion * shrinkage * effect
    variance = inclusion * (shrinkage * sigma**2 + (shrinkage * effect) ** 2) - mean**2
    assert len(fit.models) == 1000
    assert fit.models["probability"].sum() < 0.5
    assert_close(fit.models["probability"].iloc[0], np.maximum(inclusion, 1 - inclusion).prod())
    assert_close(fit.inclusion, inclusion, 1, 1e-6)
    assert_close(fit.coefficients["mean"].iloc[1:], mean, np.sqrt(variance), 1e-6)
    assert_close(fit.covariance.iloc[1:, 1:], np.diag(variance), variance.min(), 1e-6)
    assert "interval" in " ".join(fit.method.accuracy).lower()


def test_each_admissible_size_has_equal_mass_in_a_factorial_trial():
    """The peas of Yates's trial of nitrogen, phosphate and potash, as in R's `npk`."""
    plots = "011 110 000 101 100 111 001 010 010 111 100 001 100 111 001 010 110 000 101 011"
    doses = np.array([list(plot) for plot in f"{plots} 101 110 011 000".split()], int)
    crop = [49.5, 62.8, 46.8, 57.0, 59.8, 58.5, 55.5, 56.0, 62.8, 55.8, 69.5, 55.0]
    crop += [62.0, 48.8, 45.5, 44.2, 52.0, 51.5, 49.8, 48.8, 57.2, 59.0, 53.2, 56.0]
    data = dict(zip("NPK", doses.T, strict=True)) | {"block": np.arange(24) // 4, "y": crop}
    fit = bl.fit("y ~ C(block) + maybe(C(N)*C(P)*C(K))", data)
    assert fit.models["formula"][0] == "y ~ C(block) + C(N) + C(K)"
    assert fit.inclusion["C(N)"] == pytest.approx(0.93, abs=0.005)


def test_subsets_with_many_parents_are_counted():
    """With i of m terms in, any of their i(i - 1)/2 pairs may be."""
    parents = [[]] * 24 + [[i, j] for i in range(24) for j in range(i)]
    counts = [
        sum(comb(24, i) * comb(comb(i, 2), size - i) for i in range(min(size, 24) + 1))
        for size in range(301)
    ]
    assert_close(log_subset_prior(parents, False), -np.log(301 * np.array(counts, float)))
