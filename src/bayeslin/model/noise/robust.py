"""A sandwich in place of a model of the noise: CR2, which is HC2 where each row is a cluster.

Let X = QR be the weighted columns, e their residuals, and Hⱼ = QⱼQⱼᵀ the hat matrix of cluster j.
Its score is Qⱼᵀ(I - Hⱼ)^(-1/2)eⱼ, and the scores' squares add up to the covariance of Rβ without
bias if the noise is as given (Bell and McCaffrey, 2002). Along an axis of Hⱼ with the leverage one,
no residual shows the noise. The cluster's own level then has the variance that the pooled σ gives.
Any other such axis, as when only one cluster is treated, has the most that correlation could give.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, dense, numbered, slices, squared_norms
from bayeslin.errors import InputError, TooFewRowsError
from bayeslin.model.noise.noise import Noise, Stated, Survey
from bayeslin.numerics.linalg.tall_qr import block_rows, stacked
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

_NO_ROOM = 1e-8  # of one less a leverage
_KEPT = 1000  # clusters of most leverage that the degrees of freedom rest on; and as many others
_FAINT = 0.01  # a leverage below which a series gives the score
_SERIES_DIGITS = 8  # to which that series is summed
_NO_LEVERAGE = 1e-14  # an axis with less is rounding, and adds nothing to the degrees of freedom
_ALL_OF_LEVEL = 1 - 1e-6  # a cluster's level is hidden if its hidden axes hold this much of it
_LEAST_EIGENVALUE = 1e-30  # stands for one that rounding has made zero or negative
_CELLS = 2_000_000  # numbers in the clusters that are decomposed together


@dataclass(frozen=True)
class Robust(Noise):
    """Intervals that allow for any spread, and for any correlation within each `cluster`.

    The estimates are those of least squares. There is no evidence, so it ranks nothing.
    """

    cluster: str | None = None

    name = "robust"

    def __post_init__(self) -> None:
        if not isinstance(self.cluster, str | None):
            raise InputError(
                "cluster= of Robust takes the name of one column. Clustering in two ways at once "
                "is not offered; cluster by the coarser one."
            )

    @property
    def places(self) -> tuple[str, ...]:
        """The cluster."""
        return (self.cluster,) if self.cluster else ()

    @property
    def needs_rows(self) -> bool:
        """The scores need the residuals."""
        return True

    def check(self, stated: Stated) -> None:
        """Refuse options that say what the noise is, or that hide rows."""
        if stated.sigma or stated.counts:
            raise InputError(
                f"{self.spelling} takes the noise from each row's own residual, so it does not "
                "combine with sigma= or counts=. Give weights=, or repeat the rows."
            )

    def surveyed(self, problem: Problem) -> Survey:
        """A root of the covariance, and the clusters that the degrees of freedom come from."""
        span = Span(problem, np.arange(problem.width))
        if problem.count <= span.rank:
            raise TooFewRowsError(f"{self.spelling} needs more rows than coefficients. Add rows.")
        rows = problem.observations().covariates
        codes = np.arange(len(rows.relative))
        if self.cluster:
            values = rows[self.cluster][:, 0]
            whole = values.astype(int)  # which are quicker to number
            codes = numbered(whole if (whole == values).all() else values)[1]
        if not codes.max():
            raise InputError(
                f"{self.spelling} needs several clusters, and all rows are in one. Add others."
            )
        basis, residuals, levels = _whitened(problem, span)
        leverages = np.bincount(codes, squared_norms(basis, 1))
        weights = _representatives(leverages)
        residuals, added, shared = _beside_levels(problem, basis, residuals, levels, codes)
        ratios = 1 + added / np.maximum(leverages, TINY)
        meat = hidden = np.zeros((0, span.rank))
        kept: list[Array] = []
        if (is_faint := (weights == 0) & (leverages + added < _FAINT)).any():
            most = (leverages + added)[is_faint].max()
            meat = stacked(meat, _scores_by_series(basis, residuals, codes, ratios, most)[is_faint])
        for clusters, members in _by_size(codes, ~is_faint, span.rank):
            axes, along = _principal_axes(basis[members], residuals[members])
            axes = axes * np.sqrt(ratios[clusters, None, None])
            room = 1 - np.sum(axes**2, axis=2)
            is_seen = room > _NO_ROOM + np.minimum(ratios[clusters, None] - 1, 0.1) / 2
            gains = is_seen / np.sqrt(np.maximum(room, _NO_ROOM) * ratios[clusters, None])
            meat = stacked(meat, np.einsum("ca,cap->cp", along * gains, axes))
            if (hides := ~is_seen.all(axis=1)).any():
                own = members[hides]
                unseen = _widened(axes[hides], ~is_seen[hides], basis[own], rows.relative[own, 0])
                hidden = stacked(hidden, unseen)
            is_kept = is_seen & (room < 1 - _NO_LEVERAGE) & (weights[clusters, None] > 0)
            cluster, axis = np.nonzero(is_kept)
            kept.append(np.column_stack([clusters[cluster], axes[cluster, axis]]))
        table = np.vstack(kept)
        labels, owners = np.unique(table[:, 0].astype(np.intp), return_inverse=True)
        variance = span.rss / (problem.count - span.rank)
        return {
            "columns": span.columns,
            "inverse": span.inverse,
            "seen": meat,
            "hidden": hidden * variance**0.5,
            "axes": table[:, 1:],
            "owners": owners,
            "weights": weights[labels],
            "share": 1 - shared,
            "clusters": int(codes.max()) + 1,
        }

    @property
    def label(self) -> str:
        """Its name in the table of models."""
        return f"robust(cluster={self.cluster})" if self.cluster else self.name

    def describe(self) -> str:
        """The model in a few words."""
        if self.cluster is None:
            return "of any spread (HC2 sandwich)"
        count = f"{int(self.survey['clusters']):,} " if self.survey else ""
        return (
            f"of any spread and correlation within {count}clusters of {self.cluster} (CR2 sandwich)"
        )

    def sentence(self, normal: str) -> str:
        """The model in full."""
        return (
            f"{self.describe()}: each least-squares estimate was given a Student-t distribution "
            "with that covariance, on its own Satterthwaite degrees of freedom"
        )


def _whitened(problem: Problem, span: Span) -> tuple[Array, Array, Indices]:
    """Q, (rows, rank); e, (rows,); and each row's level of any absorbed categories, (rows, 2)."""
    observations, absorbed = problem.observations(), problem.absorbed
    roots = observations.covariates.relative[:, 0] ** -0.5
    basis, residuals = np.empty((len(roots), span.rank)), observations.response.copy()
    levels = np.zeros((len(roots), 2), np.intp)
    for part in slices(len(roots), 10 * block_rows(problem.width + 1)):
        rows = observations.rows(part)
        if absorbed:
            rows, offsets, loads = absorbed.split(rows)
            residuals[part] -= offsets
            levels[part] = loads.indices.reshape(part.stop - part.start, -1)
        own = dense(rows[:, span.columns])
        basis[part] = own @ span.inverse * roots[part, None]
        residuals[part] -= own @ span.estimate
    return basis, residuals * roots, levels


