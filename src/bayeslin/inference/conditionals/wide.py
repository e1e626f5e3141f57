"""A block with far more columns than there are rows, most of whose prior the data leave alone."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, is_sparse, squared_norms
from bayeslin.inference.conditionals.gaussians import Extended


@dataclass(frozen=True)
class Wide(Extended):
    """The `core` holds the directions that the data bear on. In all others the prior stands.

    The core's last axis is zero, and its variance is that of the prior.

    Attributes:
        block, units: the block's coefficients, which are `units` times its coordinates.
        seen: (frames, block, rank), an orthonormal basis of the directions that the data bear on.
        others, follow: coefficients that move by `follow`, (frames, others, block), times the
            unseen part of the coordinates.
    """

    block: Indices
    units: Array
    seen: Array
    others: Indices
    follow: Array

    @property
    def rank(self) -> int:  # type: ignore[override]
        """The core's normals, and then one for each coordinate of the block."""
        return self.core.rank + len(self.block)

    def project(self, rows: Matrix) -> tuple[Array, Array]:
        """The location and the squared scale of Aβ at each node; (rows, nodes)."""
        locations, variances = self.core.project(rows)
        own, others = rows[:, self.block] * self.units, dense(rows[:, self.others])
        whole = (own * own).sum(axis=1) if is_sparse(own) else squared_norms(own, 1)
        for frame, nodes in zip(*self.core.by_frame, strict=True):
            follow = self.follow[frame]
            unseen = whole - squared_norms(own @ self.seen[frame], 1)
            unseen += np.sum(others * (2 * (own @ follow.T) + others @ (follow @ follow.T)), axis=1)
            variances[:, nodes] += np.outer(np.maximum(unseen, 0), self.core.variances[nodes, -1])
        return locations, variances

    def _unseen(self, rows: Matrix, frame: int) -> Array:
        """The rows as multipliers of the unseen part of the coordinates."""
        own, seen = dense(rows[:, self.block]) * self.units, self.seen[frame]
        return own - own @ seen @ seen.T + dense(rows[:, self.others]) @ self.follow[frame]

    def scale_matrix(self, rows: Matrix, weights: Array) -> Array:
        """The weighted sum over the nodes of the scale matrix of Aβ."""
        total, prior = self.core.scale_matrix(rows, weights), self.core.frame_variances(weights)
        for frame, variance in zip(self.core.by_frame[0], prior[:, -1], strict=True):
            unseen = self._unseen(rows, frame)
            total += variance * unseen @ unseen.T
        return total

    def loadings(self, rows: Array) -> Array:
        """A·root; (nodes, rows, rank)."""
        unseen = np.array([self._unseen(rows, frame) for frame in range(len(self.seen))])
        unseen = unseen[self.frame] * np.sqrt(self.core.variances[:, -1, None, None])
        return np.concatenate([self.core.loadings(rows), unseen], axis=2)

    def transform(self, nodes: Indices, normals: Array, centred: bool = False) -> Array:
        """β at each of some nodes for the given normals; less its mean, if `centred`."""
        out, frames = self.core.transform(nodes, normals, centred), self.frame[nodes]
        scaled = normals[:, self.core.rank : self.rank] * np.sqrt(self.core.variances[nodes, -1:])
        for frame in np.unique(frames):
            draws, seen = np.flatnonzero(frames == frame), self.seen[frame]
            unseen = scaled[draws] - scaled[draws] @ seen @ seen.T
            out[np.ix_(draws, self.block)] += unseen * self.units
            out[np.ix_(draws, self.others)] += unseen @ self.follow[frame].T
        return out

    def mean(self, weights: Array) -> Array:
        """The weighted sum over the nodes of the mean of β."""
        return self.core.mean(weights)
