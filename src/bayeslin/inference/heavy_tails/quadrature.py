"""The Student-t likelihood, with each group's effects integrated on nodes of its own.

A group has a *site*: Gaussian rows that stand for its own near their peak. With the prior, a site
gives R·v = S·(-β, 1)/σ + z, and the nodes are fixed in z. So they follow β, σ and the effects'
covariance, and the sum is smooth in all three. Arrays have the groups on their last axis.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.blocked import GroupRows, back_substitute, rotate
from bayeslin.inference.heavy_tails.rows import Point, Rows
from bayeslin.inference.heavy_tails.rules import FIRST_WIDE, Nodes, nodes_at
from bayeslin.numerics.distributions.student_t import student_log_density
from bayeslin.numerics.integration.accuracy import ConvergenceError

_CELLS = 200_000  # rows times nodes that stay in the cache
_MOST_CELLS = 400_000_000  # and in all the groups
_FEW_ROWS = 5  # for each effect
# Single precision is twice as quick. It rounds the log likelihood of so many readings by 1e-5,
# and holds the square of such a residual.
_FEW_READINGS, _MODERATE = 100, 1e12


class Placed(NamedTuple):
    """v = follows·(-β, 1)/σ + spread·z. The `rest` of the sites' rows bear on β alone."""

    follows: Array
    spread: Array
    rest: Array

    @classmethod
    def of(cls, sites: GroupRows, root: Array) -> "Placed":
        """Where the effects' covariance over σ² has this root."""
        own, every = replace(sites, roots=root[:, :, None]), slice(None)
        factor, right, rest = (
            each[:, :, 0] for each in rotate(own.loads_at(every), own.others_at(every))
        )
        unit = np.eye(len(root))[:, :, None] + 0 * factor
        follows, spread = (back_substitute(factor[:, :, None], each) for each in (right, unit))
        return cls(follows, spread, rest)

    def centres(self, point: Point) -> Array:
        """v at z = 0; (effects, groups)."""
        return np.append(-point.coefficients, 1) @ self.follows / point.sd


class _Batch(NamedTuple):
    """Some `groups` that share their `nodes`. `places`, (rows, groups), index their rows.

    `values` are [core, response, effects] there, over √df. Padding has no values and no `counts`.
    """

    groups: Indices
    nodes: Nodes
    places: Indices
    values: Array
    counts: Array


class Summed(NamedTuple):
    """A batch at a point.

    Attributes:
        residuals: over σ·√df; (nodes, rows, groups).
        loads: how those fall with v; (effects, rows, groups).
        heights: each node's log weight, less its group's greatest; (nodes, groups).
        shares: each node's posterior probability.
    """

    batch: _Batch
    residuals: Array
    loads: Array
    heights: Array
    shares: Array
    log_integrals: Array

    def moments(self) -> Array:
        """The log integral, and the mean and the second moments of z; (any, groups)."""
        z = self.batch.nodes.z.T
        first, second = np.triu_indices(len(z))
        return np.vstack([self.log_integrals, np.vstack([z, z[first] * z[second]]) @ self.shares])


