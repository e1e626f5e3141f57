"""How far the noise of the lowest standards exceeds what weights such as 1/x² give them.

Such weights take the noise to vanish with x, and an instrument's seldom does. If row i has the
stated relative variance vᵢ, its standardised residual is modelled as zᵢ ~ N(0, s²(1 + f/vᵢ)). The
prior of the floor f is log-uniform over the range of v. Given f, s² is a scaled inverse χ².
"""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, normalised
from bayeslin.numerics.distributions.t_mixture import TMixture

_NODES = 24
_FAINTEST = 0.3  # the least floor that is tried, as a share of the least stated variance


@dataclass(frozen=True)
class NoiseFloor:
    """The posterior of f at some `floors`, each with the `scales` of s, which has `dof`."""

    floors: Array
    scales: Array
    weights: Array
    dof: float

    @classmethod
    def learned(cls, z: Array, variances: Array, dof: float) -> "NoiseFloor":
        """From the rows' standardised residuals and stated variances."""
        floors = np.geomspace(_FAINTEST * variances.min(), variances.max(), _NODES)
        excess = 1 + floors[:, None] / variances
        squares = np.mean(z**2 / excess, axis=1)
        log_likelihood = -dof / 2 * (np.log(squares) + np.log(excess).mean(axis=1))
        return cls(floors, np.sqrt(squares), normalised(log_likelihood), dof)

    def widening(self, variances: Array, share: float) -> Array:
        """What multiplies that quantile's distance from the curve, at each stated variance."""
        from scipy.special import stdtrit

        scales = self.scales * np.sqrt(1 + self.floors / variances[:, None])
        noise = TMixture(0 * scales, scales, self.weights, np.full(len(self.floors), self.dof))
        tail = max(share, 1 - share, 0.75)  # nearer the median the ratio tends to 0/0
        ratios = noise.quantile(np.full(len(variances), tail)) / stdtrit(self.dof, tail)
        return np.maximum(ratios, 1)
