"""What one row, with or without a new reading's noise, comes to under a posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, normalised
from bayeslin.inference.bounds.one import Truncated
from bayeslin.inference.components import Part, inflation
from bayeslin.inference.continuation import Continuation
from bayeslin.inference.posterior import Posterior, components_in, correlation_of
from bayeslin.numerics.distributions.distribution import pooled
from bayeslin.numerics.distributions.selection_t import SelectionT
from bayeslin.numerics.distributions.student_t import precision_nodes
from bayeslin.numerics.distributions.t_mixture import Mixture
from bayeslin.numerics.distributions.truncated_t import TruncatedT


@dataclass(frozen=True)
class Reading:
    """The noise in new readings: the variance `quoted`, plus `relative` times the learned one."""

    quoted: Array
    relative: Array
    continuation: Continuation | None = None

    def __getitem__(self, rows: slice | Indices) -> "Reading":
        return Reading(
            self.quoted[rows], self.relative[rows], self.continuation and self.continuation[rows]
        )


def moments_of(posterior: Posterior, rows: Matrix, reading: Reading | None) -> tuple[Array, Array]:
    """Each row's mean and variance."""
    if reading is not None and reading.continuation is not None:
        each = []
        for part in posterior.parts:
            own, offset, alone = _continued(part, rows, reading)
            mean, variance = moments_of(
                Posterior(posterior.width, [part], heavy=posterior.heavy), own, alone
            )
            each.append((mean + offset, np.sqrt(variance)))
        mean, sd = pooled(posterior.weights, *np.array(each).transpose(1, 0, 2))
        return mean, sd**2
    means, variances = posterior.moments(rows)
    learned = variances
    if reading is not None:
        learned = variances + reading.relative * posterior.noise_variance
        variances = learned + reading.quoted * posterior.quoted_factor
        if posterior.heavy_noise:
            variances = np.where(reading.relative > 0, np.inf, variances)
    return means, variances if posterior.has_variance else np.where(learned > 0, np.inf, variances)


def _continued(part: Part, rows: Matrix, reading: Reading) -> tuple[Matrix, Array | float, Reading]:
    """Rows, offsets and independent noise for readings that may continue a correlated series."""
    if reading.continuation is None or (correlation := correlation_of(part)) is None:
        return rows, 0.0, Reading(reading.quoted, reading.relative)
    rows, offset, left = reading.continuation.given(rows, correlation)
    return rows, offset, Reading(reading.quoted * left, reading.relative * left)


def mixture_of(
    nodes: Sequence[tuple[Part, Indices, Array]], rows: Matrix, reading: Reading | None
) -> Mixture:
    """Each row's distribution, over some nodes of some parts with the weights given."""
    pieces = [_marginal(part, indices, weights, rows, reading) for part, indices, weights in nodes]
    cuts: dict[float, list[SelectionT]] = {}
    start = 0
    for piece in pieces:
        if piece.between is not None:
            scales = np.sqrt(np.maximum(piece.variances, 1e-300))
            indices, correlation = (
                start + np.arange(len(piece.weights)),
                np.clip(piece.moves / scales, -1, 1),
            )
            cuts.setdefault(piece.dof, []).append(SelectionT(indices, correlation, piece.between))
        start += len(piece.weights)
    return Mixture(
        np.hstack([piece.locations for piece in pieces]),
        np.sqrt(np.hstack([piece.variances for piece in pieces])),
        np.concatenate([piece.weights for piece in pieces]),
        np.repeat([piece.dof for piece in pieces], [len(piece.weights) for piece in pieces]),
        tuple(map(SelectionT.joined, cuts.values())),
    )


@dataclass(frozen=True)
class _Piece:
    """One part's locations and squared scales, (rows, nodes).

    If it is truncated, the rows move by `moves` with a variable that is kept `between` limits.
    """

    locations: Array
    variances: Array
    weights: Array
    dof: float
    between: TruncatedT | None = None
    moves: Array | float = 0.0

    def as_gaussians(self) -> "_Piece":
        """The same, with each Student-t written as a mixture of Gaussians over their precision."""
        precisions, shares = precision_nodes(self.dof)
        weights, between, moves = np.kron(self.weights, shares), None, self.moves
        if (whole := self.between) is not None:  # data far outside the bounds call for more noise
            precisions = precisions / (
                1 + np.mean(np.clip(0, whole.low, whole.high) ** 2) / self.dof
            )
            sharpness = np.sqrt(precisions)
            between = TruncatedT(
                np.kron(whole.low, sharpness), np.kron(whole.high, sharpness), np.inf
            )
            before = np.log(self.weights) - whole.log_mass
            prior = np.add.outer(before, self.dof / 2 * (np.log(precisions) - precisions)).ravel()
            weights = self.weights.sum() * normalised(prior + between.log_mass)
            moves = np.kron(moves, 1 / sharpness)
        locations = np.repeat(self.locations, len(shares), axis=1)
        return _Piece(
            locations,
            np.kron(self.variances, 1 / precisions),
            weights + 1e-300,
            np.inf,
            between,
            moves,
        )


def _marginal(
    part: Part, nodes: Indices, weights: Array, rows: Matrix, reading: Reading | None
) -> _Piece:
    offset: Array | float = 0.0
    if reading is not None:
        rows, offset, reading = _continued(part, rows, reading)
    locations, variances = (each[:, nodes] for each in part.project(rows))
    piece = _Piece(locations + np.reshape(offset, (-1, 1)), variances, weights, part.dof)
    if isinstance(part, Truncated):
        between = TruncatedT(part.between.low[nodes], part.between.high[nodes], part.dof)
        piece = replace(piece, between=between, moves=part.cut(rows)[:, nodes])
    if reading is None:
        return piece
    learned, quoted = np.outer(reading.relative, part.noise[nodes]), reading.quoted[:, None]
    if np.isfinite(tails := components_in(part)[0].tails):
        # The narrow kernel round each draw is folded into the noise, with its variance kept.
        return replace(piece, variances=variances / inflation(tails) + learned + quoted, dof=tails)
    piece = replace(piece, variances=variances + learned)
    if np.isfinite(part.dof) and quoted.any():  # a Student-t plus a Gaussian is neither
        piece = piece.as_gaussians()
    return replace(piece, variances=piece.variances + quoted)
