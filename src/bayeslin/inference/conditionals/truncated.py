"""One bounded coefficient, exactly.

Let z be that coefficient, standardised at a node. Given z, everything else is Student-t with one
more degree of freedom, and a squared scale larger by (dof + z²) / (dof + 1).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.conditional import (
    Conditional,
    GaussianConditional,
    Marginals,
    chi_spread,
)
from bayeslin.numerics.distributions.selection_t import ITSELF
from bayeslin.numerics.distributions.student_t import inflation
from bayeslin.numerics.distributions.truncated_t import TruncatedT, unit_rule, widening

_SHARES, _WEIGHTS = unit_rule(0.08, 4.4)


@dataclass(frozen=True)
class Truncated(Conditional):
    """The posterior `whole`, cut to low < row·β < high."""

    whole: GaussianConditional
    row: Array
    low: float
    high: float
    is_conjugate = False

    def __post_init__(self) -> None:
        for name in ("size", "dof", "noise", "frame", "has_pieces"):
            object.__setattr__(self, name, getattr(self.whole, name))
        object.__setattr__(self, "log_marginal", self.whole.log_marginal + self.between.log_mass)

    @cached_property
    def between(self) -> TruncatedT:
        """The law of z at each node."""
        locations, variances = (each[0] for each in self.whole.project(self.row[None]))
        scales = np.sqrt(variances)
        return TruncatedT(
            (self.low - locations) / scales, (self.high - locations) / scales, self.dof
        )

    @cached_property
    def _direction(self) -> Array:
        """The unit vector of normals that z is; (nodes, rank)."""
        loadings = self.whole.loadings(self.row[None])[:, 0]
        loadings = loadings / np.linalg.norm(loadings, axis=1, keepdims=True)
        return np.pad(loadings, [(0, 0), (0, self.whole.rank - loadings.shape[1])])

    @cached_property
    def _slopes(self) -> Array:
        """How far β moves with z; (nodes, size)."""
        return self.whole.transform(np.arange(len(self.noise)), self._direction, centred=True)

    @cached_property
    def _z(self) -> Array:
        """The nodes of a rule for z; (points, nodes)."""
        return self.between.at_share(_SHARES[:, None])

    @cached_property
    def _z_moments(self) -> tuple[Array, Array, Array]:
        """The mean and variance of z, and the variance of the rest over its old squared scale."""
        mean = _WEIGHTS @ self._z
        rest = _WEIGHTS @ widening(self._z, self.dof) * inflation(self.dof + 1)
        return mean, _WEIGHTS @ (self._z - mean) ** 2, rest

    def marginals(self, rows: Matrix) -> Marginals:
        """The law of Aβ at each node."""
        return replace(
            self.whole.marginals(rows), between=self.between, moves=rows @ self._slopes.T
        )

    def moments(self, rows: Matrix) -> tuple[Array, Array]:
        """The mean and the variance of Aβ at each node."""
        locations, variances = self.whole.project(rows)
        mean, variance, rest = self._z_moments
        moves = rows @ self._slopes.T
        apart = variances - moves**2
        apart *= apart > 2 * ITSELF * variances
        return locations + moves * mean, apart * rest + moves**2 * variance

    def covariance(self, rows: Matrix, weights: Array) -> Array:
        """The weighted sum over the nodes of the covariance of Aβ."""
        _, variance, rest = self._z_moments
        moves = rows @ self._slopes.T
        along = moves * (weights * (variance - rest)) @ moves.T
        return self.whole.scale_matrix(rows, weights * rest) + along

    def mean(self, weights: Array) -> Array:
        """The weighted sum over the nodes of the mean of β."""
        return self.whole.mean(weights) + (weights * self._z_moments[0]) @ self._slopes

    def noise_nodes(self) -> tuple[Indices, Array, float, Array]:
        """σ² given each value of z."""
        if np.isinf(self.dof):
            return super().noise_nodes()
        count, scales = len(self.noise), self.noise * widening(self._z, self.dof)
        nodes = np.tile(np.arange(count), len(_WEIGHTS))
        return nodes, scales.ravel(), self.dof + 1, np.repeat(_WEIGHTS, count)

    def draw(self, nodes: Indices, rng: np.random.Generator) -> tuple[Array, Array]:
        """A draw of β and of σ at each of some nodes."""
        between = TruncatedT(self.between.low[nodes], self.between.high[nodes], self.dof)
        z, direction = between.at_share(rng.random(len(nodes))), self._direction[nodes]
        spread = np.sqrt(widening(z, self.dof)) * chi_spread(self.dof + 1, len(nodes), rng)
        normals = rng.standard_normal(direction.shape) * spread[:, None]
        normals += direction * (z - np.sum(normals * direction, axis=1))[:, None]
        return self.whole.transform(nodes, normals), np.sqrt(self.noise[nodes]) * spread

    def log_density(self, coefficients: Array) -> Array:
        """The log density of each row of coefficients at each node."""
        value = (coefficients @ self.row)[:, None]
        density = self.whole.log_density(coefficients) - self.between.log_mass
        return np.where((self.low <= value) & (value <= self.high), density, -np.inf)

    def take(self, nodes: Indices) -> Self:
        """Some of the nodes."""
        return replace(self, whole=self.whole.take(nodes))

    def merged(self, cells: Indices, weights: Array) -> Self:
        """One node for each cell."""
        return replace(self, whole=self.whole.merged(cells, weights))

    def positions(self) -> Array:
        """Those from before the truncation."""
        return self.whole.positions()


def uncut(conditional: Conditional) -> Conditional:
    """The conditional from before any truncation."""
    return conditional.whole if isinstance(conditional, Truncated) else conditional


def cut_like(other: Conditional, whole: GaussianConditional) -> Conditional:
    """A conditional, with any truncation that another has."""
    return replace(other, whole=whole) if isinstance(other, Truncated) else whole
