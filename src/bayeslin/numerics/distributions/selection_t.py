"""Any linear function of the coefficients when one of them is bounded: a selection Student-t."""

from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.student_t import (
    GAUSSIAN_DOF,
    TABLE_REACH,
    cdf_and_density,
    student_log_density,
)
from bayeslin.numerics.distributions.truncated_t import RULE, TruncatedT, widening

ITSELF = 1e-13  # a correlation this near to 1 is that of the bounded coefficient with itself
FARTHEST = 1e100  # stands for an infinite standardised value, and has a finite square
_NO_SD = 1e-100  # stands for a zero sd, which can then be divided by
_NO_LIMIT = 1e30  # a standardised limit this far out comes of that division, and is infinite


@dataclass(frozen=True)
class SelectionT:
    """Standard Student-t values, (rows, nodes), with the `correlation` to a z kept `between`."""

    nodes: Indices
    correlation: Array
    between: TruncatedT

    @classmethod
    def joined(cls, cuts: list["SelectionT"]) -> "SelectionT":
        """Several with the same degrees of freedom, as one."""
        fields = ((cut.nodes, cut.correlation, cut.between.low, cut.between.high) for cut in cuts)
        nodes, correlation, low, high = map(np.hstack, zip(*fields, strict=True))
        return cls(nodes, correlation, TruncatedT(low, high, cuts[0].between.dof))

    def __getitem__(self, rows: Indices | slice) -> "SelectionT":
        return replace(self, correlation=self.correlation[rows])

    def mirrored(self, sign: Array) -> "SelectionT":
        """For the values times a sign for each row."""
        return replace(self, correlation=self.correlation * sign[:, None])

    @cached_property
    def _rest(self) -> Array:
        """√(1 - ρ²), the scale of what z leaves of each value; (rows, nodes)."""
        rest = np.sqrt(np.maximum(1 - self.correlation**2, 0))
        return rest * (np.abs(self.correlation) < 1 - ITSELF) + _NO_SD

    @property
    def sway(self) -> Array:
        """The most that z moves each row at any node, as a share of the sd of the rest."""
        z, weights = self.between.at_rule, RULE[1]
        sds = np.sqrt(weights @ (z - weights @ z) ** 2)
        return np.max(np.abs(self.correlation) * sds / self._rest, axis=1)

    def given_z(self, order: int) -> tuple[Array, Array, Array]:
        """Locations and scales, (rows, nodes, order), at Gauss nodes of z; and their weights."""
        z, weights = self.between.gauss_rule(order)
        scales = self._rest[..., None] * np.sqrt(widening(z, self.between.dof))
        return self.correlation[..., None] * z, scales, weights

    def bracket(self, shares: Array) -> tuple[Array, Array, Array]:
        """Values below, near and above each node's quantile."""
        from scipy.special import stdtrit

        dof = self.between.dof
        tail = (shares if np.ptp(shares) else shares[:1])[:, None] / 3
        ends = self.between.at_share(np.array([tail, 1 - tail]) + np.zeros(len(self.between.low)))
        slack = (
            -stdtrit(min(dof + 1, GAUSSIAN_DOF), tail)
            * self._rest
            * np.sqrt(widening(ends, dof).max(axis=0))
        )
        low, high = np.sort(ends * self.correlation, axis=0)
        return low - slack, low - slack / 2, high + slack

    def log_density(self, values: Array) -> Array:
        """The plain density, times the chance of the limits given the value, over their mass."""
        between = self.between
        values = np.clip(values, -FARTHEST, FARTHEST)
        scale = self._rest * np.sqrt(widening(values, between.dof))
        low, high = (
            (end - self.correlation * values) / scale for end in (between.low, between.high)
        )
        given = TruncatedT(
            np.where(np.abs(low) > _NO_LIMIT, low * np.inf, low),
            np.where(np.abs(high) > _NO_LIMIT, high * np.inf, high),
            between.dof + 1,
        )
        return student_log_density(values, between.dof) + given.log_mass - between.log_mass

    def cdf(self, values: Array) -> Array:
        """The chance given z, averaged over z on either side of where that chance steps."""
        between = self.between
        shares, weights = RULE
        plain = between.at_rule
        result = self._average(
            values, self.correlation, self._rest, plain[:, None], weights[:, None, None]
        )
        width = np.abs(plain[shares.searchsorted(0.84)] - plain[shares.searchsorted(0.16) - 1])
        # The bounded coefficient itself needs no integral.
        itself = self._rest <= _NO_SD
        if itself.any():
            with np.errstate(divide="ignore", invalid="ignore"):
                below = between.cdf(np.where(itself, values / self.correlation, 0))
            result = np.where(itself, np.where(self.correlation > 0, below, 1 - below), result)
        rows, nodes = np.nonzero((self._rest < 0.4 * width * np.abs(self.correlation)) & ~itself)
        if len(rows):
            own = TruncatedT(between.low[nodes], between.high[nodes], between.dof)
            value, correlation = values[rows, nodes], self.correlation[rows, nodes]
            step = own.share_at(value / correlation)
            z = own.at_share(np.vstack([np.outer(shares, step), step + np.outer(shares, 1 - step)]))
            split = np.vstack([np.outer(weights, step), np.outer(weights, 1 - step)])
            result[rows, nodes] = self._average(
                value, correlation, self._rest[rows, nodes], z, split
            )
        return result

    def _average(
        self, values: Array, correlation: Array, rest: Array, z: Array, weights: Array
    ) -> Array:
        """Σ weights·P(value or less | z), over the nodes z along the first axis."""
        from scipy.special import stdtr

        dof = self.between.dof
        standard = np.clip(
            (values - correlation * z) / (rest * np.sqrt(widening(z, dof))),
            -TABLE_REACH,
            TABLE_REACH,
        )
        chance = cdf_and_density(standard, dof + 1)[0] if dof >= 2 else stdtr(dof + 1, standard)
        return (chance * weights).sum(axis=0)
