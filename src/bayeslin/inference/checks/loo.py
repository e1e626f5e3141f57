"""Each row's predictive distribution given all the other rows.

At a node of the posterior, a row with residual r, leverage h and noise variance d would have had
the residual r / (1 - h) and the variance d / (1 - h). Dividing each node's weight by that density
gives its weight without the row. A g-prior is built from the rows, so it is rebuilt without each.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Matrix, dense, log_sum_exp, slices, squared_norms
from bayeslin.inference.bounds.one import Truncated
from bayeslin.inference.components import Components, Part
from bayeslin.inference.conditionals.g_prior import GPriorIntegral, flat_first
from bayeslin.inference.posterior import Posterior, components_in, correlation_of
from bayeslin.numerics.distributions.student_t import cdf_and_density, student_log_density
from bayeslin.numerics.linalg.tall_qr import block_rows
from bayeslin.parallel import in_threads
from bayeslin.summary.observations import Observations
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span, Subspace


@dataclass(frozen=True)
class _Nodes:
    """Each row's residual and squared scale at some nodes, and the log of their new weights.

    Without `log_weights` of their own, they are the old `weights` over the density.
    """

    residuals: Array
    variances: Array
    dof: float
    weights: Array
    log_weights: Array | None = None


def leave_one_out(
    problem: Problem, posterior: Posterior, sample: Observations
) -> tuple[Array, bool]:
    """Each row's log density, residual and cdf, (3, rows); and whether draws were needed."""
    rng = np.random.default_rng(0)
    pairs = [(p, w) for p, w in zip(posterior.parts, posterior.weights, strict=True) if w > 1e-60]
    parts = [
        (_conjugate(part, max(16, int(8192 * share)), posterior.width, rng), share)
        for part, share in pairs
    ]
    sampled = any(not components_in(part)[0].variances.any() for part, _ in parts)
    independent = _Independent(problem, sample)

    def work(rows: slice) -> Array:
        with np.errstate(all="ignore"):
            return _pooled(
                [
                    nodes
                    for part, share in parts
                    for nodes in _without(part, share, independent, rows)
                ]
            )

    nodes = sum(len(part.weights) for part, _ in parts)
    step = max(16, min(block_rows(problem.width + 1), max(400_000, 500 * len(parts)) // nodes))
    return np.hstack(list(in_threads(work, list(slices(len(sample), step))))), sampled


def _conjugate(part: Part, count: int, width: int, rng: np.random.Generator) -> Part:
    """The part, or where it has no closed form, draws: these have no leverage, only a weight."""
    own = components_in(part)[0]
    if np.isinf(own.tails) and not isinstance(part, Truncated):
        return part
    draws, noise, _ = Posterior(width, [part]).draw(count, rng)
    size = len(own.columns)
    points = np.zeros(size), np.eye(size), draws[:, own.columns], np.zeros((count, size))
    weights = np.full(count, 1 / count)
    return Components(
        own.columns, *points, weights, np.inf, noise**2, unknowns=own.unknowns, tails=own.tails
    )


class _Independent:
    """Rows less what the other rows' noise says of theirs, so that each is independent of those."""

    def __init__(self, problem: Problem, sample: Observations) -> None:
        self.problem, self.sample = problem, sample
        self._last: tuple[slice, Matrix] | None = None

    def rows(
        self, rows: slice, correlation: float | None, extra: float
    ) -> tuple[Matrix, Array, Array]:
        """Rows, responses, and noise variances over that of a row of mean weight."""
        sample = self.sample
        variances = 1 / sample.precision[rows]
        if sample.correlation is not None:
            sds = sample.precision**-0.5
            inverse = np.linalg.inv(
                sample.correlation * np.outer(sds, sds) + extra * np.eye(len(sds))
            )
            own = inverse[rows] @ sample.whole / inverse.diagonal()[rows, None]
            return own[:, :-1], own[:, -1], 1 / inverse.diagonal()[rows] - extra
        if correlation is None:
            if (last := self._last) is None or last[0] != rows:
                last = self._last = rows, sample.rows(rows)
            return last[1], sample.response[rows], variances
        indices, own = np.arange(rows.start, rows.stop), sample.whole[rows].copy()
        spread = 1 + correlation**2 * ((indices > 0) & (indices < len(sample) - 1))
        for near in (indices - 1, indices + 1):
            real = np.clip(near, 0, len(sample) - 1)
            pull = (
                (near == real) * correlation / spread * np.sqrt(sample.precision[real] * variances)
            )
            own -= pull[:, None] * sample.whole[real]
        return own[:, :-1], own[:, -1], variances * (1 - correlation**2) / spread


def _without(part: Part, share: float, independent: _Independent, rows: slice) -> Iterator[_Nodes]:
    problem, inner = independent.problem, components_in(part)[0]
    known = (problem.noise_sd or 0.0) ** 2
    own, response, relative = independent.rows(
        rows, correlation_of(part), part.noise[0] / (known or np.inf)
    )
    if inner.origin is not None and independent.sample.correlation is None:
        yield _rebuilt(*inner.origin, share, dense(own), response, relative)
        return
    locations, variances = part.project(own)
    noise = relative[:, None] * known + part.noise if known else relative[:, None] * part.noise
    left = 1 - variances / noise
    left = np.where(left > 1e-9, left, np.nan)
    residuals, variances = (response[:, None] - locations) / left, noise / left
    if np.isfinite(part.dof):
        variances *= np.maximum(part.dof - residuals**2 / variances, 1e-14) / (part.dof - 1)
    yield _Nodes(residuals, variances, min(part.dof - 1, inner.tails), share * part.weights)


def _rebuilt(
    rule: GPriorIntegral,
    span: Span,
    flat: Subspace,
    share: float,
    rows: Array,
    response: Array,
    relative: Array,
) -> _Nodes:
    """A g-prior's nodes without each row, from the least squares without it."""
    rotation = flat_first(span, flat)
    along, fitted = rows[:, span.columns] @ (span.inverse @ rotation), span.fitted @ rotation
    fits = []
    for size, rss in ((flat.rank, flat.rss), (span.rank, span.rss)):
        left = 1 - squared_norms(along[:, :size], 1) / relative
        left = np.where(left > 1e-9, left, np.nan)
        residual = (response - along[:, :size] @ fitted[:size]) / left
        fits.append(
            (
                residual,
                relative / left,
                np.maximum(rss - residual**2 * left / relative, 1e-14 * rss),
            )
        )
    (flat_residual, flat_spread, flat_rss), (residual, spread, rss) = np.array(fits)[..., None]
    size, count, dof = span.rank - flat.rank, span.problem.count, rule.dof - 1
    kept, log_weights = np.zeros(1), np.zeros(1)
    if size:
        scale = rule.scale.times((count - 1) / count) if rule.scale.follows_count else rule.scale
        reach = math.log1p(
            flat.rss
            / (
                np.nanmin(rss, initial=span.rss) / dof
                if rule.noise_sd is None
                else rule.noise_sd**2
            )
        )
        log_g, log_weights = scale.nodes(size, reach)
        kept = 1 / (1 + np.exp(log_g))
        log_weights = (
            log_weights
            + size / 2 * np.log(kept)
            - rule.log_bayes_factors(np.array([size]), np.array([span.rss]))
        )
    penalised_rss = rss + (flat_rss - rss) * kept
    if rule.noise_sd is None:
        fit, level = -dof / 2 * np.log(penalised_rss / flat_rss), penalised_rss / dof
    else:
        fit, level, dof = (
            (flat_rss - penalised_rss) / (2 * rule.noise_sd**2),
            rule.noise_sd**2,
            np.inf,
        )
    log_weights = log_weights + fit + math.log(share)
    live = (log_weights > log_weights.max(axis=1, keepdims=True) - 25).any(axis=0) | (
        kept == kept[0]
    )
    residuals = residual + kept * (flat_residual - residual)
    variances = level * (spread + kept * (flat_spread - spread))
    return _Nodes(residuals[:, live], variances[:, live], dof, np.ones(1), log_weights[:, live])


def _pooled(each: list[_Nodes]) -> Array:
    from scipy.special import stdtr

    pieces = []
    for nodes in each:
        z = nodes.residuals / np.sqrt(nodes.variances)
        density = student_log_density(z, nodes.dof) - np.log(nodes.variances) / 2
        cdf = (
            cdf_and_density(np.nan_to_num(z), nodes.dof)[0]
            if nodes.dof >= 3
            else stdtr(nodes.dof, z)
        )
        weights = (
            np.log(nodes.weights) - density if nodes.log_weights is None else nodes.log_weights
        )
        pieces.append((weights, density, nodes.residuals, cdf))
    log_weights, density, residuals, cdf = map(np.hstack, zip(*pieces, strict=True))
    if density.shape[1] == 1:
        return np.array([density, residuals, cdf + 0 * density])[..., 0]
    # A model that cannot predict a row without it has no say in that row.
    log_weights = np.where(np.isnan(density), -np.inf, log_weights)
    log_weights -= log_sum_exp(log_weights)[:, None]
    weights = np.exp(log_weights)
    averages = [np.sum(weights * np.nan_to_num(each), axis=1) for each in (residuals, cdf)]
    return np.array([log_sum_exp(log_weights + np.nan_to_num(density)), *averages])
