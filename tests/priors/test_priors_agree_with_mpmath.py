"""Evidence, means, sds and intervals of every prior, to 1e-8."""

import numpy as np
import pytest

import bayeslin as bl
import oracle
from support import assert_close, by_formula, readings

TABLE = readings()
NEW = {"x": np.array([0.4, 3.1]), "z": np.array([5.5, -1.0]), "s": np.array([5.9, 2.1])}
LINE, PARABOLA = oracle.powers(1), oracle.powers(2)
MEAN = np.array([3.0, 1.2, -0.4])
COV = np.array([[6.0, -1.1, 0.3], [-1.1, 2.5, -0.4], [0.3, -0.4, 0.3]])

NOISES = {
    "unknown": {},
    "weights": {"weights": "weight"},
    "counts": {"counts": "count"},
    "weights-counts": {"weights": "weight", "counts": "count"},
    "sigma": {"sigma": 0.7},
    "errors-counts": {"sigma": "error", "counts": "count"},
}
G_PRIORS = {
    "zellner": (bl.Zellner(g=9), lambda n: oracle.zellner(9)),
    "zellner-siow": (bl.ZellnerSiow(), oracle.zellner_siow),
    "zellner-siow-narrow": (bl.ZellnerSiow(scale=0.35), lambda n: oracle.zellner_siow(n, 0.35)),
    "hyper-g": (bl.HyperG(), lambda n: oracle.hyper_g(3)),
    "hyper-g-4": (bl.HyperG(a=4), lambda n: oracle.hyper_g(4)),
}


def noises(*names):
    return pytest.mark.parametrize("noise", [NOISES[name] for name in names], ids=names)


def degrees(low, high):
    return {f"y ~ poly(x, {degree})": oracle.powers(degree) for degree in range(low, high + 1)}


def assert_rows(actual, expected):
    """Rows of mean, sd, lower and upper."""
    expected = np.array(expected)
    assert_close(actual, expected, scale=expected[:, [1]])


def rows(estimate):
    return np.column_stack([estimate.mean, estimate.sd, *estimate.interval()])


def mean_weight(fit):
    """That of the weights which the fit was given, if any, over its counted rows."""
    relative = fit.observed().weights
    return None if relative is None else TABLE["weight"][0] / relative[0]


def assert_agrees(fit, expected):
    problem, models = expected.problem, fit.models.set_index("formula")
    assert fit.models["probability"].is_monotonic_decreasing
    top = expected.candidates[models.index[0]]
    for formula, candidate in expected.candidates.items():
        row = models.loc[formula]
        assert row["size"] == len(candidate.names)
        assert_close(row["log_likelihood"], problem.log_likelihood(candidate.names), scale=1)
        assert_close(row["log_bayes_factor"], candidate.log_marginal - top.log_marginal, scale=1)
        assert_close(row["probability"], expected.probability[formula], scale=1)

    names, table = expected.names, expected.coefficients()
    assert_rows(fit.coefficients.loc[names, ["mean", "sd", "lower", "upper"]], table)
    sd = table[:, 1]
    assert_close(fit.covariance.loc[names, names], expected.covariance(), scale=np.outer(sd, sd))

    assert_rows(rows(fit.curve(NEW)), [each.row() for each in expected.predict(NEW)])
    if problem.known:
        predicted, noise = fit.predict(NEW, sigma=0.45), 0.45**2
    else:
        weight = mean_weight(fit)
        predicted, noise = fit.predict(NEW, weights=weight), 1
        assert_rows(rows(fit.noise_sd), [expected.noise_sd()])
    marginals = expected.predict(NEW, noise)
    assert_rows(rows(predicted), [each.row() for each in marginals])
    values = [each.mean + 0.8 * each.sd for each in marginals]
    pairs = list(zip(marginals, values, strict=True))
    assert_close(predicted.cdf(values), [each.cdf(value) for each, value in pairs])
    assert_close(predicted.logpdf(values), [each.logpdf(value) for each, value in pairs], scale=1)


