"""Mixtures of Student-t distributions, one mixture to a row."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices, log_sum_exp
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.distribution import find_quantiles
from bayeslin.numerics.distributions.selection_t import FARTHEST, SelectionT
from bayeslin.numerics.distributions.student_t import (
    GAUSSIAN_DOF,
    TABLE_REACH,
    cdf_and_density,
    student_log_density,
)

_MANY = 1500  # rows times nodes that repay a short cut
_NEARLY_NORMAL = 200  # degrees of freedom
# Up to each sway, a Gauss rule of that order gives a quantile to 1e-5 sd.
_SWAYS, _ORDERS = (0.06, 0.2, 0.5, 1.0), (2, 3, 6, 14)
_TABLED_TAIL = 1e-4  # further out, the table's absolute error is too large a share of the tail


@dataclass(frozen=True)
class TMixture:
    """`locations` and `scales` are (rows, nodes); `weights` and `dof` are (nodes,).

    A zero scale is a point mass, and an infinite dof a Gaussian. The nodes in `cuts` have been
    truncated in a variable that is correlated with this one. Without any, each row may have
    `weights` of its own, (rows, nodes).
    """

    locations: Array
    scales: Array
    weights: Array
    dof: Array
    cuts: tuple[SelectionT, ...] = ()

    def __getitem__(self, rows: Indices | slice) -> "TMixture":
        return TMixture(
            self.locations[rows],
            self.scales[rows],
            self.weights if self.weights.ndim == 1 else self.weights[rows],
            self.dof,
            tuple(cut[rows] for cut in self.cuts),
        )

    @cached_property
    def _gaussian(self) -> bool:
        return bool(np.isinf(self.dof).all())

    def _mixed(self, by_node: Array) -> Array:
        if self.weights.ndim == 1:
            return np.asarray(by_node @ self.weights)
        return np.asarray(np.einsum("rn,rn->r", by_node, self.weights))

    def _standard(self, values: Array) -> Array:
        gap = values[:, None] - self.locations
        if self.scales.all():
            return np.asarray(gap / self.scales)
        with np.errstate(all="ignore"):
            return np.where((self.scales == 0) & (gap == 0), np.inf, gap / self.scales)

    def node_cdfs(self, values: Array) -> Array:
        """Each node's cdf at one value for each row."""
        from scipy.special import ndtr, stdtr

        z = self._standard(values)
        each = ndtr(z) if self._gaussian else stdtr(self.dof, z)
        for cut in self.cuts:
            each[:, cut.nodes] = cut.cdf(np.clip(z[:, cut.nodes], -FARTHEST, FARTHEST))
        return each

    def cdf(self, values: Array) -> Array:
        """The cdf at one value for each row."""
        return np.asarray(np.minimum(self._mixed(self.node_cdfs(values)), 1))

    def _log_densities(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            z = self._standard(values)
            each = student_log_density(z, self.dof)
            for cut in self.cuts:
                each[:, cut.nodes] = cut.log_density(z[:, cut.nodes])
            each -= np.log(self.scales)
        return np.asarray(each if self.scales.all() else np.where(self.scales == 0, -np.inf, each))

    def logpdf(self, values: Array) -> Array:
        """The log density at one value for each row; infinite at a point mass."""
        smooth = log_sum_exp(self._log_densities(values) + np.log(self.weights))
        struck = ((self.scales == 0) & (self.locations == values[:, None])).any(axis=1)
        return np.where(struck, np.inf, smooth)

    def quantile(self, shares: Array, start: Array | None = None) -> Array:
        """The quantile at one share for each row. A `start` near it saves steps."""
        if self.cuts and self._is_bulk(shares):
            return self._by_sway(shares)
        return self._quantile(shares, start)

    def _is_bulk(self, shares: Array) -> bool:
        many = (
            self.locations.size > _MANY
            and min(cut.between.dof for cut in self.cuts) > _NEARLY_NORMAL
        )
        return bool(many and np.abs(shares - 0.5).max() < 0.4999)

    def _by_sway(self, shares: Array) -> Array:
        """Where the bounded variable hardly moves a row, a few values of it give plain nodes."""
        found, sways = np.empty(len(shares)), np.max([cut.sway for cut in self.cuts], axis=0)
        tiers = np.searchsorted(_SWAYS, sways)
        for tier in np.unique(tiers).tolist():
            rows = np.flatnonzero(tiers == tier)
            some = self[rows]
            if tier < len(_ORDERS):
                some = some._without_cuts(_ORDERS[tier])
            found[rows] = some._quantile(shares[rows])
        return found

    def _without_cuts(self, order: int) -> "TMixture":
        """The same mixture, with each cut node as `order` plain ones at Gauss nodes of its z."""
        plain = np.delete(np.arange(len(self.weights)), np.hstack([cut.nodes for cut in self.cuts]))
        fields = self.locations, self.scales, self.weights, self.dof
        each = [[field[..., plain] for field in fields]]
        for cut in self.cuts:
            locations, scales, weights, dof = (field[..., cut.nodes, None] for field in fields)
            shifts, factors, shares = cut.given_z(order)
            own = (
                locations + scales * shifts,
                scales * factors,
                weights * shares,
                np.broadcast_to(dof + 1, shares.shape),
            )
            each.append([field.reshape(*field.shape[:-2], -1) for field in own])
        locations, scales, weights, dof = map(np.hstack, zip(*each, strict=True))
        return TMixture(locations, scales, weights, dof)

    def _quantile(self, shares: Array, start: Array | None = None) -> Array:
        # The upper tail is found as the lower tail of the mirror image, which has more digits.
        sign = np.where(shares > 0.5, -1.0, 1.0)
        cuts = tuple(cut.mirrored(sign) for cut in self.cuts)
        mirrored = TMixture(
            self.locations * sign[:, None], self.scales, self.weights, self.dof, cuts
        )
        start = None if start is None else sign * start
        return sign * mirrored._lower_quantile(np.minimum(shares, 1 - shares), start) + 0.0

    def _quantile_of_points(self, shares: Array) -> Array:
        """For rows whose nodes are all point masses."""
        order = np.argsort(self.locations, axis=1)
        weights = np.take_along_axis(np.broadcast_to(self.weights, order.shape), order, 1)
        index = (np.cumsum(weights, axis=1)[:, :-1] < shares[:, None]).sum(axis=1)
        return np.take_along_axis(self.locations, order, 1)[np.arange(len(shares)), index]

    def _lower_quantile(self, shares: Array, start: Array | None = None) -> Array:
        from scipy.special import ndtri, stdtrit

        points = ~self.scales.any(axis=1)
        if points.any() and not points.all():
            found = np.empty(len(shares))
            for rows in np.flatnonzero(points), np.flatnonzero(~points):
                found[rows] = self[rows]._lower_quantile(shares[rows])
            return found
        if points.all():
            return self._quantile_of_points(shares)
        share = shares[:1, None] if np.ptp(shares) == 0 else shares[:, None]
        dofs, which = np.unique(self.dof, return_inverse=True)
        standard = np.where(
            np.isinf(dofs), ndtri(share), stdtrit(np.minimum(dofs, GAUSSIAN_DOF), share)
        )
        below = each = above = self.locations + self.scales * standard[:, which]
        if self.cuts:
            below, each, above = ends = np.array([each] * 3)
            for cut in self.cuts:
                spread = self.scales[:, cut.nodes] * np.array(cut.bracket(shares))
                ends[:, :, cut.nodes] = self.locations[:, cut.nodes] + spread
        elif len(self.dof) == 1:
            return each[:, 0]
        low, high = below.min(axis=1), above.max(axis=1)
        tabled = (
            each.size > _MANY and len(dofs) == 1 and dofs[0] >= 3 and shares.min() > _TABLED_TAIL
        )
        atoms = not self.scales.all()

        def curve(values: Array, rows: Indices) -> tuple[Array, Array]:
            part = self if len(rows) == len(shares) else self[rows]
            if self.cuts or not tabled:
                return part.cdf(values), part._mixed(np.exp(part._log_densities(values)))
            spread = np.where(part.scales == 0, np.inf, part.scales) if atoms else part.scales
            z = part._standard(values)
            if atoms:
                z = np.clip(z, -TABLE_REACH, TABLE_REACH)
            cdf, density = cdf_and_density(z, float(dofs[0]))
            return part._mixed(cdf), part._mixed(density / spread)

        if atoms:
            every = np.arange(len(shares))
            masses = (self.scales == 0) * self.weights
            point = self.locations[every, masses.argmax(axis=1)]
            mass = (masses * (self.locations == point[:, None])).sum(axis=1)
            reached = curve(point, every)[0] if tabled else self.cdf(point)
            low = np.where((mass > 0) & (shares > reached - mass), point, low)
            high = np.where((mass > 0) & (shares <= reached), point, high)
        start = self._mixed(each) if start is None else start
        return find_quantiles(curve, shares, (low, high), start)
