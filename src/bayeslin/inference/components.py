"""Gaussian or Student-t components that share their axes."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, log_sum_exp, squared_norms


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

    def draw(self, nodes: Indices, spread: Array, rng: np.random.Generator, out: Array) -> None:
        """Write a draw from each of the nodes, with its scale multiplied by `spread`."""


@dataclass(frozen=True)
class Components:
    """At node t, the coefficients of `columns` are centre + axes·z, and the others are zero.

    z has location `offsets[t]` and the diagonal scale matrix `variances[t]`.
    """

    columns: Indices
    centre: Array
    axes: Array
    offsets: Array
    variances: Array
    weights: Array
    dof: float
    noise: Array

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
        own = rows[:, self.columns]
        along = own @ self.axes
        return (own @ self.centre)[:, None] + along @ self.offsets.T, along**2 @ self.variances.T

    def draw(self, nodes: Indices, spread: Array, rng: np.random.Generator, out: Array) -> None:
        """Write a draw from each of the nodes, with its scale multiplied by `spread`."""
        z = rng.standard_normal((len(nodes), self.axes.shape[1]))
        z = self.offsets[nodes] + z * np.sqrt(self.variances[nodes]) * spread[:, None]
        out[:, self.columns] = self.centre + z @ self.axes.T

    def moments(self) -> tuple[Array, Array]:
        """The mean and a root of the covariance, over all the nodes."""
        offset = self.weights @ self.offsets
        root = self.axes * np.sqrt(self.weights @ self.variances * inflation(self.dof))
        if len(self.weights) > 1:
            between = (self.offsets - offset).T * np.sqrt(self.weights)
            root = np.hstack([root, self.axes @ between])
        return self.centre + self.axes @ offset, root

    def log_density(self, coefficients: Array) -> Array:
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
        return log_sum_exp(shape + np.log(self.weights) - volume)


def inflation(dof: float) -> float:
    """A Student-t's variance over its squared scale; 1 where it has no variance."""
    return dof / (dof - 2) if 2 < dof < np.inf else 1.0