@noises(*NOISES)
@pytest.mark.parametrize("prior", [{}, {"prior": bl.Flat()}], ids=["default", "flat"])
def test_one_formula_gives_the_textbook_numbers(prior, noise):
    problem = oracle.Problem(TABLE, **noise)
    expected = oracle.Posterior(problem, {"y ~ poly(x, 2)": oracle.flat(problem, PARABOLA)})
    assert_agrees(bl.fit("y ~ poly(x, 2)", TABLE, **prior, **noise), expected)


@noises(*NOISES)
def test_normal_prior_with_any_mean_and_covariance(noise):
    problem = oracle.Problem(TABLE, **noise)
    candidate = oracle.normal(problem, PARABOLA, MEAN, COV)
    fit = bl.fit("y ~ poly(x, 2)", TABLE, prior=bl.Normal(mean=MEAN, cov=COV), **noise)
    assert_agrees(fit, oracle.Posterior(problem, {"y ~ poly(x, 2)": candidate}))
    if problem.known:
        assert_close(fit.log_evidence, candidate.log_marginal)


@noises("unknown", "sigma", "errors-counts")
def test_normal_prior_averaged_over_degrees(noise):
    problem = oracle.Problem(TABLE, **noise)
    candidates = {
        formula: oracle.normal(problem, names, [0.5] * len(names), 9 * np.eye(len(names)))
        for formula, names in degrees(0, 2).items()
    }
    expected = oracle.Posterior(problem, candidates)
    fit = bl.fit("y ~ poly(x, 0:2)", TABLE, prior=bl.Normal(mean=0.5, sd=3), **noise)
    assert_agrees(fit, expected)
    if problem.known:
        evidence = np.array([float(each.log_marginal) for each in candidates.values()])
        ockham = evidence - by_formula(fit, "log_likelihood")
        assert_close(by_formula(fit, "log_evidence"), evidence)
        assert_close(by_formula(fit, "log_ockham_factor"), ockham)
        assert_close(fit.log_evidence, expected.log_evidence)
    else:
        assert "log_evidence" not in fit.models


@noises("weights", "sigma")
def test_a_name_left_out_of_a_normal_prior_is_flat(noise):
    problem = oracle.Problem(TABLE, **noise)
    candidates = {
        "y ~ poly(x, 1)": oracle.normal(problem, LINE, [1.5], [[4]]),
        "y ~ poly(x, 2)": oracle.normal(problem, PARABOLA, [1.5, -0.2], np.diag([4, 0.25])),
    }
    prior = bl.Normal(mean={"x^2": -0.2, "x": 1.5}, sd={"x": 2, "x^2": 0.5})
    fit = bl.fit("y ~ poly(x, 1:2)", TABLE, prior=prior, **noise)
    assert_agrees(fit, oracle.Posterior(problem, candidates))
    assert "log_evidence" not in fit.models


@noises("unknown", "weights-counts", "errors-counts")
@pytest.mark.parametrize(("prior", "grid"), G_PRIORS.values(), ids=G_PRIORS)
def test_g_priors_averaged_over_formulas(prior, grid, noise):
    problem = oracle.Problem(TABLE, **noise)
    models, nodes = degrees(0, 2) | {"y ~ z": ["Intercept", "z"]}, grid(problem.n)
    candidates = {
        formula: oracle.g_prior(problem, names, ["Intercept"], nodes)
        for formula, names in models.items()
    }
    fit = bl.fit(list(models), TABLE, prior=prior, **noise)
    assert_agrees(fit, oracle.Posterior(problem, candidates))


def test_a_g_prior_shrinks_a_lone_formula_and_gives_its_density():
    problem = oracle.Problem(TABLE)
    candidate = oracle.g_prior(problem, PARABOLA, ["Intercept"], oracle.zellner_siow(problem.n))
    expected = oracle.Posterior(problem, {"y ~ poly(x, 2)": candidate})
    fit = bl.fit("y ~ poly(x, 2)", TABLE, prior=bl.ZellnerSiow())
    assert_agrees(fit, expected)
    point = [4.0, 1.5, -0.6]
    assert_close(fit.logpdf(np.array([point])), [expected.logpdf(point)], scale=1)


