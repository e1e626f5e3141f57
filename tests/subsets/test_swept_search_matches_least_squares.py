"""Subsets of wide, overlapping categories are scored as least squares and enumeration have it."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayeslin as bl
from bayeslin.inference.subsets import gibbs, search
from bayeslin.inference.subsets.core import Core
from bayeslin.inference.subsets.neighbours import Neighbours
from bayeslin.inference.subsets.orthogonal import Orthogonal
from bayeslin.inference.subsets.swept import Swept, suits_sweeping
from bayeslin.summary.span import Span
from support import assert_close, by_formula

FORMULA = "y ~ age + maybe(street, region, garage, finish, door, up, down, area, twin, near)"


def houses(noise_sd=1.7, rows=240):
    """Streets lie in regions, three categories share "none", and `area` is `up` plus `down`."""
    rng = np.random.default_rng(3)
    street, absent = rng.permutation(rows) % 36, rng.random(rows) < 0.2
    data = {"street": street.astype(str), "region": (street // 9).astype(str)}
    for name, count in {"garage": 6, "finish": 3, "door": 3}.items():
        data[name] = np.where(absent, "none", rng.integers(count, size=rows).astype(str))
    age, up, down = rng.normal([[40], [5], [9]], [[12], [1.4], [2.3]], (3, rows))
    data |= {"age": age, "up": up, "down": down, "area": up + down, "twin": 3 * up}
    data["near"] = down + rng.normal(0, 0.01, rows)
    y = 0.03 * age + 0.3 * up + 0.2 * down + 1.3 * absent + 0.4 * (street // 9)
    return data | {"y": y + rng.normal(0, noise_sd, rows)}


@pytest.fixture
def space_of(monkeypatch):
    def find(data):
        spaces, run = [], search.enumerate_subsets
        with monkeypatch.context() as patch:
            patch.setattr(search, "enumerate_subsets", lambda *a: spaces.append(a[0]) or run(*a))
            _ = bl.fit(FORMULA, data).inclusion
        return spaces[0]

    return find


def least_squares(space, chosen):
    """The rank and the residual sum of squares."""
    matrix, y = space.factor[:, :-1][:, np.repeat(chosen, space.widths)], space.factor[:, -1]
    estimate, _, rank, _ = np.linalg.lstsq(matrix, y, rcond=1e-10)
    return space.required.rank + rank, np.sum((y - matrix @ estimate) ** 2)


@pytest.mark.parametrize("shared", ["0000000000", "1111111111", "0110011001", "1001100110"])
def test_neighbours_match_least_squares_whatever_is_shared(space_of, shared):
    space, shared = space_of(houses()), np.array([[digit == "1" for digit in shared]])
    random = np.random.default_rng(5).random((20, 10)) < np.linspace(0, 1, 20)[:, None]
    swept = Swept(Neighbours(space), shared)
    for scorer, chosen in product((swept, Neighbours(space), Orthogonal(space)), (random, shared)):
        around = scorer.around(chosen)
        flips = np.eye(11, 10, -1, dtype=bool)
        wanted = np.array([[least_squares(space, row ^ flip) for flip in flips] for row in chosen])
        assert_array_equal(np.column_stack([around.rank, around.near_rank]), wanted[..., 0])
        assert_allclose(np.column_stack([around.rss, around.near_rss]), wanted[..., 1], rtol=1e-9)


@pytest.mark.parametrize("by_lapack", [False, True])
def test_wide_subsets_are_fitted_by_least_squares(space_of, monkeypatch, by_lapack):
    monkeypatch.setattr("bayeslin.inference.subsets.neighbours._ONE_BY_ONE", 1 if by_lapack else 99)
    neighbours = Neighbours(space := space_of(houses()))
    chosen = np.random.default_rng(6).random((12, 10)) < np.linspace(0.3, 1, 12)[:, None]
    fits = neighbours.fits(chosen)
    rank, rss = np.transpose([least_squares(space, row) for row in chosen])
    assert_array_equal(fits.rank, rank)
    assert_allclose(np.sum(fits.residual**2, axis=1), rss, rtol=1e-9)
    # The leverages add up to the rank.
    bases = fits.root.transpose(0, 2, 1) @ neighbours.columns[fits.indices]
    assert_allclose(np.sum(bases**2, axis=(1, 2)), rank - space.required.rank, rtol=1e-6)
    # The columns that are dropped, and so the coefficients, are those of each subset alone.
    for row, indices, estimate in zip(chosen, fits.indices, fits.estimate, strict=True):
        own = space.columns[np.repeat(row, space.widths)]
        span = Span(space.required.problem, np.append(space.required.columns, own))
        wanted, found = np.zeros(span.problem.size), estimate / neighbours.lengths[indices]
        wanted[span.columns] = span.estimate
        assert_allclose(found[: len(own)], wanted[own], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("shared", ["0000000000", "1100000000", "0010100110"])
def test_a_shared_core_changes_no_subsets_least_squares(space_of, shared):
    space, shared = space_of(houses()), np.array([digit == "1" for digit in shared])
    core = Core(space.required.problem, space.columns_of(shared))
    for chosen in np.random.default_rng(7).random((20, 10)) < np.linspace(0, 1, 20)[:, None]:
        columns = space.columns_of(chosen | shared)
        found, wanted = core.with_others(columns), Span(space.required.problem, columns)
        assert found.members == wanted.members
        assert_allclose(found.rss, wanted.rss, rtol=1e-10)
        first, second = np.argsort(found.columns), np.argsort(wanted.columns)
        sds = np.linalg.norm(wanted.inverse[second], axis=1)
        assert_close(found.estimate[first], wanted.estimate[second], sds, 1e-8)
        assert_allclose(np.linalg.norm(found.inverse[first], axis=1), sds, rtol=1e-8)


def test_a_nearly_exact_fit_is_not_swept(space_of):
    assert suits_sweeping(space_of(houses()))
    assert not suits_sweeping(space_of(houses(noise_sd=1e-6)))


def test_the_search_matches_enumeration(monkeypatch):
    data, options, sweeps = houses(), {"prior": bl.Zellner(g=3), "model_prior": "uniform"}, []
    monkeypatch.setattr(gibbs, "_ROUND", 10)  # with so many chains, short rounds are enough
    monkeypatch.setattr(gibbs, "Swept", lambda *given: sweeps.append(given) or Swept(*given))
    exact, found = (bl.fit(FORMULA, data, search=how, **options) for how in ("exact", "stochastic"))
    assert exact.inclusion.between(0.1, 0.9).sum() >= 6
    assert (abs(found.inclusion - exact.inclusion) <= 5 * found.inclusion_error + 1e-4).all()
    assert sweeps

    scores = by_formula(found, "log_bayes_factor")
    scores, wanted = scores.align(by_formula(exact, "log_bayes_factor"), join="inner")
    assert len(scores) > 100
    assert_allclose(scores, wanted, atol=1e-6)
    curve, wanted = found.curve(data), exact.curve(data)
    assert_close(curve.mean, wanted.mean, wanted.sd, 0.05)
    assert_close(curve.sd, wanted.sd, tolerance=0.05)
