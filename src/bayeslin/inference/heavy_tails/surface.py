"""The log likelihood that is left once the groups' effects are integrated, from a few values.

With many groups it is nearly quadratic in the core's coefficients β, and in coordinates φ of σ and
the effects' covariance. So it is h(φ) + tᵀRγ - |Rγ|²/2, where γ is β in its own sds, h is a
polynomial and t and R are linear in φ. At each θ that is a linear system, which takes any prior.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.blocked import BlockedSolver, GroupRows
from bayeslin.inference.conditionals.conditional import NOISE
from bayeslin.inference.heavy_tails.quadrature import Placed, Quadrature
from bayeslin.inference.heavy_tails.rows import Point
from bayeslin.model.priors.forms import GaussianPrior
from bayeslin.numerics.integration import Theta
from bayeslin.numerics.integration.hyperparameter import node_count
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.numerics.monomials import monomials
from bayeslin.summary.problem import Problem
from bayeslin.summary.system import LinearSystem

_TRUSTED = 5.0  # in sds of φ, beyond which only the quadratic goes on changing
_FLATTEST = 0.02  # its least curvature, in those units, so that it has no second peak far away
_UNSEEN = 1e-11  # a direction of β that has this share of the longest is left to the prior


@dataclass(frozen=True)
class Chart:
    """The coordinates φ.

    A normal variance has no skew in its likelihood as its power -1/3 (Sprott, 1973). That is taken
    of σ², and of the covariance of a group's least-squares effects: the true one, which may be
    singular, plus σ²·noise·noiseᵀ. Only the `free` entries of it vary, and `unit` makes it about I.
    """

    noise: Array
    free: Array
    unit: Array
    sd: float
    knows_sd: bool

    def at(self, sds: Array, roots: Array) -> Array:
        """φ, (points, any), for each σ and root of the effects' covariance over σ²."""
        both = np.concatenate([roots, np.broadcast_to(self.noise, roots.shape)], axis=2)
        vectors, lengths, _ = np.linalg.svd(_bounded(self.unit @ both), full_matrices=False)
        powers = (lengths * sds[:, None] / self.sd) ** (-2 / 3)
        entries = (vectors * powers[:, None] @ vectors.mT)[:, np.triu(self.free)]
        return entries if self.knows_sd else np.column_stack([entries, (sds / self.sd) ** (-2 / 3)])

    def symmetric(self, roots: Array) -> Array:
        """Roots of the same covariances that move little when those do, however singular."""
        vectors, lengths, _ = np.linalg.svd(_bounded(np.linalg.solve(self.noise, roots)))
        return self.noise @ (vectors * lengths[:, None] @ vectors.mT)


def _bounded(values: Array) -> Array:
    """A search for θ goes where its values overflow."""
    return np.clip(np.nan_to_num(values), -1e100, 1e100)


@dataclass(frozen=True)
class Surface:
    """γ = factor·(β - origin), and the polynomials are in x = whiten·(φ - centre).

    `heights` are h's multipliers of the `monomials`, and `lines` are those of [R, t].
    """

    chart: Chart
    centre: Array
    whiten: Array
    origin: Array
    factor: Array
    degree: int
    heights: Array
    lines: Array

    @classmethod
    def guessed(cls, chart: Chart, point: Point, factor: Array, groups: int) -> "Surface":
        """One that peaks at a point, about as sharply as so many groups would make it."""
        centre = chart.at(np.array([point.sd]), point.root[None])[0]
        size, rank = len(centre), len(factor)
        heights = np.append(np.zeros(1 + size), -np.eye(size)[np.triu_indices(size)] / 2)
        lines = np.zeros((1 + size, rank, rank + 1))
        lines[0] = np.eye(rank, rank + 1)
        whiten = 3 * math.sqrt(groups / 2) * np.eye(size)
        return cls(
            chart,
            centre,
            whiten,
            origin=point.coefficients,
            factor=factor,
            degree=2,
            heights=heights,
            lines=lines,
        )

    def refitted(
        self, quadrature: Quadrature, origin: Array, sds: Array, roots: Array, degree: int
    ) -> "Surface":
        """The one that interpolates the likelihood at the best placed of some draws of θ."""
        from scipy.linalg import qr

        phi = self.chart.at(sds, roots)
        centre = phi.mean(axis=0)
        whiten = np.linalg.inv(qr_factor(phi - centre).T) * math.sqrt(len(phi))
        x = (phi - centre) @ whiten.T
        # Pivoting spreads the points out, and the weights keep them where the posterior is.
        terms, linear = monomials(x, degree), 1 + len(centre)
        weighted = terms * np.exp(-np.sum(x**2, axis=1) / 6)[:, None]
        chosen = qr(weighted.T, mode="r", pivoting=True)[1][: terms.shape[1]]
        chosen = chosen[qr(weighted[chosen, :linear].T, mode="r", pivoting=True)[1]]

        lengths = np.linalg.norm(self.factor, axis=0)
        lengths = np.where(lengths > 0, lengths, 1)
        axes = np.linalg.pinv(self.factor / lengths, rtol=0) / lengths[:, None]
        points = [Point(origin, float(sds[each]), roots[each]) for each in chosen]
        heights, lines = [], []
        for point in points[:linear]:
            height, slope, curvature = quadrature.expansion(point, axes)
            lower = np.linalg.cholesky(curvature)
            heights.append(height)
            lines.append(np.column_stack([lower.T, np.linalg.solve(lower, slope)]))
        heights += map(quadrature.log_likelihood, points[linear:])
        multipliers = _concave(np.linalg.solve(terms[chosen], heights), len(centre))
        slopes = np.tensordot(np.linalg.inv(terms[chosen[:linear], :linear]), lines, 1)
        return replace(
            self,
            centre=centre,
            whiten=whiten,
            origin=origin,
            degree=degree,
            heights=multipliers,
            lines=slopes,
        )

    def standardised(self, sds: Array, roots: Array) -> Array:
        """x, (points, any)."""
        return (self.chart.at(sds, roots) - self.centre) @ self.whiten.T

    def system(self, sds: Array, roots: Array) -> tuple[Array, Array]:
        """Rows F and heights, such that the log likelihood is height - |F·(origin - β, 1)|²/2."""
        x = self.standardised(sds, roots)
        near = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True) / _TRUSTED, 1)
        terms, quadratic = monomials(near, self.degree), monomials(x, 2)
        rows = np.tensordot(terms[:, : len(self.lines)], self.lines, 1)
        terms[:, : quadratic.shape[1]] = quadratic
        heights = terms @ self.heights + np.sum(rows[:, :, -1] ** 2, axis=1) / 2
        return np.concatenate([rows[:, :, :-1] @ self.factor, rows[:, :, -1:]], axis=2), heights


