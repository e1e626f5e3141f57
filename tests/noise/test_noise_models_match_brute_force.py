"""Evidence and intervals under each noise model agree with integration on grids."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayeslin as bl
import dense_noise as dense
from support import evidence_tolerance, mean_tolerance

DATA = dense.series()
X, Y, ERROR = DATA["x"], DATA["y"], DATA["error"]
N = len(X)
COVARIANCE = dense.covariance_of(DATA)
WEIGHTS = ERROR**-2 / np.mean(ERROR**-2)
NEW_ERROR = np.array([0.25, 0.6, 0.33])
# Two new rows lie one and two mean spacings past the data. The third is outside the series.
NEW = {"x": X[-1] + np.ptp(X) / (N - 1) * np.array([1, 2, -5.5])}
STEPS = np.append(np.arange(N + 2), 10**9)
DESIGN = np.vander(np.append(X, NEW["x"]), 2, increasing=True)
SDS = np.append(ERROR, NEW_ERROR)
SCALE, JOINT_SCALE = (
    dense.scatter_scale(DESIGN[:N], Y, c) for c in (np.diag(ERROR**2), COVARIANCE)
)

# The keywords of the fit, those of predict, and the covariances to integrate over.
CASES = {
    "normal": ({"sigma": "error"}, {"sigma": NEW_ERROR}, [(0, np.diag(SDS**2))]),
    "covariance": ({"sigma": COVARIANCE}, None, [(0, COVARIANCE)]),
    "scatter": (
        {"sigma": "error", "noise": "scatter"},
        {"sigma": NEW_ERROR},
        list(dense.scatter_nodes(np.diag(SDS**2), SCALE)),
    ),
    "scatter on a covariance": (
        {"sigma": COVARIANCE, "noise": "scatter"},
        None,
        list(dense.scatter_nodes(COVARIANCE, JOINT_SCALE)),
    ),
    "ar1 with error bars": (
        {"sigma": "error", "noise": "ar1"},
        {"sigma": NEW_ERROR},
        list(dense.ar1_nodes(SDS, STEPS)),
    ),
    "ar1": ({"noise": "ar1"}, {}, list(dense.ar1_nodes(np.ones(N + 3), STEPS))),
    "ar1 with weights": (
        {"noise": "ar1", "weights": 7 * WEIGHTS},
        {"weights": 7},
        list(dense.ar1_nodes(np.append(WEIGHTS**-0.5, np.ones(3)), STEPS)),
    ),
}


def integrated(case, prior, size=2):
    options, _, nodes = CASES[case]
    if case == "scatter":  # its prior takes its scale from the candidate's own residuals
        scale = dense.scatter_scale(DESIGN[:N, :size], Y, np.diag(ERROR**2))
        nodes = list(dense.scatter_nodes(np.diag(SDS**2), scale))
    return dense.integrate(DESIGN[: len(nodes[0][1]), :size], Y, nodes, prior, "sigma" in options)


def assert_intervals(fit, expected, case):
    found = fit.coefficients[["lower", "upper"]].to_numpy()
    if (options := CASES[case][1]) is not None:
        found = np.vstack([found, np.transpose(fit.predict(NEW, **options).interval())])
    assert_allclose(found, [expected.interval(k) for k in range(len(found))], rtol=0, atol=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_a_normal_prior(case):
    options = CASES[case][0]
    fit = bl.fit("y ~ x", DATA, prior=bl.Normal(sd=2.5), **options)
    expected = integrated(case, dense.normal(2, 2.5))
    assert_intervals(fit, expected, case)
    if "sigma" in options:
        assert fit.log_evidence == pytest.approx(expected.log_evidence, abs=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_a_flat_prior(case):
    assert_intervals(bl.fit("y ~ x", DATA, **CASES[case][0]), integrated(case, dense.flat(2)), case)


@pytest.mark.parametrize(
    ("case", "weights", "g"),
    [
        ("scatter", ERROR**-2, None),
        ("ar1 with error bars", ERROR**-2, None),
        ("ar1", np.ones(N), None),
        ("ar1 with weights", WEIGHTS, 9.0),
    ],
)
def test_a_g_prior(case, weights, g):
    prior = bl.Zellner(g) if g else None
    fit = bl.fit(["y ~ 1", "y ~ x"], DATA, prior=prior, **CASES[case][0])
    line, level = integrated(case, dense.g_prior(X, weights, g)), integrated(case, dense.flat(1), 1)
    found = fit.models.set_index("size")["log_bayes_factor"]
    assert found[2] - found[1] == pytest.approx(line.log_evidence - level.log_evidence, abs=1e-6)
    alone = bl.fit("y ~ x", DATA, prior=prior or bl.ZellnerSiow(), **CASES[case][0])
    assert_intervals(alone, line, case)


def test_ahead_gives_the_steps_past_the_last_row():
    nodes = dense.ar1_nodes(np.ones(N + 3), np.append(np.arange(N), N - 1 + np.array([4, 1, 2])))
    expected = dense.integrate(DESIGN, Y, nodes, dense.flat(2), known=False)
    found = bl.fit("y ~ x", DATA, noise="ar1").predict(NEW, ahead=[4, 1, 2]).interval()
    assert_allclose(np.transpose(found), [expected.interval(k) for k in (2, 3, 4)], atol=1e-6)


def normal_density(a, b, level):
    return stats.norm.logpdf(a, 0, 2.5) + stats.norm.logpdf(b, 0, 2.5)


SPOILT = Y + 2.4 * (np.arange(N) == 7)


@pytest.mark.parametrize("df", [2, 4, 15])
@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("proper", [True, False])
def test_student_noise(df, known, proper):
    fit = bl.fit(
        "y ~ x",
        DATA | {"y": SPOILT},
        sigma="error" if known else None,
        noise=bl.Student(df),
        prior=bl.Normal(sd=2.5) if proper else None,
    )
    prior = normal_density if proper else lambda *_: 0
    evidence, ends = dense.student_line(X, SPOILT, ERROR if known else np.ones(N), df, prior, known)
    errors = (fit.coefficients[["lower", "upper"]].to_numpy() - ends) / np.diff(ends)
    # An end is about 2.7 times as uncertain as the mean, and the interval is 4 sds wide or more.
    assert np.abs(errors).max() < min(mean_tolerance(fit) * 2.7 / 4, 0.05)
    if known and proper:
        assert fit.log_evidence == pytest.approx(evidence, abs=evidence_tolerance(fit))


def test_a_list_of_noise_models_with_error_bars():
    noises = ["normal", "scatter", "ar1", "student"]
    fit = bl.fit("y ~ x", DATA, sigma="error", noise=noises, prior=bl.Normal(sd=2.5))
    cases = "normal", "scatter", "ar1 with error bars"
    expected = [integrated(case, dense.normal(2, 2.5)).log_evidence for case in cases]
    expected.append(dense.student_line(X, Y, ERROR, 4, normal_density, True)[0])
    found = fit.models.set_index("noise").loc[noises]
    assert_allclose(found["log_evidence"][:3], expected[:3], rtol=0, atol=1e-6)
    assert found["log_evidence"]["student"] == pytest.approx(
        expected[3], abs=evidence_tolerance(fit)
    )
    assert_allclose(found["probability"], special.softmax(found["log_evidence"]), atol=1e-9)


def test_a_list_of_noise_models_and_formulas_with_an_unknown_level():
    noises, ones = ["normal", "ar1", "student"], np.ones(N)
    fit = bl.fit("y ~ poly(x, 0:1)", {"x": X, "y": SPOILT}, noise=noises, prior=bl.Zellner(9))
    nodes = {"normal": [(0, np.eye(N))], "ar1": list(dense.ar1_nodes(ones, np.arange(N)))}
    expected = {
        (name, size): dense.integrate(DESIGN[:N, :size], SPOILT, each, prior, False).log_evidence
        for name, each in nodes.items()
        for size, prior in ((1, dense.flat(1)), (2, dense.g_prior(X, ones, 9.0)))
    }

    def slope_density(a, b, level):
        return stats.norm.logpdf(b, 0, level * np.sqrt(9 / (N * X.var())))

    for size, prior in ((1, lambda *_: 0), (2, slope_density)):
        expected["student", size] = dense.student_line(X, SPOILT, ones, 4, prior, False, size > 1)[
            0
        ]
    found = fit.models.set_index(["noise", "size"])["log_bayes_factor"]
    for key, value in expected.items():
        wanted = pytest.approx(
            value - expected["normal", 1], abs=evidence_tolerance(fit) if "student" in key else 1e-6
        )
        assert found[key] - found["normal", 1] == wanted
