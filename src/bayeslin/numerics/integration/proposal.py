"""A law to draw hyperparameters from, which learns from weighted draws.

It has a component for each mode. A component gives standard normals heavier tails and correlates
them. Before that and after it, each goes through a broken line of its own, which can skew it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.caching import cached_property
from bayeslin.numerics.integration.hyperparameter import Hyperparameter
from bayeslin.numerics.integration.modes import Mode
from bayeslin.numerics.integration.weights import effective_size
from bayeslin.numerics.linalg.triangular import log_determinant

_SCORES = np.arange(-2.0, 3.0)  # the normal scores at which a broken line has its knots
_DOF = 8.0
_WIDE_SHARE = 0.125
_DEFENCE = 0.1  # the share of the draws that are spread over all the ranges


@dataclass(frozen=True)
class _BrokenLines:
    """For each axis, an increasing line through `knots`, (scores, axes), which goes on straight."""

    knots: Array

    def _pieces(self, piece: Array) -> tuple[Array, Array]:
        axes = np.arange(self.knots.shape[1])
        return self.knots[piece, axes], np.diff(self.knots, axis=0)[piece, axes]

    def values(self, scores: Array) -> Array:
        piece = np.clip(np.floor(scores - _SCORES[0]), 0, len(_SCORES) - 2).astype(np.intp)
        start, slope = self._pieces(piece)
        return start + slope * (scores - _SCORES[piece])

    def scores(self, values: Array) -> tuple[Array, Array]:
        """The inverse of `values`, and the log of the Jacobian of `values` there."""
        piece = (values[:, None] > self.knots[1:-1]).sum(axis=1)
        start, slope = self._pieces(piece)
        return _SCORES[piece] + (values - start) / slope, np.log(slope).sum(axis=1)

    def refitted(self, values: Array, weights: Array, trust: float) -> "_BrokenLines":
        """Moved part of the way to the lines that would give the values normal scores."""
        from scipy.special import ndtr

        knots = np.empty_like(self.knots)
        for axis, column in enumerate(values.T):
            order = np.argsort(column)
            below = np.cumsum(weights[order]) - weights[order] / 2
            knots[:, axis] = np.interp(ndtr(_SCORES), below, column[order])
        return _BrokenLines(self.knots + trust * (knots - self.knots))


@dataclass(frozen=True)
class _Component:
    """outer(root · inner(t)), for independent t with tails like a Student-t's."""

    outer: _BrokenLines
    root: Array
    inner: _BrokenLines

    @classmethod
    def normal(cls, mean: Array, covariance: Array) -> "_Component":
        sds = np.sqrt(covariance.diagonal())
        root = np.linalg.cholesky(covariance / np.outer(sds, sds))
        straight = np.outer(_SCORES, np.ones(len(sds)))
        return cls(_BrokenLines(mean + straight * sds), root, _BrokenLines(straight))

    @property
    def widened(self) -> "_Component":
        return replace(self, root=self.root * (1 + 2 / math.sqrt(3 + len(self.root))))

    def with_axes(self, size: int) -> "_Component":
        more, root = np.outer(_SCORES, np.ones(size - len(self.root))), np.eye(size)
        root[: len(self.root), : len(self.root)] = self.root
        outer, inner = (_BrokenLines(np.hstack([e.knots, more])) for e in (self.outer, self.inner))
        return _Component(outer, root, inner)

    def points(self, normals: Array) -> Array:
        heavy = np.sign(normals) * np.sqrt(_DOF * np.expm1(normals**2 / _DOF))
        return self.outer.values(self.inner.values(heavy) @ self.root.T)

    def log_density(self, points: Array) -> Array:
        scores, outer_slope = self.outer.scores(points)
        heavy, inner_slope = self.inner.scores(scores @ np.linalg.inv(self.root).T)
        ratio = np.maximum(heavy**2 / _DOF, 1e-30)
        squares = np.log1p(ratio)  # of the normals, over _DOF
        each = (_DOF + 2) * squares + np.log(2 * np.pi * squares / ratio)
        return -each.sum(axis=1) / 2 - outer_slope - inner_slope - log_determinant(self.root)

    def refitted(self, points: Array, weights: Array) -> "_Component":
        """Moved towards the weighted points, by as much as their number warrants."""
        size, count = len(self.root), effective_size(weights)
        outer = self.outer.refitted(points, weights, count / (count + 20))
        scores = outer.scores(points)[0]
        clipped = np.clip(scores, -4, 4)
        products = clipped.T * weights @ clipped + 1e-9 * np.eye(size)
        found = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
        trust = count / (count + 4 * size)
        root = np.linalg.cholesky(trust * found + (1 - trust) * self.root @ self.root.T)
        whitened = scores @ np.linalg.inv(root).T
        return _Component(
            outer, root, self.inner.refitted(whitened, weights, count / (count + 100))
        )


