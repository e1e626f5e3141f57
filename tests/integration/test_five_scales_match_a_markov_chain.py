"""Five smooths, against a long run of Metropolis chains that share no code with the library."""

import numpy as np
import pytest
from scipy import linalg

import bayeslin as bl
from dense_scales import plausible, wiggles, with_ones

NAMES, ROWS, SIZE = "abcde", 60, 6
CHAINS, STEPS, WARM_UP = 100, 1500, 300
RNG = np.random.default_rng(3)
X = RNG.uniform(-1, 1, (5, ROWS))
Y = np.sin(4 * X[0]) + X[1] ** 2 + 0.4 * np.cos(3 * X[2]) + 0.5 * X[3] + RNG.normal(0, 0.3, ROWS)
DATA = dict(zip(NAMES, X, strict=True)) | {"y": Y}


@pytest.fixture(scope="module")
def chains():
    """Each chain's mean, and the pooled sd, of the five edf, σ, and the curve at every row."""
    each, contrasts = [wiggles(x, SIZE) for x in X], linalg.null_space(with_ones(*X).T)
    columns = np.hstack([z / np.sqrt(np.mean(np.sum(z**2, axis=1))) for z in each])
    columns *= np.sqrt(plausible(Y, with_ones(*X), each))
    seen, y, dof = contrasts.T @ columns, contrasts.T @ Y, ROWS - 6

    def at(log_g):
        root = np.repeat(np.exp(log_g / 2), SIZE - 2, axis=1)
        precision = np.eye(20) + root[:, :, None] * (seen.T @ seen) * root[:, None]
        inverse = np.linalg.inv(precision)
        effects = root * np.einsum("kij,kj->ki", inverse, root * (y @ seen))
        misfit = y @ y - effects @ (y @ seen)
        log_density = np.sum(log_g / 2 - np.logaddexp(0, log_g), axis=1)
        log_density -= (np.linalg.slogdet(precision)[1] + dof * np.log(misfit)) / 2
        edf = 1 + (1 - inverse.diagonal(0, 1, 2)).reshape(-1, 5, SIZE - 2).sum(axis=2)
        curve = Y - (y - effects @ seen.T) @ contrasts.T
        return log_density, np.column_stack([edf, misfit / (dof - 2), curve])

    rng = np.random.default_rng(0)
    log_g = rng.normal(0, 3, (CHAINS, 5))
    (height, values), total, squares = at(log_g), 0, 0
    for step in range(WARM_UP + STEPS):
        proposed = log_g + rng.normal(0, 2.5, log_g.shape) * (rng.random(log_g.shape) < 0.4)
        new_height, new_values = at(proposed)
        go = np.log(rng.random(CHAINS)) < new_height - height
        log_g[go], height[go], values[go] = proposed[go], new_height[go], new_values[go]
        if step >= WARM_UP:
            total, squares = total + values / STEPS, squares + values**2 / STEPS
    return total, np.sqrt(squares.mean(axis=0) - total.mean(axis=0) ** 2)


@pytest.mark.parametrize("seed", range(3))
def test_means_agree_within_the_stated_error(chains, seed):
    means, sds = chains
    formula = "y ~ " + " + ".join(f"smooth({name}, {SIZE})" for name in NAMES)
    fit = bl.fit(formula, DATA, seed=seed)
    assert fit.accuracy.method == "importance sampling"
    assert fit.accuracy.mean_error < 0.05

    variance = fit.noise_sd.mean**2 + fit.noise_sd.sd**2
    found = np.concatenate([fit.scales["edf"].dropna(), np.ravel(variance), fit.curve(DATA).mean])
    # The sds are those of each figure's mean given the scales, so no wider than the posterior's.
    errors = np.hypot(fit.accuracy.mean_error * sds, means.std(axis=0) / np.sqrt(CHAINS))
    assert np.abs((found - means.mean(axis=0)) / errors).max() < 4
