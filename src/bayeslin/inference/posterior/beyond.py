"""Past its last knot a smooth goes on bending at random, as its prior has it do between them."""

from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, RowSelection
from bayeslin.numerics.integration import Theta


@dataclass(frozen=True)
class Beyond:
    """The slope takes a random walk from each end, which is added to the straight line there.

    Rows are some `distances` out, which are negative before the first knot. Over a unit of those
    the slope gains the variance g·σ² of the block `name`, and each row has its own multiplier in
    `loads`. The question is of the curve, unless it `is_slope`.
    """

    name: str
    distances: Array
    loads: Array
    is_slope: bool

    def __getitem__(self, rows: RowSelection) -> "Beyond":
        return replace(self, distances=self.distances[rows], loads=self.loads[rows])

    def variances(self, theta: Theta) -> Array | float:
        """load²·g·|d|³/3 over σ², or load²·g·|d| for a slope; (rows, nodes). 0 with no smooth."""
        if self.name not in theta:
            return 0.0
        far = np.abs(self.distances)
        return np.outer(
            self.loads**2 * (far if self.is_slope else far**3 / 3), np.exp(theta[self.name])
        )

    def draw(self, theta: Theta, count: int, rng: np.random.Generator) -> Array:
        """Joint draws over σ; (count, rows)."""
        out = np.zeros((count, len(self.distances)))
        if self.name not in theta:
            return out
        sds = np.exp(theta[self.name] / 2)[:, None]
        for side in (1, -1):
            rows = np.flatnonzero(side * self.distances > 0)
            far, which = np.unique(side * self.distances[rows], return_inverse=True)
            gaps = np.diff(far, prepend=0.0)
            normals = rng.standard_normal((2, count, len(far)))
            kicks = normals[0] * np.sqrt(gaps)
            slopes = np.cumsum(kicks, axis=1)
            # Over a gap d the level gains d times the mean slope at its ends, and N(0, d³/12).
            rises = gaps * (slopes - kicks / 2) + normals[1] * np.sqrt(gaps**3 / 12)
            out[:, rows] = (slopes if self.is_slope else np.cumsum(rises, axis=1))[:, which] * sds
        return out * self.loads