def _concave(multipliers: Array, size: int) -> Array:
    """Those of a polynomial, with its quadratic part made to bend down in every direction."""
    upper = np.triu_indices(size)
    own, half = slice(1 + size, 1 + size + len(upper[0])), np.zeros((size, size))
    half[upper] = multipliers[own]
    bends, axes = np.linalg.eigh(half + half.T)
    whole = -axes * np.maximum(np.abs(bends), _FLATTEST) @ axes.T
    multipliers[own] = (whole - np.diag(whole.diagonal()) / 2)[upper]
    return multipliers


class SiteSolver(BlockedSolver):
    """Solves the Gaussian `sites`, which stand for the groups' rows."""

    def __init__(self, problem: Problem, prior: GaussianPrior, sites: LinearSystem) -> None:
        super().__init__(problem, prior, lambda theta: sites)
        self.sites = sites

    @property
    def effects(self) -> Indices:
        """The columns that have effects by group."""
        return self._effects

    @cached_property
    def group_rows(self) -> GroupRows:
        """The sites of the groups that were seen."""
        layout = self._layout(self.sites)
        loads, others = map(np.ascontiguousarray, (layout.loads, layout.others))
        return GroupRows(loads, others, np.zeros(1, np.intp), np.eye(len(self.effects))[..., None])

    def factor_at(self, placed: Placed) -> Array:
        """What they and the pooled rows say of [core, response]."""
        rest = placed.rest.swapaxes(1, 2).reshape(-1, len(self.columns))
        return qr_factor(np.vstack([self.sites.factor[0][:, self.columns], rest]))


class SurfaceSolver(SiteSolver):
    """Takes the core and the evidence from a surface. The groups' effects follow their sites."""

    def __init__(self, plain: SiteSolver, surface: Surface) -> None:
        super().__init__(plain.problem, plain.prior, plain.sites)
        self.plain, self.surface = plain, surface
        self.frame_names = [*dict.fromkeys([*self.frame_names, NOISE])]

    @property
    def is_peaked(self) -> bool:
        """It is so wherever a surface will do, unless a scale is near zero."""
        return True

    def log_det(self, theta: Theta) -> Array:
        """That of the sites, whose effective degrees of freedom stand for the rows'."""
        return self.plain.log_det(theta)

    def _roots(self, theta: Theta) -> Array:
        roots = self.surface.chart.symmetric(super()._roots(theta).transpose(2, 0, 1))
        return np.ascontiguousarray(roots.transpose(1, 2, 0))

    def scales(self, theta: Theta) -> tuple[Array, Array]:
        """σ, and the root of the effects' covariance over σ², at each node."""
        return np.exp(self._settings(theta)[NOISE] / 2), self._roots(theta).transpose(2, 0, 1)

    def _data_rows(self, theta: Theta) -> tuple[Array, Array]:
        sds = np.exp(theta[NOISE] / 2)
        own, heights = self.surface.system(sds, super()._roots(theta).transpose(2, 0, 1))
        own[:, :, -1] += own[:, :, :-1] @ self.surface.origin
        rows = np.zeros((node_count(theta), len(self.columns), len(self.columns)))
        rows[:, : own.shape[1]] = own * sds[:, None, None]
        constant = self.problem.count * (math.log(2 * math.pi) + theta[NOISE]) / 2
        return self._in_coordinates(rows), heights + constant


def seen_part(factor: Array) -> tuple[Array, Array]:
    """Of a factor of [core, response]: the rows that bear on the core, and the least squares."""
    lengths = np.linalg.norm(factor[:, :-1], axis=0)
    lengths = np.where(lengths > 0, lengths, 1)
    left, values, right = np.linalg.svd(factor[:, :-1] / lengths, full_matrices=False)
    seen = values > _UNSEEN
    estimate = factor[:, -1] @ left[:, seen] / values[seen] @ right[seen] / lengths
    return values[seen, None] * right[seen] * lengths, estimate


def free_entries(sizes: Sequence[tuple[int, bool]]) -> Array:
    """Which entries of the covariance vary, given each block's size and if it is correlated."""
    from scipy.linalg import block_diag

    blocks = (np.ones((size, size)) if correlated else np.eye(size) for size, correlated in sizes)
    return np.asarray(block_diag(*blocks) > 0)
