"""What is left of the likelihood once the linear unknowns are eliminated (variable projection).

The other unknowns θ are handled in the coordinates z = arsinh(θ / unit), which are logs far from
zero. That straightens ridges, and draws in the long tails of what the data bound on one side.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, slices
from bayeslin.caching import cached_property
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.shapes import Form, Shaping, Unknown

_DEPENDENT = 1e-11  # the share of a column that the others must leave
_ROUNDING = 3e-15  # of the response's length, in the residuals
_SHORTEST = 1e-140  # column, whose squares are then still far from underflow
_CELLS = 120_000  # numbers in the columns that are worked on together


class Normals(NamedTuple):
    """A prior on some `unknowns`, under which rows·(values - mean) is standard normal."""

    unknowns: Indices
    rows: Array
    mean: Array


class Fits(NamedTuple):
    """Least squares at some nodes: all the `values`, and the blocks of the whitened columns' R.

    The ordinary columns have `plain`. The others, and then the response, have parts `along` those,
    (columns, nodes, ordinary), and beyond them the `factor`. Its Q is `basis`, (columns, nodes,
    rows), which like the `residuals` is kept only where it is needed.
    """

    values: Array
    plain: Array
    along: Array
    factor: Array
    rss: Array
    basis: Array = np.empty(0)
    residuals: Array = np.empty(0)

    def at(self, nodes: Indices) -> "Fits":
        """At some of the nodes, which share their `plain`."""
        values, factor, rss = (each[nodes] for each in (self.values, self.factor, self.rss))
        return Fits(values, self.plain, self.along[:, nodes], factor, rss)

    @classmethod
    def joined(cls, each: Sequence["Fits"]) -> "Fits":
        """The nodes of several, which share their `plain`, one after another."""
        values, plain, along, factor, rss, *_ = zip(*each, strict=True)
        return cls(np.vstack(values), plain[0], np.hstack(along), np.vstack(factor), np.hstack(rss))


def orthogonalised(columns: Array) -> Array:
    """The factors of (columns, nodes, rows), by modified Gram-Schmidt, which overwrites them.

    All but the last come to have unit length.
    """
    factor = np.zeros((columns.shape[1], len(columns), len(columns)))
    for index, column in enumerate(columns):
        length, later = np.sqrt(np.vecdot(column, column)), columns[index + 1 :]
        factor[:, index, index] = length
        if len(later):
            column /= length[:, None]
            along = np.vecdot(later, column)
            factor[:, index, index + 1 :] = along.T
            later -= along[:, :, None] * column
    return factor


def back_substituted(factors: Array, right: Array) -> Array:
    """R⁻¹ times a vector, for each of a stack."""
    out = np.array(right)
    for index in reversed(range(right.shape[1])):
        known = np.vecdot(factors[:, index, index + 1 : right.shape[1]], out[:, index + 1 :])
        out[:, index] = (out[:, index] - known) / factors[:, index, index]
    return out


@dataclass(frozen=True)
class Profile:
    """Least squares of the `response` on the `ordinary` columns and a shape's, at any θ.

    Each row is multiplied by the root of its weight, in `roots`. The rows stand for `count`
    readings, whose sd is `noise_sd` if that is known. A `whitening` takes the place of the roots.
    Either has the log determinant `log_det`.
    """

    shaping: Shaping
    ordinary: Array
    response: Array
    roots: Array
    count: float
    noise_sd: float | None
    normals: Normals
    log_det: float
    whitening: Callable[[Array], Array] | None = None

    def whitened(self, columns: Array) -> Array:
        """Columns, (any, nodes, rows), scaled to have white noise. They may be overwritten."""
        if self.whitening is not None:
            return self.whitening(columns)
        return columns if self._is_unweighted else np.multiply(columns, self.roots, out=columns)

    @cached_property
    def _is_unweighted(self) -> bool:
        return bool((self.roots == 1).all())

    @cached_property
    def form(self) -> Form:
        """A linear unknown that has a bound or a prior of its own is searched with the others."""
        each = enumerate(self.shaping.unknowns)
        bounded = (index for index, own in each if np.isfinite([own.low, own.high]).any())
        return self.shaping.form({*bounded, *self.normals.unknowns.tolist()}, slice(None))

    @cached_property
    def others(self) -> Indices:
        """The indices of the unknowns that are θ."""
        return self.form.others

    @cached_property
    def unknowns(self) -> list[Unknown]:
        """The descriptions of θ."""
        return [self.shaping.unknowns[index] for index in self.others.tolist()]

    @cached_property
    def units(self) -> Array:
        """Where z turns from linear to logarithmic."""
        return 0.3 * np.array([min(each.sizes) for each in self.unknowns])

    @cached_property
    def limits(self) -> Array:
        """The least and the greatest z."""
        ends = np.array([[each.low, each.high] for each in self.unknowns]).reshape(-1, 2).T
        return np.clip(self.coordinates(ends), -60, 60)

    def coordinates(self, theta: Array) -> Array:
        """z for some θ."""
        return np.arcsinh(theta / self.units)

    def theta(self, z: Array) -> Array:
        """θ for some z."""
        return np.sinh(z) * self.units

    @property
    def dof(self) -> float:
        """The readings beyond the linear coefficients."""
        return self.count - self.ordinary.shape[1] - len(self.form.linear)

    @cached_property
    def plain(self) -> tuple[Array, Array]:
        """Q and R of the ordinary columns."""
        basis, factor = np.linalg.qr(self.whitened(self.ordinary.T[:, None].copy())[:, 0].T)
        return np.ascontiguousarray(basis), factor[None]

    @cached_property
    def floor(self) -> float:
        """The residual sum that rounding alone would leave."""
        return max(float(np.sum((_ROUNDING * self.response * self.roots) ** 2)), TINY)

    def runs(self, nodes: int, more: int = 0) -> list[slice]:
        """Nodes that are worked on together, if each has so many `more` columns."""
        return list(slices(nodes, _CELLS // (len(self.roots) * (len(self.form.parts) + more)) + 1))

    def beyond_plain(self, columns: Array) -> Array:
        """Overwrite whitened columns with what the ordinary ones leave; give their parts."""
        basis = self.plain[0]
        along = columns @ basis
        if basis.size:
            columns -= along * basis.T if basis.shape[1] == 1 else along @ basis.T
        return along

    def columns_at(self, z: Array) -> tuple[Array, Array]:
        """The values with θ filled in; and the linear unknowns' columns, then the response's."""
        form, values = self.form, np.zeros((len(z), len(self.shaping.unknowns)))
        values[:, self.others] = self.theta(z)
        columns = np.array([part(values) for part in form.parts], float)
        np.subtract(self.response, columns[-1], out=columns[-1])
        return values, columns

    def fits(self, z: Array) -> Fits:
        """Least squares at each row of z."""
        values, columns = self.columns_at(z)
        columns = self.whitened(columns)
        along = self.beyond_plain(columns)
        factor = orthogonalised(columns)
        rss = self.solved(z, values, along, factor)
        return Fits(values, self.plain[1], along, factor, rss, columns[:-1], columns[-1])

    def solved(self, z: Array, values: Array, along: Array, factor: Array) -> Array:
        """Fill in the linear values, and give the residual sums. A failure's is infinite."""
        values[:, self.form.linear] = back_substituted(factor, factor[:, :-1, -1])
        lengths = np.sqrt(np.vecdot(along, along).T + np.vecdot(factor.mT, factor.mT))
        kept = np.abs(factor.diagonal(0, 1, 2)) > _DEPENDENT * lengths
        is_sound = (kept & (lengths > _SHORTEST))[:, :-1].all(axis=1)
        is_sound &= np.isfinite(lengths).all(axis=1)
        is_sound &= ((self.limits[0] <= z) & (z <= self.limits[1])).all(axis=1)
        return np.where(is_sound, factor[:, -1, -1] ** 2, np.inf)

    def variance(self, rss: Array) -> Array:
        """σ², as it is known or as the residuals give it."""
        if self.noise_sd is None:
            return (rss + self.floor) / self.dof
        return self.noise_sd**2 + 0 * rss

    def neg_log_likelihood(self, rss: Array) -> Array:
        """Minus the log likelihood, with the linear unknowns and any unknown σ integrated out."""
        if self.noise_sd is None:
            return self.dof / 2 * np.log(rss + self.floor)
        return rss / (2 * self.noise_sd**2)

    def log_constant(self, dof: float) -> float:
        """What the log of that likelihood has besides, on so many degrees of freedom."""
        if self.noise_sd is None:
            return self.log_det + math.lgamma(dof / 2) - dof / 2 * math.log(math.pi)
        return self.log_det - dof / 2 * math.log(2 * math.pi * self.noise_sd**2)

    def surprises(self, values: Array) -> Array:
        """The standard normals of the prior; (nodes, any)."""
        return (values[:, self.normals.unknowns] - self.normals.mean) @ self.normals.rows.T

    def tangents(self, z: Array, fits: Fits) -> Array:
        """The slopes of the curve in z, beyond the linear columns (Kaufman); (nodes, θ, rows)."""
        slopes = self.whitened(self.form.slopes(fits.values, self.others))
        slopes *= (np.cosh(z) * self.units).T[:, :, None]
        self.beyond_plain(slopes)
        slopes, basis = slopes.swapaxes(0, 1), fits.basis.swapaxes(0, 1)
        return np.asarray(slopes - slopes @ basis.mT @ basis)

    def roughness(self, values: Array) -> Array:
        """How steep the curve is at the rows, for each of some nodes, as a log."""
        return np.log(np.mean(self.shaping.steepness(values) ** 2, axis=1) + TINY)

    def all_tangents(self, values: Array) -> Array:
        """The slopes of the curve in every unknown, at one node; (rows, unknowns)."""
        found = np.empty((len(self.roots), len(values)))
        for unknown, part in zip(self.form.linear.tolist(), self.form.parts, strict=False):
            found[:, unknown] = part(values[None])[0]
        if len(self.others):
            found[:, self.others] = self.form.slopes(values[None], self.others)[:, 0].T
        return found

    def tangled(self, values: Array) -> Array:
        """Which unknowns can move together, at one node, and leave the curve as it is."""
        free = np.setdiff1d(np.arange(len(values)), self.normals.unknowns)
        columns = self.whitened(self.all_tangents(values)[:, free].T[:, None])[:, 0]
        columns /= np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), math.ulp(0))
        self.beyond_plain(columns)
        found = np.zeros(len(values), bool)
        if len(free):
            _, lengths, axes = np.linalg.svd(qr_factor(columns.T))
            found[free] = np.abs(axes[np.count_nonzero(lengths > 1e-12) :]).sum(axis=0) > 1e-4
        return found