@dataclass(frozen=True)
class Proposal:
    """A mixture of components with some `shares`. The first `fixed` of them never change."""

    components: Sequence[_Component]
    shares: Array
    fixed: int

    @classmethod
    def around(cls, modes: Sequence[Mode], hyperparameters: Sequence[Hyperparameter]) -> "Proposal":
        """A component for each mode; and one over all the ranges, if a peak may be missed."""
        components = [_Component.normal(mode.point, mode.covariance) for mode in modes]
        shares = normalised(np.array([mode.log_mass for mode in modes]) / 2)
        if all(each.search == "smooth" for each in hyperparameters):
            return cls(components, shares, 0)
        ranges = np.array([each.scan(1)[[0, -1]] for each in hyperparameters])
        middle, sds = ranges.mean(axis=1), (np.ptp(ranges, axis=1) + 1) / 4
        rugged = np.array([each.search != "smooth" for each in hyperparameters])
        broad = _Component.normal(
            np.where(rugged, middle, modes[0].point),
            np.diag(np.where(rugged, sds**2, 2 * modes[0].covariance.diagonal())),
        )
        return cls([broad, *components], np.append(_DEFENCE, (1 - _DEFENCE) * shares), 1)

    @property
    def size(self) -> int:
        """The number of axes."""
        return len(self.components[0].root)

    def with_axes(self, size: int) -> "Proposal":
        """With more axes, up to `size`, along which it is about a standard normal."""
        return replace(self, components=[each.with_axes(size) for each in self.components])

    @cached_property
    def _members(self) -> tuple[list[_Component], Array]:
        """Each component and then a wider copy, which keeps down the weights in its tails."""
        members = [member for each in self.components for member in (each, each.widened)]
        return members, np.kron(self.shares, [1 - _WIDE_SHARE, _WIDE_SHARE])

    def points(self, normals: Array) -> Array:
        """Draws from standard normals, (draws, 1 + axes), of which the first picks a component."""
        from scipy.special import ndtr

        members, shares = self._members
        which = np.searchsorted(np.cumsum(shares)[:-1], ndtr(normals[:, 0]))
        points = np.empty_like(normals[:, 1:])
        for index in np.unique(which):
            points[which == index] = members[index].points(normals[which == index, 1:])
        return points

    def _log_parts(self, points: Array) -> Array:
        """The log of each component's part in the density; (points, components)."""
        members, shares = self._members
        each = np.array([member.log_density(points) for member in members]).T + np.log(shares)
        return np.logaddexp(each[:, ::2], each[:, 1::2])

    def log_density(self, points: Array) -> Array:
        """The log density of the mixture."""
        return log_sum_exp(self._log_parts(points))

    def refitted(self, points: Array, weights: Array) -> "Proposal":
        """After one step of EM on weighted draws."""
        parts = self._log_parts(points)
        owned = np.exp(parts - log_sum_exp(parts)[:, None]).T * weights
        masses = owned.sum(axis=1)
        components = [
            old.refitted(points, own / mass) if index >= self.fixed and mass > 1e-6 else old
            for index, (old, own, mass) in enumerate(
                zip(self.components, owned, masses, strict=True)
            )
        ]
        shares = 0.8 * masses + 0.2 * self.shares
        shares[: self.fixed] = np.maximum(shares[: self.fixed], _DEFENCE)
        return Proposal(components, shares / shares.sum(), self.fixed)
