"""Far-apart modes and many bounds, against enumeration, quadrature and a Gibbs sampler."""

import numpy as np
import pytest
from scipy import optimize, special

import bayeslin as bl
from benchmarks.coverage.intervals import peaks
from support import assert_close


def two_ways(seed, hidden):
    """Columns 0 to 3 add up to the signal, and so do 4 to 7. If `hidden`, no one hints at it."""
    rng = np.random.default_rng(seed)
    matrix, signal = rng.normal(size=(100, 18)), rng.normal(size=100)
    for own in (matrix[:, :4], matrix[:, 4:8]):
        own -= own.mean(axis=1, keepdims=True)
        own[:] = (3 if hidden else 0.5) * own + signal[:, None] / 4 + rng.normal(0, 0.02, (100, 4))
    return {"X": matrix, "y": 3 * signal + rng.normal(size=100)}


@pytest.mark.parametrize(("seed", "hidden"), [(1, True), (3, True), (1, False)])
def test_the_search_weighs_two_sets_of_terms_that_do_the_same_job(seed, hidden):
    data = two_ways(seed, hidden)
    exact, found = (bl.fit("y ~ maybe(X)", data, search=how) for how in ("exact", "stochastic"))
    assert 0.05 < exact.inclusion.iloc[0] < 0.98
    assert_close(found.inclusion, exact.inclusion, 1, 0.02)
    assert 0 < found.accuracy.mean_error < 0.05
    best = exact.models["probability"][0]
    assert np.log(found.models["probability"][0] / best) == pytest.approx(0, abs=0.05)


def test_a_search_that_cannot_reach_its_accuracy_is_refused(monkeypatch):
    monkeypatch.setattr("bayeslin.inference.subsets.gibbs._BUDGET", 0)
    monkeypatch.setattr("bayeslin.inference.subsets.gibbs.MEAN_LIMIT", 0.001)
    with pytest.raises(bl.InputError, match="did not converge"):
        _ = bl.fit("y ~ maybe(X)", two_ways(1, True), search="stochastic").inclusion


@pytest.mark.parametrize("seed", [2, 3])
def test_either_of_two_disagreeing_duplicates_may_be_right(seed):
    y = np.random.default_rng(seed).normal(size=(40, 2))
    y[:3, 1] += 20
    fit = bl.fit("y ~ 0 + C(g)", {"g": np.arange(80) // 2, "y": y.ravel()}, noise="student")
    levels, sds = np.arange(-30, 50, 0.05), np.geomspace(0.4, 3, 40)[:, None, None]
    each = np.prod([(4 + ((own[:, None] - levels) / sds) ** 2) ** -2.5 / sds for own in y.T], 0)
    shares = special.softmax(np.log(each.sum(axis=2)).sum(axis=1))
    density = np.tensordot(shares, each / each.sum(axis=2, keepdims=True), 1)
    mean = density @ levels
    sd = np.sqrt(density @ levels**2 - mean**2)
    assert_close(fit.coefficients["mean"] - mean, 0 * mean, sd, 4 * fit.accuracy.mean_error)
    assert_close(fit.coefficients["sd"][:3], sd[:3], 0, 0.05)


def gibbs(matrix, y, chains=100, sweeps=600):
    """Each chain's mean, and the pooled sd, of non-negative coefficients under unknown noise."""
    rng, gram, along = np.random.default_rng(0), matrix.T @ matrix, matrix.T @ y
    state, kept = np.tile(optimize.nnls(matrix, y)[0], (chains, 1)), []
    for _ in range(sweeps):
        rss = np.sum((y - state @ matrix.T) ** 2, axis=1)
        noise = np.sqrt(rss / rng.chisquare(len(y), chains))
        for j, row in enumerate(gram):
            centre, sd = state[:, j] + (along[j] - state @ row) / row[j], noise / np.sqrt(row[j])
            log_share = special.log_ndtr(centre / sd) - rng.exponential(size=chains)
            state[:, j] = centre - sd * special.ndtri_exp(log_share)
        kept.append(state.copy())
    kept = np.array(kept[sweeps // 3 :])
    return kept.mean(axis=0), kept.std(axis=(0, 1))


@pytest.mark.parametrize("count", [30, 120])
def test_many_bounds_match_a_long_gibbs_run(count):
    rng = np.random.default_rng(1)
    data = peaks(rng, count, rng.uniform(0.5, 2, count) * (rng.random(count) < 0.2))
    fit = bl.fit("y ~ 0 + X", data, bounds={f"X[{j}]": (0, None) for j in range(count)})
    means, sds = gibbs(data["X"], data["y"])
    assert fit.accuracy.effective_size > 5000
    errors = np.hypot(fit.accuracy.mean_error * sds, means.std(axis=0) / 10)
    assert np.abs((fit.coefficients["mean"] - means.mean(axis=0)) / errors).max() < 4.5
    assert_close(fit.coefficients["sd"], sds, 0, 0.08)


def test_student_noise_on_mostly_equal_readings_has_no_posterior():
    data = {"x": np.arange(50), "y": np.arange(50) % 7 == 0}
    with pytest.raises(bl.InputError, match="84% of the readings are equal"):
        _ = bl.fit("y ~ x", data, noise="student").coefficients
