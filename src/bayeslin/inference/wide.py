"""The posterior of a block with more columns than there are rows."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, is_sparse, squared_norms
from bayeslin.inference.components import Components


@dataclass(frozen=True)
class Wide:
    """`seen` holds the directions that the data bear on. In all others the prior stands.

    The block's coefficients (`columns`) are `units` times its coordinates, whose prior has the
    squared scale `prior` at each node. `directions` is an orthonormal basis of the seen ones.
    The coefficients `others` move by `follow` times the unseen part of the coordinates.
    """

    seen: Components
    columns: Indices
    units: Array
    directions: Array
    others: Indices
    follow: Array
    prior: Array

    @property
    def weights(self) -> Array:
        """Each component's probability."""
        return self.seen.weights

    @property
    def dof(self) -> float:
        """The degrees of freedom."""
        return self.seen.dof

    @property
    def noise(self) -> Array:
        """The squared scale of the noise that was not quoted."""
        return self.seen.noise

    def project(self, rows: Matrix) -> tuple[Array, Array]:
        """The location and squared scale of each row's product with each component."""
        locations, variances = self.seen.project(rows)
        own, others = rows[:, self.columns] * self.units, dense(rows[:, self.others])
        whole = (own * own).sum(axis=1) if is_sparse(own) else squared_norms(own, 1)
        unseen = whole - squared_norms(own @ self.directions, 1)
        unseen += np.sum(
            others * (2 * (own @ self.follow.T) + others @ (self.follow @ self.follow.T)), axis=1
        )
        return locations, variances + np.outer(np.maximum(unseen, 0), self.prior)

    def within(self, rows: Matrix, weights: Array) -> Array:
        """The weighted sum of the components' scale matrices for the rows."""
        own = dense(rows[:, self.columns]) * self.units
        unseen = (
            own
            - own @ self.directions @ self.directions.T
            + dense(rows[:, self.others]) @ self.follow
        )
        return self.seen.within(rows, weights) + (weights @ self.prior) * unseen @ unseen.T

    def draw(self, nodes: Indices, rng: np.random.Generator, out: Array) -> Array:
        """Write a draw from each of the nodes, and give the factor on each one's scale."""
        spread = self.seen.draw(nodes, rng, out)
        unseen = rng.standard_normal((len(nodes), len(self.columns)))
        unseen -= unseen @ self.directions @ self.directions.T
        unseen *= (np.sqrt(self.prior[nodes]) * spread)[:, None]
        out[:, self.columns] += unseen * self.units
        out[:, self.others] += unseen @ self.follow.T
        return spread
