"""Gaussian or Student-t components that share their axes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, log_sum_exp, squared_norms
from bayeslin.numerics.linalg.triangular import qr_factor

CORRELATION = "correlation"  # the name of artanh ρ among the unknowns


class Part(Protocol):
    """Components of a posterior with the same degrees of freedom."""

    @property
    def weights(self) -> Array:
        """Each component's probability; (nodes,)."""

    @property
    def dof(self) -> float:
        """The degrees of freedom; infinite for Gaussians."""

    @property
    def noise(self) -> Array:
        """The squared scale of the noise that was not quoted; (nodes,)."""

    def project(self, rows: Matrix) -> tuple[Array, Array]:
        """The location and squared scale of each row's product with each component."""

    def draw(self, nodes: Indices, rng: np.random.Generator, out: Array) -> Array:
        """Write a draw from each of the nodes, and give the factor on each one's scale."""


@dataclass(frozen=True)
class Components:
    """At node t, the coefficients of `columns` are centre + axes·z, and the others are zero.

    z has location `offsets[t]` and the diagonal scale matrix `variances[t]`. `level` is the
    squared scale of σ, and `unknowns` holds the value of each unknown that the nodes sample.
    `tails` are the degrees of freedom of the noise. A g-prior's posterior remembers its `origin`.
    """

    columns: Indices
    centre: Array
    axes: Array
    offsets: Array
    variances: Array
    weights: Array
    dof: float
    noise: Array
    level: Array = field(default_factory=lambda: np.ones(1))
    unknowns: Mapping[int | str, Array] = field(default_factory=dict)
    tails: float = np.inf
    origin: tuple[Any, Any, Any] | None = None

    @classmethod
    def single(
        cls, columns: Indices, centre: Array, axes: Array, variance: float, dof: float, noise: float
    ) -> "Components":
        """One component, whose scale matrix is variance·axes·axesᵀ."""
        zeros = np.zeros((1, axes.shape[1]))
        return cls(
            columns, centre, axes, zeros, zeros + variance, np.ones(1), dof, np.array([noise])
        )

    def project(self, rows: Matrix) -> tuple[Array, Array]:
        """The location and squared scale of each row's product with each component."""
        return self.project_own(rows[:, self.columns])

    def project_own(self, own: Matrix) -> tuple[Array, Array]:
        """The same, for rows over this part's columns alone."""
        along = own @ self.axes
        return (own @ self.centre)[:, None] + along @ self.offsets.T, along**2 @ self.variances.T

    @property
    def mean(self) -> Array:
        """The mean of the coefficients of `columns`."""
        return self.centre + self.axes @ (self.weights @ self.offsets)

    def add_mean(self, total: Array, weight: float) -> None:
        """Add the weighted mean of the coefficients."""
        total[self.columns] += weight * self.mean

    def within(self, rows: Matrix, weights: Array) -> Array:
        """The weighted sum of the components' scale matrices for the rows."""
        along = rows[:, self.columns] @ self.axes
        return along * (weights @ self.variances) @ along.T

    def draw(self, nodes: Indices, rng: np.random.Generator, out: Array) -> Array:
        """Write a draw from each of the nodes, and give the factor on each one's scale."""
        spread = np.ones(len(nodes))
        if np.isfinite(self.dof):
            spread = np.sqrt(self.dof / rng.chisquare(self.dof, len(nodes)))
        z = rng.standard_normal((len(nodes), self.axes.shape[1]))
        z = self.offsets[nodes] + z * np.sqrt(self.variances[nodes]) * spread[:, None]
        out[:, self.columns] = self.centre + z @ self.axes.T
        return spread

    def moments(self) -> tuple[Array, Array, Array]:
        """The centre, the mean's shift from it, and a root of the covariance."""
        offset = self.weights @ self.offsets
        root = self.axes * np.sqrt(self.weights @ self.variances * inflation(self.dof))
        if len(self.weights) > 1:
            between = (self.offsets - offset).T * np.sqrt(self.weights)
            between = qr_factor(between.T).T if between.shape[1] > len(between) else between
            root = np.hstack([root, self.axes @ between])
        return self.centre, self.axes @ offset, root

    def log_density(self, coefficients: Array, log_weights: Array | None = None) -> Array:
        """The log density of each row of coefficients for `columns`."""
        from scipy.special import betaln, gammaln

        size = len(self.columns)
        z = np.linalg.solve(self.axes, (coefficients - self.centre).T).T
        distance = np.array(
            [
                squared_norms((z - offset) / np.sqrt(variance), 1)
                for offset, variance in zip(self.offsets, self.variances, strict=True)
            ]
        ).T
        if np.isinf(self.dof):
            shape = -(distance + size * np.log(2 * np.pi)) / 2
        else:
            constant = gammaln(size / 2) - betaln(self.dof / 2, size / 2)
            constant -= size / 2 * np.log(self.dof * np.pi)
            shape = constant - (self.dof + size) / 2 * np.log1p(distance / self.dof)
        volume = np.log(self.variances).sum(axis=1) / 2 + np.linalg.slogdet(self.axes)[1]
        log_weights = np.log(self.weights) if log_weights is None else log_weights
        return log_sum_exp(shape + log_weights - volume)


def inflation(dof: float) -> float:
    """A Student-t's variance over its squared scale; 1 where it has no variance."""
    return dof / (dof - 2) if 2 < dof < np.inf else 1.0
