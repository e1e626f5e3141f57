"""A posterior whose effects by group are not Gaussian given the core.

Each group's z, which places its effects about its site, has a law of its own. That is held as a
mixture of Gaussian *pieces* whose weights are the same in every group. So a node of θ can be split
among the pieces, and a row's law is a mixture over the nodes like any other.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, normalised, slices
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.blocked import Blocked
from bayeslin.inference.conditionals.by_group import GivenCore, Touched
from bayeslin.inference.conditionals.conditional import Conditional, Marginals
from bayeslin.inference.conditionals.truncated import Truncated, uncut
from bayeslin.inference.heavy_tails.quadrature import Quadrature
from bayeslin.inference.heavy_tails.rows import Point
from bayeslin.inference.heavy_tails.rules import FIRST_WIDE

PIECES = 32
_SPREAD = 1.5  # the sd of the pieces' anchors, which is above 1 to give the tails more of them
# About the variance of a piece. It must span a rule's nodes, but should not span two peaks.
_BLUR, _WIDE_BLUR = 0.6, 0.15
_MATCHED = 0.01  # the error in a piece's weight, as a share of it
_CELLS = 1_000_000  # numbers in the loads that are worked out together


@cache
def anchors(size: int) -> tuple[Array, Array]:
    """Evenly spread points, (pieces, effects), and weights that make them about N(0, I)."""
    from scipy.special import ndtri

    steps = np.array([1 / PIECES, (math.sqrt(5) - 1) / 2, math.sqrt(2) - 1])[:size]
    points = _SPREAD * ndtri(np.outer(np.arange(PIECES) + 0.5, steps) % 1)
    return points, normalised(np.sum(points**2, axis=1) * (_SPREAD**-2 - 1) / 2)


@dataclass(frozen=True)
class Pieces:
    """The `means` of z, (effects, pieces, groups), and its `covariances`.

    The last piece is the whole law, and the last group is one that has not been seen.
    """

    means: Array
    covariances: Array

    @classmethod
    def of(cls, quadrature: Quadrature, draws: Sequence[Point], sd: float) -> "Pieces":
        """The laws on average over some draws of the core and of θ, for sites of one `sd`.

        Each node's mass is shared among the anchors near it, so that each gets its weight. That is
        entropic optimal transport, by Sinkhorn's scaling. A piece has its share's moments.
        """
        size, count = len(draws[0].root), quadrature.rows.count
        points, weights = anchors(size)
        means = np.zeros((size, PIECES + 1, count + 1), np.float32)
        covariances = np.zeros((size, *means.shape), np.float32)
        covariances[..., -1] = np.eye(size)[..., None]
        for batch, shares in quadrature.mean_shares(draws, sd):
            is_wide = quadrature.levels[batch.groups[0]] >= FIRST_WIDE
            nearness = points @ batch.nodes.drawn_in.T / (_WIDE_BLUR if is_wide else _BLUR)
            kernel, z = np.exp(nearness), batch.nodes.z.T
            gains = (weights / (kernel @ shares.mean(axis=1)))[:, None]
            for _ in range(2000):
                scaled = shares / (kernel.T @ gains)
                before, gains = gains, weights[:, None] / (kernel @ scaled)
                if np.abs(gains / before - 1).max() < _MATCHED:
                    break
            gains /= weights[:, None]
            each = [*z, *(z[:, None] * z).reshape(size**2, -1)]
            moments = np.array([np.vstack([kernel * f @ scaled * gains, f @ shares]) for f in each])
            first = moments[:size]
            second = moments[size:].reshape(size, size, PIECES + 1, -1)
            means[..., batch.groups] = first
            covariances[..., batch.groups] = second - first[:, None] * first
        return cls(means, covariances)

    @cached_property
    def whole_roots(self) -> Array:
        """Roots of the covariances of the whole laws; (effects, effects, groups)."""
        return _roots(self.covariances[:, :, -1])

    @cached_property
    def roots(self) -> Array:
        """And of every piece's."""
        return _roots(self.covariances)


def _roots(covariances: Array) -> Array:
    """Cholesky factors on the first two axes, for matrices that rounding may have made singular."""
    roots = np.zeros(covariances.shape)
    for index in range(len(roots)):
        column = covariances[index:, index] - np.sum(roots[index:] * roots[index], axis=1)
        roots[index:, index] = column / np.sqrt(np.maximum(column[0], 1e-6))
    return roots


