"""The same candidates, compared and averaged under the default prior in many small problems.

Each problem's columns are independent, so the span that its candidates share is that of their
common columns. With those first, and κ = 1/(1 + g), a product aᵀβ is Student-t given κ, with

    location = m₀ + (1 - κ) m₁,    scale² = (v₀ + (1 - κ) v₁) (S + κ (S₀ - S)) / ν,

where m and v are its least-squares value and unit-noise variance, split between the shared
directions and the added ones. With σ known it is normal, and the last factor is σ².
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, log_sum_exp, normalised, slices
from bayeslin.inference.conditionals.g_prior import log_terms
from bayeslin.inference.posterior.posterior import NEGLIGIBLE
from bayeslin.inference.rebate import rebate_for
from bayeslin.model.priors import Default
from bayeslin.numerics.distributions.distribution import pooled
from bayeslin.numerics.distributions.student_t import inflation
from bayeslin.numerics.distributions.t_mixture import TMixture

_UNSEEN = 1e-11  # a node's weight times its squared effect in sds, below which it is merged
_PAIRS = 1024  # of a problem and a candidate, whose nodes stay in the cache
_CELLS = 40_000  # rows times nodes of a mixture that stay in the cache


@dataclass(frozen=True)
class Compared:
    """Each candidate's fit, (problems, candidates), and each row's average, (problems, rows).

    The log marginal likelihoods include the rebate, and lack a constant for each problem.
    """

    rss: Array
    log_marginal: Array
    probability: Array
    mean: Array
    sd: Array
    lower: Array
    upper: Array


@dataclass(frozen=True)
class _Fitted:
    """A candidate that adds `size` directions. `parts` is m₀, m₁, v₀, v₁; (4, problems, rows)."""

    size: int
    rss: Array
    flat_rss: Array
    parts: Array

    def __getitem__(self, problems: Indices) -> "_Fitted":
        return _Fitted(
            self.size, self.rss[problems], self.flat_rss[problems], self.parts[:, problems]
        )


def shared_columns(columns: Sequence[Indices]) -> list[int]:
    """Those that every candidate has."""
    return sorted(set.intersection(*(set(own.tolist()) for own in columns)))


def compare_many(
    factors: Array,
    counts: Array,
    columns: Sequence[Indices],
    log_mass: Array,
    rows: Array,
    *,
    known: bool,
    level: float,
) -> Compared:
    """For problems with these `factors` of [columns, response], and `counts` of readings.

    The products of `rows` with the coefficients get central intervals at the `level`. If the noise
    is `known`, its sd is one.
    """
    shared = shared_columns(columns)
    fitted = [_fitted(factors, shared, own, rows) for own in columns]
    log_marginal, probability = np.empty((2, len(counts), len(columns)))
    figures = np.empty((4, len(counts), len(rows)))
    # The prior of g and the degrees of freedom go with the count. Problems of like signal need
    # like numbers of nodes.
    order = np.lexsort((fitted[0].flat_rss / np.min([f.rss for f in fitted], axis=0), counts))
    for alike in np.split(order, np.flatnonzero(np.diff(counts[order])) + 1):
        for part in slices(len(alike), _PAIRS // len(columns) + 1):
            problems = alike[part]
            count = float(counts[problems[0]])
            dof = math.inf if known else count - len(shared)
            some = [each[problems] for each in fitted]
            scores, kept, weights = _weighed(some, log_mass, count, dof)
            shares = normalised(scores + log_mass, axis=1)
            log_marginal[problems], probability[problems] = scores, shares
            figures[:, problems] = _averaged(some, shares, kept, weights, dof=dof, level=level)
    rss = np.column_stack([each.rss for each in fitted])
    return Compared(rss, log_marginal, probability, *figures)


def _fitted(factors: Array, shared: list[int], columns: Indices, rows: Array) -> _Fitted:
    order = shared + [column for column in columns.tolist() if column not in shared]
    factor = np.asarray(np.linalg.qr(factors[:, :, [*order, -1]], mode="r"))
    root = rows[:, order] @ np.linalg.inv(factor[:, :-1, :-1])
    is_added = np.arange(len(order)) >= len(shared)
    sides = ~is_added, is_added
    values, variances = root * factor[:, None, :-1, -1], root**2
    parts = np.array([each @ side for each in (values, variances) for side in sides])
    flat_rss = np.sum(factor[:, len(shared) :, -1] ** 2, axis=1)
    return _Fitted(int(is_added.sum()), factor[:, -1, -1] ** 2, flat_rss, parts)


def _weighed(
    fitted: list[_Fitted], log_mass: Array, count: float, dof: float
) -> tuple[Array, Array, Array]:
    """Log marginal likelihoods, the nodes κ, and their weights, (problems, candidates, nodes)."""
    scale, known = Default().scale_for(count), math.isinf(dof)
    sizes = np.array([each.size for each in fitted])
    rss, flat_rss = np.column_stack([each.rss for each in fitted]), fitted[0].flat_rss[:, None]
    reach = np.log1p(flat_rss[:, 0] / (1.0 if known else rss.min(axis=1) / dof))
    nodes = scale.nodes(int(sizes.max()), reach.max())
    # With σ known, S is the same at every node, and if it is huge it takes the weights' digits.
    common = rss if known else np.zeros(1)
    kept, terms = log_terms(
        nodes, sizes, rss - common, flat_rss - common, dof=dof, noise_sd=1.0 if known else None
    )
    # Each problem stops where it would alone, so that no answer depends on the other problems.
    ends = np.array([scale.end(own) for own in reach.tolist()])
    np.copyto(terms, -np.inf, where=nodes[0] >= ends[:, None, None])
    weights = normalised(terms, axis=2)
    scores = np.where(sizes > 0, log_sum_exp(terms), 0.0) - common / 2
    if np.ptp(sizes):
        mean_kept = np.sum(normalised(scores + log_mass, axis=1) * (weights @ kept), axis=1)
        scores += np.outer([rebate_for(own, count, 1.0) for own in mean_kept.tolist()], sizes)
    return scores, kept, weights


def _merged(fitted: _Fitted, kept: Array, weights: Array, dof: float) -> tuple[Array, Array]:
    """Fewer nodes κ for each problem, and their weights; (problems, nodes).

    A node moves a product's law by at most sway·κ sds. Those that hardly move it become one at
    their mean, which leaves an error of the second order.
    """
    gain = np.maximum(fitted.flat_rss - fitted.rss, 0)
    signal = gain if math.isinf(dof) else gain * dof / fitted.rss
    sway = 1 + np.sqrt(signal) + signal / dof
    live = weights * kept**2 > (_UNSEEN / sway**2)[:, None]
    width = int(live.sum(axis=1).max())
    window = np.minimum(live.argmax(axis=1), len(kept) - width)[:, None] + np.arange(width)
    problems, rest = np.arange(len(weights))[:, None], weights.copy()
    rest[problems, window] = 0
    mass = rest.sum(axis=1)
    return (
        np.column_stack([kept[window], rest @ kept / np.maximum(mass, TINY)]),
        np.column_stack([weights[problems, window], mass]),
    )


def _mixture(
    fitted: list[_Fitted],
    nodes: list[tuple[Array, Array]],
    shares: Array,
    rows: Indices,
    dof: float,
) -> TMixture:
    """The laws of some rows, problem by problem. The candidates that lack them are one point."""
    locations, variances, weights = [], [], []
    absent = [not each.parts[2:, :, rows].any() for each in fitted]
    for each, (kept, own), share, is_absent in zip(fitted, nodes, shares.T, absent, strict=True):
        if is_absent:
            continue
        flat, added, flat_variance, added_variance = each.parts[:, :, rows, None]
        gain = np.maximum(each.flat_rss - each.rss, 0)[:, None]
        noise = 1.0 if math.isinf(dof) else ((each.rss[:, None] + gain * kept) / dof)[:, None]
        shrunk = 1 - kept[:, None]
        locations.append(flat + shrunk * added)
        variances.append((flat_variance + shrunk * added_variance) * noise)
        weights.append(own * share[:, None])
    if any(absent):
        zeros = np.zeros((len(shares), len(rows), 1))
        locations.append(zeros)
        variances.append(zeros)
        weights.append(shares[:, absent].sum(axis=1, keepdims=True))
    shape = len(shares) * len(rows), -1
    mass = np.repeat(np.hstack(weights), len(rows), axis=0)
    return TMixture(
        np.concatenate(locations, axis=2).reshape(shape),
        np.sqrt(np.concatenate(variances, axis=2)).reshape(shape),
        mass,
        np.full(mass.shape[1], dof),
    )


def _averaged(
    fitted: list[_Fitted], shares: Array, kept: Array, weights: Array, *, dof: float, level: float
) -> Array:
    """The means, sds and ends of the intervals; (4, problems, rows)."""
    shares = np.where(shares > NEGLIGIBLE, shares, 0.0)
    at_mean = [(own[:, None], np.ones((len(own), 1))) for own in (weights @ kept).T]
    nodes = [
        _merged(each, kept, weights[:, index], dof) if each.size else at_mean[index]
        for index, each in enumerate(fitted)
    ]
    present = np.array([each.parts[2:].any(axis=(0, 1)) for each in fitted]).T
    alike: dict[bytes, list[int]] = {}
    for row, pattern in enumerate(present):
        # Rows that the same candidates have are taken together; with few problems, all rows are.
        alike.setdefault(pattern.tobytes() if len(shares) > 32 else b"", []).append(row)
    figures = np.empty((4, len(shares), len(present)))
    for rows in map(np.array, alike.values()):
        laws = _mixture(fitted, nodes, shares, rows, dof)
        found = np.empty((4, len(laws.locations)))
        found[:2] = pooled(laws.weights.T, laws.locations.T, laws.scales.T * inflation(dof) ** 0.5)
        found[2:] = _intervals(laws, _mixture(fitted, at_mean, shares, rows, dof), level)
        figures[:, :, rows] = found.reshape(4, len(shares), len(rows))
    return figures


def _intervals(laws: TMixture, rough: TMixture, level: float) -> Array:
    """The lower and upper ends, each sought from that of a `rough` law; (2, rows)."""
    count = len(laws.locations)
    rows, shares = np.tile(np.arange(count), 2), np.repeat([1 - level, 1 + level], count) / 2
    ends = rough[rows].quantile(shares)
    for part in slices(len(rows), _CELLS // len(laws.dof) + 1):
        ends[part] = laws[rows[part]].quantile(shares[part], ends[part])
    return ends.reshape(2, count)