def _beside_levels(
    problem: Problem, basis: Array, residuals: Array, levels: Indices, codes: Indices
) -> tuple[Array, Array, float]:
    """What an absorbed level changes where a cluster holds a share s of it, and not all.

    Its effect takes that share of the mean of its rows there, so that mean is divided by √(1 - s)
    in e and in Q. It gives e, what that adds to each cluster's leverage, and the mean share.
    """
    roots = problem.observations().covariates.relative[:, 0] ** -0.5
    added, shared = np.zeros(codes.max() + 1), 0.0
    shape = problem.absorbed.errors.cells.shape if problem.absorbed else ()
    for level in (level for level, size in zip(levels.T, shape, strict=False) if size > 1):
        keys, cells = np.unique(level * len(added) + codes, return_inverse=True)
        totals = np.bincount(cells, roots**2)
        shares = totals / np.bincount(level, roots**2)[keys // len(added)]
        shares = np.where(shares < 1 - _NO_ROOM, shares, 0.0)
        if not shares.any():
            continue
        means = np.bincount(cells, roots * residuals) / totals
        residuals = residuals + roots * (means * ((1 - shares) ** -0.5 - 1))[cells]
        squares = sum(np.bincount(cells, roots * column) ** 2 for column in basis.T) / totals
        added += np.bincount(keys % len(added), squares * shares / (1 - shares), len(added))
        shared = max(shared, float(shares[cells].mean()))
    return residuals, added, shared


def _widened(axes: Array, is_hidden: Array, basis: Array, variances: Array) -> Array:
    """Some clusters' hidden axes, times the root of their size except along their own level."""
    level = variances**-0.5 / np.sqrt(np.sum(1 / variances, axis=1, keepdims=True))
    along = _principal_axes(basis, level)[1] * is_hidden
    along *= np.sum(along**2, axis=1, keepdims=True) > _ALL_OF_LEVEL
    of_level = along[:, :, None] * (along[:, None] @ axes)
    return np.asarray(of_level + (axes - of_level) * basis.shape[1] ** 0.5)[is_hidden]


def _representatives(leverages: Array) -> Array:
    """How many clusters each stands for: itself, if it has much leverage; or its like; or none."""
    if len(leverages) <= 2 * _KEPT:
        return np.ones(len(leverages))
    weights, order = np.zeros(len(leverages)), np.argsort(-leverages)
    each = (len(order) - _KEPT) / _KEPT
    weights[order[:_KEPT]] = 1
    weights[order[(_KEPT + each * (np.arange(_KEPT) + 0.5)).astype(np.intp)]] = each
    return weights


def _scores_by_series(
    basis: Array, residuals: Array, codes: Indices, ratios: Array, leverage: float
) -> Array:
    """(I - QⱼᵀQⱼ)^(-1/2)·Qⱼᵀeⱼ by the binomial series, up to some small leverage; (clusters, p)."""
    from scipy.sparse import csc_array

    starts, shape = np.arange(len(codes) + 1), (len(ratios), len(codes))
    scores = term = csc_array((residuals, codes, starts), shape) @ basis
    digits_per_term = -math.log10(max(leverage, 10.0**-_SERIES_DIGITS))
    for power in range(1, math.ceil(_SERIES_DIGITS / digits_per_term)):
        pulled = np.einsum("rp,rp->r", basis, term.take(codes, axis=0))
        term = csc_array((pulled, codes, starts), shape) @ basis
        term *= (ratios * (1 - 0.5 / power))[:, None]
        scores = scores + term
    return np.asarray(scores)


def _by_size(codes: Indices, is_wanted: Array, width: int) -> Iterator[tuple[Indices, Indices]]:
    """Some wanted clusters of one size, and their rows, (clusters, size)."""
    rows = np.flatnonzero(is_wanted[codes])
    order, sizes = rows[np.argsort(codes[rows], kind="stable")], np.bincount(codes[rows])
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]).tolist():
        clusters = np.flatnonzero(sizes == size)
        for part in slices(len(clusters), _CELLS // (size * max(width, 1)) + 1):
            yield clusters[part], order[starts[clusters[part], None] + np.arange(size)]


def _principal_axes(basis: Array, residuals: Array) -> tuple[Array, Array]:
    """For each cluster's Q = V·F with orthogonal rows in F and columns in V: F, and Vᵀe."""
    if basis.shape[1] == 1:
        return basis, residuals
    if basis.shape[1] <= basis.shape[2]:
        turned = np.linalg.eigh(basis @ basis.mT)[1].mT
        return turned @ basis, np.einsum("car,cr->ca", turned, residuals)
    values, vectors = np.linalg.eigh(basis.mT @ basis)
    lengths = np.sqrt(np.maximum(values, _LEAST_EIGENVALUE))
    along = (residuals[:, None] @ basis @ vectors)[:, 0]
    return vectors.mT * lengths[:, :, None], along / lengths
