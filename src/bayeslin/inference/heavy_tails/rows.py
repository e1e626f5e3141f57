"""The rows by group, and the peaks of each group's standardised effects v, which are N(0, I)."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.robust_modes import em_weights
from bayeslin.inference.heavy_tails.rules import level_to_see
from bayeslin.model.noise import Noise
from bayeslin.summary.observations import Observations

_FAINT = 12.0  # a peak this far below a group's highest, in log mass, does not count
_TORN = 2.5  # a row may hold a peak of its own once its squared residual is so many times df
_APART = 2.0  # in sds, beyond which a peak is another one


class Point(NamedTuple):
    """The core's `coefficients` and σ. A group's effects are σ·root·v."""

    coefficients: Array
    sd: float
    root: Array


class _Peak(NamedTuple):
    """v, (groups, effects); the precision there, and the log of the mass about it."""

    v: Array
    precision: Array
    height: Array


@dataclass(frozen=True)
class Rows:
    """The columns of the `core` and the `effects`, (columns, rows), and the `response`.

    All are divided by the rows' `sds` over σ. `codes` say which of the `count` groups each is in.
    """

    core: Array
    effects: Array
    response: Array
    sds: Array
    counts: Array
    codes: Indices
    count: int
    df: float

    @classmethod
    def of(
        cls, observed: Observations, noise: Noise, core: Indices, effects: Indices, count: int
    ) -> "Rows":
        """For some columns, under a noise model that has no unknowns."""
        assert observed.groups is not None
        variances = noise.variance(observed.covariates, {}, None)
        sds = np.sqrt(np.broadcast_to(variances, (len(observed), 1))[:, 0])
        return cls(
            core=observed.matrix.T[core] / sds,
            effects=observed.matrix.T[effects] / sds,
            response=observed.response / sds,
            sds=sds,
            counts=np.asarray(observed.counts, float),
            codes=observed.groups.astype(np.intp),
            count=count,
            df=noise.tails,
        )

    @cached_property
    def sizes(self) -> Indices:
        """The number of rows in each group."""
        return np.bincount(self.codes, minlength=self.count)

    @cached_property
    def _order(self) -> Indices:
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def _starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    def of_groups(self, groups: Indices) -> tuple[Indices, Array]:
        """Some groups' rows side by side, (most rows, groups); and which are not just padding."""
        places = np.arange(max(self.sizes[groups].max(), 1))[:, None]
        real = places < self.sizes[groups]
        return self._order[np.where(real, self._starts[groups] + places, 0)], real

    def residuals(self, point: Point, v: Array) -> Array:
        """Over σ."""
        fitted = np.einsum("er,er->r", self.effects, (point.root @ v.T).take(self.codes, axis=1))
        return (self.response - point.coefficients @ self.core) / point.sd - fitted

    def peaks(self, point: Point, start: Array) -> tuple[Array, Indices]:
        """Each group's highest peak, and the first level of rule that sees its others.

        Those are sought from its worst row, from the row that is worst then, and from the prior.
        """
        v = self._climbed(point, start, steps=2).v
        levels = np.zeros(self.count, np.intp)
        torn = self._sums(self.residuals(point, v) ** 2 > _TORN * self.df) > 0
        doubtful = torn | (np.sum(v**2, axis=1) > 9)
        if not doubtful.any():
            return v, levels
        some = self._only(doubtful)
        found = [some._climbed(point, v[doubtful], steps=2)]
        for _ in range(2):
            found.append(some._climbed(point, some._pulled(point, found[-1].v), steps=6))
        found.append(some._climbed(point, 0 * v[doubtful], steps=6))
        every = _Peak(*map(np.array, zip(*found, strict=True)))
        best = _Peak(*(each[every.height.argmax(axis=0), np.arange(some.count)] for each in every))
        gaps = every.v - best.v
        distances = np.sqrt(np.einsum("pge,gef,pgf->pg", gaps, best.precision, gaps))
        sharpness = np.einsum("gef,pgfe->pg", np.linalg.inv(best.precision), every.precision)
        counted = (distances > _APART) & (every.height > best.height - _FAINT)
        needed = level_to_see(distances, np.sqrt(v.shape[1] / sharpness))
        v[doubtful], levels[doubtful] = best.v, np.max(needed * counted, axis=0)
        return v, levels

    def _sums(self, values: Array) -> Array:
        return np.bincount(self.codes, values, self.count)

    def _only(self, chosen: Array) -> "Rows":
        own = np.flatnonzero(chosen[self.codes])
        by_row = ("core", "effects", "response", "sds", "counts")
        return replace(
            self,
            **{name: getattr(self, name).take(own, axis=-1) for name in by_row},
            codes=(np.cumsum(chosen) - 1)[self.codes[own]],
            count=int(chosen.sum()),
        )

    def _pulled(self, point: Point, v: Array) -> Array:
        """v with only the row that it fits worst."""
        squares, worst = self.residuals(point, v) ** 2, np.zeros(self.count)
        np.maximum.at(worst, self.codes, squares)
        return self._step(point, v, 100.0 * (squares == worst[self.codes]))[0]

    def _step(self, point: Point, v: Array, weights: Array | None = None) -> tuple[Array, Array]:
        """A step of EM, or the least squares with the given weights; and the precision."""
        residuals = self.residuals(point, v)
        loads = point.root.T @ self.effects
        size = v.shape[1]
        weights = em_weights(residuals**2, self.df) if weights is None else weights
        weighted = loads * (self.counts * weights)
        precision = np.empty((self.count, size, size))
        for a, b in zip(*np.triu_indices(size), strict=True):
            precision[:, a, b] = precision[:, b, a] = self._sums(weighted[a] * loads[b]) + (a == b)
        slopes = np.column_stack([self._sums(each * residuals) for each in weighted]) - v
        return v + np.linalg.solve(precision, slopes[..., None])[..., 0], precision

    def _climbed(self, point: Point, v: Array, steps: int) -> _Peak:
        for _ in range(steps):
            v, precision = self._step(point, v)
        misfit = self._sums(self.counts * np.log1p(self.residuals(point, v) ** 2 / self.df))
        penalty = np.sum(v**2, axis=1) + np.linalg.slogdet(precision)[1]
        return _Peak(v, precision, -((self.df + 1) * misfit + penalty) / 2)