@noises("unknown", "weights-counts", "sigma")
@pytest.mark.parametrize("lowest", [0, 1])
def test_default_rule_is_flat_on_what_all_candidates_share(lowest, noise):
    expected = oracle.default_rule(oracle.Problem(TABLE, **noise), degrees(lowest, 3))
    fit = bl.fit(f"y ~ poly(x, {lowest}:3)", TABLE, **noise)
    assert_agrees(fit, expected)


def test_default_rule_with_nothing_shared():
    models = {"y ~ 0 + x": ["x"], "y ~ 0 + z": ["z"]}
    assert_agrees(bl.fit(list(models), TABLE), oracle.default_rule(oracle.Problem(TABLE), models))


def test_default_rule_finds_a_shared_span_that_has_no_shared_name():
    # On a grid of 1/64 the sum is exact.
    table = TABLE | {name: np.round(TABLE[name] * 64) / 64 for name in ("x", "z")}
    table["s"] = table["x"] + table["z"]
    models = {"y ~ x + z": ["Intercept", "x", "z"], "y ~ s": ["Intercept", "s"]}
    expected = oracle.default_rule(oracle.Problem(table), models, shared=["Intercept", "s"])
    assert_agrees(bl.fit(list(models), table), expected)


def test_prior_mass_is_equal_by_listed_formula_then_uniform_within_a_range():
    models = degrees(0, 2) | {"y ~ z": ["Intercept", "z"]}
    mass = dict.fromkeys(degrees(0, 2), 1 / 6) | {"y ~ z": 1 / 2}
    expected = oracle.default_rule(oracle.Problem(TABLE), models, mass)
    assert_agrees(bl.fit(["y ~ poly(x, 0:2)", "y ~ z"], TABLE), expected)


@noises("unknown", "weights-counts", "sigma")
def test_a_huge_effect_earns_a_rebate(noise):
    table = TABLE | {"y": TABLE["y"] + 10_000 * TABLE["x"]}
    expected = oracle.default_rule(oracle.Problem(table, **noise), degrees(0, 3))
    fit = bl.fit("y ~ poly(x, 0:3)", table, **noise)
    assert_agrees(fit, expected)
    assert "multiplied by" in fit.methods_paragraph


def test_a_certain_but_modest_effect():
    table = readings(n=40)
    table["y"] = table["y"] + 3 * table["x"]
    expected = oracle.default_rule(oracle.Problem(table), degrees(0, 2))
    fit = bl.fit("y ~ poly(x, 0:2)", table)
    assert 0 < expected.probability["y ~ poly(x, 0)"] < 1e-6
    assert_agrees(fit, expected)


def test_zellner_siow_has_no_rebate():
    table = TABLE | {"y": TABLE["y"] + 10_000 * TABLE["x"]}
    problem = oracle.Problem(table)
    candidates = {
        formula: oracle.g_prior(problem, names, ["Intercept"], oracle.zellner_siow(problem.n))
        for formula, names in degrees(0, 1).items()
    }
    fit = bl.fit("y ~ poly(x, 0:1)", table, prior=bl.ZellnerSiow())
    assert_agrees(fit, oracle.Posterior(problem, candidates))


def test_a_new_reading_may_have_its_own_weight():
    problem = oracle.Problem(TABLE, weights="weight")
    expected = oracle.Posterior(problem, {"y ~ x": oracle.flat(problem, LINE)})
    marginals = expected.predict(NEW, TABLE["weight"].mean() / 5)
    predicted = bl.fit("y ~ x", TABLE, weights="weight").predict(NEW, weights=5)
    assert_rows(rows(predicted), [each.row() for each in marginals])
