"""The posterior with effects by group, which are Gaussian given the other coefficients."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense
from bayeslin.inference.components import Components


@dataclass(frozen=True)
class Given:
    """Each group's effects are level - slopes·coefficients + root·N(0, σ² I).

    The shapes are (effects, groups), (effects, coefficients, groups), (effects, effects, groups).
    """

    level: Array
    slopes: Array
    root: Array

    @classmethod
    def from_rotated(cls, factor: Array, rest: Array, sds: Array) -> "Given":
        """From R·u = S, for effects that are `sds` times u."""
        size = len(sds)
        right = np.concatenate(
            [np.broadcast_to(np.eye(size)[..., None], factor.shape), rest], axis=1
        )
        for index in reversed(range(size)):
            right[index] -= np.einsum("jg,jkg->kg", factor[index, index + 1 :], right[index + 1 :])
            right[index] /= factor[index, index]
        right *= sds[:, None, None]
        return cls(right[:, -1], right[:, size:-1], right[:, :size])


@dataclass(frozen=True)
class Grouped:
    """The `inner` components of the other coefficients, each with its effects `given` those.

    `shares` weigh the inner components, and `slots` (effects, groups) place the effects.
    """

    inner: Sequence[Components]
    given: Sequence[Callable[[], Given]]
    shares: Array
    slots: Indices

    @cached_property
    def weights(self) -> Array:
        """Each component's probability."""
        return np.concatenate(
            [s * part.weights for s, part in zip(self.shares, self.inner, strict=True)]
        )

    @property
    def dof(self) -> float:
        """The degrees of freedom."""
        return self.inner[0].dof

    @cached_property
    def noise(self) -> Array:
        """The squared scale of the noise that was not quoted."""
        return np.concatenate([part.noise for part in self.inner])

    @cached_property
    def totals(self) -> tuple[Array, Array]:
        """The mean of the effects, and each one's squared scale summed over the seen groups.

        The shapes are (effects, groups) and (effects, nodes).
        """
        mean, sums = np.zeros(self.slots.shape), []
        for part, given, share in zip(self.inner, self.given, self.shares, strict=True):
            effects = given()
            mean += share * (effects.level - part.mean @ effects.slopes)
            along = np.sum((part.axes.T @ effects.slopes[..., :-1]) ** 2, axis=2)
            private = np.sum(effects.root[..., :-1] ** 2, axis=(1, 2))
            sums.append(along @ part.variances.T + np.outer(private, part.level))
        return mean, np.hstack(sums)

    def add_mean(self, total: Array, weight: float) -> None:
        """Add the weighted mean of the coefficients."""
        for part, share in zip(self.inner, self.shares, strict=True):
            part.add_mean(total, weight * share)
        total[self.slots] += weight * self.totals[0]

    def _each(self, rows: Matrix) -> Iterator[tuple[Components, Array, Array, Array]]:
        """For each inner part: rows for its coefficients, an offset, and loads on private noise.

        The loads are (effects, pairs), for the pairs of a row and a group that `_pairs` lists.
        """
        from scipy.sparse import csr_array

        own = dense(rows[:, self.inner[0].columns])
        row, group, values = self._pairs(rows)
        gather = csr_array(
            (np.ones(len(row)), (row, np.arange(len(row)))), shape=(len(own), len(row))
        )
        for part, given in zip(self.inner, self.given, strict=True):
            effects = given()
            slopes = np.einsum("ep,ekp->pk", values, effects.slopes[..., group])
            offset = np.einsum("ep,ep->p", values, effects.level[:, group])
            loads = np.einsum("ep,efp->fp", values, effects.root[..., group])
            yield part, own - gather @ slopes, gather @ offset, loads

    def _pairs(self, rows: Matrix) -> tuple[Array, Array, Array]:
        from scipy.sparse import coo_array

        entries, count = coo_array(rows[:, self.slots.ravel()]), self.slots.shape[1]
        keys, pair = np.unique(
            entries.row.astype(np.int64) * count + entries.col % count, return_inverse=True
        )
        values = np.zeros((len(self.slots), len(keys)))
        values[entries.col // count, pair] = entries.data
        return keys // count, keys % count, values

    def project(self, rows: Matrix) -> tuple[Array, Array]:
        """The location and squared scale of each row's product with each component."""
        row, pieces = self._pairs(rows)[0], []
        for part, own, offset, loads in self._each(rows):
            locations, variances = part.project_own(own)
            private = np.bincount(row, (loads**2).sum(axis=0), len(own))
            pieces.append((locations + offset[:, None], variances + np.outer(private, part.level)))
        return np.hstack([piece[0] for piece in pieces]), np.hstack([piece[1] for piece in pieces])

    def within(self, rows: Matrix, weights: Array) -> Array:
        """The weighted sum of the components' scale matrices for the rows."""
        row, group, _ = self._pairs(rows)
        first, second = np.nonzero(group[:, None] == group)
        total, start = np.zeros((rows.shape[0], rows.shape[0])), 0
        for part, own, _, loads in self._each(rows):
            share = weights[start : (start := start + len(part.weights))]
            along = own @ part.axes
            total += along * (share @ part.variances) @ along.T
            private = (loads[:, first] * loads[:, second]).sum(axis=0) * (share @ part.level)
            np.add.at(total, (row[first], row[second]), private)
        return total

    def draw(self, nodes: Indices, rng: np.random.Generator, out: Array) -> Array:
        """Write a draw from each of the nodes, and give the factor on each one's scale."""
        spread, start = np.empty(len(nodes)), 0
        for part, given in zip(self.inner, self.given, strict=True):
            own = nodes - start
            start += len(part.weights)
            if len(rows := np.flatnonzero((own >= 0) & (own < len(part.weights)))):
                effects, drawn = given(), out[rows]
                spread[rows] = part.draw(own[rows], rng, drawn)
                noise = rng.standard_normal((len(rows), *self.slots.shape))
                noise *= (np.sqrt(part.level[own[rows]]) * spread[rows])[:, None, None]
                drawn[:, self.slots] = (
                    effects.level
                    - np.einsum("ekg,dk->deg", effects.slopes, drawn[:, part.columns])
                    + np.einsum("efg,dfg->deg", effects.root, noise)
                )
                out[rows] = drawn
        return spread
