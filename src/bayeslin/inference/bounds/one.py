"""One bounded coefficient, exactly.

Let z be that coefficient, standardised at a node. Given z, everything else is Student-t with one
more degree of freedom, and a squared scale larger by (dof + z²) / (dof + 1).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, log_sum_exp, normalised
from bayeslin.inference.components import Components
from bayeslin.numerics.distributions.truncated_t import TruncatedT, unit_rule, widening


@dataclass(frozen=True)
class Truncated:
    """The components `whole`, with z kept `between` limits.

    `direction` (nodes, axes) is how far their coordinates move with z. `row` gives the bounded
    coefficient from those of the columns, and `limits` are its own.
    """

    whole: Components
    direction: Array
    between: TruncatedT
    row: Array
    limits: tuple[float, float]

    @classmethod
    def of(
        cls, whole: Components, row: Array, low: float, high: float
    ) -> "tuple[Truncated | Components, float]":
        """The components cut to low < row·coefficients < high, and the log of the mass kept."""
        locations, variances = (each[0] for each in whole.project_own(row[None]))
        if not variances.all():
            return whole, 0.0 if ((low <= locations) & (locations <= high)).all() else -np.inf
        scales = np.sqrt(variances)
        between = TruncatedT((low - locations) / scales, (high - locations) / scales, whole.dof)
        if between.log_mass.min() > -1e-15:
            return whole, 0.0
        masses = between.log_mass + np.log(whole.weights)
        direction = (row @ whole.axes) * whole.variances / scales[:, None]
        whole = replace(whole, weights=normalised(masses))
        return cls(whole, direction, between, row, (low, high)), float(log_sum_exp(masses))

    @property
    def columns(self) -> Indices:
        """The columns that have coefficients."""
        return self.whole.columns

    @property
    def weights(self) -> Array:
        """Each component's probability."""
        return self.whole.weights

    @property
    def dof(self) -> float:
        """The degrees of freedom before truncation."""
        return self.whole.dof

    @property
    def noise(self) -> Array:
        """The squared scale of the noise that was not quoted, before truncation."""
        return self.whole.noise

    @cached_property
    def _nodes(self) -> tuple[Array, Array]:
        """Values of z, (points, nodes), and their weights."""
        shares, weights = unit_rule(0.08, 4.4)
        return self.between.at_share(shares[:, None]), weights

    def noise_nodes(self) -> tuple[Array, float, Array]:
        """Squared scales, degrees of freedom and weights for the noise that was not quoted."""
        z, weights = self._nodes
        return (
            (self.noise * widening(z, self.dof)).ravel(),
            self.dof + 1,
            np.outer(weights, self.weights).ravel(),
        )

    def project(self, rows: Matrix) -> tuple[Array, Array]:
        """Each row's location and squared scale, before truncation."""
        return self.whole.project(rows)

    def cut(self, rows: Matrix) -> Array:
        """How far each row moves with z; (rows, nodes)."""
        return rows[:, self.columns] @ self.whole.axes @ self.direction.T

    def moments(self) -> tuple[Array, Array, Array]:
        """The centre, the mean's shift from it, and a root of the covariance."""
        whole, (z, shares) = self.whole, self._nodes
        mean = shares @ z
        spread = (
            shares
            @ widening(z, self.dof)
            * ((self.dof + 1) / (self.dof - 1) if 1 < self.dof < np.inf else 1)
        )
        offsets = whole.offsets + self.direction * mean[:, None]
        offset = self.weights @ offsets
        roots = [((offsets - offset) * np.sqrt(self.weights)[:, None]).T]
        roots.append(
            (self.direction * np.sqrt(self.weights * (shares @ (z - mean) ** 2))[:, None]).T
        )
        for variances, direction, weight in zip(
            whole.variances, self.direction, self.weights * spread, strict=True
        ):
            scales = np.sqrt(variances)
            rest = np.diag(scales) - np.outer(
                direction, direction / np.where(scales > 0, scales, 1)
            )
            roots.append(rest * np.sqrt(weight))
        return whole.centre, whole.axes @ offset, whole.axes @ np.hstack(roots)

    def draw(self, nodes: Indices, rng: np.random.Generator, out: Array) -> Array:
        """Write a draw from each of the nodes, and give the factor on each one's scale."""
        whole = self.whole
        z = TruncatedT(self.between.low[nodes], self.between.high[nodes], self.dof).at_share(
            rng.random(len(nodes))
        )
        spread = np.sqrt(widening(z, self.dof))
        if np.isfinite(self.dof):
            spread *= np.sqrt((self.dof + 1) / rng.chisquare(self.dof + 1, len(nodes)))
        direction, variances = self.direction[nodes], whole.variances[nodes]
        noise = rng.standard_normal(variances.shape) * np.sqrt(variances) * spread[:, None]
        own = np.sum(noise * direction / np.where(variances > 0, variances, 1), axis=1)
        coordinates = whole.offsets[nodes] + noise + direction * (z - own)[:, None]
        out[:, self.columns] = whole.centre + coordinates @ whole.axes.T
        return spread

    def log_density(self, coefficients: Array) -> Array:
        """The log density of each row of coefficients for `columns`."""
        value = coefficients @ self.row
        log_weights = np.log(np.maximum(self.weights, 1e-300)) - self.between.log_mass
        density = self.whole.log_density(coefficients, log_weights)
        return np.where((self.limits[0] <= value) & (value <= self.limits[1]), density, -np.inf)