@dataclass(frozen=True)
class Quadrature:
    """Each group has the rule of its own level. One whose level is negative is left out."""

    rows: Rows
    sites: GroupRows
    levels: Indices
    reach: float

    @classmethod
    def about(cls, rows: Rows, sites: GroupRows, levels: Indices, point: Point) -> "Quadrature":
        """With wide rules that span the prior, as it is near a point."""
        placed = Placed.of(sites, point.root)
        narrowest = np.diagonal(placed.spread).min(axis=1)
        reach = np.max((7 + np.linalg.norm(placed.centres(point), axis=0)) / narrowest)
        return cls(rows, sites, levels, 2.0 ** math.ceil(math.log2(reach)))

    @cached_property
    def _batches(self) -> list[_Batch]:
        rows, batches, cells = self.rows, [], 0
        for level in np.unique(self.levels[self.levels >= 0]).tolist():
            nodes = nodes_at(level, len(rows.effects), self.reach)
            groups = np.flatnonzero(self.levels == level)
            groups = groups[np.argsort(-rows.sizes[groups], kind="stable")]
            cells += len(nodes.z) * rows.sizes[groups].sum()
            if cells > _MOST_CELLS:
                raise ConvergenceError("The groups' effects need too many nodes.")
            while len(groups):
                count = _CELLS // (len(nodes.z) * (rows.sizes[groups[0]] + 2)) + 1
                own, groups = groups[:count], groups[count:]
                places, real = rows.of_groups(own)
                each = rows.core, rows.response[None], rows.effects
                values = np.concatenate([one.take(places, axis=1) for one in each])
                values *= real / math.sqrt(rows.df)
                batches.append(_Batch(own, nodes, places, values, rows.counts[places] * real))
        return batches

    def summed(self, point: Point, placed: Placed | None = None) -> Iterator[Summed]:
        """Each batch in turn. The log integrals lack the constant of the rows' densities."""
        placed, size = placed or Placed.of(self.sites, point.root), len(point.root)
        multipliers = np.append(-point.coefficients, 1) / point.sd
        every = np.concatenate([placed.centres(point)[:, None], placed.spread], axis=1)
        log_dets = np.log(np.diagonal(placed.spread)).sum(axis=1)
        for batch in self._batches:
            terms = np.column_stack([np.ones(len(batch.nodes.z)), batch.nodes.z])
            v = every.take(batch.groups, axis=2)
            values = batch.values.reshape(len(batch.values), -1)
            loads = (point.root.T @ values[-size:]).reshape(size, *batch.counts.shape)
            lines = -np.einsum("erg,etg->trg", loads, v)
            lines[0] += (multipliers @ values[:-size]).reshape(batch.counts.shape)
            few = batch.counts.sum(axis=0).max() <= _FEW_READINGS
            kind = np.float32 if few and np.abs(lines).max() * self.reach < _MODERATE else float
            residuals = terms.astype(kind) @ lines.reshape(size + 1, -1).astype(kind)
            residuals = residuals.reshape(-1, *batch.counts.shape)
            logs = np.square(residuals)
            logs += 1
            misfit = np.einsum("nrg,rg->ng", np.log(logs, out=logs), batch.counts.astype(kind))
            heights = misfit.astype(float)
            heights *= -(self.rows.df + 1) / 2
            heights += batch.nodes.log_weights[:, None]
            for each in v:
                heights -= np.square(terms @ (each * math.sqrt(0.5)))
            top = heights.max(axis=0)
            heights -= top
            shares = np.exp(np.maximum(heights, -600))
            total = shares.sum(axis=0)
            shares /= total
            log_integrals = top + np.log(total) + log_dets[batch.groups]
            yield Summed(batch, residuals, loads, heights, shares, log_integrals)

    @cached_property
    def _constant(self) -> float:
        peak = student_log_density(np.zeros(()), self.rows.df)
        return float(self.rows.counts @ (peak - np.log(self.rows.sds)))

    def completed(self, total: float, point: Point) -> float:
        """The log likelihood, from the sum of the groups' log integrals."""
        return total + self._constant - float(self.rows.counts.sum()) * math.log(point.sd)

    def log_likelihood(self, point: Point) -> float:
        """That of the core's coefficients, σ and the effects' covariance."""
        return self.completed(sum(each.log_integrals.sum() for each in self.summed(point)), point)

    def expansion(self, point: Point, axes: Array) -> tuple[float, Array, Array]:
        """The same, with its slope and its curvature as β moves along some axes.

        The curvature is the mean of that at the nodes, less the variance of their slopes.
        """
        placed = Placed.of(self.sites, point.root)
        width = len(axes)
        power = self.rows.df + 1
        every = -axes.T @ placed.follows[:, :-1] / point.sd
        centres = placed.centres(point)
        total = 0.0
        slope = np.zeros(axes.shape[1])
        curvature = np.zeros((axes.shape[1],) * 2)
        for batch, residuals, loads, _, shares, log_integrals in self.summed(point, placed):
            moves, kind = every.take(batch.groups, axis=2), residuals.dtype
            changes = -np.tensordot(axes.T / point.sd, batch.values[:width], 1)
            changes -= np.einsum("erg,eag->arg", loads, moves)
            weights = np.square(residuals)
            weights += 1
            residuals *= np.reciprocal(weights, out=weights)
            pulls = (-power * batch.counts * changes).astype(kind)
            slopes = np.einsum("nrg,arg->ang", residuals, pulls).astype(float)
            slopes -= batch.nodes.z @ np.einsum(
                "eag,efg->afg", moves, placed.spread[..., batch.groups]
            )
            means = np.einsum("ang,ng->ag", slopes, shares)
            slope += means.sum(axis=1) - np.einsum("eag,eg->a", moves, centres[:, batch.groups])
            slopes -= means[:, None]
            slopes *= np.sqrt(shares)
            weights *= 2 * weights - 1
            bends = power * batch.counts * np.einsum("nrg,ng->rg", weights, shares.astype(kind))
            curvature += _products(changes * bends, changes) - _products(slopes, slopes)
            curvature += np.tensordot(moves, moves, ([0, 2], [0, 2]))
            total += log_integrals.sum()
        return self.completed(total, point), slope, curvature

    def mean_shares(self, points: Sequence[Point], sd: float) -> Iterator[tuple[_Batch, Array]]:
        """Each batch, with its nodes' probabilities on average over some points.

        The sites keep the one `sd`, or a far peak would seem to move with σ.
        """
        totals = [np.zeros((len(each.nodes.z), len(each.groups))) for each in self._batches]
        for point in points:
            placed = Placed.of(self.sites, point.root * point.sd / sd)
            placed = placed._replace(follows=placed.follows * point.sd / sd)
            for total, each in zip(totals, self.summed(point, placed), strict=True):
                total += each.shares / len(points)
        return zip(self._batches, totals, strict=True)

    def finer(self) -> "Quadrature":
        """With every group at its next level, and a wide rule for each small one.

        Few rows leave shoulders beyond the Gauss-Hermite nodes, where two orders may well agree.
        """
        size = len(self.rows.effects)
        widest = FIRST_WIDE if size < 3 else FIRST_WIDE - 2  # a trapezoid rule is too dear in three
        least = np.where(self.rows.sizes < _FEW_ROWS * size, widest, 0)
        return replace(self, levels=np.maximum(self.levels + 1, least))

    def refined(
        self, point: Point, tolerance: Array | float, figures: Callable[[Summed], Array]
    ) -> tuple["Quadrature", Array, Array]:
        """With each group at the first level, from its own up, whose `figures` the next agrees on.

        It also gives the figures at those two levels; (figures, groups).
        """
        placed, levels = Placed.of(self.sites, point.root), self.levels.copy()

        def table(own: Quadrature) -> Array:
            groups, values = zip(
                *((each.batch.groups, figures(each)) for each in own.summed(point, placed)),
                strict=True,
            )
            return np.hstack(values)[:, np.argsort(np.concatenate(groups))]

        coarse = table(self)
        fine, unsettled = np.empty_like(coarse), np.ones(len(levels), bool)
        while unsettled.any():
            fine[:, unsettled] = table(replace(self, levels=np.where(unsettled, levels + 1, -1)))
            unsettled = ~(np.abs(fine - coarse) < tolerance).all(axis=0)
            levels += unsettled
            coarse[:, unsettled] = fine[:, unsettled]
        return replace(self, levels=levels), coarse, fine


def _products(first: Array, second: Array) -> Array:
    return np.tensordot(first, second, ([1, 2], [1, 2]))