@dataclass(frozen=True)
class Piecewise(Blocked):
    """Moments are those of the groups' whole laws, and `marginals` those of each node's `piece`.

    `effects` are the columns that vary by group. Each frame has σ in `sds`, and a root of their
    covariance among those of the `groups`. The sites keep the one `sd`, and the further roots there
    are over that: each is a `stand_in` for alike frames, and the last is of the posterior mean.
    """

    effects: Indices
    pieces: Pieces
    piece: Indices
    stand_in: Indices
    sds: Array
    sd: float
    is_conjugate, has_pieces = False, True

    @property
    def rank(self) -> int:  # type: ignore[override]
        """One more normal for each group picks its piece."""
        return self.core.rank + self.slots.size + self.slots.shape[1]

    def take(self, nodes: Indices) -> Self:
        """Some of the nodes."""
        return replace(self, core=self.core.take(nodes), piece=self.piece[nodes])

    def merged(self, cells: Indices, weights: Array) -> Self:
        """One node for each cell, with the whole laws."""
        core = self.core.merged(cells, weights)
        return replace(self, core=core, piece=np.full(len(core.frame), PIECES))

    def transform(self, nodes: Indices, normals: Array, centred: bool = False) -> Array:
        """β at each of some nodes for the given normals. If `centred`, its linear part."""
        from scipy.special import ndtri

        (size, count), pieces = self.slots.shape, self.pieces
        plain, groups = normals[:, :-count].copy(), np.arange(count)
        edges = ndtri(np.cumsum(anchors(size)[1])[:-1])
        for part in slices(len(nodes), _CELLS // self.slots.size + 1):
            z = plain[part, self.core.rank :].reshape(-1, size, count)
            if centred:
                z = np.einsum("efg,dfg->deg", pieces.whole_roots, z)
            else:
                piece = np.searchsorted(edges, normals[part, -count:])
                shifts = pieces.means[:, piece, groups] - pieces.means[:, -1:]
                z = np.einsum("efdg,dfg->deg", pieces.roots[:, :, piece, groups], z)
                z += shifts.swapaxes(0, 1)
            plain[part, self.core.rank :] = z.reshape(len(z), -1)
        return super().transform(nodes, plain, centred)

    def _effects(self, frames: Indices, multipliers: Array, noise: Array | None = None) -> Array:
        z = multipliers[:, -1, None, None] * self.pieces.means[:, -1]
        if noise is not None:
            z += noise / self.sds[frames, None, None]
        return super()._effects(self.stand_in[frames], multipliers, self.sd * z)

    def _loads(self, touched: Touched, frames: Indices) -> tuple[Array, Array]:
        loads, on_rows = super()._loads(touched, frames)
        roots = self.pieces.whole_roots.take(touched.group, axis=2)
        return np.einsum("efp,eap->afp", loads, roots), on_rows

    def _given_core(self, touched: Touched, frames: Indices) -> GivenCore:
        used, which = np.unique(self.stand_in[frames], return_inverse=True)
        own, offsets, variances = super()._given_core(touched, used)
        assert not isinstance(own, list)
        means = self.pieces.means[:, -1].take(touched.group, axis=1)
        shifts = np.einsum("efp,ep->fp", super()._loads(touched, used)[0], means)
        shifts = np.array([np.bincount(touched.row, each, touched.size) for each in shifts])
        variances = variances[which] * (self.sd / self.sds[frames, None]) ** 2
        return GivenCore(own[which], (offsets + self.sd * shifts)[which], variances)

    def _covariance_given_core(self, touched: Touched, frames: Indices, weights: Array) -> Array:
        used, which = np.unique(self.stand_in[frames], return_inverse=True)
        weights = np.bincount(which, weights * (self.sd / self.sds[frames]) ** 2)
        return super()._covariance_given_core(touched, used, weights)

    def marginals(self, rows: Matrix) -> Marginals:
        """The law of Aβ at each node.

        Of the groups in a row, the one with most variance keeps its shape. The others are
        independent of it, and are taken as Gaussian.
        """
        (locations, variances), touched = self.project(rows), self._touched(rows)
        if len(touched.row) > len(np.unique(touched.row)):
            own = np.sum(self._loads(touched, self.stand_in[self.frame[:1]])[0] ** 2, axis=(0, 1))
            order = np.lexsort([-own, touched.row])
            first = order[np.unique(touched.row[order], return_index=True)[1]]
            row, group, values = (each[..., first] for each in touched[:3])
            touched = Touched(row, group, values, touched.of_core)
        means, covariances = (
            each[..., :-1, :] - each[..., -1:, :]
            for each in (
                self.pieces.means[..., touched.group],
                self.pieces.covariances[..., touched.group],
            )
        )
        split = np.flatnonzero(self.piece < PIECES) if len(touched.row) else np.arange(0)
        for part in slices(len(split), _CELLS // (touched.values.size + 1) + 1):
            nodes = split[part]
            used, which = np.unique(self.stand_in[self.frame[nodes]], return_inverse=True)
            pairs, pair = np.unique(which * PIECES + self.piece[nodes], return_inverse=True)
            loads = super()._loads(touched, used)[0][:, pairs // PIECES]
            piece = pairs % PIECES
            shifts = np.einsum("enp,enp->pn", loads, means[:, piece])
            changes = np.einsum("enp,efnp,fnp->pn", loads, covariances[:, :, piece], loads)
            cells = np.ix_(touched.row, nodes)
            locations[cells] += self.sd * shifts[:, pair]
            variances[cells] += self.sd**2 * changes[:, pair]
        return Marginals(locations, np.maximum(variances, 0), self.dof)


def core_of(conditional: Conditional) -> Conditional:
    """The law of the core's coefficients alone, within any bound, from a posterior by group."""
    whole = uncut(conditional)
    assert isinstance(whole, Blocked)
    columns = whole.core.columns
    core = replace(whole.core, size=len(columns), columns=np.arange(len(columns)))
    if isinstance(conditional, Truncated):
        return replace(conditional, whole=core, row=conditional.row[columns])
    return core


def split_among_pieces(
    weights: Array, size: int, repeats: int, rng: np.random.Generator
) -> tuple[Indices, Indices, Array]:
    """Nodes, pieces and their joint weights, which keep the weights of both and hardly tie them."""
    nodes = rng.permutation(len(weights))
    pieces = rng.permutation(PIECES * repeats) % PIECES
    ends = np.cumsum(weights[nodes]), np.cumsum(anchors(size)[1][pieces] / repeats)
    cuts = np.unique(np.concatenate([[0, 1], ends[0][:-1], ends[1][:-1]]).clip(0, 1))
    which = (np.searchsorted(each[:-1], cuts[:-1], side="right") for each in ends)
    return nodes[next(which)], pieces[next(which)], np.diff(cuts)
