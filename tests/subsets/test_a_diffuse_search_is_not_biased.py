"""Sixty orthogonal terms have effects of four sizes, so the subsets can be summed by counts."""

import numpy as np
from scipy import special

import bayeslin as bl

ROWS, EACH, SCORES = 300, 15, np.array([0.3, 1.2, 2.2, 3.8])


def exact_inclusion(g, noise_squares):
    counts = np.indices([EACH + 1] * len(SCORES)).reshape(len(SCORES), -1)
    size, total = counts.sum(axis=0), noise_squares + EACH * SCORES @ SCORES
    unexplained = 1 - SCORES**2 @ counts / total
    logs = (ROWS - 1 - size) / 2 * np.log1p(g) - (ROWS - 1) / 2 * np.log1p(g * unexplained)
    logs += np.log(special.comb(EACH, counts)).sum(axis=0)
    logs -= np.log(special.comb(EACH * len(SCORES), size))
    return counts @ special.softmax(logs) / EACH


def test_inclusion_is_right_where_the_best_subsets_are_not_typical():
    columns = np.random.default_rng(0).normal(size=(ROWS, EACH * len(SCORES) + 1))
    basis = np.linalg.qr(columns - columns.mean(axis=0))[0]
    y = basis @ np.append(np.repeat(SCORES, EACH), 240**0.5)
    fit = bl.fit("y ~ maybe(X)", {"X": basis[:, :-1], "y": y}, prior=bl.Zellner(g=20))
    expected = np.repeat(exact_inclusion(20, 240), EACH)
    assert np.abs(fit.inclusion.to_numpy() - expected).max() < 0.02
